//! What a CRF believes about one head in one sentence, and the labels that follow from it.

use tagloom_crf::{Allowed, Bioes, Posterior, Role, SpanProbability};

use super::Head;

/// Spans and states less likely than these are forgotten.
pub(crate) const SPAN_FLOOR: f64 = 0.01;
const STATE_FLOOR: f64 = 0.002;

#[derive(Debug, Clone, Default)]
pub(crate) struct Belief {
    /// Token `t`'s states, with their probabilities, end at `states[ends[t]]`. The likeliest is first.
    ends: Vec<u32>,
    states: Vec<(u32, f32)>,
    /// The likeliest spans that do not overlap, the likeliest first. Those above any threshold are
    /// the best choice for it, so decoding is a cut of this list.
    pub(crate) spans: Vec<SpanProbability>,
    /// How many of the first `spans` the known labels demand.
    demanded: usize,
}

impl Belief {
    /// What `posterior` says of its `layer`, which is `head` under the known labels `allowed`.
    pub(crate) fn new(posterior: &Posterior, layer: usize, head: &Head, allowed: &Allowed) -> Self {
        let (marginals, mut belief) = (posterior.marginals(layer), Self::default());
        for row in marginals.chunks_exact(head.states()) {
            let start = belief.states.len();
            let floor = STATE_FLOOR.min(0.5 / row.len() as f64);
            belief
                .states
                .extend((0..).zip(row).filter(|(_, p)| **p > floor).map(|(state, p)| (state, *p as f32)));
            belief.states[start..].sort_by(|a, b| b.1.total_cmp(&a.1));
            belief.ends.push(belief.states.len() as u32);
        }
        if let Some(states) = head.spans() {
            let mut candidates = posterior.spans(layer, states, &marginals, SPAN_FLOOR);
            candidates.sort_by(|a, b| b.probability.total_cmp(&a.probability));
            belief.spans = demanded_spans(posterior, layer, states, allowed);
            belief.demanded = belief.spans.len();
            let mut taken = vec![false; belief.ends.len()];
            belief.spans.iter().for_each(|span| taken[span.start..span.end].fill(true));
            for span in candidates {
                if !taken[span.start..span.end].contains(&true) {
                    taken[span.start..span.end].fill(true);
                    belief.spans.push(span);
                }
            }
        }
        belief
    }

    pub(crate) fn tokens(&self) -> usize {
        self.ends.len()
    }

    /// The likely states of `token` with their probabilities, the likeliest first.
    pub(crate) fn likely(&self, token: usize) -> &[(u32, f32)] {
        let start = token.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.states[start as usize..self.ends[token] as usize]
    }

    pub(crate) fn best(&self, token: usize) -> usize {
        self.likely(token).first().map_or(0, |&(state, _)| state as usize)
    }

    pub(crate) fn spans_above(&self, threshold: f64) -> &[SpanProbability] {
        let likely = self.spans[self.demanded..].partition_point(|span| span.probability > threshold);
        &self.spans[..self.demanded + likely]
    }

    /// The state that each token is given, and the probability of its tag.
    pub(crate) fn decode(&self, head: &Head, threshold: f64) -> Vec<(usize, f64)> {
        let Some(states) = head.spans() else {
            return (0..self.tokens())
                .map(|token| (self.best(token), self.probability(token, |state| state == self.best(token))))
                .collect();
        };
        let mut path = vec![Bioes::OUTSIDE; self.tokens()];
        for span in self.spans_above(threshold) {
            path[span.start..span.end].fill(states.state(Role::Inside, span.kind));
            path[span.end - 1] = states.state(Role::End, span.kind);
            path[span.start] =
                states.state(if span.end - span.start == 1 { Role::Single } else { Role::Begin }, span.kind);
        }
        let with_probability = |(token, state): (usize, usize)| {
            (state, self.probability(token, |other| same_tag(states, state, other)))
        };
        path.into_iter().enumerate().map(with_probability).collect()
    }

    fn probability(&self, token: usize, counts: impl Fn(usize) -> bool) -> f64 {
        self.likely(token)
            .iter()
            .filter(|(state, _)| counts(*state as usize))
            .map(|(_, p)| f64::from(*p))
            .sum()
    }
}

/// Whether two states are written as the same BIO tag.
pub(crate) fn same_tag(states: Bioes, a: usize, b: usize) -> bool {
    let tag = |state| states.parts(state).map(|(role, kind)| (role.starts(), kind));
    tag(a) == tag(b)
}

/// The spans of the best path that cover a token known to be in one.
fn demanded_spans(
    posterior: &Posterior,
    layer: usize,
    states: Bioes,
    allowed: &Allowed,
) -> Vec<SpanProbability> {
    if allowed.is_free() {
        return Vec::new();
    }
    let (path, mut spans, mut start) = (posterior.viterbi(layer), Vec::new(), 0);
    for (token, (role, kind)) in
        path.iter().enumerate().filter_map(|(token, &state)| Some((token, states.parts(state)?)))
    {
        if role.starts() {
            start = token;
        }
        if role.ends() && (start..=token).any(|token| !allowed.permits(token, Bioes::OUTSIDE)) {
            let probability = posterior.probability(layer, start, &path[start..=token]);
            spans.push(SpanProbability { start, end: token + 1, kind, probability });
        }
    }
    spans
}
