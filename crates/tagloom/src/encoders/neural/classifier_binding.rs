//! Where a classifier that is not the CRF meets the heads of its sentence layer.
//!
//! It is trained by its own losses. In tagging, its logits become the scores of those heads, whose transitions are
//! never trained. The CRF then gives back the classifier's probabilities, and there is one tagging path.

use tagloom_crf::{Allowed, Role};
use tagloom_nn::{ClassLogits, Classifier, Pooling, values};

use crate::Result;
use crate::labels::{Head, sentence_layers};
use crate::settings;

/// The score of a state that attention has no use for.
const UNUSED: f32 = -40.0;

#[derive(Debug, Clone)]
pub(crate) struct ClassifierBinding {
    /// The head of the classes, and for each logit its class.
    pub(crate) head: usize,
    pub(crate) classes: Vec<usize>,
    pub(crate) witness: Option<EvidenceBinding>,
}

#[derive(Debug, Clone)]
pub(crate) struct EvidenceBinding {
    pub(crate) head: usize,
    outside: usize,
    /// For each logit, the states that are its class's. The first is the one that it scores.
    states: Vec<Vec<usize>>,
}

impl ClassifierBinding {
    /// Those among the `heads` of one network.
    pub(crate) fn all(heads: &[Head]) -> Vec<Self> {
        let layers = sentence_layers(heads).filter(|layer| !layer.classifier().is_crf());
        let of_layer = layers.map(|layer| {
            let witness = layer
                .evidence_heads
                .clone()
                .next()
                .filter(|_| layer.classifier() == settings::Classifier::Attention);
            let witness = witness.map(|head| {
                let role = |state: &usize| {
                    heads[head].spans().and_then(|spans| spans.parts(*state)).map(|own| own.0)
                };
                let of_class = |class| {
                    let mut states = Vec::from_iter(layer.states_for(head, class));
                    states.sort_by_key(|state| role(state) != Some(Role::Single));
                    states
                };
                EvidenceBinding {
                    head,
                    outside: heads[head].outside().unwrap_or(0),
                    states: layer.non_neutral_classes().map(of_class).collect(),
                }
            });
            Self { head: layer.head, classes: layer.non_neutral_classes().collect(), witness }
        });
        of_layer.collect()
    }

    /// The classifier with this `number` among its network's.
    pub(crate) fn classifier(&self, number: usize, is_pretrained: bool) -> Classifier {
        let pooling = match self.witness {
            None => Pooling::Last,
            Some(_) if is_pretrained => Pooling::Sharp,
            Some(_) => Pooling::Attention,
        };
        Classifier { number, classes: self.classes.len(), pooling }
    }

    pub(crate) fn has(&self, head: usize) -> bool {
        head == self.head || self.witness.as_ref().is_some_and(|witness| witness.head == head)
    }

    /// What is `known` of all heads says of each of a sentence's logits.
    pub(crate) fn sentence_truths(&self, known: &[Allowed]) -> impl Iterator<Item = Option<bool>> {
        self.classes.iter().map(|class| known[self.head].is_among(0, &[*class]))
    }

    /// The same for the logits of its tokens.
    pub(crate) fn token_truths(&self, known: &[Allowed], tokens: usize) -> Vec<Option<bool>> {
        let Some(EvidenceBinding { head, states, .. }) = &self.witness else { return Vec::new() };
        (0..tokens)
            .flat_map(|token| states.iter().map(move |own| known[*head].is_among(token, own)))
            .collect()
    }

    /// Overwrites its heads' scores in `batch`, which has `[tokens, states]` for each sentence and head.
    pub(super) fn score(
        &self,
        logits: &ClassLogits,
        lengths: &[usize],
        batch: &mut [Vec<Vec<f32>>],
    ) -> Result<()> {
        let sentences = values(&logits.sentences)?;
        let tokens = logits.tokens.as_ref().map(values).transpose()?;
        let mut of_tokens = tokens.as_deref().unwrap_or_default().chunks_exact(self.classes.len());
        for ((heads, &length), logits) in
            batch.iter_mut().zip(lengths).zip(sentences.chunks_exact(self.classes.len()))
        {
            let width = heads[self.head].len() / length;
            for row in heads[self.head].chunks_exact_mut(width) {
                row.fill(0.0);
                self.classes
                    .iter()
                    .zip(logits)
                    .for_each(|(&class, logit)| row[class] = logit / length as f32);
            }
            let Some(EvidenceBinding { head, outside, states }) = &self.witness else { continue };
            let width = heads[*head].len() / length;
            for (row, logits) in heads[*head].chunks_exact_mut(width).zip(&mut of_tokens) {
                row.fill(UNUSED);
                row[*outside] = 0.0;
                states.iter().zip(logits).for_each(|(states, &logit)| row[states[0]] = logit);
            }
        }
        Ok(())
    }
}
