//! One head's spans, ranked so that decoding at any threshold is a cut of one list.

use std::ops::Range;

use tagloom_crf::{Allowed, Bioes, Posterior, SpanProbability};

use super::likely_states::LikelyStates;
use crate::labels::Head;

/// Spans less likely than this are dropped, so no threshold may be lower.
pub(crate) const SPAN_FLOOR: f64 = 0.01;
/// A span is sure if its start and end are this likely, summed over all types.
const SURE_EDGES: f64 = 0.9;
/// It is also sure if `O` is less likely than this for one of its tokens.
const SURELY_NOT_OUTSIDE: f64 = 0.005;

/// Spans that do not overlap: first the *forced* ones, which are kept at any threshold, and then the others, the
/// likeliest first.
///
/// A span is forced if the known labels demand it, or if it is sure. A sure span may be below the threshold only
/// because its probability is split among several types or extents.
#[derive(Debug, Clone, Default)]
pub(super) struct RankedSpans {
    spans: Vec<SpanProbability>,
    /// How many are forced.
    forced: usize,
}

/// A span head's part of a posterior.
#[derive(Clone, Copy)]
pub(super) struct SpanChain<'a> {
    pub(super) posterior: &'a Posterior<'a>,
    /// Its index in the posterior.
    pub(super) layer: usize,
    pub(super) states: Bioes,
    /// Its `[tokens, states]` marginals.
    pub(super) table: &'a [f64],
    /// The known labels that the posterior was found under.
    pub(super) known: &'a Allowed,
}

impl SpanChain<'_> {
    /// The spans of the best path that cover a token which is known to be in a span.
    fn demanded_spans(self) -> Vec<SpanProbability> {
        if self.known.is_unconstrained() {
            return Vec::new();
        }
        let mut spans = self.best_spans();
        spans.retain(|span| (span.start..span.end).any(|token| !self.known.permits(token, Bioes::OUTSIDE)));
        spans
    }

    /// The spans of the best path.
    pub(super) fn best_spans(self) -> Vec<SpanProbability> {
        let Self { posterior, layer, states, .. } = self;
        let path = posterior.viterbi(layer);
        spans_along(&path, states, |tokens| posterior.probability(layer, tokens.start, &path[tokens]))
    }

    fn is_surely_in_a_span(self, token: usize) -> bool {
        self.table[token * self.states.states() + Bioes::OUTSIDE] < SURELY_NOT_OUTSIDE
    }
}

/// The spans of a well-formed `path`, each with the `probability` of its tokens.
pub(super) fn spans_along(
    path: &[usize],
    states: Bioes,
    probability: impl Fn(Range<usize>) -> f64,
) -> Vec<SpanProbability> {
    let mut spans = Vec::new();
    let mut start = 0;
    for (token, &state) in path.iter().enumerate() {
        let Some((role, kind)) = states.parts(state) else { continue };
        if role.starts() {
            start = token;
        }
        if role.ends() {
            spans.push(SpanProbability {
                start,
                end: token + 1,
                kind,
                probability: probability(start..token + 1),
            });
        }
    }
    spans
}

impl RankedSpans {
    /// Takes the spans that the known labels demand, and then greedily the likeliest that overlap none taken before.
    /// Their probabilities are multiplied by `scale`.
    pub(super) fn of_chain(chain: SpanChain, scale: f64, keeps_sure_spans: bool) -> Self {
        let mut candidates =
            chain.posterior.spans(chain.layer, chain.states, chain.table, SPAN_FLOOR / scale);
        let sure_edges = keeps_sure_spans.then(|| sure_edges(&candidates));
        sort_likeliest_first(&mut candidates);

        let mut spans = chain.demanded_spans();
        let forced = spans.len();
        let mut is_taken = vec![false; chain.table.len() / chain.states.states()];
        spans.iter().for_each(|span| is_taken[span.start..span.end].fill(true));
        for span in candidates {
            if !is_taken[span.start..span.end].contains(&true) {
                is_taken[span.start..span.end].fill(true);
                spans.push(span);
            }
        }

        let mut ranked = Self { spans, forced }.scaled(scale);
        if let Some(sure_edges) = sure_edges {
            ranked.force_where(|span| {
                sure_edges.binary_search(&(span.start, span.end)).is_ok()
                    || (span.start..span.end).any(|token| chain.is_surely_in_a_span(token))
            });
        }
        ranked
    }

    /// Just the `spans` of a best path, other than those of `head`'s dropped types.
    pub(super) fn of_best_path(mut spans: Vec<SpanProbability>, head: &Head) -> Self {
        spans.retain(|span| !head.dropped.contains(&head.labels[span.kind]));
        Self::all_forced(spans)
    }

    pub(super) fn all_forced(spans: Vec<SpanProbability>) -> Self {
        Self { forced: spans.len(), spans }
    }

    /// Each token's likeliest tag other than the `negative` one, as a span of one token.
    pub(super) fn of_tags(states: &LikelyStates, negative: Option<usize>) -> Self {
        let of_token = |token: usize| {
            let &(tag, probability) =
                states.at(token).iter().find(|&&(tag, _)| Some(tag as usize) != negative)?;
            Some(SpanProbability {
                start: token,
                end: token + 1,
                kind: tag as usize,
                probability: probability.into(),
            })
        };
        let mut spans = Vec::from_iter((0..states.tokens()).filter_map(of_token));
        sort_likeliest_first(&mut spans);
        Self { spans, forced: 0 }
    }

    /// With every probability multiplied by `scale`.
    pub(super) fn scaled(mut self, scale: f64) -> Self {
        self.spans.iter_mut().for_each(|span| span.probability *= scale);
        self
    }

    /// Lets `change` give each span another type and probability.
    pub(super) fn revise(&mut self, change: impl FnMut(&mut SpanProbability)) {
        self.spans.iter_mut().for_each(change);
        sort_likeliest_first(&mut self.spans[self.forced..]);
    }

    /// Also forces the spans for which `is_sure` holds.
    pub(super) fn force_where(&mut self, is_sure: impl Fn(&SpanProbability) -> bool) {
        let (sure, others): (Vec<_>, Vec<_>) = self.spans.drain(self.forced..).partition(is_sure);
        self.forced += sure.len();
        self.spans.extend(sure.into_iter().chain(others));
    }

    /// Makes `span` the only forced one, and drops those that it overlaps. None may be forced yet.
    pub(super) fn force_only(&mut self, span: SpanProbability) {
        self.spans.retain(|other| other.end <= span.start || span.end <= other.start);
        self.spans.insert(0, span);
        self.forced = 1;
    }

    pub(super) fn has_forced(&self) -> bool {
        self.forced > 0
    }

    pub(super) fn all(&self) -> &[SpanProbability] {
        &self.spans
    }

    /// The forced spans, and those whose probability is above `threshold`.
    pub(super) fn above(&self, threshold: f64) -> &[SpanProbability] {
        let likely = self.spans[self.forced..].partition_point(|span| span.probability > threshold);
        &self.spans[..self.forced + likely]
    }
}

fn sort_likeliest_first(spans: &mut [SpanProbability]) {
    spans.sort_by(|a, b| b.probability.total_cmp(&a.probability));
}

/// Each `(start, end)` that is sure once all types are added up. Both `spans` and the result are sorted by start.
fn sure_edges(spans: &[SpanProbability]) -> Vec<(usize, usize)> {
    let of_start = |spans: &[SpanProbability]| {
        let of_end = |end: usize| {
            spans.iter().filter(|span| span.end == end).map(|span| span.probability).sum::<f64>()
        };
        spans.iter().find(|span| of_end(span.end) >= SURE_EDGES).map(|span| (span.start, span.end))
    };
    spans.chunk_by(|a, b| a.start == b.start).filter_map(of_start).collect()
}
