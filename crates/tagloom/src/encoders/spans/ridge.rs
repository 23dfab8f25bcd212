//! Ridge regression by dual coordinate ascent (Shalev-Shwartz and Zhang, 2013), which needs no learning rate.

/// The weight of the squared weights in the loss, as a share of the mean squared length of an input.
const RIDGE: f32 = 0.12;
const LANES: usize = 32;

/// One input, with a sparse and a dense part.
pub(super) struct Input {
    /// Each feature's id, once, with its value.
    pub(super) sparse: Vec<(usize, f32)>,
    pub(super) dense: Vec<f32>,
}

/// A linear map from an input to a score for each of some columns.
#[derive(Debug, Clone, Default)]
pub(super) struct Linear {
    pub(super) columns: usize,
    /// `[features, columns]`
    pub(super) sparse: Vec<f32>,
    /// `[columns, dense values]`
    pub(super) dense: Vec<f32>,
}

/// Summed in lanes, so that it is vectorised and still the same on every processor.
#[multiversion::multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, rest_of_a), (b, rest_of_b)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut lanes = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        lanes = std::array::from_fn(|lane| lanes[lane] + a[lane] * b[lane]);
    }
    lanes.into_iter().chain(rest_of_a.iter().zip(rest_of_b).map(|(a, b)| a * b)).sum()
}

/// `total += factor · values`
#[multiversion::multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
pub(super) fn add_scaled(total: &mut [f32], factor: f32, values: &[f32]) {
    total.iter_mut().zip(values).for_each(|(total, value)| *total += factor * value);
}

impl Input {
    fn squared_length(&self) -> f32 {
        self.sparse.iter().map(|(_, value)| value * value).sum::<f32>() + dot(&self.dense, &self.dense)
    }
}

impl Linear {
    pub(super) fn scores(&self, Input { sparse, dense }: &Input) -> Vec<f32> {
        let of_column = |column: usize| dot(&self.dense[column * dense.len()..][..dense.len()], dense);
        let mut scores = Vec::from_iter((0..self.columns).map(of_column));
        for &(feature, value) in sparse {
            scores
                .iter_mut()
                .zip(&self.sparse[feature * self.columns..])
                .for_each(|(score, weight)| *score += value * weight);
        }
        scores
    }

    /// Adds the change `W` that minimises `Σ ‖score - target‖² + ridge · ‖W‖²`. Each of `examples` has the column in which its
    /// target is 1. The mean target is taken off, so that a common type gets no lead on top of the one that the CRF gives it.
    pub(super) fn fit(&mut self, examples: &[(Input, usize)], epochs: usize, seed: u64) {
        let squared_lengths = Vec::from_iter(examples.iter().map(|(input, _)| input.squared_length()));
        let ridge = RIDGE * squared_lengths.iter().sum::<f32>() / examples.len() as f32;
        let mut mean = vec![0.0; self.columns];
        examples.iter().for_each(|(_, column)| mean[*column] += (examples.len() as f32).recip());
        let mut duals = vec![vec![0.0; self.columns]; examples.len()];
        let mut order = Vec::from_iter(0..examples.len());
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..epochs {
            random.shuffle(&mut order);
            for &index in &order {
                let ((input, target), duals) = (&examples[index], &mut duals[index]);
                let mut steps = self.scores(input);
                for (column, step) in steps.iter_mut().enumerate() {
                    let error = f32::from(column == *target) - mean[column] - *step;
                    *step = (error - ridge * duals[column]) / (ridge + squared_lengths[index]);
                    duals[column] += *step;
                    add_scaled(&mut self.dense[column * input.dense.len()..], *step, &input.dense);
                }
                for &(feature, value) in &input.sparse {
                    self.sparse[feature * self.columns..]
                        .iter_mut()
                        .zip(&steps)
                        .for_each(|(weight, step)| *weight += value * step);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_ends_where_no_step_lowers_the_loss() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut values = |count| Vec::from_iter((0..count).map(|_| random.f32() - 0.5));
        let examples =
            Vec::from_iter((0..12).map(|index| {
                (Input { sparse: (0..).zip(values(5)).collect(), dense: values(35) }, index % 3)
            }));
        let ridge = RIDGE * examples.iter().map(|(input, _)| input.squared_length()).sum::<f32>() / 12.0;
        // All weights are in one list, and no kernel is used.
        let loss = |weights: &[f32]| {
            let error = |(Input { sparse, dense }, target): &(Input, usize), column: usize| {
                let of_sparse = sparse.iter().map(|(feature, value)| value * weights[3 * feature + column]);
                let of_dense =
                    dense.iter().zip(&weights[15 + 35 * column..]).map(|(value, weight)| value * weight);
                of_sparse.chain(of_dense).sum::<f32>() - (f32::from(column == *target) - 1.0 / 3.0)
            };
            let errors = examples.iter().flat_map(|example| (0..3).map(move |column| error(example, column)));
            errors
                .map(|error| error * error)
                .chain(weights.iter().map(|weight| ridge * weight * weight))
                .sum::<f32>()
        };
        let mut linear = Linear { columns: 3, sparse: vec![0.0; 15], dense: vec![0.0; 105] };
        linear.fit(&examples, 100, 1);
        let weights = [linear.sparse, linear.dense].concat();
        for (cell, step) in (0..weights.len()).flat_map(|cell| [(cell, 0.01), (cell, -0.01)]) {
            let mut moved = weights.clone();
            moved[cell] += step;
            assert!(loss(&moved) > loss(&weights), "{cell}");
        }
    }
}
