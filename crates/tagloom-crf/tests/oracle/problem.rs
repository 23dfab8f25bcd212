//! Small random problems, and their answers by enumeration.

use tagloom_crf::{Allowed, Bioes, Coupling, Crf, Target, Transitions, layer_pairs};

/// A state for each layer and token.
pub type Paths = Vec<Vec<usize>>;

#[derive(Clone, Debug)]
pub struct Problem {
    pub coupling: Coupling,
    pub tokens: usize,
    pub states: Vec<usize>,
    pub scores: Vec<Vec<f64>>,
    pub transitions: Vec<Vec<f64>>,
    pub pairs: Vec<Vec<f64>>,
    pub allowed: Vec<Allowed>,
    pub costs: Vec<Vec<f64>>,
}

/// Layer 0 is always a span layer of this shape.
pub const SPANS: Bioes = Bioes { types: 1 };

impl Problem {
    pub fn random(coupling: Coupling, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let (tokens, states) = match seed % 6 {
            0 => (1, vec![5, 3]),
            1 => (2, vec![5, 3, 2]),
            2 => (3, vec![5, 2, 2]),
            3 => (4, vec![5, 2]),
            4 => (5, vec![5]),
            _ => (3, vec![5, 1, 3]),
        };
        let mut draw = |size: usize| (0..size).map(|_| 4.0 * random.f64() - 2.0).collect::<Vec<f64>>();
        let scores = states.iter().map(|states| draw(tokens * states)).collect();
        let mut transitions: Vec<_> = states.iter().map(|&states| draw(Transitions::size(states))).collect();
        transitions[0].iter_mut().zip(SPANS.well_formed()).for_each(|(score, ban)| *score += ban);
        if let Some(layer) = states.iter().position(|&states| states == 3) {
            transitions[layer][2 * 3 + 1] = f64::NEG_INFINITY; // A gap among state 0's successors.
        }
        let pairs = Crf::coupling_matrix_sizes(coupling, &states).into_iter().map(&mut draw).collect();
        let mut problem =
            Self { coupling, tokens, states, scores, transitions, pairs, allowed: vec![], costs: vec![] };

        for layer in 0..problem.states.len() {
            let paths = problem.chain(layer, &problem.scores[layer], &Allowed::default());
            let (mut allowed, mut cost) = (Allowed::default(), Vec::new());
            let (states, manner) = (problem.states[layer], random.usize(..4));
            for (token, &state) in paths[random.usize(..paths.len())].0.iter().enumerate() {
                match if manner < 2 { manner } else { random.usize(..3) } {
                    0 => allowed.push([state]),
                    1 => allowed.push([]),
                    _ => allowed.push((0..states).filter(|&other| other == state || random.bool())),
                }
                cost.extend(
                    (0..states).map(|other| if allowed.permits(token, other) { 0.0 } else { random.f64() }),
                );
            }
            problem.allowed.push(allowed);
            problem.costs.push(if random.bool() { cost } else { Vec::new() });
        }
        problem
    }

    /// The same, in which each layer that can must also leave state 0 somewhere.
    pub fn leaving(mut self) -> Self {
        for layer in 0..self.states.len() {
            let demand = self.allowed[layer].clone().must_leave(0);
            if !self.chain(layer, &self.scores[layer], &demand).is_empty() {
                self.allowed[layer] = demand;
            }
        }
        self
    }

    pub fn crf(&self) -> Crf {
        let layers = self.states.iter().zip(&self.transitions);
        let transitions =
            layers.map(|(&states, scores)| Transitions::exact(states, scores.clone())).collect();
        Crf::new(self.coupling, transitions, self.pairs.clone())
    }

    pub fn targets(&self) -> Vec<Target<'_>> {
        self.allowed.iter().zip(&self.costs).map(|(allowed, cost)| Target { allowed, cost }).collect()
    }

    pub fn free(&self) -> Vec<Allowed> {
        vec![Allowed::default(); self.states.len()]
    }

    pub fn with_cost(&self, layer: usize, scores: &[f64]) -> Vec<f64> {
        scores
            .iter()
            .enumerate()
            .map(|(cell, score)| score + self.costs[layer].get(cell).unwrap_or(&0.0))
            .collect()
    }

    /// Every possible path of one layer, with its score.
    pub fn chain(&self, layer: usize, scores: &[f64], allowed: &Allowed) -> Vec<(Vec<usize>, f64)> {
        let (states, moves) = (self.states[layer], &self.transitions[layer]);
        (0..states.pow(self.tokens as u32))
            .map(|number| {
                (0..self.tokens).map(|t| number / states.pow(t as u32) % states).collect::<Vec<_>>()
            })
            .filter(|path| path.iter().enumerate().all(|(token, &state)| allowed.permits(token, state)))
            .filter(|path| {
                allowed.state_to_leave().is_none_or(|left| path.iter().any(|&state| state != left))
            })
            .map(|path| {
                let nodes: f64 =
                    path.iter().enumerate().map(|(token, state)| scores[token * states + state]).sum();
                let steps: f64 = path.windows(2).map(|y| moves[(2 + y[0]) * states + y[1]]).sum();
                let score = nodes + steps + moves[path[0]] + moves[states + path[self.tokens - 1]];
                (path, score)
            })
            .filter(|(_, score)| score.is_finite())
            .collect()
    }

    pub fn pair(&self, j: usize, a: usize, k: usize, b: usize) -> f64 {
        match layer_pairs(self.states.len()).position(|pair| pair == (j, k)) {
            Some(index) => self.pairs.get(index).map_or(0.0, |matrix| matrix[a * self.states[k] + b]),
            None => self.pair(k, b, j, a),
        }
    }

    /// Every possible combination of paths, with its score in the one distribution over all layers.
    pub fn joint(&self, scores: &[Vec<f64>], allowed: &[Allowed]) -> Vec<(Paths, f64)> {
        let mut all: Vec<(Paths, f64)> = vec![(vec![], 0.0)];
        for k in 0..self.states.len() {
            let chain = self.chain(k, &scores[k], &allowed[k]);
            let extend = |(paths, total): &(Paths, f64), (path, score): &(Vec<usize>, f64)| {
                let cells = (0..k).flat_map(|j| (0..self.tokens).map(move |t| (j, t)));
                let coupled: f64 = cells.map(|(j, t)| self.pair(j, paths[j][t], k, path[t])).sum();
                ([paths.clone(), vec![path.clone()]].concat(), total + score + coupled)
            };
            all = all.iter().flat_map(|before| chain.iter().map(|next| extend(before, next))).collect();
        }
        all
    }

    /// `softmax(scores)` over the allowed states, as `[tokens, states]`.
    pub fn softmax(&self, layer: usize, allowed: &Allowed) -> Vec<f64> {
        let states = self.states[layer];
        let weight =
            |t, a| if allowed.permits(t, a) { f64::exp(self.scores[layer][t * states + a]) } else { 0.0 };
        let share = |t, a| weight(t, a) / (0..states).map(|b| weight(t, b)).sum::<f64>();
        (0..self.tokens * states).map(|cell| share(cell / states, cell % states)).collect()
    }

    /// Layer `j`'s scores given beliefs about the other layers, by the paper's equations.
    pub fn conditioned(&self, j: usize, beliefs: &[Vec<f64>]) -> Vec<f64> {
        let mut scores = self.scores[j].clone();
        let heard = |&k: &usize| if self.coupling == Coupling::Cascaded { k < j } else { k != j };
        for k in (0..self.states.len()).filter(heard) {
            let likelihood = self.softmax(k, &Allowed::default());
            for (cell, score) in scores.iter_mut().enumerate() {
                let (t, a) = (cell / self.states[j], cell % self.states[j]);
                for b in 0..self.states[k] {
                    let there = t * self.states[k] + b;
                    let weight = if self.coupling == Coupling::Factorial { 1.0 } else { likelihood[there] };
                    *score += beliefs[k][there] * weight * self.pair(j, a, k, b);
                }
            }
        }
        scores
    }
}

pub fn log_sum<T>(scored: &[(T, f64)]) -> f64 {
    scored.iter().map(|(_, score)| score.exp()).sum::<f64>().ln()
}

/// The different paths with their summed probabilities, the likeliest first.
pub fn distribution(scored: &[(Vec<usize>, f64)]) -> Vec<(Vec<usize>, f64)> {
    let (total, mut merged) = (log_sum(scored), std::collections::BTreeMap::new());
    for (path, score) in scored {
        *merged.entry(path.clone()).or_insert(0.0) += (score - total).exp();
    }
    let mut ranked: Vec<(Vec<usize>, f64)> = merged.into_iter().collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked
}

pub fn marginals(distribution: &[(Vec<usize>, f64)], states: usize) -> Vec<f64> {
    let mut marginals = vec![0.0; distribution[0].0.len() * states];
    for (path, probability) in distribution {
        path.iter().enumerate().for_each(|(token, state)| marginals[token * states + state] += probability);
    }
    marginals
}
