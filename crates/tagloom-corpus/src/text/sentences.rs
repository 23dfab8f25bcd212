//! Finds where sentences start.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

/// The first token of each sentence but the first, given each token's bytes.
///
/// These are Unicode's sentence boundaries (UAX #29), less those after an abbreviation or an initial and
/// those where a line was only wrapped.
pub(super) fn breaks(text: &str, tokens: &[Range<usize>]) -> Vec<usize> {
    let word = |token: usize| &text[tokens[token].clone()];
    let mut breaks: Vec<usize> = Vec::new();
    for (byte, _) in text.split_sentence_bound_indices() {
        let next = tokens.partition_point(|token| token.end <= byte);
        if next == 0 || next == tokens.len() || tokens[next].start < byte || breaks.last() == Some(&next) {
            continue;
        }
        let last = word(next - 1);
        let gap = &text[tokens[next - 1].end..tokens[next].start];
        let is_abbreviation = last.ends_with('.') && last.starts_with(char::is_alphabetic);
        let is_initial = last == "." && next > 1 && is_capital_letter(word(next - 2));
        let is_wrapped = word(next).starts_with(char::is_lowercase) && !last.ends_with(['.', '!', '?']);
        let is_paragraph = gap.bytes().take(64).filter(|&byte| byte == b'\n').count() > 1;
        if is_paragraph || !(is_abbreviation || is_initial || is_wrapped) {
            breaks.push(next);
        }
    }
    breaks
}

fn is_capital_letter(word: &str) -> bool {
    let mut letters = word.chars();
    letters.next().is_some_and(char::is_uppercase) && letters.next().is_none() && word != "I"
}
