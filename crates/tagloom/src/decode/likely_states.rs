//! Each token's likely states: a sparse form of a `[tokens, states]` table of marginals.

use tagloom_crf::for_each_above;

/// States less likely than this are dropped.
const STATE_FLOOR: f64 = 0.002;

/// For each token, its states with their probabilities, the likeliest first.
#[derive(Debug, Clone, Default)]
pub(super) struct LikelyStates {
    /// Those of token `t` end at `entries[ends[t]]`.
    ends: Vec<u32>,
    entries: Vec<(u32, f32)>,
}

impl LikelyStates {
    /// From the `[tokens, states]` marginals, each multiplied by `scale`. If there is a `remainder` state, that is not
    /// scaled, but gets whatever probability the others leave.
    pub(super) fn new(table: &[f64], states: usize, scale: f64, remainder: Option<usize>) -> Self {
        let tokens = table.len() / states;
        let mut likely = Self { ends: Vec::with_capacity(tokens), entries: Vec::with_capacity(4 * tokens) };
        // The floor is below the uniform probability, so that every token keeps a state.
        let floor = STATE_FLOOR.min(0.5 / states as f64) / scale;
        let mut above_floor = Vec::new();
        for row in table.chunks_exact(states) {
            above_floor.clear();
            for_each_above(row, floor, |state| above_floor.push((state as u32, scale * row[state])));
            likely.push(above_floor.iter().copied(), remainder);
        }
        likely
    }

    /// Each token is certain of its state in `path`.
    pub(super) fn of_path(path: &[usize]) -> Self {
        Self {
            ends: (1..=path.len() as u32).collect(),
            entries: path.iter().map(|&state| (state as u32, 1.0)).collect(),
        }
    }

    /// One token, with all its states however unlikely they are.
    pub(super) fn of_one_token(probabilities: &[f64]) -> Self {
        let mut likely = Self::default();
        likely.push((0..).zip(probabilities.iter().copied()), None);
        likely
    }

    /// With every probability multiplied by `scale`, and the state `remainder` given what the others leave.
    pub(super) fn scaled(&self, scale: f64, remainder: Option<usize>) -> Self {
        let mut scaled = Self::default();
        for token in 0..self.tokens() {
            let states =
                self.at(token).iter().map(|&(state, probability)| (state, scale * f64::from(probability)));
            scaled.push(states, remainder);
        }
        scaled
    }

    /// As `[tokens, states]`.
    pub(super) fn to_table(&self, states: usize) -> Vec<f64> {
        let mut table = vec![0.0; self.tokens() * states];
        for (token, row) in table.chunks_exact_mut(states).enumerate() {
            self.at(token).iter().for_each(|&(state, probability)| row[state as usize] = probability.into());
        }
        table
    }

    /// Adds a token.
    fn push(&mut self, states: impl Iterator<Item = (u32, f64)>, remainder: Option<usize>) {
        let start = self.entries.len();
        let others = states.filter(|&(state, _)| Some(state as usize) != remainder);
        self.entries.extend(others.map(|(state, probability)| (state, probability as f32)));
        if let Some(remainder) = remainder {
            let of_others: f32 = self.entries[start..].iter().map(|(_, probability)| probability).sum();
            self.entries.push((remainder as u32, (1.0 - of_others).max(0.0)));
        }
        self.entries[start..].sort_by(|a, b| b.1.total_cmp(&a.1));
        self.ends.push(self.entries.len() as u32);
    }

    pub(super) fn tokens(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn at(&self, token: usize) -> &[(u32, f32)] {
        let start = token.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.entries[start as usize..self.ends[token] as usize]
    }

    /// The probability that `token` is in a state for which `is_counted` holds.
    pub(super) fn probability(&self, token: usize, is_counted: impl Fn(usize) -> bool) -> f64 {
        let counted = self.at(token).iter().filter(|&&(state, _)| is_counted(state as usize));
        counted.map(|&(_, probability)| f64::from(probability)).sum()
    }
}
