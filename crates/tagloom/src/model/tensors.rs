//! Named one-dimensional tensors, into and out of a safetensors file.

use std::collections::{BTreeMap, HashMap};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use xxhash_rust::xxh3::Xxh3;

pub(super) trait Element: Copy {
    const DTYPE: Dtype;
    fn write(self, bytes: &mut Vec<u8>);
    fn read(bytes: &[u8]) -> Vec<Self>;
}

macro_rules! element {
    ($($type:ty => $dtype:ident),*) => {$(
        impl Element for $type {
            const DTYPE: Dtype = Dtype::$dtype;

            fn write(self, bytes: &mut Vec<u8>) {
                bytes.extend(self.to_le_bytes());
            }

            fn read(bytes: &[u8]) -> Vec<Self> {
                bytes.as_chunks().0.iter().map(|&chunk| Self::from_le_bytes(chunk)).collect()
            }
        }
    )*};
}

element!(u8 => U8, u16 => U16, u32 => U32, u64 => U64, f32 => F32, f64 => F64);

/// A digest of a header and of tensors in the order of their names.
fn checksum<'a>(header: &str, tensors: impl Iterator<Item = &'a [u8]>) -> String {
    let mut hasher = Xxh3::new();
    hasher.update(header.as_bytes());
    tensors.for_each(|bytes| hasher.update(bytes));
    format!("{:016x}", hasher.digest())
}

/// The key in the file's metadata. There is just one, as several would be written in any order.
const KEY: &str = "tagloom";

#[derive(Default)]
pub(super) struct Packer(BTreeMap<String, (Dtype, usize, Vec<u8>)>);

impl Packer {
    pub(super) fn add<T: Element>(&mut self, name: String, values: &[T]) {
        let mut bytes = Vec::with_capacity(size_of_val(values));
        values.iter().for_each(|value| value.write(&mut bytes));
        self.0.insert(name, (T::DTYPE, values.len(), bytes));
    }

    pub(super) fn finish(mut self, header: String) -> Result<Vec<u8>, SafeTensorError> {
        let checksum = checksum(&header, self.0.values().map(|tensor| tensor.2.as_slice()));
        self.add("checksum".into(), checksum.as_bytes());
        let views = self
            .0
            .iter()
            .map(|(name, (dtype, length, bytes))| Ok((name, TensorView::new(*dtype, vec![*length], bytes)?)));
        safetensors::serialize(
            views.collect::<Result<Vec<_>, SafeTensorError>>()?,
            Some(HashMap::from([(KEY.into(), header)])),
        )
    }
}

pub(super) struct Unpacker<'a> {
    tensors: SafeTensors<'a>,
    /// tagloom's header, if the file has one.
    pub(super) header: Option<String>,
}

impl<'a> Unpacker<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Result<Self, SafeTensorError> {
        let (_, metadata) = SafeTensors::read_metadata(bytes)?;
        let header = metadata.metadata().as_ref().and_then(|metadata| metadata.get(KEY)).cloned();
        Ok(Self { tensors: SafeTensors::deserialize(bytes)?, header })
    }

    pub(super) fn is_intact(&self) -> bool {
        let mut tensors: BTreeMap<&str, &[u8]> =
            self.tensors.iter().map(|(name, view)| (name, view.data())).collect();
        let stored = tensors.remove("checksum");
        stored == Some(checksum(self.header.as_deref().unwrap_or_default(), tensors.into_values()).as_bytes())
    }

    pub(super) fn get<T: Element>(&self, name: &str) -> Result<Vec<T>, String> {
        let view = self.tensors.tensor(name).ok().filter(|view| view.dtype() == T::DTYPE);
        view.map(|view| T::read(view.data())).ok_or_else(|| format!("it lacks the tensor {name}"))
    }
}
