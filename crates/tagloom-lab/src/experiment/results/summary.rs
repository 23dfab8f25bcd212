//! The protocol: for each system and size, the setting with the best mean on dev, and its scores on test.

use indexmap::{IndexMap, IndexSet};

use super::significance::{f1, p_value};
use crate::experiment::outcome::{Outcome, RecordCounts};
use crate::experiment::plan::Plan;
use crate::experiment::run::Share;
use crate::experiment::settings::describe;

/// The results on one corpus: a row for each amount of training data, and a column for each system.
pub(crate) struct CorpusSummary<'a> {
    pub(super) name: String,
    pub(super) systems: IndexSet<String>,
    /// The layers that have a score in some cell.
    pub(super) layers: IndexSet<String>,
    pub(super) rows: Vec<Row>,
    /// Its finished runs.
    pub(super) outcomes: Vec<&'a Outcome>,
}

/// One training size, with one share of token labels.
pub(super) struct Row {
    /// The number of sentences that the plan asked for; `None` is all.
    pub(super) size: Option<usize>,
    pub(super) share: Option<Share>,
    /// How many were trained on, on average.
    pub(super) sentences: usize,
    /// By system. A system is missing if none of its seeds is finished.
    pub(super) cells: IndexMap<String, Cell>,
}

/// The results of one system in one row.
pub(super) struct Cell {
    /// The searched settings that were chosen.
    pub(super) chosen: String,
    pub(super) finished_seeds: usize,
    pub(super) planned_seeds: usize,
    /// By layer.
    pub(super) scores: IndexMap<String, Score>,
}

impl Cell {
    pub(super) fn is_incomplete(&self) -> bool {
        self.finished_seeds < self.planned_seeds
    }
}

/// One layer's F1, as a fraction.
pub(super) struct Score {
    /// The mean on dev.
    pub(super) dev: Option<f64>,
    /// The mean on test, over seeds.
    pub(super) mean: f64,
    /// The sample standard deviation over seeds, if there are several.
    pub(super) deviation: Option<f64>,
    /// The p-value of the difference from the baseline.
    pub(super) p: Option<f64>,
}

/// The planned runs of one system in one row: by searched settings and seed, each fold's outcome if it is finished.
type BySetting<'a> = IndexMap<String, IndexMap<u64, Vec<Option<&'a Outcome>>>>;

/// The planned runs of one row.
type BySystem<'a> = IndexMap<&'a String, BySetting<'a>>;

/// The planned runs of one corpus, by size and share.
type ByRow<'a> = IndexMap<(Option<usize>, Option<Share>), BySystem<'a>>;

/// Summarises each corpus. `outcomes` has an item for each run of `plan`, which is `None` if that is not finished.
pub(crate) fn summarise<'a>(plan: &'a Plan, outcomes: &'a [Option<Outcome>]) -> Vec<CorpusSummary<'a>> {
    let mut by_corpus: IndexMap<&String, ByRow> = IndexMap::new();
    for (run, outcome) in plan.runs.iter().zip(outcomes) {
        let by_row = by_corpus.entry(&run.corpus).or_default();
        let by_system = by_row.entry((run.size, run.share())).or_default();
        let by_setting = by_system.entry(&run.system).or_default();
        let by_seed = by_setting.entry(describe(&run.searched)).or_default();
        by_seed.entry(run.seed).or_default().push(outcome.as_ref());
    }
    by_corpus.into_iter().map(|(name, by_row)| summarise_corpus(name, by_row, &plan.baseline)).collect()
}

fn summarise_corpus<'a>(name: &str, by_row: ByRow<'a>, baseline: &String) -> CorpusSummary<'a> {
    let by_seed = by_row.values().flat_map(IndexMap::values).flat_map(IndexMap::values);
    let outcomes = by_seed.flat_map(IndexMap::values).flatten().flatten().copied().collect();
    let systems = by_row.values().flat_map(IndexMap::keys).map(ToString::to_string).collect();
    let rows: Vec<Row> = by_row
        .into_iter()
        .map(|((size, share), by_system)| summarise_row(size, share, by_system, baseline))
        .collect();
    let cells = rows.iter().flat_map(|row| row.cells.values());
    let layers = cells.flat_map(|cell| cell.scores.keys().cloned()).collect();
    CorpusSummary { name: name.into(), systems, layers, rows, outcomes }
}

fn summarise_row(size: Option<usize>, share: Option<Share>, by_system: BySystem, baseline: &String) -> Row {
    let best_trials: IndexMap<&String, Trial> = by_system
        .into_iter()
        .filter_map(|(system, by_setting)| Some((system, best_on_dev(by_setting)?)))
        .collect();
    let cells = best_trials.iter().map(|(&system, trial)| {
        let baseline_trial = best_trials.get(baseline).filter(|_| system != baseline);
        (system.clone(), trial.cell(baseline_trial))
    });
    let outcomes = best_trials.values().flat_map(Trial::outcomes);
    let sentences = mean(outcomes.filter_map(|outcome| outcome.model["training"]["sentences"].as_f64()));
    let sentences = sentences.map_or(size.unwrap_or(0), |mean| mean.round() as usize);
    Row { size, share, sentences, cells: cells.collect() }
}

/// Among the settings with the most finished seeds, the first with the best dev F1, averaged over seeds and layers.
fn best_on_dev(by_setting: BySetting<'_>) -> Option<Trial<'_>> {
    let trials = by_setting.into_iter().map(|(setting, planned)| {
        let finished = planned
            .iter()
            .filter_map(|(&seed, folds)| Some((seed, folds.iter().copied().collect::<Option<_>>()?)));
        Trial { setting, finished: finished.collect(), planned_seeds: planned.len() }
    });
    let rank = |trial: &Trial| {
        (trial.finished.len(), mean(trial.layers().iter().filter_map(|layer| trial.dev_f1(layer))))
    };
    trials
        .filter(|trial| !trial.finished.is_empty())
        .reduce(|best, next| if rank(&next) > rank(&best) { next } else { best })
}

/// The runs of one system with one of the search's settings.
struct Trial<'a> {
    setting: String,
    /// For each seed whose folds are all finished, their outcomes.
    finished: IndexMap<u64, Vec<&'a Outcome>>,
    planned_seeds: usize,
}

impl<'a> Trial<'a> {
    fn outcomes(&self) -> impl Iterator<Item = &'a Outcome> {
        self.finished.values().flatten().copied()
    }

    fn layers(&self) -> IndexSet<&'a String> {
        self.outcomes().flat_map(|outcome| &outcome.layers).collect()
    }

    fn dev_f1(&self, layer: &str) -> Option<f64> {
        mean(self.outcomes().filter_map(|outcome| outcome.dev[layer]["f1"].as_f64()))
    }

    /// For each seed, its folds' counts as one test set. A seed is left out if a fold lacks the layer, or if the
    /// test set has no label of it.
    fn test_counts(&self, layer: &str) -> IndexMap<u64, RecordCounts> {
        let pooled = |(&seed, folds): (&u64, &Vec<&Outcome>)| {
            let folds = folds.iter().map(|outcome| outcome.counts.get(layer).cloned());
            let records = folds.collect::<Option<Vec<RecordCounts>>>()?.concat();
            records.iter().any(|[gold, ..]| *gold > 0).then_some((seed, records))
        };
        self.finished.iter().filter_map(pooled).collect()
    }

    fn score(&self, layer: &str, baseline: Option<&Trial>) -> Option<Score> {
        let by_seed = self.test_counts(layer);
        let scores = || by_seed.values().map(f1);
        let mean = mean(scores())?;
        let sum_of_squares: f64 = scores().map(|score| (score - mean).powi(2)).sum();

        // The test is paired, so it takes only the seeds that both systems have, on the same records.
        let baseline_by_seed = baseline.map(|baseline| baseline.test_counts(layer)).unwrap_or_default();
        let pair = |(seed, counts)| Some([counts, baseline_by_seed.get::<u64>(seed)?]);
        let mut pairs: Vec<[&RecordCounts; 2]> = by_seed.iter().filter_map(pair).collect();
        pairs.retain(|[system, baseline]| system.len() == baseline.len());
        Some(Score {
            dev: self.dev_f1(layer),
            mean,
            deviation: (by_seed.len() > 1).then(|| (sum_of_squares / (by_seed.len() - 1) as f64).sqrt()),
            p: (!pairs.is_empty()).then(|| p_value(&pairs)),
        })
    }

    fn cell(&self, baseline: Option<&Trial>) -> Cell {
        let of_layer = |layer: &String| Some((layer.clone(), self.score(layer, baseline)?));
        Cell {
            chosen: self.setting.clone(),
            finished_seeds: self.finished.len(),
            planned_seeds: self.planned_seeds,
            scores: self.layers().into_iter().filter_map(of_layer).collect(),
        }
    }
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}
