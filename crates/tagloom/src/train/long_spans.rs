//! Decides how far the words inside long spans are trusted.
//!
//! A hedge's scope is set by its edges, and holds any words at all. A model that scores those words in full
//! memorises them and never learns the edges. A topic's span, though, is known by just those words. The
//! labels alone do not show which kind a layer is, so a short trial does.

use rayon::prelude::*;
use tagloom_crf::Coupling;

use super::data::Example;
use super::held_out::{Assessment, Trial};
use super::lesson::Lesson;
use super::passes::Runs;
use crate::Result;
use crate::model::{Belief, Head};

/// Spans that are shorter on average have too little inside to matter.
const LONG: f32 = 3.0;
/// The trial takes sentences up to about this many tokens.
const TRIAL_TOKENS: usize = 30_000;
const TRIAL_EPOCHS: usize = 8;

/// The weight to try for `head`, which is number `index`, if its spans are long.
pub(super) fn discount(head: &Head, index: usize, train: &[Example]) -> Option<f32> {
    let (states, mut tokens, mut spans) = (head.spans()?, 0_usize, 0_usize);
    for example in train {
        let known =
            (0..example.record.tokens.len()).filter_map(|token| example.allowed[index].at(token).first());
        for (role, _) in known.filter_map(|&state| states.parts(state as usize)) {
            tokens += 1;
            spans += usize::from(role.starts());
        }
    }
    let length = tokens as f32 / spans.max(1) as f32;
    (length >= LONG).then(|| (2.0 / length).powi(2))
}

/// Whether head number `index` does better with its inside discounted to `weight`, in two-fold cross-validation.
pub(super) fn is_better_discounted(runs: Runs, index: usize, weight: f32) -> Result<bool> {
    let tokens: usize = runs.train.iter().map(|example| example.record.tokens.len()).sum();
    let half = |side: usize| {
        let own = runs.train.iter().zip(runs.folds).filter(|(_, fold)| *fold % 2 == side);
        own.map(|(example, _)| example).step_by(tokens.div_ceil(TRIAL_TOKENS)).collect::<Vec<_>>()
    };
    let (halves, monitor) = ([half(0), half(1)], runs.monitor.for_trial());
    let f1 = |&inside_weight: &f32| {
        let mut heads = runs.heads.to_vec();
        heads[index].inside_weight = inside_weight;
        let epochs = TRIAL_EPOCHS;
        let runs = Runs { heads: &heads, epochs, monitor: &monitor, ..runs };
        let mut beliefs: Vec<Vec<Belief>> = Vec::new();
        for side in 0..2 {
            let component = runs.fit(
                halves[1 - side].iter().copied().map(Lesson::known).collect(),
                0,
                vec![index],
                Coupling::Independent,
                None,
                None,
            )?;
            beliefs.extend(runs.believe(&halves[side], |_| &component)?);
        }
        let trials: Vec<Trial> = (halves.iter().flatten().zip(&beliefs))
            .map(|(example, beliefs)| Trial { belief: &beliefs[0], gold: &example.allowed[index] })
            .collect();
        Ok(Assessment::new(&heads[index], &trials).f1())
    };
    let scores = [weight, 1.0].par_iter().map(f1).collect::<Result<Vec<_>>>()?;
    Ok(scores[0] > scores[1])
}
