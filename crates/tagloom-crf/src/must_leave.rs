//! The loss of a sentence that is known to leave a state somewhere, as when it has a span that nobody marked.
//!
//! The obvious way is to subtract, from the sum over all paths, the one path that never leaves. But that
//! cancels catastrophically just where the model is most wrong. So the chain gets one more state: a copy of
//! the state to leave, which stands for "in it since the start". The paths of the original and the augmented
//! chain correspond one to one, and the demand becomes an ordinary partial label: the last token is not in
//! the copy.

use crate::coupling_matrices::layer_pairs;
use crate::{Allowed, Crf, Gradient, NoPath, Target, Transitions, chain};

/// For each cell of an augmented table, the cell of the original whose score it has. `None` is forbidden.
type Sources = Vec<Option<usize>>;

/// A layer of `states` states, followed by a copy of the state `to_leave`.
#[derive(Clone, Copy)]
struct AugmentedLayer {
    states: usize,
    to_leave: usize,
}

impl AugmentedLayer {
    fn new(transitions: &Transitions, target: Target) -> Self {
        Self { states: transitions.states(), to_leave: target.allowed.state_to_leave().unwrap_or(0) }
    }

    /// The original state that each augmented state stands for.
    fn origins(self) -> impl Iterator<Item = usize> + Clone {
        (0..self.states).chain([self.to_leave])
    }

    /// The sources for a table `[rows, states]`, which gains a column.
    fn column_sources(self, original: &[f64]) -> Sources {
        let rows = (0..original.len()).step_by(self.states);
        rows.flat_map(|row| self.origins().map(move |state| Some(row + state))).collect()
    }

    /// The sources for a table `[states, columns]`, which gains a row.
    fn row_sources(self, original: &[f64]) -> Sources {
        let width = original.len() / self.states;
        self.origins().flat_map(|state| state * width..(state + 1) * width).map(Some).collect()
    }

    /// The sources for the transitions, in the layout of [`Transitions`].
    fn transition_sources(self, original: &Transitions) -> Sources {
        let Self { states, to_leave } = self;
        let copy = states;
        let origin = |state: usize| if state == copy { to_leave } else { state };
        let source = |(from, to): (Option<usize>, Option<usize>)| {
            let Some(to) = to else { return from.map(|from| states + origin(from)) };
            // A path that has stayed so far stays on in the copy. One that has left returns to the original
            // state.
            let has_stayed = from.is_none_or(|from| from == copy);
            let is_possible = origin(to) != to_leave || has_stayed == (to == copy);
            is_possible.then(|| from.map_or(origin(to), |from| original.index(origin(from), origin(to))))
        };
        Transitions::layout(states + 1).map(source).collect()
    }

    /// What `original` allows, except that the last token may not be in the copy.
    fn allowed(self, original: &Allowed, tokens: usize) -> Result<Allowed, NoPath> {
        if self.states <= 1 {
            return Err(NoPath);
        }
        let mut allowed = Allowed::default();
        for token in 0..tokens {
            let count = if token + 1 == tokens { self.states } else { self.states + 1 };
            let states = self.origins().take(count).enumerate();
            allowed
                .push(states.filter(|(_, origin)| original.permits(token, *origin)).map(|(state, _)| state));
        }
        Ok(allowed)
    }
}

/// The sources for a table that stays as it is.
fn unchanged(original: &[f64]) -> Sources {
    (0..original.len()).map(Some).collect()
}

/// The augmented table of scores.
fn gather(original: &[f64], sources: &Sources) -> Vec<f64> {
    sources.iter().map(|source| source.map_or(f64::NEG_INFINITY, |cell| original[cell])).collect()
}

/// The backward pass of [`gather`].
fn scatter_add(grad_original: &mut [f64], sources: &Sources, grad_augmented: &[f64]) {
    for (source, grad) in sources.iter().zip(grad_augmented) {
        if let Some(cell) = *source {
            grad_original[cell] += grad;
        }
    }
}

/// As [`chain::loss`], for a `target` that must leave a state.
pub(crate) fn chain_loss(
    emissions: &[f64],
    transitions: &Transitions,
    target: Target,
    grad_emissions: &mut [f64],
    grad_transitions: &mut [f64],
) -> Result<f64, NoPath> {
    let augmented = AugmentedLayer::new(transitions, target);
    let emission_sources = augmented.column_sources(emissions);
    let transition_sources = augmented.transition_sources(transitions);
    let mut grad_augmented_emissions = vec![0.0; emission_sources.len()];
    let mut grad_augmented_transitions = vec![0.0; transition_sources.len()];
    let loss = chain::loss(
        &gather(emissions, &emission_sources),
        &Transitions::new(augmented.states + 1, gather(transitions.scores(), &transition_sources)),
        Target {
            allowed: &augmented.allowed(target.allowed, emissions.len() / augmented.states)?,
            cost: &gather(target.cost, &augmented.column_sources(target.cost)),
        },
        &mut grad_augmented_emissions,
        &mut grad_augmented_transitions,
    )?;
    scatter_add(grad_emissions, &emission_sources, &grad_augmented_emissions);
    scatter_add(grad_transitions, &transition_sources, &grad_augmented_transitions);
    Ok(loss)
}

/// The sources for all tables of a CRF of which one layer is augmented, in the layout of [`Gradient`].
struct CrfSources {
    emissions: Vec<Sources>,
    transitions: Vec<Sources>,
    coupling_matrices: Vec<Sources>,
}

impl CrfSources {
    fn new(crf: &Crf, emissions: &[Vec<f64>], layer: usize, augmented: AugmentedLayer) -> Self {
        let of_layer = |(index, emissions): (usize, &Vec<f64>)| {
            if index == layer {
                (augmented.column_sources(emissions), augmented.transition_sources(&crf.transitions[index]))
            } else {
                (unchanged(emissions), unchanged(crf.transitions[index].scores()))
            }
        };
        let (emissions, transitions) = emissions.iter().enumerate().map(of_layer).unzip();
        let of_pair = |((j, k), matrix): ((usize, usize), &[f64])| match (j == layer, k == layer) {
            (true, _) => augmented.row_sources(matrix),
            (_, true) => augmented.column_sources(matrix),
            _ => unchanged(matrix),
        };
        let coupling_matrices = layer_pairs(crf.layers()).zip(crf.coupling_matrices()).map(of_pair).collect();
        Self { emissions, transitions, coupling_matrices }
    }

    /// `crf` with one more state in `layer`, and a budget that has grown in proportion.
    fn augmented_crf(&self, crf: &Crf, layer: usize) -> Crf {
        let transitions =
            crf.transitions.iter().zip(&self.transitions).enumerate().map(|(index, (original, sources))| {
                match index == layer {
                    true => Transitions::new(original.states() + 1, gather(original.scores(), sources)),
                    false => original.clone(),
                }
            });
        let matrices = crf
            .coupling_matrices()
            .zip(&self.coupling_matrices)
            .map(|(matrix, sources)| gather(matrix, sources));
        let states = crf.states(layer);
        Crf::new(crf.coupling, transitions.collect(), matrices.collect())
            .with_budget(crf.budget.saturating_mul(states + 1) / states)
    }

    /// Adds the gradient of the `augmented` CRF to that of the `original`.
    fn add_gradient(&self, original: &mut Gradient, augmented: &Gradient) {
        for (grads_original, sources, grads_augmented) in [
            (&mut original.emissions, &self.emissions, &augmented.emissions),
            (&mut original.transitions, &self.transitions, &augmented.transitions),
            (&mut original.coupling_matrices, &self.coupling_matrices, &augmented.coupling_matrices),
        ] {
            for ((grad_original, sources), grad_augmented) in
                grads_original.iter_mut().zip(sources).zip(grads_augmented)
            {
                scatter_add(grad_original, sources, grad_augmented);
            }
        }
    }
}

/// The loss of a joint `crf` whose `layer` must leave a state. If another layer must too, [`Crf::loss`] comes
/// back here for that one.
pub(crate) fn joint_loss(
    crf: &Crf,
    layer: usize,
    emissions: &[Vec<f64>],
    targets: &[Target],
    gradient: &mut Gradient,
) -> Result<f64, NoPath> {
    let target = targets[layer];
    let augmented = AugmentedLayer::new(&crf.transitions[layer], target);
    let sources = CrfSources::new(crf, emissions, layer, augmented);

    let allowed = augmented.allowed(target.allowed, crf.tokens(emissions))?;
    let cost = gather(target.cost, &augmented.column_sources(target.cost));
    let mut targets = targets.to_vec();
    targets[layer] = Target { allowed: &allowed, cost: &cost };
    let emissions: Vec<_> = emissions
        .iter()
        .zip(&sources.emissions)
        .map(|(emissions, sources)| gather(emissions, sources))
        .collect();

    let augmented_crf = sources.augmented_crf(crf, layer);
    let mut augmented_gradient = augmented_crf.zero_gradient();
    let loss = augmented_crf.loss(&emissions, &targets, &mut augmented_gradient)?;
    sources.add_gradient(gradient, &augmented_gradient);
    Ok(loss)
}
