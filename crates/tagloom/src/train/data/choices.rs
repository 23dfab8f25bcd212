//! The states that a head can give the tokens of an example, where not all of them make sense for every token.

use tagloom_crf::Allowed;

use super::example::{Choices, Example};
use crate::labels::Head;

/// What training takes from the emission of a state that is no choice. It is finite, since a teacher may still ask for one.
const PENALTY: f64 = 30.0;

impl Example<'_> {
    /// Lowers the `emissions` of the model's `heads` with these indices where a state is no choice, so that training
    /// need only tell the others apart.
    pub(crate) fn rule_out(&self, heads: &[usize], emissions: &mut [Vec<f64>]) {
        let Some(choices) = &self.choices else { return };
        let Some(layer) = heads.iter().position(|&head| head == choices.head) else { return };
        let states = emissions[layer].len() / self.tokens();
        for (token, row) in emissions[layer].chunks_exact_mut(states).enumerate() {
            row.iter_mut().for_each(|emission| *emission -= PENALTY);
            choices.in_training.at(token).iter().for_each(|&state| row[state as usize] += PENALTY);
        }
    }

    /// The states that a model of `heads` may predict for it. Those of a parent model may be fewer than it knows of.
    pub(crate) fn possible_states(&self, heads: &[Head]) -> Vec<Allowed> {
        let mut possible = vec![Allowed::default(); heads.len()];
        if let Some(Choices { head, held_out, .. }) =
            self.choices.as_deref().filter(|choices| choices.head < heads.len())
        {
            for token in 0..self.tokens() {
                let states = held_out.at(token).iter().map(|&state| state as usize);
                possible[*head].push(states.filter(|&state| state < heads[*head].states()));
            }
        }
        possible
    }
}
