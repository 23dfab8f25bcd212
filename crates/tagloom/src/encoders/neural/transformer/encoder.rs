//! A pretrained encoder as a model holds it: by name or bundled, and loaded when it is first used.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use tagloom_corpus::{Place, Word, printable};
use tagloom_nn::{Architecture, ForwardCtx, Parameters, Tensor, Tuning};

use super::config;
use super::hub::{Repository, is_commit};
use super::loaded::LoadedEncoder;
use super::sources::{Bundle, Sources};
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
    architecture: Architecture,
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

impl PretrainedEncoder {
    /// Fetches and loads the first `layers` of an encoder. One from a folder is bundled whatever `bundles` says, since a
    /// path would not say which weights a model was trained on.
    pub(crate) fn open(name: &PretrainedName, layers: Option<usize>, bundles: bool) -> Result<Self> {
        let (sources, recorded_name, commit) = match &name.location {
            Location::Folder(folder) => (Sources::in_folder(folder)?, &name.recorded, None),
            Location::Hub { repository, revision } => {
                let commit = Repository::new(repository).commit(revision)?;
                (Sources::on_hub(repository, &commit)?, repository, Some(commit))
            }
        };
        let loaded = LoadedEncoder::new(sources, layers.or(name.layers))?;
        let header = EncoderHeader {
            name: recorded_name.clone(),
            is_bundled: bundles || commit.is_none(),
            commit,
            architecture: loaded.architecture,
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
    fn loaded(&self) -> Result<Arc<LoadedEncoder>> {
        if let Some(loaded) = self.loaded.get() {
            return Ok(loaded.clone());
        }
        let EncoderHeader { name, commit, architecture, .. } = &self.header;
        let place = Place::file(printable(name));
        let sources = match &self.bundle {
            Some(bundle) => Sources::in_bundle(bundle, place.clone())?,
            None => Sources::on_hub(name, commit.as_deref().unwrap_or_default())?,
        };
        let loaded = LoadedEncoder::new(sources, Some(architecture.layers))?;
        if loaded.architecture != *architecture {
            let cause = "this is not the encoder that the model was trained on";
            return Err(place.error(cause, "remove it from the Hugging Face cache, or train again").into());
        }
        Ok(self.loaded.get_or_init(|| Arc::new(loaded)).clone())
    }

    pub(crate) fn architecture(&self) -> Architecture {
        self.header.architecture
    }

    /// The width of a word's vector.
    pub(super) fn width(&self) -> usize {
        self.header.groups.len() * self.header.architecture.width
    }

    /// Gives the `parameters` that full tuning trains their pretrained values.
    pub(super) fn copy_weights_to(&self, parameters: &Parameters) -> Result<()> {
        self.loaded()?.copy_weights_to(parameters)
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
        let EncoderHeader { name, commit, is_bundled, architecture, groups } = &header;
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

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::{Path, PathBuf};

    use indexmap::IndexMap;
    use tagloom_nn::values;

    use super::*;
    use crate::encoders::neural::transformer::families::FAMILIES;

    /// A sentence, with the hidden states that the `transformers` library gives for its words.
    #[derive(Deserialize)]
    struct Reference {
        words: Vec<Word>,
        states: Vec<f32>,
    }

    fn fixtures() -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/encoders")
    }

    /// The names of the folders of the tiny models.
    fn tiny_models() -> Vec<String> {
        let entries = fs::read_dir(fixtures()).unwrap().map(|entry| entry.unwrap());
        let folders = entries.filter(|entry| entry.path().join("config.json").is_file());
        folders.map(|entry| entry.file_name().into_string().unwrap()).collect()
    }

    /// By the name of their model.
    fn references(file: &Path) -> IndexMap<String, Vec<Reference>> {
        serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
    }

    /// A tiny model or a real one, with each hidden state in a group by itself.
    fn open(name: &str) -> PretrainedEncoder {
        let folder = fixtures().join(name);
        let names =
            PretrainedName::list(folder.to_str().filter(|_| folder.is_dir()).unwrap_or(name)).unwrap();
        let mut encoder = PretrainedEncoder::open(&names[0], None, false).unwrap();
        encoder.header.groups = (0..=encoder.architecture().layers).map(|layer| layer..layer + 1).collect();
        encoder
    }

    fn vectors(encoder: &PretrainedEncoder, sentences: &[&[Word]]) -> Vec<f32> {
        let vectors = encoder.word_vectors(
            &mut ForwardCtx::inference(&Parameters::default()),
            Tuning::Frozen,
            sentences,
        );
        values(&vectors.unwrap()[0]).unwrap().to_vec()
    }

    #[test]
    fn hidden_states_are_divided_into_up_to_three_groups() {
        assert_eq!(group_states(1), [0..1, 1..2]);
        assert_eq!(group_states(6), [0..2, 2..4, 4..7]);
        assert_eq!(group_states(12), [0..4, 4..8, 8..13]);
    }

    #[test]
    fn every_family_has_a_tiny_model_and_every_tiny_model_has_reference_states() {
        let references = references(&fixtures().join("states.json"));
        let mut covered = Vec::new();
        for name in tiny_models() {
            assert!(references.contains_key(&name), "states.json lacks {name}; run tests/encoders/make.py");
            covered.push(Sources::in_folder(&fixtures().join(name)).unwrap().config.family.names());
        }
        for names in FAMILIES.iter().map(|family| family.names()) {
            assert!(covered.contains(&names), "{names:?} has no tiny model; see tests/encoders/README.md");
        }
    }

    /// `tests/encoders/README.md` says how to check real models too.
    #[test]
    fn hidden_states_are_those_of_the_transformers_library() {
        let file = std::env::var_os("TAGLOOM_STATES").map_or(fixtures().join("states.json"), PathBuf::from);
        let references = references(&file);
        assert!(!references.is_empty());
        for (name, sentences) in references {
            let found =
                vectors(&open(&name), &Vec::from_iter(sentences.iter().map(|sentence| &sentence.words[..])));
            let wanted: Vec<f32> = sentences.into_iter().flat_map(|sentence| sentence.states).collect();
            let error = found.iter().zip(&wanted).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
            println!("{name}: {error:e}");
            assert!(found.len() == wanted.len() && error < 1e-4, "{name}: {error}");
        }
    }

    #[test]
    fn every_word_gets_a_vector_at_any_length_and_in_any_batch() {
        let long = "ab-".repeat(300);
        let odd = ["\u{200b}", "", &long, "[SEP]", "</s>", "\u{fffd}", "Velm"].map(Word::from);
        let sentence: Vec<Word> = odd.iter().cycle().take(100).cloned().collect();
        for name in tiny_models() {
            let encoder = open(&name);
            let found = vectors(&encoder, &[&sentence]);
            assert_eq!(found.len(), sentence.len() * encoder.width());
            let is_sound = |vector: &[f32]| {
                vector.iter().all(|x| x.is_finite()) && vector.iter().any(|x| x.abs() > 0.01)
            };
            assert!(found.chunks_exact(encoder.width()).all(is_sound), "{name}");
            let with_others = vectors(&encoder, &[&odd, &sentence]);
            assert_eq!(with_others[odd.len() * encoder.width()..], found, "{name}");
        }
    }
}
