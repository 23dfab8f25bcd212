//! How a tokeniser holds the words that its rules are about.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The hash of a word or of a part of one. Rules are learnt from training text, where any word may be someone's name,
/// so a model must not spell them out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Rule(u64);

/// Starts the text form of a hash. Version 1 stored the words themselves, and those hold no white space.
const HASH_MARK: &str = "xxh3 ";

impl From<&str> for Rule {
    fn from(word: &str) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(word.as_bytes()))
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(&format_args!("{HASH_MARK}{:016x}", self.0))
    }
}

impl<'de> Deserialize<'de> for Rule {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = String::deserialize(input)?;
        match text.strip_prefix(HASH_MARK) {
            Some(digits) => u64::from_str_radix(digits, 16).map(Self).map_err(serde::de::Error::custom),
            None => Ok(text.as_str().into()),
        }
    }
}
