//! Adds to what the gold labels teach: the parent model's predictions, what follows from a tie, and a teacher's evidence.

mod replay;
mod ties;
mod word_model;
mod word_teacher;
mod word_types;

use tagloom_corpus::Notes;
pub(super) use ties::narrow_by_ties;

use super::data::Dataset;
use super::job::Job;
use crate::Result;
use crate::labels::{Head, sentence_layers};

/// Sets the targets of the labelled examples. Each step starts from the targets that the one before it left.
pub(super) fn add_targets(job: &Job, heads: &[Head], data: &mut Dataset) -> Result<()> {
    if let Some(parent) = job.parent {
        replay::apply(job, parent, heads, data)?;
    }

    ties::apply(heads, &mut data.train, job.notes);
    if let Some(dev) = &mut data.dev {
        ties::apply(heads, &mut dev.examples, &Notes::default());
    }

    // The parent model knows more of its layers' evidence than a teacher could learn from the new sentences.
    let new_layers = sentence_layers(heads).filter(|layer| layer.head >= job.parent_heads().len());
    for layer in new_layers.filter(|layer| layer.neutral().is_some() && job.config.classifier.is_crf()) {
        word_teacher::teach(&layer, heads, &mut data.train, data.plan.cv_folds(), job.config.seed);
    }
    Ok(())
}
