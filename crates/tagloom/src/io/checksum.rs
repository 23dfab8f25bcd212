//! The checksum that shows whether a file is as it was written.

use xxhash_rust::xxh3::Xxh3;

/// The name of the tensor that holds it, as hexadecimal text.
pub(super) const CHECKSUM_TENSOR: &str = "checksum";

/// A digest of a file's `header` and of all its other `tensors`, in the order of their names.
pub(super) fn checksum<'a>(header: &str, tensors: impl Iterator<Item = &'a [u8]>) -> String {
    let mut hasher = Xxh3::new();
    hasher.update(header.as_bytes());
    tensors.for_each(|bytes| hasher.update(bytes));
    format!("{:016x}", hasher.digest())
}
