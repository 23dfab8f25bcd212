//! What to train. One set of settings serves the API, flags and TOML.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tagloom_corpus::{Place, ReadOptions, list, quote, read_lines};

use crate::{Error, Result};

/// How the layers inform each other.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum Coupling {
    /// Each layer gets `MultiHead` or `Stacked`, whichever serves it better on held-out sentences.
    #[default]
    Auto,
    /// Not at all: each layer has an encoder of its own.
    Single,
    /// Through one shared encoder.
    MultiHead,
    /// Each layer is conditioned on the others' labels at the same token.
    Factorial,
    /// As `Factorial`, weighted by how likely those labels are.
    Weighted,
    /// As `Weighted`, on the layers before it only.
    Cascaded,
    /// As `Factorial`, in one distribution over all layers.
    Joint,
    /// A second pass reads the first pass's predictions, across tokens.
    Stacked,
}

const COUPLINGS: [(Coupling, &str); 8] = [
    (Coupling::Auto, "auto"),
    (Coupling::Single, "single"),
    (Coupling::MultiHead, "multi-head"),
    (Coupling::Factorial, "factorial"),
    (Coupling::Weighted, "weighted"),
    (Coupling::Cascaded, "cascaded"),
    (Coupling::Joint, "joint"),
    (Coupling::Stacked, "stacked"),
];

impl Coupling {
    #[doc(hidden)]
    pub fn names() -> impl Iterator<Item = &'static str> {
        COUPLINGS.iter().map(|(_, name)| *name)
    }

    /// The coupling within the first pass.
    pub(crate) fn of_crf(self) -> tagloom_crf::Coupling {
        match self {
            Coupling::Auto | Coupling::Single | Coupling::MultiHead | Coupling::Stacked => {
                tagloom_crf::Coupling::Independent
            }
            Coupling::Factorial => tagloom_crf::Coupling::Factorial,
            Coupling::Weighted => tagloom_crf::Coupling::Weighted,
            Coupling::Cascaded => tagloom_crf::Coupling::Cascaded,
            Coupling::Joint => tagloom_crf::Coupling::Joint,
        }
    }

    pub(crate) fn from_crf(coupling: tagloom_crf::Coupling) -> Self {
        let same_token = [Coupling::Factorial, Coupling::Weighted, Coupling::Cascaded, Coupling::Joint];
        same_token.into_iter().find(|own| own.of_crf() == coupling).unwrap_or(Coupling::MultiHead)
    }
}

impl fmt::Display for Coupling {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(COUPLINGS[*self as usize].1)
    }
}

impl FromStr for Coupling {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found =
            COUPLINGS.iter().find(|(_, known)| known.eq_ignore_ascii_case(&name.trim().replace('_', "-")));
        let unknown = || {
            Error::new(
                format!("{} is not a coupling", quote(name)),
                format!("choose one of {}", list(Self::names())),
            )
        };
        found.map(|(coupling, _)| *coupling).ok_or_else(unknown)
    }
}

impl TryFrom<String> for Coupling {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl From<Coupling> for String {
    fn from(coupling: Coupling) -> Self {
        coupling.to_string()
    }
}

/// The settings of a training. Each method is the flag of `tagloom train` with the same name, and the
/// defaults suit any corpus. Values are checked when training starts.
#[derive(Debug, Clone, Default)]
pub struct Settings(pub(crate) Values);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Values {
    pub(crate) encoder: String,
    pub(crate) coupling: Coupling,
    pub(crate) layers: Vec<String>,
    pub(crate) aux: Vec<String>,
    pub(crate) inputs: Vec<String>,
    /// Models hold the phrases, and not a path of the machine that trained them.
    #[serde(skip_serializing)]
    pub(crate) gazetteer: Vec<PathBuf>,
    pub(crate) group: IndexMap<String, Vec<String>>,
    pub(crate) split: Split,
    pub(crate) sample: Option<usize>,
    pub(crate) epochs: Option<usize>,
    pub(crate) seed: u64,
    /// The model does not depend on it.
    #[serde(skip_serializing)]
    pub(crate) threads: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Split {
    Sentences,
    None,
}

impl Default for Values {
    fn default() -> Self {
        let (layers, aux, inputs, gazetteer, group, sample, epochs, threads) = Default::default();
        let (encoder, coupling, split) = ("sparse".into(), Coupling::Auto, Split::Sentences);
        Self {
            encoder,
            coupling,
            layers,
            aux,
            inputs,
            gazetteer,
            group,
            split,
            sample,
            epochs,
            seed: 1,
            threads,
        }
    }
}

fn strings(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    names.into_iter().map(|name| name.as_ref().trim().into()).collect()
}

impl Settings {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a TOML file whose keys are the flags' names. Its paths are relative to the file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut text) = (path.as_ref(), String::new());
        read_lines(path, &ReadOptions::default(), |line, _| {
            text.extend([line, "\n"]);
            Ok(())
        })?;
        let mut values: Values = toml::from_str(&text).map_err(|error| {
            let line = error.span().map_or(0, |bytes| text[..bytes.start].matches('\n').count() + 1);
            let (cause, fix) = error.message().split_once("\nhelp: ").unwrap_or((error.message(), "keys are the flags of `tagloom train`, as in coupling = \"joint\" or layers = [\"pos\", \"ner\"]"));
            Place::file(path.display()).at(line).error(cause, fix)
        })?;
        values.gazetteer.iter_mut().for_each(|file| *file = path.with_file_name("").join(&file));
        Ok(Self(values))
    }

    /// The encoder. Only `sparse` exists.
    pub fn encoder(self, name: &str) -> Self {
        Self(Values { encoder: name.into(), ..self.0 })
    }

    /// How the layers inform each other.
    pub fn coupling(self, coupling: Coupling) -> Self {
        Self(Values { coupling, ..self.0 })
    }

    /// The layers to learn, in order. By default, all.
    pub fn layers(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(Values { layers: strings(names), ..self.0 })
    }

    /// Layers that are learnt only to help the others.
    pub fn aux(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(Values { aux: strings(names), ..self.0 })
    }

    /// Layers that are read and never predicted. Sentences must have them to be tagged.
    pub fn inputs(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(Values { inputs: strings(names), ..self.0 })
    }

    /// Files with a phrase, a tab and a label on each line. The model keeps their phrases.
    pub fn gazetteer(self, files: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self(Values { gazetteer: files.into_iter().map(Into::into).collect(), ..self.0 })
    }

    /// Learns the spans of these `types` as a layer of their own, called `name`. They are still written
    /// and scored in the layer that they came from.
    pub fn group(mut self, name: &str, types: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.0.group.insert(name.into(), strings(types));
        self
    }

    /// Whether raw text is cut into sentences, as it is by default.
    pub fn split(self, into_sentences: bool) -> Self {
        Self(Values { split: if into_sentences { Split::Sentences } else { Split::None }, ..self.0 })
    }

    /// Trains on this many sentences, drawn by the seed.
    pub fn sample(self, sentences: usize) -> Self {
        Self(Values { sample: Some(sentences), ..self.0 })
    }

    /// Runs exactly this many epochs.
    pub fn epochs(self, epochs: usize) -> Self {
        Self(Values { epochs: Some(epochs), ..self.0 })
    }

    /// The same data and seed give the same model. The default is 1.
    pub fn seed(self, seed: u64) -> Self {
        Self(Values { seed, ..self.0 })
    }

    /// The most threads to use. By default, one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self(Values { threads: Some(threads), ..self.0 })
    }

    /// Tells a reader which layers these settings ask for, and how they split text.
    #[doc(hidden)]
    pub fn prepare(&self, options: &mut ReadOptions) {
        let Values { layers, aux, inputs, split, .. } = &self.0;
        options.wanted = layers.iter().chain(aux).chain(inputs).map(Into::into).collect();
        options.needs_all = layers.is_empty();
        options.tokeniser = options.tokeniser.clone().with_sentences(*split == Split::Sentences);
    }
}

impl Values {
    pub(crate) fn check(&self) -> Result<()> {
        if !self.encoder.eq_ignore_ascii_case("sparse") {
            return Err(Error::new(
                format!("there is no encoder {}", quote(&self.encoder)),
                "this version has `sparse` only",
            ));
        }
        for (name, value) in [("sample", self.sample), ("epochs", self.epochs), ("threads", self.threads)] {
            if value == Some(0) {
                return Err(Error::new(format!("`{name}` is 0"), "give 1 or more, or leave it out"));
            }
        }
        Ok(())
    }
}
