//! The losses of Rei and Søgaard's model, which a network learns beside its CRF's: those of its sentence classifiers,
//! and the prediction of neighbouring words.

use std::cmp::Reverse;
use std::collections::HashMap;

use tagloom_corpus::Counts;
use tagloom_crf::Allowed;
use tagloom_nn::{ForwardCtx, NetworkOutput, ParamSpec, Parameters, Tensor, WordPrediction, values};

use crate::Result;
use crate::encoders::neural::{ClassifierBinding, NetworkSpec};
use crate::settings::Losses;
use crate::train::data::Instance;

/// Word prediction has at most this many classes: one for each common word, and one for all the others.
const MAX_WORD_CLASSES: usize = 7500;

/// The classes that word prediction tells apart. Class 0 stands for all rare and unknown words.
struct WordClasses {
    /// By the id of each common word.
    class_of: HashMap<u32, u32>,
    /// How many training tokens each class has.
    counts: Vec<usize>,
}

fn word_ids<'a>(instance: &Instance<'a>) -> &'a [Option<u32>] {
    &instance.example.prepared.network_input.ids.words
}

impl WordClasses {
    /// Numbers the distinct `words` by falling frequency, up to `max_classes` in all.
    fn new(words: impl Iterator<Item = u32>, max_classes: usize) -> Self {
        let mut counts: HashMap<u32, usize> = HashMap::new();
        for word in words {
            *counts.entry(word).or_default() += 1;
        }
        let mut by_frequency = Vec::from_iter(counts);
        by_frequency.sort_by_key(|&(word, count)| (Reverse(count), word));
        let (common, rare) = by_frequency.split_at(by_frequency.len().min(max_classes - 1));
        let mut counts = vec![rare.iter().map(|(_, count)| count).sum()];
        counts.extend(common.iter().map(|(_, count)| count));
        Self { class_of: common.iter().map(|&(word, _)| word).zip(1..).collect(), counts }
    }

    fn of(&self, words: &[Option<u32>]) -> Vec<u32> {
        words
            .iter()
            .map(|word| word.and_then(|word| self.class_of.get(&word).copied()).unwrap_or(0))
            .collect()
    }
}

pub(super) struct Multitask {
    /// What each loss is multiplied by. One whose weight is zero is not computed.
    loss_weights: Losses,
    /// For each of the network's classifiers.
    pub(super) bindings: Vec<ClassifierBinding>,
    word_classes: WordClasses,
}

impl Multitask {
    pub(super) fn new<'a>(
        loss_weights: Losses,
        bindings: Vec<ClassifierBinding>,
        instances: impl Iterator<Item = Instance<'a>>,
    ) -> Self {
        let predicts_words = loss_weights.word + loss_weights.character > 0.0;
        let words = instances.filter(|_| predicts_words).flat_map(|instance| word_ids(&instance)).flatten();
        Self { loss_weights, bindings, word_classes: WordClasses::new(words.copied(), MAX_WORD_CLASSES) }
    }

    /// The weights that predict words, which only training needs and only a BiLSTM has.
    pub(super) fn param_specs(&self, spec: &NetworkSpec) -> Vec<ParamSpec> {
        let NetworkSpec::BiLstm(bilstm) = spec else { return Vec::new() };
        let prediction = WordPrediction(self.word_classes.counts.len());
        let mut specs = Vec::new();
        if self.loss_weights.word > 0.0 {
            specs.extend(prediction.word_param_specs(bilstm.hidden));
        }
        if self.loss_weights.character > 0.0 {
            specs.extend(prediction.character_param_specs(2 * bilstm.char_hidden));
        }
        specs
    }

    /// Starts word prediction from the frequencies of its classes.
    pub(super) fn init_biases(&self, specs: &[ParamSpec], parameters: &Parameters) -> Result<()> {
        Ok(WordPrediction::init_biases(parameters, specs, &self.word_classes.counts)?)
    }

    /// Each loss that counts, times its weight. `targets` has each instance's labels for the network's heads. Words are
    /// predicted only in training, so they are no part of a dev loss.
    pub(super) fn losses(
        &self,
        ctx: &ForwardCtx,
        output: &NetworkOutput,
        instances: &[Instance],
        targets: &[&[Allowed]],
    ) -> Result<Vec<Tensor>> {
        let weights = self.loss_weights;
        let mut losses = Vec::new();
        let mut add = |weight: f64, loss: &dyn Fn() -> tagloom_nn::Result<Tensor>| -> Result<()> {
            if weight > 0.0 {
                losses.push((loss()? * weight)?);
            }
            Ok(())
        };
        let lengths = Vec::from_iter(instances.iter().map(Instance::tokens));
        for (binding, logits) in self.bindings.iter().zip(&output.class_logits) {
            let (mut of_sentences, mut of_tokens) = (Vec::new(), Vec::new());
            for (targets, &tokens) in targets.iter().zip(&lengths) {
                of_sentences.extend(binding.sentence_targets(targets));
                of_tokens.extend(binding.token_targets(targets, tokens));
            }
            add(weights.sentence, &|| logits.sentence_loss(&of_sentences))?;
            add(weights.token, &|| logits.token_loss(&of_tokens))?;
            add(weights.range, &|| logits.range_loss(&of_sentences, &lengths))?;
        }
        if ctx.is_training() {
            let classes =
                || Vec::from_iter(instances.iter().map(|instance| self.word_classes.of(word_ids(instance))));
            if let Some(states) = &output.first_layer_states {
                add(weights.word, &|| WordPrediction::word_loss(ctx, states, &classes()))?;
            }
            if let Some(states) = &output.char_states {
                add(weights.character, &|| WordPrediction::character_loss(ctx, states, &classes()))?;
            }
        }
        Ok(losses)
    }

    /// How the classifiers do on the sentences of `output`, apart from those whose heads are `ignored`.
    pub(super) fn class_counts(
        &self,
        output: &NetworkOutput,
        targets: &[&[Allowed]],
        ignored: &[bool],
    ) -> Result<Counts> {
        let mut total = Counts::default();
        for (binding, logits) in self.bindings.iter().zip(&output.class_logits) {
            if ignored.get(binding.head) == Some(&true) {
                continue;
            }
            let of_sentences = targets.iter().flat_map(|targets| binding.sentence_targets(targets));
            for (target, &logit) in of_sentences.zip(values(&logits.sentences)?.iter()) {
                if let Some(target) = target {
                    total = total + Counts::of(target, logit >= 0.0);
                }
            }
        }
        Ok(total)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_commonest_words_get_classes_and_all_others_share_one() {
        let classes = WordClasses::new([7, 5, 9, 9, 9, 5, 7, 2].into_iter(), 3);
        assert_eq!(classes.of(&[Some(9), Some(5), Some(7), Some(2), Some(100), None]), [1, 2, 0, 0, 0, 0]);
        assert_eq!(classes.counts, [3, 3, 2]);
    }
}
