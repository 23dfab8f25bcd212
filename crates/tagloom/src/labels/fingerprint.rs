//! Recognises a text again.

use tagloom_corpus::Word;

/// A hash of a text that depends on neither letter case, white space nor tokenising. Models keep it, so it never changes.
pub(crate) fn fingerprint(tokens: &[Word]) -> u64 {
    let visible =
        tokens.iter().flat_map(|token| token.chars()).filter(|character| !character.is_whitespace());
    xxhash_rust::xxh3::xxh3_64(visible.flat_map(char::to_lowercase).collect::<String>().as_bytes())
}
