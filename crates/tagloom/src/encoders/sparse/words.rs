//! The feature templates of token heads: a word, its context, the input layers and the gazetteer. They assume no
//! language and no script.
//!
//! A feature's value sets how fast it learns: templates that fire many times for a token have small ones.

use std::ops::Range;

use tagloom_corpus::Word;
use unicode_normalization::UnicodeNormalization;

use super::features::FeaturesBuilder;
use super::gazetteer::Gazetteer;
use super::key::{FeatureName, Key, key};
use crate::encoders::normalise;

/// Only this many characters at each end of a token make character n-grams. It also limits the length of a shape.
const MAX_CHARS: usize = 24;
/// The sizes of the two context windows on each side of a token. A window is a bag of words: a word counts once in
/// it, wherever it stands.
const WIDE_WINDOW: usize = 12;
const NARROW_WINDOW: usize = 4;

/// What stands for `character` in a word's shape: its case, that it is a digit, or which script without case it is of
/// (hiragana, katakana, Han or another).
fn shape_symbol(character: char) -> char {
    match character {
        _ if character.is_uppercase() => 'X',
        _ if character.is_lowercase() => 'x',
        _ if character.is_numeric() => 'd',
        '\u{3040}'..='\u{309F}' => 'h',
        '\u{30A0}'..='\u{30FF}' => 'k',
        '\u{3400}'..='\u{9FFF}' => 'c',
        _ if character.is_alphabetic() => 'a',
        _ => character,
    }
}

/// The shape of `token` with runs collapsed.
pub(super) fn short_shape(token: &str) -> Word {
    let mut symbols = Vec::from_iter(token.nfc().take(MAX_CHARS).map(shape_symbol));
    symbols.dedup();
    symbols.into_iter().collect()
}

/// What the templates need of a token, whatever its context.
pub(super) struct WordForm<K> {
    /// Its normalised text.
    word: K,
    /// Its shape with runs collapsed: `McCoy-12` is `XxXx-d`.
    shape: K,
    /// Its last 3 characters.
    ending: K,
    /// Its lexical features, which are those that need no neighbour, with their values.
    pub(super) lexical: Vec<(K, f32)>,
    is_capital: bool,
}

impl<K: FeatureName> WordForm<K> {
    pub(super) fn new(token: &Word) -> Self {
        let lower = &normalise(token);
        let composed: Word = if token.is_ascii() { token.clone() } else { token.nfc().collect() };

        let mut symbols: Vec<char> = composed.chars().take(2 * MAX_CHARS).map(shape_symbol).collect();
        let full_shape = K::of(&symbols.iter().take(8).collect::<Word>());
        symbols.dedup();
        let shape_up_to = |length: usize| K::of(&symbols.iter().take(length).collect::<Word>());
        let opening = shape_up_to(2);
        let shape = shape_up_to(MAX_CHARS);

        let offsets: Vec<usize> = lower.char_indices().map(|(byte, _)| byte).chain([lower.len()]).collect();
        let length = offsets.len() - 1;
        let substring = |start: usize, end: usize| K::of(&lower[offsets[start]..offsets[end]]);
        let word = K::of(lower);
        let endings = [1, 2, 3, 4, 5].map(|size| substring(length.saturating_sub(size), length));

        let mut lexical = Vec::with_capacity(24 + 4 * length.min(2 * MAX_CHARS));
        lexical.extend([
            (key!("bias"), 1.0),
            (key!("word", word), 1.0),
            (key!("cased word", K::of(&composed)), 1.0),
            (key!("shape", shape), 1.0),
            (key!("full shape", full_shape), 0.5),
            (key!("length").number(length.min(10)), 1.0),
            (key!("hyphen").number(lower.contains('-').into()), 1.0),
            (key!("digit").number(symbols.contains(&'d').into()), 1.0),
            (key!("opening and ending", opening, endings[0]), 1.0),
            (key!("opening and longer ending", opening, endings[1]), 1.0),
        ]);
        for size in 1..=5 {
            lexical.push((key!("prefix", substring(0, size.min(length))).number(size), 1.0));
            lexical.push((key!("suffix", endings[size - 1]).number(size), 1.0));
        }
        for (size, value) in [(2, 0.2), (3, 0.3), (4, 0.3), (5, 0.3)] {
            let starts = (0..(length + 1).saturating_sub(size))
                .filter(|start| *start < MAX_CHARS || length - start <= MAX_CHARS);
            lexical.extend(starts.map(|start| (key!("n-gram", substring(start, start + size)), value)));
        }
        Self { word, shape, ending: endings[2], lexical, is_capital: symbols.first() == Some(&'X') }
    }
}

/// The feature that each of `tokens` has with the word before it, or with the edge of the sentence.
pub(super) fn bigrams(tokens: &[Word]) -> impl Iterator<Item = Key> {
    type K = Key;
    let words = tokens.iter().map(|token| K::of(&normalise(token)));
    words
        .clone()
        .zip([key!("edge")].into_iter().chain(words))
        .map(|(word, before)| key!("word pair", key!("left"), word, before))
}

/// Adds the features of one sentence.
///
/// `texts` are the `forms` as they are written. `inputs` has, for each input layer, the key of each token's value.
/// Unless `with_windows` is set, the context windows are left to [`extract_window_changes`].
pub(super) fn extract<K: FeatureName>(
    forms: &[&WordForm<K>],
    texts: &[Word],
    inputs: &[Vec<K>],
    gazetteer: &Gazetteer,
    with_windows: bool,
    out: &mut FeaturesBuilder<impl FnMut(K) -> Option<u32>>,
) {
    let lower: Vec<String> =
        texts.iter().filter(|_| gazetteer.len() > 0).map(|token| normalise(token)).collect();
    let matches = gazetteer.matches::<K>(&lower);
    let edge = key!("edge");
    for (position, form) in forms.iter().enumerate() {
        let at = |offset: isize| position.checked_add_signed(offset).filter(|&other| other < forms.len());
        let word = |offset| at(offset).map_or(edge, |other| forms[other].word);
        let shape = |offset| at(offset).map_or(edge, |other| forms[other].shape);
        let ending = |offset| at(offset).map_or(edge, |other| forms[other].ending);

        form.lexical.iter().for_each(|&(key, value)| out.add(key, value));
        out.add(key!("capital").number(form.is_capital.into()).number((position == 0).into()), 1.0);

        out.add(key!("three shapes", shape(-1), shape(0), shape(1)), 1.0);
        for (side, step) in [(key!("left"), -1), (key!("right"), 1)] {
            out.add(key!("neighbour", side, word(step)), 1.0);
            out.add(key!("second neighbour", side, word(2 * step)), 1.0);
            out.add(key!("word pair", side, word(0), word(step)), 1.0);
            out.add(key!("neighbour's shape", side, shape(step)), 1.0);
            out.add(key!("shape pair", side, shape(0), shape(step)), 1.0);
            out.add(key!("neighbour's ending", side, ending(step)), 1.0);
            for window in windows::<K>(side).into_iter().filter(|_| with_windows) {
                // A word that is repeated counts where it is nearest.
                let is_nearest = |&other: &usize| {
                    !between(position, other).any(|nearer| forms[nearer].word == forms[other].word)
                };
                let others = (1..=window.size as isize).map_while(|distance| at(step * distance));
                for other in others.filter(is_nearest) {
                    out.add(window.template.and(forms[other].word), window.value);
                }
            }
        }
        for (layer, values) in inputs.iter().enumerate() {
            add_input_layer(layer, word(0), |offset| at(offset).map_or(edge, |other| values[other]), out);
        }
        for (slot, (offset, value)) in [(-1, 1.0), (0, 4.0), (1, 1.0)].into_iter().enumerate() {
            if let Some(keys) = at(offset).and_then(|other| matches.get(other)) {
                keys.iter().for_each(|&key| out.add(key.number(slot), value));
            }
        }
        out.end_token();
    }
}

/// Adds one token's features of an input `layer`: the n-grams of its values up to two tokens away, and the nearest
/// values with the token's `word`. `value` gives the value at an offset from the token.
#[inline(always)]
fn add_input_layer<K: FeatureName>(
    layer: usize,
    word: K,
    value: impl Fn(isize) -> K,
    out: &mut FeaturesBuilder<impl FnMut(K) -> Option<u32>>,
) {
    let input = key!("input").number(layer);
    for (slot, first) in (-2..=2).enumerate() {
        out.add(key!("value", input, value(first)).number(slot), if first == 0 { 3.0 } else { 1.5 });
        if first < 2 {
            out.add(key!("two values", input, value(first), value(first + 1)).number(slot), 1.5);
        }
        if first < 1 {
            let trigram = key!("three values", input, value(first), value(first + 1), value(first + 2));
            out.add(trigram.number(slot), 1.0);
        }
    }
    for (slot, offset) in (-1..=1).enumerate() {
        out.add(key!("word and value", input, word, value(offset)).number(slot), 1.0);
    }
}

/// A context window on one side of a token.
struct ContextWindow<K> {
    /// A word's feature is this followed by the word.
    template: K,
    /// In tokens.
    size: usize,
    value: f32,
}

fn windows<K: FeatureName>(side: K) -> [ContextWindow<K>; 2] {
    [
        ContextWindow { template: key!("word in reach", side), size: WIDE_WINDOW, value: 0.2 },
        ContextWindow { template: key!("word nearby", side), size: NARROW_WINDOW, value: 0.3 },
    ]
}

/// The positions strictly between `a` and `b`.
fn between(a: usize, b: usize) -> Range<usize> {
    a.min(b) + 1..a.max(b)
}

/// Adds, for each token of a sentence, the words that enter its context windows, and with negative values those that
/// leave them. A running sum of these gives what the windows hold, from a third as many features.
pub(super) fn extract_window_changes<K: FeatureName>(
    forms: &[&WordForm<K>],
    out: &mut FeaturesBuilder<impl FnMut(K) -> Option<u32>>,
) {
    let words = Vec::from_iter(forms.iter().map(|form| form.word));
    // For each side, its windows with the tokens that they cover now.
    let mut sides = [key!("left"), key!("right")].map(|side| windows::<K>(side).map(|window| (window, 0..0)));
    for position in 0..words.len() {
        for (side, windows) in sides.iter_mut().enumerate() {
            for (ContextWindow { template, size, value }, covered) in windows {
                let wanted = [
                    position.saturating_sub(*size)..position,
                    position + 1..words.len().min(position + 1 + *size),
                ];
                while covered.end < wanted[side].end {
                    if !words[covered.clone()].contains(&words[covered.end]) {
                        out.add_signed(template.and(words[covered.end]), *value);
                    }
                    covered.end += 1;
                }
                while covered.start < wanted[side].start {
                    covered.start += 1;
                    if !words[covered.clone()].contains(&words[covered.start - 1]) {
                        out.add_signed(template.and(words[covered.start - 1]), -*value);
                    }
                }
            }
        }
        out.end_token();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_accents_and_apostrophes_are_normalised() {
        assert_eq!(normalise("GULL's"), "gull's");
        assert_eq!(normalise("L’E\u{301}te\u{301}"), "l'\u{e9}t\u{e9}");
    }

    #[test]
    fn a_shape_has_a_symbol_for_each_run_of_like_characters() {
        for (token, shape) in [("McCoy-12", "XxXx-d"), ("東京タワーへ", "ckh"), ("שלום!", "a!"), ("", "")]
        {
            assert_eq!(WordForm::<Key>::new(&token.into()).shape, Key::of(shape), "{token}");
        }
    }
}
