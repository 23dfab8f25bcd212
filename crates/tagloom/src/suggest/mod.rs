//! Chooses the records that would teach a model most for their length.
//!
//! Doubt alone picks oddities, and the same doubt many times. So a token's doubt counts for more if the pool has more of
//! its word, and for less each time that word has been chosen.

mod duplicates;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use duplicates::Seen;
use tagloom_corpus::{Notes, Record, UNANNOTATED};

use crate::Result;
use crate::decode::TagOptions;
use crate::encoders::sparse::normalise;
use crate::labels::{sentence_layers, token_layers};
use crate::model::Model;

/// A word's weight is this power of the number of records that have it, up to `COMMON` of them.
const SPREAD: f32 = 0.5;
const COMMON: u32 = 50;
/// What is left of a word's worth after each time that it is chosen.
const DISCOUNT: f32 = 0.5;
/// Turning to a record costs an annotator as much as this many tokens.
const OVERHEAD: f32 = 2.0;
const BATCH_TOKENS: usize = 20_000;

/// A record of the pool.
struct Candidate {
    words: Vec<u32>,
    /// For each layer, the doubt of each token. In a sentence layer, all have that of the class.
    doubts: Vec<Vec<f32>>,
}

#[derive(Default)]
struct Words(HashMap<String, u32>);

impl Words {
    fn of(&mut self, record: &Record) -> Vec<u32> {
        let number = |token: &tagloom_corpus::Word| {
            let next = self.0.len() as u32;
            *self.0.entry(normalise(token)).or_insert(next)
        };
        record.tokens.iter().map(number).collect()
    }
}

/// The indices of at most `count` records of `pool`, the best first. None is junk, nearly another, or one of `excluded`.
pub fn suggest(
    model: &Model,
    pool: &[Record],
    excluded: &[Record],
    count: usize,
    notes: &Notes,
) -> Result<Vec<usize>> {
    let (mut words, mut seen, mut candidates) = (Words::default(), Seen::default(), Vec::new());
    // A task that nobody annotated is not done.
    let is_done =
        |record: &&Record| record.origin.tool.as_ref().is_none_or(|vote| vote.set_aside != Some(UNANNOTATED));
    let excluded = excluded.iter().filter(is_done);
    let mut tokens = 0;
    for batch in pool.chunk_by(|record, _| {
        tokens = if tokens < BATCH_TOKENS { tokens + record.tokens.len() + 1 } else { 0 };
        tokens > 0
    }) {
        // A model doubts nothing so much as junk and encoded data, so it is not asked about them.
        let language = |record: &Record| match &record.encoded_data()[..] {
            _ if record.is_junk() => Record::default(),
            data if data.is_empty() || !model.featuriser.user_features.is_empty() => record.clone(),
            data => record.without(data),
        };
        let mut batch = Vec::from_iter(batch.iter().map(language));
        model.tag_all(&mut batch, TagOptions::default(), notes)?;
        candidates.extend(
            batch.iter().map(|record| Candidate { words: words.of(record), doubts: doubts(model, record) }),
        );
    }
    // A labelled file may be split otherwise than the pool, and may have documents where that has sentences.
    let mut labelled = std::collections::HashSet::new();
    for record in excluded {
        for part in record
            .sentence_records()
            .filter(|_| !record.breaks.is_empty())
            .chain([std::borrow::Cow::Borrowed(record)])
        {
            seen.add(&words.of(&part));
            labelled.insert(part.identity());
        }
    }
    let is_open =
        |index: usize| !candidates[index].words.is_empty() && !labelled.contains(&pool[index].identity());
    Ok(choose(&candidates, is_open, seen, words.0.len(), count))
}

fn doubts(model: &Model, record: &Record) -> Vec<Vec<f32>> {
    let is_aux = |layer: &str| model.report.settings.is_aux(layer);
    let of_tokens = token_layers(&model.heads).map(|heads| &heads[0].layer).filter(|layer| !is_aux(layer));
    let of_tokens =
        of_tokens.map(|layer| record.layer(layer).map(|own| own.confidence.clone()).unwrap_or_default());
    let of_classes = sentence_layers(&model.heads).filter(|layer| !is_aux(layer.name())).map(|layer| {
        vec![
            record.class_prediction(layer.name()).and_then(|own| own.confidence).unwrap_or(1.0);
            record.tokens.len()
        ]
    });
    of_tokens
        .chain(of_classes)
        .map(|own| own.into_iter().map(|confidence| (1.0 - confidence).max(1e-6)).collect())
        .collect()
}

/// What each token of each candidate is worth at first. Every layer has the same say, however hard it is.
fn worths(candidates: &[Candidate], words: usize) -> Vec<Vec<f32>> {
    let (mut records, mut last, mut totals) = (vec![0_u32; words], vec![usize::MAX; words], Vec::new());
    for (index, Candidate { words, doubts }) in candidates.iter().enumerate() {
        for &word in words {
            records[word as usize] += u32::from(std::mem::replace(&mut last[word as usize], index) != index);
        }
        totals.resize(doubts.len(), 0.0);
        totals
            .iter_mut()
            .zip(doubts)
            .for_each(|(total, own)| *total += own.iter().copied().map(f64::from).sum::<f64>());
    }
    let of_candidate = |Candidate { words, doubts }: &Candidate| {
        let of_token = |(token, &word): (usize, &u32)| {
            let doubt: f32 = doubts.iter().zip(&totals).map(|(own, total)| own[token] / *total as f32).sum();
            doubt * (records[word as usize].min(COMMON) as f32).powf(SPREAD)
        };
        words.iter().enumerate().map(of_token).collect()
    };
    candidates.iter().map(of_candidate).collect()
}

/// Greedily. A gain only ever falls, so one that is still the best when worked out anew is the best of all.
fn choose(
    candidates: &[Candidate],
    is_open: impl Fn(usize) -> bool,
    mut seen: Seen,
    words: usize,
    count: usize,
) -> Vec<usize> {
    let (worths, mut times, mut chosen) = (worths(candidates, words), vec![0; words], Vec::new());
    let gain = |index: usize, times: &mut [i32]| {
        let (words, mut total) = (&candidates[index].words, 0.0);
        for (&word, worth) in words.iter().zip(&worths[index]) {
            total += worth * DISCOUNT.powi(times[word as usize]);
            times[word as usize] += 1;
        }
        words.iter().for_each(|&word| times[word as usize] -= 1);
        // Floats that are not negative have the order of their bits.
        ((total / (words.len() as f32 + OVERHEAD)).to_bits(), Reverse(index))
    };
    let mut heap: BinaryHeap<_> =
        (0..candidates.len()).filter(|&index| is_open(index)).map(|index| gain(index, &mut times)).collect();
    while let Some((_, Reverse(index))) = heap.pop().filter(|_| chosen.len() < count) {
        let (now, words) = (gain(index, &mut times), &candidates[index].words);
        if heap.peek().is_some_and(|best| *best > now) {
            heap.push(now);
        } else if !seen.has_like(words) {
            seen.add(words);
            words.iter().for_each(|&word| times[word as usize] += 1);
            chosen.push(index);
        }
    }
    chosen
}
