//! The form in which a phrase and a text are compared.
//!
//! It has one kind of apostrophe, quote and dash, composed accents, and no invisible characters. White space counts only
//! where it parts two words, so `Smith-Jones` is found in `Smith - Jones`, and `Nowhere` is not found in `now here`.

use std::ops::Range;

use tagloom_corpus::Record;
use unicode_normalization::UnicodeNormalization;

/// Whether a space beside `character` parts words. It does not in Thai, Lao, Burmese, Khmer, Japanese and Chinese.
fn needs_space(character: char) -> bool {
    let is_unspaced = matches!(
        character,
        '\u{E00}'..='\u{EFF}' | '\u{1000}'..='\u{109F}' | '\u{1780}'..='\u{17FF}' | '\u{3000}'..='\u{30FF}'
            | '\u{3400}'..='\u{9FFF}' | '\u{20000}'..='\u{3FFFF}'
    );
    character.is_alphanumeric() && !is_unspaced
}

fn plain(character: char) -> Option<char> {
    match character {
        '\u{AD}'
        | '\u{200B}'..='\u{200F}'
        | '\u{202A}'..='\u{202E}'
        | '\u{2060}'..='\u{206F}'
        | '\u{FEFF}' => None,
        '‘' | '’' | 'ʼ' => Some('\''),
        '“' | '”' | '„' => Some('"'),
        '\u{2010}'..='\u{2015}' | '−' => Some('-'),
        _ => Some(character),
    }
}

/// Adds the spelling of `text` to `spelt`.
fn append(spelt: &mut String, text: &str, mut follows_space: bool) {
    let push = |character: char| {
        if character.is_whitespace() {
            follows_space = true;
            return;
        }
        if std::mem::take(&mut follows_space) && needs_space(character) && spelt.ends_with(needs_space) {
            spelt.push(' ');
        }
        spelt.push(character);
    };
    if text.is_ascii() { text.chars().for_each(push) } else { text.nfkc().filter_map(plain).for_each(push) }
}

/// The spelling of a phrase, with its letter case.
pub(crate) fn spell(phrase: &str) -> String {
    let mut spelt = String::with_capacity(phrase.len());
    append(&mut spelt, phrase, false);
    spelt
}

/// A spelling in lower case. Each character stays one character.
pub(crate) fn fold(spelt: &str) -> impl Iterator<Item = char> {
    spelt.chars().map(|character| match character {
        // These have the same capitals as `σ` and `i`.
        'ς' => 'σ',
        'ı' => 'i',
        _ => character.to_lowercase().next().unwrap_or(character),
    })
}

/// The spelling of `text` in lower case, for a search that finds whatever a rule would.
pub fn folded_spelling(text: &str) -> String {
    fold(&spell(text)).collect()
}

/// The code points of the first place where `text` has `needle`, which is a [`folded_spelling`]. Characters are spelt one
/// by one here, so an accent that is stored apart from its letter is not found.
pub fn find_spelling(text: &str, needle: &str) -> Option<Range<usize>> {
    let mut spelt = String::new();
    // For each character of `spelt`, the code point of `text` that it comes from.
    let mut positions = Vec::new();
    let mut follows_space = false;
    for (position, character) in text.chars().enumerate() {
        let start = spelt.len();
        append(&mut spelt, character.encode_utf8(&mut [0; 4]), follows_space);
        positions.extend(spelt[start..].chars().map(|_| position));
        follows_space = character.is_whitespace();
    }
    let folded = String::from_iter(fold(&spelt));
    let first = folded[..folded.find(needle)?].chars().count();
    let found = &positions[first..][..needle.chars().count()];
    Some(*found.first()?..found.last()? + 1)
}

/// The spelling of a record's tokens.
pub(crate) struct Spelling {
    cased: Tokens,
    folded: Tokens,
}

#[derive(Default)]
struct Tokens {
    text: String,
    /// The byte at which each token ends.
    ends: Vec<usize>,
}

impl Tokens {
    fn get(&self, tokens: Range<usize>) -> &str {
        let start = tokens.start.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.text[start..self.ends[tokens.end - 1]].trim_start_matches(' ')
    }
}

impl Spelling {
    pub(crate) fn of(record: &Record) -> Self {
        let (mut cased, mut folded) = (Tokens::default(), Tokens::default());
        for (index, token) in record.tokens.iter().enumerate() {
            let touches_last = index > 0
                && record
                    .text
                    .as_ref()
                    .is_some_and(|text| text.offsets[index - 1].end == text.offsets[index].start);
            let start = cased.text.len();
            append(&mut cased.text, token, !touches_last);
            cased.ends.push(cased.text.len());
            folded.text.extend(fold(&cased.text[start..]));
            folded.ends.push(folded.text.len());
        }
        Self { cased, folded }
    }

    /// The spelling of these `tokens`, of which there must be at least one.
    pub(crate) fn cased(&self, tokens: Range<usize>) -> &str {
        self.cased.get(tokens)
    }

    /// The same in lower case.
    pub(crate) fn folded(&self, tokens: Range<usize>) -> &str {
        self.folded.get(tokens)
    }
}
