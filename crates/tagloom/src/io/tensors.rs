//! Named one-dimensional tensors, into and out of a safetensors file.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read, Write};
use std::marker::PhantomData;
use std::ops::{Deref, RangeInclusive};
use std::path::Path;

use bytes::Bytes;
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use tagloom_corpus::{AtomicFile, Place, printable};
use xxhash_rust::xxh3::Xxh3;

use crate::Error;

pub(crate) trait Element: bytemuck::Pod + Send {
    const DTYPE: Dtype;
    fn write(values: &[Self]) -> Vec<u8>;
    fn read(bytes: &[u8]) -> Vec<Self>;
}

macro_rules! element {
    ($($type:ty => $dtype:ident),*) => {$(
        impl Element for $type {
            const DTYPE: Dtype = Dtype::$dtype;

            fn write(values: &[Self]) -> Vec<u8> {
                values.iter().map(|value| value.to_le_bytes()).collect::<Vec<_>>().into_flattened()
            }

            fn read(bytes: &[u8]) -> Vec<Self> {
                bytes.as_chunks().0.iter().map(|&chunk| Self::from_le_bytes(chunk)).collect()
            }
        }
    )*};
}

element!(u8 => U8, u16 => U16, i16 => I16, u32 => U32, u64 => U64, f32 => F32, f64 => F64);

/// Values that never change, and may lie in the bytes of a file.
#[derive(Debug, Clone)]
pub(crate) struct Shared<T>(Bytes, PhantomData<T>);

impl<T: Element> From<Vec<T>> for Shared<T> {
    fn from(values: Vec<T>) -> Self {
        struct Owner<T>(Box<[T]>);

        impl<T: Element> AsRef<[u8]> for Owner<T> {
            fn as_ref(&self) -> &[u8] {
                bytemuck::cast_slice(&self.0)
            }
        }
        Self(Bytes::from_owner(Owner(values.into())), PhantomData)
    }
}

impl<T: Element> Deref for Shared<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        if self.0.is_empty() { &[] } else { bytemuck::cast_slice(&self.0) }
    }
}

/// A digest of a header and of tensors in the order of their names.
fn checksum<'a>(header: &str, tensors: impl Iterator<Item = &'a [u8]>) -> String {
    let mut hasher = Xxh3::new();
    hasher.update(header.as_bytes());
    tensors.for_each(|bytes| hasher.update(bytes));
    format!("{:016x}", hasher.digest())
}

/// A kind of file that tagloom writes.
#[derive(Clone, Copy)]
pub(crate) struct FileKind {
    /// The key of its header in the file's metadata. There is just one, as several would be written in any order.
    pub(crate) key: &'static str,
    /// What messages call it, and the command that writes it.
    pub(crate) name: &'static str,
    pub(crate) command: &'static str,
    /// Each `NAME_version` of its header, with those that can be read.
    pub(crate) versions: &'static [(&'static str, RangeInclusive<u64>)],
}

/// Why the content of a file is unsound.
pub(crate) type Damage = String;

pub(crate) fn require(holds: bool, what: &str) -> Result<(), Damage> {
    if holds { Ok(()) } else { Err(format!("its {what} do not fit the rest")) }
}

/// A safetensors file starts with the length of its JSON header, which is under 100 MB.
fn starts_as_safetensors(bytes: &[u8]) -> bool {
    matches!(bytes, [_, _, _, 0..=5, 0, 0, 0, 0, b'{', ..])
}

/// The bytes of `path`; only its first few if it is no safetensors file, since it may then be a huge corpus.
///
/// Mapping the file would be quicker, but whoever then copied another onto it would change the weights in use.
pub(crate) fn read_file(path: &Path) -> crate::Result<Bytes> {
    let read = || {
        let (mut file, mut bytes) = (std::fs::File::open(path)?, Vec::new());
        Read::by_ref(&mut file).take(9).read_to_end(&mut bytes)?;
        if starts_as_safetensors(&bytes) {
            file.read_to_end(&mut bytes)?;
        }
        Ok(bytes.into())
    };
    read().map_err(|error| Place::file(path.display()).cannot_read(error).into())
}

#[derive(Default)]
pub(crate) struct TensorWriter<'a>(BTreeMap<String, (Dtype, Cow<'a, [u8]>)>);

impl<'a> TensorWriter<'a> {
    pub(crate) fn add<T: Element>(&mut self, name: String, values: &[T]) {
        self.0.insert(name, (T::DTYPE, T::write(values).into()));
    }

    /// Adds values that are little-endian already, without a copy.
    pub(crate) fn add_bytes<T: Element>(&mut self, name: String, bytes: &'a [u8]) {
        self.0.insert(name, (T::DTYPE, bytes.into()));
    }

    /// Replaces `path` atomically.
    pub(crate) fn save(self, kind: FileKind, header: &impl Serialize, path: &Path) -> crate::Result<()> {
        let write = || {
            let mut file = AtomicFile::create(path)?;
            self.write(kind, header, &mut file)?;
            file.commit()
        };
        write().map_err(|error| Place::file(path.display()).cannot_read(error).into())
    }

    /// `safetensors::serialize` would hold a second copy of the whole file, and word vectors can be gigabytes.
    pub(crate) fn write(
        mut self,
        kind: FileKind,
        header: &impl Serialize,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let header = serde_json::to_string(header)?;
        let checksum = checksum(&header, self.0.values().map(|(_, bytes)| bytes.as_ref()));
        self.add("checksum".into(), checksum.as_bytes());
        let (mut tensors, mut layout, mut end) = (Vec::from_iter(self.0), Vec::new(), 0);
        // The widest elements go first, so that all are aligned.
        tensors.sort_by_key(|(_, (dtype, _))| std::cmp::Reverse(*dtype));
        for (name, (dtype, bytes)) in &tensors {
            let (shape, data_offsets) = (vec![8 * bytes.len() / dtype.bitsize()], (end, end + bytes.len()));
            layout.push((name.clone(), TensorInfo { dtype: *dtype, shape, data_offsets }));
            end += bytes.len();
        }
        let metadata = Metadata::new(Some(HashMap::from([(kind.key.into(), header)])), layout);
        let mut metadata = serde_json::to_vec(&metadata.map_err(io::Error::other)?)?;
        metadata.resize(metadata.len().next_multiple_of(8), b' ');
        out.write_all(&(metadata.len() as u64).to_le_bytes())?;
        out.write_all(&metadata)?;
        tensors.iter().try_for_each(|(_, (_, bytes))| out.write_all(bytes))
    }
}

pub(crate) struct TensorReader<'a> {
    file: &'a Bytes,
    tensors: SafeTensors<'a>,
}

impl FileKind {
    /// Checks that `file` is of this kind, of known versions and whole, and has `unpack` read it.
    pub(crate) fn open<H: serde::de::DeserializeOwned, T>(
        self,
        file: &Bytes,
        place: &Place,
        verifies_checksum: bool,
        unpack: impl FnOnce(H, &TensorReader) -> Result<T, Damage>,
    ) -> crate::Result<T> {
        let Self { key, name, command, versions } = self;
        let foreign = || {
            let fix = format!("name the file that `tagloom {command}` wrote");
            Error::from(place.error(format!("this is not a tagloom {name}"), fix))
        };
        let damaged = |why: &dyn ToString| {
            let cause = format!("the {name} is damaged: {}", printable(&why.to_string()));
            Error::from(place.error(cause, "copy it again, or remove it and train again"))
        };
        if !starts_as_safetensors(file) {
            return Err(foreign());
        }
        let ((_, metadata), tensors) = SafeTensors::read_metadata(file)
            .and_then(|metadata| Ok((metadata, SafeTensors::deserialize(file)?)))
            .map_err(|error| damaged(&format!("it is truncated, or its layout is wrong ({error})")))?;
        let text = metadata.metadata().as_ref().and_then(|metadata| metadata.get(key)).ok_or_else(foreign)?;
        let header: serde_json::Value = serde_json::from_str(text).map_err(|error| damaged(&error))?;
        for (part, readable) in versions {
            let Some(version) = header[format!("{part}_version")].as_u64() else { continue };
            if version > *readable.end() {
                let cause = format!(
                    "the {name} is from a later tagloom: its {part} version is {version}, and this one reads up to {}",
                    readable.end()
                );
                return Err(place.error(cause, "upgrade tagloom to a newer version").into());
            }
            if version < *readable.start() {
                let cause =
                    format!("the {name} has the {part} version {version}, which no release of tagloom wrote");
                return Err(place.error(cause, format!("run `tagloom {command}` again")).into());
            }
        }
        let tensors = TensorReader { file, tensors };
        if verifies_checksum && !tensors.is_intact(text) {
            return Err(damaged(&"its checksum is wrong"));
        }
        let header = serde_json::from_value(header).map_err(|error| damaged(&error))?;
        unpack(header, &tensors).map_err(|why| damaged(&why))
    }
}

impl TensorReader<'_> {
    fn is_intact(&self, header: &str) -> bool {
        let mut tensors: BTreeMap<&str, &[u8]> =
            self.tensors.iter().map(|(name, view)| (name, view.data())).collect();
        let stored = tensors.remove("checksum");
        stored == Some(checksum(header, tensors.into_values()).as_bytes())
    }

    pub(crate) fn get<T: Element>(&self, name: &str) -> Result<Vec<T>, Damage> {
        self.get_bytes::<T>(name).map(|bytes| T::read(&bytes))
    }

    /// As [`TensorReader::get`], without a copy if the processor can read the file's bytes as they lie.
    pub(crate) fn share<T: Element>(&self, name: &str) -> Result<Shared<T>, Damage> {
        let bytes = self.get_bytes::<T>(name)?;
        let is_usable = cfg!(target_endian = "little") && bytemuck::try_cast_slice::<u8, T>(&bytes).is_ok();
        Ok(if is_usable { Shared(bytes, PhantomData) } else { T::read(&bytes).into() })
    }

    /// The tensor's part of the file, without a copy.
    pub(crate) fn get_bytes<T: Element>(&self, name: &str) -> Result<Bytes, Damage> {
        let view = self.tensors.tensor(name).ok().filter(|view| view.dtype() == T::DTYPE);
        view.map(|view| self.file.slice_ref(view.data())).ok_or_else(|| format!("it lacks the tensor {name}"))
    }
}
