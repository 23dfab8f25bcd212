//! The container of every file that tagloom writes itself: named tensors and a JSON header, in safetensors.
//!
//! All tensors are one-dimensional. A [`TensorWriter`] writes a file, and [`FileKind::open`] checks one and hands its
//! tensors to the caller as a [`TensorReader`].

mod checksum;
mod element;
mod file_kind;
mod reader;
mod writer;

pub(crate) use element::Shared;
pub use file_kind::read_file;
pub(crate) use file_kind::{FileKind, is_tensor_file};
pub(crate) use reader::{Damage, TensorReader, require};
pub(crate) use writer::TensorWriter;
