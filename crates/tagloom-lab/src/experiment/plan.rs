//! A plan's file, and the runs that it asks for.

use std::num::NonZeroUsize;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::Value;
use tagloom::Result;
use tagloom_corpus::{Place, list, printable, quote, read_text};

use super::data::{Checksums, Data};
use super::run::{FORMAT_VERSION, Run, SHARE, Table};
use super::search::{Search, candidates};
use super::systems::{Systems, Variant, checked, merged, systems, variants};
use crate::error;

const MOST_RUNS: usize = 100_000;
const USUAL_SEEDS: u64 = 3;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlanFile {
    #[serde(default)]
    corpora: IndexMap<String, Data>,
    #[serde(default, deserialize_with = "one_or_many")]
    sizes: Vec<Size>,
    #[serde(default, deserialize_with = "one_or_many")]
    shares: Vec<f64>,
    seeds: Option<Seeds>,
    #[serde(default, deserialize_with = "one_or_many")]
    encoders: Vec<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    couplings: Vec<String>,
    #[serde(default)]
    systems: Systems,
    baseline: Option<String>,
    #[serde(default)]
    settings: Table,
    #[serde(default)]
    search: Search,
    trials: Option<NonZeroUsize>,
}

#[derive(Clone, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a number of sentences, \"all\", or { sentences = 100, seeds = 5 }"
)]
enum Size {
    Count(NonZeroUsize),
    Word(String),
    WithSeeds { sentences: Box<Size>, seeds: Seeds },
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "a number of seeds, or a list of them")]
enum Seeds {
    Count(u64),
    Listed(Vec<u64>),
}

pub(super) fn one_or_many<'de, D, T>(input: D) -> std::result::Result<Vec<T>, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::de::DeserializeOwned,
{
    let items = match Value::deserialize(input)? {
        Value::Array(items) => items,
        item => vec![item],
    };
    items.into_iter().map(|item| serde_json::from_value(item).map_err(serde::de::Error::custom)).collect()
}

/// The runs of an experiment, in the order of its tables.
pub struct Plan {
    pub runs: Vec<Run>,
    /// The system that the others are tested against.
    pub(super) baseline: String,
}

impl Plan {
    /// Reads and checks a plan, whose paths are relative to `data`, or else to the plan.
    pub fn read(path: &Path, data: Option<&Path>) -> Result<Self> {
        let (place, text) = (Place::file(path.display()), read_text(path)?);
        let file: PlanFile = toml::from_str(&text).map_err(|error| {
            let line = error.span().map_or(0, |bytes| text[..bytes.start].matches('\n').count() + 1);
            place.at(line).error(printable(error.message()), "`tagloom help experiment` shows a plan")
        })?;
        let root = data.map_or_else(|| path.with_file_name(""), Path::to_path_buf);
        file.expand(&std::path::absolute(root.join(".")).unwrap_or(root)).map_err(|error| error.at(&place))
    }
}

impl PlanFile {
    /// Each size with its seeds, the smallest first.
    fn sizes(&self) -> Result<IndexMap<Option<usize>, IndexSet<u64>>> {
        let (mut sizes, all) = (IndexMap::new(), [Size::Word("all".into())]);
        for size in if self.sizes.is_empty() { &all[..] } else { &self.sizes } {
            let (size, seeds) = match size {
                Size::WithSeeds { sentences, seeds } => (sentences.as_ref(), Some(seeds)),
                plain => (plain, self.seeds.as_ref()),
            };
            let size = match size {
                Size::Count(count) => Some(count.get()),
                Size::Word(word) if word.trim().eq_ignore_ascii_case("all") => None,
                _ => {
                    return Err(error(
                        "one of the `sizes` is no size",
                        "give numbers of sentences, or \"all\"",
                    ));
                }
            };
            let seeds: IndexSet<u64> = match seeds.unwrap_or(&Seeds::Count(USUAL_SEEDS)) {
                Seeds::Count(count) => (1..=*count).take(MOST_RUNS + 1).collect(),
                Seeds::Listed(seeds) => seeds.iter().copied().collect(),
            };
            if seeds.is_empty() {
                return Err(error("there are no `seeds`", "give their number, such as 5, or list them"));
            }
            sizes.insert(size, seeds);
        }
        sizes.sort_by_key(|size, _| size.unwrap_or(usize::MAX));
        Ok(sizes)
    }

    fn baseline(&self, systems: &Systems) -> Result<String> {
        let names = || systems.keys();
        let found = self.baseline.as_ref().map_or(names().next(), |wanted| {
            names().find(|name| *name == wanted).or(names().find(|name| name.eq_ignore_ascii_case(wanted)))
        });
        let unknown = || {
            error("the `baseline` is not a system of the plan", format!("choose one of {}", list(names())))
        };
        found.cloned().ok_or_else(unknown)
    }

    fn expand(self, root: &Path) -> Result<Plan> {
        if self.corpora.is_empty() {
            return Err(error("the plan has no corpus", "add [corpora.mine], with train = \"train.tsv\""));
        }
        let (systems, sizes) = (systems(&self.encoders, &self.couplings, &self.systems)?, self.sizes()?);
        let candidates = candidates(&self.search, self.trials.map(Into::into), MOST_RUNS + 1)?;
        within_limit(candidates.len().max(systems.len()))?;
        let mut shares: Vec<Option<f64>> = self.shares.iter().copied().map(Some).collect();
        shares.sort_by(|a, b| a.unwrap_or(0.0).total_cmp(&b.unwrap_or(0.0)));
        shares.dedup();
        shares.resize(shares.len().max(1), None);
        let (mut runs, mut checksums) = (Vec::new(), Checksums::default());
        for (corpus, data) in &self.corpora {
            let data = resolved(data, corpus, root)?;
            let variants = variants(&systems, &merged([&self.settings, &data.settings]), &candidates);
            let folds: Vec<_> =
                if data.test.is_empty() { (1..=data.fold_count()).map(Some).collect() } else { vec![None] };
            for (&size, seeds) in &sizes {
                within_limit(runs.len() + shares.len() * variants.len() * seeds.len() * folds.len())?;
                let pairs =
                    shares.iter().flat_map(|&share| variants.iter().map(move |variant| (share, variant)));
                for (share, Variant { system, searched, settings }) in pairs {
                    // Without token labels, a system that learns only from them has no point on the curve.
                    let learns_classes =
                        ["tie", "neutral", "preset"].iter().any(|key| settings.contains_key(*key));
                    if share == Some(0.0) && !learns_classes {
                        continue;
                    }
                    let mut settings = settings.clone();
                    if let Some(share) = share
                        && settings.insert(SHARE.into(), share.into()).is_some()
                    {
                        return Err(error(
                            format!("the plan has both `shares` and `{SHARE}`"),
                            "leave one out",
                        ));
                    }
                    let checksum = checksums.of(&data, &checked(&mut settings, root)?)?;
                    let run = |seed, fold| Run {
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
                    };
                    seeds.iter().for_each(|&seed| runs.extend(folds.iter().map(|&fold| run(seed, fold))));
                }
            }
        }
        Ok(Plan { runs, baseline: self.baseline(&systems)? })
    }
}

fn within_limit(runs: usize) -> Result<()> {
    if runs <= MOST_RUNS {
        return Ok(());
    }
    Err(error(
        format!("the plan has more runs than the limit of {MOST_RUNS}"),
        "set `trials`, or try fewer settings",
    ))
}

/// `data` with its paths under `root`, if it is sound.
fn resolved(data: &Data, name: &str, root: &Path) -> Result<Data> {
    let (name, least) =
        (quote(name), 1 + usize::from(data.dev.is_empty()) + usize::from(data.test.is_empty()));
    if data.train.is_empty() {
        return Err(error(format!("the corpus {name} has no `train`"), "name its labelled sentences"));
    }
    if !(least..=100).contains(&data.fold_count()) {
        let cause = format!("the corpus {name} has {} `folds`", data.fold_count());
        return Err(error(cause, format!("give a number from {least} to 100")));
    }
    data.options()?;
    let mut data = data.clone();
    for path in [&mut data.train, &mut data.dev, &mut data.test].into_iter().flatten() {
        *path = root.join(&path);
    }
    Ok(data)
}
