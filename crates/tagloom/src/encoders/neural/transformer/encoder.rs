//! A pretrained encoder as a model holds it: by name or bundled, and loaded when it is first used.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tagloom_corpus::{Place, Word};
use tagloom_nn::{Architecture, ForwardCtx, Parameters, Sublayer, Tensor, Transformer, Tuning, Windows};

use super::archive::Archive;
use super::config::{self, Config};
use super::hub::{Repository, is_commit};
use super::pieces::Cutter;
use super::sources::Sources;
use crate::encoders::neural::PretrainedInfo;
use crate::io::{Damage, TensorReader, TensorWriter, require};
use crate::settings::{Location, PretrainedName, is_plain};
use crate::{Error, Result};

const PIECES: &str = "embeddings.word_embeddings.weight";
const POSITIONS: &str = "embeddings.position_embeddings.weight";
const TYPES: &str = "embeddings.token_type_embeddings.weight";
const BUNDLED_FILES: [&str; 3] = ["config", "tokenizer", "weights"];
const MOST_GROUPS: usize = 16;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct EncoderHeader {
    /// Its repository, or the name of its folder.
    name: String,
    /// `None` for a folder.
    commit: Option<String>,
    is_bundled: bool,
    architecture: Architecture,
    /// A word's vector has the mean of each of these runs of hidden states, of which 0 is the embeddings.
    groups: Vec<Range<usize>>,
}

pub(crate) struct PretrainedEncoder {
    header: EncoderHeader,
    /// The content of [`BUNDLED_FILES`].
    bundle: Option<[Bytes; 3]>,
    loaded: OnceLock<Arc<Loaded>>,
}

struct Loaded {
    sources: Sources,
    cutter: Cutter,
    /// `[positions, width]`, with the embedding of the first type of segment added.
    positions: Vec<f32>,
    transformer: Transformer,
    /// The names of the tensors that it needs.
    used: Vec<String>,
}

impl std::fmt::Debug for PretrainedEncoder {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.header.fmt(out)
    }
}

/// The hidden states of `layers`, in up to three runs of about equal length.
fn groups(layers: usize) -> Vec<Range<usize>> {
    let count = (layers + 1).min(3);
    (0..count).map(|group| group * (layers + 1) / count..(group + 1) * (layers + 1) / count).collect()
}

/// The factors and biases of `sublayer`. Their names are added to `used`.
fn read(
    config: &Config,
    weights: &Archive,
    sublayer: Sublayer,
    [inputs, outputs]: [usize; 2],
    used: &mut Vec<String>,
) -> Result<[Vec<f32>; 2]> {
    let (modules, mut both) = (config.modules(sublayer), [Vec::new(), Vec::new()]);
    for module in &modules {
        for (values, (kind, width)) in both.iter_mut().zip([("weight", inputs), ("bias", 1)]) {
            let name = format!("{module}.{kind}");
            values.append(&mut weights.rows(&name, 0..outputs / modules.len(), width)?);
            used.push(name);
        }
    }
    Ok(both)
}

impl Loaded {
    fn new(sources: Sources, layers: Option<usize>) -> Result<(Self, Architecture)> {
        let (config, weights) = (Config::parse(&sources.config, &sources.place)?, &sources.weights);
        let (width, pretrained) = (config.architecture.width, config.architecture.layers);
        let architecture = Architecture { layers: layers.unwrap_or(pretrained), ..config.architecture };
        if architecture.layers > pretrained {
            let cause =
                format!("`depth` is {}, and the encoder has {pretrained} layers", architecture.layers);
            return Err(sources.place.error(cause, "give a smaller one, or leave it out").into());
        }
        let cutter = Cutter::new(&sources.tokenizer, config.positions.len(), &sources.place)?;
        let mut positions = weights.rows(POSITIONS, config.positions.clone(), width)?;
        let mut used = vec![PIECES.to_owned(), POSITIONS.to_owned()];
        if !config.is_distilled {
            let first_type = weights.rows(TYPES, 0..1, width)?;
            positions.iter_mut().zip(first_type.iter().cycle()).for_each(|(value, added)| *value += added);
            used.push(TYPES.into());
        }
        let transformer = Transformer::new(architecture, |sublayer, shape| {
            read(&config, weights, sublayer, shape, &mut used)
        })?;
        Ok((Self { sources, cutter, positions, transformer, used }, architecture))
    }

    fn bundle(&self) -> Result<[Bytes; 3]> {
        let Sources { config, tokenizer, weights, .. } = &self.sources;
        Ok([config.clone(), tokenizer.clone(), weights.extract(&self.used)?])
    }
}

impl PretrainedEncoder {
    /// Fetches and loads the first `layers` of an encoder. One from a folder is always bundled, since a path
    /// would not say which weights a model was trained on.
    pub(crate) fn open(name: &PretrainedName, layers: Option<usize>, bundles: bool) -> Result<Self> {
        let (sources, shown, commit) = match &name.location {
            Location::Folder(folder) => (Sources::in_folder(folder)?, &name.recorded, None),
            Location::Hub { repository, revision } => {
                let commit = Repository::new(repository).commit(revision)?;
                (Sources::on_hub(repository, &commit)?, repository, Some(commit))
            }
        };
        let (loaded, architecture) = Loaded::new(sources, layers.or(name.layers))?;
        let (is_bundled, groups) = (bundles || commit.is_none(), groups(architecture.layers));
        let header = EncoderHeader { name: shown.clone(), commit, is_bundled, architecture, groups };
        let bundle = is_bundled.then(|| loaded.bundle()).transpose()?;
        Ok(Self { header, bundle, loaded: Arc::new(loaded).into() })
    }

    /// The same encoder, with its files.
    pub(crate) fn bundled(&self) -> Result<Self> {
        let (loaded, header) = (self.loaded()?, EncoderHeader { is_bundled: true, ..self.header.clone() });
        Ok(Self { header, bundle: Some(loaded.bundle()?), loaded: loaded.into() })
    }

    /// Fetches and loads it now.
    pub(crate) fn load(&self) -> Result<()> {
        self.loaded().map(drop)
    }

    /// No lock is held while it loads: that runs on rayon's threads, which could meanwhile come back for the encoder.
    fn loaded(&self) -> Result<Arc<Loaded>> {
        if let Some(loaded) = self.loaded.get() {
            return Ok(loaded.clone());
        }
        let EncoderHeader { name, commit, architecture, .. } = &self.header;
        let place = Place::file(tagloom_corpus::printable(name));
        let sources = match self.bundle.clone() {
            Some([config, tokenizer, weights]) => Sources {
                config,
                tokenizer,
                weights: Archive::of_bytes(weights, place.clone())?,
                place: place.clone(),
            },
            None => Sources::on_hub(name, commit.as_deref().unwrap_or_default())?,
        };
        let (new, found) = Loaded::new(sources, Some(architecture.layers))?;
        if found != *architecture {
            let cause = "this is not the encoder that the model was trained on";
            return Err(place.error(cause, "remove it from the Hugging Face cache, or train again").into());
        }
        Ok(self.loaded.get_or_init(|| Arc::new(new)).clone())
    }

    pub(crate) fn architecture(&self) -> Architecture {
        self.header.architecture
    }

    /// The width of a word's vector.
    pub(crate) fn width(&self) -> usize {
        self.header.groups.len() * self.header.architecture.width
    }

    /// Gives what full tuning trains its pretrained values.
    pub(crate) fn start(&self, parameters: &Parameters) -> Result<()> {
        let loaded = self.loaded()?;
        let Loaded { sources, transformer, .. } = loaded.as_ref();
        let config = Config::parse(&sources.config, &sources.place)?;
        transformer.load_pretrained(parameters, |sublayer, shape| {
            read(&config, &sources.weights, sublayer, shape, &mut Vec::new())
        })
    }

    /// `[tokens, width]`, once or from each set of adapters.
    pub(crate) fn words(
        &self,
        ctx: &mut ForwardCtx,
        tuning: Tuning,
        sentences: &[&[Word]],
    ) -> Result<Vec<Tensor>> {
        let (loaded, width) = (self.loaded()?, self.header.architecture.width);
        let (pieces, mut rows) = (loaded.cutter.cut(sentences)?, IndexMap::new());
        let mut embedded = Vec::with_capacity(pieces.numbers.len() * width);
        for (&piece, position) in
            pieces.numbers.iter().zip(pieces.lengths.iter().flat_map(|&length| 0..length))
        {
            if !rows.contains_key(&piece) {
                rows.insert(
                    piece,
                    loaded.sources.weights.rows(PIECES, piece as usize..piece as usize + 1, width)?,
                );
            }
            embedded
                .extend(rows[&piece].iter().zip(&loaded.positions[position * width..]).map(|(a, b)| a + b));
        }
        let windows = Windows {
            embeddings: embedded,
            lengths: pieces.lengths,
            word_ids: pieces.owners,
            words: pieces.words,
        };
        loaded.transformer.word_vectors(ctx, tuning, &windows, &self.header.groups).map_err(Error::from)
    }

    pub(crate) fn info(&self) -> PretrainedInfo {
        let EncoderHeader { name, commit, is_bundled, architecture, .. } = &self.header;
        PretrainedInfo {
            name: name.clone(),
            revision: commit.clone(),
            bundled: *is_bundled,
            layers: architecture.layers,
        }
    }

    pub(crate) fn pack<'a>(&'a self, prefix: &str, tensors: &mut TensorWriter<'a>) -> EncoderHeader {
        for (file, bytes) in BUNDLED_FILES.iter().zip(self.bundle.iter().flatten()) {
            tensors.add_bytes::<u8>(format!("{prefix}.{file}"), bytes);
        }
        self.header.clone()
    }

    pub(crate) fn unpack(
        prefix: &str,
        header: EncoderHeader,
        tensors: &TensorReader,
    ) -> std::result::Result<Self, Damage> {
        let EncoderHeader { name, commit, is_bundled, architecture, groups } = &header;
        let is_sound = config::is_sound(*architecture)
            && (*is_bundled || (is_plain(name, 2) && commit.as_deref().is_some_and(is_commit)))
            && (1..=MOST_GROUPS).contains(&groups.len())
            && groups.iter().all(|group| !group.is_empty() && group.end <= architecture.layers + 1);
        require(is_sound, "encoder's sizes")?;
        let [config, tokenizer, weights] =
            BUNDLED_FILES.map(|file| tensors.get_bytes::<u8>(&format!("{prefix}.{file}")));
        let bundle = if *is_bundled { Some([config?, tokenizer?, weights?]) } else { None };
        Ok(Self { header, bundle, loaded: OnceLock::new() })
    }
}

#[cfg(test)]
mod tests {
    use std::path::{Path, PathBuf};

    use tagloom_nn::values;

    use super::*;

    fn fixtures() -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/encoders")
    }

    /// With each hidden state in a group of its own.
    fn open(name: &str) -> PretrainedEncoder {
        let folder = fixtures().join(name);
        let names =
            PretrainedName::list(folder.to_str().filter(|_| folder.is_dir()).unwrap_or(name)).unwrap();
        let mut encoder = PretrainedEncoder::open(&names[0], None, false).unwrap();
        encoder.header.groups = (0..=encoder.architecture().layers).map(|layer| layer..layer + 1).collect();
        encoder
    }

    fn vectors(encoder: &PretrainedEncoder, sentences: &[&[Word]]) -> Vec<f32> {
        let vectors =
            encoder.words(&mut ForwardCtx::inference(&Parameters::default()), Tuning::Frozen, sentences);
        values(&vectors.unwrap()[0]).unwrap().to_vec()
    }

    /// `tests/encoders/README.md` says how to check real models too.
    #[test]
    fn hidden_states_are_those_of_the_transformers_library() {
        #[derive(Deserialize)]
        struct Case {
            words: Vec<Word>,
            states: Vec<f32>,
        }
        let file = std::env::var_os("TAGLOOM_STATES").map_or(fixtures().join("states.json"), PathBuf::from);
        let all: IndexMap<String, Vec<Case>> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        assert!(!all.is_empty());
        for (name, cases) in all {
            let found = vectors(&open(&name), &Vec::from_iter(cases.iter().map(|case| &case.words[..])));
            let wanted: Vec<f32> = cases.into_iter().flat_map(|case| case.states).collect();
            let error = found.iter().zip(&wanted).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
            println!("{name}: {error:e}");
            assert!(found.len() == wanted.len() && error < 1e-4, "{name}: {error}");
        }
    }

    #[test]
    fn every_word_gets_a_vector_of_its_own_pieces_at_any_length() {
        for name in ["bert", "distilbert", "roberta", "xlm-roberta"] {
            let (encoder, long) = (open(name), "ab-".repeat(300));
            let odd = ["\u{200b}", "", &long, "[SEP]", "</s>", "\u{fffd}", "Velm"].map(Word::from);
            let sentence: Vec<Word> = odd.iter().cycle().take(100).cloned().collect();
            let found = vectors(&encoder, &[&sentence]);
            assert_eq!(found.len(), sentence.len() * encoder.width());
            let is_vector =
                |own: &[f32]| own.iter().all(|x| x.is_finite()) && own.iter().any(|x| x.abs() > 0.01);
            assert!(found.chunks_exact(encoder.width()).all(is_vector), "{name}");
            let with_others = vectors(&encoder, &[&odd, &sentence]);
            assert_eq!(with_others[odd.len() * encoder.width()..], found, "{name}");
        }
    }
}
