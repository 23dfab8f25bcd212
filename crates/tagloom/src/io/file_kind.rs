//! Recognises a kind of file, and says why a file cannot be read as one.

use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;

use bytes::Bytes;
use safetensors::{SafeTensorError, SafeTensors};
use serde::de::DeserializeOwned;
use tagloom_corpus::{Place, printable};

use super::reader::{Damage, TensorReader};
use crate::{Error, Result};

/// How many bytes [`starts_as_safetensors`] looks at.
const SIGNATURE_BYTES: u64 = 9;

/// A kind of file that tagloom writes, such as a model or a checkpoint.
#[derive(Clone, Copy)]
pub(crate) struct FileKind {
    /// The key of its header in the safetensors metadata. That has no other key, since several would be written in
    /// no fixed order, and equal models would then differ in their bytes.
    pub(crate) key: &'static str,
    /// What messages call it.
    pub(crate) name: &'static str,
    /// The subcommand that writes it.
    pub(crate) command: &'static str,
    /// For each member `NAME_version` of its header, that `NAME` and the versions that can be read.
    pub(crate) versions: &'static [(&'static str, RangeInclusive<u64>)],
}

impl FileKind {
    /// Checks that `file` is of this kind, of known versions and complete, and has `unpack` read its header and tensors.
    pub(crate) fn open<H: DeserializeOwned, T>(
        self,
        file: &Bytes,
        place: &Place,
        verifies_checksum: bool,
        unpack: impl FnOnce(H, &TensorReader) -> std::result::Result<T, Damage>,
    ) -> Result<T> {
        if !starts_as_safetensors(file) {
            return Err(self.foreign(place));
        }
        let bad_layout = |error: SafeTensorError| {
            self.damaged(place, format!("it is truncated, or its layout is wrong ({error})"))
        };
        let (_, layout) = SafeTensors::read_metadata(file).map_err(bad_layout)?;
        let tensors = TensorReader::new(file).map_err(bad_layout)?;
        let header_text = layout.metadata().as_ref().and_then(|metadata| metadata.get(self.key));
        let header_text = header_text.ok_or_else(|| self.foreign(place))?;

        // The versions come first, since a later tagloom may have changed everything else.
        let header = serde_json::from_str(header_text).map_err(|error| self.damaged(place, error))?;
        self.check_versions(&header, place)?;
        if verifies_checksum && !tensors.is_intact(header_text) {
            return Err(self.damaged(place, "its checksum is wrong"));
        }
        let header = serde_json::from_value(header).map_err(|error| self.damaged(place, error))?;
        unpack(header, &tensors).map_err(|damage| self.damaged(place, damage))
    }

    fn check_versions(self, header: &serde_json::Value, place: &Place) -> Result<()> {
        let Self { name, command, versions, .. } = self;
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
        Ok(())
    }

    fn foreign(self, place: &Place) -> Error {
        let fix = format!("name the file that `tagloom {}` wrote", self.command);
        place.error(format!("this is not a tagloom {}", self.name), fix).into()
    }

    fn damaged(self, place: &Place, why: impl ToString) -> Error {
        let cause = format!("the {} is damaged: {}", self.name, printable(&why.to_string()));
        place.error(cause, "copy it again, or remove it and train again").into()
    }
}

/// A safetensors file starts with the length of its JSON header, which is under 100 MB.
fn starts_as_safetensors(bytes: &[u8]) -> bool {
    matches!(bytes, [_, _, _, 0..=5, 0, 0, 0, 0, b'{', ..])
}

/// Whether `path` is a regular file that starts as a model does. A pipe is not looked into, as that would use it up.
pub(crate) fn is_tensor_file(path: &Path) -> bool {
    let mut start = [0; SIGNATURE_BYTES as usize];
    path.is_file()
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && starts_as_safetensors(&start)
}

/// The bytes of `path`. If it is no safetensors file, only the first few are read, since it may be a huge corpus.
///
/// Mapping the file would be quicker, but copying another file onto it would then change the weights in use.
pub fn read_file(path: &Path) -> Result<Bytes> {
    let read = || {
        let mut file = std::fs::File::open(path)?;
        let mut bytes = Vec::new();
        file.by_ref().take(SIGNATURE_BYTES).read_to_end(&mut bytes)?;
        if starts_as_safetensors(&bytes) {
            file.read_to_end(&mut bytes)?;
        }
        Ok(bytes.into())
    };
    read().map_err(|error| Place::file(path.display()).cannot_read(error).into())
}
