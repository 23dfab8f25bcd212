//! An encoder's `model.safetensors`, read as it is needed: most of it is embeddings of subwords that a text never uses.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo, TensorView};
use tagloom_corpus::{Place, printable};

use crate::encoders::neural::is_sound_weight;
use crate::{Error, Result};

/// A safetensors file has the length of its header in this many bytes, then the header, and then the tensors' data.
const LENGTH_BYTES: usize = size_of::<u64>();
/// The format's own limit.
const MAX_HEADER_BYTES: usize = 100_000_000;

enum Storage {
    File(Mutex<File>),
    Memory(Bytes),
}

/// A safetensors file whose header has been read and checked.
pub(super) struct Archive {
    storage: Storage,
    /// By [`bare_name`].
    tensors: BTreeMap<String, TensorInfo>,
    /// The byte from which the tensors' offsets count.
    data_start: usize,
    place: Place,
}

/// The name of a tensor in an encoder that has no task's head, and so no `prefix`. Models that were converted from
/// TensorFlow also have other names for a norm's weights.
fn bare_name(name: &str, prefix: &str) -> String {
    let name = name.strip_prefix(prefix).unwrap_or(name);
    name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
}

impl Archive {
    /// Tensors are then asked for without the `prefix` that their names may have.
    pub(super) fn open(path: &Path, prefix: &str) -> Result<Self> {
        let place = Place::file(path.display());
        let file = File::open(path).map_err(|error| place.cannot_read(error))?;
        let size = file.metadata().map_err(|error| place.cannot_read(error))?.len() as usize;
        Self::new(Storage::File(Mutex::new(file)), size, prefix, place)
    }

    pub(super) fn from_bytes(bytes: Bytes, prefix: &str, place: Place) -> Result<Self> {
        let size = bytes.len();
        Self::new(Storage::Memory(bytes), size, prefix, place)
    }

    fn new(storage: Storage, size: usize, prefix: &str, place: Place) -> Result<Self> {
        let archive = Self { storage, tensors: BTreeMap::new(), data_start: 0, place };
        // `SafeTensors::read_metadata` needs the whole file in memory, so the header is cut out here. Deserialising it
        // as `Metadata` still has the library check that every tensor's type, shape and offsets agree.
        let header = archive.header_range(size)?;
        let data_start = header.end;
        let metadata: Metadata = serde_json::from_slice(&archive.bytes(header)?)
            .map_err(|error| archive.damaged(&error.to_string()))?;
        if metadata.data_len() > size - data_start {
            return Err(archive.damaged("it is truncated"));
        }
        let tensors =
            metadata.tensors().into_iter().map(|(name, info)| (bare_name(&name, prefix), info.clone()));
        Ok(Self { tensors: tensors.collect(), data_start, ..archive })
    }

    /// Where the header is, in a file of `size` bytes.
    fn header_range(&self, size: usize) -> Result<Range<usize>> {
        let start = self.bytes(0..size.min(LENGTH_BYTES))?;
        match start.first_chunk().map(|&bytes| u64::from_le_bytes(bytes) as usize) {
            Some(length) if length <= MAX_HEADER_BYTES.min(size - LENGTH_BYTES) => {
                Ok(LENGTH_BYTES..LENGTH_BYTES + length)
            }
            _ => {
                Err(self.damaged("it is no safetensors file; a git clone has the real one only with git-lfs"))
            }
        }
    }

    fn damaged(&self, why: &str) -> Error {
        let cause = format!("the encoder's weights cannot be used: {}", printable(why));
        self.place.error(cause, "remove this file and fetch it again, or choose another --encoder").into()
    }

    fn bytes(&self, range: Range<usize>) -> Result<Bytes> {
        let read = |file: &mut File| -> io::Result<Bytes> {
            let mut bytes = vec![0; range.len()];
            file.seek(SeekFrom::Start(range.start as u64))?;
            file.read_exact(&mut bytes).map(|()| bytes.into())
        };
        match &self.storage {
            Storage::Memory(bytes) => Ok(bytes.slice(range)),
            Storage::File(file) => read(&mut file.lock().unwrap_or_else(PoisonError::into_inner))
                .map_err(|error| self.place.cannot_read(error).into()),
        }
    }

    /// The bytes between two of the offsets that the header gives.
    fn data(&self, start: usize, end: usize) -> Result<Bytes> {
        self.bytes(self.data_start + start..self.data_start + end)
    }

    fn tensor(&self, name: &str) -> Result<&TensorInfo> {
        self.tensors.get(name).ok_or_else(|| self.damaged(&format!("it lacks the tensor {name}")))
    }

    /// Some `rows` of the tensor `name`, which must be `width` wide. A vector counts as a column, of width 1.
    pub(super) fn rows(&self, name: &str, rows: Range<usize>, width: usize) -> Result<Vec<f32>> {
        let TensorInfo { dtype, shape, data_offsets: (start, _) } = self.tensor(name)?;
        let fits = shape
            .split_first()
            .is_some_and(|(&height, row)| rows.end <= height && row.iter().product::<usize>() == width);
        if !fits {
            return Err(
                self.damaged(&format!("the shape of {name} does not fit its configuration and tokenizer"))
            );
        }
        let row_bytes = width * dtype.bitsize() / 8;
        let bytes = self.data(start + rows.start * row_bytes, start + rows.end * row_bytes)?;
        let values = match dtype {
            Dtype::F32 => decode(&bytes, f32::from_le_bytes),
            Dtype::F16 => decode(&bytes, |value| f16::from_le_bytes(value).to_f32()),
            Dtype::BF16 => decode(&bytes, |value| bf16::from_le_bytes(value).to_f32()),
            other => return Err(self.damaged(&format!("{name} is {other}, and not F32, F16 or BF16"))),
        };
        // Unlike `all`, this has no early exit, so the compiler can vectorise it.
        if !values.iter().fold(true, |so_far, &value| so_far & is_sound_weight(value)) {
            return Err(self.damaged(&format!("{name} has values that are not finite, or huge")));
        }
        Ok(values)
    }

    /// A safetensors file of just these tensors.
    pub(super) fn extract(&self, names: &[String]) -> Result<Bytes> {
        let mut tensors = Vec::new();
        for name in names {
            let info = self.tensor(name)?;
            tensors.push((name, info, self.data(info.data_offsets.0, info.data_offsets.1)?));
        }
        let views = tensors.iter().map(|(name, info, bytes)| {
            TensorView::new(info.dtype, info.shape.clone(), bytes).map(|view| (name, view))
        });
        let file = views
            .collect::<std::result::Result<Vec<_>, _>>()
            .and_then(|views| safetensors::serialize(views, None));
        file.map(Bytes::from).map_err(|error| self.damaged(&error.to_string()))
    }
}

/// Converts each `SIZE` bytes to a number.
fn decode<const SIZE: usize>(bytes: &[u8], convert: impl Fn([u8; SIZE]) -> f32) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(convert).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAME: &str = "LayerNorm.weight";

    /// A file with one `[3, 2]` tensor in half precision, under a prefix and its TensorFlow name.
    fn file(values: [f32; 6]) -> Vec<u8> {
        let data = values.map(|value| f16::from_f32(value).to_le_bytes());
        let view = TensorView::new(Dtype::F16, vec![3, 2], data.as_flattened()).unwrap();
        safetensors::serialize([("model.LayerNorm.gamma", view)], None).unwrap()
    }

    fn open(bytes: &[u8]) -> Result<Archive> {
        Archive::from_bytes(Bytes::copy_from_slice(bytes), "model.", Place::default())
    }

    #[test]
    fn rows_are_read_by_their_bare_name_from_a_file_and_from_its_extract() {
        let archive = open(&file([1.0, 2.0, 3.0, 4.0, 5.0, 6.0])).unwrap();
        assert_eq!(archive.rows(NAME, 1..3, 2).unwrap(), [3.0, 4.0, 5.0, 6.0]);
        let extract = open(&archive.extract(&[NAME.into()]).unwrap()).unwrap();
        assert_eq!(extract.rows(NAME, 0..1, 2).unwrap(), [1.0, 2.0]);
    }

    #[test]
    fn damaged_files_and_rows_that_are_not_there_are_refused() {
        let bytes = file([0.0, 0.0, 0.0, 0.0, 0.0, f32::NAN]);
        for length in 0..bytes.len() {
            assert!(open(&bytes[..length]).is_err(), "{length}");
        }
        let mut wrong_shape = bytes.clone();
        wrong_shape[bytes.windows(5).position(|window| window == b"[3,2]").unwrap() + 1] = b'4';
        assert!(open(&wrong_shape).is_err());

        let archive = open(&bytes).unwrap();
        for (name, rows, width, cause) in [
            ("other", 0..1, 2, "lacks the tensor"),
            (NAME, 0..4, 2, "does not fit"),
            (NAME, 0..1, 3, "does not fit"),
            (NAME, 2..3, 2, "not finite"),
        ] {
            let message = archive.rows(name, rows, width).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
