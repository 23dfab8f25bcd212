//! A stage as a model file has it.

use std::fmt::Display;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tagloom_crf::{Crf, Transitions};

use super::{Segmenter, Stage};
use crate::encoders::neural::Networks;
use crate::encoders::sparse::{BoundaryFeaturiser, Vocabulary, Weights};
use crate::encoders::{Encoder, NetworkShare};
use crate::io::{Damage, TensorReader, TensorWriter, require};
use crate::labels::Head;
use crate::settings::Coupling;

/// No trained weight of a CRF comes near this, and sums of such weights stay finite.
const LARGEST_WEIGHT: f64 = 1e6;

/// The outcome of reading a part of a file.
pub(super) type Checked<T> = std::result::Result<T, Damage>;

#[derive(Serialize, Deserialize)]
pub(super) struct StageHeader {
    coupling: Coupling,
    pub(super) heads: Vec<usize>,
    /// In format 5, a stacked stage reads all other heads.
    #[serde(default)]
    informants: Option<Vec<usize>>,
    /// What the networks' emissions are multiplied by, before they are added to the sparse ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) network_share: Option<f64>,
}

/// The names of its tensors start with `name`.
pub(super) fn pack_stage<'a>(
    name: impl Display,
    stage: &'a Stage,
    tensors: &mut TensorWriter<'a>,
) -> StageHeader {
    let Stage { encoder, crf } = stage;
    for (layer, (weights, transitions)) in encoder.sparse.iter().zip(crf.transitions()).enumerate() {
        weights.pack(&format!("{name}.{layer}"), tensors);
        tensors.add(format!("{name}.{layer}.transitions"), transitions.scores());
    }
    for (pair, matrix) in crf.coupling_matrices().enumerate() {
        tensors.add(format!("{name}.pair{pair}"), matrix);
    }
    StageHeader {
        coupling: Coupling::from_crf(crf.coupling()),
        heads: encoder.heads.clone(),
        informants: Some(encoder.informants.clone()),
        network_share: encoder.neural.as_ref().map(|neural| neural.share),
    }
}

pub(super) fn unpack_stage(
    name: impl Display,
    header: &StageHeader,
    heads: &[Head],
    networks: Option<Arc<Networks>>,
    tensors: &TensorReader,
) -> Checked<Stage> {
    let is_weight = |weight: f64| weight.abs() < LARGEST_WEIGHT;
    let mut sparse = Vec::new();
    let mut transitions = Vec::new();
    for (layer, head) in header.heads.iter().map(|&head| &heads[head]).enumerate() {
        sparse.push(Weights::unpack(&format!("{name}.{layer}"), head, tensors)?);
        let weights: Vec<f64> = tensors.get(&format!("{name}.{layer}.transitions"))?;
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
        let matrix: Vec<f64> = tensors.get(&format!("{name}.pair{pair}"))?;
        require(matrix.len() == size && matrix.iter().copied().all(is_weight), "coupling matrices")?;
        coupling_matrices.push(matrix);
    }
    let neural = networks.zip(header.network_share).map(|(networks, share)| NetworkShare { networks, share });
    let others = || (0..heads.len()).filter(|head| !header.heads.contains(head)).collect();
    let informants = header.informants.clone().unwrap_or_else(others);
    require(
        informants.is_sorted_by(|a, b| a < b) && informants.iter().all(|&head| head < heads.len()),
        "stages",
    )?;
    Ok(Stage {
        encoder: Encoder { heads: header.heads.clone(), informants, sparse, neural },
        crf: Crf::new(coupling, transitions, coupling_matrices)
            .with_twin_states(header.heads.iter().map(|&head| heads[head].is_bio).collect()),
    })
}

pub(super) fn pack_segmenter<'a>(segmenter: &'a Segmenter, tensors: &mut TensorWriter<'a>) -> StageHeader {
    tensors.add("boundaries.features".into(), segmenter.featuriser.vocabulary.keys());
    tensors.add("boundaries.words".into(), segmenter.featuriser.lexicon.keys());
    pack_stage("boundaries", &segmenter.stage, tensors)
}

pub(super) fn unpack_segmenter(header: &StageHeader, tensors: &TensorReader) -> Checked<Segmenter> {
    require(
        header.heads == [0] && header.coupling.of_crf() == tagloom_crf::Coupling::Independent,
        "word boundaries",
    )?;
    let featuriser = BoundaryFeaturiser {
        vocabulary: Vocabulary::from_keys(tensors.get("boundaries.features")?),
        lexicon: Vocabulary::from_keys(tensors.get("boundaries.words")?),
    };
    Ok(Segmenter {
        featuriser,
        stage: unpack_stage("boundaries", header, &[Segmenter::head()], None, tensors)?,
    })
}
