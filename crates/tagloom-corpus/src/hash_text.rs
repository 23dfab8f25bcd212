//! The text form of a hashed word in a model file: `xxh3 ` and 16 hexadecimal digits.
//!
//! Earlier formats stored the words themselves. Those hold no white space, so the two forms cannot be confused.

const PREFIX: &str = "xxh3 ";

pub fn hash_to_text(hash: u64) -> String {
    format!("{PREFIX}{hash:016x}")
}

/// The hash that [`hash_to_text`] wrote, or `None` if `text` is anything else.
pub fn hash_from_text(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix(PREFIX)?, 16).ok()
}
