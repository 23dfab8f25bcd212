//! The softmax-margin loss: how far wrong states must fall behind the right ones.

use tagloom_crf::{Allowed, Bioes, Role};

use crate::labels::Head;

/// How far a wrong state must fall behind the right one.
const MARGIN: f64 = 2.0;
/// The same for `O` where there is a span: spans are rare, and are missed more often than invented.
const MISS_MARGIN: f64 = 4.0;
/// Margins make scores too sharp, so the trained ones are divided by this.
pub(super) const TEMPERATURE: f32 = 1.2;

/// How far each wrong state must fall behind the right ones: `[tokens, states]`.
pub(super) fn costs(head: &Head, allowed: &Allowed, tokens: usize) -> Vec<f64> {
    if allowed.is_unconstrained() {
        return Vec::new();
    }
    // A witness's labels may be a teacher's guesses, and its low threshold sees to recall.
    let miss = if head.evidence.is_some() { MARGIN } else { MISS_MARGIN };
    let mut costs = vec![0.0; tokens * head.states()];
    for (token, row) in
        costs.chunks_exact_mut(head.states()).enumerate().filter(|(token, _)| !allowed.at(*token).is_empty())
    {
        // Every token of a class's chain bears its share of one margin.
        row.fill(if head.is_class() { MARGIN / tokens as f64 } else { MARGIN });
        if let Some(spans) = head.spans() {
            // Where the inside of a span is discounted, so is the margin between it and the outside.
            let discount = f64::from(head.inside_weight);
            match spans.parts(allowed.at(token)[0] as usize) {
                None => (0..spans.types).for_each(|kind| row[spans.state(Role::Inside, kind)] *= discount),
                Some((Role::Inside, _)) => row[Bioes::OUTSIDE] = miss * discount,
                Some(_) => row[Bioes::OUTSIDE] = miss,
            }
        }
        allowed.at(token).iter().for_each(|&state| row[state as usize] = 0.0);
    }
    costs
}
