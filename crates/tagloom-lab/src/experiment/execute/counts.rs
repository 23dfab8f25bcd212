//! Scores a run's model on the test set, and keeps each record's counts for the significance test.

use indexmap::IndexMap;
use tagloom::Result;
use tagloom::internal::Model;
use tagloom_corpus::{Corpus, Counts, Criteria, Notes, Scores};

use crate::experiment::outcome::RecordCounts;
use crate::experiment::run::Run;
use crate::experiment::settings::SHARE_KEY;

/// Ends the name of a token row of the tables, as in `cue tokens`.
///
/// Such a row scores only whether a token is `O` in the layer, whatever its label. That is all that evidence says
/// about a token, so the row can compare a sentence classifier's evidence with a tagger.
pub(super) const TOKEN_ROW_SUFFIX: &str = " tokens";

fn token_row(layer: &str) -> String {
    format!("{layer}{TOKEN_ROW_SUFFIX}")
}

/// The counts of each row, by its name in lower case.
///
/// Each layer has a row, and evidence has a token row for the layer that it should find. With
/// `scores_tagger_tokens`, a token layer has a token row too, unless evidence takes its place.
fn totals_by_row(scores: &Scores, scores_tagger_tokens: bool) -> IndexMap<String, Counts> {
    let mut totals = IndexMap::new();
    for (layer, score) in &scores.layers {
        totals.insert(layer.as_str().to_lowercase(), score.total());
        if scores_tagger_tokens && let Some(counts) = score.marked() {
            totals.insert(token_row(layer).to_lowercase(), counts);
        }
    }
    for evidence in scores.layers.values().flat_map(|score| &score.evidence) {
        totals.insert(token_row(&evidence.layer).to_lowercase(), evidence.total());
    }
    totals
}

/// The scores of `model` on `test`, and for each row of the tables the counts of each record.
pub(super) fn score_by_record(
    run: &Run,
    model: &Model,
    test: &Corpus,
    notes: &Notes,
) -> Result<(Scores, IndexMap<String, RecordCounts>)> {
    let evidence = run.data.evidence.iter().filter(|(layer, _)| model.has_evidence(layer));
    let evidence = evidence.map(|(sentence_layer, token_layer)| (sentence_layer.into(), token_layer.into()));
    let criteria = Criteria { evidence: evidence.collect(), ..Criteria::default() };
    // Evaluating resolves the criteria again, and gives their warnings then.
    let resolved = model.criteria(test, &criteria, &Notes::default())?;

    let scores_tagger_tokens = run.settings.contains_key(SHARE_KEY);
    let evidence_layers =
        resolved.iter().flat_map(|criterion| &criterion.source).map(|source| source.layer.as_str());
    let token_rows = model.layers().filter(|_| scores_tagger_tokens).chain(evidence_layers).map(token_row);
    let rows = token_rows.chain(model.layers().map(ToString::to_string));
    let mut counts: IndexMap<String, RecordCounts> = rows.map(|row| (row, Vec::new())).collect();

    let scores =
        model.evaluate_each(test, &criteria, tagloom::TagOptions::new(), notes, |gold, predicted, _| {
            let mut record_scores = Scores::new(resolved.clone());
            record_scores.add(gold, predicted, false)?;
            let totals = totals_by_row(&record_scores, scores_tagger_tokens);
            for (row, records) in &mut counts {
                let total = totals.get(&row.to_lowercase()).copied().unwrap_or_default();
                records.push([total.gold, total.predicted, total.correct].map(|count| count as u32));
            }
            Ok(())
        })?;

    // A token row means nothing for a layer whose gold has no `O`, such as parts of speech.
    if scores_tagger_tokens {
        for layer in model.layers() {
            if scores.layer(layer).is_none_or(|score| score.marked_tokens().is_none()) {
                counts.shift_remove(&token_row(layer));
            }
        }
    }
    Ok((scores, counts))
}
