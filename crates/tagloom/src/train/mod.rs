//! Training: from a corpus to a calibrated model that knows how good it is.

mod checkpoint;
mod classes;
mod data;
mod descent;
mod dev;
mod distil;
mod first_pass;
mod fit;
mod fixed;
mod folds;
mod held;
mod held_out;
mod inheritance;
mod layers;
mod lesson;
mod long_spans;
mod margins;
mod monitor;
mod multitask;
mod network;
mod network_plan;
mod network_setup;
mod objective;
mod open_types;
mod outliers;
mod parameters;
mod passes;
mod pretrain;
mod rehearsal;
mod selection;
mod self_training;
mod shapes;
mod sparse;
mod ties;
mod training;
mod word_model;
mod word_teacher;
mod word_types;

pub use checkpoint::remove_checkpoints;
pub use distil::distil;
pub use folds::divide_into_folds;
pub use monitor::Monitor;
pub use pretrain::{Pretrained, Pretraining};
pub use training::{train, train_from};

use crate::{Error, Result};

/// More threads than this are never started, whatever is asked.
pub const MAX_THREADS: usize = 256;

/// A pool of this many threads, or of one for each core.
pub fn thread_pool(threads: Option<usize>) -> Result<rayon::ThreadPool> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0).min(MAX_THREADS)).build();
    pool.map_err(|error| {
        Error::new(format!("threads cannot be started: {error}"), "ask for fewer with --threads")
    })
}
