//! Trains sparse weights: AdaGrad after every sentence, with feature dropout and averaging.
//!
//! Most features are rare and matter to a few labels, so a row starts empty, gains a cell when a column's
//! gradient is large, and becomes dense once that is smaller. Memory then follows the data, not
//! `features × labels`.

use multiversion::multiversion;

use super::Weights;
use crate::model::{Columns, Head, Input, LANES, pooling};

/// The share of features that each token loses in training.
const DROPOUT: f32 = 0.1;
/// A gradient below this is not worth a step.
const NEGLIGIBLE: f32 = 0.002;
/// A gradient above this gives a sparse row a cell.
const LARGE: f32 = 0.05;
/// A row with fewer cells than this stays sparse, however narrow its table.
const FEWEST_DENSE: usize = 8;
/// In a later training, how much a feature is slowed by a weight of 1, and by each earlier token that had it.
const INERTIA: f32 = 30.0;

/// AdaGrad's rate, and the sum of squares that it starts from.
fn schedule(head: &Head) -> (f32, f32) {
    match head {
        Head { is_span: true, .. } => (0.04, 0.05),
        _ => (0.1, 0.3),
    }
}

#[derive(Clone, Copy)]
struct Cell {
    column: u32,
    weight: f32,
    /// The sum of its squared gradients.
    squares: f32,
    /// The sum of its weights at the ends of the averaged epochs.
    sum: f32,
}

#[derive(Clone)]
enum Row {
    Sparse(Vec<Cell>),
    /// The weights, then the squares, then the sums.
    Dense(Box<[f32]>),
}

struct Table {
    layout: Columns,
    rows: Vec<Row>,
    schedule: (f32, f32),
    /// The columns that are not trained.
    held: Vec<usize>,
    /// After an earlier training, for each feature, the sum of squares that its cells start from.
    inertia: Vec<f32>,
    /// And the columns that this holds for. Those of a new label or layer learn at full speed.
    is_trained: Vec<bool>,
}

pub(crate) struct SparseLearner {
    tables: Vec<Table>,
    /// The head whose own first pass is not read.
    own: Option<usize>,
    averaged_epochs: usize,
    /// For token layers, and for sentence layers.
    kept: [Kept; 2],
}

/// The features that dropout left to the last sentence; token `t`'s end at `features[ends[t]]`.
#[derive(Default)]
struct Kept {
    /// A feature, its value, and what its gradient is multiplied by.
    features: Vec<(u32, f32, f32)>,
    ends: Vec<usize>,
}

impl SparseLearner {
    /// A learner for `heads`, over this many `features`.
    pub(crate) fn new<'a>(
        heads: impl Iterator<Item = &'a Head>,
        features: usize,
        own: Option<usize>,
    ) -> Self {
        let table = |head| Table {
            layout: Columns::new(head),
            rows: vec![Row::Sparse(Vec::new()); features],
            schedule: schedule(head),
            held: Vec::new(),
            inertia: Vec::new(),
            is_trained: Vec::new(),
        };
        Self { tables: heads.map(table).collect(), own, averaged_epochs: 0, kept: Default::default() }
    }

    /// Goes on from trained `weights`, and leaves alone what the `held` states are scored by; both are by head.
    ///
    /// AdaGrad's sums are not stored, so they are guessed from how much a feature has learnt, from the `counts` of its
    /// tokens, and from the `share` of all tokens so far that is new. Common features then move slowly, and a few new sentences cannot
    /// undo what many old ones taught.
    pub(crate) fn start_from(&mut self, weights: &[Weights], held: &[Vec<bool>], counts: &[f32], share: f32) {
        for ((table, weights), held) in self.tables.iter_mut().zip(weights).zip(held) {
            let (width, (_, initial)) = (table.layout.width, table.schedule);
            let terms = table.layout.terms().into_iter().filter(|([_, state], _)| held[*state]);
            table.held = terms.map(|([column, _], _)| column).collect();
            let inertia = if table.held.is_empty() { INERTIA } else { 0.0 };
            table.is_trained = vec![false; width];
            let cells = (0..table.rows.len()).flat_map(|feature| weights.cells(feature));
            cells
                .filter(|(_, weight)| *weight != 0.0)
                .for_each(|(column, _)| table.is_trained[column] = true);
            for (feature, row) in table.rows.iter_mut().enumerate() {
                let learnt: f32 = weights.cells(feature).map(|(_, weight)| weight.abs()).sum();
                let squares = initial
                    * (1.0
                        + inertia * (learnt * learnt + (1.0 - share) * counts.get(feature).unwrap_or(&0.0)));
                let cell = |(column, weight): (usize, f32)| Cell {
                    column: column as u32,
                    weight,
                    squares,
                    sum: 0.0,
                };
                let cells: Vec<Cell> =
                    weights.cells(feature).filter(|(_, weight)| *weight != 0.0).map(cell).collect();
                *row = if is_better_dense(&cells, width) {
                    dense(&cells, width, |column| if table.is_trained[column] { squares } else { initial })
                } else {
                    Row::Sparse(cells)
                };
                table.inertia.push(squares);
            }
        }
    }

    /// `[tokens, states]` for each head. The scores of a head that is not `wanted` are never read.
    pub(crate) fn forward(
        &mut self,
        input: Input,
        wanted: &[bool],
        random: &mut fastrand::Rng,
    ) -> Vec<Vec<f64>> {
        let threshold = (DROPOUT * 65536.0) as u16;
        let others = input.first_pass.iter().enumerate().filter(|(head, _)| Some(*head) != self.own);
        for (kept, is_class) in self.kept.iter_mut().zip([false, true]) {
            kept.features.clear();
            kept.ends.clear();
            let is_read = self.tables.iter().any(|table| table.layout.is_class == is_class);
            let blocks =
                std::iter::once(input.words.of(is_class)).chain(others.clone().map(|(_, features)| features));
            for token in (0..input.tokens()).filter(|_| is_read) {
                for features in blocks.clone() {
                    let own = features.at(token).iter().filter(|_| random.u16(..) >= threshold);
                    kept.features
                        .extend(own.map(|&(feature, value)| (feature, value / (1.0 - DROPOUT), 1.0)));
                }
                let given = input.words.given().iter().flat_map(|own| own.at(token)).collect::<Vec<_>>();
                let given = given.into_iter().filter(|_| random.u16(..) >= threshold);
                kept.features
                    .extend(given.map(|&(feature, value)| (feature, value / (1.0 - DROPOUT), value)));
                kept.ends.push(kept.features.len());
            }
        }
        let of_head = |(table, &is_wanted): (&Table, &bool)| {
            let Kept { features, ends } = &self.kept[usize::from(table.layout.is_class)];
            let mut own = if is_wanted {
                scores(table, features, ends)
            } else {
                vec![0.0; ends.len() * table.layout.states]
            };
            if table.layout.is_class {
                let factor = pooling(ends.len());
                own.iter_mut().for_each(|score| *score *= factor);
            }
            own
        };
        self.tables.iter().zip(wanted).map(of_head).collect()
    }

    /// Takes the gradient of the scores that it last gave, and steps.
    pub(crate) fn backward(&mut self, of_scores: &[Vec<f64>]) {
        for (table, of_scores) in self.tables.iter_mut().zip(of_scores) {
            let Kept { features, ends } = &self.kept[usize::from(table.layout.is_class)];
            update(table, features, ends, of_scores);
        }
    }

    /// Adds the present weights to those that are averaged.
    pub(crate) fn add_to_average(&mut self) {
        self.averaged_epochs += 1;
        for Table { layout, rows, .. } in &mut self.tables {
            for row in rows {
                match row {
                    Row::Sparse(cells) => cells.iter_mut().for_each(|cell| cell.sum += cell.weight),
                    Row::Dense(row) => {
                        let (weights, rest) = row.split_at_mut(layout.width);
                        rest[layout.width..]
                            .iter_mut()
                            .zip(weights)
                            .for_each(|(sum, weight)| *sum += *weight);
                    }
                }
            }
        }
    }

    /// The averaged weights of each head, with all scores multiplied by `scale`.
    pub(crate) fn finish(self, scale: f32) -> Vec<Weights> {
        let factor = scale / self.averaged_epochs as f32;
        let weights = |Table { layout, rows, .. }| {
            Weights::build(&layout, rows.len(), |feature, totals| match &rows[feature] {
                Row::Sparse(cells) => {
                    cells.iter().for_each(|cell| totals[cell.column as usize] = factor * cell.sum);
                    !cells.is_empty()
                }
                Row::Dense(row) => {
                    totals
                        .iter_mut()
                        .zip(&row[2 * layout.width..])
                        .for_each(|(total, sum)| *total = factor * sum);
                    true
                }
            })
        };
        self.tables.into_iter().map(weights).collect()
    }
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn scores(table: &Table, features: &[(u32, f32, f32)], ends: &[usize]) -> Vec<f64> {
    let mut scores = Vec::with_capacity(ends.len() * table.layout.states);
    let (mut totals, mut start) = (vec![0.0; table.layout.width], 0);
    for &end in ends {
        totals.fill(0.0);
        for &(feature, value, _) in &features[start..end] {
            match &table.rows[feature as usize] {
                Row::Sparse(cells) => {
                    cells.iter().for_each(|cell| totals[cell.column as usize] += value * cell.weight)
                }
                Row::Dense(row) => {
                    for (totals, weights) in
                        totals.as_chunks_mut::<LANES>().0.iter_mut().zip(row.as_chunks::<LANES>().0)
                    {
                        *totals = std::array::from_fn(|lane| totals[lane] + value * weights[lane]);
                    }
                }
            }
        }
        table.layout.to_states(&totals, &mut scores);
        start = end;
    }
    scores
}

/// One AdaGrad step for each token. It ignores a feature's value and a class's pooling, which AdaGrad would cancel.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn update(table: &mut Table, features: &[(u32, f32, f32)], ends: &[usize], of_scores: &[f64]) {
    let (width, states) = (table.layout.width, table.layout.states);
    let (rate, initial) = table.schedule;
    let mut gradient = vec![0.0; width];
    // The blocks of columns with a gradient; the columns with a large one; and a bit for each of those.
    let (mut blocks, mut strong, mut bits) = (Vec::new(), Vec::new(), vec![0_u64; width]);
    for (token, of_states) in of_scores.chunks_exact(states).enumerate() {
        if of_states.iter().all(|&slope| slope > -f64::from(NEGLIGIBLE)) {
            continue;
        }
        table.layout.to_columns(of_states, &mut gradient);
        table.held.iter().for_each(|&column| gradient[column] = 0.0);
        blocks.clear();
        blocks.extend((0..width / LANES).filter(|block| {
            gradient[block * LANES..][..LANES].iter().any(|slope| slope.abs() > 0.5 * NEGLIGIBLE)
        }));
        strong.drain(..).for_each(|column: usize| bits[column] = 0);
        strong.extend((0..width).filter(|&column| gradient[column].abs() > LARGE).take(64));
        strong.iter().enumerate().for_each(|(bit, &column)| bits[column] = 1 << bit);

        for &(feature, _, pull) in
            &features[token.checked_sub(1).map_or(0, |before| ends[before])..ends[token]]
        {
            match &mut table.rows[feature as usize] {
                Row::Dense(row) => {
                    let (weights, squares) = row.as_chunks_mut::<LANES>().0.split_at_mut(width / LANES);
                    for &block in &blocks {
                        let (slopes, old) = (
                            gradient.as_chunks::<LANES>().0[block].map(|slope| pull * slope),
                            (weights[block], squares[block]),
                        );
                        let sums: [f32; LANES] =
                            std::array::from_fn(|lane| old.1[lane] + slopes[lane] * slopes[lane]);
                        weights[block] =
                            std::array::from_fn(|lane| old.0[lane] - rate * slopes[lane] / sums[lane].sqrt());
                        squares[block] = sums;
                    }
                }
                Row::Sparse(cells) => {
                    let initial = |column: usize| match table.is_trained.get(column) {
                        Some(true) => table.inertia[feature as usize],
                        _ => initial,
                    };
                    let present = cells.iter().fold(0, |present, cell| present | bits[cell.column as usize]);
                    if (present.count_ones() as usize) < strong.len() {
                        let missing = strong.iter().filter(|&&column| present & bits[column] == 0);
                        cells.reserve_exact(strong.len() - present.count_ones() as usize);
                        cells.extend(missing.map(|&column| Cell {
                            column: column as u32,
                            weight: 0.0,
                            squares: initial(column),
                            sum: 0.0,
                        }));
                    }
                    for cell in cells.iter_mut() {
                        let slope = pull * gradient[cell.column as usize];
                        cell.squares += slope * slope;
                        cell.weight -= rate * slope / cell.squares.sqrt();
                    }
                    if is_better_dense(cells, width) {
                        table.rows[feature as usize] = dense(cells, width, initial);
                    }
                }
            }
        }
    }
}

fn is_better_dense(cells: &[Cell], width: usize) -> bool {
    4 * cells.len() > width && cells.len() >= FEWEST_DENSE
}

fn dense(cells: &[Cell], width: usize, initial: impl Fn(usize) -> f32) -> Row {
    let mut row = vec![0.0; 3 * width];
    (0..width).for_each(|column| row[width + column] = initial(column));
    for &Cell { column, weight, squares, sum } in cells {
        let column = column as usize;
        (row[column], row[width + column], row[2 * width + column]) = (weight, squares, sum);
    }
    Row::Dense(row.into())
}
