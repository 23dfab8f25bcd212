//! The dev set, as training sees it.

use tagloom_corpus::{Corpus, Notes, Record, list, quote};

use super::data::{Example, Sentence};
use crate::Result;
use crate::model::{Head, by_layer};
use crate::sparse::Featuriser;

/// A dev set that is left with fewer sentences than this chooses and calibrates worse than cross-validation does.
const FEWEST_LEFT: usize = 10;

/// Those `sentences` of `dev` that are really held out, as `is_learnt` tells; `None` if too few are.
pub(super) fn held_out<'a>(
    dev: &Corpus,
    mut sentences: Vec<Sentence<'a>>,
    is_learnt: impl Fn(&Record) -> bool,
    notes: &Notes,
) -> Option<Vec<Sentence<'a>>> {
    let all = sentences.len();
    sentences.retain(|sentence| !is_learnt(&sentence.record));
    let learnt = all - sentences.len();
    let is_enough = sentences.len() >= FEWEST_LEFT || 2 * learnt <= all;
    if learnt > 0 {
        let outcome = if is_enough { "so they are left out of it" } else { "so it is not used" };
        notes.add(
            &dev.place,
            &format!("{learnt} of the dev set's {all} sentences are or may be training data too, {outcome}"),
        );
    }
    is_enough.then_some(sentences)
}

pub(super) fn dev_examples<'a>(
    dev: &'a Corpus,
    sentences: Vec<Sentence<'a>>,
    featuriser: &Featuriser,
    heads: &[Head],
    notes: &Notes,
) -> Result<Vec<Example<'a>>> {
    let mut examples = Vec::new();
    for sentence in sentences {
        let words = featuriser.words(&sentence.record)?;
        examples.push(Example::new(sentence.record, words, heads, dev, &Notes::default()));
    }
    let stats = tagloom_corpus::Stats::of(dev);
    let mut has_labels = false;
    for heads in by_layer(heads) {
        let layer = &heads[0].layer;
        let labelled = stats.layers.iter().find(|(name, layer_stats)| {
            tagloom_corpus::same_name(name, layer)
                && (heads[0].class.is_some() || layer_stats.unknown < stats.tokens)
        });
        let Some((_, layer_stats)) = labelled else {
            notes.add(&dev.place, &format!("there are no labels in {}, so it is uncalibrated", quote(layer)));
            continue;
        };
        has_labels = true;
        let unseen: Vec<_> = layer_stats
            .labels
            .keys()
            .filter(|label| *label != "O" && heads.iter().all(|head| head.label_index(label).is_none()))
            .filter(|label| heads[0].witness.as_ref().is_none_or(|own| !own.classes.contains_key(*label)))
            .filter(|_| {
                heads[0].class.is_some() || examples.iter().any(|own| own.record.layer(layer).is_some())
            })
            .collect();
        if !unseen.is_empty() {
            notes.add(
                &dev.place,
                &format!(
                    "training lacks these labels of {}, which count as missed: {}",
                    quote(layer),
                    list(unseen)
                ),
            );
        }
    }
    if !has_labels {
        let cause = format!(
            "the dev set has no labels in the layers {}",
            list(by_layer(heads).map(|heads| &heads[0].layer))
        );
        return Err(dev
            .place
            .error(cause, "name labelled sentences with the training data's layers, or leave --dev out")
            .into());
    }
    Ok(examples)
}
