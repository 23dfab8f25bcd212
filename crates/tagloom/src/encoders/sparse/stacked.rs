//! What one head's first pass tells a second pass.

use super::features::Collector;
use super::key::{Key as K, Name, key};
use crate::decode::Marginals;
use crate::labels::Head;

/// States less likely than this make no feature.
const LIKELY: f32 = 0.05;

/// `belief` is that of `head`, which is head number `index`, about a sentence of `words`.
pub(super) fn extract(
    words: &[K],
    index: usize,
    head: &Head,
    belief: &Marginals,
    out: &mut Collector<impl FnMut(K) -> Option<u32>>,
) {
    let (own, tokens) = (key!("head").number(index), words.len());
    let [label_numbers, state_numbers] = head.stable_ids();
    let best: Vec<usize> = (0..tokens).map(|token| belief.best(token)).collect();
    // The type of the span that a token is in; in a tag layer, its tag unless that is `O`.
    let outside = head.label_index("O");
    let kind = |token: usize| match head.spans() {
        Some(states) => states.parts(best[token]).map(|(_, kind)| kind),
        None => outside.and_then(|outside| (best[token] != outside).then_some(best[token])),
    };
    let nearest = |order: &mut dyn Iterator<Item = usize>| {
        let (mut found, mut last) = (vec![None; tokens], None);
        for token in order {
            found[token] = last;
            last = kind(token).map(|kind| (token, label_numbers[kind])).or(last);
        }
        found
    };
    let sides =
        [(key!("left"), nearest(&mut (0..tokens)), -1), (key!("right"), nearest(&mut (0..tokens).rev()), 1)];

    for token in 0..tokens {
        let at = |offset: isize| token.checked_add_signed(offset).filter(|&other| other < tokens);
        let state = |offset| own.number(at(offset).map_or(usize::MAX, |other| state_numbers[best[other]]));
        for (slot, other) in (-1..=1).enumerate().filter_map(|(slot, offset)| Some((slot, at(offset)?))) {
            for &(state, probability) in
                belief.likely(other).iter().take_while(|(_, probability)| *probability > LIKELY)
            {
                let state = state as usize;
                out.add(
                    key!("likely state", own).number(slot).number(state_numbers[state]),
                    2.0 * probability,
                );
                if let Some((role, kind)) = head.spans().and_then(|states| states.parts(state)) {
                    out.add(key!("likely role", own).number(slot).number(role as usize), probability);
                    out.add(key!("likely type", own).number(slot).number(label_numbers[kind]), probability);
                }
            }
        }
        for (side, nearest, step) in &sides {
            out.add(key!("second state", *side, state(2 * step)), 1.0);
            out.add(key!("state pair", *side, state(0), state(*step)), 1.0);
            match nearest[token] {
                Some((other, kind)) => {
                    let span = key!("nearest span", own, *side).number(kind);
                    out.add(span, 2.0);
                    out.add(key!("its word", span, words[other]), 2.0);
                    out.add(key!("its distance", span).number(other.abs_diff(token).ilog2() as usize), 2.0);
                }
                None if head.is_span() || outside.is_some() => out.add(key!("no span", own, *side), 2.0),
                None => {}
            }
        }
        out.end_token();
    }
}
