//! Connects a network's sentence classifier to the heads of its sentence layer.
//!
//! Such a classifier is trained by its own losses, and not through the CRF. In tagging, its logits become the
//! emissions of those heads, whose transitions are never trained. The CRF then gives back the classifier's
//! probabilities, so that there is only one tagging path.

use tagloom_crf::{Allowed, Role};
use tagloom_nn::{ClassLogits, Classifier, Pooling, values};

use crate::Result;
use crate::labels::{Head, sentence_layers};
use crate::settings;

/// The emission of a state that attention never predicts.
const UNUSED_STATE: f32 = -40.0;

/// Which states each logit of a classifier stands for. Heads are numbered among those of the classifier's network.
#[derive(Debug, Clone)]
pub(crate) struct ClassifierBinding {
    /// The head whose states are the classes.
    pub(crate) head: usize,
    /// For each logit, its class. The neutral class has no logit.
    classes: Vec<usize>,
    /// Only an attention classifier has logits for tokens too.
    evidence: Option<EvidenceBinding>,
}

/// Which states of an evidence head each logit of a token stands for.
#[derive(Debug, Clone)]
struct EvidenceBinding {
    head: usize,
    /// The state of a token that is no evidence.
    outside: usize,
    /// For each logit, the states that are evidence for its class. The logit becomes the emission of the first, which
    /// is that of a span of one token.
    states: Vec<Vec<usize>>,
}

impl ClassifierBinding {
    /// One for each sentence layer among a network's `heads` that the CRF does not classify.
    pub(crate) fn all(heads: &[Head]) -> Vec<Self> {
        let mut bindings = Vec::new();
        for layer in sentence_layers(heads).filter(|layer| !layer.classifier().is_crf()) {
            let classes = Vec::from_iter(layer.non_neutral_classes());
            let bind_evidence = |head: usize| {
                let role = |state: usize| heads[head].spans()?.parts(state).map(|(role, _)| role);
                let states_of = |&class: &usize| {
                    let mut states = Vec::from_iter(layer.states_for(head, class));
                    states.sort_by_key(|&state| role(state) != Some(Role::Single));
                    states
                };
                let outside = heads[head].outside().unwrap_or(0);
                EvidenceBinding { head, outside, states: classes.iter().map(states_of).collect() }
            };
            let has_attention = layer.classifier() == settings::Classifier::Attention;
            let evidence = layer.evidence_heads.clone().next().filter(|_| has_attention).map(bind_evidence);
            bindings.push(Self { head: layer.head, classes, evidence });
        }
        bindings
    }

    /// The classifiers that a network needs for `bindings`. It `is_pretrained` if it reads a transformer.
    pub(crate) fn classifiers(bindings: &[Self], is_pretrained: bool) -> Vec<Classifier> {
        let classifier = |(number, binding): (usize, &Self)| {
            let pooling = match binding.evidence {
                None => Pooling::Last,
                Some(_) if is_pretrained => Pooling::Sharp,
                Some(_) => Pooling::Attention,
            };
            Classifier { number, classes: binding.classes.len(), pooling }
        };
        bindings.iter().enumerate().map(classifier).collect()
    }

    /// Whether the emissions of `head` come from this classifier.
    pub(crate) fn binds(&self, head: usize) -> bool {
        head == self.head || self.evidence.as_ref().is_some_and(|evidence| evidence.head == head)
    }

    /// Whether each logit of a sentence should be positive, where the `targets` of the network's heads say so.
    pub(crate) fn sentence_targets(&self, targets: &[Allowed]) -> impl Iterator<Item = Option<bool>> {
        self.classes.iter().map(|class| targets[self.head].is_among(0, &[*class]))
    }

    /// The same for the logits of its tokens: `[tokens, logits]`.
    pub(crate) fn token_targets(&self, targets: &[Allowed], tokens: usize) -> Vec<Option<bool>> {
        let Some(EvidenceBinding { head, states, .. }) = &self.evidence else { return Vec::new() };
        let of_token = |token| states.iter().map(move |of_class| targets[*head].is_among(token, of_class));
        (0..tokens).flat_map(of_token).collect()
    }

    /// Overwrites its heads' emissions in `batch`, which has `[tokens, states]` for each sentence and head.
    pub(super) fn write_emissions(
        &self,
        logits: &ClassLogits,
        lengths: &[usize],
        batch: &mut [Vec<Vec<f32>>],
    ) -> Result<()> {
        let sentence_logits = values(&logits.sentences)?;
        let by_sentence = sentence_logits.chunks_exact(self.classes.len());
        let token_logits = logits.tokens.as_ref().map(values).transpose()?;
        let mut by_token = token_logits.as_deref().unwrap_or_default().chunks_exact(self.classes.len());
        for ((by_head, &tokens), logits) in batch.iter_mut().zip(lengths).zip(by_sentence) {
            // The CRF sums a class's emissions over the sentence, so each token gets an equal share of the logit.
            let width = by_head[self.head].len() / tokens;
            for row in by_head[self.head].chunks_exact_mut(width) {
                row.fill(0.0);
                for (&class, logit) in self.classes.iter().zip(logits) {
                    row[class] = logit / tokens as f32;
                }
            }
            let Some(EvidenceBinding { head, outside, states }) = &self.evidence else { continue };
            let width = by_head[*head].len() / tokens;
            for (row, logits) in by_head[*head].chunks_exact_mut(width).zip(&mut by_token) {
                row.fill(UNUSED_STATE);
                row[*outside] = 0.0;
                for (of_class, &logit) in states.iter().zip(logits) {
                    row[of_class[0]] = logit;
                }
            }
        }
        Ok(())
    }
}
