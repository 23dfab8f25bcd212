//! What can be read from the distribution over a sentence's paths: marginals, best paths and spans.

use crate::chain::Chain;
use crate::joint::Joint;
use crate::kernels::for_each_above;
use crate::n_best::best_paths;
use crate::viterbi::ChainTrellis;
use crate::{Bioes, Role};

/// How many paths through all layers [`Posterior::n_best`] searches for each path that it returns.
const JOINT_PATHS_PER_ANSWER: usize = 16;

/// The distribution over each layer's paths for one sentence.
///
/// Under `Joint` it is the one distribution over all layers. The other couplings define no such distribution
/// that can be summed, so there it is each layer's final chain, given the other layers' messages.
pub struct Posterior<'a>(Distribution<'a>);

enum Distribution<'a> {
    Chains(Vec<Chain<'a>>),
    Joint(Joint<'a>),
}

/// The probability that exactly the tokens `start..end` are a span of type `kind`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SpanProbability {
    pub start: usize,
    pub end: usize,
    pub kind: usize,
    pub probability: f64,
}

/// The paths on which a layer takes given states at a run of tokens, which ends in `state` at `token`.
struct Prefix {
    token: usize,
    state: usize,
    /// Their forward mass: one number in a chain, or one for each node of `token` in a lattice.
    mass: Vec<f64>,
    probability: f64,
}

impl<'a> Posterior<'a> {
    pub(crate) fn from_chains(chains: Vec<Chain<'a>>) -> Self {
        Self(Distribution::Chains(chains))
    }

    pub(crate) fn from_joint(joint: Joint<'a>) -> Self {
        Self(Distribution::Joint(joint))
    }

    /// The probability of each of `layer`'s states, as `[tokens, states]`.
    pub fn marginals(&self, layer: usize) -> Vec<f64> {
        match &self.0 {
            Distribution::Chains(chains) => chains[layer].marginals(),
            Distribution::Joint(joint) => joint.marginals(layer),
        }
    }

    /// `layer`'s best path; under `Joint`, its part of the best path through all layers.
    pub fn viterbi(&self, layer: usize) -> Vec<usize> {
        self.best_paths(layer, 1).swap_remove(0)
    }

    /// Up to `count` different paths of `layer` with their probabilities, the likeliest first.
    ///
    /// Exact for chains. Under `Joint` the probabilities are exact, and the paths are the likeliest
    /// among `layer`'s parts of the `16 · count` best paths through all layers.
    pub fn n_best(&self, layer: usize, count: usize) -> Vec<(Vec<usize>, f64)> {
        let breadth = if matches!(self.0, Distribution::Joint(_)) { JOINT_PATHS_PER_ANSWER } else { 1 };
        let mut ranked: Vec<(Vec<usize>, f64)> = Vec::new();
        for path in self.best_paths(layer, count * breadth) {
            if ranked.iter().all(|(seen, _)| *seen != path) {
                let probability = self.probability(layer, 0, &path);
                ranked.push((path, probability));
            }
        }
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked.truncate(count);
        ranked
    }

    /// The probability that `layer` takes `states` from token `start` on.
    pub fn probability(&self, layer: usize, start: usize, states: &[usize]) -> f64 {
        let mut prefix = None;
        for (token, &state) in (start..).zip(states) {
            prefix = Some(self.advance(layer, prefix.as_ref(), token, state));
        }
        prefix.map_or(1.0, |prefix| prefix.probability)
    }

    /// The probabilities that `layer` stays in `state` throughout, and that it does not. The second is summed
    /// over the token at which it first leaves, so it is exact however small it is.
    pub fn stays_or_leaves(&self, layer: usize, state: usize) -> [f64; 2] {
        let tokens = match &self.0 {
            Distribution::Chains(chains) => chains[layer].tokens(),
            Distribution::Joint(joint) => joint.lattice.tokens(),
        };
        let mut stayed: Option<Prefix> = None;
        let mut leaves = 0.0;
        for token in 0..tokens {
            leaves += match &self.0 {
                Distribution::Chains(chains) => (0..chains[layer].transitions.states())
                    .filter(|&other| other != state)
                    .map(|other| self.advance(layer, stayed.as_ref(), token, other).probability)
                    .sum(),
                Distribution::Joint(joint) => {
                    let before = stayed.as_ref().map(|before| before.mass.as_slice());
                    joint.probability(&joint.advance(before, token, layer, |other| other != state), token)
                }
            };
            stayed = Some(self.advance(layer, stayed.as_ref(), token, state));
        }
        [stayed.map_or(1.0, |prefix| prefix.probability), leaves]
    }

    /// Every span of `layer` whose probability is above `floor`, given the layer's [`marginals`].
    ///
    /// At most `1 / floor` spans can be open at a token, so the time is linear in the tokens.
    ///
    /// [`marginals`]: Posterior::marginals
    pub fn spans(&self, layer: usize, states: Bioes, marginals: &[f64], floor: f64) -> Vec<SpanProbability> {
        let tokens = marginals.len() / states.states();
        let mut spans = Vec::new();
        for (start, row) in marginals.chunks_exact(states.states()).enumerate() {
            // The states that start a span come right after the outside state.
            for_each_above(&row[..=2 * states.types], floor, |first| {
                let Some((role, kind)) = states.parts(first) else { return };
                let mut offer = |end, probability| {
                    if probability > floor {
                        spans.push(SpanProbability { start, end, kind, probability });
                    }
                };
                if role == Role::Single {
                    return offer(start + 1, row[first]);
                }
                let state = |role| states.state(role, kind);
                // The probability only falls as the span grows, so the search can stop at the floor.
                let mut open = self.advance(layer, None, start, state(Role::Begin));
                while open.probability > floor && open.token + 1 < tokens {
                    let token = open.token + 1;
                    offer(token + 1, self.advance(layer, Some(&open), token, state(Role::End)).probability);
                    open = self.advance(layer, Some(&open), token, state(Role::Inside));
                }
            });
        }
        spans
    }

    fn best_paths(&self, layer: usize, count: usize) -> Vec<Vec<usize>> {
        match &self.0 {
            Distribution::Chains(chains) => best_paths(
                &ChainTrellis::new(chains[layer].shifted_emissions(), chains[layer].transitions),
                count,
            ),
            Distribution::Joint(joint) => joint.best_paths(layer, count),
        }
    }

    /// Extends the prefix `before` by `state` at `token`, or starts one there.
    fn advance(&self, layer: usize, before: Option<&Prefix>, token: usize, state: usize) -> Prefix {
        match &self.0 {
            Distribution::Chains(chains) => {
                let chain = &chains[layer];
                let mass = match before {
                    Some(before) => chain.advance(before.mass[0], before.state, token, state),
                    None => chain.forward_mass(token, state),
                };
                Prefix { token, state, mass: vec![mass], probability: chain.probability(mass, token, state) }
            }
            Distribution::Joint(joint) => {
                let mass =
                    joint.advance(before.map(|before| before.mass.as_slice()), token, layer, |other| {
                        other == state
                    });
                Prefix { token, state, probability: joint.probability(&mass, token), mass }
            }
        }
    }
}
