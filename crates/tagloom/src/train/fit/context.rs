//! What all the models of one training are fitted from.

use crate::labels::Head;
use crate::train::data::{Example, Instance, Split, size_of};
use crate::train::monitor::Monitor;
use crate::train::warm_start::{FrozenStates, WarmStart};

/// Beside pseudo-labelled text, the labelled examples are repeated until they have this many tokens for each of its own.
const LABELLED_SHARE: f64 = 0.5;

/// The most epochs of a sparse student, and what those of a network are divided by.
const STUDENT_EPOCHS: usize = 3;
const STUDENT_EPOCH_DIVISOR: usize = 3;

#[derive(Clone, Copy)]
pub(crate) struct FitContext<'a> {
    pub(crate) heads: &'a [Head],
    pub(crate) train: &'a [Example<'a>],
    /// See [`Dataset::joined`](crate::train::data::Dataset::joined).
    pub(crate) joined: &'a [Example<'a>],
    /// The fold of each training example; empty if only [`Split::All`] is fitted.
    pub(crate) folds: &'a [usize],
    /// Unlabelled examples, whose targets a teacher has set.
    pub(crate) pseudo_labelled: &'a [Example<'a>],
    pub(crate) warm_start: Option<&'a WarmStart<'a>>,
    /// The size of the sparse vocabulary.
    pub(crate) features: usize,
    pub(crate) sparse_epochs: usize,
    /// What the usual epochs of a network are divided by.
    pub(crate) epoch_divisor: usize,
    pub(crate) seed: u64,
    pub(crate) monitor: &'a Monitor,
}

impl<'a> FitContext<'a> {
    /// For a student, which only learns its teacher's mistakes better if it trains for long.
    pub(crate) fn for_student(self) -> Self {
        Self { epoch_divisor: STUDENT_EPOCH_DIVISOR, ..self.shortened_to(STUDENT_EPOCHS) }
    }

    /// With at most so many `epochs` for sparse models.
    pub(crate) fn shortened_to(self, epochs: usize) -> Self {
        Self { sparse_epochs: self.sparse_epochs.min(epochs), ..self }
    }

    /// What the model of `split` learns in one epoch.
    pub(crate) fn instances(self, split: Split) -> impl Iterator<Item = Instance<'a>> {
        let [labelled, unlabelled] =
            [self.train, self.pseudo_labelled].map(|examples| size_of(examples).tokens);
        let repeats = (LABELLED_SHARE * unlabelled as f64 / labelled.max(1) as f64).round().max(1.0) as usize;
        let included =
            self.train.iter().enumerate().filter(move |(index, _)| split.includes(*index, self.folds));
        let repeated = std::iter::repeat_n(included.map(|(_, example)| example), repeats).flatten();
        let pseudo_labelled =
            self.pseudo_labelled.iter().filter(move |example| !example.is_withheld_from(split));
        repeated.chain(pseudo_labelled).map(move |example| Instance::of_split(example, split))
    }

    /// What the first stage's sparse weights learn in one epoch of `split`.
    pub(crate) fn sparse_instances(self, split: Split) -> impl Iterator<Item = Instance<'a>> {
        let joined = self.joined.iter().filter(move |example| !example.is_withheld_from(split));
        self.instances(split).chain(joined.map(move |example| Instance::of_split(example, split)))
    }

    /// The tokens in an epoch of `split`.
    pub(crate) fn tokens(self, split: Split) -> usize {
        self.instances(split).map(|instance| instance.tokens()).sum()
    }

    /// What training must leave as it is, of these heads.
    pub(crate) fn frozen(self, heads: impl Iterator<Item = usize>) -> FrozenStates {
        self.warm_start.map(|warm_start| warm_start.frozen.of_heads(heads)).unwrap_or_default()
    }
}
