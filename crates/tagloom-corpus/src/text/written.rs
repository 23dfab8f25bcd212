//! The text that a record's tokens were cut from, as near as it can be known.

use std::borrow::Cow;
use std::ops::Range;

use super::script::{is_mostly_unspaced, is_unspaced};
use crate::{Record, Schema, Text, Tokeniser, Word};

/// A token of a treebank's text, which may stand for several words, as `zum` does for `zu dem`.
struct SurfaceToken<'a> {
    form: &'a str,
    words: usize,
    has_space_after: bool,
}

impl Record {
    /// Whether its tokens come from a tokeniser, and not from the input.
    pub fn is_raw(&self) -> bool {
        self.text.as_ref().is_some_and(|text| text.split_by.is_some())
    }

    /// Its own text, or else its tokens joined as a writer would join them.
    ///
    /// The words of a treebank's multiword token share its characters, so their offsets need not select them.
    pub fn written_text(&self) -> Cow<'_, Text> {
        match &self.text {
            Some(text) => Cow::Borrowed(text),
            None => Cow::Owned(self.treebank_text().unwrap_or_else(|| joined(&self.tokens))),
        }
    }

    /// The record with its [`Record::written_text`] for its text.
    pub fn as_written(&self) -> Cow<'_, Record> {
        let Cow::Owned(text) = self.written_text() else { return Cow::Borrowed(self) };
        let mut record = Record { text: Some(text), ..self.clone() };
        let spans = record.layers.values_mut().flat_map(|layer| layer.spans.iter_mut().flatten());
        spans.for_each(|span| span.chars = None);
        Cow::Owned(record)
    }

    /// Makes it raw text, for any tokeniser to cut again, if it is in a script without spaces and nothing but spans
    /// rests on its tokens. `schema` is that of its corpus.
    pub fn forget_unspaced_tokens(&mut self, schema: &Schema) {
        let needs_tokens =
            !self.user_features.is_empty() || self.layers.keys().any(|layer| !schema.is_span(layer));
        if needs_tokens || !is_mostly_unspaced(&self.tokens) {
            return;
        }
        let mut raw = self.as_written().into_owned();
        for (name, layer) in &self.layers {
            raw.layers[name].spans.get_or_insert_with(|| self.spans(layer).into_owned());
        }
        raw.text.iter_mut().for_each(|text| text.split_by = Some(Tokeniser::standard().fingerprint()));
        *self = raw;
    }

    /// The text that its CoNLL-U lines spell, if it was read from any.
    fn treebank_text(&self) -> Option<Text> {
        let surface = surface_tokens(&self.origin.conllu);
        if surface.iter().map(|token| token.words).sum::<usize>() != self.tokens.len() {
            return None;
        }
        let mut spelt =
            Record { tokens: surface.iter().map(|token| token.form.into()).collect(), ..Record::default() };
        if let Some(text) = self.extra.get("original_text").and_then(|text| text.as_str()) {
            spelt.attach_text(text.into());
        }
        let mut text = match spelt.text {
            Some(text) => text,
            // Many treebanks never say where spaces are.
            None if surface.iter().all(|token| token.has_space_after) => joined(&spelt.tokens),
            None => join(&spelt.tokens, |next| surface[next - 1].has_space_after),
        };
        let mut words = self.tokens.iter();
        let mut offsets = Vec::new();
        for (token, chars) in surface.iter().zip(&text.offsets) {
            offsets.extend(share(chars.clone(), words.by_ref().take(token.words)));
        }
        text.offsets = offsets;
        Some(text)
    }
}

fn surface_tokens(lines: &[String]) -> Vec<SurfaceToken<'_>> {
    let mut tokens = Vec::new();
    let mut covered = 0;
    for fields in lines.iter().map(|line| Vec::from_iter(line.split('\t'))) {
        let [id, form, .., misc] = fields[..] else { continue };
        let (first, last) = id.split_once('-').unwrap_or((id, id));
        let (Ok(first), Ok(last)) = (first.parse::<u16>(), last.parse::<u16>()) else { continue };
        if covered > 0 {
            covered -= 1;
            continue;
        }
        let words = usize::from(last.saturating_sub(first)) + 1;
        covered = if id.contains('-') { words } else { 0 };
        let has_space_after = !misc.split('|').any(|item| item == "SpaceAfter=No");
        tokens.push(SurfaceToken { form, words, has_space_after });
    }
    tokens
}

/// Divides `chars` among `words` by their lengths, and leaves one for each later word where there are enough.
fn share<'a>(
    chars: Range<usize>,
    words: impl ExactSizeIterator<Item = &'a Word>,
) -> impl Iterator<Item = Range<usize>> {
    let mut start = chars.start;
    (0..words.len()).rev().zip(words).map(move |(later, word)| {
        let most = chars.end.saturating_sub(later).max(start);
        let end = if later == 0 { most } else { most.min(start + word.chars().count()) };
        std::mem::replace(&mut start, end)..end
    })
}

/// `tokens` with spaces where text usually has them.
pub(super) fn joined(tokens: &[Word]) -> Text {
    let has_space = if is_mostly_unspaced(tokens) { parts_foreign_words } else { parts_spaced_words };
    join(tokens, |next| has_space(&tokens[next - 1], &tokens[next]))
}

fn join(tokens: &[Word], has_space_before: impl Fn(usize) -> bool) -> Text {
    let mut text = Text::default();
    for (index, token) in tokens.iter().enumerate() {
        let has_space = index > 0 && has_space_before(index);
        let start = text.offsets.last().map_or(0, |before| before.end) + usize::from(has_space);
        text.content.extend(has_space.then_some(' '));
        text.content.push_str(token);
        text.offsets.push(start..start + token.chars().count());
    }
    text
}

/// In a script without spaces, only two words of another script have one between them. Two lone letters or digits do
/// not, since they are most likely those of one word in a corpus that is tokenised by character.
fn parts_foreign_words(left: &str, right: &str) -> bool {
    let is_foreign = |character: char| character.is_alphanumeric() && !is_unspaced(character);
    left.ends_with(is_foreign)
        && right.starts_with(is_foreign)
        && left.chars().chain(right.chars()).count() > 2
}

/// Elsewhere there is a space, but for beside the marks and clitics that lean on a word in any language that has them.
fn parts_spaced_words(left: &str, right: &str) -> bool {
    let is_clitic = || {
        ["n't", "'s", "'m", "'d", "'re", "'ve", "'ll"].contains(&right.replace('’', "'").as_str())
            && left.ends_with(char::is_alphabetic)
    };
    let leans = matches!(left, "(" | "[") || matches!(right, "." | "," | ";" | ":" | "!" | "?" | ")" | "]");
    !(leans || is_clitic() || (left.ends_with(is_unspaced) && right.starts_with(is_unspaced)))
}
