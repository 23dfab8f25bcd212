//! The feature templates of a stacked stage: what the first stage predicted for one head.

use super::features::FeaturesBuilder;
use super::key::{FeatureName, key};
use crate::decode::Marginals;
use crate::labels::Head;

/// States less likely than this make no feature.
const MIN_PROBABILITY: f32 = 0.05;

/// Adds the features of a sequence of `words`, given the `marginals` of `head`, which has this `index` in the model.
///
/// A token gets the likely states of itself and its neighbours, the best states around it, and the nearest token on
/// each side that has a label.
pub(super) fn extract<K: FeatureName>(
    words: &[K],
    index: usize,
    head: &Head,
    marginals: &Marginals,
    out: &mut FeaturesBuilder<impl FnMut(K) -> Option<u32>>,
) {
    let head_key = key!("head").number(index);
    let tokens = words.len();
    let [label_ids, state_ids] = head.stable_ids();
    let best: Vec<usize> = (0..tokens).map(|token| marginals.best(token)).collect();
    let outside = head.label_index("O");
    // The type of the span that a token is in. In a tag layer that has `O`, any other tag is taken for a span.
    let label_id = |token: usize| {
        let label = match head.spans() {
            Some(spans) => spans.parts(best[token]).map(|(_, label)| label),
            None => outside.and_then(|outside| (best[token] != outside).then_some(best[token])),
        };
        label.map(|label| label_ids[label])
    };
    let sides = [
        (key!("left"), last_labelled(0..tokens, label_id), -1),
        (key!("right"), last_labelled((0..tokens).rev(), label_id), 1),
    ];

    for token in 0..tokens {
        let at = |offset: isize| token.checked_add_signed(offset).filter(|&other| other < tokens);
        let state = |offset| head_key.number(at(offset).map_or(usize::MAX, |other| state_ids[best[other]]));
        for (slot, other) in (-1..=1).enumerate().filter_map(|(slot, offset)| Some((slot, at(offset)?))) {
            let likely = marginals.likely(other).iter();
            for &(state, probability) in likely.take_while(|(_, probability)| *probability > MIN_PROBABILITY)
            {
                let state = state as usize;
                out.add(
                    key!("likely state", head_key).number(slot).number(state_ids[state]),
                    2.0 * probability,
                );
                if let Some((role, label)) = head.spans().and_then(|spans| spans.parts(state)) {
                    out.add(key!("likely role", head_key).number(slot).number(role as usize), probability);
                    out.add(key!("likely type", head_key).number(slot).number(label_ids[label]), probability);
                }
            }
        }
        for (side, nearest, step) in &sides {
            out.add(key!("second state", *side, state(2 * step)), 1.0);
            out.add(key!("state pair", *side, state(0), state(*step)), 1.0);
            match nearest[token] {
                Some((other, label_id)) => {
                    let span = key!("nearest span", head_key, *side).number(label_id);
                    out.add(span, 2.0);
                    out.add(key!("its word", span, words[other]), 2.0);
                    out.add(key!("its distance", span).number(other.abs_diff(token).ilog2() as usize), 2.0);
                }
                None if head.is_span() || outside.is_some() => out.add(key!("no span", head_key, *side), 2.0),
                None => {}
            }
        }
        out.end_token();
    }
}

/// For each token, the last one before it in this `order` that has a label, and that label.
fn last_labelled(
    order: impl ExactSizeIterator<Item = usize>,
    label_of: impl Fn(usize) -> Option<usize>,
) -> Vec<Option<(usize, usize)>> {
    let mut found = vec![None; order.len()];
    let mut last = None;
    for token in order {
        found[token] = last;
        last = label_of(token).map(|label| (token, label)).or(last);
    }
    found
}

#[cfg(test)]
mod tests {
    use tagloom_crf::{Allowed, Coupling};

    use super::super::key::ReadableKey;
    use super::*;
    use crate::labels::{HeadKind, neutral_crf};

    /// For each token of "a b c", its features as text, when a head has these emissions.
    fn features(head: &Head, emissions: Vec<f64>) -> Vec<Vec<String>> {
        let crf = neutral_crf(Coupling::Independent, &[head]);
        let posterior = crf.infer(vec![emissions], &[Allowed::default()]).unwrap();
        let marginals = Marginals::new(&posterior, 0, head, &Allowed::default());
        let mut names = Vec::new();
        let id_of = |name: ReadableKey| {
            names.push(name.text().to_owned());
            Some(names.len() as u32 - 1)
        };
        let words = ["a", "b", "c"].map(ReadableKey::of);
        let features = FeaturesBuilder::build(id_of, 0, |out| extract(&words, 7, head, &marginals, out));
        let text = |&(id, value): &(u32, f32)| format!("{}: {value:.2}", names[id as usize]);
        (0..3).map(|token| features.at(token).iter().map(text).collect()).collect()
    }

    fn head(kind: HeadKind, labels: [&str; 2]) -> Head {
        Head::new(&"layer".into(), kind, labels.map(Into::into).into())
    }

    #[test]
    fn a_token_reads_likely_states_best_states_and_the_nearest_label() {
        let emissions = [0.8, 0.2, 0.99, 0.01, 0.3, 0.7].map(f64::ln).into();
        let edge = usize::MAX;
        assert_eq!(
            features(&head(HeadKind::Tag, ["O", "X"]), emissions)[0],
            [
                "likely state head 7 1 0: 1.60",
                "likely state head 7 1 1: 0.40",
                "likely state head 7 2 0: 1.98",
                &format!("second state left head 7 {edge}: 1.00"),
                &format!("state pair left head 7 0 head 7 {edge}: 1.00"),
                "no span head 7 left: 2.00",
                "second state right head 7 1: 1.00",
                "state pair right head 7 0 head 7 0: 1.00",
                "nearest span head 7 right 1: 2.00",
                "its word nearest span head 7 right 1 “c”: 2.00",
                "its distance nearest span head 7 right 1 1: 2.00",
            ]
        );
    }

    #[test]
    fn a_tag_layer_without_o_has_no_spans() {
        let features = features(&head(HeadKind::Tag, ["N", "V"]), vec![0.0, 1.0, 1.0, 0.0, 0.0, 1.0]);
        assert!(features.concat().iter().all(|feature| !feature.contains("span")));
    }

    #[test]
    fn adding_a_span_type_changes_no_feature_of_the_others() {
        let of_gull_between_os = |head: &Head| {
            let gull =
                head.spans().unwrap().state(tagloom_crf::Role::Single, head.label_index("GULL").unwrap());
            let one_hot = |best| (0..head.states()).map(move |state| if state == best { 20.0 } else { 0.0 });
            features(head, [0, gull, 0].into_iter().flat_map(one_hot).collect())
        };
        let mut head = head(HeadKind::Span, ["COD", "GULL"]);
        let before = of_gull_between_os(&head);
        assert!(before[1].contains(&"likely type head 7 1 1: 1.00".into()), "{before:?}");
        head.add_label(&"AUK".into());
        assert_eq!(of_gull_between_os(&head), before);
    }
}
