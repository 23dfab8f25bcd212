//! Trains sparse weights: AdaGrad after every sentence, with feature dropout and averaging.

use std::ops::Range;

use super::SparseInput;
use super::table::{Reading, Table};
use super::weights::SMALLEST;
use super::{Features, Weights};
use crate::labels::{Head, WeightLayout, class_pooling};

/// The share of features that each token loses in training.
const DROPOUT: f32 = 0.1;
/// A head whose right states all have a smaller gradient than this is not worth a step.
const NEGLIGIBLE: f64 = 0.002;
/// In a later training, how much a feature is slowed by a weight of 1, and by each earlier token that had it.
const INERTIA: f32 = 30.0;

/// AdaGrad's rate, and the sum of squares that it starts from. Labels that are rare among `O` do better with short steps.
fn schedule(head: &Head) -> (f32, f32) {
    if head.is_span() || head.background().is_some() { (0.04, 0.05) } else { (0.1, 0.3) }
}

/// What a later training goes on from.
pub(crate) struct Earlier<'a> {
    /// For each head.
    pub(crate) weights: &'a [Weights],
    /// For each head, the states whose scores must stay as they are.
    pub(crate) held: &'a [Vec<bool>],
    /// For each feature, about how many of the earlier tokens had it.
    pub(crate) counts: Vec<f32>,
    /// The share of all tokens so far that is new.
    pub(crate) share: f32,
}

/// One head's columns of a table.
struct Part {
    /// Among the learner's heads.
    head: usize,
    layout: WeightLayout,
    columns: Range<usize>,
    /// The columns that are not trained.
    held: Vec<usize>,
    /// After an earlier training, for each feature, the sum of squares that its cells start from.
    inertia: Vec<f32>,
}

/// What the sum of squares of each cell starts from.
struct Squares {
    /// For each column, the usual sum, and its part if an earlier training taught it. Those of a new label or layer
    /// learn at full speed.
    columns: Vec<(f32, Option<usize>)>,
}

impl Squares {
    fn of(&self, parts: &[Part], feature: usize, column: usize) -> f32 {
        let (usual, part) = self.columns[column];
        part.map_or(usual, |part| parts[part].inertia[feature])
    }
}

/// The heads of token layers, or those of sentence layers.
struct Group {
    parts: Vec<Part>,
    table: Table,
    squares: Squares,
    /// The features that dropout left to the last sentence.
    reading: Reading,
    /// For each feature, the largest value that training has seen, or 1 if it has not seen it.
    values: Vec<f32>,
}

pub(crate) struct SparseLearner {
    groups: Vec<Group>,
    /// The head whose own first pass is not read.
    own: Option<usize>,
    averaged_epochs: usize,
}

/// The features that heads of one kind read, and whether their gradient depends on their values. AdaGrad would
/// cancel a value that never varies.
fn blocks(
    input: SparseInput<'_>,
    is_class: bool,
    own: Option<usize>,
) -> impl Iterator<Item = (&Features, bool)> {
    let others = input.stacked_features.iter().enumerate().filter(move |(head, _)| Some(*head) != own);
    let fixed = std::iter::once(input.features.of(is_class)).chain(others.map(|(_, features)| features));
    fixed.map(|features| (features, false)).chain(input.features.given().map(|features| (features, true)))
}

impl Part {
    /// AdaGrad's sums are not stored, so they are guessed from how much a feature has learnt, and from its count.
    /// Common features then move slowly, and a few new sentences cannot undo what many old ones taught.
    ///
    /// Returns whether each column has been trained.
    fn go_on_from(&mut self, earlier: &Earlier, features: usize, usual: f32) -> Vec<bool> {
        let (weights, held) = (&earlier.weights[self.head], earlier.held.get(self.head));
        let terms =
            self.layout.terms().into_iter().filter(|([_, state], _)| held.is_some_and(|own| own[*state]));
        self.held = terms.map(|([column, _], _)| column).collect();
        let (inertia, mut is_trained) =
            (if self.held.is_empty() { INERTIA } else { 0.0 }, vec![false; self.layout.width]);
        for feature in 0..features {
            let mut learnt = 0.0;
            for (column, weight) in weights.cells(feature) {
                learnt += weight.abs();
                is_trained[column] |= weight != 0.0;
            }
            let count = earlier.counts.get(feature).unwrap_or(&0.0);
            self.inertia.push(usual * (1.0 + inertia * (learnt * learnt + (1.0 - earlier.share) * count)));
        }
        is_trained
    }
}

impl Group {
    fn new<'a>(
        heads: &[(usize, &Head)],
        features: usize,
        read: impl Iterator<Item = (&'a Features, bool)>,
        earlier: Option<&Earlier>,
    ) -> Self {
        let (mut counts, mut values) = (vec![0_u32; features], vec![0.0_f32; features]);
        for (own, is_graded) in read {
            for &(feature, value) in own.entries() {
                counts[feature as usize] = counts[feature as usize].saturating_add(1);
                values[feature as usize] = values[feature as usize].max(if is_graded { 1.0 } else { value });
            }
        }
        values.iter_mut().filter(|value| **value == 0.0 || earlier.is_some()).for_each(|value| *value = 1.0);
        let (mut parts, mut rates, mut squares) = (Vec::new(), Vec::new(), Squares { columns: Vec::new() });
        for &(head, own) in heads {
            let (layout, (rate, usual)) = (WeightLayout::new(own), schedule(own));
            let columns = rates.len()..rates.len() + layout.width;
            rates.resize(columns.end, rate);
            let mut part = Part { head, layout, columns, held: Vec::new(), inertia: Vec::new() };
            let is_trained =
                earlier.map(|earlier| part.go_on_from(earlier, features, usual)).unwrap_or_default();
            squares
                .columns
                .extend(is_trained.into_iter().map(|is_trained| (usual, is_trained.then_some(parts.len()))));
            squares.columns.resize(rates.len(), (usual, None));
            parts.push(part);
        }
        let mut table = Table::new(rates, &counts, |feature, column| squares.of(&parts, feature, column));
        for (part, earlier) in parts.iter().zip(earlier.into_iter().cycle()) {
            for feature in 0..features {
                for (column, weight) in earlier.weights[part.head].cells(feature).filter(|own| own.1 != 0.0) {
                    table.set(feature, part.columns.start + column, weight, part.inertia[feature]);
                }
            }
        }
        Self { parts, table, squares, reading: Reading::default(), values }
    }

    fn is_class(&self) -> bool {
        self.parts[0].layout.is_class
    }
}

impl SparseLearner {
    /// A learner for `heads`, over this many `features`, that will be given these `inputs`.
    pub(crate) fn new<'a>(
        heads: &[&Head],
        features: usize,
        inputs: impl Iterator<Item = SparseInput<'a>> + Clone,
        own: Option<usize>,
        earlier: Option<&Earlier>,
    ) -> Self {
        let group = |is_class: bool| {
            let heads = heads.iter().copied().enumerate().filter(|(_, head)| head.is_class() == is_class);
            let (heads, read) =
                (Vec::from_iter(heads), inputs.clone().flat_map(|input| blocks(input, is_class, own)));
            (!heads.is_empty()).then(|| Group::new(&heads, features, read, earlier))
        };
        Self { groups: [false, true].into_iter().filter_map(group).collect(), own, averaged_epochs: 0 }
    }

    /// `[tokens, states]` for each head.
    pub(crate) fn forward(&mut self, input: SparseInput, random: &mut fastrand::Rng) -> Vec<Vec<f64>> {
        let threshold = (DROPOUT * 65536.0) as u16;
        let mut scores = vec![Vec::new(); self.groups.iter().map(|group| group.parts.len()).sum()];
        for group in &mut self.groups {
            let blocks = Vec::from_iter(blocks(input, group.is_class(), self.own));
            let Group { parts, table, reading, .. } = group;
            reading.clear();
            for token in 0..input.tokens() {
                for (features, is_graded) in &blocks {
                    for &(feature, value) in features.at(token).iter().filter(|_| random.u16(..) >= threshold)
                    {
                        let pull = if *is_graded { value } else { 1.0 };
                        reading.add(table, feature as usize, value * (1.0 - DROPOUT).recip(), pull);
                    }
                }
                reading.end_token();
            }
            let totals = table.totals(reading);
            for Part { head, layout, columns, .. } in parts {
                scores[*head] = layout.to_states(&totals[columns.start..], table.width);
                if layout.is_class {
                    scores[*head].iter_mut().for_each(|score| *score *= class_pooling(input.tokens()));
                }
            }
        }
        scores
    }

    /// Takes the gradient of the scores that it last gave, and steps. It ignores a class's pooling, which AdaGrad
    /// would cancel.
    pub(crate) fn backward(&mut self, of_scores: &[Vec<f64>]) {
        for Group { parts, table, squares, reading, .. } in &mut self.groups {
            let mut gradient = vec![0.0; table.width];
            for token in 0..of_scores[parts[0].head].len() / parts[0].layout.states {
                let mut has_any = false;
                for Part { head, layout, columns, held, .. } in parts.iter() {
                    let (of_states, own) = (
                        &of_scores[*head][token * layout.states..][..layout.states],
                        &mut gradient[columns.clone()],
                    );
                    if of_states.iter().all(|&slope| slope > -NEGLIGIBLE) {
                        own.fill(0.0);
                        continue;
                    }
                    layout.to_columns(of_states, own);
                    held.iter().for_each(|&column| own[column] = 0.0);
                    has_any = true;
                }
                if has_any {
                    table.step(reading, token, &gradient, &|feature, column| {
                        squares.of(parts, feature, column)
                    });
                }
            }
        }
    }

    /// Adds the present weights to those that are averaged.
    pub(crate) fn add_to_average(&mut self) {
        self.averaged_epochs += 1;
        self.groups.iter_mut().for_each(|group| group.table.add_to_average());
    }

    /// The averaged weights of each head, with all scores multiplied by `scale`.
    pub(crate) fn finish(self, scale: f32) -> Vec<Weights> {
        let (factor, mut weights) = (scale / self.averaged_epochs as f32, Vec::new());

        for Group { parts, table, values, .. } in self.groups {
            for Part { head, layout, columns, .. } in parts {
                let add_row = |feature, row: &mut [f32]| {
                    table
                        .write_sums(feature, columns.start, factor, row)
                        .then(|| SMALLEST / values[feature].min(1.0))
                };
                weights.push((head, Weights::build(&layout, values.len(), add_row)));
            }
        }
        weights.sort_by_key(|(head, _)| *head);
        weights.into_iter().map(|(_, own)| own).collect()
    }
}
