//! The tagger's network on a pretrained encoder: a linear layer over each word's standardised vector.

use std::sync::Arc;

use candle_core::{Result, Tensor, bail};
use serde::{Deserialize, Serialize};

use crate::batch::SIDE_FEATURES;
use crate::ops::{linear, standardise};
use crate::{Architecture, Classifier, ForwardCtx, Init, NetworkOutput, ParamSpec, SentenceIds, Tuning};

/// The names of the weights by which one set of adapters informs the other sets' outputs start with this.
pub const FUSION: &str = "fusion.";

/// The sizes of the head, and how the encoder below it is tuned.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LinearHead {
    /// The width of a word's vector.
    pub features: usize,
    /// How many different side features a token can have.
    #[serde(rename = "clues")]
    pub side_features: usize,
    /// How many outputs belong to each set of adapters. Without adapters, it has one number for all outputs.
    pub outputs: Vec<usize>,
    pub tuning: Tuning,
    /// The sizes of the encoder that is tuned.
    pub architecture: Architecture,
    /// Each with the set of adapters that it reads, which is 0 if there are none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub classifiers: Vec<(usize, Classifier)>,
}

impl LinearHead {
    /// The head's weights, after those of the encoder that are tuned.
    pub fn param_specs(&self) -> Vec<ParamSpec> {
        let outputs = self.outputs.iter().sum();
        let zeros =
            |name: String, rows, columns| ParamSpec { name, shape: [rows, columns], init: Init::Zero };
        let mut specs = self.architecture.param_specs(self.tuning);
        specs.push(zeros("output".into(), self.features + 1, outputs));
        specs.extend(
            (self.side_features > 0).then(|| zeros(SIDE_FEATURES.into(), self.side_features, outputs)),
        );
        let fusion = |set| zeros(format!("{FUSION}{set}"), self.architecture.width + 1, outputs);
        specs.extend((0..self.outputs.len()).filter(|_| self.outputs.len() > 1).map(fusion));
        specs.extend(
            self.classifiers.iter().flat_map(|(_, classifier)| classifier.param_specs(self.features)),
        );
        specs
    }

    /// The output for `sentences`.
    ///
    /// `vectors` has one `[tokens, features]` matrix, or one for each set of adapters. `moments` has each
    /// feature's mean, and then the factor that gives each a variance of 1.
    ///
    /// The outputs of a set read the whole of its vector. In addition, every output reads the top group of
    /// hidden states of every set, with no gradient back. So label layers learn from each other's adapters,
    /// but cannot change them.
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
        let weights = ctx.weights("output")?;
        let top_width = self.architecture.width;
        let lengths = Vec::from_iter(sentences.iter().map(|sentence| sentence.words.len()));
        // Each set gives some columns of the emissions. Each of `addends` is then added to all columns.
        let (mut columns_by_set, mut addends) = (Vec::new(), Vec::new());
        let mut class_logits = Vec::new();
        let mut word_vectors = None;
        let mut first_column = 0;
        for (set, (words, &outputs)) in vectors.iter().zip(&self.outputs).enumerate() {
            let standardised = standardise(words, moments)?;
            word_vectors.get_or_insert_with(|| standardised.clone());
            let input = ctx.dropout(standardised, dropout)?;
            columns_by_set.push(linear(&input, &weights.narrow(1, first_column, outputs)?.contiguous()?)?);
            first_column += outputs;
            for (_, classifier) in self.classifiers.iter().filter(|(input_set, _)| *input_set == set) {
                class_logits.push(classifier.forward(ctx, &input, &lengths)?);
            }
            if vectors.len() > 1 {
                let top = input.detach().narrow(1, self.features - top_width, top_width)?.contiguous()?;
                addends.push(linear(&top, &ctx.weights(&format!("{FUSION}{set}"))?)?);
            }
        }
        if self.side_features > 0 {
            let entries = SentenceIds::batch_side_features(sentences);
            addends.push(ctx.look_up(SIDE_FEATURES, vectors[0].dim(0)?, entries)?);
        }
        let columns = Tensor::cat(&columns_by_set, 1)?.contiguous()?;
        let emissions = addends.into_iter().try_fold(columns, |sum, addend| sum + addend)?;
        Ok(NetworkOutput {
            emissions,
            class_logits,
            character_model_loss: None,
            first_layer_states: None,
            char_states: None,
            word_vectors,
        })
    }
}
