//! Which encoder a training has, and the settings of a pretrained one.

use std::path::PathBuf;

use serde::Serialize;

use super::{Settings, Values, choose};
use crate::pretrained::EncoderName;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    Sparse,
    BiLstm,
    Pretrained,
}

/// The settings that only some encoders have.
const OF_BILSTM: [&str; 7] =
    ["vectors", "max-vectors", "char-lm", "characters", "embedding", "hidden", "word-dropout"];
const OF_NETWORKS: [&str; 9] =
    ["depth", "dropout", "batch", "learning-rate", "training", "patience", "blend", "classifier", "loss"];
const OF_PRETRAINED: [&str; 1] = ["tune"];

impl Family {
    /// Only a preset has a network without naming one.
    pub(super) fn of(encoder: Option<&str>, has_preset: bool) -> Self {
        match encoder.map(|name| name.trim().to_lowercase()).as_deref() {
            None if has_preset => Self::BiLstm,
            None | Some("sparse") => Self::Sparse,
            Some("bilstm") => Self::BiLstm,
            Some(_) => Self::Pretrained,
        }
    }

    /// Whether it has the setting with this key.
    pub(super) fn has(self, key: &str) -> bool {
        (self == Self::BiLstm || !OF_BILSTM.contains(&key))
            && (self != Self::Sparse || !OF_NETWORKS.contains(&key))
            && (self == Self::Pretrained || !OF_PRETRAINED.contains(&key))
    }

    pub(super) fn refusal(self, key: &str) -> Error {
        let (owner, example) = if Self::BiLstm.has(key) {
            ("the bilstm encoder", "bilstm")
        } else {
            ("pretrained encoders", "small")
        };
        let name = ["sparse", "bilstm", "pretrained"][self as usize];
        Error::new(
            format!("`{key}` is a setting of {owner}, and the encoder is {name}"),
            format!("add --encoder {example}, or leave it out"),
        )
    }
}

/// What training may change in a pretrained encoder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Tune {
    Frozen,
    Adapters,
    Full,
}

#[derive(Debug, Clone)]
pub(crate) struct Pretrained {
    /// Empty if the encoders are those of the model that training goes on from.
    pub(crate) names: Vec<EncoderName>,
    pub(crate) tune: Tune,
    /// How many of the first layers are used, if not the usual number.
    pub(crate) depth: Option<usize>,
}

impl Pretrained {
    pub(super) fn new(given: &Values) -> Result<Self> {
        let tunes = [("frozen", Tune::Frozen), ("adapters", Tune::Adapters), ("full", Tune::Full)];
        let tune =
            given.tune.as_deref().map_or(Ok(Tune::Frozen), |name| choose("way to tune", name, &tunes))?;
        let named = given.encoder.as_deref().filter(|_| !given.inherits);
        let names = named.map(EncoderName::list).transpose()?.unwrap_or_default();
        if names.len() > 1 && tune != Tune::Frozen {
            return Err(Error::new(
                "several encoders can only be frozen",
                "name one encoder, or leave --tune out",
            ));
        }
        Ok(Self { names, tune, depth: given.depth })
    }
}

impl Values {
    pub(super) fn family(&self) -> Family {
        Family::of(self.encoder.as_deref(), self.preset.is_some())
    }

    /// The encoder as a model records it.
    pub(super) fn shown_encoder(&self) -> String {
        let given = self.encoder.as_deref().unwrap_or_default();
        match (self.family(), EncoderName::list(given)) {
            (Family::Sparse, _) => "sparse".into(),
            (Family::BiLstm, _) => "bilstm".into(),
            (_, Ok(names)) if !self.inherits => {
                Vec::from_iter(names.into_iter().map(|name| name.shown)).join(",")
            }
            _ => given.into(),
        }
    }

    /// The folders that the encoders are read from.
    pub(super) fn encoder_folders(&self) -> Vec<PathBuf> {
        let named = self.encoder.as_deref().filter(|_| self.family() == Family::Pretrained);
        let names = named.and_then(|names| EncoderName::list(names).ok()).unwrap_or_default();
        names.iter().filter_map(EncoderName::folder).cloned().collect()
    }
}

/// For pretrained encoders.
impl Settings {
    /// What training changes in the encoder: nothing (`frozen`, the default), small `adapters` for each layer
    /// of labels, or the `full` encoder.
    pub fn tune(self, how: &str) -> Self {
        Self(Values { tune: Some(how.into()), ..self.0 })
    }

    /// Whether the model holds the encoder, and so needs no network and no cache.
    pub fn bundle(self, bundle: bool) -> Self {
        Self(Values { bundle, ..self.0 })
    }

    /// Whether an encoder was chosen.
    #[doc(hidden)]
    pub fn names_encoder(&self) -> bool {
        self.0.encoder.is_some()
    }

    /// Whether the `encoder` of a table of settings has the setting with this key.
    #[doc(hidden)]
    pub fn suits(encoder: Option<&str>, has_preset: bool, key: &str) -> bool {
        Family::of(encoder, has_preset).has(key)
    }

    /// `encoder`, with each name of a folder in `root` replaced by its path.
    #[doc(hidden)]
    pub fn encoder_under(encoder: &str, root: &std::path::Path) -> String {
        match Family::of(Some(encoder), false) {
            Family::Pretrained => EncoderName::under(encoder, root),
            _ => encoder.into(),
        }
    }

    /// The folders that pretrained encoders are read from.
    #[doc(hidden)]
    pub fn encoder_folders(&self) -> Vec<PathBuf> {
        self.0.encoder_folders()
    }
}
