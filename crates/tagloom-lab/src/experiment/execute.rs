//! Executes one run.

use std::path::Path;
use std::time::Instant;

use indexmap::IndexMap;
use serde_json::json;
use tagloom::Result;
use tagloom::internal::{Model, Monitor, thread_pool, train};
use tagloom_corpus::{Corpus, Criteria, Notes, Scores, same_name};

use super::data::{Checksums, Splits};
use super::run::SHARE;
use super::{Outcome, Run};
use crate::error;

/// For each layer, each record's gold, predicted and correct labels.
type Counts = IndexMap<String, Vec<[u32; 3]>>;

/// What the tables call the tokens that are not `O` in a layer, whatever their labels.
fn tokens_of(layer: &str) -> String {
    format!("{layer} tokens")
}

/// Each layer's counts. Evidence adds those of the tokens that it should find, and so does a token layer itself
/// if `has_tokens`, so that systems with and without sentence layers can be compared.
fn totals(scores: &Scores, has_tokens: bool) -> IndexMap<String, tagloom_corpus::Counts> {
    let mut totals = IndexMap::new();
    for (layer, score) in &scores.layers {
        totals.insert(layer.as_str().to_lowercase(), score.total());
        totals.extend(score.marked.filter(|_| has_tokens).map(|own| (tokens_of(layer).to_lowercase(), own)));
    }
    let evidence = scores.layers.values().flat_map(|score| &score.evidence);
    totals.extend(evidence.map(|own| (tokens_of(&own.layer).to_lowercase(), own.total())));
    totals
}

fn count(run: &Run, model: &Model, test: &Corpus, notes: &Notes) -> Result<(Scores, Counts)> {
    let given = run.data.evidence.iter().filter(|(layer, _)| model.has_evidence(layer));
    let criteria =
        Criteria { evidence: given.map(|(a, b)| (a.into(), b.into())).collect(), ..Criteria::default() };
    let (resolved, has_tokens) =
        (model.criteria(test, &criteria, &Notes::default())?, run.settings.contains_key(SHARE));
    let sources = resolved.iter().flat_map(|own| &own.source).map(|source| &source.layer);
    let tokens = model.layers().filter(|_| has_tokens).chain(sources).map(|layer| tokens_of(layer));
    let mut counts: Counts =
        tokens.chain(model.layers().map(ToString::to_string)).map(|name| (name, Vec::new())).collect();
    let scores = model.evaluate_each(test, &criteria, notes, |gold, predicted| {
        let mut own = Scores::new(resolved.clone());
        own.add(gold, predicted, false)?;
        let totals = totals(&own, has_tokens);
        for (layer, records) in &mut counts {
            let total = totals.get(&layer.to_lowercase()).copied().unwrap_or_default();
            records.push([total.gold, total.predicted, total.correct].map(|count| count as u32));
        }
        Ok(())
    })?;
    let is_scored =
        |layer: &&tagloom_corpus::Word| scores.layer(layer).is_some_and(|own| own.marked_tokens().is_some());
    let unmarked = Vec::from_iter(
        model.layers().filter(|layer| has_tokens && !is_scored(layer)).map(|own| tokens_of(own)),
    );
    counts.retain(|name, _| !unmarked.contains(name));
    Ok((scores, counts))
}

impl Run {
    /// Fails if its files are not those that were planned.
    fn verify(&self) -> Result<()> {
        if Checksums::default().of(&self.data, &self.to_settings()?)? == self.checksum {
            return Ok(());
        }
        let fix = "restore the files, or describe the runs again with --dry-run --json";
        Err(error("the run's files have changed since it was planned", fix))
    }

    /// Networks save their progress in the folder `checkpoints`, and go on from what is there.
    pub fn execute(&self, threads: Option<usize>, checkpoints: &Path) -> Result<Outcome> {
        let (started, notes, monitor) = (Instant::now(), Notes::default(), Monitor::default());
        self.verify()?;
        let mut settings = self.to_settings()?.checkpoints(checkpoints).resume(true);
        settings = threads.into_iter().fold(settings, tagloom::Settings::threads);
        let Splits { train: sentences, dev, test, options } = self.data.read(self.fold, &settings, &notes)?;
        let model = train(&sentences, Some(&dev), &settings, &options, &monitor, &notes)?;
        if monitor.has_diverged() {
            return Err(error("the loss stopped being finite", "lower `learning-rate`"));
        }
        let (scores, counts) = thread_pool(threads)?.install(|| count(self, &model, &test, &notes))?;
        let described = model.describe();
        let is_aux = |layer: &str| {
            let aux = described["settings"]["aux"].as_array().into_iter().flatten();
            aux.filter_map(|name| name.as_str()).any(|name| same_name(name, layer))
        };
        Ok(Outcome {
            id: self.id(),
            run: self.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            seconds: (started.elapsed().as_secs_f64() * 10.0).round() / 10.0,
            model: json!({"settings": described["settings"], "training": described["training"]}),
            layers: counts
                .keys()
                .filter(|layer| !is_aux(layer.trim_end_matches(&tokens_of(""))))
                .cloned()
                .collect(),
            dev: described["held_out"]["layers"].clone(),
            test: scores.to_json()["layers"].take(),
            warnings: notes.take(),
            counts,
        })
    }
}
