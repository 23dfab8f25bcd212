//! The tagger's network on a pretrained encoder: a linear layer over each word's standardised vector.

use std::sync::Arc;

use candle_core::{Result, Tensor, bail};
use serde::{Deserialize, Serialize};

use crate::ops::{linear, standardise};
use crate::{Architecture, Classifier, ForwardCtx, Init, NetworkOutput, ParamSpec, SentenceIds, Tuning};

/// The names of the weights by which one set of adapters informs the other sets' outputs start with this.
pub const FUSION: &str = "fusion.";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LinearHead {
    /// The width of a word's vector.
    pub features: usize,
    /// The number of other things that can be true of a token.
    #[serde(rename = "clues")]
    pub side_features: usize,
    /// The outputs that read each set of adapters, or without adapters all of them.
    pub outputs: Vec<usize>,
    pub tuning: Tuning,
    /// That of the encoder that is tuned.
    pub architecture: Architecture,
    /// Each with the set of adapters that it reads, which is 0 if there are none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub classifiers: Vec<(usize, Classifier)>,
}

impl LinearHead {
    pub fn param_specs(&self) -> Vec<ParamSpec> {
        let outputs = self.outputs.iter().sum();
        let zeros =
            |name: String, rows, columns| ParamSpec { name, shape: [rows, columns], init: Init::Zero };
        let mut parts = self.architecture.parts(self.tuning);
        parts.push(zeros("output".into(), self.features + 1, outputs));
        parts.extend((self.side_features > 0).then(|| zeros("clues".into(), self.side_features, outputs)));
        let fusion = |set| zeros(format!("{FUSION}{set}"), self.architecture.width + 1, outputs);
        parts.extend((0..self.outputs.len()).filter(|_| self.outputs.len() > 1).map(fusion));
        parts.extend(self.classifiers.iter().flat_map(|(_, classifier)| classifier.parts(self.features)));
        parts
    }

    /// The output for `sentences`, whose words' `vectors` come once or from each set of adapters.
    /// `moments` has each feature's mean, and then what gives each a variance of 1.
    ///
    /// A set's own outputs read all of its vector. Every output also reads the top of each set's, with no
    /// gradient back: layers learn from each other's adapters, and cannot change them.
    pub fn forward(
        &self,
        ctx: &mut ForwardCtx,
        sentences: &[&SentenceIds],
        vectors: &[Tensor],
        moments: &Arc<[f32]>,
        dropout: f32,
    ) -> Result<NetworkOutput> {
        if vectors.len() != self.outputs.len() {
            bail!("{} sets of outputs cannot read {} of vectors", self.outputs.len(), vectors.len());
        }
        let (weights, top) = (ctx.weights("output")?, self.architecture.width);
        let (mut own, mut added, mut first) = (Vec::new(), Vec::new(), 0);
        let (lengths, mut classes) =
            (Vec::from_iter(sentences.iter().map(|own| own.words.len())), Vec::new());
        for (set, (words, &outputs)) in vectors.iter().zip(&self.outputs).enumerate() {
            let input = ctx.dropout(standardise(words, moments)?, dropout)?;
            own.push(linear(&input, &weights.narrow(1, first, outputs)?.contiguous()?)?);
            first += outputs;
            for (_, classifier) in self.classifiers.iter().filter(|(own, _)| *own == set) {
                classes.push(classifier.forward(ctx, &input, &lengths)?);
            }
            if vectors.len() > 1 {
                let seen = input.detach().narrow(1, self.features - top, top)?.contiguous()?;
                added.push(linear(&seen, &ctx.weights(&format!("{FUSION}{set}"))?)?);
            }
        }
        if self.side_features > 0 {
            added.push(ctx.look_up("clues", vectors[0].dim(0)?, SentenceIds::clues_of(sentences))?);
        }
        let scores =
            added.into_iter().try_fold(Tensor::cat(&own, 1)?.contiguous()?, |sum, more| sum + more)?;
        Ok(NetworkOutput {
            emissions: scores,
            class_logits: classes,
            character_model_loss: None,
            first_layer_states: None,
            char_states: None,
        })
    }
}
