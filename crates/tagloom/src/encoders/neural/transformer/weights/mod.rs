//! An encoder's weights, read as they are needed: most are embeddings of subwords that a text never uses.

mod entry;
mod pickle;
mod safetensors_file;
mod torch;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use entry::{Entry, Unusable, row_major_strides};
use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use tagloom_corpus::Place;

use crate::encoders::neural::is_sound_weight;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy)]
pub(super) enum Format {
    Safetensors,
    Torch,
}

enum Storage {
    File(Mutex<File>),
    Memory(Bytes),
}

/// One file or several shards, whose tables of tensors have been read and checked.
#[derive(Default)]
pub(super) struct Weights {
    files: Vec<(Storage, Place)>,
    /// By [`bare_name`].
    tensors: BTreeMap<String, Entry>,
}

/// The name of a tensor in an encoder that has no task's head, and so no `prefix`. Models that were converted from
/// TensorFlow also have other names for a norm's weights.
fn bare_name(name: &str, prefix: &str) -> String {
    let name = name.strip_prefix(prefix).unwrap_or(name);
    name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
}

impl Weights {
    /// Opens at least one file. Tensors are then asked for without the `prefix` that their names may have.
    pub(super) fn open(paths: &[PathBuf], format: Format, prefix: &str) -> Result<Self> {
        let mut weights = Self::default();
        for path in paths {
            let place = Place::file(path.display());
            let file = File::open(path).map_err(|error| place.cannot_read(error))?;
            let size = file.metadata().map_err(|error| place.cannot_read(error))?.len() as usize;
            weights.list(&file, size, format, prefix).map_err(|why| why.at(&place))?;
            weights.files.push((Storage::File(Mutex::new(file)), place));
        }
        Ok(weights)
    }

    pub(super) fn from_bytes(bytes: Bytes, format: Format, prefix: &str, place: Place) -> Result<Self> {
        let mut weights = Self::default();
        weights.list(Cursor::new(&bytes), bytes.len(), format, prefix).map_err(|why| why.at(&place))?;
        weights.files.push((Storage::Memory(bytes), place));
        Ok(weights)
    }

    /// Adds the tensors of the next file, which has `size` bytes.
    fn list(
        &mut self,
        file: impl Read + Seek,
        size: usize,
        format: Format,
        prefix: &str,
    ) -> std::result::Result<(), Unusable> {
        let entries = match format {
            Format::Safetensors => safetensors_file::entries(file, size)?,
            Format::Torch => torch::entries(file, size)?,
        };
        let file = self.files.len();
        self.tensors.extend(
            entries.into_iter().map(|(name, entry)| (bare_name(&name, prefix), Entry { file, ..entry })),
        );
        Ok(())
    }

    fn damaged(&self, file: usize, why: String) -> Error {
        Unusable::Damaged(why).at(&self.files[file].1)
    }

    fn bytes(&self, file: usize, range: Range<usize>) -> Result<Bytes> {
        let read = |file: &mut File| -> io::Result<Bytes> {
            let mut bytes = vec![0; range.len()];
            file.seek(SeekFrom::Start(range.start as u64))?;
            file.read_exact(&mut bytes).map(|()| bytes.into())
        };
        match &self.files[file] {
            (Storage::Memory(bytes), _) => Ok(bytes.slice(range)),
            (Storage::File(file), place) => read(&mut file.lock().unwrap_or_else(PoisonError::into_inner))
                .map_err(|error| place.cannot_read(error).into()),
        }
    }

    /// The tensor `name`, which has at least one dimension and one value.
    fn tensor(&self, name: &str) -> Result<&Entry> {
        let entry =
            self.tensors.get(name).ok_or_else(|| self.damaged(0, format!("it lacks the tensor {name}")))?;
        if ![Dtype::F32, Dtype::F16, Dtype::BF16].contains(&entry.dtype) {
            return Err(
                self.damaged(entry.file, format!("{name} is {}, and not F32, F16 or BF16", entry.dtype))
            );
        }
        // A view that repeats its values could be far larger than its file.
        let values = entry.shape.iter().fold(1, |values: usize, &length| values.saturating_mul(length));
        if entry.shape.is_empty() || !(1..=entry.bytes.len() * 8 / entry.dtype.bitsize()).contains(&values) {
            return Err(
                self.damaged(entry.file, format!("{name} does not have a value for each of its weights"))
            );
        }
        Ok(entry)
    }

    /// The values of some `rows` of a tensor, one row after another.
    fn row_bytes(
        &self,
        Entry { file, dtype, shape, strides, bytes }: &Entry,
        rows: Range<usize>,
    ) -> Result<Bytes> {
        let size = dtype.bitsize() / 8;
        let dense = row_major_strides(shape);
        if *strides == dense {
            return self.bytes(
                *file,
                bytes.start + rows.start * dense[0] * size..bytes.start + rows.end * dense[0] * size,
            );
        }
        let all = self.bytes(*file, bytes.clone())?;
        let value = |index: usize| {
            let axes = shape.iter().zip(&dense).zip(strides);
            let offset: usize = axes.map(|((length, dense), stride)| index / dense % length * stride).sum();
            &all[offset * size..][..size]
        };
        Ok((rows.start * dense[0]..rows.end * dense[0]).flat_map(value).copied().collect())
    }

    /// Some `rows` of the tensor `name`, which must be `width` wide. A vector counts as a column, of width 1.
    pub(super) fn rows(&self, name: &str, rows: Range<usize>, width: usize) -> Result<Vec<f32>> {
        let entry = self.tensor(name)?;
        if rows.end > entry.shape[0] || entry.shape[1..].iter().product::<usize>() != width {
            return Err(self.damaged(
                entry.file,
                format!("the shape of {name} does not fit its configuration and tokenizer"),
            ));
        }
        let bytes = self.row_bytes(entry, rows)?;
        let values = match entry.dtype {
            Dtype::F16 => decode(&bytes, |value| f16::from_le_bytes(value).to_f32()),
            Dtype::BF16 => decode(&bytes, |value| bf16::from_le_bytes(value).to_f32()),
            _ => decode(&bytes, f32::from_le_bytes),
        };
        // Unlike `all`, this has no early exit, so the compiler can vectorise it.
        if !values.iter().fold(true, |so_far, &value| so_far & is_sound_weight(value)) {
            return Err(self.damaged(entry.file, format!("{name} has values that are not finite, or huge")));
        }
        Ok(values)
    }

    /// A safetensors file of just these tensors.
    pub(super) fn extract(&self, names: &[String]) -> Result<Bytes> {
        let mut tensors = Vec::new();
        for name in names {
            let entry = self.tensor(name)?;
            tensors.push((name, entry, self.row_bytes(entry, 0..entry.shape[0])?));
        }
        let views = tensors.iter().map(|(name, entry, bytes)| {
            TensorView::new(entry.dtype, entry.shape.clone(), bytes).map(|view| (name, view))
        });
        let file = views
            .collect::<std::result::Result<Vec<_>, _>>()
            .and_then(|views| safetensors::serialize(views, None));
        file.map(Bytes::from).map_err(|error| self.damaged(0, error.to_string()))
    }
}

/// Reads a `pytorch_model.bin` and its first few tensors, for the fuzzer. Returns how many of those could be read.
pub fn read_torch_weights(bytes: &[u8]) -> Result<usize> {
    let weights = Weights::from_bytes(Bytes::copy_from_slice(bytes), Format::Torch, "", Place::default())?;
    Ok(weights
        .tensors
        .keys()
        .take(64)
        .filter(|&name| weights.extract(std::slice::from_ref(name)).is_ok())
        .count())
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

    fn open(bytes: &[u8]) -> Result<Weights> {
        Weights::from_bytes(Bytes::copy_from_slice(bytes), Format::Safetensors, "model.", Place::default())
    }

    #[test]
    fn rows_are_read_by_their_bare_name_from_a_file_and_from_its_extract() {
        let weights = open(&file([1.0, 2.0, 3.0, 4.0, 5.0, 6.0])).unwrap();
        assert_eq!(weights.rows(NAME, 1..3, 2).unwrap(), [3.0, 4.0, 5.0, 6.0]);
        let extract = open(&weights.extract(&[NAME.into()]).unwrap()).unwrap();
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

        let weights = open(&bytes).unwrap();
        for (name, rows, width, cause) in [
            ("other", 0..1, 2, "lacks the tensor"),
            (NAME, 0..4, 2, "does not fit"),
            (NAME, 0..1, 3, "does not fit"),
            (NAME, 2..3, 2, "not finite"),
        ] {
            let message = weights.rows(name, rows, width).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
