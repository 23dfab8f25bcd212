//! A sequence tagger for few labelled sentences and several layers of labels.
//!
//! Read a [`Corpus`], train a [`Tagger`] on all its layers together, and tag [`Sentence`]s:
//!
//! ```
//! use tagloom::{Corpus, ReadOptions, Sentence, Settings, Tagger};
//!
//! # fn main() -> tagloom::Result<()> {
//! # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/harbour/train.tsv");
//! let corpus = Corpus::read([path], &ReadOptions::new())?;
//! let tagger = Tagger::train(&corpus, None, &Settings::new().seed(1))?;
//!
//! let tagged = tagger.tag(&Sentence::from_text("Oda Brisk sailed to Velm.")?)?;
//! for span in tagged.spans("ner") {
//!     println!("{:?} is a {} ({:?})", span.tokens, span.label, span.confidence);
//! }
//! assert_eq!(tagged.tags("pos")[2].as_deref(), Some("VERB"));
//! # Ok(())
//! # }
//! ```
//!
//! The settings, file formats and JSON forms are those of the `tagloom` command, whose manual describes them.

#![warn(missing_docs)]

mod api;
mod error;
mod model;
mod neural;
mod pretrained;
mod settings;
mod sparse;
mod suggest;
mod tensors;
mod train;

pub use api::{Corpus, ReadOptions, Scores, Sentence, Span, Tagger, use_device};
pub use error::{Error, Result};
pub use settings::{Coupling, Settings};

/// What tagloom's own front ends are built on. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::model::{Matrix, Model, TagOptions};
    pub use crate::neural::CharLm;
    pub use crate::pretrained::{Download, watch_downloads};
    pub use crate::suggest::suggest;
    pub use crate::train::{
        MAX_THREADS, Monitor, Pretrained, Pretraining, distil, divide_into_folds, remove_checkpoints,
        thread_pool, train, train_from,
    };
}
