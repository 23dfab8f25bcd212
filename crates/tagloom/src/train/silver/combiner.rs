//! A small CRF whose only inputs are the opinions of witnesses.
//!
//! It has so few weights that fifty gold sentences can train it. For each witness, a token's emission gets:
//!
//! ```text
//! emission[s] += Σ_c p(c) · (same_state·[s = c] + same_label·[label s = label c] - silence·[c = O ≠ s]
//!                            + positions[position c, position s] + labels[label c, label s])
//!              + confidence · ln(p(s) / floor)
//! ```
//!
//! `p` is the witness's probability of each of its states `c`. The first three weights are shared by all labels, so a rare
//! label is trusted as the common ones are, until `labels`, which is the witness's confusion matrix, learns better. One more
//! weight counts against the labels that no witness names.

use foldhash::HashMap;
use tagloom_crf::{Allowed, Coupling, Crf, NoPath, Posterior, Target};

use super::witness::{Opinion, POSITIONS, Parts, Witness};
use crate::labels::{Head, forbid_spans_across, neutral_crf};
use crate::train::adagrad::AdaGrad;

const EPOCHS: usize = 10;
const RATE: f64 = 0.08;
/// Log-probabilities are larger than the other inputs, so their weight takes shorter steps.
const CONFIDENCE_RATE: f64 = 0.03;
const INITIAL_SQUARES: f64 = 0.1;
/// A state that is less likely than this is as good as ruled out.
const FLOOR: f64 = 0.002;
/// A label has been named if the witnesses' probabilities of it add up to this.
const NAMED: f64 = 0.1;

/// One sequence, with the opinion of each witness.
pub(super) struct Hearing<'a> {
    pub(super) tokens: usize,
    pub(super) breaks: &'a [usize],
    pub(super) opinions: Vec<Opinion<'a>>,
}

pub(super) struct Combiner<'a> {
    /// Of spans or tags. A class is the tag of a single token.
    head: &'a Head,
    witnesses: Vec<Witness>,
    /// For each state of the head.
    parts: Vec<Parts>,
    /// It only forbids ill-formed paths.
    crf: Crf,
    /// For each witness, [`SHARED`] weights; then that of unnamed labels; then the rows of confusion matrices that have been needed.
    weights: Vec<f64>,
    /// Where the row of each witness and each of its labels starts. Other rows are zero.
    rows: HashMap<(usize, usize), usize>,
}

const SAME_STATE: usize = 0;
const SAME_LABEL: usize = 1;
const SILENCE: usize = 2;
const CONFIDENCE: usize = 3;
const POSITION_MATRIX: usize = 4;
const SHARED: usize = POSITION_MATRIX + POSITIONS * POSITIONS;

impl<'a> Combiner<'a> {
    /// With the weights that the `witnesses` have before any gold.
    pub(super) fn new(head: &'a Head, witnesses: Vec<Witness>) -> Self {
        let mut weights = vec![0.0; SHARED * witnesses.len()];
        for (weights, Witness { prior, .. }) in weights.chunks_mut(SHARED).zip(&witnesses) {
            weights[..POSITION_MATRIX].copy_from_slice(&[
                prior.state,
                prior.label,
                prior.silence,
                prior.confidence,
            ]);
        }
        // However many labels there are, those that nobody names then weigh as little together.
        weights.push(1.0 + (head.labels.len() as f64).ln());
        let parts = (0..head.states()).map(|state| Parts::of(head, state)).collect();
        let crf = neutral_crf(Coupling::Independent, &[head]);
        Self { head, witnesses, parts, crf, weights, rows: HashMap::default() }
    }

    /// A token has a total for each state, each position and each label, and an emission is the sum of three.
    fn columns(&self, state: usize) -> [usize; 3] {
        let Parts { position, label } = self.parts[state];
        [state, self.parts.len() + position, self.first_label_column() + label]
    }

    fn first_label_column(&self) -> usize {
        self.parts.len() + POSITIONS
    }

    fn width(&self) -> usize {
        self.first_label_column() + self.head.labels.len() + 1
    }

    /// Calls `visit` with the index of a weight, a column and a value, for each product that the totals of `token` sum.
    fn for_each_term(&self, hearing: &Hearing, token: usize, mut visit: impl FnMut(usize, usize, f64)) {
        let labels = self.first_label_column();
        let negative = self.head.negative_state().map(|state| self.parts[state].label);
        let mut named = vec![0.0; self.head.labels.len() + 1];
        for (index, (witness, opinion)) in self.witnesses.iter().zip(&hearing.opinions).enumerate() {
            let shared = index * SHARED;
            opinion.for_each_state(token, |said, probability| {
                let (parts, same) = witness.states[said];
                let confidence =
                    if opinion.given.is_some() { 0.0 } else { (probability / FLOOR).ln().max(0.0) };
                if let Some(state) = same {
                    visit(shared + CONFIDENCE, state, confidence);
                }
                if Some(said) == witness.negative {
                    // To find nothing speaks only against the labels that the witness knows of.
                    for label in (0..witness.uses.len()).filter(|&label| Some(label) != negative) {
                        match witness.uses[label] {
                            true => visit(shared + SILENCE, labels + label, -probability),
                            false => visit(shared + CONFIDENCE, labels + label, confidence),
                        }
                    }
                } else if let Some(state) = same {
                    named[self.parts[state].label] += probability;
                    visit(shared + SAME_STATE, state, probability);
                    visit(shared + SAME_LABEL, labels + self.parts[state].label, probability);
                }
                for position in (0..POSITIONS).filter(|_| self.head.is_span()) {
                    let weight = shared + POSITION_MATRIX + parts.position * POSITIONS + position;
                    visit(weight, self.parts.len() + position, probability);
                }
                if let Some(row) = self.rows.get(&(index, parts.label)) {
                    (0..=self.head.labels.len())
                        .for_each(|label| visit(row + label, labels + label, probability));
                }
            });
        }
        for (label, named) in named.into_iter().enumerate().filter(|(label, _)| Some(*label) != negative) {
            visit(SHARED * self.witnesses.len(), labels + label, (named / NAMED).min(1.0) - 1.0);
        }
    }

    /// `[tokens, states]`
    fn emissions(&self, hearing: &Hearing) -> Vec<f64> {
        let mut emissions = Vec::with_capacity(hearing.tokens * self.parts.len());
        let mut totals = vec![0.0; self.width()];
        for token in 0..hearing.tokens {
            totals.fill(0.0);
            self.for_each_term(hearing, token, |weight, column, value| {
                totals[column] += self.weights[weight] * value
            });
            let of_state = |state| self.columns(state).iter().map(|&column| totals[column]).sum::<f64>();
            emissions.extend((0..self.parts.len()).map(of_state));
        }
        forbid_spans_across(hearing.breaks, self.head, &mut emissions);
        emissions
    }

    pub(super) fn posterior(&self, hearing: &Hearing, known: &Allowed) -> Result<Posterior<'_>, NoPath> {
        self.crf.infer(vec![self.emissions(hearing)], std::slice::from_ref(known))
    }

    /// `-ln P(gold)`. It calls `visit` with the index of a weight and a part of the derivative by that weight.
    pub(super) fn loss(
        &self,
        hearing: &Hearing,
        gold: &Allowed,
        mut visit: impl FnMut(usize, f64),
    ) -> Result<f64, NoPath> {
        let mut gradient = self.crf.zero_gradient();
        let loss = self.crf.loss(
            &[self.emissions(hearing)],
            &[Target { allowed: gold, cost: &[] }],
            &mut gradient,
        )?;
        let mut of_totals = vec![0.0; self.width()];
        for (token, of_states) in gradient.emissions[0].chunks_exact(self.parts.len()).enumerate() {
            of_totals.fill(0.0);
            for (state, grad) in of_states.iter().enumerate() {
                self.columns(state).into_iter().for_each(|column| of_totals[column] += grad);
            }
            self.for_each_term(hearing, token, |weight, column, value| {
                visit(weight, of_totals[column] * value)
            });
        }
        Ok(loss)
    }

    /// Gives a row of its confusion matrix to each label that a witness says in `hearing`.
    fn add_rows(&mut self, hearing: &Hearing) {
        for (index, (witness, opinion)) in self.witnesses.iter().zip(&hearing.opinions).enumerate() {
            for token in 0..hearing.tokens {
                opinion.for_each_state(token, |said, _| {
                    self.rows.entry((index, witness.states[said].0.label)).or_insert_with(|| {
                        let start = self.weights.len();
                        self.weights.resize(start + self.head.labels.len() + 1, 0.0);
                        start
                    });
                });
            }
        }
    }

    /// Learns from `gold` sequences. A few short epochs keep the weights near their prior where the gold says little.
    pub(super) fn fit(&mut self, gold: &[(Hearing, Allowed)], seed: u64) {
        gold.iter().for_each(|(hearing, _)| self.add_rows(hearing));
        let mut adagrad = vec![AdaGrad::new(INITIAL_SQUARES); self.weights.len()];
        let mut gradient = vec![0.0; self.weights.len()];
        let mut touched = Vec::new();
        let mut order = Vec::from_iter(gold);
        let mut random = fastrand::Rng::with_seed(seed);
        let shared = SHARED * self.witnesses.len();
        for _ in 0..EPOCHS {
            random.shuffle(&mut order);
            for (hearing, gold) in &order {
                // Labels that no path fits have been refused by the training on the gold alone.
                let _ = self.loss(hearing, gold, |weight, grad| {
                    if gradient[weight] == 0.0 {
                        touched.push(weight);
                    }
                    gradient[weight] += grad;
                });
                for weight in touched.drain(..) {
                    let rate =
                        if weight < shared && weight % SHARED == CONFIDENCE { CONFIDENCE_RATE } else { RATE };
                    self.weights[weight] -= adagrad[weight].step(rate, std::mem::take(&mut gradient[weight]));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode::Marginals;
    use crate::labels::HeadKind;
    use crate::train::sequences::fixtures::{allowed, head};
    use crate::train::silver::witness::Prior;

    const PRIOR: Prior = Prior { state: 1.0, label: 0.7, silence: 0.4, confidence: 0.2 };

    #[test]
    fn the_gradient_is_that_of_finite_differences() {
        for (kind, gold, given) in [
            (HeadKind::Span, allowed(&[&[1], &[6], &[], &[0]]), allowed(&[&[4], &[], &[0], &[6]])),
            (HeadKind::Tag, allowed(&[&[0], &[1], &[], &[0, 1]]), allowed(&[&[2], &[], &[0], &[1]])),
        ] {
            let (taught, own) = (head("x", kind.clone(), &["A", "C"]), head("x", kind, &["A", "B", "C"]));
            let uneven =
                |count: usize| Vec::from_iter((0..count).map(|index| ((index * index + 1) as f64).sin()));
            let crf = neutral_crf(Coupling::Independent, &[&own]);
            let posterior = crf.infer(vec![uneven(4 * own.states())], &[Allowed::default()]).unwrap();
            let predicted = Some(&Marginals::new(&posterior, 0, &own, &Allowed::default()));
            let opinions =
                vec![Opinion { given: Some(&given), predicted }, Opinion { given: None, predicted }];
            let hearing = Hearing { tokens: 4, breaks: &[], opinions };

            let witness = |unused: &'static str| Witness::new(&own, &taught, |label| label != unused, PRIOR);
            let mut combiner = Combiner::new(&taught, vec![witness("A"), witness("C")]);
            combiner.add_rows(&hearing);
            combiner.weights = uneven(combiner.weights.len());
            let mut gradient = vec![0.0; combiner.weights.len()];
            combiner.loss(&hearing, &gold, |weight, grad| gradient[weight] += grad).unwrap();
            for (weight, grad) in gradient.into_iter().enumerate() {
                let mut loss_after = |step: f64| {
                    combiner.weights[weight] += step;
                    combiner.loss(&hearing, &gold, |_, _| {}).unwrap()
                };
                // The CRF steps in single precision, so a smaller difference would be lost in its rounding.
                let slope = (loss_after(0.01) - loss_after(-0.02)) / 0.02;
                loss_after(0.01);
                assert!(
                    (slope - grad).abs() < 1e-3 * (1.0 + grad.abs()),
                    "weight {weight}: {slope} != {grad}"
                );
            }
        }
    }

    #[test]
    fn it_learns_what_a_witness_means_by_a_label() {
        let taught = head("x", HeadKind::Tag, &["A", "B", "C"]);
        let says = [0, 1, 2].map(|state| allowed(&[&[state]]));
        let hearing = |said: usize| Hearing {
            tokens: 1,
            breaks: &[],
            opinions: vec![Opinion { given: Some(&says[said]), predicted: None }],
        };
        let best = |combiner: &Combiner| {
            [0, 1, 2]
                .map(|said| combiner.posterior(&hearing(said), &Allowed::default()).unwrap().viterbi(0)[0])
        };
        let mut combiner = Combiner::new(&taught, vec![Witness::new(&taught, &taught, |_| true, PRIOR)]);
        assert_eq!(best(&combiner), [0, 1, 2]);
        let meant = [0, 1, 0];
        combiner.fit(
            &Vec::from_iter((0..90).map(|index| (hearing(index % 3), says[meant[index % 3]].clone()))),
            1,
        );
        assert_eq!(best(&combiner), meant);
    }
}
