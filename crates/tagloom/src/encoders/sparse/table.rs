//! The weights in training of heads that read the same features, side by side, so that a feature is one row.
//!
//! A common feature has every column. Most are rare and matter to a few labels, so their rows start empty, and gain a
//! cell when a column's gradient is large. Memory then follows the data, not `features × labels`.

use super::kernels::{Slopes, add_rows, inverse_root, prefetch, step_row};
use crate::labels::LANES;

/// A gradient above this gives a rare feature a cell.
const LARGE: f32 = 0.05;
/// A block of columns whose gradient is below this is not worth a step of a common feature.
const NEGLIGIBLE: f32 = 0.01;
/// A feature is common if training meets it once for this many columns.
const COLUMNS_PER_USE: usize = 8;
/// The place of a feature that is rare.
const RARE: usize = usize::MAX;
/// Values in a cache line.
const LINE: usize = 16;

#[derive(Clone, Copy)]
struct Cell {
    column: u32,
    weight: f32,
    /// The sum of its squared gradients.
    squares: f32,
    /// The sum of its weights at the ends of the averaged epochs.
    sum: f32,
}

pub(super) struct Table {
    pub(super) width: usize,
    /// AdaGrad's rate for each column.
    rates: Vec<f32>,
    /// Where each feature's row starts in `common`.
    places: Vec<usize>,
    /// For each common feature, its weights and then its squares.
    common: Vec<f32>,
    /// Their sums, at half of their places.
    sums: Vec<f32>,
    rare: Vec<Vec<Cell>>,
}

/// The features of a sentence, sorted by their kind of row.
#[derive(Default)]
pub(super) struct Reading {
    /// Each one's place and value, and what its gradient is multiplied by.
    common: Vec<(usize, f32)>,
    pulls: Vec<f32>,
    /// Each one's number, value and the same.
    rare: Vec<(usize, f32, f32)>,
    /// Where each token's end.
    ends: Vec<[usize; 2]>,
}

impl Reading {
    pub(super) fn clear(&mut self) {
        self.common.clear();
        self.pulls.clear();
        self.rare.clear();
        self.ends.clear();
    }

    #[inline(always)]
    pub(super) fn add(&mut self, table: &Table, feature: usize, value: f32, pull: f32) {
        if table.places[feature] == RARE {
            prefetch(&table.rare, feature);
            self.rare.push((feature, value, pull));
        } else {
            self.common.push((table.places[feature], value));
            self.pulls.push(pull);
        }
    }

    pub(super) fn end_token(&mut self) {
        self.ends.push([self.common.len(), self.rare.len()]);
    }

    fn at(&self, token: usize) -> [std::ops::Range<usize>; 2] {
        let starts = token.checked_sub(1).map_or([0, 0], |before| self.ends[before]);
        [0, 1].map(|kind| starts[kind]..self.ends[token][kind])
    }
}

impl Table {
    /// A table of zeros for features that training will meet this often. `squares` gives what the sum of squared
    /// gradients starts from, for a feature and a column.
    pub(super) fn new(rates: Vec<f32>, counts: &[u32], squares: impl Fn(usize, usize) -> f32) -> Self {
        let width = rates.len();
        let is_common = |count: u32| count as usize * COLUMNS_PER_USE >= width;
        let size = 2 * width * counts.iter().filter(|&&count| is_common(count)).count() + LINE;
        let mut common: Vec<f32> = Vec::with_capacity(size);
        common.resize(common.as_ptr().align_offset(LINE * size_of::<f32>()) % LINE, 0.0);
        let mut places = vec![RARE; counts.len()];
        for feature in (0..counts.len()).filter(|&feature| is_common(counts[feature])) {
            places[feature] = common.len();
            common.resize(common.len() + width, 0.0);
            common.extend((0..width).map(|column| squares(feature, column)));
        }
        let (sums, rare) = (vec![0.0; size / 2], vec![Vec::new(); counts.len()]);
        Self { width, rates, places, common, sums, rare }
    }

    /// Sets a weight that is still zero.
    pub(super) fn set(&mut self, feature: usize, column: usize, weight: f32, squares: f32) {
        match self.places[feature] {
            RARE => self.rare[feature].push(Cell { column: column as u32, weight, squares, sum: 0.0 }),
            place => self.common[place + column] = weight,
        }
    }

    /// `[tokens, width]`
    pub(super) fn totals(&self, reading: &Reading) -> Vec<f32> {
        let mut totals = vec![0.0; reading.ends.len() * self.width];
        for (token, totals) in totals.chunks_exact_mut(self.width).enumerate() {
            let [common, rare] = reading.at(token);
            for &(feature, ..) in &reading.rare[rare.clone()] {
                (0..self.rare[feature].len()).step_by(4).for_each(|cell| prefetch(&self.rare[feature], cell));
            }
            add_rows(totals, &self.common, &reading.common[common]);
            for &(feature, value, _) in &reading.rare[rare] {
                self.rare[feature]
                    .iter()
                    .for_each(|cell| totals[cell.column as usize] += value * cell.weight);
            }
        }
        totals
    }

    /// One AdaGrad step for the features of `token`. `squares` is as for [`Table::new`].
    pub(super) fn step(
        &mut self,
        reading: &Reading,
        token: usize,
        gradient: &[f32],
        squares: &dyn Fn(usize, usize) -> f32,
    ) {
        let [common, rare] = reading.at(token);
        let mut columns = Vec::with_capacity(self.width / LANES);
        for (block, (&gradient, &rates)) in
            gradient.as_chunks().0.iter().zip(self.rates.as_chunks().0).enumerate()
        {
            if gradient.iter().fold(false, |any, slope| any | (slope.abs() > NEGLIGIBLE)) {
                columns.push(Slopes { first: block * LANES, gradient, rates });
            }
        }
        for (&(place, _), &pull) in reading.common[common.clone()].iter().zip(&reading.pulls[common]) {
            step_row(&mut self.common[place..][..2 * self.width], pull, &columns);
        }
        if !rare.is_empty() {
            self.step_rare(&reading.rare[rare], gradient, squares);
        }
    }

    fn step_rare(
        &mut self,
        features: &[(usize, f32, f32)],
        gradient: &[f32],
        squares: &dyn Fn(usize, usize) -> f32,
    ) {
        // Each column with a large gradient gets a bit, by which a row shows those that it lacks.
        let (mut strong, mut bits) = (Vec::with_capacity(64), vec![0_u64; self.width]);
        for column in (0..self.width).filter(|&column| gradient[column].abs() > LARGE).take(64) {
            bits[column] = 1 << strong.len();
            strong.push(column);
        }
        for &(feature, _, pull) in features {
            let (cells, mut present) = (&mut self.rare[feature], 0);
            let step = |mut cell: Cell| {
                let (slope, rate) = (pull * gradient[cell.column as usize], self.rates[cell.column as usize]);
                cell.squares += slope * slope;
                cell.weight -= rate * slope * inverse_root(cell.squares);
                cell
            };
            for cell in cells.iter_mut() {
                present |= bits[cell.column as usize];
                *cell = step(*cell);
            }
            let missing = strong.len() - present.count_ones() as usize;
            if missing > 0 {
                cells.reserve_exact(missing);
                let new = |&column: &usize| Cell {
                    column: column as u32,
                    weight: 0.0,
                    squares: squares(feature, column),
                    sum: 0.0,
                };
                cells.extend(strong.iter().filter(|&&column| present & bits[column] == 0).map(new).map(step));
            }
        }
    }

    /// Adds the present weights to those that are averaged.
    pub(super) fn add_to_average(&mut self) {
        self.rare.iter_mut().flatten().for_each(|cell| cell.sum += cell.weight);
        for &place in self.places.iter().filter(|&&place| place != RARE) {
            let sums = &mut self.sums[place / 2..][..self.width];
            sums.iter_mut().zip(&self.common[place..]).for_each(|(sum, weight)| *sum += weight);
        }
    }

    /// Writes the sums of `feature`, from the column `first` on and multiplied by `factor`, over the zeros of `row`.
    /// Returns false if it has none there.
    pub(super) fn write_sums(&self, feature: usize, first: usize, factor: f32, row: &mut [f32]) -> bool {
        let place = self.places[feature];
        if place != RARE {
            row.iter_mut()
                .zip(&self.sums[place / 2 + first..])
                .for_each(|(weight, sum)| *weight = factor * sum);
            return true;
        }
        let mut has_any = false;
        for cell in &self.rare[feature] {
            if let Some(weight) = row.get_mut((cell.column as usize).wrapping_sub(first)) {
                (*weight, has_any) = (factor * cell.sum, true);
            }
        }
        has_any
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_and_rare_rows_follow_plain_adagrad() {
        const WIDTH: usize = 5 * LANES;
        let (mut random, mut reading) = (fastrand::Rng::with_seed(1), Reading::default());
        let mut table = Table::new(vec![0.1; WIDTH], &[1, 99], |_, _| 0.5);
        assert!(table.places[0] == RARE && table.places[1] != RARE);
        for feature in [0, 1] {
            reading.add(&table, feature, 2.0, -0.5);
            reading.end_token();
        }
        let mut plain = [(0.0, 0.5_f32); WIDTH];
        for _ in 0..9 {
            let gradient = [(); WIDTH].map(|()| 0.1 + random.f32());
            (0..2).for_each(|token| table.step(&reading, token, &gradient, &|_, _| 0.5));
            for ((weight, squares), slope) in plain.iter_mut().zip(gradient.map(|slope| -0.5 * slope)) {
                *squares += slope * slope;
                *weight -= 0.1 * slope / squares.sqrt();
            }
        }
        table.add_to_average();
        for (feature, totals) in table.totals(&reading).chunks(WIDTH).enumerate() {
            let mut sums = [0.0; WIDTH - 3];
            assert!(table.write_sums(feature, 3, 2.0, &mut sums) && sums == totals[3..]);
            assert!(
                totals
                    .iter()
                    .zip(plain)
                    .all(|(total, (weight, _))| (total / (2.0 * weight) - 1.0).abs() < 0.04)
            );
        }
    }
}
