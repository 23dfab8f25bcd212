//! The losses of Rei and Søgaard's model, which a network learns beside its CRF's.

use std::collections::HashMap;

use tagloom_corpus::Counts;
use tagloom_crf::Allowed;
use tagloom_nn::{ForwardCtx, NetworkOutput, ParamSpec, Parameters, Tensor, WordPrediction, values};

use crate::Result;
use crate::encoders::neural::{ClassifierBinding, NetworkSpec};
use crate::settings::Losses;
use crate::train::data::Instance;

/// The language-model objectives tell this many words apart, with one class for all the rarer ones.
const PREDICTED_WORDS: usize = 7500;

pub(super) struct Multitask {
    weights: Losses,
    pub(super) seats: Vec<ClassifierBinding>,
    /// For each word of the lexicon that is predicted, its class from 1.
    vocabulary: HashMap<u32, u32>,
    /// How many tokens each class has.
    counts: Vec<usize>,
}

impl Multitask {
    pub(super) fn new<'a>(
        weights: Losses,
        seats: Vec<ClassifierBinding>,
        examples: impl Iterator<Item = Instance<'a>>,
    ) -> Self {
        let mut counts: HashMap<u32, usize> = HashMap::new();
        for lesson in examples.filter(|_| weights.word + weights.character > 0.0) {
            lesson
                .example
                .prepared
                .network_input
                .numbers
                .words
                .iter()
                .flatten()
                .for_each(|&word| *counts.entry(word).or_default() += 1);
        }
        let mut words = Vec::from_iter(counts);
        words.sort_by_key(|&(word, count)| (std::cmp::Reverse(count), word));
        let (common, rare) = words.split_at(words.len().min(PREDICTED_WORDS - 1));
        let counts = [rare.iter().map(|(_, count)| count).sum()]
            .into_iter()
            .chain(common.iter().map(|own| own.1))
            .collect();
        let vocabulary = words.into_iter().map(|(word, _)| word).zip(1..PREDICTED_WORDS as u32).collect();
        Self { weights, seats, vocabulary, counts }
    }

    /// The weights that only training needs.
    pub(super) fn parts(&self, shape: &NetworkSpec) -> Vec<ParamSpec> {
        let (NetworkSpec::BiLstm(shape), words) = (shape, WordPrediction(self.vocabulary.len() + 1)) else {
            return Vec::new();
        };
        let of_words = (self.weights.word > 0.0).then(|| words.word_param_specs(shape.hidden));
        let of_characters =
            (self.weights.character > 0.0).then(|| words.character_param_specs(2 * shape.char_hidden));
        of_words.into_iter().chain(of_characters).flatten().collect()
    }

    pub(super) fn start(&self, parts: &[ParamSpec], parameters: &Parameters) -> Result<()> {
        Ok(WordPrediction::init_biases(parameters, parts, &self.counts)?)
    }

    /// Each loss that counts, times its weight. `known` has each example's labels for the network's heads. Words are
    /// predicted only in training.
    pub(super) fn losses(
        &self,
        ctx: &ForwardCtx,
        output: &NetworkOutput,
        examples: &[Instance],
        known: &[&[Allowed]],
    ) -> Result<Vec<Tensor>> {
        let (Losses { sentence, token, range, word, character }, mut losses) = (self.weights, Vec::new());
        let mut add = |weight: f64, loss: &dyn Fn() -> tagloom_nn::Result<Tensor>| {
            losses.extend((weight > 0.0).then(|| loss()? * weight).transpose()?);
            Result::Ok(())
        };
        let lengths = Vec::from_iter(examples.iter().map(Instance::tokens));
        for (seat, logits) in self.seats.iter().zip(&output.class_logits) {
            let sentences = Vec::from_iter(known.iter().flat_map(|own| seat.sentence_truths(own)));
            let tokens = Vec::from_iter(
                known.iter().zip(&lengths).flat_map(|(own, &length)| seat.token_truths(own, length)),
            );
            add(sentence, &|| logits.sentence_loss(&sentences))?;
            add(token, &|| logits.token_loss(&tokens))?;
            add(range, &|| logits.range_loss(&sentences, &lengths))?;
        }
        let class =
            |word: &Option<u32>| word.and_then(|word| self.vocabulary.get(&word).copied()).unwrap_or(0);
        let words = || {
            Vec::from_iter(
                examples
                    .iter()
                    .map(|own| own.example.prepared.network_input.numbers.words.iter().map(class).collect()),
            )
        };
        if let Some(states) = output.first_layer_states.as_ref().filter(|_| ctx.is_training()) {
            add(word, &|| WordPrediction::word_loss(ctx, states, &words()))?;
        }
        if let Some(spellings) = output.char_states.as_ref().filter(|_| ctx.is_training()) {
            add(character, &|| WordPrediction::character_loss(ctx, spellings, &words()))?;
        }
        Ok(losses)
    }

    /// How the classifiers do on the sentences of `output`, but for those of heads that are `hidden`.
    pub(super) fn counts(
        &self,
        output: &NetworkOutput,
        known: &[&[Allowed]],
        hidden: &[bool],
    ) -> Result<Counts> {
        let mut total = Counts::default();
        for (seat, logits) in
            self.seats.iter().zip(&output.class_logits).filter(|(own, _)| hidden.get(own.head) != Some(&true))
        {
            let truths = known.iter().flat_map(|own| seat.sentence_truths(own));
            for (truth, logit) in truths.zip(values(&logits.sentences)?.iter()) {
                total = total + truth.map(|truth| Counts::of(truth, *logit >= 0.0)).unwrap_or_default();
            }
        }
        Ok(total)
    }
}
