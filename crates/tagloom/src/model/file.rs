//! The model file: safetensors with a JSON header. `docs/models.md` describes it.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tagloom_corpus::{Place, Tokeniser, Word, limits};
use tagloom_crf::{Crf, Pruning, Transitions};

use super::{
    Calibration, Component, Head, Learnt, Lengths, MAX_TAGS, MAX_TYPES, Model, Report, sentence_layers,
};
use crate::neural::{Networks, NetworksHeader};
use crate::sparse::{FEATURES_VERSION, Featuriser, Gazetteer, Member, Vocabulary, Weights};
use crate::tensors::{FileKind, Packer, Unpacker, Unsound, read_file, require};
use crate::{Coupling, Error, Result};

/// What an earlier format lacks has a default that keeps its answers.
pub(crate) const FORMAT_VERSION: u64 = 6;
const TOKENISER_VERSION: u64 = 2;
const MODEL: FileKind = FileKind {
    key: "tagloom",
    name: "model",
    command: "train --out",
    versions: &[("format", FORMAT_VERSION), ("features", FEATURES_VERSION), ("tokeniser", TOKENISER_VERSION)],
};

/// No trained score comes near this, and sums of such scores stay finite.
const LARGEST_SCORE: f64 = 1e6;

#[derive(Serialize, Deserialize)]
struct Header {
    format_version: u64,
    features_version: u64,
    tokeniser_version: u64,
    heads: Vec<Head>,
    calibrations: Vec<Calibration>,
    /// The first pass, then the second.
    components: Vec<ComponentHeader>,
    inputs: Vec<Word>,
    columns: Vec<Word>,
    report: Report,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    networks: Option<NetworksHeader>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    members: Vec<Member>,
    #[serde(default)]
    lengths: Option<Lengths>,
    /// The bytes of the gazetteer's longest phrase, which its hashes do not show.
    #[serde(default)]
    longest_phrase: usize,
    /// See [`Learnt::unlisted_features`].
    #[serde(default)]
    unlisted_features: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct ComponentHeader {
    encoder: EncoderName,
    coupling: Coupling,
    heads: Vec<usize>,
    /// What the networks' scores are multiplied by, before they are added to the sparse ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    network_share: Option<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum EncoderName {
    Sparse,
}

impl Model {
    /// Reads and checks a model. No code in the file is run.
    pub fn load(path: &Path) -> Result<Self> {
        MODEL.open(&read_file(path)?, &Place::file(path.display()), true, Self::unpack)
    }

    /// The model in `bytes`. Without `verifies_checksum`, a fuzzer can reach the checks behind it.
    pub fn from_bytes(bytes: &[u8], place: &Place, verifies_checksum: bool) -> Result<Self> {
        MODEL.open(&Bytes::copy_from_slice(bytes), place, verifies_checksum, Self::unpack)
    }

    /// Replaces `path` atomically.
    pub fn save(&self, path: &Path) -> Result<()> {
        let (tensors, header) = self.pack()?;
        tensors.save(MODEL, &header, path)
    }

    /// What [`Model::save`] writes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let ((tensors, header), mut bytes) = (self.pack()?, Vec::new());
        tensors.write(MODEL, &header, &mut bytes).map_err(|error| Place::default().cannot_read(error))?;
        Ok(bytes)
    }

    fn pack(&self) -> Result<(Packer<'_>, Header)> {
        let mut tensors = Packer::default();
        tensors.add("features".into(), self.featuriser.vocabulary.keys());
        tensors.add("sentences".into(), self.learnt.fingerprints());
        tensors.add("gazetteer".into(), self.featuriser.gazetteer.to_lines().as_bytes());
        let tokeniser = serde_json::to_vec(&self.tokeniser);
        tensors.add(
            "tokeniser".into(),
            &tokeniser.map_err(|error| Error::new(error.to_string(), "train again"))?,
        );
        let mut components = Vec::new();
        for (index, Component { heads, weights, networks, crf }) in
            [&self.first_pass].into_iter().chain(&self.second_pass).enumerate()
        {
            for (layer, (weights, transitions)) in weights.iter().zip(crf.transitions()).enumerate() {
                weights.pack(&format!("{index}.{layer}"), &mut tensors);
                tensors.add(format!("{index}.{layer}.transitions"), transitions.scores());
            }
            crf.coupling_matrices()
                .enumerate()
                .for_each(|(pair, matrix)| tensors.add(format!("{index}.pair{pair}"), matrix));
            components.push(ComponentHeader {
                encoder: EncoderName::Sparse,
                coupling: Coupling::from_crf(crf.coupling()),
                heads: heads.clone(),
                network_share: networks.as_ref().map(|(_, share)| *share),
            });
        }
        let header = Header {
            format_version: FORMAT_VERSION,
            features_version: FEATURES_VERSION,
            tokeniser_version: TOKENISER_VERSION,
            heads: self.heads.clone(),
            calibrations: self.calibrations.clone(),
            components,
            inputs: self.featuriser.inputs.clone(),
            columns: self.columns.clone(),
            report: self.report.clone(),
            members: self.featuriser.members.clone(),
            lengths: self.lengths,
            longest_phrase: self.featuriser.gazetteer.longest(),
            unlisted_features: self.learnt.unlisted_features,
            networks: self.first_pass.networks().map(|networks| networks.pack(&mut tensors)).transpose()?,
        };
        Ok((tensors, header))
    }

    fn unpack(header: Header, tensors: &Unpacker) -> std::result::Result<Self, Unsound> {
        let Header {
            heads,
            calibrations,
            components,
            inputs,
            columns,
            report,
            networks,
            members,
            lengths,
            longest_phrase,
            unlisted_features,
            format_version,
            ..
        } = header;
        let is_sound = |head: &Head| {
            (1..=if head.is_span { MAX_TYPES } else { MAX_TAGS }).contains(&head.labels.len())
                && head.labels.is_sorted_by(|a, b| a < b)
                && (0.0..=1.0).contains(&head.inside_weight)
                && head.added.len() < head.labels.len()
                && head.background.as_ref().is_none_or(|tag| !head.is_span && head.label_index(tag).is_some())
        };
        require((1..=limits::LAYERS).contains(&heads.len()) && heads.iter().all(is_sound), "labels")?;
        require(
            super::by_layer(&heads).all(|heads| match heads {
                [own] => own.class.is_some() || !own.is_of_sentence(),
                [own, hidden] if own.class.is_some() => hidden.is_span && hidden.is_of_sentence(),
                _ => heads.iter().all(|head| head.is_span && !head.is_of_sentence()),
            }),
            "layers",
        )?;

        let witnesses: usize = sentence_layers(&heads).map(|layer| layer.witnesses.len()).sum();
        require(
            witnesses == heads.iter().filter(|head| head.witness.is_some()).count()
                && sentence_layers(&heads)
                    .all(|layer| layer.is_sound() && (layer.classifier().is_crf() || networks.is_some()))
                && calibrations.iter().filter_map(|own| own.balance).all(super::Balance::is_sound),
            "sentence layers",
        )?;
        require(calibrations.len() == heads.len() && report.candidates.len() == heads.len(), "calibrations")?;
        let (first, second) = components.split_first().ok_or("it has no component")?;
        let is_one_head =
            |component: &ComponentHeader| matches!(component.heads[..], [head] if head < heads.len());
        require(
            first.heads.iter().copied().eq(0..heads.len()) && second.iter().all(is_one_head),
            "components",
        )?;

        require(
            components.iter().all(|component| component.network_share.is_some() == networks.is_some()),
            "networks",
        )?;
        let networks =
            networks.map(|header| Networks::unpack(header, &heads, tensors).map(Arc::new)).transpose()?;
        // An old model keeps its answers.
        let pruning = if format_version < 5 { Pruning::CAUTIOUS } else { Pruning::DEFAULT };
        let mut components = components.iter().enumerate().map(|(index, component)| {
            unpack_component(index, component, pruning, &heads, networks.clone(), tensors)
        });
        let first_pass = components.next().ok_or("it has no component")??;
        let second_pass = components.collect::<std::result::Result<_, _>>()?;
        let gazetteer = Gazetteer::from_lines(
            &String::from_utf8(tensors.get("gazetteer")?).map_err(|error| error.to_string())?,
            longest_phrase,
        );
        let tokeniser: Tokeniser =
            serde_json::from_slice(&tensors.get::<u8>("tokeniser")?).map_err(|error| error.to_string())?;
        let (vocabulary, has_bag) =
            (Vocabulary::from_keys(tensors.get("features")?), heads.iter().any(|head| head.class.is_some()));
        let learnt = match format_version {
            ..6 => Learnt::new(Vec::new(), Some(vocabulary.len())),
            _ => Learnt::new(tensors.get("sentences")?, unlisted_features),
        };
        require(lengths.is_none_or(Lengths::is_sound), "lengths")?;
        let featuriser = Featuriser { vocabulary, inputs, gazetteer, members, has_bag };
        Ok(Self {
            heads,
            calibrations,
            featuriser,
            first_pass,
            second_pass,
            tokeniser,
            columns,
            lengths,
            learnt,
            report,
            format_version,
        })
    }
}

fn unpack_component(
    index: usize,
    header: &ComponentHeader,
    pruning: Pruning,
    heads: &[Head],
    networks: Option<Arc<Networks>>,
    tensors: &Unpacker,
) -> std::result::Result<Component, Unsound> {
    require(header.network_share.is_none_or(|share| (0.0..=1.0).contains(&share)), "networks")?;
    let is_score = |score: f64| score.abs() < LARGEST_SCORE;
    let (mut weights, mut transitions) = (Vec::new(), Vec::new());
    for (layer, head) in header.heads.iter().map(|&head| &heads[head]).enumerate() {
        weights.push(Weights::unpack(&format!("{index}.{layer}"), head, tensors)?);

        let scores: Vec<f64> = tensors.get(&format!("{index}.{layer}.transitions"))?;
        require(scores.len() == Transitions::size(head.states()), "transitions")?;
        require(
            scores
                .iter()
                .zip(head.neutral_transitions())
                .all(|(&score, neutral)| if neutral == 0.0 { is_score(score) } else { score == neutral }),
            "transitions",
        )?;
        transitions.push(Transitions::new(head.states(), scores));
    }
    let (coupling, states) =
        (header.coupling.of_crf(), transitions.iter().map(Transitions::states).collect::<Vec<_>>());
    let mut pairs = Vec::new();
    for (pair, size) in Crf::coupling_matrix_sizes(coupling, &states).into_iter().enumerate() {
        let matrix: Vec<f64> = tensors.get(&format!("{index}.pair{pair}"))?;
        require(matrix.len() == size && matrix.iter().copied().all(is_score), "coupling matrices")?;
        pairs.push(matrix);
    }
    Ok(Component {
        heads: header.heads.clone(),
        weights,
        networks: networks.zip(header.network_share),
        crf: Crf::new(coupling, transitions, pairs).with_pruning(pruning),
    })
}
