//! What held-out sentences say of one head: where to cut its spans, how far to trust it, and whether it
//! beats another.

use tagloom_corpus::Counts;
use tagloom_crf::{Allowed, Bioes, Role, SpanProbability};

use crate::decode::{Calibration, Marginals, Platt, SPAN_FLOOR, same_tag};
use crate::labels::Head;

/// A tied layer is mostly learnt from classes, and fewer labels than this say little of where to cut it.
const FEWEST_TIED: usize = 20;
/// Where it is cut then.
const TIED_THRESHOLD: f64 = 0.25;

/// A marginals about a sentence that the model never saw, with the labels that are known there.
#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    pub(super) marginals: &'a Marginals,
    pub(super) gold: &'a Allowed,
}

impl<'a> Trial<'a> {
    /// Whether the tokens of a span and the one after it are known, so that it can be judged.
    fn is_judged(self, start: usize, end: usize) -> bool {
        (start..self.marginals.tokens().min(end + 1)).all(|token| !self.gold.at(token).is_empty())
    }

    fn is_right(self, states: Bioes, span: &SpanProbability) -> bool {
        let has = |token: usize, role: Role| self.gold.permits(token, states.state(role, span.kind));
        match span.end - span.start {
            1 => has(span.start, Role::Single),
            _ => {
                has(span.start, Role::Begin)
                    && has(span.end - 1, Role::End)
                    && (span.start + 1..span.end - 1).all(|token| has(token, Role::Inside))
            }
        }
    }

    /// Each span that can be judged: its probability, and whether it is right.
    fn span_answers(self, states: Bioes, threshold: f64) -> impl Iterator<Item = (f64, bool)> {
        self.judged_spans(states, threshold).map(move |span| (span.probability, self.is_right(states, span)))
    }

    fn judged_spans(self, states: Bioes, threshold: f64) -> impl Iterator<Item = &'a SpanProbability> {
        self.marginals
            .spans_above(threshold)
            .iter()
            .filter(move |span| self.is_judged(span.start, span.end))
            // A span of a type that the sentence was not annotated for is neither right nor wrong.
            .filter(move |span| {
                !(self.is_right(states, span) && self.gold.permits(span.start, Bioes::OUTSIDE))
            })
    }

    /// How many spans there are of the types that `counts`.
    fn gold_spans(self, states: Bioes, counts: impl Fn(usize) -> bool) -> usize {
        let role = |token: usize| {
            let parts = self.gold.at(token).first().and_then(|&state| states.parts(state as usize));
            parts.filter(|&(_, kind)| counts(kind)).map(|(role, _)| role)
        };
        let end_from =
            |start: usize| (start..self.marginals.tokens()).find(|&token| role(token).is_none_or(Role::ends));
        let starts = (0..self.marginals.tokens()).filter(|&token| role(token).is_some_and(Role::starts));
        starts.filter(|&start| end_from(start).is_some_and(|last| self.is_judged(start, last + 1))).count()
    }

    /// Each token with its state and that one's probability. A class counts once.
    fn decode(self, head: &Head, threshold: f64) -> impl Iterator<Item = (usize, (usize, f64))> + use<> {
        let judged = if head.is_class() { 1 } else { usize::MAX };
        self.marginals.decode(head, threshold).into_iter().enumerate().take(judged)
    }

    fn token_answers(self, head: &Head, threshold: f64) -> impl Iterator<Item = (f64, bool)> {
        let decoded = self.decode(head, threshold).filter(move |(token, _)| !self.gold.at(*token).is_empty());
        decoded.map(move |(token, (state, probability))| {
            let is_same = |&gold: &u32| {
                head.spans().map_or(gold as usize == state, |states| same_tag(states, state, gold as usize))
            };
            (probability, self.gold.at(token).iter().any(is_same))
        })
    }

    fn counts(self, head: &Head, threshold: f64) -> Counts {
        if let Some(states) = head.spans() {
            let of_span = |(_, is_right)| Counts { gold: 0, predicted: 1, correct: usize::from(is_right) };
            return self.span_answers(states, threshold).map(of_span).sum::<Counts>()
                + Counts { gold: self.gold_spans(states, |_| true), ..Counts::default() };
        }
        let outside = head.negative_state();
        let of_token = |(token, (found, _)): (usize, (usize, f64))| {
            let Some(&gold) = self.gold.at(token).first() else { return Counts::default() };
            let counts = |state: usize| usize::from(Some(state) != outside);
            Counts {
                gold: counts(gold as usize),
                predicted: counts(found),
                correct: counts(found) * usize::from(gold as usize == found),
            }
        };
        self.decode(head, threshold).map(of_token).sum()
    }
}

/// One way of predicting a head, tried on held-out sentences.
pub(super) struct Assessment {
    pub(super) calibration: Calibration,
    /// For each sentence.
    counts: Vec<Counts>,
}

impl Assessment {
    pub(super) fn new(head: &Head, trials: &[Trial]) -> Self {
        let best = match (head.spans(), &head.evidence) {
            (Some(states), None) => best_threshold(states, trials, |_| true, 1),
            (Some(states), Some(_)) => best_threshold(states, trials, |_| true, FEWEST_TIED),
            (None, None) if head.background().is_none() => None,
            (None, _) => best_tag_threshold(head, trials),
        };
        let usual = if head.evidence.is_some() { TIED_THRESHOLD } else { Calibration::default().threshold };
        Self::at(best.map_or(usual, |best| best.min(0.5)), head, trials)
    }

    pub(super) fn at(threshold: f64, head: &Head, trials: &[Trial]) -> Self {
        let mut calibration = Calibration { threshold, ..Calibration::default() };
        if let Some(states) = head.spans() {
            let answers =
                Vec::from_iter(trials.iter().flat_map(|trial| trial.span_answers(states, threshold)));
            calibration.spans = Platt::fit(&answers);
        }
        calibration.tokens = Platt::fit(
            &trials.iter().flat_map(|trial| trial.token_answers(head, threshold)).collect::<Vec<_>>(),
        );
        Self { calibration, counts: trials.iter().map(|trial| trial.counts(head, threshold)).collect() }
    }

    fn total(&self) -> Counts {
        self.counts.iter().copied().sum()
    }

    /// How many labels the held-out sentences have.
    pub(super) fn support(&self) -> usize {
        self.total().gold
    }

    /// `None` if the held-out sentences have no label of this head.
    pub(super) fn f1(&self) -> Option<f64> {
        (self.total().gold > 0).then(|| self.total().f1())
    }

    /// Whether this F1 is above `other`'s by more than half a standard error, over the sentences that both were tried on.
    pub(super) fn clearly_beats(&self, other: &Self) -> bool {
        let influences = |assessment: &Self| {
            let total = assessment.total();
            let influence = move |counts: &Counts| {
                (2.0 * counts.correct as f64 - total.f1() * (counts.gold + counts.predicted) as f64)
                    / (total.gold + total.predicted).max(1) as f64
            };
            assessment.counts.iter().map(influence).collect::<Vec<f64>>()
        };
        let variance: f64 =
            influences(self).iter().zip(influences(other)).map(|(own, other)| (own - other).powi(2)).sum();
        self.total().f1() - other.total().f1() > 0.5 * variance.sqrt()
    }
}

/// The threshold with the best F1, for the span types that `counts`, if they have the `fewest` spans.
pub(super) fn best_threshold(
    states: Bioes,
    trials: &[Trial],
    counts: impl Fn(usize) -> bool + Copy,
    fewest: usize,
) -> Option<f64> {
    let gold: usize = trials.iter().map(|trial| trial.gold_spans(states, counts)).sum();
    if gold < fewest {
        return None;
    }
    let mut answers = Vec::new();
    for trial in trials {
        let spans = trial.judged_spans(states, SPAN_FLOOR).filter(|span| counts(span.kind));
        answers.extend(spans.map(|span| (span.probability, trial.is_right(states, span))));
    }
    Some(threshold_for(answers, gold))
}

/// The same for a layer of tags that is tied, or has a background.
fn best_tag_threshold(head: &Head, trials: &[Trial]) -> Option<f64> {
    let gold: usize = trials.iter().map(|trial| trial.counts(head, 1.0).gold).sum();
    let mut answers = Vec::new();
    for Trial { marginals, gold } in trials {
        let judged = marginals.spans_above(SPAN_FLOOR).iter().filter(|tag| !gold.at(tag.start).is_empty());
        answers.extend(judged.map(|tag| (tag.probability, gold.permits(tag.start, tag.kind))));
    }
    (gold >= FEWEST_TIED).then(|| threshold_for(answers, gold))
}

/// The F1 is that expected under a smooth fit of the answers. The measured one is jagged, and its peak is
/// mostly luck in a layer with few spans.
fn threshold_for(mut answers: Vec<(f64, bool)>, gold: usize) -> f64 {
    let fitted = Platt::fit(&answers);
    answers.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut expected, mut best) = (0.0, 0.0_f64);
    for (rank, (probability, _)) in answers.iter().enumerate() {
        expected += fitted.apply(*probability);
        best = best.max(2.0 * expected / (gold + rank + 1) as f64);
    }
    // A span raises the expected F1 just when its chance of being right is above half of it.
    fitted.inverse(best.min(1.0) / 2.0).clamp(SPAN_FLOOR, 1.0 - SPAN_FLOOR)
}
