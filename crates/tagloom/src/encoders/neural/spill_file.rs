//! Keeps the vectors of one training, which may not fit in memory, in a temporary file, in half precision.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::{Error, Result};

/// The file has no name, so it disappears when its last entry is dropped or the process ends.
pub(super) struct SpillFile {
    file: Arc<Mutex<File>>,
    /// The bytes that have been written.
    size: u64,
}

/// Where some values lie in a [`SpillFile`].
#[derive(Debug, Clone)]
pub(super) struct SpilledVectors {
    file: Arc<Mutex<File>>,
    offset: u64,
    values: usize,
}

fn cannot_cache(error: io::Error) -> Error {
    Error::internal(
        format!("the encoder's vectors cannot be kept in a temporary file: {error}"),
        "free some space, or set TMPDIR to a folder that has enough",
    )
}

impl SpillFile {
    pub(super) fn new() -> Result<Self> {
        Ok(Self { file: Arc::new(Mutex::new(tempfile::tempfile().map_err(cannot_cache)?)), size: 0 })
    }

    pub(super) fn add(&mut self, values: &[f16]) -> Result<SpilledVectors> {
        let bytes = Vec::from_iter(values.iter().map(|value| value.to_le_bytes())).into_flattened();
        let entry = SpilledVectors { file: self.file.clone(), offset: self.size, values: values.len() };
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.size)).and_then(|_| file.write_all(&bytes)).map_err(cannot_cache)?;
        self.size += bytes.len() as u64;
        Ok(entry)
    }
}

impl SpilledVectors {
    /// Reads its values onto the end of `values`.
    pub(super) fn append_to(&self, values: &mut Vec<f32>) -> Result<()> {
        let mut bytes = vec![0; size_of::<f16>() * self.values];
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.offset))
            .and_then(|_| file.read_exact(&mut bytes))
            .map_err(cannot_cache)?;
        drop(file);
        let halves: Vec<f16> = bytes.as_chunks().0.iter().map(|&pair| f16::from_le_bytes(pair)).collect();
        let start = values.len();
        values.resize(start + self.values, 0.0);
        halves.convert_to_f32_slice(&mut values[start..]);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_read_back_in_any_order() {
        let mut cache = SpillFile::new().unwrap();
        let first = cache.add(&[1.0, -0.5].map(f16::from_f32)).unwrap();
        let second = cache.add(&[3.0].map(f16::from_f32)).unwrap();
        let mut values = Vec::new();
        for entry in [&second, &first, &second] {
            entry.append_to(&mut values).unwrap();
        }
        assert_eq!(values, [3.0, 1.0, -0.5, 3.0]);
    }
}
