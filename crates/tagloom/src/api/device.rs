//! Choosing a GPU.

use tagloom_corpus::quote;

use crate::{Error, Result};

/// Chooses where the process runs transformers and LSTMs: `cpu`, which is the default, `cuda` or `cuda:N`.
/// Call it before loading or training. A GPU needs the crate's feature `cuda`.
pub fn use_device(name: &str) -> Result<()> {
    tagloom_nn::use_device(name)
        .map_err(|[cause, fix]| Error::new(format!("the device {}: {cause}", quote(name)), fix))
}
