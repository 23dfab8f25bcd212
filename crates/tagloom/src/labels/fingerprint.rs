//! A hash by which a text is recognised, however it was written down.

use tagloom_corpus::Word;

/// A hash of a text that depends on neither letter case, white space nor tokenising. Model files store such hashes, so
/// the function must never change.
pub(crate) fn fingerprint(tokens: &[Word]) -> u64 {
    let visible =
        tokens.iter().flat_map(|token| token.chars()).filter(|character| !character.is_whitespace());
    xxhash_rust::xxh3::xxh3_64(visible.flat_map(char::to_lowercase).collect::<String>().as_bytes())
}
