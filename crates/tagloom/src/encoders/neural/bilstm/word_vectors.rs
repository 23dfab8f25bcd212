//! Pretrained word vectors as a BiLSTM reads them: found in any form of a word, and brought to one scale.

use std::hash::{Hash, Hasher};

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use tagloom_corpus::{Ngrams, Vectors, Word};
use unicode_normalization::UnicodeNormalization;

use crate::encoders::neural::VectorsInfo;
use crate::encoders::normalise;
use crate::io::{Damage, TensorReader, TensorWriter};

/// The root mean square that the values of the training words' vectors are scaled to.
const TARGET_RMS: f32 = 0.5;

#[derive(Debug, Clone)]
pub(super) struct WordVectors {
    table: Vectors,
    /// What they are multiplied by, since published files differ in scale by a hundred times.
    scale: f32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct WordVectorsHeader {
    width: usize,
    ngrams: Option<Ngrams>,
    scale: f32,
}

/// The first form of `token` that `table` lists: as it is, with composed accents, or in lower case.
fn listed_form(table: &Vectors, token: &str) -> Option<Word> {
    let forms: [fn(&str) -> Word; 3] =
        [|token| token.into(), |token| token.nfc().collect(), |token| normalise(token).into()];
    forms.iter().map(|form| form(token)).find(|form| table.lists(form))
}

/// Writes the vector of `token`, or else writes zeros and returns false. A word that is not listed in any form gets
/// its vector from character n-grams, if the table has those.
fn look_up(table: &Vectors, token: &str, vector: &mut [f32]) -> bool {
    table.get(&listed_form(table, token).unwrap_or_else(|| token.nfc().collect()), vector)
}

impl WordVectors {
    /// Chooses the scale by the vectors of the distinct training `tokens`.
    pub(super) fn new<'a>(table: Vectors, tokens: impl Iterator<Item = &'a str>) -> Self {
        let mut vector = vec![0.0; table.width()];
        let mut squares = 0.0;
        let mut count = 0;
        for word in tokens.collect::<IndexSet<_>>() {
            count += usize::from(look_up(&table, word, &mut vector)) * vector.len();
            squares += vector.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>();
        }
        let rms = (squares / count.max(1) as f64).sqrt() as f32;
        Self { table, scale: if rms > 1e-6 { TARGET_RMS / rms } else { 1.0 } }
    }

    pub(super) fn width(&self) -> usize {
        self.table.width()
    }

    pub(super) fn lists(&self, token: &str) -> bool {
        listed_form(&self.table, token).is_some()
    }

    /// Writes the scaled vector of `token`, or zeros.
    pub(super) fn write(&self, token: &str, vector: &mut [f32]) {
        look_up(&self.table, token, vector);
        vector.iter_mut().for_each(|value| *value *= self.scale);
    }

    pub(super) fn has_table(&self, other: &Vectors) -> bool {
        let (keys, _, values) = self.table.parts();
        let (other_keys, _, other_values) = other.parts();
        keys == other_keys && values == other_values
    }

    pub(super) fn hash_table(&self, hasher: &mut impl Hasher) {
        let (keys, _, values) = self.table.parts();
        (keys, values).hash(hasher);
    }

    pub(super) fn info(&self) -> VectorsInfo {
        let (_, ngrams, _) = self.table.parts();
        VectorsInfo { words: self.table.len(), width: self.width(), ngrams: ngrams.is_some() }
    }

    pub(super) fn pack<'a>(&'a self, tensors: &mut TensorWriter<'a>) -> WordVectorsHeader {
        let (keys, ngrams, values) = self.table.parts();
        tensors.add("vectors.words".into(), keys);
        tensors.add_bytes::<f32>("vectors.values".into(), values);
        WordVectorsHeader { width: self.width(), ngrams, scale: self.scale }
    }

    pub(super) fn unpack(header: WordVectorsHeader, tensors: &TensorReader) -> Result<Self, Damage> {
        let WordVectorsHeader { width, ngrams, scale } = header;
        let keys = tensors.get("vectors.words")?;
        let values = tensors.get_bytes::<f32>("vectors.values")?;
        match Vectors::from_parts(width, keys, ngrams, values) {
            Some(table) if (0.0..1e7).contains(&scale) => Ok(Self { table, scale }),
            _ => Err("its word vectors are malformed".into()),
        }
    }
}
