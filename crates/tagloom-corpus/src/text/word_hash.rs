//! How a tokeniser holds the words that its rules are about.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{hash_from_text, hash_to_text};

/// The hash of a word or of a part of one. Rules are learnt from training text, where any word may be someone's name,
/// so a model must not spell them out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct WordHash(u64);

impl From<&str> for WordHash {
    fn from(word: &str) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(word.as_bytes()))
    }
}

impl Serialize for WordHash {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&hash_to_text(self.0))
    }
}

impl<'de> Deserialize<'de> for WordHash {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = String::deserialize(input)?;
        match hash_from_text(&text) {
            Some(hash) => Ok(Self(hash)),
            None if text.contains(' ') => Err(serde::de::Error::custom("a rule's hash is damaged")),
            // Version 1 of the tokeniser stored the words themselves.
            None => Ok(text.as_str().into()),
        }
    }
}
