//! The loss of a sentence that is known to leave a state somewhere: to have a span, though nobody marked it.
//!
//! Subtracting the one path that never leaves would cancel just where the model is most wrong. So the chain gets a
//! copy of that state, which stands for "in it since the start". Paths of the two chains correspond one to one,
//! and the demand becomes an ordinary label: the last token is not in the copy.

use crate::pairs::layer_pairs;
use crate::{Allowed, Crf, Gradient, NoPath, Target, Transitions, chain};

/// A layer of `states`, with a copy of the state `left` after them.
#[derive(Clone, Copy)]
struct Widened {
    states: usize,
    left: usize,
}

impl Widened {
    fn new(transitions: &Transitions, target: Target) -> Self {
        Self { states: transitions.states(), left: target.allowed.state_to_leave().unwrap_or(0) }
    }

    /// The state that each of the wider chain's stands for.
    fn origins(self) -> impl Iterator<Item = usize> + Clone {
        (0..self.states).chain([self.left])
    }

    /// For each cell of a wider `[rows, states]`, that of the narrow one.
    fn columns(self, narrow: &[f64]) -> Vec<Option<usize>> {
        let rows = (0..narrow.len()).step_by(self.states);
        rows.flat_map(|row| self.origins().map(move |state| Some(row + state))).collect()
    }

    /// The same for `[states, columns]`.
    fn rows(self, narrow: &[f64]) -> Vec<Option<usize>> {
        let width = narrow.len() / self.states;
        self.origins().flat_map(|state| state * width..(state + 1) * width).map(Some).collect()
    }

    /// The same for transitions. `None` is a forbidden move.
    fn moves(self) -> Vec<Option<usize>> {
        let Self { states, left } = self;
        let origin = |state: usize| if state == states { left } else { state };
        let cell = |(from, to): (Option<usize>, Option<usize>)| {
            let Some(to) = to else { return from.map(|from| states + origin(from)) };
            let has_stayed = from.is_none_or(|from| from == states);
            let row = from.map_or(0, |from| 2 + origin(from));
            (origin(to) != left || has_stayed == (to == states)).then_some(row * states + origin(to))
        };
        Transitions::layout(states + 1).map(cell).collect()
    }

    fn allowed(self, narrow: &Allowed, tokens: usize) -> Result<Allowed, NoPath> {
        let mut allowed = Allowed::default();
        for token in 0..tokens {
            let last = if token + 1 == tokens { self.states } else { self.states + 1 };
            let states = self.origins().take(last).enumerate();
            allowed.push(states.filter(|(_, origin)| narrow.permits(token, *origin)).map(|(state, _)| state));
        }
        if self.states > 1 { Ok(allowed) } else { Err(NoPath) }
    }
}

fn gather(narrow: &[f64], cells: &[Option<usize>]) -> Vec<f64> {
    cells.iter().map(|cell| cell.map_or(f64::NEG_INFINITY, |cell| narrow[cell])).collect()
}

/// The gradient of [`gather`].
fn scatter(of_narrow: &mut [f64], cells: &[Option<usize>], of_wide: &[f64]) {
    for (cell, slope) in cells.iter().zip(of_wide) {
        cell.iter().for_each(|&cell| of_narrow[cell] += slope);
    }
}

/// As [`chain::loss`].
pub(crate) fn chain_loss(
    scores: &[f64],
    transitions: &Transitions,
    target: Target,
    of_scores: &mut [f64],
    of_moves: &mut [f64],
) -> Result<f64, NoPath> {
    let wide = Widened::new(transitions, target);
    let (cells, moves) = (wide.columns(scores), wide.moves());
    let (mut of_wide_scores, mut of_wide_moves) = (vec![0.0; cells.len()], vec![0.0; moves.len()]);
    let loss = chain::loss(
        &gather(scores, &cells),
        &Transitions::new(wide.states + 1, gather(transitions.scores(), &moves)),
        Target {
            allowed: &wide.allowed(target.allowed, scores.len() / wide.states)?,
            cost: &gather(target.cost, &wide.columns(target.cost)),
        },
        &mut of_wide_scores,
        &mut of_wide_moves,
    )?;
    scatter(of_scores, &cells, &of_wide_scores);
    scatter(of_moves, &moves, &of_wide_moves);
    Ok(loss)
}

/// The loss of a joint `crf`, whose `layer` must leave a state.
pub(crate) fn loss(
    crf: &Crf,
    layer: usize,
    scores: &[Vec<f64>],
    targets: &[Target],
    gradient: &mut Gradient,
) -> Result<f64, NoPath> {
    let wide = Widened::new(&crf.transitions[layer], targets[layer]);
    let same = |narrow: &[f64]| Vec::from_iter((0..narrow.len()).map(Some));
    let of_layer = |(own, scores): (usize, &Vec<f64>)| match own == layer {
        true => (wide.columns(scores), wide.moves()),
        false => (same(scores), same(crf.transitions[own].scores())),
    };
    let (cells, moves): (Vec<_>, Vec<_>) = scores.iter().enumerate().map(of_layer).unzip();
    let of_pair = |((j, k), matrix): ((usize, usize), &[f64])| match (j == layer, k == layer) {
        (true, _) => wide.rows(matrix),
        (_, true) => wide.columns(matrix),
        _ => same(matrix),
    };
    let pairs: Vec<_> = layer_pairs(crf.layers()).zip(crf.coupling_matrices()).map(of_pair).collect();

    let transitions = crf.transitions.iter().zip(&moves).enumerate().map(|(own, (narrow, moves))| {
        Transitions::new(narrow.states() + usize::from(own == layer), gather(narrow.scores(), moves))
    });
    let matrices = crf.coupling_matrices().zip(&pairs).map(|(matrix, cells)| gather(matrix, cells));
    let widened = Crf::new(crf.coupling, transitions.collect(), matrices.collect());
    let widened = widened.with_budget(crf.budget.saturating_mul(wide.states + 1) / wide.states);
    let Target { allowed, cost } = targets[layer];
    let (allowed, cost) = (wide.allowed(allowed, crf.tokens(scores))?, gather(cost, &wide.columns(cost)));
    let (mut targets, mut of_wide) = (targets.to_vec(), widened.zero_gradient());
    targets[layer] = Target { allowed: &allowed, cost: &cost };
    let scores: Vec<_> = scores.iter().zip(&cells).map(|(scores, cells)| gather(scores, cells)).collect();
    let loss = widened.loss(&scores, &targets, &mut of_wide)?;
    for (of_narrow, cells, of_wide) in [
        (&mut gradient.emissions, cells, of_wide.emissions),
        (&mut gradient.transitions, moves, of_wide.transitions),
        (&mut gradient.coupling_matrices, pairs, of_wide.coupling_matrices),
    ] {
        for ((of_narrow, cells), of_wide) in of_narrow.iter_mut().zip(cells).zip(of_wide) {
            scatter(of_narrow, &cells, &of_wide);
        }
    }
    Ok(loss)
}
