//! The features of the words themselves. They assume no language and no script.
//!
//! A feature's value sets how fast it learns: templates that fire many times for a token have small ones.

use tagloom_corpus::Word;
use unicode_normalization::UnicodeNormalization;

use super::Gazetteer;
use super::features::Collector;
use super::key::{Key, Name, key};

/// Only this many characters at each end of a token make character n-grams and shapes.
const SPELT: usize = 24;
/// Words up to this far away count wherever they stand on their side, and those up to `NEARBY` count more.
const REACH: usize = 12;
const NEARBY: usize = 4;

/// The token in lower case, with composed accents and straight apostrophes.
pub(crate) fn normalise(token: &str) -> String {
    if token.is_ascii() {
        token.to_ascii_lowercase()
    } else {
        token.nfc().collect::<String>().to_lowercase().replace('’', "'")
    }
}

/// A character's class: its case, or that it is a digit, or for a script without case its block.
fn class(character: char) -> char {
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

/// What the features need of one token.
pub(super) struct Token<K> {
    word: K,
    /// The classes of its characters with runs collapsed: `McCoy-12` is `XxXx-d`.
    shape: K,

    /// The last 3 characters.
    ending: K,
    /// Its features that need no neighbour.
    pub(super) own: Vec<(K, f32)>,
    is_capital: bool,
}

impl<K: Name> Token<K> {
    pub(super) fn new(token: &Word) -> Self {
        let lower = &normalise(token);
        let composed: Word = if token.is_ascii() { token.clone() } else { token.nfc().collect() };
        let mut classes: Vec<char> = composed.chars().take(2 * SPELT).map(class).collect();
        let full_shape = K::of(&classes.iter().take(8).collect::<Word>());
        classes.dedup();
        let shape = |length: usize| K::of(&classes.iter().take(length).collect::<Word>());
        let (opening, shape) = (shape(2), shape(SPELT));
        let cuts: Vec<usize> = lower.char_indices().map(|(byte, _)| byte).chain([lower.len()]).collect();
        let length = cuts.len() - 1;
        let piece = |start: usize, end: usize| K::of(&lower[cuts[start]..cuts[end]]);
        let (word, endings) =
            (K::of(lower), [1, 2, 3, 4, 5].map(|size| piece(length.saturating_sub(size), length)));

        let mut own = Vec::with_capacity(24 + 4 * length.min(2 * SPELT));
        own.extend([
            (key!("bias"), 1.0),
            (key!("word", word), 1.0),
            (key!("cased word", K::of(&composed)), 1.0),
            (key!("shape", shape), 1.0),
            (key!("full shape", full_shape), 0.5),
            (key!("length").number(length.min(10)), 1.0),
            (key!("hyphen").number(lower.contains('-').into()), 1.0),
            (key!("digit").number(classes.contains(&'d').into()), 1.0),
            (key!("opening and ending", opening, endings[0]), 1.0),
            (key!("opening and longer ending", opening, endings[1]), 1.0),
        ]);
        for size in 1..=5 {
            own.push((key!("prefix", piece(0, size.min(length))).number(size), 1.0));
            own.push((key!("suffix", endings[size - 1]).number(size), 1.0));
        }
        for (size, value) in [(2, 0.2), (3, 0.3), (4, 0.3), (5, 0.3)] {
            let starts = (0..(length + 1).saturating_sub(size))
                .filter(|start| *start < SPELT || length - start <= SPELT);
            own.extend(starts.map(|start| (key!("n-gram", piece(start, start + size)), value)));
        }
        Self { word, shape, ending: endings[2], own, is_capital: classes.first() == Some(&'X') }
    }
}

/// The feature that each of `tokens` has with the word before it, or with the edge of the sentence.
pub(super) fn pairs(tokens: &[Word]) -> impl Iterator<Item = Key> {
    type K = Key;
    let words = tokens.iter().map(|token| K::of(&normalise(token)));
    words
        .clone()
        .zip([key!("edge")].into_iter().chain(words))
        .map(|(word, before)| key!("word pair", key!("left"), word, before))
}

/// The start of each bag's keys on one `side`, how far it reaches, and its value. A word counts once in a bag.
fn bags<K: Name>(side: K) -> [(K, usize, f32); 2] {
    [(key!("word in reach", side), REACH, 0.2), (key!("word nearby", side), NEARBY, 0.3)]
}

fn between(a: usize, b: usize) -> std::ops::Range<usize> {
    a.min(b) + 1..a.max(b)
}

/// For each token, the features that enter its bags, and with negative values those that leave. These are a third as
/// many as the bags hold.
pub(super) fn changes_of_bags<K: Name>(
    tokens: &[&Token<K>],
    out: &mut Collector<impl FnMut(K) -> Option<u32>>,
) {
    let words = Vec::from_iter(tokens.iter().map(|token| token.word));
    let [left, right] = [key!("left"), key!("right")].map(bags::<K>);
    let mut windows = [left, right].map(|bags| bags.map(|bag| (bag, 0..0)));
    for position in 0..words.len() {
        for (side, windows) in windows.iter_mut().enumerate() {
            for ((template, reach, value), window) in windows {
                let wanted = [
                    position.saturating_sub(*reach)..position,
                    position + 1..words.len().min(position + 1 + *reach),
                ];
                while window.end < wanted[side].end {
                    if !words[window.clone()].contains(&words[window.end]) {
                        out.add_graded(template.and(words[window.end]), *value);
                    }
                    window.end += 1;
                }
                while window.start < wanted[side].start {
                    window.start += 1;
                    if !words[window.clone()].contains(&words[window.start - 1]) {
                        out.add_graded(template.and(words[window.start - 1]), -*value);
                    }
                }
            }
        }
        out.end_token();
    }
}

/// `texts` are the `tokens` as they are written. `inputs` has, for each input layer, the key of each token's value.
/// Unless it `has_bags`, they are left to [`changes_of_bags`].
pub(super) fn extract<K: Name>(
    tokens: &[&Token<K>],
    texts: &[Word],
    inputs: &[Vec<K>],
    gazetteer: &Gazetteer,
    has_bags: bool,
    out: &mut Collector<impl FnMut(K) -> Option<u32>>,
) {
    let lower: Vec<String> =
        texts.iter().filter(|_| gazetteer.len() > 0).map(|token| normalise(token)).collect();
    let (listed, edge) = (gazetteer.matches::<K>(&lower), key!("edge"));
    for (position, token) in tokens.iter().enumerate() {
        let at = |offset: isize| position.checked_add_signed(offset).filter(|&other| other < tokens.len());
        let word = |offset| at(offset).map_or(edge, |other| tokens[other].word);
        let shape = |offset| at(offset).map_or(edge, |other| tokens[other].shape);
        let ending = |offset| at(offset).map_or(edge, |other| tokens[other].ending);

        token.own.iter().for_each(|&(key, value)| out.add(key, value));
        out.add(key!("capital").number(token.is_capital.into()).number((position == 0).into()), 1.0);

        out.add(key!("three shapes", shape(-1), shape(0), shape(1)), 1.0);
        for (side, step) in [(key!("left"), -1), (key!("right"), 1)] {
            out.add(key!("neighbour", side, word(step)), 1.0);
            out.add(key!("second neighbour", side, word(2 * step)), 1.0);
            out.add(key!("word pair", side, word(0), word(step)), 1.0);
            out.add(key!("neighbour's shape", side, shape(step)), 1.0);
            out.add(key!("shape pair", side, shape(0), shape(step)), 1.0);
            out.add(key!("neighbour's ending", side, ending(step)), 1.0);
            for (template, reach, value) in bags::<K>(side).into_iter().filter(|_| has_bags) {
                let others = (1..=reach as isize).map_while(|distance| at(step * distance));
                for other in others.filter(|&other| {
                    !between(position, other).any(|own| tokens[own].word == tokens[other].word)
                }) {
                    out.add(template.and(tokens[other].word), value);
                }
            }
        }
        for (layer, values) in inputs.iter().enumerate() {
            let (input, value) =
                (key!("input").number(layer), |offset| at(offset).map_or(edge, |other| values[other]));
            for (slot, first) in (-2..=2).enumerate() {
                out.add(key!("value", input, value(first)).number(slot), if first == 0 { 3.0 } else { 1.5 });
                out.add(
                    key!("two values", input, value(first), value(first + 1)).number(slot),
                    if first < 2 { 1.5 } else { 0.0 },
                );
                out.add(
                    key!("three values", input, value(first), value(first + 1), value(first + 2))
                        .number(slot),
                    if first < 1 { 1.0 } else { 0.0 },
                );
            }
            (-1..=1).enumerate().for_each(|(slot, offset)| {
                out.add(key!("word and value", input, word(0), value(offset)).number(slot), 1.0)
            });
        }
        for (slot, (offset, value)) in [(-1, 1.0), (0, 4.0), (1, 1.0)].into_iter().enumerate() {
            let matches = at(offset).and_then(|other| listed.get(other));
            matches.into_iter().flatten().for_each(|&key| out.add(key.number(slot), value));
        }
        out.end_token();
    }
}
