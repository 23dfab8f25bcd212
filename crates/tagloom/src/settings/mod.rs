//! What to train. One set of settings serves the API, flags and TOML.

mod coupling;
mod encoder;
mod inherited;
mod network;
mod sentences;

use std::path::{Path, PathBuf};

pub use coupling::Coupling;
use encoder::Family;
pub(crate) use encoder::{Pretrained, Tune};
use indexmap::IndexMap;
pub(crate) use network::{Characters, MAX_DEPTH, MAX_WIDTH, Recipe, Training};
pub(crate) use sentences::{Classifier, Losses};
use serde::{Deserialize, Serialize};
use tagloom_corpus::{Place, ReadOptions, list, quote, read_text};

use crate::{Error, Result};

const KEYS_ARE_FLAGS: &str =
    "keys are the flags of `tagloom train`, as in coupling = \"joint\" or layers = [\"pos\", \"ner\"]";

/// The settings of a training. Each method is the flag of `tagloom train` with the same name, and the
/// defaults suit any corpus. Values are checked when training starts.
#[derive(Debug, Clone, Default)]
pub struct Settings(pub(crate) Values);

/// `None` leaves a value to the preset, and then to the default.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Values {
    preset: Option<String>,
    encoder: Option<String>,
    coupling: Option<Coupling>,
    pub(crate) layers: Vec<String>,
    pub(crate) aux: Vec<String>,
    pub(crate) inputs: Vec<String>,
    pub(crate) features: Vec<String>,
    pub(crate) gazetteer: Vec<PathBuf>,
    pub(crate) group: IndexMap<String, Vec<String>>,
    pub(crate) annotated: IndexMap<String, Vec<String>>,
    #[serde(deserialize_with = "sentences::pairs")]
    pub(crate) tie: IndexMap<String, String>,
    #[serde(deserialize_with = "sentences::pairs")]
    pub(crate) neutral: IndexMap<String, String>,
    #[serde(alias = "token_labels")]
    pub(crate) token_labels: Option<f64>,
    pub(crate) unlabelled: Vec<PathBuf>,
    pub(crate) init: Option<PathBuf>,
    /// Whether these are the settings of the model in `init` too.
    #[serde(skip)]
    pub(crate) inherits: bool,
    /// Whether to do without cross-validation and new second passes, for a model that is needed at once.
    #[serde(skip)]
    pub(crate) is_hasty: bool,
    split: Option<Split>,
    pub(crate) sample: Option<usize>,
    pub(crate) epochs: Option<usize>,
    seed: Option<u64>,
    pub(crate) threads: Option<usize>,
    pub(crate) resume: bool,
    #[serde(skip)]
    pub(crate) checkpoints: Option<PathBuf>,

    pub(crate) vectors: Option<PathBuf>,
    #[serde(alias = "max_vectors")]
    max_vectors: Option<usize>,
    #[serde(alias = "char_lm")]
    pub(crate) char_lm: Option<PathBuf>,
    characters: Option<String>,
    embedding: Option<usize>,
    hidden: Option<usize>,
    depth: Option<usize>,
    dropout: Option<f64>,
    #[serde(alias = "word_dropout")]
    word_dropout: Option<f64>,
    batch: Option<usize>,
    #[serde(alias = "learning_rate")]
    learning_rate: Option<f64>,
    training: Option<String>,
    patience: Option<usize>,
    blend: Option<f64>,
    tune: Option<String>,
    classifier: Option<String>,
    loss: IndexMap<String, f64>,
    pub(crate) bundle: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Split {
    #[default]
    Sentences,
    None,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Preset {
    Pfeiffer,
    Last,
    Attn,
    Joint,
}

/// The one of `options` that is called `name`, in any case.
fn choose<T: Copy>(setting: &str, name: &str, options: &[(&str, T)]) -> Result<T> {
    let found = options.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
    found.map(|(_, value)| *value).ok_or_else(|| {
        let names = list(options.iter().map(|(known, _)| known));
        Error::new(format!("there is no {setting} {}", quote(name)), format!("choose one of {names}"))
    })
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
        let (path, text) = (path.as_ref(), read_text(path.as_ref())?);
        let mut values: Values = toml::from_str(&text).map_err(|error| {
            let line = error.span().map_or(0, |bytes| text[..bytes.start].matches('\n').count() + 1);
            let (cause, fix) =
                error.message().split_once("\nhelp: ").unwrap_or((error.message(), KEYS_ARE_FLAGS));
            Place::file(path.display()).at(line).error(cause, fix)
        })?;
        let (Values { gazetteer, unlabelled, vectors, char_lm, init, .. }, root) =
            (&mut values, path.with_file_name(""));
        for file in gazetteer.iter_mut().chain(unlabelled).chain(vectors).chain(char_lm).chain(init) {
            *file = root.join(&file);
        }
        values.encoder = values.encoder.map(|encoder| Self::encoder_under(&encoder, &root));
        Ok(Self(values))
    }

    /// What [`Settings::from_file`] reads, for [`Settings::from_json`].
    #[doc(hidden)]
    pub fn file_as_json(path: &Path) -> Result<serde_json::Map<String, serde_json::Value>> {
        let Values { gazetteer, unlabelled, vectors, char_lm, init, encoder, .. } = Self::from_file(path)?.0;
        let resolved = serde_json::json!({
            "gazetteer": gazetteer, "unlabelled": unlabelled, "vectors": vectors, "char-lm": char_lm, "init": init,
            "encoder": encoder,
        });
        let table: toml::Table = toml::from_str(&read_text(path)?).unwrap_or_default();
        let entry = |(key, value): (String, toml::Value)| {
            let key = key.replace('_', "-");
            let value = resolved.get(&key).cloned().unwrap_or_else(|| serde_json::json!(value));
            (key, value)
        };
        Ok(table.into_iter().map(entry).collect())
    }

    /// A named set of defaults, which every other setting overrides. `pfeiffer` is the network and the
    /// training of Pfeiffer, Simpson and Gurevych, and `last`, `attn` and `joint` are those of Rei and Søgaard.
    pub fn preset(self, name: &str) -> Self {
        Self(Values { preset: Some(name.into()), ..self.0 })
    }

    /// The encoder: `sparse`, which is the default, `bilstm`, or a pretrained one. That is `small`, `base`,
    /// `multilingual`, a Hugging Face name or a folder, or several of these with commas between them.
    pub fn encoder(self, name: &str) -> Self {
        Self(Values { encoder: Some(name.into()), ..self.0 })
    }

    /// How the layers inform each other.
    pub fn coupling(self, coupling: Coupling) -> Self {
        Self(Values { coupling: Some(coupling), ..self.0 })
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

    /// Members of JSON records that hold features or a vector for each token. Sentences must have them to be tagged.
    pub fn features(self, members: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(Values { features: strings(members), ..self.0 })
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

    /// Says that a layer was annotated for only these span `types`, so that its `O` leaves the others open.
    /// `layer` is its name, which speaks for all training files, or `FILE:LAYER`.
    pub fn annotated(mut self, layer: &str, types: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.0.annotated.insert(layer.into(), strings(types));
        self
    }

    /// Files of text to learn from by self-training. Any labels in them are ignored.
    pub fn unlabelled(self, files: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self(Values { unlabelled: files.into_iter().map(Into::into).collect(), ..self.0 })
    }

    /// A model to go on from. Its settings, layers and labels are kept, and new layers and labels are added.
    pub fn init(self, model: impl Into<PathBuf>) -> Self {
        Self(Values { init: Some(model.into()), ..self.0 })
    }

    /// Whether raw text is cut into sentences, as it is by default.
    pub fn split(self, into_sentences: bool) -> Self {
        Self(Values { split: Some(if into_sentences { Split::Sentences } else { Split::None }), ..self.0 })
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
        Self(Values { seed: Some(seed), ..self.0 })
    }

    /// The most threads to use. By default, one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self(Values { threads: Some(threads), ..self.0 })
    }

    /// A folder in which networks save their progress as they train. It is the caller's to remove.
    pub fn checkpoints(self, folder: impl Into<PathBuf>) -> Self {
        Self(Values { checkpoints: Some(folder.into()), ..self.0 })
    }

    /// Whether to refuse [`Settings::checkpoints`] of a training with other data or settings. Those of the same
    /// training are always taken up.
    pub fn resume(self, resume: bool) -> Self {
        Self(Values { resume, ..self.0 })
    }

    /// Fails as training would at its start, from `old` if there is one.
    #[doc(hidden)]
    pub fn check(&self, old: Option<&crate::model::Model>) -> Result<()> {
        old.map_or_else(|| self.0.check().map(drop), |old| self.0.inheriting(&old.report.settings).map(drop))
    }

    #[doc(hidden)]
    pub fn hasty(self) -> Self {
        Self(Values { is_hasty: true, ..self.0 })
    }

    #[doc(hidden)]
    pub fn resumes(&self) -> bool {
        self.0.resume
    }

    /// Checked settings, from the keys and values that a file would have.
    #[doc(hidden)]
    pub fn from_json(table: serde_json::Value) -> Result<Self> {
        // Each is tried alone first, since serde's message would not say which is wrong.
        for (name, value) in table.as_object().into_iter().flatten() {
            serde_json::from_value::<Values>(serde_json::json!({name: value})).map_err(|error| {
                let message = tagloom_corpus::printable(&error.to_string());
                let (cause, fix) = message.split_once("\\nhelp: ").unwrap_or((&message, KEYS_ARE_FLAGS));
                Error::new(format!("the setting {}: {cause}", quote(name)), fix)
            })?;
        }
        let values: Values =
            serde_json::from_value(table).map_err(|error| Error::new(error.to_string(), KEYS_ARE_FLAGS))?;
        // The rest of the settings of a training that goes on are in its model.
        if values.init.is_none() {
            values.check()?;
        }
        Ok(Self(values))
    }

    /// The model to go on from.
    #[doc(hidden)]
    pub fn initial_model(&self) -> Option<&Path> {
        self.0.init.as_deref()
    }

    /// The files that these settings name.
    #[doc(hidden)]
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let Values { gazetteer, vectors, char_lm, unlabelled, init, .. } = &self.0;
        gazetteer.iter().chain(vectors).chain(char_lm).chain(unlabelled).chain(init)
    }

    /// Tells the reader of the training and dev files which layers these settings ask for, and how they split text.
    #[doc(hidden)]
    pub fn prepare(&self, options: &mut ReadOptions) {
        let Values { layers, aux, inputs, split, tie, neutral, .. } = &self.0;
        let named = layers.iter().chain(aux).chain(inputs).chain(tie.keys()).chain(tie.values());
        options.wanted.extend(named.chain(neutral.keys()).map(Into::into));
        options.seeks_classes = true;
        if !self.0.features.is_empty() {
            options.features = self.0.features.iter().map(Into::into).collect();
        }
        options.needs_all = layers.is_empty();
        options.describes_other_files = true;
        if let Some(split) = split {
            options.tokeniser = options.tokeniser.clone().with_sentences(*split == Split::Sentences);
        }
    }
}

impl Values {
    pub(crate) fn splits_sentences(&self) -> bool {
        self.split != Some(Split::None)
    }

    pub(crate) fn seed(&self) -> u64 {
        self.seed.unwrap_or(1)
    }

    pub(crate) fn coupling(&self) -> Coupling {
        self.coupling.unwrap_or(match self.preset() {
            Ok(Some(Preset::Pfeiffer)) => Coupling::Weighted,
            Ok(Some(_)) => Coupling::MultiHead,
            _ => Coupling::Auto,
        })
    }

    fn preset(&self) -> Result<Option<Preset>> {
        let presets = [
            ("pfeiffer", Preset::Pfeiffer),
            ("last", Preset::Last),
            ("attn", Preset::Attn),
            ("joint", Preset::Joint),
        ];
        self.preset.as_ref().map(|name| choose("preset", name, &presets)).transpose()
    }

    /// Checks the values, and returns those of the network if there is one.
    pub(crate) fn check(&self) -> Result<Option<Recipe>> {
        let counts = [
            ("sample", self.sample),
            ("epochs", self.epochs),
            ("threads", self.threads),
            ("batch", self.batch),
            ("patience", self.patience),
            ("max-vectors", self.max_vectors),
            ("depth", self.depth),
        ];
        if let Some((name, _)) = counts.iter().find(|(_, value)| *value == Some(0)) {
            return Err(Error::new(format!("`{name}` is 0"), "give 1 or more, or leave it out"));
        }
        if let Some(share) = self.token_labels.filter(|share| !(0.0..=1.0).contains(share)) {
            return Err(Error::new(
                format!("`token-labels` is {share}"),
                "give a share from 0 to 1, such as 0.01",
            ));
        }
        self.classifier()?;
        self.preset()?;
        let family = self.family();
        let pretrained = (family == Family::Pretrained).then(|| Pretrained::new(self)).transpose()?;
        if let Some((key, _)) = self.network_settings().find(|(key, is_given)| *is_given && !family.has(key))
        {
            return Err(family.refusal(key));
        }
        let recipe = (family != Family::Sparse).then(|| Recipe::new(self, pretrained)).transpose()?;
        if !self.features.is_empty() && recipe.as_ref().is_some_and(|recipe| recipe.blend == 0.0) {
            return Err(Error::new(
                "`features` are read by the sparse model, and `blend` is 0",
                "give --blend a share such as 0.5",
            ));
        }
        Ok(recipe)
    }

    /// What a model records: no path of the machine that trained it, and nothing that it does not depend on.
    pub(crate) fn describe(&self, recipe: Option<&Recipe>) -> serde_json::Value {
        let mut described = serde_json::json!({
            "encoder": self.shown_encoder(),
            "coupling": self.coupling(),
            "layers": self.layers,
            "aux": self.aux,
            "inputs": self.inputs,
            "group": self.group,
            "split": self.split.unwrap_or_default(),
            "sample": self.sample,
            "epochs": self.epochs,
            "seed": self.seed(),
        });
        for (name, pairs) in
            [("tie", &self.tie), ("neutral", &self.neutral)].into_iter().filter(|own| !own.1.is_empty())
        {
            described[name] = serde_json::json!(pairs);
        }
        if !self.features.is_empty() {
            described["features"] = self.features.clone().into();
        }
        self.token_labels.into_iter().for_each(|share| described["token-labels"] = share.into());
        for (name, value) in serde_json::json!(recipe).as_object().into_iter().flatten() {
            if self.family().has(name) {
                described[name] = value.clone();
            }
        }
        if let Some(Pretrained { tune, depth, .. }) = recipe.and_then(|recipe| recipe.pretrained.as_ref()) {
            (described["tune"], described["depth"]) = (serde_json::json!(tune), serde_json::json!(depth));
        }
        described
    }
}
