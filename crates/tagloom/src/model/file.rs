//! The model file: safetensors with a JSON header. `docs/models.md` describes it.
//!
//! A file may come from anywhere, so loading checks everything that tagging relies on and would otherwise panic over.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tagloom_corpus::{Place, Word};
use tagloom_crf::{Crf, Transitions};

use super::{Model, SeenSentences, Stage, TrainingReport};
use crate::decode::{Calibration, ClassWeights};
use crate::encoders::neural::{Networks, NetworksHeader};
use crate::encoders::sparse::{FEATURES_VERSION, Featuriser, Gazetteer, UserFeature, Vocabulary, Weights};
use crate::encoders::{Encoder, NetworkShare};
use crate::io::{Damage, FileKind, TensorReader, TensorWriter, read_file, require};
use crate::labels::{Head, MAX_HEADS, MAX_TAGS, MAX_TYPES, RecordLengths, by_layer, sentence_layers};
use crate::settings::Coupling;
use crate::{Error, Result};

/// The format that is written. What an earlier one lacks has a default that keeps its answers.
pub(crate) const FORMAT_VERSION: u64 = 6;
/// The first format that was released.
const OLDEST_FORMAT: u64 = 5;
const TOKENISER_VERSION: u64 = 2;
const MODEL: FileKind = FileKind {
    key: "tagloom",
    name: "model",
    command: "train --out",
    versions: &[
        ("format", OLDEST_FORMAT..=FORMAT_VERSION),
        ("features", 1..=FEATURES_VERSION),
        ("tokeniser", 1..=TOKENISER_VERSION),
    ],
};

/// No trained weight of a CRF comes near this, and sums of such weights stay finite.
const LARGEST_WEIGHT: f64 = 1e6;

/// The outcome of reading a part of a file.
type Checked<T> = std::result::Result<T, Damage>;

#[derive(Serialize, Deserialize)]
struct ModelHeader {
    format_version: u64,
    features_version: u64,
    tokeniser_version: u64,
    heads: Vec<Head>,
    calibrations: Vec<Calibration>,
    /// The first stage, and then the stacked ones.
    #[serde(rename = "components")]
    stages: Vec<StageHeader>,
    inputs: Vec<Word>,
    columns: Vec<Word>,
    report: TrainingReport,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    networks: Option<NetworksHeader>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", rename = "members")]
    user_features: Vec<UserFeature>,
    #[serde(default)]
    lengths: Option<RecordLengths>,
    /// The bytes of the gazetteer's longest phrase, which its hashes do not show.
    #[serde(default)]
    longest_phrase: usize,
    /// See [`SeenSentences::unlisted_features`].
    #[serde(default)]
    unlisted_features: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct StageHeader {
    coupling: Coupling,
    heads: Vec<usize>,
    /// What the networks' emissions are multiplied by, before they are added to the sparse ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    network_share: Option<f64>,
}

impl Model {
    /// Reads and checks a model. No code in the file is run.
    pub fn load(path: &Path) -> Result<Self> {
        MODEL.open(&read_file(path)?, &Place::file(path.display()), true, Self::unpack)
    }

    /// The model in `bytes`. Without `verifies_checksum`, a fuzzer can reach the checks behind it.
    pub fn from_bytes(bytes: &[u8], verifies_checksum: bool) -> Result<Self> {
        MODEL.open(&Bytes::copy_from_slice(bytes), &Place::default(), verifies_checksum, Self::unpack)
    }

    /// Replaces `path` atomically.
    pub fn save(&self, path: &Path) -> Result<()> {
        let (tensors, header) = self.pack()?;
        tensors.save(MODEL, &header, path)
    }

    /// What [`Model::save`] writes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (tensors, header) = self.pack()?;
        let mut bytes = Vec::new();
        tensors.write(MODEL, &header, &mut bytes).map_err(|error| Place::default().cannot_write(error))?;
        Ok(bytes)
    }

    fn pack(&self) -> Result<(TensorWriter<'_>, ModelHeader)> {
        let mut tensors = TensorWriter::default();
        tensors.add("features".into(), self.featuriser.vocabulary.keys());
        tensors.add("sentences".into(), self.seen.fingerprints());
        tensors.add("gazetteer".into(), self.featuriser.gazetteer.to_lines().as_bytes());
        let tokeniser = serde_json::to_vec(&self.tokeniser);
        tensors.add(
            "tokeniser".into(),
            &tokeniser.map_err(|error| Error::internal(error.to_string(), "train again"))?,
        );
        let header = ModelHeader {
            format_version: FORMAT_VERSION,
            features_version: FEATURES_VERSION,
            tokeniser_version: TOKENISER_VERSION,
            heads: self.heads.clone(),
            calibrations: self.calibrations.clone(),
            stages: self
                .stages()
                .enumerate()
                .map(|(index, stage)| pack_stage(index, stage, &mut tensors))
                .collect(),
            inputs: self.featuriser.inputs.clone(),
            columns: self.columns.clone(),
            report: self.report.clone(),
            networks: self.networks().map(|networks| networks.pack(&mut tensors)).transpose()?,
            user_features: self.featuriser.user_features.clone(),
            lengths: self.lengths,
            longest_phrase: self.featuriser.gazetteer.longest(),
            unlisted_features: self.seen.unlisted_features,
        };
        Ok((tensors, header))
    }

    fn unpack(header: ModelHeader, tensors: &TensorReader) -> Checked<Self> {
        check_heads(&header)?;
        check_stages(&header)?;
        let heads = header.heads;
        let networks = header
            .networks
            .map(|header| Networks::unpack(header, &heads, tensors).map(Arc::new))
            .transpose()?;
        let mut stages = (header.stages.iter().enumerate())
            .map(|(index, stage)| unpack_stage(index, stage, &heads, networks.clone(), tensors));
        let first_stage = stages.next().ok_or("it has no stage")??;
        let stacked_stages = stages.collect::<Checked<_>>()?;

        let phrases = String::from_utf8(tensors.get("gazetteer")?).map_err(|error| error.to_string())?;
        let featuriser = Featuriser {
            vocabulary: Vocabulary::from_keys(tensors.get("features")?),
            inputs: header.inputs,
            gazetteer: Gazetteer::from_lines(&phrases, header.longest_phrase),
            user_features: header.user_features,
            has_class_heads: heads.iter().any(Head::is_class),
        };
        let seen = match header.format_version {
            OLDEST_FORMAT => SeenSentences::new(Vec::new(), Some(featuriser.vocabulary.len())),
            _ => SeenSentences::new(tensors.get("sentences")?, header.unlisted_features),
        };
        require(header.lengths.is_none_or(RecordLengths::is_sound), "lengths")?;
        Ok(Self {
            heads,
            calibrations: header.calibrations,
            featuriser,
            first_stage,
            stacked_stages,
            tokeniser: serde_json::from_slice(&tensors.get::<u8>("tokeniser")?)
                .map_err(|error| error.to_string())?,
            columns: header.columns,
            lengths: header.lengths,
            seen,
            report: header.report,
            format_version: header.format_version,
        })
    }
}

/// Checks that the heads are such as training makes, and that each has a calibration.
fn check_heads(header: &ModelHeader) -> Checked<()> {
    let ModelHeader { heads, calibrations, .. } = header;
    let is_sound = |head: &Head| {
        (1..=if head.is_span() { MAX_TYPES } else { MAX_TAGS }).contains(&head.labels.len())
            && head.labels.is_sorted_by(|a, b| a < b)
            && (0.0..=1.0).contains(&head.inside_weight)
            && (head.added.len() < head.labels.len() || !head.original.is_empty())
            && head.added.len() + head.original.len() <= 4 * MAX_TAGS
            && head.dropped.len() <= head.labels.len()
            && head.background.as_ref().is_none_or(|tag| !head.is_span() && head.label_index(tag).is_some())
    };
    require((1..=MAX_HEADS).contains(&heads.len()) && heads.iter().all(is_sound), "labels")?;

    let is_layer = |heads: &[Head]| match heads {
        [only] => only.is_class() || !only.belongs_to_sentence_layer(),
        [class, evidence] if class.is_class() => evidence.is_span() && evidence.belongs_to_sentence_layer(),
        _ => heads.iter().all(|head| head.is_span() && !head.belongs_to_sentence_layer()),
    };
    require(by_layer(heads).all(is_layer), "layers")?;

    let evidence_heads: usize = sentence_layers(heads).map(|layer| layer.evidence_heads.len()).sum();
    require(
        evidence_heads == heads.iter().filter(|head| head.evidence.is_some()).count()
            && sentence_layers(heads)
                .all(|layer| layer.is_sound() && (layer.classifier().is_crf() || header.networks.is_some()))
            && calibrations
                .iter()
                .filter_map(|calibration| calibration.class_weights)
                .all(ClassWeights::is_sound),
        "sentence layers",
    )?;
    require(calibrations.len() == heads.len() && header.report.trials.len() == heads.len(), "calibrations")
}

/// Checks that the first stage has all heads and each other one has one, and that all or none have networks.
fn check_stages(header: &ModelHeader) -> Checked<()> {
    let heads = header.heads.len();
    let (first, stacked) = header.stages.split_first().ok_or("it has no stage")?;
    let has_one_head = |stage: &StageHeader| matches!(stage.heads[..], [head] if head < heads);
    require(first.heads.iter().copied().eq(0..heads) && stacked.iter().all(has_one_head), "stages")?;
    let has_share = |stage: &StageHeader| match stage.network_share {
        Some(share) => header.networks.is_some() && (0.0..=1.0).contains(&share),
        None => header.networks.is_none(),
    };
    require(header.stages.iter().all(has_share), "networks")
}

fn pack_stage<'a>(index: usize, stage: &'a Stage, tensors: &mut TensorWriter<'a>) -> StageHeader {
    let Stage { encoder, crf } = stage;
    for (layer, (weights, transitions)) in encoder.sparse.iter().zip(crf.transitions()).enumerate() {
        weights.pack(&format!("{index}.{layer}"), tensors);
        tensors.add(format!("{index}.{layer}.transitions"), transitions.scores());
    }
    for (pair, matrix) in crf.coupling_matrices().enumerate() {
        tensors.add(format!("{index}.pair{pair}"), matrix);
    }
    StageHeader {
        coupling: Coupling::from_crf(crf.coupling()),
        heads: encoder.heads.clone(),
        network_share: encoder.neural.as_ref().map(|neural| neural.share),
    }
}

fn unpack_stage(
    index: usize,
    header: &StageHeader,
    heads: &[Head],
    networks: Option<Arc<Networks>>,
    tensors: &TensorReader,
) -> Checked<Stage> {
    let is_weight = |weight: f64| weight.abs() < LARGEST_WEIGHT;
    let mut sparse = Vec::new();
    let mut transitions = Vec::new();
    for (layer, head) in header.heads.iter().map(|&head| &heads[head]).enumerate() {
        sparse.push(Weights::unpack(&format!("{index}.{layer}"), head, tensors)?);
        let weights: Vec<f64> = tensors.get(&format!("{index}.{layer}.transitions"))?;
        // A transition that is ill-formed must stay forbidden, and no other may be.
        let fits = |(&weight, neutral): (&f64, f64)| {
            if neutral == 0.0 { is_weight(weight) } else { weight == neutral }
        };
        require(
            weights.len() == Transitions::size(head.states())
                && weights.iter().zip(head.neutral_transitions()).all(fits),
            "transitions",
        )?;
        transitions.push(Transitions::new(head.states(), weights));
    }
    let coupling = header.coupling.of_crf();
    let states = Vec::from_iter(transitions.iter().map(Transitions::states));
    let mut coupling_matrices = Vec::new();
    for (pair, size) in Crf::coupling_matrix_sizes(coupling, &states).into_iter().enumerate() {
        let matrix: Vec<f64> = tensors.get(&format!("{index}.pair{pair}"))?;
        require(matrix.len() == size && matrix.iter().copied().all(is_weight), "coupling matrices")?;
        coupling_matrices.push(matrix);
    }
    let neural = networks.zip(header.network_share).map(|(networks, share)| NetworkShare { networks, share });
    Ok(Stage {
        encoder: Encoder { heads: header.heads.clone(), sparse, neural },
        crf: Crf::new(coupling, transitions, coupling_matrices),
    })
}
