//! From a plan's file to the runs that it asks for: each corpus, size, share, system, setting, seed and fold.

mod file;
mod search;
mod systems;

use std::path::Path;

use indexmap::IndexSet;
use tagloom::{Result, Settings};
use tagloom_corpus::{Place, quote};

use self::file::{MAX_RUNS, PlanFile};
use self::systems::{Variant, systems, variants};
use super::checksums::Checksums;
use tagloom::internal::find_setting;

use super::data::Data;
use super::run::{FORMAT_VERSION, Run};
use super::settings::{SHARE_KEY, SettingsMap, merged};
use crate::error::error;

/// The runs of an experiment, in the order of its tables.
pub struct Plan {
    pub runs: Vec<Run>,
    /// The system that the others are tested against.
    pub(super) baseline: String,
}

impl Plan {
    /// Reads and checks a plan, whose paths are relative to `data`, or else to the plan.
    pub fn read(path: &Path, data: Option<&Path>) -> Result<Self> {
        let file = PlanFile::read(path)?;
        let root = data.map_or_else(|| path.with_file_name(""), Path::to_path_buf);
        let root = std::path::absolute(root.join(".")).unwrap_or(root);
        Self::expand(&file, &root).map_err(|error| error.at(&Place::file(path.display())))
    }

    fn expand(file: &PlanFile, root: &Path) -> Result<Self> {
        if file.corpora.is_empty() {
            return Err(error("the plan has no corpus", "add [corpora.mine], with train = \"train.tsv\""));
        }
        let systems = systems(&file.encoders, &file.couplings, &file.systems)?;
        let sizes = file.sizes()?;
        let shares = file.shares();
        let candidates = search::candidates(&file.search, file.trials.map(Into::into), MAX_RUNS + 1)?;
        check_run_count(candidates.len().max(systems.len()))?;

        let mut runs = Vec::new();
        let mut checksums = Checksums::default();
        for (corpus, data) in &file.corpora {
            let data = resolve_corpus(data, corpus, root)?;
            let variants = variants(&systems, &merged([&file.settings, &data.settings]), &candidates);
            let folds: Vec<_> =
                if data.test.is_empty() { (1..=data.fold_count()).map(Some).collect() } else { vec![None] };
            for (&size, seeds) in &sizes {
                check_run_count(runs.len() + shares.len() * variants.len() * seeds.len() * folds.len())?;
                let combinations =
                    shares.iter().flat_map(|&share| variants.iter().map(move |variant| (share, variant)));
                for (share, Variant { system, searched, settings }) in combinations {
                    let Some(mut settings) = with_share(settings, share)? else { continue };
                    let checksum = checksums.of(&data, &resolve_settings(&mut settings, root)?)?;
                    runs.extend(seeds_and_folds(seeds, &folds).map(|(seed, fold)| Run {
                        format_version: FORMAT_VERSION,
                        corpus: corpus.clone(),
                        system: system.to_string(),
                        searched: searched.clone(),
                        size,
                        seed,
                        is_of_shares: share.is_some(),
                        fold,
                        settings: settings.clone(),
                        data: data.clone(),
                        checksum: checksum.clone(),
                    }));
                }
            }
        }
        Ok(Self { runs, baseline: file.baseline(&systems)? })
    }
}

fn seeds_and_folds(
    seeds: &IndexSet<u64>,
    folds: &[Option<usize>],
) -> impl Iterator<Item = (u64, Option<usize>)> {
    seeds.iter().flat_map(move |&seed| folds.iter().map(move |&fold| (seed, fold)))
}

fn check_run_count(runs: usize) -> Result<()> {
    if runs <= MAX_RUNS {
        return Ok(());
    }
    Err(error(
        format!("the plan has more runs than the limit of {MAX_RUNS}"),
        "set `trials`, or try fewer settings",
    ))
}

/// `settings` with a `share` of token labels, or `None` if there would be nothing to learn from: a system that
/// ignores sentence classes has no point on the curve at a share of 0.
fn with_share(settings: &SettingsMap, share: Option<f64>) -> Result<Option<SettingsMap>> {
    let learns_classes = ["tie", "neutral", "preset"].iter().any(|key| settings.contains_key(*key));
    if share == Some(0.0) && !learns_classes {
        return Ok(None);
    }
    let mut settings = settings.clone();
    if let Some(share) = share
        && settings.insert(SHARE_KEY.into(), share.into()).is_some()
    {
        return Err(error(format!("the plan has both `shares` and `{SHARE_KEY}`"), "leave one out"));
    }
    Ok(Some(settings))
}

/// Checks the corpus called `name`, and returns it with its paths under `root`.
fn resolve_corpus(data: &Data, name: &str, root: &Path) -> Result<Data> {
    let name = quote(name);
    // One fold to train on, and one for each set that has no files.
    let min_folds = 1 + usize::from(data.dev.is_empty()) + usize::from(data.test.is_empty());
    if data.train.is_empty() {
        return Err(error(format!("the corpus {name} has no `train`"), "name its labelled sentences"));
    }
    if !(min_folds..=100).contains(&data.fold_count()) {
        let cause = format!("the corpus {name} has {} `folds`", data.fold_count());
        return Err(error(cause, format!("give a number from {min_folds} to 100")));
    }
    data.options()?;
    let mut data = data.clone();
    for path in [&mut data.train, &mut data.dev, &mut data.test].into_iter().flatten() {
        *path = root.join(&path);
    }
    Ok(data)
}

/// Puts the paths of `settings` under `root`, and checks every setting.
fn resolve_settings(settings: &mut SettingsMap, root: &Path) -> Result<Settings> {
    for (name, fix) in [
        ("seed", "use `seeds`"),
        ("sample", "use `sizes`"),
        ("threads", "use --threads"),
        ("resume", "leave it out"),
    ] {
        if settings.contains_key(name) {
            return Err(error(format!("the experiment sets each run's `{name}`"), fix));
        }
    }
    for (key, value) in settings.iter_mut() {
        if let Some(setting) = find_setting(key) {
            setting.rebase(value, root);
        }
    }
    Settings::from_json(settings)
}
