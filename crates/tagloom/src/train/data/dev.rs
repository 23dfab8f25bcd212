//! The dev set, as training sees it.

use tagloom_corpus::{Corpus, Notes, list, quote};

use super::example::Example;
use crate::Result;
use crate::encoders::sparse::Featuriser;
use crate::labels::{Head, by_layer};
use crate::train::sequences::Sequence;

pub(super) fn dev_examples<'a>(
    dev: &'a Corpus,
    sentences: Vec<Sequence<'a>>,
    featuriser: &Featuriser,
    heads: &[Head],
    notes: &Notes,
) -> Result<Vec<Example<'a>>> {
    let mut examples = Vec::new();
    for sentence in sentences {
        let words = featuriser.features(&sentence.record)?;
        examples.push(Example::labelled(sentence.record, words, heads, &dev.schema, &Notes::default()));
    }
    let stats = tagloom_corpus::Stats::of(dev);
    let mut has_labels = false;
    for heads in by_layer(heads) {
        let layer = &heads[0].layer;
        let labelled = stats.layers.iter().find(|(name, layer_stats)| {
            tagloom_corpus::same_name(name, layer)
                && (heads[0].is_class() || layer_stats.unknown < stats.tokens)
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
            .filter(|label| heads[0].evidence.as_ref().is_none_or(|own| !own.classes.contains_key(*label)))
            .filter(|_| heads[0].is_class() || examples.iter().any(|own| own.record.layer(layer).is_some()))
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
