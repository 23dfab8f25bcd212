//! The settings of the encoders that are networks.

use std::fmt::Display;
use std::ops::RangeBounds;
use std::path::PathBuf;

use serde::Serialize;

use super::{Classifier, Losses, Preset, Pretrained, Settings, Tune, Values, choose};
use crate::{Coupling, Error, Result};

/// The most units in one direction of a layer, or values in an embedding. Memory grows with its square.
pub(crate) const MAX_WIDTH: usize = 4096;
pub(crate) const MAX_DEPTH: usize = 3;

/// How a network reads spelling.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Characters {
    None,
    Lstm,
    /// A larger LSTM, whose states are projected.
    Wide,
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
    #[serde(skip_serializing_if = "Classifier::is_crf")]
    pub(crate) classifier: Classifier,
    #[serde(skip_serializing_if = "Losses::is_usual")]
    pub(crate) loss: Losses,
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
        let (is_paper, has_vectors) =
            (given.preset()? == Some(Preset::Pfeiffer), given.vectors.is_some() || given.inherits);
        let (is_reis, classifier, loss) =
            (given.has_sentence_preset(), given.classifier()?, Losses::new(given)?);
        let is_bilstm = pretrained.is_none();
        let characters = match &given.characters {
            Some(name) => choose(
                "kind of character input",
                name,
                &[
                    ("none", Characters::None),
                    ("lstm", Characters::Lstm),
                    ("wide", Characters::Wide),
                    ("lm", Characters::Lm),
                    ("both", Characters::Both),
                ],
            )?,
            None if is_paper => Characters::Lm,
            None if given.char_lm.is_some() => Characters::Both,
            None if is_reis => Characters::Wide,
            None => Characters::Lstm,
        };
        let training = match &given.training {
            Some(name) => {
                choose("training", name, &[("tuned", Training::Tuned), ("paper", Training::Paper)])?
            }
            None if is_paper || (is_reis && is_bilstm) => Training::Paper,
            None => Training::Tuned,
        };
        let (stops_on_dev, share) = (training == Training::Paper, "from 0 to below 1");
        let width = |name, value, least| {
            within(name, value, least..=MAX_WIDTH, &format!("from {least} to {MAX_WIDTH}"))
        };
        let embedding = match (has_vectors, is_paper) {
            (true, true) => 0,
            (true, false) => 50,
            (false, _) if is_reis => 300,
            (false, _) => 100,
        };
        let (rate, dropout, blend) = match pretrained.as_ref().map(|own| own.tune) {
            None => (if stops_on_dev { 0.001 } else { 0.004 }, if is_reis { 0.5 } else { 0.4 }, 0.5),
            Some(Tune::Frozen | Tune::Adapters) => (0.0003, 0.3, 0.2),
            Some(Tune::Full) => (0.00005, 0.3, 0.2),
        };
        let (rate, depth) =
            (given.learning_rate.unwrap_or(rate), given.depth.filter(|_| pretrained.is_none()));
        let recipe = Self {
            max_vectors: given.max_vectors,
            characters,
            embedding: width("embedding", given.embedding.unwrap_or(embedding), 0)?,
            hidden: width(
                "hidden",
                given.hidden.unwrap_or(if is_paper {
                    256
                } else if is_reis {
                    300
                } else {
                    128
                }),
                1,
            )?,
            depth: within("depth", depth.unwrap_or(1), 1..=MAX_DEPTH, &format!("from 1 to {MAX_DEPTH}"))?,
            dropout: within("dropout", given.dropout.unwrap_or(dropout), 0.0..1.0, share)?,
            word_dropout: within(
                "word-dropout",
                given.word_dropout.unwrap_or(if is_reis { 0.1 } else { 0.25 }),
                0.0..1.0,
                share,
            )?,
            batch: given.batch.or(is_paper.then_some(16)).or(is_reis.then_some(32)),
            learning_rate: within(
                "learning-rate",
                rate,
                f64::MIN_POSITIVE..=f64::MAX,
                "above 0, such as 0.001",
            )?,
            training,
            patience: given.patience.or(stops_on_dev.then_some(if is_reis { 7 } else { 5 })),
            blend: within(
                "blend",
                given.blend.unwrap_or(if is_paper || !classifier.is_crf() { 0.0 } else { blend }),
                0.0..1.0,
                share,
            )?,
            classifier,
            loss,
            pretrained,
        };
        let conflicts = [
            (
                classifier == Classifier::Last && !is_bilstm,
                "the `last` classifier reads a BiLSTM's last states, and the encoder is pretrained",
                "use --classifier attention, or --encoder bilstm",
            ),
            (
                !classifier.is_crf() && !matches!(given.coupling(), Coupling::Auto | Coupling::MultiHead),
                "this classifier shares its network with the token layers, and is not coupled to them otherwise",
                "leave --coupling out, or use --classifier crf",
            ),
            (
                !classifier.is_crf() && recipe.blend > 0.0,
                "only the crf classifier can be blended with a sparse model",
                "leave --blend out, or use --classifier crf",
            ),
            (
                classifier.is_crf() && loss.needs_classifier(),
                "the sentence, token and range losses are those of the attention classifier",
                "add --classifier attention, or leave them out",
            ),
            (
                !classifier.is_crf() && loss.sentence == 0.0,
                "the sentence loss is 0, so no class would be learnt",
                "give it a weight, or leave the sentence layer out with --layers",
            ),
            (
                !is_bilstm && loss.word + loss.character > 0.0,
                "the word and character losses are those of the bilstm encoder",
                "leave them out, or use --encoder bilstm",
            ),
            (
                loss.word > 0.0 && matches!(characters, Characters::Lm | Characters::Both),
                "the word loss predicts the next word, which a language model of characters has already shown",
                "use --characters lstm, or --loss word=0",
            ),
            (
                loss.character > 0.0 && matches!(characters, Characters::None | Characters::Lm),
                "the character loss needs an LSTM that reads each word's characters",
                "use --characters lstm, or --loss character=0",
            ),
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
            ("classifier", self.classifier.is_some() && self.classifier().is_ok_and(|own| !own.is_crf())),
            ("loss", !self.loss.is_empty()),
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

    /// How spelling is read: by an `lstm` for each word or a `wide` one, a language model (`lm`), `both` or `none`.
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
