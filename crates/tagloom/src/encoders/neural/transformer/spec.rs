//! The network on pretrained encoders: their word vectors, frozen or tuned, under a linear head.

use tagloom_nn::{ForwardCtx, LinearHead, NetworkOutput, Parameters, Tuning, matrix};

use super::encoders::PretrainedEncoders;
use super::gains::Gains;
use crate::Result;
use crate::encoders::neural::EncodedSentence;

/// Such a network, without its trained weights.
#[derive(Debug, Clone)]
pub(crate) struct TransformerSpec {
    pub(crate) encoders: PretrainedEncoders,
    pub(crate) linear_head: LinearHead,
    pub(crate) gains: Gains,
}

impl TransformerSpec {
    /// Gives the encoder's part of `parameters` its pretrained values.
    pub(crate) fn init_pretrained(&self, parameters: &Parameters) -> Result<()> {
        match self.linear_head.tuning {
            tuning @ (Tuning::Top(_) | Tuning::Full) => {
                self.encoders.first().loaded()?.copy_weights_to(tuning, parameters)
            }
            Tuning::Frozen | Tuning::Adapters(_) => Ok(()),
        }
    }

    /// `frozen_vectors` are `[tokens, features]` for `batch`, and are read only if the encoders are frozen.
    pub(crate) fn forward(
        &self,
        ctx: &mut ForwardCtx,
        batch: &[&EncodedSentence],
        frozen_vectors: Vec<f32>,
        dropout: f32,
    ) -> Result<NetworkOutput> {
        let Self { encoders, linear_head, .. } = self;
        let vectors = match linear_head.tuning {
            Tuning::Frozen => {
                let tokens = frozen_vectors.len() / linear_head.features;
                vec![matrix(frozen_vectors, [tokens, linear_head.features])?]
            }
            tuning => encoders.tuned_vectors(ctx, tuning, batch)?,
        };
        Ok(linear_head.forward(ctx, &EncodedSentence::ids_of(batch), &vectors, &encoders.moments, dropout)?)
    }
}
