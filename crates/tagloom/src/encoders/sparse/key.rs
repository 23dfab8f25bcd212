//! The names of features: hashes for speed, which can also be spelt out for reports.

use std::io::Write;

use xxhash_rust::xxh3::xxh3_64;

/// What the templates build the name of a feature from.
pub(super) trait Name: Copy + PartialEq {
    fn of(text: &str) -> Self;

    /// `key` is [`Key::named`] of `name`, which the compiler works out.
    fn template(name: &str, key: Key) -> Self;

    /// This followed by `part`.
    fn and(self, part: Self) -> Self;

    fn number(self, number: usize) -> Self;
}

/// The name of a template with its parts, as the [`Name`] that is called `K` there: `key!("word pair", a, b)`.
macro_rules! key {
    ($template:literal $(, $part:expr)*) => {
        K::template($template, const { $crate::encoders::sparse::key::Key::named($template) })$(.and($part))*
    };
}
pub(super) use key;

/// A hash that names a feature, or a part of one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Key(pub(super) u64);

impl Key {
    /// This is FNV-1a.
    pub(super) const fn named(name: &str) -> Self {
        let (mut hash, mut index) = (0xcbf2_9ce4_8422_2325_u64, 0);
        while index < name.len() {
            hash = (hash ^ name.as_bytes()[index] as u64).wrapping_mul(0x0100_0000_01b3);
            index += 1;
        }
        Self(hash)
    }
}

impl Name for Key {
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

/// A key with the start of its text, such as `suffix “ing” 3`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Spelt {
    pub(super) key: Key,
    bytes: [u8; 96],
    length: usize,
}

impl Spelt {
    fn new(key: Key, parts: &[&[u8]]) -> Self {
        let (mut bytes, mut length) = ([0; 96], 0);
        parts.iter().for_each(|part| length += (&mut bytes[length..]).write(part).unwrap_or(0));
        Self { key, bytes, length }
    }

    pub(super) fn text(&self) -> &str {
        self.bytes[..self.length].utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }
}

impl Name for Spelt {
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
