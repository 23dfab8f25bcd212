//! Turns sentences into a BiLSTM's input.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};

use indexmap::IndexSet;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tagloom_corpus::{Record, Vectors, Word};
use tagloom_nn::{BiLstm, Classifier, SentenceIds};
use xxhash_rust::xxh3::xxh3_64;

use super::alphabet::Alphabet;
use super::char_lm::{CharLm, CharLmHeader};
use super::word_vectors::{WordVectors, WordVectorsHeader};
use crate::Result;
use crate::encoders::neural::sentence::CachedFeatures;
use crate::encoders::neural::side_features::SideFeatures;
use crate::encoders::neural::{BatchSize, CharLmInfo, EncodedSentence, VectorsInfo, by_length};
use crate::encoders::normalise;
use crate::encoders::sparse::Featuriser;
use crate::io::{Damage, TensorReader, TensorWriter};
use crate::settings::{MAX_DEPTH, MAX_WIDTH};

/// The memory that training may spend on keeping a pretrained language model's features between epochs.
const CACHE_BYTES: usize = 1 << 30;
/// The name of the vocabulary in a model file.
const WORDS: &str = "words";

/// A BiLSTM's vocabularies, and what was pretrained for it.
#[derive(Debug, Clone)]
pub(crate) struct BiLstmInputs {
    /// The hashes of the words that have trained embeddings, in the order of their ids.
    words: IndexSet<u64>,
    side_features: SideFeatures,
    alphabet: Alphabet,
    vectors: Option<WordVectors>,
    char_lm: Option<CharLm>,
    /// Whether a word is looked up with 0 for each of its digits. Its characters are always read as they are written.
    zeroes_digits: bool,
}

/// The members of [`BiLstm`] that its inputs decide.
#[derive(PartialEq)]
pub(crate) struct InputSizes {
    pub(crate) words: usize,
    pub(crate) side_features: usize,
    pub(crate) characters: usize,
    pub(crate) fixed: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct BiLstmInputsHeader {
    alphabet: Alphabet,
    vectors: Option<WordVectorsHeader>,
    char_lm: Option<CharLmHeader>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    zeroes_digits: bool,
}

fn all_tokens<'a>(sentences: &[&'a Record]) -> impl Iterator<Item = &'a str> {
    sentences.iter().flat_map(|sentence| &sentence.tokens).map(Word::as_str)
}

/// The form in which `token` is looked up among the words.
fn word_form(token: &str, zeroes_digits: bool) -> Cow<'_, str> {
    if zeroes_digits {
        token.replace(|character: char| character.is_ascii_digit(), "0").into()
    } else {
        token.into()
    }
}

fn word_hash(token: &str, zeroes_digits: bool) -> u64 {
    xxh3_64(normalise(&word_form(token, zeroes_digits)).as_bytes())
}

impl BiLstmInputs {
    /// With the vocabularies of the training `sentences`.
    pub(crate) fn learn(
        sentences: &[&Record],
        featuriser: &Featuriser,
        vectors: Option<Vectors>,
        char_lm: Option<CharLm>,
        zeroes_digits: bool,
    ) -> Result<Self> {
        Ok(Self {
            words: all_tokens(sentences).map(|token| word_hash(token, zeroes_digits)).collect(),
            side_features: SideFeatures::learn(sentences, featuriser)?,
            alphabet: Alphabet::of(all_tokens(sentences)),
            vectors: vectors.map(|table| WordVectors::new(table, all_tokens(sentences))),
            char_lm,
            zeroes_digits,
        })
    }

    /// Adds the new words and side features of `sentences`. The alphabet stays as it is.
    pub(crate) fn extend(&mut self, sentences: &[&Record], featuriser: &Featuriser) -> Result<()> {
        self.words.extend(all_tokens(sentences).map(|token| word_hash(token, self.zeroes_digits)));
        // A BiLSTM that was trained without side features has no input for them.
        if self.side_features.count() > 0 {
            self.side_features.extend(sentences, featuriser)?;
        }
        Ok(())
    }

    pub(crate) fn sizes(&self) -> InputSizes {
        InputSizes {
            words: self.words.len(),
            side_features: self.side_features.count(),
            characters: self.alphabet.size(),
            fixed: self.vectors.as_ref().map_or(0, WordVectors::width)
                + self.char_lm.as_ref().map_or(0, CharLm::width),
        }
    }

    pub(crate) fn ids(&self, sentence: &Record, featuriser: &Featuriser) -> Result<SentenceIds> {
        let word_id = |token: &Word| {
            self.words.get_index_of(&word_hash(token, self.zeroes_digits)).map(|index| index as u32)
        };
        Ok(SentenceIds {
            words: sentence.tokens.iter().map(word_id).collect(),
            side_features: self.side_features.ids(sentence, featuriser)?,
            characters: self.alphabet.encode(sentence.tokens.iter().map(Word::as_str)),
        })
    }

    /// For each token of `sentences`, its word vector and then the pretrained language model's features.
    pub(crate) fn fixed(&self, sentences: &[&EncodedSentence]) -> Result<Vec<f32>> {
        let width = self.sizes().fixed;
        let tokens = || sentences.iter().flat_map(|sentence| &sentence.tokens);
        let mut fixed = vec![0.0; tokens().count() * width];
        if let Some(vectors) = &self.vectors {
            for (token, row) in tokens().zip(fixed.chunks_exact_mut(width)) {
                vectors.write(&word_form(token, self.zeroes_digits), &mut row[..vectors.width()]);
            }
        }
        if let Some(char_lm) = &self.char_lm {
            let uncached = sentences.iter().filter(|sentence| sentence.cached_in_memory().is_none());
            let uncached: Vec<&[Word]> = uncached.map(|sentence| &sentence.tokens[..]).collect();
            let computed = if uncached.is_empty() { Vec::new() } else { char_lm.features(&uncached)? };
            let mut computed = computed.iter();
            let by_sentence = sentences
                .iter()
                .filter_map(|sentence| sentence.cached_in_memory().or_else(|| computed.next()));
            let by_token = by_sentence.flat_map(|features| features.chunks_exact(char_lm.width()));
            for (features, row) in by_token.zip(fixed.chunks_exact_mut(width)) {
                row[width - features.len()..].copy_from_slice(features);
            }
        }
        Ok(fixed)
    }

    /// Runs the pretrained language model over as many of `sentences` as memory allows, once for all epochs.
    pub(crate) fn cache_char_lm_features(&self, sentences: &mut [&mut EncodedSentence]) -> Result<()> {
        let Some(char_lm) = &self.char_lm else { return Ok(()) };
        let max_tokens = CACHE_BYTES / size_of::<f32>() / char_lm.width();
        let mut tokens = 0;
        let has_room = |length: &usize| {
            tokens += length;
            tokens <= max_tokens
        };
        let lengths =
            Vec::from_iter(sentences.iter().map(|sentence| sentence.tokens.len()).take_while(has_room));
        let batches = by_length(&lengths, BatchSize::items(512), None);
        let of_batch = |batch: &Vec<usize>| {
            char_lm.features(&Vec::from_iter(batch.iter().map(|&index| &sentences[index].tokens[..])))
        };
        let features = batches.par_iter().map(of_batch).collect::<Result<Vec<_>>>()?;
        for (index, features) in batches.into_iter().flatten().zip(features.into_iter().flatten()) {
            sentences[index].cached = Some(CachedFeatures::InMemory(features));
        }
        Ok(())
    }
}

/// What was pretrained.
impl BiLstmInputs {
    /// The share of the tokens of `sentences` that the word vectors list, if there are word vectors.
    pub(crate) fn vector_coverage(&self, sentences: &[&Record]) -> Option<f64> {
        let vectors = self.vectors.as_ref()?;
        let listed = all_tokens(sentences).filter(|token| vectors.lists(token)).count();
        Some(listed as f64 / all_tokens(sentences).count() as f64)
    }

    pub(crate) fn has_these_vectors(&self, other: &Vectors) -> bool {
        self.vectors.as_ref().is_some_and(|vectors| vectors.has_table(other))
    }

    pub(crate) fn has_char_lm(&self) -> bool {
        self.char_lm.is_some()
    }

    pub(crate) fn has_this_char_lm(&self, other: &CharLm) -> Result<bool> {
        let Some(char_lm) = &self.char_lm else { return Ok(false) };
        Ok(char_lm.parameters.snapshot()? == other.parameters.snapshot()?)
    }

    pub(crate) fn hash_pretrained(&self, hasher: &mut impl Hasher) -> Result<()> {
        if let Some(vectors) = &self.vectors {
            vectors.hash_table(hasher);
        }
        if let Some(char_lm) = &self.char_lm {
            char_lm.parameters.snapshot()?.iter().for_each(|weight| weight.to_bits().hash(hasher));
        }
        Ok(())
    }

    pub(crate) fn vectors_info(&self) -> Option<VectorsInfo> {
        self.vectors.as_ref().map(WordVectors::info)
    }

    pub(crate) fn char_lm_info(&self) -> Option<CharLmInfo> {
        self.char_lm.as_ref().map(CharLm::info)
    }
}

/// Its part of a model file.
impl BiLstmInputs {
    pub(crate) fn pack<'a>(&'a self, tensors: &mut TensorWriter<'a>) -> Result<BiLstmInputsHeader> {
        tensors.add(WORDS.into(), &Vec::from_iter(self.words.iter().copied()));
        self.side_features.pack(tensors);
        Ok(BiLstmInputsHeader {
            alphabet: self.alphabet.clone(),
            vectors: self.vectors.as_ref().map(|vectors| vectors.pack(tensors)),
            char_lm: self.char_lm.as_ref().map(|char_lm| char_lm.pack(tensors)).transpose()?,
            zeroes_digits: self.zeroes_digits,
        })
    }

    /// What the format has in their place in a model without a BiLSTM.
    pub(crate) fn pack_none(tensors: &mut TensorWriter) -> BiLstmInputsHeader {
        tensors.add::<u64>(WORDS.into(), &[]);
        BiLstmInputsHeader::default()
    }

    pub(crate) fn unpack(
        header: BiLstmInputsHeader,
        tensors: &TensorReader,
    ) -> std::result::Result<Self, Damage> {
        Ok(Self {
            words: tensors.get(WORDS)?.into_iter().collect(),
            side_features: SideFeatures::unpack(tensors)?,
            alphabet: header.alphabet,
            vectors: header.vectors.map(|header| WordVectors::unpack(header, tensors)).transpose()?,
            char_lm: header.char_lm.map(|header| CharLm::unpack(header, tensors)).transpose()?,
            zeroes_digits: header.zeroes_digits,
        })
    }

    /// Whether a `bilstm` from a file reads these inputs, has this many `outputs` and these `classifiers`, and is of a
    /// size that training could have made.
    pub(crate) fn can_feed(&self, bilstm: &BiLstm, outputs: usize, classifiers: &[Classifier]) -> bool {
        let &BiLstm { words, side_features, characters, fixed, .. } = bilstm;
        InputSizes { words, side_features, characters, fixed } == self.sizes()
            && [bilstm.embedding, bilstm.char_hidden, bilstm.language_model]
                .iter()
                .all(|&width| width <= MAX_WIDTH)
            && (1..=MAX_WIDTH).contains(&bilstm.hidden)
            && (1..=MAX_DEPTH).contains(&bilstm.depth)
            && bilstm
                .projection
                .is_none_or(|width| (1..=MAX_WIDTH).contains(&width) && bilstm.char_hidden > 0)
            && bilstm.classifiers == classifiers
            && bilstm.inputs() > 0
            && bilstm.outputs == outputs
    }
}
