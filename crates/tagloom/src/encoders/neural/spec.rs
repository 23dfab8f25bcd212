//! The two kinds of network.

use serde::{Deserialize, Serialize};
use tagloom_nn::{
    BiLstm, Dropout, ForwardCtx, LinearHead, NetworkOutput, ParamSpec, SentenceIds, Tuning, matrix,
};

use super::{EncodedSentence, NetworkInputs};
use crate::Result;
use crate::labels::Head;

/// The features of a `base` encoder, for which the default rate was chosen.
const USUAL_FEATURES: f32 = 2304.0;
/// A span's state is the sum of three weights, and a plain tag has one.
const TAG_GAIN: f32 = 3.0;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum NetworkSpec {
    BiLstm(BiLstm),
    Probe(LinearHead),
}

impl NetworkSpec {
    pub(crate) fn parts(&self) -> Vec<ParamSpec> {
        match self {
            Self::BiLstm(network) => network.param_specs(),
            Self::Probe(probe) => probe.param_specs(),
        }
    }

    /// What the outputs for `head` are multiplied by, so that one rate moves the scores of any head on any
    /// pretrained encoder about as fast. Stored weights depend on it.
    pub(crate) fn gain(&self, head: &Head) -> f32 {
        match self {
            Self::BiLstm(_) => 1.0,
            Self::Probe(probe) => {
                USUAL_FEATURES / probe.features as f32 * if head.is_span() { 1.0 } else { TAG_GAIN }
            }
        }
    }

    /// Whether the columns of the part with this name are the network's outputs.
    pub(crate) fn is_by_output(&self, name: &str) -> bool {
        name == "output"
            || (matches!(self, Self::Probe(_)) && (name == "clues" || name.starts_with(tagloom_nn::FUSION)))
    }

    /// `fixed` is what [`NetworkInputs::fixed`] gives.
    pub(crate) fn forward(
        &self,
        ctx: &mut ForwardCtx,
        lexicon: &NetworkInputs,
        batch: &[&EncodedSentence],
        fixed: Vec<f32>,
        dropout: Dropout,
    ) -> Result<NetworkOutput> {
        let sentences: Vec<&SentenceIds> = batch.iter().map(|sentence| &sentence.numbers).collect();
        let probe = match self {
            Self::BiLstm(network) => return Ok(network.forward(ctx, &sentences, fixed, dropout)?),
            Self::Probe(probe) => probe,
        };
        let encoders = lexicon.encoders.as_ref().expect("a probe is made or loaded only with encoders");
        let vectors = match (probe.tuning, fixed.len() / probe.features) {
            (Tuning::Frozen, tokens) => vec![matrix(fixed, [tokens, probe.features])?],
            (tuning, _) => encoders.members[0].words(ctx, tuning, &EncodedSentence::tokens_of(batch))?,
        };
        Ok(probe.forward(ctx, &sentences, &vectors, &encoders.moments, dropout.values)?)
    }
}
