//! Trains sparse weights: AdaGrad after every sentence, with feature dropout and averaging.

use std::ops::Range;

use super::features::Features;
use super::input::SparseInput;
use super::table::{ActiveFeatures, WeightTable};
use super::weights::{MIN_WEIGHT, Weights, emissions_from_totals};
use crate::labels::{Head, WeightLayout};

/// The share of features that each token loses in training.
const DROPOUT: f32 = 0.1;
/// At a token where the gradients of a head's gold states are all smaller than this, the head is not worth a step.
const NEGLIGIBLE_GRADIENT: f64 = 0.002;
/// How much a parent model slows a feature down. A weight of 1, or one of the parent's tokens that had the feature, adds
/// about this many times the default to its initial sum of squares.
const PARENT_DAMPING: f32 = 30.0;

/// The wider a table, the fewer features have dense rows, and the more cells the slow rare rows have. So layers of tokens share
/// one only up to this many columns. The classes of a set always do, since a sentence teaches few of them anything.
const MAX_TABLE_WIDTH: usize = 256;

/// AdaGrad's learning rate for `head`, and the sum of squared gradients that it starts from by default. Labels that are
/// rare among `O` do better with short steps.
fn hyperparameters(head: &Head) -> (f32, f32) {
    if head.is_span() || head.background().is_some() { (0.04, 0.05) } else { (0.1, 0.3) }
}

/// What a warm start takes from the parent model.
pub(crate) struct ParentWeights<'a> {
    /// For each head.
    pub(crate) weights: &'a [Weights],
    /// For each head and state, whether its emissions must stay as they are.
    pub(crate) frozen: &'a [Vec<bool>],
    /// For each feature, about how many of the parent's training tokens had it.
    pub(crate) counts: Vec<f32>,
    /// The new tokens' share of all that the model will have learnt from.
    pub(crate) new_share: f32,
}

/// The sparse weights of one stage, in training.
pub(crate) struct SparseLearner {
    groups: Vec<HeadGroup>,
    /// In a stacked stage, the heads whose predictions it reads.
    informants: Vec<usize>,
    averaged_epochs: usize,
}

/// Heads that read the same features, and so share a table: either token heads, or class heads.
struct HeadGroup {
    heads: Vec<HeadColumns>,
    table: WeightTable,
    initial_squares: InitialSquares,
    /// The features of the last sentence that survived dropout.
    active: ActiveFeatures,
    /// For each feature, the largest value that it has in training, or 1 where that is not known.
    max_values: Vec<f32>,
}

/// One head's part of a table.
struct HeadColumns {
    /// Its index among the learner's heads.
    head: usize,
    layout: WeightLayout,
    columns: Range<usize>,
    /// The columns that are not trained, counted from its first.
    frozen: Vec<usize>,
    /// For each feature, the initial sum of squares in the columns that the parent trained. Empty without a parent.
    inherited_squares: Vec<f32>,
}

/// What each cell's sum of squared gradients starts from.
#[derive(Default)]
struct InitialSquares {
    /// For each column, the default, and if the parent trained the column, the index of its head in the group. The
    /// columns of a new label or layer have the default, and so learn at full speed.
    columns: Vec<(f32, Option<usize>)>,
}

impl InitialSquares {
    fn of(&self, heads: &[HeadColumns], feature: usize, column: usize) -> f32 {
        let (default, inherited_by) = self.columns[column];
        inherited_by.map_or(default, |index| heads[index].inherited_squares[feature])
    }
}

impl SparseLearner {
    /// A learner for `heads`, over this many `features`, that will be given these `inputs` in each epoch.
    pub(crate) fn new<'a>(
        heads: &[&Head],
        features: usize,
        inputs: impl Iterator<Item = SparseInput<'a>> + Clone,
        informants: &[usize],
        parent: Option<&ParentWeights>,
    ) -> Self {
        let mut groups = Vec::new();
        for is_class in [false, true] {
            let of_kind = heads.iter().copied().enumerate().filter(|(_, head)| head.is_class() == is_class);
            let mut width = 0;
            let fits = |(_, last): &(usize, &Head), (_, next): &(usize, &Head)| {
                width += WeightLayout::new(last).width;
                let fits = next.belongs_to_sentence_layer()
                    || width + WeightLayout::new(next).width <= MAX_TABLE_WIDTH;
                width *= usize::from(fits);
                fits
            };
            for group in Vec::from_iter(of_kind).chunk_by(fits) {
                let sets = inputs.clone().flat_map(|input| feature_sets(input, is_class, informants));
                groups.push(HeadGroup::new(group, features, sets, parent));
            }
        }
        Self { groups, informants: informants.to_vec(), averaged_epochs: 0 }
    }

    pub(crate) fn informants(&self) -> &[usize] {
        &self.informants
    }

    /// Each head's emissions, `[tokens, states]`, under a new draw of dropout.
    pub(crate) fn forward(&mut self, input: SparseInput, random: &mut fastrand::Rng) -> Vec<Vec<f64>> {
        let drop_below = (DROPOUT * 65536.0) as u16;
        let mut emissions = vec![Vec::new(); self.groups.iter().map(|group| group.heads.len()).sum()];
        for group in &mut self.groups {
            let sets = Vec::from_iter(feature_sets(input, group.is_class(), &self.informants));
            let HeadGroup { heads, table, active, .. } = group;
            active.clear(sets.iter().map(|(features, _)| features.entries().len()).sum());
            for token in 0..input.tokens() {
                for (features, is_real_valued) in &sets {
                    for &(feature, value) in features.at(token) {
                        let grad_scale = if *is_real_valued { value } else { 1.0 };
                        let factors = [value * (1.0 - DROPOUT).recip(), grad_scale];
                        active.add(table, feature as usize, factors, random.u16(..) >= drop_below);
                    }
                }
                active.end_token();
            }
            let totals = table.totals(active);
            for HeadColumns { head, layout, columns, .. } in heads {
                emissions[*head] =
                    emissions_from_totals(layout, &totals[columns.start..], table.width, input.tokens());
            }
        }
        emissions
    }

    /// Steps by the gradient of the emissions that [`SparseLearner::forward`] last gave. The factor of a class's
    /// pooling is left out of the gradient, since AdaGrad would cancel it.
    pub(crate) fn backward(&mut self, emission_grads: &[Vec<f64>]) {
        for HeadGroup { heads, table, initial_squares, active, .. } in &mut self.groups {
            let mut gradient = vec![0.0; table.width];
            let tokens = emission_grads[heads[0].head].len() / heads[0].layout.states;
            for token in 0..tokens {
                let mut needs_step = false;
                for HeadColumns { head, layout, columns, frozen, .. } in heads.iter() {
                    let state_grads = &emission_grads[*head][token * layout.states..][..layout.states];
                    let column_grads = &mut gradient[columns.clone()];
                    // Only gold states have a negative gradient.
                    if state_grads.iter().all(|&grad| grad > -NEGLIGIBLE_GRADIENT) {
                        column_grads.fill(0.0);
                        continue;
                    }
                    layout.to_columns(state_grads, column_grads);
                    frozen.iter().for_each(|&column| column_grads[column] = 0.0);
                    needs_step = true;
                }
                if needs_step {
                    table.step(active, token, &gradient, &|feature, column| {
                        initial_squares.of(heads, feature, column)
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

    /// The averaged weights of each head, multiplied by `scale`.
    pub(crate) fn finish(self, scale: f32) -> Vec<Weights> {
        let factor = scale / self.averaged_epochs as f32;
        let mut by_head = Vec::new();
        for HeadGroup { heads, table, max_values, .. } in self.groups {
            for HeadColumns { head, layout, columns, .. } in heads {
                // A feature with small values needs a larger weight to matter, so it is pruned harder.
                let fill_row = |feature, row: &mut [f32]| {
                    let has_cells = table.write_sums(feature, columns.start, factor, row);
                    has_cells.then(|| MIN_WEIGHT / max_values[feature].min(1.0))
                };
                by_head.push((head, Weights::build(&layout, max_values.len(), fill_row)));
            }
        }
        by_head.sort_by_key(|(head, _)| *head);
        by_head.into_iter().map(|(_, weights)| weights).collect()
    }
}

/// The sets of features that token heads or class heads read, each with whether it is real-valued.
///
/// Only the user's features are, and only their gradients are multiplied by their values. A template's value is meant
/// to set how fast its features learn, and in the gradient AdaGrad would cancel a factor that never varies.
fn feature_sets<'a>(
    input: SparseInput<'a>,
    is_class: bool,
    informants: &[usize],
) -> impl Iterator<Item = (&'a Features, bool)> {
    let built_in =
        std::iter::once(input.features.for_head(is_class)).chain(input.stacked_features_of(informants));
    let from_user = input.features.from_user.as_deref();
    built_in.map(|features| (features, false)).chain(from_user.map(|features| (features, true)))
}

impl HeadGroup {
    /// Each of `group` comes with its index among the learner's heads. `sets` are the [`feature_sets`] of an epoch.
    fn new<'a>(
        group: &[(usize, &Head)],
        features: usize,
        sets: impl Iterator<Item = (&'a Features, bool)>,
        parent: Option<&ParentWeights>,
    ) -> Self {
        let (counts, mut max_values) = counts_and_max_values(features, sets);
        // A feature may have had any value in the parent's training.
        max_values
            .iter_mut()
            .filter(|value| **value == 0.0 || parent.is_some())
            .for_each(|value| *value = 1.0);

        let mut heads = Vec::new();
        let mut rates = Vec::new();
        let mut initial_squares = InitialSquares::default();
        for &(index, head) in group {
            let layout = WeightLayout::new(head);
            let (rate, default_squares) = hyperparameters(head);
            let columns = rates.len()..rates.len() + layout.width;
            rates.resize(columns.end, rate);
            let mut of_head = HeadColumns {
                head: index,
                layout,
                columns,
                frozen: Vec::new(),
                inherited_squares: Vec::new(),
            };
            if let Some(parent) = parent {
                for is_trained in of_head.inherit(parent, features, default_squares) {
                    initial_squares.columns.push((default_squares, is_trained.then_some(heads.len())));
                }
            }
            initial_squares.columns.resize(rates.len(), (default_squares, None));
            heads.push(of_head);
        }

        let mut table =
            WeightTable::new(rates, &counts, |feature, column| initial_squares.of(&heads, feature, column));
        if let Some(parent) = parent {
            heads.iter().for_each(|head| head.copy_weights(parent, &mut table));
        }
        Self { heads, table, initial_squares, active: ActiveFeatures::default(), max_values }
    }

    fn is_class(&self) -> bool {
        self.heads[0].layout.is_class
    }
}

/// For each of so many `features`, how often `sets` have it, and its largest value there. That of a real-valued
/// feature is taken to be 1.
fn counts_and_max_values<'a>(
    features: usize,
    sets: impl Iterator<Item = (&'a Features, bool)>,
) -> (Vec<u32>, Vec<f32>) {
    let mut counts = vec![0_u32; features];
    let mut max_values = vec![0.0_f32; features];
    for (set, is_real_valued) in sets {
        for &(feature, value) in set.entries() {
            let feature = feature as usize;
            counts[feature] = counts[feature].saturating_add(1);
            max_values[feature] = max_values[feature].max(if is_real_valued { 1.0 } else { value });
        }
    }
    (counts, max_values)
}

impl HeadColumns {
    /// Sets `frozen` and `inherited_squares`, and returns for each column whether the `parent` trained it.
    ///
    /// A model does not store AdaGrad's sums of squares, so they are guessed from the size of a feature's weights and
    /// from its count. Common features then move slowly, and a few new sentences cannot undo what many old ones taught.
    /// Where the old states are frozen there is nothing to undo, and no need to slow down.
    fn inherit(&mut self, parent: &ParentWeights, features: usize, default_squares: f32) -> Vec<bool> {
        let is_frozen = |state: usize| parent.frozen.get(self.head).is_some_and(|frozen| frozen[state]);
        let frozen_terms = self.layout.terms().into_iter().filter(|([_, state], _)| is_frozen(*state));
        self.frozen = frozen_terms.map(|([column, _], _)| column).collect();

        let damping = if self.frozen.is_empty() { PARENT_DAMPING } else { 0.0 };
        let mut is_trained = vec![false; self.layout.width];
        for feature in 0..features {
            let mut l1_norm = 0.0;
            for (column, weight) in parent.weights[self.head].row(feature) {
                l1_norm += weight.abs();
                is_trained[column] |= weight != 0.0;
            }
            let count = parent.counts.get(feature).unwrap_or(&0.0);
            let learnt = l1_norm * l1_norm + (1.0 - parent.new_share) * count;
            self.inherited_squares.push(default_squares * (1.0 + damping * learnt));
        }
        is_trained
    }

    /// Starts its columns of `table` from the weights of the `parent`.
    fn copy_weights(&self, parent: &ParentWeights, table: &mut WeightTable) {
        for (feature, &squares) in self.inherited_squares.iter().enumerate() {
            for (column, weight) in
                parent.weights[self.head].row(feature).filter(|(_, weight)| *weight != 0.0)
            {
                table.set(feature, self.columns.start + column, weight, squares);
            }
        }
    }
}
