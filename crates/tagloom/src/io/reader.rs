//! Reads tensors by name from a file that is in memory.

use std::collections::BTreeMap;

use bytes::Bytes;
use safetensors::{SafeTensorError, SafeTensors};

use super::checksum::{CHECKSUM_TENSOR, checksum};
use super::element::{Element, Shared};

/// Why the content of a file is unsound. It completes the message "the model is damaged: ...".
pub(crate) type Damage = String;

/// Fails unless a condition on the file's content `holds`. `what` names the parts that it is about, in the plural.
pub(crate) fn require(holds: bool, what: &str) -> Result<(), Damage> {
    if holds { Ok(()) } else { Err(format!("its {what} do not fit the rest")) }
}

/// The tensors of one file.
pub(crate) struct TensorReader<'a> {
    file: &'a Bytes,
    tensors: SafeTensors<'a>,
}

impl<'a> TensorReader<'a> {
    pub(super) fn new(file: &'a Bytes) -> Result<Self, SafeTensorError> {
        Ok(Self { file, tensors: SafeTensors::deserialize(file)? })
    }

    /// Whether the stored checksum is that of the file's `header` and its other tensors.
    pub(super) fn is_intact(&self, header: &str) -> bool {
        let mut tensors: BTreeMap<&str, &[u8]> =
            self.tensors.iter().map(|(name, view)| (name, view.data())).collect();
        let stored = tensors.remove(CHECKSUM_TENSOR);
        stored == Some(checksum(header, tensors.into_values()).as_bytes())
    }

    /// A copy of the tensor `name`, which must hold elements of type `T`.
    pub(crate) fn get<T: Element>(&self, name: &str) -> Result<Vec<T>, Damage> {
        self.get_bytes::<T>(name).map(|bytes| T::decode(&bytes))
    }

    /// As [`TensorReader::get`], but without a copy if the processor can use the file's bytes as they are.
    pub(crate) fn share<T: Element>(&self, name: &str) -> Result<Shared<T>, Damage> {
        self.get_bytes::<T>(name).map(Shared::from_le_bytes)
    }

    /// The tensor's part of the file, without a copy.
    pub(crate) fn get_bytes<T: Element>(&self, name: &str) -> Result<Bytes, Damage> {
        let view = self.tensors.tensor(name).ok().filter(|view| view.dtype() == T::DTYPE);
        view.map(|view| self.file.slice_ref(view.data())).ok_or_else(|| format!("it lacks the tensor {name}"))
    }
}
