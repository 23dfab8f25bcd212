//! The names of features. Training and tagging need only their hashes; reports also need their text.
//!
//! Model files hold these hashes. Changing a hash function, or a string in a [`key!`], breaks every released model.

use std::io::Write;

use xxhash_rust::xxh3::xxh3_64;

/// The name of a feature, or a part of one. Templates are generic over it, so one definition gives a [`Key`] or a
/// [`ReadableKey`].
pub(super) trait FeatureName: Copy + PartialEq {
    /// A part that comes from the data, such as a word or a tag.
    fn of(text: &str) -> Self;

    /// The start of a name. `key` is [`Key::of_template`] of `name`, which [`key!`] has the compiler work out.
    fn template(name: &str, key: Key) -> Self;

    /// This followed by `part`.
    fn and(self, part: Self) -> Self;

    /// This followed by `number`.
    fn number(self, number: usize) -> Self;
}

/// The name of a template followed by its parts: `key!("word pair", a, b)`. Where it is used, `K` must be the type of
/// [`FeatureName`] that is wanted.
macro_rules! key {
    ($template:literal $(, $part:expr)*) => {
        K::template($template, const { $crate::encoders::sparse::key::Key::of_template($template) })$(.and($part))*
    };
}
pub(super) use key;

/// A hash that names a feature, or a part of one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Key(pub(super) u64);

impl Key {
    /// FNV-1a, which is simple enough to run at compile time.
    pub(super) const fn of_template(name: &str) -> Self {
        let mut hash = 0xcbf2_9ce4_8422_2325_u64;
        let mut index = 0;
        while index < name.len() {
            hash = (hash ^ name.as_bytes()[index] as u64).wrapping_mul(0x0100_0000_01b3);
            index += 1;
        }
        Self(hash)
    }
}

impl FeatureName for Key {
    fn of(text: &str) -> Self {
        Self(xxh3_64(text.as_bytes()))
    }

    fn template(_: &str, key: Key) -> Self {
        key
    }

    fn and(self, part: Key) -> Self {
        let mixed = (self.0.rotate_left(27) ^ part.0).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self(mixed ^ (mixed >> 32))
    }

    fn number(self, number: usize) -> Self {
        self.and(Key(number as u64))
    }
}

/// A key with its text, such as `suffix “ing” 3`. The text has a buffer of fixed size, so that the type is `Copy`, and
/// is cut short if it does not fit.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct ReadableKey {
    pub(super) key: Key,
    bytes: [u8; 96],
    length: usize,
}

impl ReadableKey {
    /// Its text is `parts`, joined.
    fn new(key: Key, parts: &[&[u8]]) -> Self {
        let mut bytes = [0; 96];
        let mut length = 0;
        for part in parts {
            length += (&mut bytes[length..]).write(part).unwrap_or(0);
        }
        Self { key, bytes, length }
    }

    /// Without a last character that was cut in two.
    pub(super) fn text(&self) -> &str {
        self.bytes[..self.length].utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }
}

impl FeatureName for ReadableKey {
    fn of(text: &str) -> Self {
        Self::new(Key::of(text), &["“", text, "”"].map(str::as_bytes))
    }

    fn template(name: &str, key: Key) -> Self {
        Self::new(key, &[name.as_bytes()])
    }

    fn and(self, part: Self) -> Self {
        Self::new(self.key.and(part.key), &[&self.bytes[..self.length], b" ", &part.bytes[..part.length]])
    }

    fn number(self, number: usize) -> Self {
        self.and(Self::new(Key(number as u64), &[number.to_string().as_bytes()]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn suffix<K: FeatureName>(text: &str) -> K {
        key!("suffix", K::of(text)).number(3)
    }

    #[test]
    fn a_readable_key_has_the_same_hash_even_if_its_text_is_cut() {
        let long = "é".repeat(60);
        for (text, name) in [("ing", "suffix “ing” 3"), (&long, &format!("suffix “{}", "é".repeat(43)))]
        {
            let readable: ReadableKey = suffix(text);
            assert_eq!((readable.key, readable.text()), (suffix(text), name));
        }
    }
}
