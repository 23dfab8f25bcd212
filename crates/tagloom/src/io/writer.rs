//! Writes a header and tensors as a safetensors file.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::Serialize;
use tagloom_corpus::{AtomicFile, Place};

use super::checksum::{CHECKSUM_TENSOR, checksum};
use super::element::Element;
use super::file_kind::FileKind;

/// A tensor as it will lie in the file.
struct RawTensor<'a> {
    dtype: Dtype,
    bytes: Cow<'a, [u8]>,
}

/// Collects the tensors of one file, by name.
#[derive(Default)]
pub(crate) struct TensorWriter<'a>(BTreeMap<String, RawTensor<'a>>);

impl<'a> TensorWriter<'a> {
    pub(crate) fn add<T: Element>(&mut self, name: String, values: &[T]) {
        self.0.insert(name, RawTensor { dtype: T::DTYPE, bytes: T::encode(values).into() });
    }

    /// Adds values that are little-endian already, without a copy.
    pub(crate) fn add_bytes<T: Element>(&mut self, name: String, bytes: &'a [u8]) {
        self.0.insert(name, RawTensor { dtype: T::DTYPE, bytes: bytes.into() });
    }

    /// Replaces `path` atomically.
    pub(crate) fn save(self, kind: FileKind, header: &impl Serialize, path: &Path) -> crate::Result<()> {
        let write = || {
            let mut file = AtomicFile::create(path)?;
            self.write(kind, header, &mut file)?;
            file.commit()
        };
        write().map_err(|error| Place::file(path.display()).cannot_write(error).into())
    }

    /// Streams the file to `out`. `safetensors::serialize` would hold a second copy of the whole file, and word
    /// vectors can be gigabytes.
    pub(crate) fn write(
        mut self,
        kind: FileKind,
        header: &impl Serialize,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let header = serde_json::to_string(header)?;
        let checksum = checksum(&header, self.0.values().map(|tensor| tensor.bytes.as_ref()));
        self.add(CHECKSUM_TENSOR.into(), checksum.as_bytes());

        // The widest elements go first, and the metadata is padded to 8 bytes, so that every tensor is aligned.
        let mut tensors = Vec::from_iter(self.0);
        tensors.sort_by_key(|(_, tensor)| Reverse(tensor.dtype));
        let metadata = Metadata::new(Some(HashMap::from([(kind.key.into(), header)])), layout(&tensors));
        let mut metadata = serde_json::to_vec(&metadata.map_err(io::Error::other)?)?;
        metadata.resize(metadata.len().next_multiple_of(8), b' ');

        out.write_all(&(metadata.len() as u64).to_le_bytes())?;
        out.write_all(&metadata)?;
        tensors.iter().try_for_each(|(_, tensor)| out.write_all(&tensor.bytes))
    }
}

/// The shape and the offsets of each of `tensors`, if they are written one after another.
fn layout(tensors: &[(String, RawTensor)]) -> Vec<(String, TensorInfo)> {
    let mut layout = Vec::new();
    let mut start = 0;
    for (name, RawTensor { dtype, bytes }) in tensors {
        let shape = vec![8 * bytes.len() / dtype.bitsize()];
        let end = start + bytes.len();
        layout.push((name.clone(), TensorInfo { dtype: *dtype, shape, data_offsets: (start, end) }));
        start = end;
    }
    layout
}
