//! Transitions of a layer with many states, in which most pairs of states share a score.
//!
//! Training sees few of the million pairs that 500 span types have. Those that it sees get scores of their own. Any other is
//! *tied* to all that lead between the same two roles, such as from the end of a span to the beginning of another. A step along
//! the chain then costs `O(states + own pairs)`:
//!
//! ```text
//! after[to] = Σ_role shared[role, role(to)] · Σ_{from in role} before[from]  +  Σ_{own (from, to)} (weight - shared) · before[from]
//! ```

use std::ops::Range;

use crate::{Bioes, Role};

/// With fewer states on each side of a transition, dense vector instructions are fast enough.
const MIN_SIDE: usize = 128;
/// An own pair costs about as much as this many cells of a dense matrix.
const CELLS_PER_PAIR: usize = 16;
/// A tied transition leaves `O`, `S` or `E`, and enters `O`, `B` or `S`. All tags count as `O`.
pub(crate) const ROLES: usize = 3;
/// The role of a state that no tied transition leaves, or enters.
const NO_ROLE: u8 = ROLES as u8;

/// A number for each role, and one for the states that have none.
pub(crate) type ByRole<T> = [T; ROLES + 1];

/// Which pairs of states have their own scores.
#[derive(Debug)]
pub(crate) struct Ties {
    spans: Option<Bioes>,
    /// For each state, its role as the source of a transition, and as the target.
    pub(crate) roles: [Vec<u8>; 2],
    /// `[from, to]`, sorted. The transitions within a span are always among them.
    pub(crate) pairs: Vec<[u32; 2]>,
    /// Where each state's pairs start, and then where the last end.
    starts: Vec<usize>,
}

impl Ties {
    /// `None` if there are so few states or so many `pairs` that ties would save no time.
    fn new(states: usize, spans: Option<Bioes>, mut pairs: Vec<[u32; 2]>) -> Option<Self> {
        let role = |state: usize| spans.and_then(|spans| spans.parts(state)).map(|(role, _)| role);
        let of_side = |first: Role, second: Role| {
            let number = |state| match role(state) {
                None => 0,
                Some(role) if role == first => 1,
                Some(role) if role == second => 2,
                Some(_) => NO_ROLE,
            };
            (0..states).map(number).collect()
        };
        let roles: [Vec<u8>; 2] = [of_side(Role::Single, Role::End), of_side(Role::Begin, Role::Single)];
        for (spans, kind) in spans.iter().flat_map(|spans| (0..spans.types).map(move |kind| (spans, kind))) {
            for from in [Role::Begin, Role::Inside] {
                pairs.extend(
                    [Role::Inside, Role::End].map(|to| [from, to].map(|role| spans.state(role, kind) as u32)),
                );
            }
        }
        pairs.retain(|&[from, to]| roles[0][from as usize] != NO_ROLE || roles[1][to as usize] == NO_ROLE);
        pairs.sort_unstable();
        pairs.dedup();
        let starts =
            (0..=states).map(|state| pairs.partition_point(|pair| (pair[0] as usize) < state)).collect();
        (pairs.len() <= Self::most_pairs(states, spans)?).then_some(Self { spans, roles, pairs, starts })
    }

    fn most_pairs(states: usize, spans: Option<Bioes>) -> Option<usize> {
        let side = spans.map_or(states, |spans| 1 + 2 * spans.types);
        (side >= MIN_SIDE).then_some(side * side / CELLS_PER_PAIR)
    }

    /// The ties that the `[from, to]` `scores` of a tag layer or of a layer of `spans` have, with the shared scores.
    pub(crate) fn find(
        states: usize,
        spans: Option<Bioes>,
        scores: &[f64],
    ) -> Option<(Self, [[f64; ROLES]; ROLES])> {
        let most_pairs = Self::most_pairs(states, spans)?;
        let roles = Self::new(states, spans, Vec::new())?.roles;
        let side = roles[1].iter().take_while(|&&role| role != NO_ROLE).count();
        let rows = || (0..states).filter(|&from| roles[0][from] != NO_ROLE);
        // Boyer and Moore's vote finds the score that most cells of a kind have. A sample of the rows is enough for that.
        let mut votes = [[(0.0, 0); ROLES]; ROLES];
        for from in rows().step_by(7) {
            for (&score, &role) in scores[from * states..][..side].iter().zip(&roles[1]) {
                let (leader, lead) = &mut votes[usize::from(roles[0][from])][usize::from(role)];
                (*leader, *lead) = match *lead {
                    0 => (score, 1),
                    _ => (*leader, *lead + if *leader == score { 1 } else { -1 }),
                };
            }
        }
        let shared = votes.map(|row| row.map(|(leader, _)| leader));
        let mut pairs = Vec::new();
        for from in rows() {
            let shared = shared[usize::from(roles[0][from])];
            let cells = scores[from * states..][..side].iter().zip(&roles[1]).enumerate();
            let own = cells.filter(|&(_, (&score, &role))| score != shared[usize::from(role)]);
            pairs.extend(own.map(|(to, _)| [from as u32, to as u32]));
            if pairs.len() > most_pairs {
                return None;
            }
        }
        Some((Self::new(states, spans, pairs)?, shared))
    }

    /// These ties, with own scores for the well-formed ones among `more` pairs too.
    pub(crate) fn with_pairs(&self, more: impl Iterator<Item = [usize; 2]>) -> Option<Self> {
        let more = more.filter(|&[from, to]| self.shared_by(from, to).is_some());
        let pairs = self.pairs.iter().copied().chain(more.map(|pair| pair.map(|state| state as u32)));
        Self::new(self.roles[0].len(), self.spans, pairs.collect())
    }

    /// Where the pairs that leave `from` lie among all.
    pub(crate) fn pairs_from(&self, from: usize) -> Range<usize> {
        self.starts[from]..self.starts[from + 1]
    }

    /// Where a pair lies among all, if it has its own score.
    pub(crate) fn position(&self, from: usize, to: usize) -> Option<usize> {
        let pairs = self.pairs_from(from);
        let offset = self.pairs[pairs.clone()].binary_search_by_key(&(to as u32), |pair| pair[1]);
        offset.ok().map(|offset| pairs.start + offset)
    }

    /// The two roles whose shared score a pair has unless it has its own. `None` within a span, and if it is ill-formed.
    pub(crate) fn shared_by(&self, from: usize, to: usize) -> Option<[usize; 2]> {
        let roles = [self.roles[0][from], self.roles[1][to]];
        (!roles.contains(&NO_ROLE)).then(|| roles.map(usize::from))
    }

    /// The first state with this `role` on this `side` of a transition. A tag layer has only the first role.
    pub(crate) fn example_of(&self, side: usize, role: usize) -> usize {
        self.roles[side].iter().position(|&other| usize::from(other) == role).unwrap_or(0)
    }

    /// The sum of `values` over the states of each role on this `side` of a transition.
    #[inline(always)]
    pub(crate) fn sums_by_role(&self, side: usize, values: &[f64]) -> ByRole<f64> {
        let Some(Bioes { types }) = self.spans else { return [crate::kernels::sum(values), 0.0, 0.0, 0.0] };
        // After `O` come `[B, S]` for each type, and then `[I, E]` for each.
        let sum_pairs = |values: &[f64]| {
            let (chunks, rest) = values.as_chunks::<8>();
            let mut lanes = [0.0; 8];
            for chunk in chunks {
                lanes = std::array::from_fn(|lane| lanes[lane] + chunk[lane]);
            }
            [0, 1].map(|first| lanes.iter().chain(rest).skip(first).step_by(2).sum::<f64>())
        };
        let [begin, single] = sum_pairs(&values[1..=2 * types]);
        match side {
            0 => [values[0], single, sum_pairs(&values[1 + 2 * types..])[1], 0.0],
            _ => [values[0], begin, single, 0.0],
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::step::Stepper;
    use crate::{Allowed, Bioes, Coupling, Crf, Target, Transitions};

    const TOKENS: usize = 6;

    /// A tag layer and a span layer, with random scores for some own pairs and for the shared ones.
    fn layers(random: &mut fastrand::Rng) -> [Transitions; 2] {
        let spans = Bioes { types: 70 };
        [(130, vec![0.0; Transitions::size(130)]), (spans.states(), spans.well_formed())].map(
            |(states, neutral)| {
                let seen = Vec::from_iter(
                    (0..900).map(|pair| [random.usize(..states) * (pair % 3).min(1), random.usize(..states)]),
                );
                let tied = Transitions::new(states, neutral).tied(seen.into_iter()).unwrap();
                tied.with_scores(tied.scores().iter().map(|score| score + 8.0 * random.f64()).collect())
            },
        )
    }

    fn crf_of(transitions: &Transitions) -> Crf {
        Crf::new(Coupling::Independent, vec![transitions.clone()], Vec::new())
    }

    /// The dense sums, which the oracles check against enumeration, are the plain twin here.
    #[test]
    fn tied_transitions_agree_with_the_same_scores_written_out() {
        let random = &mut fastrand::Rng::with_seed(1);
        for (tied, must_leave) in
            layers(random).into_iter().flat_map(|tied| [(tied.clone(), false), (tied, true)])
        {
            let states = tied.states();
            let found_again = tied.clone().untied();
            assert!(matches!(found_again.stepper, Stepper::Tied(_)) && found_again.ties.is_none());
            let dense = Transitions::exact(states, found_again.scores().into());
            let emissions = vec![Vec::from_iter((0..TOKENS * states).map(|_| 9.0 * random.f64()))];
            let mut allowed = Allowed::default();
            (0..TOKENS).for_each(|token| allowed.push((token == 2).then_some(0)));
            let allowed = [if must_leave { allowed.must_leave(0) } else { allowed }];
            let results = [&dense, &tied, &found_again].map(|transitions| {
                let (crf, target) = (crf_of(transitions), Target { allowed: &allowed[0], cost: &[] });
                let mut gradient = crf.zero_gradient();
                let loss = crf.loss(&emissions, &[target], &mut gradient).unwrap();
                (loss, gradient, crf.infer(emissions.clone(), &allowed).unwrap().n_best(0, 4))
            });
            let is_near = |a: &[f64], b: &[f64]| {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-4)
            };
            let (wanted_loss, wanted, wanted_paths) = &results[0];
            for (loss, gradient, paths) in &results[1..] {
                assert!(
                    is_near(&[*loss], &[*wanted_loss])
                        && is_near(&gradient.emissions[0], &wanted.emissions[0])
                );
                assert!(paths.iter().map(|(path, _)| path).eq(wanted_paths.iter().map(|(path, _)| path)));
            }
            let mut summed = wanted.transitions[0][..2 * states].to_vec();
            summed.resize(tied.scores().len(), 0.0);
            for (cell, grad) in wanted.transitions[0][2 * states..].iter().enumerate() {
                summed[tied.index(cell / states, cell % states)] += grad;
            }
            assert!(is_near(&results[1].1.transitions[0], &summed));
        }
    }

    #[test]
    fn the_gradient_of_tied_scores_equals_finite_differences() {
        let random = &mut fastrand::Rng::with_seed(2);
        for tied in layers(random) {
            let emissions = vec![Vec::from_iter((0..TOKENS * tied.states()).map(|_| 3.0 * random.f64()))];
            let mut allowed = Allowed::default();
            (0..TOKENS).for_each(|token| allowed.push([2 * (token % 3)]));
            let loss = |scores: Vec<f64>| {
                let crf = crf_of(&tied.with_scores(scores));
                let mut gradient = crf.zero_gradient();
                (
                    crf.loss(&emissions, &[Target { allowed: &allowed, cost: &[] }], &mut gradient).unwrap(),
                    gradient,
                )
            };
            let gradient = loss(tied.scores().into()).1;
            for index in tied.shared_indices().chain((0..tied.scores().len()).step_by(97)) {
                let [above, below] = [0.01, -0.01].map(|step| {
                    let mut scores = tied.scores().to_vec();
                    scores[index] += step;
                    loss(scores).0
                });
                assert!(((above - below) / 0.02 - gradient.transitions[0][index]).abs() < 1e-3, "{index}");
            }
        }
    }

    #[test]
    fn small_layers_and_those_with_many_own_pairs_are_not_tied() {
        let neutral = |states| Transitions::new(states, vec![0.0; Transitions::size(states)]);
        assert!(neutral(100).tied([].into_iter()).is_none());
        assert!(neutral(130).tied((0..130 * 20).map(|cell| [cell / 130, cell % 130])).is_none());
    }
}
