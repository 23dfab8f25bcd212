//! Replay: keeps a model from forgetting what its parent knew, by learning the parent's predictions wherever the new
//! data has a gap.
//!
//! A gap is a span type that a record was not annotated for, or a layer that it lacks.

use tagloom_corpus::scheme::OUTSIDE;
use tagloom_corpus::{Annotation, Notes, Record, Schema, Span, Word};
use tagloom_crf::Allowed;

use crate::Result;
use crate::encoders::neural::VectorCache;
use crate::labels::{Head, SentenceLayer, by_layer, gold_states, sentence_layers};
use crate::model::Model;
use crate::train::data::{Coverage, Dataset, Example, Targets};
use crate::train::job::Job;

/// How many examples the parent tags at once.
const BATCH: usize = 1024;

/// Gives each training example that has gaps its gold labels and the predictions of `parent` as its targets.
pub(super) fn apply(job: &Job, parent: &Model, heads: &[Head], data: &mut Dataset) -> Result<()> {
    let replay = Replay {
        parent_heads: &parent.heads,
        heads,
        schema: &job.corpus.schema,
        coverage: &data.coverage,
        fills_missing_layers: job.config.trains_shared_weights(),
    };
    let has_gaps = |example: &Example| parent.heads.iter().any(|head| replay.has_gaps(&example.record, head));
    let mut examples = Vec::from_iter(data.train.iter_mut().filter(|example| has_gaps(example)));
    let cache = VectorCache::open()?;
    for batch in examples.chunks_mut(BATCH) {
        // Without its text a record is not tokenised again, so the predictions are for the same tokens.
        let without_text = |record: &Record| Record { text: None, ..record.clone() };
        let mut predictions = Vec::from_iter(batch.iter().map(|example| without_text(&example.record)));
        parent.tag_recurring(&mut predictions, &cache, &Notes::default())?;
        for (example, predicted) in batch.iter_mut().zip(predictions) {
            example.targets = Targets::Shared(replay.targets(&example.record, &predicted));
        }
    }
    Ok(())
}

/// Finds the gaps in the training data's labels, and fills them.
struct Replay<'a> {
    parent_heads: &'a [Head],
    /// Those of the new model, which start with the parent's.
    heads: &'a [Head],
    schema: &'a Schema,
    coverage: &'a Coverage,
    /// Whether a layer that a record lacks is a gap. Training changes such a layer only through weights that it shares
    /// with the others, so without those it is safe as it is.
    fills_missing_layers: bool,
}

impl Replay<'_> {
    fn has_gaps(&self, record: &Record, head: &Head) -> bool {
        if lacks_layer(record, head) {
            self.fills_missing_layers && !self.is_implied_by_tie(record, head)
        } else {
            head.labels.iter().any(|label| self.coverage.is_open(record, &head.layer, label))
        }
    }

    /// Whether `head` is on one side of a tie, and `record` is labelled on either. What a class and its tied layer say of
    /// each other is worth more than the parent's guess.
    fn is_implied_by_tie(&self, record: &Record, head: &Head) -> bool {
        let has_head =
            |layer: &SentenceLayer| *layer.name() == head.layer || layer.tied_layer() == Some(&head.layer);
        sentence_layers(self.heads).filter(has_head).any(|layer| {
            record.label(layer.name()).is_some()
                || layer.tied_layer().is_some_and(|tied_layer| record.layer(tied_layer).is_some())
        })
    }

    /// For each head, the states that `record` allows once its gaps are filled from the parent's `predicted` record.
    fn targets(&self, record: &Record, predicted: &Record) -> Vec<Allowed> {
        let mut targets = Vec::new();
        for layer_heads in by_layer(self.heads) {
            let is_inherited = targets.len() < self.parent_heads.len();
            let has_gaps = is_inherited && layer_heads.iter().any(|head| self.has_gaps(record, head));
            let filled = if has_gaps { self.filled_states(record, predicted, layer_heads) } else { None };
            targets.extend(filled.unwrap_or_else(|| gold_states(record, layer_heads, self.schema).0));
        }
        targets
    }

    /// The targets of the heads of one layer that has gaps; `None` if `predicted` has no such token layer.
    fn filled_states(
        &self,
        record: &Record,
        predicted: &Record,
        layer_heads: &[Head],
    ) -> Option<Vec<Allowed>> {
        let head = &layer_heads[0];
        if head.is_class() {
            return Some(gold_states(predicted, layer_heads, self.schema).0);
        }
        let of_parent = predicted.layer(&head.layer)?;
        let annotation = match record.layer(&head.layer) {
            Some(gold) if !lacks_layer(record, head) => {
                self.with_open_spans(record, &head.layer, gold, of_parent)
            }
            _ => of_parent.clone(),
        };
        let mut filled =
            Record { tokens: record.tokens.clone(), breaks: record.breaks.clone(), ..Record::default() };
        filled.set_layer(&head.layer, annotation);
        // Its tags are in BIO, whatever scheme the corpus has, and an empty schema reads them so.
        Some(gold_states(&filled, layer_heads, &Schema::default()).0)
    }

    /// The `gold` spans of `record` in `layer`, and those `predicted` ones that are of an open type and cover only
    /// tokens that are `O`. An unknown tag stays unknown.
    fn with_open_spans(
        &self,
        record: &Record,
        layer: &Word,
        gold: &Annotation,
        predicted: &Annotation,
    ) -> Annotation {
        let gold_tags = record.bio_tags(gold);
        let fills_gap = |span: &&Span| {
            self.coverage.is_open(record, layer, &span.label)
                && gold_tags[span.tokens.clone()].iter().all(|tag| tag.as_deref() == Some(OUTSIDE))
        };
        let added = predicted.spans.iter().flatten().filter(fills_gap);
        let spans = record.spans(gold).iter().chain(added).cloned().collect();

        let mut merged = Annotation::of_spans(spans, gold_tags.len());
        for (tag, gold_tag) in merged.tags.iter_mut().zip(gold_tags.iter()) {
            if gold_tag.is_none() {
                *tag = None;
            }
        }
        merged
    }
}

/// Whether `record` has no label at all in the layer of `head`.
fn lacks_layer(record: &Record, head: &Head) -> bool {
    if head.belongs_to_sentence_layer() {
        record.label(&head.layer).is_none()
    } else {
        record.layer(&head.layer).is_none_or(Annotation::is_unknown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::labels::HeadKind;
    use crate::train::sequences::fixtures::{allowed, head, tagged};

    /// For a record that is annotated only for `PER` and lacks `pos`. The parent finds a place on each of its tokens
    /// but the third, where it finds a person.
    fn targets(tags: &str, fills_missing_layers: bool) -> Vec<Allowed> {
        let heads =
            [head("ner", HeadKind::Span, &["LOC", "PER"]), head("pos", HeadKind::Tag, &["NOUN", "VERB"])];
        let record = tagged("ner", tags);
        let mut predicted = tagged("pos", "NOUN VERB NOUN NOUN");
        let spans = ["LOC", "LOC", "PER", "LOC"]
            .into_iter()
            .zip(0..)
            .map(|(label, token)| Span::new(token..token + 1, label));
        predicted.set_layer("ner", Annotation::of_spans(spans.collect(), 4));
        let replay = Replay {
            parent_heads: &heads,
            heads: &heads,
            schema: &Schema::of([&record]).unwrap(),
            coverage: &Coverage::of_types("ner", &["PER"]),
            fills_missing_layers,
        };
        replay.targets(&record, &predicted)
    }

    #[test]
    fn the_parent_adds_only_spans_of_open_types_and_only_where_the_gold_is_o() {
        // State 0 is O, 2 is S-LOC and 4 is S-PER.
        assert_eq!(targets("B-PER O O _", false)[0], allowed(&[&[4], &[2], &[0], &[]]));
    }

    #[test]
    fn a_missing_layer_is_filled_only_if_training_could_change_it() {
        assert!(targets("B-PER O O O", false)[1].is_unconstrained());
        assert_eq!(targets("B-PER O O O", true)[1], allowed(&[&[0], &[1], &[0], &[0]]));
    }
}
