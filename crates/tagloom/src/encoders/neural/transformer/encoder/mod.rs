//! A pretrained encoder as a model holds it: by name or bundled, and loaded when it is first used.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use tagloom_corpus::{Place, Word, printable};
use tagloom_nn::{Architecture, ForwardCtx, Quantisation, Tensor, Tuning};

use super::config;
use super::files::{Files, Origin};
use super::hub::{Repository, is_commit};
use super::loaded::LoadedEncoder;
use super::sources::{Bundle, Sources};
use super::tokenizer_files::Purpose;
use crate::Result;
use crate::encoders::neural::PretrainedInfo;
use crate::io::{Damage, TensorReader, TensorWriter, require};
use crate::settings::{Location, PretrainedName, is_plain};

/// How many groups of hidden states a model file may ask for.
const MAX_GROUPS: usize = 16;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct EncoderHeader {
    /// Its repository, or the name of its folder.
    name: String,
    /// `None` for a folder.
    commit: Option<String>,
    is_bundled: bool,
    /// The files that training looked for on the hub, and did without. Format 5 does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lacked: Option<BTreeSet<String>>,
    architecture: Architecture,
    /// Format 5 has none.
    #[serde(default)]
    quantisation: Quantisation,
    /// A word's vector has the mean of each of these ranges of hidden states, side by side. State 0 is the embeddings.
    groups: Vec<Range<usize>>,
}

/// One pretrained transformer, which gives each word of a sentence a vector.
pub(crate) struct PretrainedEncoder {
    header: EncoderHeader,
    bundle: Option<Bundle>,
    loaded: OnceLock<Arc<LoadedEncoder>>,
}

impl std::fmt::Debug for PretrainedEncoder {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.header.fmt(out)
    }
}

/// Divides the hidden states of an encoder with so many `layers` into up to three ranges of about equal length.
fn group_states(layers: usize) -> Vec<Range<usize>> {
    let states = layers + 1;
    let groups = states.min(3);
    (0..groups).map(|group| group * states / groups..(group + 1) * states / groups).collect()
}

/// Does the `work` of loading an encoder at a `commit` of its `repository`. If that fails, the cache may hold a proxy's
/// page or a false record of an absent file, so it is tried once more, with each file checked against the hub.
fn from_hub<T>(repository: Repository, commit: &str, work: impl Fn(Origin) -> Result<T>) -> Result<T> {
    work(Origin::Hub(&repository, commit)).or_else(|error| match repository.checking_cache() {
        Some(repository) => work(Origin::Hub(&repository, commit)).map_err(|_| error),
        None => Err(error),
    })
}

impl PretrainedEncoder {
    /// Fetches and loads the first `layers` of an encoder. One from a folder is bundled whatever `bundles` says, since a
    /// path would not say which weights a model was trained on.
    pub(crate) fn open(
        name: &PretrainedName,
        layers: Option<usize>,
        quantisation: Quantisation,
        bundles: bool,
    ) -> Result<Self> {
        let load = |origin: Origin| {
            let files = Files::new(origin, None);
            let loaded =
                LoadedEncoder::new(Sources::in_files(&files, Purpose::NewModel)?, layers, quantisation)?;
            Ok((loaded, files.missed.into_inner()))
        };
        let ((loaded, lacked), recorded_name, commit) = match &name.location {
            Location::Folder(folder) => (load(Origin::Folder(folder))?, &name.recorded, None),
            Location::Hub { repository: name, revision } => {
                let repository = Repository::new(name);
                let commit = repository.commit(revision)?;
                (from_hub(repository, &commit, load)?, name, Some(commit))
            }
        };
        let header = EncoderHeader {
            name: recorded_name.clone(),
            is_bundled: bundles || commit.is_none(),
            lacked: commit.is_some().then_some(lacked),
            commit,
            architecture: loaded.architecture,
            quantisation,
            groups: group_states(loaded.architecture.layers),
        };
        let bundle = header.is_bundled.then(|| loaded.bundle()).transpose()?;
        Ok(Self { header, bundle, loaded: Arc::new(loaded).into() })
    }

    /// The same encoder, with its files.
    pub(super) fn bundled(&self) -> Result<Self> {
        let loaded = self.loaded()?;
        let header = EncoderHeader { is_bundled: true, ..self.header.clone() };
        Ok(Self { header, bundle: Some(loaded.bundle()?), loaded: loaded.into() })
    }

    /// Fetches and loads it now.
    pub(super) fn load(&self) -> Result<()> {
        self.loaded().map(drop)
    }

    /// No lock is held while it loads, so two threads may both load it. Loading runs on rayon's threads, and one that
    /// waits there may take up another task that needs this encoder; with a lock, that would be a deadlock.
    pub(super) fn loaded(&self) -> Result<Arc<LoadedEncoder>> {
        if let Some(loaded) = self.loaded.get() {
            return Ok(loaded.clone());
        }
        let EncoderHeader { name, commit, lacked, architecture, quantisation, .. } = &self.header;
        let place = Place::file(printable(name));
        let load = |sources| LoadedEncoder::new(sources, Some(architecture.layers), *quantisation);
        let loaded = match &self.bundle {
            Some(bundle) => load(Sources::in_bundle(bundle, place.clone())?)?,
            None => from_hub(Repository::new(name), commit.as_deref().unwrap_or_default(), |origin| {
                load(Sources::in_files(&Files::new(origin, lacked.as_ref()), Purpose::TrainedModel)?)
            })?,
        };
        if loaded.architecture != *architecture {
            let cause = "this is not the encoder that the model was trained on";
            return Err(place.error(cause, "remove it from the Hugging Face cache, or train again").into());
        }
        Ok(self.loaded.get_or_init(|| Arc::new(loaded)).clone())
    }

    pub(crate) fn architecture(&self) -> Architecture {
        self.header.architecture
    }

    pub(crate) fn quantisation(&self) -> Quantisation {
        self.header.quantisation
    }

    /// The width of a word's vector.
    pub(super) fn width(&self) -> usize {
        self.header.groups.len() * self.header.architecture.width
    }

    pub(super) fn groups(&self) -> &[Range<usize>] {
        &self.header.groups
    }

    /// `[tokens, width]` for all `sentences`: one such matrix, or one for each set of adapters.
    pub(super) fn word_vectors(
        &self,
        ctx: &mut ForwardCtx,
        tuning: Tuning,
        sentences: &[&[Word]],
    ) -> Result<Vec<Tensor>> {
        self.loaded()?.word_vectors(ctx, tuning, sentences, &self.header.groups)
    }

    pub(super) fn info(&self) -> PretrainedInfo {
        let EncoderHeader { name, commit, is_bundled, architecture, .. } = &self.header;
        PretrainedInfo {
            name: name.clone(),
            revision: commit.clone(),
            bundled: *is_bundled,
            layers: architecture.layers,
            int8: self.quantisation() == Quantisation::Int8,
        }
    }

    pub(super) fn pack<'a>(&'a self, prefix: &str, tensors: &mut TensorWriter<'a>) -> EncoderHeader {
        if let Some(bundle) = &self.bundle {
            tensors.add_bytes::<u8>(format!("{prefix}.config"), &bundle.config_json);
            tensors.add_bytes::<u8>(format!("{prefix}.tokenizer"), &bundle.tokenizer_json);
            tensors.add_bytes::<u8>(format!("{prefix}.weights"), &bundle.weights);
        }
        self.header.clone()
    }

    /// Checks the header. The encoder's own files are checked when it is loaded.
    pub(super) fn unpack(
        prefix: &str,
        header: EncoderHeader,
        tensors: &TensorReader,
    ) -> std::result::Result<Self, Damage> {
        let EncoderHeader { name, commit, is_bundled, architecture, groups, .. } = &header;
        let is_sound = config::is_sound(*architecture)
            && (*is_bundled || (is_plain(name, 2) && commit.as_deref().is_some_and(is_commit)))
            && (1..=MAX_GROUPS).contains(&groups.len())
            && groups.iter().all(|group| !group.is_empty() && group.end <= architecture.layers + 1);
        require(is_sound, "encoder's sizes")?;
        let file = |name: &str| tensors.get_bytes::<u8>(&format!("{prefix}.{name}"));
        let bundle = if *is_bundled {
            Some(Bundle {
                config_json: file("config")?,
                tokenizer_json: file("tokenizer")?,
                weights: file("weights")?,
            })
        } else {
            None
        };
        Ok(Self { header, bundle, loaded: OnceLock::new() })
    }
}
