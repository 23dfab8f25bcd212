//! Executes one run.

use std::path::Path;
use std::time::Instant;

use indexmap::IndexMap;
use serde_json::json;
use tagloom::Result;
use tagloom::internal::{Model, Monitor, thread_pool, train};
use tagloom_corpus::{Corpus, Notes, Scores, same_name};

use super::data::{Checksums, Splits};
use super::{Outcome, Run};
use crate::error;

/// For each layer, each record's gold, predicted and correct labels.
type Counts = IndexMap<String, Vec<[u32; 3]>>;

fn count(model: &Model, test: &Corpus, notes: &Notes) -> Result<(Scores, Counts)> {
    let mut counts: Counts = model.layers().map(|layer| (layer.to_string(), Vec::new())).collect();
    let scores = model.evaluate_each(test, false, notes, |gold, predicted| {
        let mut own = Scores::default();
        own.add(gold, predicted, false)?;
        for (layer, records) in &mut counts {
            let score = own.layers.iter().find(|(name, _)| same_name(name, layer));
            let total = score.map(|(_, score)| score.total()).unwrap_or_default();
            records.push([total.gold, total.predicted, total.correct].map(|count| count as u32));
        }
        Ok(())
    })?;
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

    pub(super) fn execute(&self, threads: Option<usize>, checkpoints: &Path) -> Result<Outcome> {
        let (started, notes, monitor) = (Instant::now(), Notes::default(), Monitor::default());
        self.verify()?;
        let mut settings = self.to_settings()?.checkpoints(checkpoints).resume(true);
        settings = threads.into_iter().fold(settings, tagloom::Settings::threads);
        let Splits { train: sentences, dev, test, options } = self.data.read(self.fold, &settings, &notes)?;
        let model = train(&sentences, Some(&dev), &settings, &options, &monitor, &notes)?;
        if monitor.has_diverged() {
            return Err(error("the loss stopped being finite", "lower `learning-rate`"));
        }
        let (scores, counts) = thread_pool(threads)?.install(|| count(&model, &test, &notes))?;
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
            layers: model.layers().filter(|layer| !is_aux(layer)).map(ToString::to_string).collect(),
            dev: described["held_out"]["layers"].clone(),
            test: scores.to_json()["layers"].take(),
            warnings: notes.take(),
            counts,
        })
    }
}
