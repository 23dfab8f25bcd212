//! Turns sentences into a network's input.

use std::hash::{Hash, Hasher};

use indexmap::IndexSet;
use rayon::prelude::*;
use tagloom_corpus::{Record, Vectors, Word};
use tagloom_nn::SentenceIds;
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use super::pretrained::Kept;
use super::{Alphabet, BatchSize, CharLm, PretrainedEncoders, by_length};
use crate::Result;
use crate::encoders::sparse::{Featuriser, normalise};

/// The bytes that training may spend on keeping a pretrained language model's features between epochs.
const REMEMBERED_BYTES: usize = 1 << 30;
/// The root mean square that the values of the training words' vectors are scaled to.
const VECTOR_SIZE: f32 = 0.5;

/// All that is fixed before a network trains. The networks of one model share it.
#[derive(Debug, Clone, Default)]
pub(crate) struct NetworkInputs {
    /// The hashes of the words and the clues that have embeddings.
    pub(super) words: IndexSet<u64>,
    pub(super) clues: IndexSet<u64>,
    pub(super) alphabet: Alphabet,
    /// With the factor that they are multiplied by, since files differ in scale by a hundred times.
    pub(super) vectors: Option<(Vectors, f32)>,
    pub(super) char_lm: Option<CharLm>,
    /// With these, it has only clues beside them.
    pub(crate) encoders: Option<PretrainedEncoders>,
}

/// A sentence as a lexicon reads it.
#[derive(Debug, Clone, Default)]
pub(crate) struct EncodedSentence {
    pub(super) tokens: Vec<Word>,
    pub(crate) numbers: SentenceIds,
    /// The pretrained language model's features, if they are kept.
    remembered: Option<Vec<f32>>,
    /// Where frozen encoders' vectors are, if they are kept.
    pub(super) kept: Option<Kept>,
}

impl EncodedSentence {
    pub(super) fn tokens_of<'a>(sentences: &[&'a Self]) -> Vec<&'a [Word]> {
        sentences.iter().map(|sentence| &sentence.tokens[..]).collect()
    }
}

fn clues(sentences: &[&Record], featuriser: &Featuriser) -> Result<IndexSet<u64>> {
    let mut clues = IndexSet::new();
    for sentence in sentences {
        clues.extend(featuriser.side_features(sentence)?.into_iter().map(|(_, clue)| clue));
    }
    Ok(clues)
}

fn word_key(token: &str) -> u64 {
    xxh3_64(normalise(token).as_bytes())
}

/// The first form of `token` that `vectors` list: as it is, with composed accents, or in lower case.
fn listed_form(vectors: &Vectors, token: &str) -> Option<Word> {
    let forms: [fn(&str) -> Word; 3] =
        [|token| token.into(), |token| token.nfc().collect(), |token| normalise(token).into()];
    forms.iter().map(|form| form(token)).find(|form| vectors.lists(form))
}

/// Writes the vector of `token`, or zeros. Character n-grams serve a word that is not listed in any form.
fn look_up(vectors: &Vectors, token: &str, vector: &mut [f32]) -> bool {
    vectors.get(&listed_form(vectors, token).unwrap_or_else(|| token.nfc().collect()), vector)
}

impl NetworkInputs {
    pub(crate) fn learn(
        sentences: &[&Record],
        featuriser: &Featuriser,
        vectors: Option<Vectors>,
        char_lm: Option<CharLm>,
    ) -> Result<Self> {
        let tokens = || sentences.iter().flat_map(|sentence| &sentence.tokens).map(Word::as_str);
        let clues = clues(sentences, featuriser)?;
        let with_scale = |vectors: Vectors| {
            let (mut vector, mut squares, mut count) = (vec![0.0; vectors.width()], 0.0, 0);
            for word in tokens().collect::<IndexSet<_>>() {
                count += usize::from(look_up(&vectors, word, &mut vector)) * vector.len();
                squares += vector.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>();
            }
            let size = (squares / count.max(1) as f64).sqrt() as f32;
            (vectors, if size > 1e-6 { VECTOR_SIZE / size } else { 1.0 })
        };
        let (words, alphabet) = (tokens().map(word_key).collect(), Alphabet::of(tokens()));
        Ok(Self { words, clues, alphabet, vectors: vectors.map(with_scale), char_lm, encoders: None })
    }

    pub(crate) fn of_encoders(
        sentences: &[&Record],
        featuriser: &Featuriser,
        encoders: PretrainedEncoders,
    ) -> Result<Self> {
        Ok(Self { clues: clues(sentences, featuriser)?, encoders: Some(encoders), ..Self::default() })
    }

    /// With the new words and clues of `sentences` after its own. Its characters stay as they are.
    pub(crate) fn extended(&self, sentences: &[&Record], featuriser: &Featuriser) -> Result<Self> {
        let mut extended = self.clone();
        if self.encoders.is_none() {
            extended.words.extend(sentences.iter().flat_map(|own| &own.tokens).map(|token| word_key(token)));
        }
        // A BiLSTM that had no clues has no input for them.
        if self.encoders.is_some() || !self.clues.is_empty() {
            extended.clues.extend(clues(sentences, featuriser)?);
        }
        Ok(extended)
    }

    /// The share of the tokens of `sentences` that the vectors list, if there are vectors.
    pub(crate) fn coverage(&self, sentences: &[&Record]) -> Option<f64> {
        let ((vectors, _), tokens) =
            (self.vectors.as_ref()?, || sentences.iter().flat_map(|own| &own.tokens));
        Some(
            tokens().filter(|token| listed_form(vectors, token).is_some()).count() as f64
                / tokens().count() as f64,
        )
    }

    /// The numbers of words, of clues and of characters, and the width of [`NetworkInputs::fixed`].
    pub(crate) fn sizes(&self) -> [usize; 4] {
        let vectors = self.vectors.as_ref().map_or(0, |(vectors, _)| vectors.width());
        let fixed = vectors + self.char_lm.as_ref().map_or(0, CharLm::width);
        [self.words.len(), self.clues.len(), self.alphabet.size(), fixed]
    }

    pub(crate) fn has_these_vectors(&self, other: &Vectors) -> bool {
        self.vectors.as_ref().is_some_and(|(vectors, _)| {
            let ((keys, _, values), (other_keys, _, other_values)) = (vectors.parts(), other.parts());
            (keys, values) == (other_keys, other_values)
        })
    }

    pub(crate) fn has_this_char_lm(&self, other: &CharLm) -> Result<bool> {
        let Some(char_lm) = &self.char_lm else { return Ok(false) };
        Ok(char_lm.parameters.snapshot()? == other.parameters.snapshot()?)
    }

    pub(crate) fn has_char_lm(&self) -> bool {
        self.char_lm.is_some()
    }

    pub(crate) fn read(&self, sentence: &Record, featuriser: &Featuriser) -> Result<EncodedSentence> {
        let number = |table: &IndexSet<u64>, key: u64| table.get_index_of(&key).map(|index| index as u32);
        let clues = featuriser.side_features(sentence)?.into_iter();
        let numbers = SentenceIds {
            words: sentence.tokens.iter().map(|token| number(&self.words, word_key(token))).collect(),
            side_features: clues
                .filter_map(|(token, clue)| Some((token, number(&self.clues, clue)?)))
                .collect(),
            characters: self.alphabet.spell(sentence.tokens.iter().map(Word::as_str)),
        };
        Ok(EncodedSentence { tokens: sentence.tokens.clone(), numbers, remembered: None, kept: None })
    }

    /// Runs the pretrained language model over as many of `sentences` as memory allows, once for all epochs.
    pub(crate) fn remember(&self, mut sentences: Vec<&mut EncodedSentence>) -> Result<()> {
        let Some(char_lm) = &self.char_lm else { return Ok(()) };
        let mut room = REMEMBERED_BYTES / size_of::<f32>() / char_lm.width();
        let fits = |length: &usize| room.checked_sub(*length).map(|left| room = left).is_some();
        let lengths: Vec<usize> =
            sentences.iter().map(|sentence| sentence.tokens.len()).take_while(fits).collect();
        let batches = by_length(&lengths, BatchSize::items(512), None);
        let of_batch = |batch: &Vec<usize>| {
            char_lm.features(&batch.iter().map(|&index| &sentences[index].tokens[..]).collect::<Vec<_>>())
        };
        let features = batches.par_iter().map(of_batch).collect::<Result<Vec<_>>>()?;
        for (index, features) in batches.into_iter().flatten().zip(features.into_iter().flatten()) {
            sentences[index].remembered = Some(features);
        }
        Ok(())
    }

    /// For each token of `sentences`, its pretrained vector and then the pretrained language model's features,
    /// or its vector from frozen encoders.
    pub(crate) fn fixed(&self, sentences: &[&EncodedSentence]) -> Result<Vec<f32>> {
        if let Some(encoders) = &self.encoders {
            return if encoders.is_frozen { encoders.vectors(sentences) } else { Ok(Vec::new()) };
        }
        let [.., width] = self.sizes();
        let tokens = || sentences.iter().flat_map(|sentence| &sentence.tokens);
        let mut fixed = vec![0.0; tokens().count() * width];
        if let Some((vectors, scale)) = &self.vectors {
            for (token, row) in tokens().zip(fixed.chunks_exact_mut(width)) {
                look_up(vectors, token, &mut row[..vectors.width()]);
                row.iter_mut().for_each(|value| *value *= scale);
            }
        }
        if let Some(char_lm) = &self.char_lm {
            let new = sentences.iter().filter(|sentence| sentence.remembered.is_none());
            let new: Vec<&[Word]> = new.map(|sentence| &sentence.tokens[..]).collect();
            let new = if new.is_empty() { Vec::new() } else { char_lm.features(&new)? };
            let mut new = new.iter();
            let all =
                sentences.iter().filter_map(|sentence| sentence.remembered.as_ref().or_else(|| new.next()));
            for (features, row) in
                all.flat_map(|own| own.chunks_exact(char_lm.width())).zip(fixed.chunks_exact_mut(width))
            {
                row[width - features.len()..].copy_from_slice(features);
            }
        }
        Ok(fixed)
    }

    /// Feeds `hasher` what came from files other than the corpus.
    pub(crate) fn hash_pretrained(&self, hasher: &mut impl Hasher) -> Result<()> {
        for (keys, _, values) in self.vectors.iter().map(|(vectors, _)| vectors.parts()) {
            (keys, values).hash(hasher);
        }
        for char_lm in self.char_lm.iter() {
            char_lm.parameters.snapshot()?.iter().for_each(|weight| weight.to_bits().hash(hasher));
        }
        for PretrainedEncoders { members, moments, .. } in self.encoders.iter() {
            members.iter().for_each(|encoder| serde_json::json!(encoder.info()).to_string().hash(hasher));
            moments.iter().for_each(|moment| moment.to_bits().hash(hasher));
        }
        Ok(())
    }
}
