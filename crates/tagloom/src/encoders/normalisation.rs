//! The form in which encoders look a word up. Models hold hashes of it, so it never changes.

use unicode_normalization::UnicodeNormalization;

/// The token in lower case, with composed accents and straight apostrophes.
pub(crate) fn normalise(token: &str) -> String {
    if token.is_ascii() {
        token.to_ascii_lowercase()
    } else {
        token.nfc().collect::<String>().to_lowercase().replace('’', "'")
    }
}
