//! The feature templates of a span as a whole. Like those of tokens, they assume no language and no script.
//!
//! Features come in groups, and each group has the same Euclidean length however many it has. So a long name or a long
//! sentence counts for no more than a short one.

use std::ops::Range;

use tagloom_corpus::Word;

use super::key::{FeatureName, Key, key};
use super::words::short_shape;
use crate::encoders::normalise;

type K = Key;

/// Only this many words at each end of a span are read, and this many characters of a word.
const MAX_WORDS: usize = 6;
const MAX_CHARS: usize = 24;
/// How many words on each side of a span are near it, and how many are its topic.
const NEAR: usize = 4;
const TOPIC: usize = 30;
/// Words of the context are cut to this many characters, which takes most endings off.
const STEM: usize = 5;

/// A sequence of tokens, ready to give the features of its spans.
pub(crate) struct SpanFeaturiser<'a> {
    tokens: &'a [Word],
    normalised: Vec<String>,
    stems: Vec<Key>,
}

/// Each run of `size` characters among the first of `text`.
fn n_grams(text: &str, size: usize) -> impl Iterator<Item = Key> {
    let starts = || text.char_indices().map(|(start, _)| start).chain([text.len()]).take(MAX_CHARS + 1);
    starts().zip(starts().skip(size)).map(|(start, end)| Key::of(&text[start..end]))
}

fn ending(text: &str, size: usize) -> Key {
    Key::of(text.char_indices().nth_back(size - 1).map_or(text, |(start, _)| &text[start..]))
}

impl<'a> SpanFeaturiser<'a> {
    pub(crate) fn new(tokens: &'a [Word]) -> Self {
        let normalised = Vec::from_iter(tokens.iter().map(|token| normalise(token)));
        let stems = normalised
            .iter()
            .map(|word| n_grams(word, STEM).next().unwrap_or_else(|| Key::of(word)))
            .collect();
        Self { tokens, normalised, stems }
    }

    /// The id and the value of each feature of `span` to which `id_of` gives an id.
    pub(crate) fn features(
        &self,
        span: Range<usize>,
        mut id_of: impl FnMut(u64) -> Option<u32>,
    ) -> Vec<(usize, f32)> {
        let known =
            self.keys(span).into_iter().filter_map(|(key, value)| Some((id_of(key)? as usize, value)));
        let mut features = Vec::from_iter(known);
        features.sort_by_key(|(id, _)| *id);
        features
            .chunk_by(|a, b| a.0 == b.0)
            .map(|same| (same[0].0, same.iter().map(|(_, value)| value).sum()))
            .collect()
    }

    /// Each feature's key and value. A key may come more than once.
    fn keys(&self, Range { start, end }: Range<usize>) -> Vec<(u64, f32)> {
        let Self { tokens, normalised, stems } = self;
        let mut features = Vec::new();
        let mut add = |weight: f32, group: Vec<Key>| {
            features.extend(group.iter().map(|key| (key.0, weight / (group.len() as f32).sqrt())));
        };
        let word = |token: Option<usize>| {
            token.and_then(|token| normalised.get(token)).map_or(key!("edge"), |word| K::of(word))
        };
        let first_words = start..end.min(start + MAX_WORDS);
        let inside = || first_words.clone().chain(end.saturating_sub(MAX_WORDS).max(first_words.end)..end);

        add(1.0, vec![inside().fold(key!("span"), |key, token| key.and(word(Some(token))))]);
        add(1.0, inside().map(|token| key!("word", word(Some(token)))).collect());
        let last = &normalised[end - 1];
        let endings = [2, 3].map(|size| key!("ending", ending(last, size)).number(size));
        add(1.0, [[key!("first", word(Some(start))), key!("last", K::of(last))], endings].concat());
        let marked = Vec::from_iter(inside().map(|token| format!("<{}>", normalised[token])));
        add(
            1.0,
            marked
                .iter()
                .flat_map(|word| (3..=5).flat_map(|size| n_grams(word, size)))
                .map(|run| key!("n-gram", run))
                .collect(),
        );
        let as_written =
            inside().flat_map(|token| (1..=2).flat_map(move |size| n_grams(&tokens[token], size)));
        add(1.0, as_written.map(|run| key!("letters", run)).collect());

        let shape = |token: usize| K::of(&short_shape(&tokens[token]));
        let shapes = (start..end).take(4).fold(key!("shapes"), |key, token| key.and(shape(token)));
        add(
            0.7,
            vec![
                shapes,
                key!("first shape", shape(start)),
                key!("last shape", shape(end - 1)),
                key!("length").number((end - start).min(5)),
            ],
        );

        let ([before, further_before], [after, further_after]) =
            ([1, 2].map(|back| word(start.checked_sub(back))), [0, 1].map(|on| word(Some(end + on))));
        add(
            1.0,
            vec![
                key!("before", before),
                key!("after", after),
                key!("two before", further_before, before),
                key!("two after", after, further_after),
            ],
        );
        let around = |reach: usize| (start.saturating_sub(reach)..start, end..tokens.len().min(end + reach));
        let (left, right) = around(NEAR);
        add(1.0, left.map(|token| key!("left", stems[token])).collect());
        add(1.0, right.map(|token| key!("right", stems[token])).collect());
        let (left, right) = around(TOPIC);
        // The shortest words are seldom those that say what a text is about.
        let is_long = |token: &usize| normalised[*token].len() > 3;
        // A name in a list is far from the words that introduce the list, but only other names lie between.
        let is_plain = |token: &usize| is_long(token) && !tokens[*token].starts_with(char::is_uppercase);
        add(
            1.0,
            left.clone()
                .rev()
                .filter(is_plain)
                .take(3)
                .map(|token| key!("introduction", stems[token]))
                .collect(),
        );
        add(1.3, left.chain(right).filter(is_long).map(|token| key!("topic", stems[token])).collect());
        features
    }
}
