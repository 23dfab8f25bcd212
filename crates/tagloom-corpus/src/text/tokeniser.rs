//! Cuts text into tokens.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use super::boundaries::WordBoundaries;
use super::invisible::{is_blank, is_invisible};
use super::script::is_unspaced;
use super::seam::{Seam, seams};
use super::word_hash::WordHash;
use crate::Word;

/// The most segments that a kept token has, and the most bytes of a prefix or suffix.
pub(super) const MAX_SEGMENTS: usize = 12;
pub(super) const MAX_AFFIX: usize = 12;

const ABBREVIATIONS: &str = "mr. mrs. ms. dr. prof. st. jr. sr. vs. e.g. i.e. cf. fig. approx. u.s. u.k. a.m. p.m. \
                             z.b. d.h. bzw. nr. ca. mme. sra.";

/// Splits text at Unicode's word boundaries (UAX #29), adjusted by rules that are learnt from a corpus.
///
/// Rules are in lower case with straight apostrophes. Models store them, so what a rule means must not
/// change; new behaviour needs a new field whose default is off.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tokeniser {
    /// Tokens that stay whole though they have several segments: `u.s.`, `e-mail`, `:-)`.
    pub(super) kept: BTreeSet<WordHash>,
    /// Marks that join the words on both sides, as in `well-known`.
    pub(super) joiners: BTreeSet<Word>,
    /// Marks that join the word after them, as in `#topic`.
    pub(super) leaders: BTreeSet<Word>,
    /// Starts and ends of words that are tokens of their own: `l'`, `n't`.
    pub(super) prefixes: BTreeSet<WordHash>,
    pub(super) suffixes: BTreeSet<WordHash>,
    /// Words that are cut after this many code points: `gonna` after 3.
    pub(super) cuts: BTreeMap<WordHash, usize>,
    /// The kinds of place at which every word is cut.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) seams: BTreeSet<Seam>,
    /// Whether invisible characters are left out of tokens, like white space.
    #[serde(default)]
    pub(super) skips_invisible: bool,
    pub(super) splits_sentences: bool,
    /// What finds the words in scripts without spaces. Without it they are cut by character.
    #[serde(skip)]
    pub(super) boundaries: Option<Arc<dyn WordBoundaries>>,
    #[serde(skip)]
    pub(super) fingerprint: OnceLock<u64>,
}

impl Default for Tokeniser {
    fn default() -> Self {
        let words = |list: &str| list.split(' ').map(WordHash::from).collect();
        Self {
            kept: words(ABBREVIATIONS),
            joiners: BTreeSet::new(),
            leaders: BTreeSet::new(),
            prefixes: words("l' d' qu' dell' all' dall' nell' sull'"),
            suffixes: words("'s"),
            cuts: BTreeMap::new(),
            seams: BTreeSet::new(),
            skips_invisible: true,
            splits_sentences: true,
            boundaries: None,
            fingerprint: OnceLock::new(),
        }
    }
}

/// `text` as rules spell it. Each code point stays one code point.
pub(super) fn fold(text: &str) -> Word {
    let fold = |character: char| {
        if character == '’' { '\'' } else { character.to_lowercase().next().unwrap_or(character) }
    };
    text.chars().map(fold).collect()
}

pub(super) fn is_word(segment: &str) -> bool {
    segment.chars().next().is_some_and(char::is_alphanumeric)
}

/// The bytes of the segments of `chunk`, which has no white space. Segments are what lies between Unicode's word
/// boundaries; the rules then join or cut them into tokens.
pub(super) fn segments(chunk: &str) -> Vec<Range<usize>> {
    let mut segments = Vec::new();
    for (start, segment) in chunk.split_word_bound_indices() {
        // UAX #29 keeps runs of katakana whole, but spans end inside them as in any script without spaces.
        if segment
            .chars()
            .any(|character| matches!(character, '\u{30A0}'..='\u{30FF}' | '\u{FF66}'..='\u{FF9F}'))
        {
            segments.extend(
                segment.grapheme_indices(true).map(|(at, letter)| start + at..start + at + letter.len()),
            );
        } else {
            segments.push(start..start + segment.len());
        }
    }
    segments
}

/// The bytes of the web or mail address in `chunk`, without the punctuation around it.
fn address(chunk: &str) -> Option<Range<usize>> {
    let rest = chunk.trim_start_matches(['(', '[', '<', '"', '\'', '“']);
    let rest_start = chunk.len() - rest.len();
    let ascii = &rest[..rest.find(|character: char| !character.is_ascii()).unwrap_or(rest.len())];
    let core =
        ascii.trim_end_matches(|character: char| !character.is_ascii_alphanumeric() && character != '/');
    let is_mail = core.split_once('@').is_some_and(|(name, host)| is_word(name) && host.contains('.'));
    let is_web = ["http://", "https://", "www."].iter().any(|start| core.starts_with(start));
    (is_mail || is_web).then(|| rest_start..rest_start + core.len())
}

/// Takes the invisible characters off the ends of the `token`, which is some bytes of `text`. Returns false if it has
/// nothing else.
fn keep_visible(text: &str, token: &mut Range<usize>) -> bool {
    token.start = token.end - text[token.clone()].trim_start_matches(is_blank).len();
    token.end = token.start + text[token.clone()].trim_end_matches(is_invisible).len();
    token.start < token.end
}

impl Tokeniser {
    /// The default rules, made once.
    pub(crate) fn standard() -> &'static Self {
        static STANDARD: LazyLock<Tokeniser> = LazyLock::new(Tokeniser::default);
        &STANDARD
    }

    /// Whether a text is cut into sentences; if not, it is one.
    pub fn with_sentences(self, splits_sentences: bool) -> Self {
        Self { splits_sentences, fingerprint: OnceLock::new(), ..self }
    }

    pub fn splits_sentences(&self) -> bool {
        self.splits_sentences
    }

    /// Equal for tokenisers with the same rules, within one process.
    pub(crate) fn fingerprint(&self) -> u64 {
        *self.fingerprint.get_or_init(|| {
            let mut hasher = DefaultHasher::new();
            let Self { kept, joiners, leaders, prefixes, suffixes, cuts, seams, .. } = self;
            (kept, joiners, leaders, prefixes, suffixes, cuts, seams).hash(&mut hasher);
            (self.skips_invisible, self.splits_sentences).hash(&mut hasher);
            self.boundaries.as_ref().map(|model| model.fingerprint()).hash(&mut hasher);
            hasher.finish()
        })
    }

    /// The bytes of each token. Together they hold all of `text` but its white space and invisible characters.
    pub fn split<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        text.split_whitespace().flat_map(move |chunk| match self.boundaries.as_deref() {
            Some(model) if chunk.contains(is_unspaced) => self.words(text, chunk, model),
            _ => self.split_by_rules(text, chunk),
        })
    }

    /// The bytes in `text` of the tokens of `chunk`, which is a part of it without white space.
    pub(super) fn split_by_rules(&self, text: &str, chunk: &str) -> Vec<Range<usize>> {
        let start = chunk.as_ptr().addr() - text.as_ptr().addr();
        let mut tokens = Vec::new();
        match address(chunk) {
            Some(address) => {
                self.split_chunk(&chunk[..address.start], start, &mut tokens);
                tokens.push(start + address.start..start + address.end);
                self.split_chunk(&chunk[address.end..], start + address.end, &mut tokens);
            }
            None => self.split_chunk(chunk, start, &mut tokens),
        }
        if self.skips_invisible && !chunk.bytes().all(|byte| byte.is_ascii_graphic()) {
            tokens.retain_mut(|token| keep_visible(text, token));
        }
        tokens
    }

    /// Adds the tokens of `chunk`, which has no white space and starts at the byte `offset`. Its segments are first cut
    /// at seams and clitics, and the parts are then joined by leading marks, joining marks and kept tokens.
    fn split_chunk(&self, chunk: &str, offset: usize, tokens: &mut Vec<Range<usize>>) {
        let mut parts = Vec::new();
        for Range { mut start, end } in segments(chunk) {
            if !self.seams.is_empty() {
                let first = start;
                for (byte, _) in seams(&chunk[start..end]).filter(|(_, seam)| self.seams.contains(seam)) {
                    self.split_word(chunk, start..first + byte, &mut parts);
                    start = first + byte;
                }
            }
            self.split_word(chunk, start..end, &mut parts);
        }
        let text = |part: usize| parts.get(part).map_or("", |bytes| &chunk[bytes.clone()]);
        let mut first = 0;
        while first < parts.len() {
            let follows_word = first > 0 && is_word(text(first - 1));
            let mut last = first
                + usize::from(
                    !follows_word && self.leaders.contains(text(first)) && is_word(text(first + 1)),
                );
            while is_word(text(last)) && self.joiners.contains(text(last + 1)) && is_word(text(last + 2)) {
                last += 2;
            }
            let is_kept = |end: &usize| {
                self.kept.contains(&fold(&chunk[parts[first].start..parts[*end].end]).as_str().into())
            };
            last = (last + 1..parts.len().min(first + MAX_SEGMENTS)).rev().find(is_kept).unwrap_or(last);
            tokens.push(offset + parts[first].start..offset + parts[last].end);
            first = last + 1;
        }
    }

    /// Cuts one segment where a rule says so: at its known cut, or after a prefix and before a suffix.
    fn split_word(&self, chunk: &str, segment: Range<usize>, parts: &mut Vec<Range<usize>>) {
        let word = &chunk[segment.clone()];
        let folded = fold(word);
        let mut cuts = Vec::new();
        let whole = WordHash::from(folded.as_str());
        if let Some(&cut) = self.cuts.get(&whole) {
            cuts.push(cut);
        } else if !self.kept.contains(&whole) && !self.suffixes.contains(&whole) {
            let inner =
                || folded.char_indices().enumerate().skip(1).map(|(position, (byte, _))| (position, byte));
            let prefix = inner()
                .take_while(|(_, byte)| *byte <= MAX_AFFIX)
                .find(|(_, byte)| self.prefixes.contains(&folded[..*byte].into()));
            let mut ends = inner().filter(|(_, byte)| {
                folded.len() - byte <= MAX_AFFIX && prefix.is_none_or(|prefix| *byte > prefix.1)
            });
            let suffix = ends.find(|(_, byte)| self.suffixes.contains(&folded[*byte..].into()));
            cuts.extend(prefix.into_iter().chain(suffix).map(|(position, _)| position));
        }
        let mut start = segment.start;
        for (byte, _) in
            cuts.into_iter().filter(|&cut| cut > 0).filter_map(|cut| word.char_indices().nth(cut))
        {
            parts.push(start..segment.start + byte);
            start = segment.start + byte;
        }
        parts.push(start..segment.end);
    }
}
