//! The settings of the encoders that are networks.

use std::fmt::Display;
use std::ops::RangeBounds;
use std::path::PathBuf;

use serde::Serialize;

use super::{Pretrained, Settings, Tune, Values, choose};
use crate::{Error, Result};

/// The most units in one direction of a layer, or values in an embedding. Memory grows with its square.
pub(crate) const MAX_WIDTH: usize = 4096;
pub(crate) const MAX_DEPTH: usize = 3;

/// How a network reads spelling.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Characters {
    None,
    Lstm,
    Lm,
    Both,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Training {
    /// Margins, weights that labels share, and a rate that falls to zero over a set number of epochs.
    Tuned,
    /// The likelihood, and one constant rate until the dev loss stops falling.
    Paper,
}

/// A network's settings, checked and with the defaults filled in.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Recipe {
    pub(crate) max_vectors: Option<usize>,
    pub(crate) characters: Characters,
    pub(crate) embedding: usize,
    pub(crate) hidden: usize,
    pub(crate) depth: usize,
    pub(crate) dropout: f64,
    pub(crate) word_dropout: f64,
    /// In sentences; `None` is by the size of the data, in tokens.
    pub(crate) batch: Option<usize>,
    pub(crate) learning_rate: f64,
    pub(crate) training: Training,
    pub(crate) patience: Option<usize>,
    pub(crate) blend: f64,
    /// `None` for a BiLSTM.
    #[serde(skip)]
    pub(crate) pretrained: Option<Pretrained>,
}

fn within<T: PartialOrd + Display>(
    name: &str,
    value: T,
    range: impl RangeBounds<T>,
    wanted: &str,
) -> Result<T> {
    if range.contains(&value) {
        return Ok(value);
    }
    Err(Error::new(format!("`{name}` is {value}"), format!("give a number {wanted}")))
}

impl Recipe {
    pub(super) fn new(given: &Values, pretrained: Option<Pretrained>) -> Result<Self> {
        let (is_paper, has_vectors) = (given.preset.is_some(), given.vectors.is_some() || given.inherits);
        let characters = match &given.characters {
            Some(name) => choose(
                "kind of character input",
                name,
                &[
                    ("none", Characters::None),
                    ("lstm", Characters::Lstm),
                    ("lm", Characters::Lm),
                    ("both", Characters::Both),
                ],
            )?,
            None if is_paper => Characters::Lm,
            None if given.char_lm.is_some() => Characters::Both,
            None => Characters::Lstm,
        };
        let training = match &given.training {
            Some(name) => {
                choose("training", name, &[("tuned", Training::Tuned), ("paper", Training::Paper)])?
            }
            None if is_paper => Training::Paper,
            None => Training::Tuned,
        };
        let (stops_on_dev, share) = (training == Training::Paper, "from 0 to below 1");
        let width = |name, value, least| {
            within(name, value, least..=MAX_WIDTH, &format!("from {least} to {MAX_WIDTH}"))
        };
        let embedding = match (has_vectors, is_paper) {
            (true, true) => 0,
            (true, false) => 50,
            (false, _) => 100,
        };
        let (rate, dropout, blend) = match pretrained.as_ref().map(|own| own.tune) {
            None => (if stops_on_dev { 0.001 } else { 0.004 }, 0.4, 0.5),
            Some(Tune::Frozen | Tune::Adapters) => (0.0003, 0.3, 0.2),
            Some(Tune::Full) => (0.00005, 0.3, 0.2),
        };
        let (rate, depth) =
            (given.learning_rate.unwrap_or(rate), given.depth.filter(|_| pretrained.is_none()));
        let recipe = Self {
            max_vectors: given.max_vectors,
            characters,
            embedding: width("embedding", given.embedding.unwrap_or(embedding), 0)?,
            hidden: width("hidden", given.hidden.unwrap_or(if is_paper { 256 } else { 128 }), 1)?,
            depth: within("depth", depth.unwrap_or(1), 1..=MAX_DEPTH, &format!("from 1 to {MAX_DEPTH}"))?,
            dropout: within("dropout", given.dropout.unwrap_or(dropout), 0.0..1.0, share)?,
            word_dropout: within("word-dropout", given.word_dropout.unwrap_or(0.25), 0.0..1.0, share)?,
            batch: given.batch.or(is_paper.then_some(16)),
            learning_rate: within(
                "learning-rate",
                rate,
                f64::MIN_POSITIVE..=f64::MAX,
                "above 0, such as 0.001",
            )?,
            training,
            patience: given.patience.or(stops_on_dev.then_some(5)),
            blend: within(
                "blend",
                given.blend.unwrap_or(if is_paper { 0.0 } else { blend }),
                0.0..1.0,
                share,
            )?,
            pretrained,
        };
        let conflicts = [
            (
                given.char_lm.is_some() && !matches!(characters, Characters::Lm | Characters::Both),
                "`char-lm` names a language model, which `characters` leaves out",
                "use --characters lm or both",
            ),
            (
                recipe.embedding == 0 && characters == Characters::None && !has_vectors,
                "the network has no words and no characters to read",
                "give it --vectors, an --embedding or --characters",
            ),
            (
                given.patience.is_some() && !stops_on_dev,
                "`patience` is for stopping on dev loss, which this training does not do",
                "add --training paper, or leave it out",
            ),
            (
                given.max_vectors.is_some() && !has_vectors,
                "there is `max-vectors` but no `vectors`",
                "add --vectors",
            ),
        ];
        let conflict = conflicts.into_iter().find(|(holds, ..)| *holds);
        conflict.map_or(Ok(recipe), |(_, cause, fix)| Err(Error::new(cause, fix)))
    }
}

impl Values {
    /// The key of each, and whether it is given.
    pub(super) fn network_settings(&self) -> impl Iterator<Item = (&'static str, bool)> {
        let settings = [
            ("vectors", self.vectors.is_some()),
            ("max-vectors", self.max_vectors.is_some()),
            ("char-lm", self.char_lm.is_some()),
            ("characters", self.characters.is_some()),
            ("embedding", self.embedding.is_some()),
            ("hidden", self.hidden.is_some()),
            ("depth", self.depth.is_some()),
            ("dropout", self.dropout.is_some()),
            ("word-dropout", self.word_dropout.is_some()),
            ("batch", self.batch.is_some()),
            ("learning-rate", self.learning_rate.is_some()),
            ("training", self.training.is_some()),
            ("patience", self.patience.is_some()),
            ("blend", self.blend.is_some()),
            ("tune", self.tune.is_some()),
        ];
        settings.into_iter()
    }
}

/// For the `bilstm` encoder. Pretrained ones have `depth`, `dropout` and all from `batch` on.
impl Settings {
    /// A file of word vectors from GloVe, word2vec or fastText. The model keeps them.
    pub fn vectors(self, file: impl Into<PathBuf>) -> Self {
        Self(Values { vectors: Some(file.into()), ..self.0 })
    }

    /// Keeps only this many of the file's first words, which are usually its commonest.
    pub fn max_vectors(self, words: usize) -> Self {
        Self(Values { max_vectors: Some(words), ..self.0 })
    }

    /// A language model of characters, from `tagloom pretrain`. The model keeps it.
    pub fn char_lm(self, file: impl Into<PathBuf>) -> Self {
        Self(Values { char_lm: Some(file.into()), ..self.0 })
    }

    /// How spelling is read: by an `lstm` for each word, a language model (`lm`), `both` or `none`.
    pub fn characters(self, kind: &str) -> Self {
        Self(Values { characters: Some(kind.into()), ..self.0 })
    }

    /// The width of the trained word embeddings; 0 for none.
    pub fn embedding(self, width: usize) -> Self {
        Self(Values { embedding: Some(width), ..self.0 })
    }

    /// The units in each direction of each LSTM layer.
    pub fn hidden(self, units: usize) -> Self {
        Self(Values { hidden: Some(units), ..self.0 })
    }

    /// The number of LSTM layers, from 1 to 3, or how many of a pretrained encoder's first layers are used.
    pub fn depth(self, layers: usize) -> Self {
        Self(Values { depth: Some(layers), ..self.0 })
    }

    /// The share of each layer's input that training hides.
    pub fn dropout(self, share: f64) -> Self {
        Self(Values { dropout: Some(share), ..self.0 })
    }

    /// The share of words whose trained embedding training hides.
    pub fn word_dropout(self, share: f64) -> Self {
        Self(Values { word_dropout: Some(share), ..self.0 })
    }

    /// The sentences in a batch.
    pub fn batch(self, sentences: usize) -> Self {
        Self(Values { batch: Some(sentences), ..self.0 })
    }

    /// Adam's rate, at its highest.
    pub fn learning_rate(self, rate: f64) -> Self {
        Self(Values { learning_rate: Some(rate), ..self.0 })
    }

    /// `tuned`, or `paper` for the plain likelihood at a constant rate, stopping on dev loss.
    pub fn training(self, name: &str) -> Self {
        Self(Values { training: Some(name.into()), ..self.0 })
    }

    /// For `paper` training, how many epochs may pass without a lower dev loss.
    pub fn patience(self, epochs: usize) -> Self {
        Self(Values { patience: Some(epochs), ..self.0 })
    }

    /// The share of the scores that comes from a sparse model; 0 leaves the network alone.
    pub fn blend(self, share: f64) -> Self {
        Self(Values { blend: Some(share), ..self.0 })
    }
}
