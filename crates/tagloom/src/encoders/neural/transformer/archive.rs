//! An encoder's `model.safetensors`, read as it is needed: most of it is word pieces that a text never uses.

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

use crate::encoders::neural::is_weight;
use crate::{Error, Result};

/// The format's own limit.
const MAX_HEADER: usize = 100_000_000;

enum Content {
    File(Mutex<File>),
    Memory(Bytes),
}

pub(super) struct Archive {
    content: Content,
    /// By their names in a bare encoder, with their offsets from the start of the content.
    tensors: BTreeMap<String, TensorInfo>,
    place: Place,
}

/// Drops the prefix that a model with a head gives its encoder, and the names that TensorFlow gave a norm's weights.
fn bare_name(name: &str) -> String {
    let name =
        ["bert.", "distilbert.", "roberta."].iter().find_map(|head| name.strip_prefix(head)).unwrap_or(name);
    name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
}

impl Archive {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let place = Place::file(path.display());
        let file = File::open(path).and_then(|file| Ok((file.metadata()?.len() as usize, file)));
        let (size, file) = file.map_err(|error| place.cannot_read(error))?;
        Self::new(Content::File(Mutex::new(file)), size, place)
    }

    pub(super) fn of_bytes(bytes: Bytes, place: Place) -> Result<Self> {
        let size = bytes.len();
        Self::new(Content::Memory(bytes), size, place)
    }

    fn new(content: Content, size: usize, place: Place) -> Result<Self> {
        let mut archive = Self { content, tensors: BTreeMap::new(), place };
        let stated =
            archive.bytes(0..size.min(8))?.first_chunk().map(|&bytes| u64::from_le_bytes(bytes) as usize);
        let Some(start) =
            stated.filter(|&length| length <= MAX_HEADER.min(size - 8)).map(|length| 8 + length)
        else {
            return Err(
                archive.damaged("it is no safetensors file; a git clone has the real one only with git-lfs")
            );
        };
        let metadata: Metadata = serde_json::from_slice(&archive.bytes(8..start)?)
            .map_err(|error| archive.damaged(&error.to_string()))?;
        if metadata.data_len() > size - start {
            return Err(archive.damaged("it is truncated"));
        }
        for (name, tensor) in metadata.tensors() {
            let data_offsets = (start + tensor.data_offsets.0, start + tensor.data_offsets.1);
            archive.tensors.insert(bare_name(&name), TensorInfo { data_offsets, ..tensor.clone() });
        }
        Ok(archive)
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
        match &self.content {
            Content::Memory(bytes) => Ok(bytes.slice(range)),
            Content::File(file) => read(&mut file.lock().unwrap_or_else(PoisonError::into_inner))
                .map_err(|error| self.place.cannot_read(error).into()),
        }
    }

    fn tensor(&self, name: &str) -> Result<&TensorInfo> {
        self.tensors.get(name).ok_or_else(|| self.damaged(&format!("it lacks the tensor {name}")))
    }

    /// Some `rows` of the tensor `name`, whose rows have `width`. A vector's are 1 wide.
    pub(super) fn rows(&self, name: &str, rows: Range<usize>, width: usize) -> Result<Vec<f32>> {
        let TensorInfo { dtype, shape, data_offsets: (start, _) } = self.tensor(name)?;
        if shape.first().is_none_or(|&height| height < rows.end)
            || shape[1..].iter().product::<usize>() != width
        {
            return Err(
                self.damaged(&format!("the shape of {name} does not fit its configuration and tokenizer"))
            );
        }
        let row = width * dtype.bitsize() / 8;
        let bytes = self.bytes(start + rows.start * row..start + rows.end * row)?;
        let values: Vec<f32> = match dtype {
            Dtype::F32 => bytes.as_chunks().0.iter().map(|&own| f32::from_le_bytes(own)).collect(),
            Dtype::F16 => bytes.as_chunks().0.iter().map(|&own| f16::from_le_bytes(own).to_f32()).collect(),
            Dtype::BF16 => bytes.as_chunks().0.iter().map(|&own| bf16::from_le_bytes(own).to_f32()).collect(),
            other => return Err(self.damaged(&format!("{name} is {other}, and not F32, F16 or BF16"))),
        };
        if !values.iter().fold(true, |so_far, &value| so_far & is_weight(value)) {
            return Err(self.damaged(&format!("{name} has values that are not finite, or huge")));
        }
        Ok(values)
    }

    /// A safetensors file of just these tensors.
    pub(super) fn extract(&self, names: &[String]) -> Result<Bytes> {
        let mut parts = Vec::new();
        for name in names {
            let tensor = self.tensor(name)?;
            parts.push((name, tensor, self.bytes(tensor.data_offsets.0..tensor.data_offsets.1)?));
        }
        let views = parts.iter().map(|(name, tensor, bytes)| {
            TensorView::new(tensor.dtype, tensor.shape.clone(), bytes).map(|view| (name, view))
        });
        let file = views
            .collect::<std::result::Result<Vec<_>, _>>()
            .and_then(|views| safetensors::serialize(views, None));
        file.map(Bytes::from).map_err(|error| self.damaged(&error.to_string()))
    }
}
