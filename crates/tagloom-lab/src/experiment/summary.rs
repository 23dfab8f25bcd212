//! The protocol: for each system and size, the setting with the best mean on dev, and its scores on test.

use indexmap::{IndexMap, IndexSet};

use super::run::{Share, describe};
use super::significance::{Counts, f1, p_value};
use super::{Outcome, Plan};

pub(super) struct CorpusSummary {
    pub(super) name: String,
    pub(super) systems: IndexSet<String>,
    pub(super) layers: IndexSet<String>,
    pub(super) rows: Vec<Row>,
}

/// One training size, with one share of token labels.
pub(super) struct Row {
    /// `None` is all.
    pub(super) size: Option<usize>,
    pub(super) share: Option<Share>,
    /// How many were trained on, on average.
    pub(super) sentences: usize,
    /// By system; one is missing if no seed of it is finished.
    pub(super) cells: IndexMap<String, Cell>,
}

pub(super) struct Cell {
    /// The searched settings that were chosen.
    pub(super) chosen: String,
    /// The seeds that are finished, and those that were planned.
    pub(super) seeds: [usize; 2],
    /// By layer.
    pub(super) scores: IndexMap<String, Score>,
}

/// F1, as a fraction.
pub(super) struct Score {
    pub(super) dev: Option<f64>,
    pub(super) mean: f64,
    /// The sample standard deviation over seeds, if there are several.
    pub(super) deviation: Option<f64>,
    /// Against the baseline.
    pub(super) p: Option<f64>,
}

/// The outcomes of one setting, for each seed whose folds are all finished.
type BySeed<'a> = IndexMap<u64, Vec<&'a Outcome>>;

/// For each setting and seed, the outcome of each fold if it is finished.
type BySetting<'a> = IndexMap<String, IndexMap<u64, Vec<Option<&'a Outcome>>>>;

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

fn outcomes<'a>(seeds: &'a BySeed) -> impl Iterator<Item = &'a Outcome> {
    seeds.values().flatten().copied()
}

fn dev_f1(seeds: &BySeed, layer: &str) -> Option<f64> {
    mean(outcomes(seeds).filter_map(|outcome| outcome.dev[layer]["f1"].as_f64()))
}

fn layers<'a>(seeds: &'a BySeed) -> IndexSet<&'a String> {
    outcomes(seeds).flat_map(|outcome| &outcome.layers).collect()
}

/// For each seed, its folds' counts as one test set. A seed is left out if a fold lacks the layer, or if the test
/// set has no label of it.
fn counts(seeds: &BySeed, layer: &str) -> IndexMap<u64, Counts> {
    let of_seed = |(&seed, folds): (&u64, &Vec<&Outcome>)| {
        let folds =
            folds.iter().map(|outcome| outcome.counts.get(layer).cloned()).collect::<Option<Vec<Counts>>>();
        Some((seed, folds?.concat())).filter(|(_, all)| all.iter().any(|[gold, ..]| *gold > 0))
    };
    seeds.iter().filter_map(of_seed).collect()
}

fn score(seeds: &BySeed, baseline: Option<&BySeed>, layer: &str) -> Option<Score> {
    let (own, other) = (counts(seeds, layer), baseline.map(|other| counts(other, layer)).unwrap_or_default());
    let scores = || own.values().map(f1);
    let centre = mean(scores())?;
    let squares: f64 = scores().map(|score| (score - centre).powi(2)).sum();
    let pairs = own
        .iter()
        .filter_map(|(seed, own)| Some([own, other.get(seed).filter(|other| other.len() == own.len())?]));
    let pairs: Vec<_> = pairs.collect();
    Some(Score {
        dev: dev_f1(seeds, layer),
        mean: centre,
        deviation: (own.len() > 1).then(|| (squares / (own.len() - 1) as f64).sqrt()),
        p: (!pairs.is_empty()).then(|| p_value(&pairs)),
    })
}

struct Choice<'a> {
    setting: String,
    seeds: BySeed<'a>,
    planned: usize,
}

/// The first of the settings with the best dev F1, over seeds and layers, among those with the most finished seeds.
fn choose<'a>(settings: BySetting<'a>) -> Option<Choice<'a>> {
    let choices = settings.into_iter().map(|(setting, planned)| {
        let finished = planned
            .iter()
            .filter_map(|(&seed, folds)| Some((seed, folds.iter().copied().collect::<Option<_>>()?)));
        Choice { setting, seeds: finished.collect(), planned: planned.len() }
    });
    let merit = |Choice { seeds, .. }: &Choice| {
        (seeds.len(), mean(layers(seeds).iter().filter_map(|layer| dev_f1(seeds, layer))))
    };
    choices
        .filter(|choice| !choice.seeds.is_empty())
        .reduce(|best, next| if merit(&next) > merit(&best) { next } else { best })
}

/// `finished` has an item for each run of `plan`.
pub(super) fn summarise(plan: &Plan, finished: &[Option<Outcome>]) -> Vec<CorpusSummary> {
    type By<K, V> = IndexMap<K, V>;
    type Amount = (Option<usize>, Option<Share>);
    let mut tree: By<&String, By<Amount, By<&String, BySetting>>> = By::new();
    for (run, outcome) in plan.runs.iter().zip(finished) {
        let settings = tree
            .entry(&run.corpus)
            .or_default()
            .entry((run.size, run.share()))
            .or_default()
            .entry(&run.system)
            .or_default();
        settings
            .entry(describe(&run.searched))
            .or_default()
            .entry(run.seed)
            .or_default()
            .push(outcome.as_ref());
    }
    let mut corpora = Vec::new();
    for (name, sizes) in tree {
        let (systems, mut all_layers, mut rows) = (
            sizes.values().flat_map(By::keys).map(ToString::to_string).collect(),
            IndexSet::new(),
            Vec::new(),
        );
        for ((size, share), systems) in sizes {
            let chosen: By<&String, Choice> =
                systems.into_iter().filter_map(|(system, own)| Some((system, choose(own)?))).collect();
            let mut cells = IndexMap::new();
            for (&system, Choice { setting, seeds, planned }) in &chosen {
                let baseline =
                    chosen.get(&plan.baseline).filter(|_| *system != plan.baseline).map(|own| &own.seeds);
                let of_layer = |layer: &String| Some((layer.clone(), score(seeds, baseline, layer)?));
                let scores: By<_, _> = layers(seeds).into_iter().filter_map(of_layer).collect();
                all_layers.extend(scores.keys().cloned());
                cells.insert(
                    system.clone(),
                    Cell { chosen: setting.clone(), seeds: [seeds.len(), *planned], scores },
                );
            }
            let trained = chosen.values().flat_map(|choice| outcomes(&choice.seeds));
            let sentences =
                mean(trained.filter_map(|outcome| outcome.model["training"]["sentences"].as_f64()));
            rows.push(Row {
                size,
                share,
                sentences: sentences.map_or(size.unwrap_or(0), |mean| mean.round() as usize),
                cells,
            });
        }
        corpora.push(CorpusSummary { name: name.clone(), systems, layers: all_layers, rows });
    }
    corpora
}
