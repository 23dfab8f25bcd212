//! Small random problems, and their answers by enumeration.

use tagloom_crf::{Allowed, Bioes, Coupling, Crf, Target, Transitions, layer_pairs};

/// A state for each layer and token.
pub type Paths = Vec<Vec<usize>>;

/// One sentence, with a CRF and what is known of its labels. The tables are laid out as the crate takes them.
#[derive(Clone, Debug)]
pub struct Problem {
    pub coupling: Coupling,
    /// Whether the CRF is asked for double precision throughout.
    pub is_exact: bool,
    pub tokens: usize,
    pub states: Vec<usize>,
    pub emissions: Vec<Vec<f64>>,
    pub transitions: Vec<Vec<f64>>,
    pub coupling_matrices: Vec<Vec<f64>>,
    pub allowed: Vec<Allowed>,
    pub costs: Vec<Vec<f64>>,
}

/// The shape of layer 0 in [`Problem::random`].
pub const SPANS: Bioes = Bioes { types: 1 };

impl Problem {
    /// A problem in double precision, with so few states that all combinations of paths can be enumerated.
    pub fn random(coupling: Coupling, seed: u64) -> Self {
        let (tokens, states) = match seed % 6 {
            0 => (1, vec![5, 3]),
            1 => (2, vec![5, 3, 2]),
            2 => (3, vec![5, 2, 2]),
            3 => (4, vec![5, 2]),
            4 => (5, vec![5]),
            _ => (3, vec![5, 1, 3]),
        };
        Self::with_shape(coupling, tokens, states, seed)
    }

    /// Layer 0 is a span layer, and the others are tag layers.
    pub fn with_shape(coupling: Coupling, tokens: usize, states: Vec<usize>, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut draw = |size: usize| (0..size).map(|_| 4.0 * random.f64() - 2.0).collect::<Vec<f64>>();
        let emissions = states.iter().map(|states| draw(tokens * states)).collect();
        let mut transitions: Vec<_> = states.iter().map(|&states| draw(Transitions::size(states))).collect();
        let well_formed = Bioes { types: states[0] / 4 }.well_formed();
        transitions[0].iter_mut().zip(well_formed).for_each(|(score, ban)| *score += ban);
        if let Some(layer) = states.iter().position(|&states| states == 3) {
            transitions[layer][2 * 3 + 1] = f64::NEG_INFINITY; // A gap among state 0's successors.
        }
        let coupling_matrices =
            Crf::coupling_matrix_sizes(coupling, &states).into_iter().map(&mut draw).collect();
        let mut problem = Self {
            coupling,
            is_exact: true,
            tokens,
            states,
            emissions,
            transitions,
            coupling_matrices,
            allowed: vec![],
            costs: vec![],
        };

        for layer in 0..problem.states.len() {
            problem.add_random_target(layer, &mut random);
        }
        problem
    }

    /// Picks a gold path for `layer`, and reveals all of it, none of it, or a random amount at each token.
    fn add_random_target(&mut self, layer: usize, random: &mut fastrand::Rng) {
        const KNOWN: usize = 0;
        const UNKNOWN: usize = 1;
        let states = self.states[layer];
        let paths = self.chain_paths(layer, &self.emissions[layer], &Allowed::default());
        let for_all_tokens = random.usize(..4);
        let (gold, _) = &paths[random.usize(..paths.len())];
        let mut allowed = Allowed::default();
        let mut cost = Vec::new();
        for (token, &state) in gold.iter().enumerate() {
            match if for_all_tokens <= UNKNOWN { for_all_tokens } else { random.usize(..3) } {
                KNOWN => allowed.push([state]),
                UNKNOWN => allowed.push([]),
                _ => allowed.push((0..states).filter(|&other| other == state || random.bool())),
            }
            cost.extend(
                (0..states).map(|other| if allowed.permits(token, other) { 0.0 } else { random.f64() }),
            );
        }
        self.allowed.push(allowed);
        self.costs.push(if random.bool() { cost } else { Vec::new() });
    }

    /// The shape of layer 0.
    pub fn spans(&self) -> Bioes {
        Bioes { types: self.states[0] / 4 }
    }

    /// How far a loss or a probability may lie from its enumerated value.
    pub fn tolerance(&self) -> f64 {
        if self.is_exact { 1e-9 } else { 1e-5 }
    }

    /// The same problem, in which each layer that can must also leave state 0 somewhere.
    pub fn must_leave(mut self) -> Self {
        for layer in 0..self.states.len() {
            let demand = self.allowed[layer].clone().must_leave(0);
            if !self.chain_paths(layer, &self.emissions[layer], &demand).is_empty() {
                self.allowed[layer] = demand;
            }
        }
        self
    }

    pub fn crf(&self) -> Crf {
        let layers = self.states.iter().zip(&self.transitions);
        let prepare = if self.is_exact { Transitions::exact } else { Transitions::new };
        let transitions = layers.map(|(&states, scores)| prepare(states, scores.clone())).collect();
        Crf::new(self.coupling, transitions, self.coupling_matrices.clone())
    }

    pub fn targets(&self) -> Vec<Target<'_>> {
        self.allowed.iter().zip(&self.costs).map(|(allowed, cost)| Target { allowed, cost }).collect()
    }

    pub fn unconstrained(&self) -> Vec<Allowed> {
        vec![Allowed::default(); self.states.len()]
    }

    pub fn with_cost(&self, layer: usize, emissions: &[f64]) -> Vec<f64> {
        emissions
            .iter()
            .enumerate()
            .map(|(cell, score)| score + self.costs[layer].get(cell).unwrap_or(&0.0))
            .collect()
    }

    /// Every possible path of one layer, with its score.
    pub fn chain_paths(&self, layer: usize, emissions: &[f64], allowed: &Allowed) -> Vec<(Vec<usize>, f64)> {
        let states = self.states[layer];
        let transitions = &self.transitions[layer];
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
                    path.iter().enumerate().map(|(token, state)| emissions[token * states + state]).sum();
                let steps: f64 = path.windows(2).map(|y| transitions[(2 + y[0]) * states + y[1]]).sum();
                let score =
                    nodes + steps + transitions[path[0]] + transitions[states + path[self.tokens - 1]];
                (path, score)
            })
            .filter(|(_, score)| score.is_finite())
            .collect()
    }

    /// The score of state `a` of layer `j` together with state `b` of layer `k`.
    pub fn coupling_score(&self, j: usize, a: usize, k: usize, b: usize) -> f64 {
        match layer_pairs(self.states.len()).position(|pair| pair == (j, k)) {
            Some(index) => {
                self.coupling_matrices.get(index).map_or(0.0, |matrix| matrix[a * self.states[k] + b])
            }
            None => self.coupling_score(k, b, j, a),
        }
    }

    /// Every possible combination of paths, with its score in the one distribution over all layers.
    pub fn joint_paths(&self, emissions: &[Vec<f64>], allowed: &[Allowed]) -> Vec<(Paths, f64)> {
        let mut all: Vec<(Paths, f64)> = vec![(vec![], 0.0)];
        for k in 0..self.states.len() {
            let chain = self.chain_paths(k, &emissions[k], &allowed[k]);
            let extend = |(paths, total): &(Paths, f64), (path, score): &(Vec<usize>, f64)| {
                let cells = (0..k).flat_map(|j| (0..self.tokens).map(move |t| (j, t)));
                let coupled: f64 = cells.map(|(j, t)| self.coupling_score(j, paths[j][t], k, path[t])).sum();
                ([paths.clone(), vec![path.clone()]].concat(), total + score + coupled)
            };
            all = all.iter().flat_map(|before| chain.iter().map(|next| extend(before, next))).collect();
        }
        all
    }

    /// `softmax(emissions)` over the allowed states, as `[tokens, states]`.
    pub fn softmax(&self, layer: usize, allowed: &Allowed) -> Vec<f64> {
        let states = self.states[layer];
        let weight =
            |t, a| if allowed.permits(t, a) { f64::exp(self.emissions[layer][t * states + a]) } else { 0.0 };
        let share = |t, a| weight(t, a) / (0..states).map(|b| weight(t, b)).sum::<f64>();
        (0..self.tokens * states).map(|cell| share(cell / states, cell % states)).collect()
    }

    /// Layer `j`'s emissions given `distributions` over the other layers' states, by the paper's equations.
    pub fn conditioned(&self, j: usize, distributions: &[Vec<f64>]) -> Vec<f64> {
        let mut emissions = self.emissions[j].clone();
        let is_sender = |&k: &usize| if self.coupling == Coupling::Cascaded { k < j } else { k != j };
        for k in (0..self.states.len()).filter(is_sender) {
            let likelihood = self.softmax(k, &Allowed::default());
            for (cell, score) in emissions.iter_mut().enumerate() {
                let (t, a) = (cell / self.states[j], cell % self.states[j]);
                for b in 0..self.states[k] {
                    let there = t * self.states[k] + b;
                    let weight = if self.coupling == Coupling::Factorial { 1.0 } else { likelihood[there] };
                    *score += distributions[k][there] * weight * self.coupling_score(j, a, k, b);
                }
            }
        }
        emissions
    }
}

/// `ln Z` of scored paths.
pub fn log_sum_exp<T>(scored: &[(T, f64)]) -> f64 {
    scored.iter().map(|(_, score)| score.exp()).sum::<f64>().ln()
}

/// The different paths with their summed probabilities, the likeliest first.
pub fn distribution(scored: &[(Vec<usize>, f64)]) -> Vec<(Vec<usize>, f64)> {
    let total = log_sum_exp(scored);
    let mut merged = std::collections::BTreeMap::new();
    for (path, score) in scored {
        *merged.entry(path.clone()).or_insert(0.0) += (score - total).exp();
    }
    let mut ranked: Vec<(Vec<usize>, f64)> = merged.into_iter().collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked
}

/// `[tokens, states]`
pub fn marginals(distribution: &[(Vec<usize>, f64)], states: usize) -> Vec<f64> {
    let mut marginals = vec![0.0; distribution[0].0.len() * states];
    for (path, probability) in distribution {
        path.iter().enumerate().for_each(|(token, state)| marginals[token * states + state] += probability);
    }
    marginals
}
