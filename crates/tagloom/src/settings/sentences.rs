//! The settings of sentence layers, and of the losses of Rei and Søgaard's model.

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{Family, Preset, Settings, Values, choose};
use crate::{Error, Result};

/// What decides a sentence's class.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Classifier {
    #[default]
    Crf,
    Attention,
    Last,
}

impl Classifier {
    pub(crate) fn is_crf(&self) -> bool {
        *self == Self::Crf
    }
}

/// What each loss counts for. The first three are those of a classifier that is not the CRF.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub(crate) struct Losses {
    pub(crate) sentence: f64,
    pub(crate) token: f64,
    pub(crate) range: f64,
    pub(crate) word: f64,
    pub(crate) character: f64,
}

impl Losses {
    const USUAL: Self = Self { sentence: 1.0, token: 1.0, range: 0.01, word: 0.0, character: 0.0 };

    pub(super) fn is_usual(&self) -> bool {
        *self == Self::USUAL
    }

    pub(super) fn new(given: &Values) -> Result<Self> {
        let mut losses = match given.preset()? {
            Some(Preset::Last | Preset::Attn) => Self { token: 0.0, range: 0.0, ..Self::USUAL },
            Some(Preset::Joint) if given.family() == Family::BiLstm => {
                Self { word: 0.1, character: 0.1, ..Self::USUAL }
            }
            _ => Self::USUAL,
        };
        let Self { sentence, token, range, word, character } = &mut losses;
        let weights = [sentence, token, range, word, character];
        let names = [("sentence", 0), ("token", 1), ("range", 2), ("word", 3), ("character", 4), ("char", 4)];
        for (name, &weight) in &given.loss {
            if !(0.0..=1e6).contains(&weight) {
                let cause = format!("the loss {} has the weight {weight}", tagloom_corpus::quote(name));
                return Err(Error::new(cause, "give a number from 0, such as 0.1"));
            }
            *weights[choose("loss", name, &names)?] = weight;
        }
        Ok(losses)
    }

    /// Whether only a classifier that is not the CRF would follow them.
    pub(super) fn needs_classifier(&self) -> bool {
        !Self { word: 0.0, character: 0.0, ..*self }.is_usual()
    }
}

/// A table of names, which may also be written as on the command line: `"label=cue"`, or a list of such.
pub(super) fn pairs<'de, D: Deserializer<'de>>(
    input: D,
) -> std::result::Result<IndexMap<String, String>, D::Error> {
    let of_text =
        |text: &Value| text.as_str()?.split_once('=').map(|(a, b)| (a.trim().into(), b.trim().into()));
    let of_member = |(key, value): (String, Value)| match value {
        Value::String(text) => Some((key, text)),
        Value::Number(_) | Value::Bool(_) => Some((key, value.to_string())),
        _ => None,
    };
    let pairs: Option<_> = match Value::deserialize(input)? {
        Value::Object(members) => members.into_iter().map(of_member).collect(),
        Value::Array(texts) => texts.iter().map(of_text).collect(),
        text => [text].iter().map(of_text).collect(),
    };
    pairs.ok_or_else(|| {
        serde::de::Error::custom("expected a name for each sentence layer, as in { label = \"cue\" }")
    })
}

impl Values {
    pub(super) fn classifier(&self) -> Result<Classifier> {
        let names =
            [("crf", Classifier::Crf), ("attention", Classifier::Attention), ("last", Classifier::Last)];
        match (&self.classifier, self.preset()?) {
            (Some(name), _) => choose("classifier", name, &names),
            (None, Some(Preset::Last)) => Ok(Classifier::Last),
            (None, Some(Preset::Attn | Preset::Joint)) => Ok(Classifier::Attention),
            (None, _) => Ok(Classifier::Crf),
        }
    }

    /// Whether the preset is one of Rei and Søgaard's.
    pub(crate) fn has_sentence_preset(&self) -> bool {
        matches!(self.preset(), Ok(Some(Preset::Last | Preset::Attn | Preset::Joint)))
    }
}

/// For sentence layers.
impl Settings {
    /// Says that a sentence has the [`Settings::neutral`] class exactly when it has no span in `token_layer`.
    /// Predictions then never contradict each other, and a class alone teaches the token layer.
    pub fn tie(mut self, sentence_layer: &str, token_layer: &str) -> Self {
        self.0.tie.insert(sentence_layer.trim().into(), token_layer.trim().into());
        self
    }

    /// The class of the sentences in which there is nothing to find. The tagger then learns which tokens are
    /// evidence for the other classes, with or without token labels.
    pub fn neutral(mut self, sentence_layer: &str, class: &str) -> Self {
        self.0.neutral.insert(sentence_layer.trim().into(), class.trim().into());
        self
    }

    /// What decides a sentence's class: the `crf`, which is the default, or in a network Rei and Søgaard's
    /// `attention` or a BiLSTM's `last` states.
    pub fn classifier(self, name: &str) -> Self {
        Self(Values { classifier: Some(name.into()), ..self.0 })
    }

    /// What a loss of Rei and Søgaard's counts for: `sentence`, `token` or `range` with their classifiers, and
    /// `word` or `character`, which make any BiLSTM predict words too.
    pub fn loss(mut self, name: &str, weight: f64) -> Self {
        self.0.loss.insert(name.trim().to_lowercase(), weight);
        self
    }

    /// Reads the token labels of only this share of the training and dev sentences, drawn by the seed.
    pub fn token_labels(self, share: f64) -> Self {
        Self(Values { token_labels: Some(share), ..self.0 })
    }
}
