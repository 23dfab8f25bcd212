//! Tells language from what else turns up among it: inline images, keys, hex dumps and ruled lines.

use std::ops::Range;

use crate::Record;

/// A string that is shorter than this could be a word or a code, whatever it looks like.
const SHORTEST_STRING: usize = 24;
/// Encoded data of this many characters is no hash or identifier that belongs to its sentence.
const SHORTEST_DATA: usize = 200;
/// In encoded data, at least this share of characters differ in kind from the one before: base64 has 0.6, hex 0.45
/// and words under 0.2.
const LEAST_KIND_CHANGES: f64 = 0.3;

/// Whether `string`, which has no white space, looks like base64, hex or the like.
fn is_encoded(string: &[u8]) -> bool {
    let kind = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let is_of_alphabet = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=-_%".contains(byte);
    let changes = string.windows(2).filter(|pair| kind(pair[0]) != kind(pair[1])).count();
    string.len() >= SHORTEST_STRING
        && string.iter().filter(is_of_alphabet).count() * 10 >= string.len() * 9
        && (string.len() >= SHORTEST_DATA || changes as f64 >= LEAST_KIND_CHANGES * string.len() as f64)
}

impl Record {
    fn bytes_in(&self, tokens: &Range<usize>) -> usize {
        self.tokens[tokens.clone()].iter().map(|token| token.len()).sum()
    }

    /// Whether `token` and the one before it are ASCII, with no space between them.
    fn continues_string(&self, token: usize) -> bool {
        self.text.as_ref().is_some_and(|text| text.offsets[token - 1].end == text.offsets[token].start)
            && self.tokens[token - 1].is_ascii()
            && self.tokens[token].is_ascii()
    }

    /// The runs of tokens that spell encoded strings. Those that follow each other are one run, as wrapped base64 is.
    fn encoded_strings(&self) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        let mut start = 0;
        for end in 1..=self.tokens.len() {
            if end < self.tokens.len() && self.continues_string(end) {
                continue;
            }
            let tokens = std::mem::replace(&mut start, end)..end;
            if self.bytes_in(&tokens) >= SHORTEST_STRING
                && is_encoded(self.tokens[tokens.clone()].concat().as_bytes())
            {
                match runs.last_mut() {
                    Some(run) if run.end == tokens.start => run.end = end,
                    _ => runs.push(tokens),
                }
            }
        }
        runs
    }

    /// The runs of tokens that are data and not language, such as an inline image.
    pub fn encoded_data(&self) -> Vec<Range<usize>> {
        let mut runs = self.encoded_strings();
        runs.retain(|run| self.bytes_in(run) >= SHORTEST_DATA);
        runs
    }

    /// Whether it has nothing for a person to label: no letter, or mostly marks, hex digits or encoded data.
    pub fn is_junk(&self) -> bool {
        const DIGITS_OF_A_DUMP: usize = 8;
        let characters = || self.tokens.iter().flat_map(|token| token.chars());
        let count = |test: fn(char) -> bool| characters().filter(|&character| test(character)).count();
        let encoded: usize = self.encoded_strings().iter().map(|run| self.bytes_in(run)).sum();
        let has_word = characters().any(|letter| letter.is_alphabetic() && !letter.is_ascii_hexdigit());
        let is_dump = !has_word && count(|character| character.is_ascii_digit()) >= DIGITS_OF_A_DUMP;
        is_dump
            || count(char::is_alphabetic) == 0
            || 4 * count(char::is_alphanumeric) < characters().count()
            || 2 * encoded > characters().count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Tokeniser;

    const BASE64: &str = "iVBORw0KGgo+AAANSUhEUg/AAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9aw";

    fn record(text: &str) -> Record {
        let mut record = Record::default();
        record.set_text(text.into(), &Tokeniser::default()).unwrap();
        record
    }

    #[test]
    fn data_is_found_inline_and_wrapped_and_the_words_around_it_are_not() {
        let inline = format!("![](data:image/png;base64,{})", BASE64.repeat(4));
        for data in [inline, [BASE64; 4].join("\n"), "A".repeat(300), "3fa9c2e1".repeat(30)] {
            for (before, after) in [("See ", " here"), ("見", "て")] {
                let record = record(&format!("{before}{data}{after}"));
                let all_but_the_ends = 1..record.tokens.len() - 1;
                assert_eq!(record.encoded_data(), [all_but_the_ends], "{data}");
            }
        }
    }

    #[test]
    fn junk_is_told_from_sentences_that_have_odd_strings() {
        for junk in [
            BASE64,
            "---",
            "* * *",
            "|---|:--|",
            "12",
            "4a 6f 68 6e 20 44 6f 65",
            "=========== a ===========",
            "🙂",
        ] {
            assert!(record(junk).is_junk(), "{junk}");
        }
        for text in [
            "Hi",
            "Oda paid $1,234,567.89 on 2024-01-01.",
            "The dropper that we saw in May has the hash 9e107d9d372bb6826bd81d3542a419d6.",
            "Rindfleischetikettierungsüberwachungsaufgabenübertragungsgesetz",
            "See https://example.org/harbours/velm/opening-hours",
            &"港の船は朝早く岬へ向かった。".repeat(20),
        ] {
            assert!(!record(text).is_junk() && record(text).encoded_data().is_empty(), "{text}");
        }
    }
}
