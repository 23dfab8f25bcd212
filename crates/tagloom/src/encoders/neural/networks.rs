//! Trained networks, and the scores that they give.

use std::sync::Arc;

use rayon::prelude::*;
use tagloom_nn::{Dropout, ForwardCtx, Parameters, SparseMap, values};

use super::{BatchSize, ClassifierBinding, EncodedSentence, NetworkInputs, NetworkSpec, by_length};
use super::{CharLmInfo, NetworkInfo, NetworksInfo, PretrainedEncoders, VectorsInfo};
use crate::Result;
use crate::labels::{Head, WeightLayout, class_pooling};

/// Enough to fill the matrix products, and few enough to share a small input between threads.
const BATCH: BatchSize = BatchSize::items(1024);

/// Scores some adjacent heads.
#[derive(Debug, Clone)]
pub(crate) struct Network {
    pub(crate) shape: NetworkSpec,
    pub(crate) parameters: Parameters,
    /// The number of states of each of its heads.
    pub(crate) states: Vec<usize>,
    /// For each, whether those are classes of the sentence.
    pub(crate) is_class: Vec<bool>,
    /// For each of its classifiers.
    pub(crate) seats: Vec<ClassifierBinding>,
    /// Whether its outputs are [`WeightLayout`], or else states.
    pub(crate) shares_weights: bool,
    pub(crate) mix: SparseMap,
    /// How many epochs it trained for, and after which of them it had these weights.
    pub(crate) epochs: [usize; 2],
}

impl Network {
    /// How many epochs it trained for.
    pub(crate) fn trained_epochs(&self) -> usize {
        self.epochs[0]
    }
}

/// How many outputs a network has for `heads`.
pub(crate) fn output_count(heads: &[&Head], shares_weights: bool) -> usize {
    output_mix(heads, shares_weights, |_| 1.0).inputs()
}

/// From a network's outputs, each times its head's `gain`, to the states of `heads`, one head after another.
pub(crate) fn output_mix(heads: &[&Head], shares_weights: bool, gain: impl Fn(&Head) -> f32) -> SparseMap {
    let (mut terms, mut outputs, mut states) = (Vec::new(), 0, 0);
    for head in heads {
        let mut own = WeightLayout::new(head).terms();
        own.retain(|([column, _], _)| shares_weights || *column < head.states());
        terms.extend(
            own.iter()
                .map(|&([column, state], weight)| ([outputs + column, states + state], gain(head) * weight)),
        );
        outputs += own.iter().map(|([column, _], _)| column + 1).max().unwrap_or(0);
        states += head.states();
    }
    SparseMap::new([outputs, states], terms)
}

/// Together they score every head of a model, in order: one network all of them, or each its own layer's.
#[derive(Debug, Clone)]
pub(crate) struct Networks {
    pub(crate) inputs: Arc<NetworkInputs>,
    pub(crate) members: Vec<Network>,
}

impl Networks {
    /// Calls `visit` on all threads with the index of each of `sentences` and its `[tokens, states]` for each
    /// head. Returns the results in order.
    pub(crate) fn with_emissions<T: Send>(
        &self,
        sentences: &[&EncodedSentence],
        visit: impl Fn(usize, &[Vec<f32>]) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let lengths: Vec<usize> = sentences.iter().map(|sentence| sentence.tokens.len()).collect();
        let of_batch = |batch: Vec<usize>| {
            let scores = self.scores(&batch.iter().map(|&index| sentences[index]).collect::<Vec<_>>())?;
            Ok(batch
                .into_iter()
                .zip(scores)
                .map(|(index, own)| (index, visit(index, &own)))
                .collect::<Vec<_>>())
        };
        let batches =
            by_length(&lengths, BATCH, None).into_par_iter().map(of_batch).collect::<Result<Vec<_>>>()?;
        let mut results: Vec<_> = batches.into_iter().flatten().collect();
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    fn scores(&self, batch: &[&EncodedSentence]) -> Result<Vec<Vec<Vec<f32>>>> {
        let mut by_sentence = vec![Vec::new(); batch.len()];
        let fixed = std::iter::repeat_n(self.inputs.fixed(batch)?, self.members.len());
        for (Network { shape, parameters, states, is_class, seats, mix, .. }, fixed) in
            self.members.iter().zip(fixed)
        {
            let output = shape.forward(
                &mut ForwardCtx::inference(parameters),
                &self.inputs,
                batch,
                fixed,
                Dropout::default(),
            )?;
            let scores = mix.apply(&output.emissions)?;
            let scores = values(&scores)?;
            let mut rows = scores.chunks_exact(states.iter().sum());
            for (sentence, heads) in batch.iter().zip(&mut by_sentence) {
                let first = heads.len();
                heads.extend(states.iter().map(|states| Vec::with_capacity(states * sentence.tokens.len())));
                for mut row in rows.by_ref().take(sentence.tokens.len()) {
                    for (head, &states) in heads[first..].iter_mut().zip(states) {
                        head.extend_from_slice(row.split_off(..states).unwrap_or_default());
                    }
                }
                for (head, _) in heads[first..].iter_mut().zip(is_class).filter(|(_, is_class)| **is_class) {
                    let factor = class_pooling(sentence.tokens.len()) as f32;
                    head.iter_mut().for_each(|score| *score *= factor);
                }
            }
            // A network with classifiers is a model's only one.
            let lengths: Vec<usize> = batch.iter().map(|sentence| sentence.tokens.len()).collect();
            seats
                .iter()
                .zip(&output.class_logits)
                .try_for_each(|(seat, logits)| seat.score(logits, &lengths, &mut by_sentence))?;
        }
        Ok(by_sentence)
    }

    /// The pretrained transformers that they read, if they are not BiLSTMs.
    pub(crate) fn pretrained(&self) -> Option<&PretrainedEncoders> {
        self.inputs.encoders.as_ref()
    }

    /// Fetches and loads any pretrained transformers that are not loaded yet.
    pub(crate) fn load_pretrained(&self) -> Result<()> {
        self.pretrained().iter().flat_map(|encoders| &encoders.members).try_for_each(|encoder| encoder.load())
    }

    pub(crate) fn info(&self) -> NetworksInfo {
        let NetworkInputs { vectors, char_lm, encoders, .. } = self.inputs.as_ref();
        let member = |&Network { ref parameters, epochs: [epochs, kept_epoch], .. }: &Network| NetworkInfo {
            weights: parameters.size(),
            epochs,
            kept_epoch,
        };
        NetworksInfo {
            members: self.members.iter().map(member).collect(),
            vectors: vectors.as_ref().map(|(vectors, _)| VectorsInfo {
                words: vectors.len(),
                width: vectors.width(),
                ngrams: vectors.parts().1.is_some(),
            }),
            char_lm: char_lm.as_ref().map(|char_lm| CharLmInfo { hidden: char_lm.shape.hidden }),
            encoders: encoders
                .iter()
                .flat_map(|encoders| &encoders.members)
                .map(|encoder| encoder.info())
                .collect(),
        }
    }
}
