//! What either kind of network computes from its weights.

use tagloom_nn::{BiLstm, Dropout, FUSION, ForwardCtx, NetworkOutput, ParamSpec};

use super::{EncodedSentence, Gains, TransformerSpec};
use crate::Result;

/// A network without its trained weights.
#[derive(Debug, Clone)]
pub(crate) enum NetworkSpec {
    BiLstm(BiLstm),
    Transformer(TransformerSpec),
}

impl NetworkSpec {
    pub(crate) fn param_specs(&self) -> Vec<ParamSpec> {
        match self {
            Self::BiLstm(bilstm) => bilstm.param_specs(),
            Self::Transformer(spec) => spec.linear_head.param_specs(),
        }
    }

    /// A BiLSTM has none.
    pub(crate) fn gains(&self) -> Option<Gains> {
        match self {
            Self::BiLstm(_) => None,
            Self::Transformer(spec) => Some(spec.gains),
        }
    }

    /// Whether the matrix with this name has a column for each of the network's outputs.
    pub(crate) fn has_column_per_output(&self, name: &str) -> bool {
        match self {
            Self::BiLstm(_) => name == "output",
            // A linear head adds its side features, which are stored as "clues", straight to the outputs.
            Self::Transformer(_) => name == "output" || name == "clues" || name.starts_with(FUSION),
        }
    }

    /// `fixed` is what [`NetworkInputs::fixed`](super::NetworkInputs::fixed) gives for `batch`.
    pub(crate) fn forward(
        &self,
        ctx: &mut ForwardCtx,
        batch: &[&EncodedSentence],
        fixed: Vec<f32>,
        dropout: Dropout,
    ) -> Result<NetworkOutput> {
        match self {
            Self::BiLstm(bilstm) => {
                Ok(bilstm.forward(ctx, &EncodedSentence::ids_of(batch), fixed, dropout)?)
            }
            Self::Transformer(spec) => spec.forward(ctx, batch, fixed, dropout.values),
        }
    }
}
