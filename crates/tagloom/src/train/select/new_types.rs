//! Biases the span types that are added to a head whose other states are frozen.
//!
//! All types of a head are cut at one threshold, and the inherited one suits the parent's types, which are well learnt.
//! A new type is learnt from few sentences and is less often right at the same probability. So the transitions that
//! start one of its spans are lowered, until the old threshold cuts it where the held-out sentences say is best.

use tagloom_crf::{Bioes, Role, Transitions};

use super::assessment::{Trial, best_threshold};
use super::held_out::HeldOutSet;
use super::trainer::Trainer;
use crate::Result;
use crate::decode::{Calibration, logit};
use crate::train::data::Example;
use crate::train::fit::FoldModels;

/// Fewer held-out spans than this cannot say what the bias should be.
const FEWEST_SPANS: usize = 10;
/// If training has as few, the bias is this much stronger. The weights that all types share would otherwise let a type
/// that has hardly been learnt take the spans of old ones.
const BIAS_WITHOUT_EVIDENCE: f64 = 2.0;

/// Sets the bias in all of `models`, for each of their heads that has frozen states.
pub(super) fn bias_new_types(
    trainer: Trainer,
    train: &[Example],
    held_out: &HeldOutSet,
    models: &mut FoldModels,
) -> Result<()> {
    let Some(warm_start) = trainer.warm_start.filter(|warm_start| warm_start.frozen.any()) else {
        return Ok(());
    };
    let predictions = trainer.predict_by_split(models, &held_out.examples)?;
    let heads = models.all.heads().to_vec();
    for (layer, head) in heads.into_iter().enumerate() {
        let is_frozen = &warm_start.frozen.states()[head];
        let Some(spans) = trainer.heads[head].spans().filter(|_| is_frozen.contains(&true)) else { continue };
        let new_types = NewTypes { spans, is_frozen };
        let wanted = new_types.best_logit(train, head, &held_out.trials(head, &predictions, layer));
        let bias = (wanted - logit(warm_start.parent.calibrations[head].threshold)).max(0.0);
        for stage in models.iter_mut() {
            let transitions =
                Transitions::layout(spans.states()).zip(stage.crf.transitions()[layer].scores());
            let biased = transitions.map(|((_, to), &score)| match to {
                Some(state) if new_types.starts_span(state) => score - bias,
                _ => score,
            });
            stage.crf.set_transitions(layer, biased.collect());
        }
    }
    Ok(())
}

/// The types of one head that the parent model lacks.
#[derive(Clone, Copy)]
struct NewTypes<'a> {
    spans: Bioes,
    /// For each state.
    is_frozen: &'a [bool],
}

impl NewTypes<'_> {
    fn starts_span(self, state: usize) -> bool {
        !self.is_frozen[state] && self.spans.parts(state).is_some_and(|(role, _)| role.starts())
    }

    /// The logit of the threshold that these types of `head` would have by themselves.
    fn best_logit(self, train: &[Example], head: usize, trials: &[Trial]) -> f64 {
        let is_new = |kind| !self.is_frozen[self.spans.state(Role::Single, kind)];
        if let Some(threshold) = best_threshold(self.spans, trials, is_new, FEWEST_SPANS) {
            return logit(threshold);
        }
        let gold_states = train.iter().flat_map(|example| {
            (0..example.tokens()).filter_map(|token| example.gold[head].at(token).first())
        });
        let is_scarce = gold_states.filter(|&&state| self.starts_span(state as usize)).count() < FEWEST_SPANS;
        logit(Calibration::default().threshold) + if is_scarce { BIAS_WITHOUT_EVIDENCE } else { 0.0 }
    }
}
