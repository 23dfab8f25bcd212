//! What a posterior says of one head in one sequence, and the states that follow from it at a threshold.

use tagloom_crf::{Allowed, Bioes, Posterior, Role, SpanProbability};

use super::likely_states::LikelyStates;
use super::ranked_spans::{RankedSpans, SpanChain, spans_along};
use crate::labels::Head;

/// One head's likely states and spans. It is small enough to keep for every held-out sentence, and can be decoded at
/// any threshold without the CRF.
#[derive(Debug, Clone, Default)]
pub(crate) struct Marginals {
    pub(super) states: LikelyStates,
    pub(super) spans: RankedSpans,
    /// Whether `spans` holds the tags of a tag head, so that they too are cut at a threshold.
    tags_are_spans: bool,
    /// For a class head, the probability of each class.
    pub(super) classes: Vec<f64>,
    /// Set for an evidence head.
    pub(super) evidence: Option<Box<EvidenceMarginals>>,
}

/// What deciding a class needs to know of an evidence head.
#[derive(Debug, Clone)]
pub(super) struct EvidenceMarginals {
    /// The probability that every token is `O`.
    pub(super) no_label: f64,
    /// The probability that some token is not. It is exact even where `1 - no_label` would round to 0.
    pub(super) any_label: f64,
    /// `[tokens, labels]`: the probability of each span type or tag but `O`.
    pub(super) labels: Vec<f64>,
    /// The marginals on condition that some token is not `O`. They have spans that would otherwise be under the floor,
    /// and that are needed if the class turns out not to be neutral.
    given_any_label: Marginals,
}

impl Marginals {
    /// What `posterior`, which was found under the `known` labels, says of its `layer`, which is that of `head`.
    pub(crate) fn new(posterior: &Posterior, layer: usize, head: &Head, known: &Allowed) -> Self {
        let mut table = posterior.marginals(layer);
        for state in head.dropped_states() {
            for row in table.chunks_exact_mut(head.states()) {
                row[Bioes::OUTSIDE] += std::mem::take(&mut row[state]);
            }
        }
        let evidence_outside = head.evidence.as_ref().and(head.outside());
        // `scale` is 1, except where an evidence head is conditioned: then `O` gets what the scaled states leave.
        let summarise = |scale: f64| {
            let states = LikelyStates::new(&table, head.states(), scale, evidence_outside);
            let spans = match (head.spans(), head.background()) {
                (Some(bioes), _) => {
                    let chain = SpanChain { posterior, layer, states: bioes, table: &table, known };
                    match head.answers_with_best_path() {
                        true => RankedSpans::of_best_path(chain.best_spans(), head),
                        false => RankedSpans::of_chain(chain, scale, head.keeps_sure_spans),
                    }
                }
                (None, _) if head.answers_with_best_path() => {
                    tags_of_path(&posterior.viterbi(layer), head, |token, tag| {
                        table[token * head.states() + tag]
                    })
                }
                (None, Some(background)) => tags_against_background(&states, &table, background),
                (None, None) => RankedSpans::default(),
            };
            let tags_are_spans =
                !head.is_span() && (head.background().is_some() || head.answers_with_best_path());
            Self { states, spans, tags_are_spans, ..Self::default() }
        };

        let mut marginals = summarise(1.0);
        if head.is_class() {
            // The chain keeps one state throughout, so any token's marginals are those of the class.
            marginals.classes = table[..head.states()].to_vec();
        } else if let Some(outside) = evidence_outside {
            let [no_label, any_label] = posterior.stays_or_leaves(layer, outside);
            // A label at one token implies that there is some label, so P(label | any) = P(label) / P(any).
            let given_any_label = summarise(any_label.max(f64::MIN_POSITIVE).recip());
            let labels = label_marginals(&table, head);
            marginals.evidence =
                Some(Box::new(EvidenceMarginals { no_label, any_label, labels, given_any_label }));
        }
        marginals
    }

    /// Those of a `head` that is certain of its `path`.
    pub(crate) fn of_path(path: &[usize], head: &Head) -> Self {
        let spans = match head.spans() {
            Some(bioes) => RankedSpans::of_best_path(spans_along(path, bioes, |_| 1.0), head),
            None => tags_of_path(path, head, |_, _| 1.0),
        };
        Self {
            states: LikelyStates::of_path(path),
            spans,
            tags_are_spans: !head.is_span(),
            ..Self::default()
        }
    }

    /// Those of a class head, with one token that stands for all.
    pub(super) fn of_classes(classes: Vec<f64>) -> Self {
        Self { states: LikelyStates::of_one_token(&classes), classes, ..Self::default() }
    }

    /// Revises the marginals of an evidence `head` so that the probability of its having any label is `any_label`.
    /// Where the labels are, if there are any, stays as likely as it was. If the sentence `is_neutral`, no span is kept.
    ///
    /// This can be done only once.
    pub(super) fn revise(&mut self, head: &Head, any_label: f64, is_neutral: bool) {
        let Some(evidence) = &mut self.evidence else { return };
        let given_any_label = std::mem::take(&mut evidence.given_any_label);
        let scale = any_label / evidence.any_label.max(f64::MIN_POSITIVE);
        evidence.labels.iter_mut().for_each(|probability| *probability *= scale);

        self.states = given_any_label.states.scaled(any_label, head.outside());
        self.tags_are_spans = !head.is_span();
        self.spans = if is_neutral {
            RankedSpans::default()
        } else if head.is_span() {
            given_any_label.spans.scaled(any_label)
        } else {
            RankedSpans::of_tags(&self.states, head.outside())
        };
    }

    pub(crate) fn tokens(&self) -> usize {
        self.states.tokens()
    }

    /// The likely states of `token` with their probabilities, the likeliest first.
    pub(crate) fn likely(&self, token: usize) -> &[(u32, f32)] {
        self.states.at(token)
    }

    /// The likeliest state of `token`.
    pub(crate) fn best(&self, token: usize) -> usize {
        self.likely(token).first().map_or(0, |&(state, _)| state as usize)
    }

    /// The spans that are predicted at `threshold`: those above it, and those that are known or sure.
    pub(crate) fn spans_above(&self, threshold: f64) -> &[SpanProbability] {
        self.spans.above(threshold)
    }

    /// The state that each token is given at `threshold`, and the probability of the tag that it is written as.
    pub(crate) fn decode(&self, head: &Head, threshold: f64) -> Vec<(usize, f64)> {
        let bioes = head.spans();
        let path = match bioes {
            Some(bioes) => self.span_path(bioes, threshold),
            None => self.tag_path(head, threshold),
        };
        let with_probability = |(token, state): (usize, usize)| {
            (state, self.states.probability(token, |other| same_tag(bioes, state, other)))
        };
        path.into_iter().enumerate().map(with_probability).collect()
    }

    fn span_path(&self, bioes: Bioes, threshold: f64) -> Vec<usize> {
        let mut path = vec![Bioes::OUTSIDE; self.tokens()];
        for span in self.spans_above(threshold) {
            let first_role = if span.end - span.start == 1 { Role::Single } else { Role::Begin };
            path[span.start..span.end].fill(bioes.state(Role::Inside, span.kind));
            path[span.end - 1] = bioes.state(Role::End, span.kind);
            path[span.start] = bioes.state(first_role, span.kind);
        }
        path
    }

    fn tag_path(&self, head: &Head, threshold: f64) -> Vec<usize> {
        if !self.tags_are_spans {
            return (0..self.tokens()).map(|token| self.best(token)).collect();
        }
        // Without a negative state, `spans` has a tag for every token.
        let mut path = vec![head.negative_state().unwrap_or_default(); self.tokens()];
        self.spans_above(threshold).iter().for_each(|tag| path[tag.start] = tag.kind);
        path
    }
}

/// Whether two states are written as the same tag. `bioes` is set for a span head, whose tags are written in BIO.
pub(crate) fn same_tag(bioes: Option<Bioes>, a: usize, b: usize) -> bool {
    let Some(bioes) = bioes else { return a == b };
    let tag = |state| bioes.parts(state).map(|(role, kind)| (role.starts(), kind));
    tag(a) == tag(b)
}

/// Each token's likeliest tag but the `background`. One that is no less likely than the background is kept at any
/// threshold. `table` is the `[tokens, states]` marginals.
fn tags_against_background(states: &LikelyStates, table: &[f64], background: usize) -> RankedSpans {
    let width = table.len() / states.tokens();
    let mut tags = RankedSpans::of_tags(states, Some(background));
    tags.force_where(|tag| table[tag.start * width + tag.kind] >= table[tag.start * width + background]);
    tags
}

/// The tags of `path` that are not the negative state of `head`. `probability` gives that of a token's tag.
fn tags_of_path(path: &[usize], head: &Head, probability: impl Fn(usize, usize) -> f64) -> RankedSpans {
    let tags = path.iter().enumerate().filter(|&(_, &tag)| Some(tag) != head.negative_state());
    let as_span = |(token, &kind): (usize, &usize)| SpanProbability {
        start: token,
        end: token + 1,
        kind,
        probability: probability(token, kind),
    };
    RankedSpans::all_forced(tags.map(as_span).collect())
}

/// Sums the `[tokens, states]` marginals of `head` into `[tokens, labels]`, leaving out `O`.
fn label_marginals(table: &[f64], head: &Head) -> Vec<f64> {
    let rows = table.chunks_exact(head.states());
    let mut labels = vec![0.0; rows.len() * head.labels.len()];
    for (sums, row) in labels.chunks_exact_mut(head.labels.len()).zip(rows) {
        for (state, probability) in row.iter().enumerate() {
            if let Some(label) = head.label_of(state) {
                sums[label] += probability;
            }
        }
    }
    labels
}

#[cfg(test)]
impl Marginals {
    /// Those of a CRF that has only `head`, and in which each well-formed path weighs the product of its states'
    /// `[tokens][states]` weights.
    pub(crate) fn for_test(head: &Head, weights: &[impl AsRef<[f64]>], known: &Allowed) -> Self {
        let transitions = tagloom_crf::Transitions::exact(head.states(), head.neutral_transitions());
        let crf = tagloom_crf::Crf::new(tagloom_crf::Coupling::Independent, vec![transitions], Vec::new());
        let emissions = weights.iter().flat_map(AsRef::as_ref).map(|weight| weight.ln()).collect();
        Self::new(&crf.infer(vec![emissions], std::slice::from_ref(known)).unwrap(), 0, head, known)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::decode::SPAN_FLOOR;
    use crate::labels::{Evidence, HeadKind};
    use crate::settings::Decoding;

    /// A span's start, end and type.
    type SpanKey = (usize, usize, usize);

    fn span_head(types: &[&str]) -> Head {
        Head::for_test("ner", HeadKind::Span, types)
    }

    fn unconstrained(head: &Head, weights: &[impl AsRef<[f64]>]) -> Marginals {
        Marginals::for_test(head, weights, &Allowed::default())
    }

    fn keys(spans: &[SpanProbability]) -> Vec<SpanKey> {
        spans.iter().map(|span| (span.start, span.end, span.kind)).collect()
    }

    fn path(marginals: &Marginals, head: &Head, threshold: f64) -> Vec<usize> {
        marginals.decode(head, threshold).into_iter().map(|(state, _)| state).collect()
    }

    fn random_weights(seed: u64, states: usize) -> Vec<Vec<f64>> {
        let mut random = fastrand::Rng::with_seed(seed);
        (0..4).map(|_| (0..states).map(|_| (5.0 * random.f64()).exp()).collect()).collect()
    }

    /// The spans of `path`, or `None` if it is ill-formed.
    fn spans_of(path: &[usize], bioes: Bioes) -> Option<Vec<SpanKey>> {
        let mut spans = Vec::new();
        let mut open = None;
        for (token, &state) in path.iter().enumerate() {
            match (open, bioes.parts(state)) {
                (None, None) => {}
                (None, Some((Role::Single, kind))) => spans.push((token, token + 1, kind)),
                (None, Some((Role::Begin, kind))) => open = Some((token, kind)),
                (Some((_, opened)), Some((Role::Inside, kind))) if kind == opened => {}
                (Some((start, opened)), Some((Role::End, kind))) if kind == opened => {
                    spans.push((start, token + 1, kind));
                    open = None;
                }
                _ => return None,
            }
        }
        open.is_none().then_some(spans)
    }

    /// Every well-formed path with its probability. The first is all `O`.
    fn enumerate(weights: &[Vec<f64>], bioes: Bioes) -> Vec<(Vec<usize>, f64)> {
        let states = bioes.states();
        let tokens = weights.len() as u32;
        let path =
            |number: usize| Vec::from_iter((0..tokens).map(|token| number / states.pow(token) % states));
        let paths =
            Vec::from_iter((0..states.pow(tokens)).map(path).filter(|path| spans_of(path, bioes).is_some()));
        let weight =
            |path: &[usize]| path.iter().zip(weights).map(|(&state, row)| row[state]).product::<f64>();
        let total: f64 = paths.iter().map(|path| weight(path)).sum();
        paths.iter().map(|path| (path.clone(), weight(path) / total)).collect()
    }

    /// Checks the states and spans of `marginals` against the distribution `paths`.
    fn assert_agrees(marginals: &Marginals, paths: &[(Vec<usize>, f64)], bioes: Bioes, span_floor: f64) {
        let mut states = vec![vec![0.0; bioes.states()]; marginals.tokens()];
        let mut spans: BTreeMap<SpanKey, f64> = BTreeMap::new();
        for (path, probability) in paths {
            path.iter().zip(&mut states).for_each(|(&state, row)| row[state] += probability);
            for span in spans_of(path, bioes).unwrap() {
                *spans.entry(span).or_default() += probability;
            }
        }
        for (token, row) in states.iter().enumerate() {
            assert!(marginals.likely(token).is_sorted_by(|a, b| a.1 >= b.1));
            for (state, expected) in row.iter().enumerate() {
                let listed = marginals.likely(token).iter().find(|entry| entry.0 as usize == state);
                // In an evidence head, `O` also has the probability of the dropped states.
                let tolerance =
                    if marginals.evidence.is_some() && state == Bioes::OUTSIDE { 0.016 } else { 1e-6 };
                let fits = listed
                    .map_or(*expected <= 0.002, |entry| (f64::from(entry.1) - expected).abs() < tolerance);
                assert!(fits, "token {token}, state {state}: {listed:?} for {expected}");
            }
        }

        let mut ranked =
            Vec::from_iter(spans.into_iter().filter(|&(_, probability)| probability > span_floor));
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut greedy: Vec<(SpanKey, f64)> = Vec::new();
        for (span, probability) in ranked {
            if greedy.iter().all(|(taken, _)| taken.1 <= span.0 || span.1 <= taken.0) {
                greedy.push((span, probability));
            }
        }
        let found = marginals.spans_above(0.0);
        assert_eq!(keys(found), Vec::from_iter(greedy.iter().map(|(span, _)| *span)));
        assert!(
            found.iter().zip(&greedy).all(|(span, expected)| (span.probability - expected.1).abs() < 1e-9)
        );
    }

    #[test]
    fn states_spans_and_tags_have_the_probabilities_that_enumeration_gives() {
        let head = Head { keeps_sure_spans: false, ..span_head(&["X", "Y"]) };
        let bioes = head.spans().unwrap();
        for seed in 0..10 {
            let weights = random_weights(seed, head.states());
            let paths = enumerate(&weights, bioes);
            let marginals = unconstrained(&head, &weights);
            assert_agrees(&marginals, &paths, bioes, SPAN_FLOOR);

            let mut predicted = keys(marginals.spans_above(0.3));
            predicted.sort_unstable();
            assert_eq!(spans_of(&path(&marginals, &head, 0.3), bioes), Some(predicted));
            for (token, (state, probability)) in marginals.decode(&head, 0.3).into_iter().enumerate() {
                let with_tag = paths.iter().filter(|(path, _)| head.tag(path[token]) == head.tag(state));
                let expected: f64 = with_tag.map(|(_, probability)| probability).sum();
                // One of the tag's two states may have been dropped.
                assert!((probability - expected).abs() < 0.0021, "seed {seed}, token {token}");
            }
        }
    }

    #[test]
    fn viterbi_answers_with_the_likeliest_path_at_any_threshold() {
        let head = Head { decoding: Decoding::Viterbi, ..span_head(&["X", "Y"]) };
        let mut differences = 0;
        for seed in 0..30 {
            let weights = random_weights(seed, head.states());
            let paths = enumerate(&weights, head.spans().unwrap());
            let (best, _) = paths.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
            for threshold in [0.01, 0.9] {
                assert_eq!(&path(&unconstrained(&head, &weights), &head, threshold), best);
            }
            let by_marginals = span_head(&["X", "Y"]);
            differences += usize::from(&path(&unconstrained(&by_marginals, &weights), &head, 0.25) != best);
        }
        assert!(differences > 0);

        let tags = Head {
            decoding: Decoding::Viterbi,
            ..Head::for_test("kind", HeadKind::Tag, &["a", "b", "none"])
        };
        let weights = [[0.3, 0.1, 0.6], [0.25, 0.4, 0.35]];
        for head in [Head { background: Some("none".into()), ..tags.clone() }, tags] {
            assert_eq!(path(&unconstrained(&head, &weights), &head, 0.1), [2, 1]);
        }
    }

    #[test]
    fn revising_an_evidence_head_reweighs_the_paths_that_have_a_label() {
        let evidence = Some(Evidence { layer: "hedge".into(), classes: BTreeMap::new() });
        let head = Head { evidence, keeps_sure_spans: false, ..span_head(&["X", "Y"]) };
        let bioes = head.spans().unwrap();
        for seed in 0..5 {
            // Labels are so unlikely that no span is above the floor at first.
            let mut weights = random_weights(seed, head.states());
            weights.iter_mut().for_each(|row| row[Bioes::OUTSIDE] = 1e5);
            let mut paths = enumerate(&weights, bioes);
            let mut marginals = unconstrained(&head, &weights);
            assert!(marginals.spans_above(0.0).is_empty());
            let no_label = paths[0].1;
            assert!((marginals.evidence.as_ref().unwrap().no_label - no_label).abs() < 1e-9);

            let mut neutral = marginals.clone();
            neutral.revise(&head, 0.4, true);
            assert!(neutral.spans_above(0.0).is_empty());

            marginals.revise(&head, 0.7, false);
            paths.iter_mut().for_each(|(_, probability)| *probability *= 0.7 / (1.0 - no_label));
            paths[0].1 = 0.3;
            assert_agrees(&marginals, &paths, bioes, 0.7 * SPAN_FLOOR);
        }
    }

    #[test]
    fn a_span_with_sure_edges_is_kept_although_its_type_is_doubtful() {
        let head = span_head(&["X", "Y"]);
        // One token, which is `O`, `S-X` or `S-Y`.
        let weights = |outside: f64| [[outside, 0.0, 0.5, 0.0, 0.5 - outside, 0.0, 0.0, 0.0, 0.0]];
        assert_eq!(keys(unconstrained(&head, &weights(0.09)).spans_above(0.6)), [(0, 1, 0)]);
        assert!(unconstrained(&head, &weights(0.11)).spans_above(0.6).is_empty());
        let of_format_5 = Head { keeps_sure_spans: false, ..head };
        assert!(unconstrained(&of_format_5, &weights(0.09)).spans_above(0.6).is_empty());
    }

    #[test]
    fn a_span_over_a_token_that_is_surely_in_one_is_kept_although_its_end_is_doubtful() {
        // The states are O, B, S, I and E, so the paths are `O O`, `S O` and `B E`.
        let weights = |outside: f64| [[outside, 0.55, 0.45 - outside, 0.0, 0.0], [1.0, 0.0, 0.0, 0.0, 1.0]];
        let head = span_head(&["X"]);
        assert_eq!(keys(unconstrained(&head, &weights(0.004)).spans_above(0.6)), [(0, 2, 0)]);
        assert!(unconstrained(&head, &weights(0.006)).spans_above(0.6).is_empty());
    }

    #[test]
    fn a_span_that_the_known_labels_demand_is_kept_at_any_threshold() {
        let head = Head { keeps_sure_spans: false, ..span_head(&["X"]) };
        // A span starts at the first token, and its end is open. Nothing is known of the likely span at the last.
        let mut known = Allowed::default();
        [&[1, 2][..], &[], &[]].iter().for_each(|states| known.push(states.iter().copied()));
        let weights = [[100.0, 0.6, 0.4, 0.0, 0.0], [1.0, 0.0, 0.0, 0.0, 1.0], [0.2, 0.0, 0.8, 0.0, 0.0]];
        let marginals = Marginals::for_test(&head, &weights, &known);
        assert_eq!(keys(marginals.spans_above(0.9)), [(0, 2, 0)]);
        assert_eq!(keys(marginals.spans_above(0.7)), [(0, 2, 0), (2, 3, 0)]);
        assert!((marginals.spans_above(0.9)[0].probability - 0.6).abs() < 1e-9);
    }

    #[test]
    fn a_tag_is_predicted_if_it_is_above_the_threshold_or_beats_the_background() {
        let plain = Head::for_test("kind", HeadKind::Tag, &["a", "b", "none"]);
        let head = Head { background: Some("none".into()), ..plain.clone() };
        let weights = [[0.3, 0.1, 0.6], [0.25, 0.4, 0.35], [0.05, 0.15, 0.8]];
        let marginals = unconstrained(&head, &weights);
        assert_eq!(path(&marginals, &head, 0.1), [0, 1, 1]);
        assert_eq!(path(&marginals, &head, 0.2), [0, 1, 2]);
        assert_eq!(path(&marginals, &head, 0.5), [2, 1, 2]);
        assert_eq!(path(&unconstrained(&plain, &weights), &plain, 0.1), [2, 1, 2]);
    }
}
