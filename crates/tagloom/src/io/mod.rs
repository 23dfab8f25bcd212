//! The container of every file that tagloom writes itself: named tensors and a JSON header, in safetensors.

mod tensors;

pub(crate) use tensors::{Damage, FileKind, Shared, TensorReader, TensorWriter, read_file, require};
