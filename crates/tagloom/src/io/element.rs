//! The types of number that a tensor can hold, and slices of them that need no copy of a file's bytes.

use std::marker::PhantomData;
use std::ops::Deref;

use bytes::Bytes;
use safetensors::Dtype;

/// A number that files store little-endian.
pub(crate) trait Element: bytemuck::Pod + Send {
    const DTYPE: Dtype;
    fn encode(values: &[Self]) -> Vec<u8>;
    fn decode(bytes: &[u8]) -> Vec<Self>;
}

macro_rules! element {
    ($($type:ty => $dtype:ident),*) => {$(
        impl Element for $type {
            const DTYPE: Dtype = Dtype::$dtype;

            fn encode(values: &[Self]) -> Vec<u8> {
                values.iter().map(|value| value.to_le_bytes()).collect::<Vec<_>>().into_flattened()
            }

            fn decode(bytes: &[u8]) -> Vec<Self> {
                bytes.as_chunks().0.iter().map(|&chunk| Self::from_le_bytes(chunk)).collect()
            }
        }
    )*};
}

element!(u8 => U8, u16 => U16, i16 => I16, u32 => U32, u64 => U64, f32 => F32, f64 => F64);

/// An immutable slice that is cheap to clone. It may point into the bytes of a file, which it then keeps alive.
#[derive(Debug, Clone)]
pub(crate) struct Shared<T>(Bytes, PhantomData<T>);

impl<T: Element> Shared<T> {
    /// Copies the little-endian `bytes` only if they are misaligned, or if the processor is big-endian.
    pub(super) fn from_le_bytes(bytes: Bytes) -> Self {
        let is_usable = cfg!(target_endian = "little") && bytemuck::try_cast_slice::<u8, T>(&bytes).is_ok();
        if is_usable { Self(bytes, PhantomData) } else { T::decode(&bytes).into() }
    }
}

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
        // Empty bytes need not be aligned for `T`, and the cast would panic on them.
        if self.0.is_empty() { &[] } else { bytemuck::cast_slice(&self.0) }
    }
}
