//! What a CRF believes about one head in one sentence, and the labels that follow from it.

use tagloom_crf::{Allowed, Bioes, Posterior, Role, SpanProbability, for_each_above};

use crate::labels::Head;

/// Spans and states less likely than these are forgotten.
pub(crate) const SPAN_FLOOR: f64 = 0.01;
const STATE_FLOOR: f64 = 0.002;
/// A span is sure, whatever its type, if its edges are this likely, or if `O` is this unlikely for one of its tokens.
const SURE_EDGES: f64 = 0.9;
const SURELY_NOT_OUTSIDE: f64 = 0.005;

#[derive(Debug, Clone, Default)]
pub(crate) struct Marginals {
    /// Token `t`'s states, with their probabilities, end at `states[ends[t]]`. The likeliest is first.
    ends: Vec<u32>,
    states: Vec<(u32, f32)>,
    /// The likeliest spans that do not overlap, the likeliest first. Those above any threshold are
    /// the best choice for it, so decoding is a cut of this list.
    pub(crate) spans: Vec<SpanProbability>,
    /// How many of the first `spans` no threshold cuts: those that the known labels demand, and those that are sure.
    demanded: usize,
    /// Whether the tags of a tag layer are `spans` of one token, so that they too are cut at a threshold.
    is_cut: bool,
    /// For a sentence layer, the probability of each class.
    pub(super) classes: Vec<f64>,
    pub(super) testimony: Option<Box<EvidenceMarginals>>,
}

/// What a head whose labels are evidence believes of the whole sentence.
#[derive(Debug, Clone)]
pub(super) struct EvidenceMarginals {
    /// The probabilities that every token is `O`, and that some token is not.
    pub(super) chances: [f64; 2],
    /// `[tokens, labels]`: the probability of each span type or tag but `O`.
    pub(super) labels: Vec<f64>,
    /// The belief that holds if some token is not `O`, which has the spans that are unlikely otherwise.
    if_any: Marginals,
}

impl Marginals {
    /// What `posterior` says of its `layer`, which is `head` under the known labels `allowed`.
    pub(crate) fn new(posterior: &Posterior, layer: usize, head: &Head, allowed: &Allowed) -> Self {
        let marginals = posterior.marginals(layer);
        let mut belief = Self::scaled(posterior, layer, head, allowed, &marginals, 1.0);
        if head.is_class() {
            belief.classes = marginals[..head.states()].to_vec();
        } else if let Some(outside) = head.evidence.as_ref().and(head.outside()) {
            let chances = posterior.stays_or_leaves(layer, outside);
            let mut labels = vec![0.0; belief.tokens() * head.labels.len()];
            for (sums, row) in
                labels.chunks_exact_mut(head.labels.len()).zip(marginals.chunks_exact(head.states()))
            {
                for (state, probability) in row.iter().enumerate() {
                    head.label_of(state).into_iter().for_each(|label| sums[label] += probability);
                }
            }
            let factor = chances[1].max(f64::MIN_POSITIVE).recip();
            let if_any = Self::scaled(posterior, layer, head, allowed, &marginals, factor);
            belief.testimony = Some(Box::new(EvidenceMarginals { chances, labels, if_any }));
        }
        belief
    }

    /// With the probability of everything but `O` multiplied by `factor`.
    fn scaled(
        posterior: &Posterior,
        layer: usize,
        head: &Head,
        allowed: &Allowed,
        marginals: &[f64],
        factor: f64,
    ) -> Self {
        let (mut belief, outside) = (Self::default(), head.evidence.as_ref().and(head.outside()));
        let (tokens, mut likely) = (marginals.len() / head.states(), Vec::new());
        (belief.ends, belief.states) = (Vec::with_capacity(tokens), Vec::with_capacity(4 * tokens));
        for row in marginals.chunks_exact(head.states()) {
            let floor = STATE_FLOOR.min(0.5 / row.len() as f64) / factor;
            likely.clear();
            for_each_above(row, floor, |state| likely.push((state as u32, factor * row[state])));
            belief.push(likely.iter().copied(), outside);
        }
        let Some(states) = head.spans() else {
            return match head.background() {
                Some(background) => belief.with_tags_as_spans(background, marginals),
                None => belief,
            };
        };
        let mut candidates = posterior.spans(layer, states, marginals, SPAN_FLOOR / factor);
        let sure_edges = head.keeps_sure_spans.then(|| sure_edges(&candidates));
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
        belief.spans.iter_mut().for_each(|span| span.probability *= factor);
        if let Some(sure_edges) = sure_edges {
            let is_inside =
                |token: usize| marginals[token * head.states() + Bioes::OUTSIDE] < SURELY_NOT_OUTSIDE;
            belief.keep(|span| {
                sure_edges.binary_search(&(span.start, span.end)).is_ok()
                    || (span.start..span.end).any(is_inside)
            });
        }
        belief
    }

    /// With each token's likeliest tag but the `background` as a span. One that beats the background is always kept.
    fn with_tags_as_spans(mut self, background: usize, marginals: &[f64]) -> Self {
        let states = marginals.len() / self.tokens();
        for token in 0..self.tokens() {
            if let Some(&(kind, probability)) =
                self.likely(token).iter().find(|(state, _)| *state as usize != background)
            {
                let (kind, probability) = (kind as usize, probability.into());
                self.spans.push(SpanProbability { start: token, end: token + 1, kind, probability });
            }
        }
        self.spans.sort_by(|a, b| b.probability.total_cmp(&a.probability));
        self.keep(|tag| {
            marginals[tag.start * states + tag.kind] >= marginals[tag.start * states + background]
        });
        Self { is_cut: true, ..self }
    }

    /// Moves the spans that are sure to those that no threshold cuts.
    fn keep(&mut self, is_sure: impl Fn(&SpanProbability) -> bool) {
        let (sure, others): (Vec<_>, Vec<_>) = self.spans.drain(self.demanded..).partition(is_sure);
        self.demanded += sure.len();
        self.spans.extend(sure.into_iter().chain(others));
    }

    /// Adds a token. The state `rest` gets what the others leave.
    fn push(&mut self, states: impl Iterator<Item = (u32, f64)>, rest: Option<usize>) {
        let start = self.states.len();
        self.states.extend(
            states.filter(|(state, _)| Some(*state as usize) != rest).map(|(state, p)| (state, p as f32)),
        );
        let taken = || self.states[start..].iter().map(|(_, p)| p).sum::<f32>();
        self.states.extend(rest.map(|rest| (rest as u32, (1.0 - taken()).max(0.0))));
        self.states[start..].sort_by(|a, b| b.1.total_cmp(&a.1));
        self.ends.push(self.states.len() as u32);
    }

    /// That of a sentence layer. It has one token, which stands for all.
    pub(super) fn of_classes(classes: Vec<f64>) -> Self {
        let mut belief = Self::default();
        belief.push((0..).zip(classes.iter().copied()), None);
        Self { classes, ..belief }
    }

    /// This belief of a witness, once the probability that it has any label is known to be `any`. It has no spans
    /// unless the sentence `has_labels`.
    pub(super) fn revised(self, head: &Head, any: f64, has_labels: bool) -> Self {
        let Some(mut testimony) = self.testimony else { return self };
        let (if_any, mut belief) = (std::mem::take(&mut testimony.if_any), Self::default());
        (belief.demanded, belief.is_cut) = (if_any.demanded, !head.is_span());
        for token in 0..if_any.tokens() {
            belief.push(
                if_any.likely(token).iter().map(|&(state, p)| (state, any * f64::from(p))),
                head.outside(),
            );
            let best = belief.likely(token).iter().find(|(state, _)| Some(*state as usize) != head.outside());
            if let Some(&(kind, probability)) = best.filter(|_| belief.is_cut) {
                let (kind, probability) = (kind as usize, probability.into());
                belief.spans.push(SpanProbability { start: token, end: token + 1, kind, probability });
            }
        }
        belief.spans.sort_by(|a, b| b.probability.total_cmp(&a.probability));
        belief.spans.extend(
            if_any.spans.iter().map(|&span| SpanProbability { probability: any * span.probability, ..span }),
        );
        if !has_labels {
            (belief.spans, belief.demanded) = (Vec::new(), 0);
        }
        let factor = any / testimony.chances[1].max(f64::MIN_POSITIVE);
        testimony.labels.iter_mut().for_each(|probability| *probability *= factor);
        Self { testimony: Some(testimony), ..belief }
    }

    /// Whether it has a span at any threshold.
    pub(super) fn has_demanded_span(&self) -> bool {
        self.demanded > 0
    }

    /// Makes `span` one that no threshold cuts, in place of any that it overlaps.
    pub(super) fn demand(&mut self, span: SpanProbability) {
        self.spans.retain(|other| other.end <= span.start || span.end <= other.start);
        self.spans.insert(0, span);
        self.demanded = 1;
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
            let mut path: Vec<usize> = (0..self.tokens()).map(|token| self.best(token)).collect();
            if let Some(outside) = head.negative_state().filter(|_| self.is_cut) {
                path.fill(outside);
                self.spans_above(threshold).iter().for_each(|span| path[span.start] = span.kind);
            }
            let with_probability = |(token, own)| (own, self.probability(token, |state| state == own));
            return path.into_iter().enumerate().map(with_probability).collect();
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

/// The starts and ends that are sure once all types are added up, given `spans` in the order of their starts.
fn sure_edges(spans: &[SpanProbability]) -> Vec<(usize, usize)> {
    let of_start = |spans: &[SpanProbability]| {
        let of_end = |end: usize| {
            spans.iter().filter(|span| span.end == end).map(|span| span.probability).sum::<f64>()
        };
        spans.iter().find(|span| of_end(span.end) >= SURE_EDGES).map(|span| (span.start, span.end))
    };
    spans.chunk_by(|a, b| a.start == b.start).filter_map(of_start).collect()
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
    if allowed.is_unconstrained() {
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
