//! A plan's file, and the runs that it asks for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use tagloom::{Coupling, Result, Settings};
use tagloom_corpus::{Place, list, quote, read_text};

use super::data::{Checksums, Data};
use super::run::{FILE_SETTINGS, FORMAT_VERSION, Run, Table};
use super::search::{Search, candidates};

const MOST_RUNS: usize = 100_000;
const USUAL_SEEDS: u64 = 3;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlanFile {
    #[serde(default)]
    corpora: IndexMap<String, Data>,
    #[serde(default, deserialize_with = "one_or_many")]
    sizes: Vec<Size>,
    seeds: Option<Seeds>,
    #[serde(default, deserialize_with = "one_or_many")]
    encoders: Vec<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    couplings: Vec<String>,
    #[serde(default)]
    systems: IndexMap<String, Table>,
    baseline: Option<String>,
    #[serde(default)]
    settings: Table,
    #[serde(default)]
    search: Search,
    trials: Option<std::num::NonZeroUsize>,
}

#[derive(Clone, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a number of sentences, \"all\", or { sentences = 100, seeds = 5 }"
)]
enum Size {
    Count(std::num::NonZeroUsize),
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
            place
                .at(line)
                .error(tagloom_corpus::printable(error.message()), "`tagloom help experiment` shows a plan")
        })?;
        let root = data.map_or_else(|| path.with_file_name(""), Path::to_path_buf);
        file.expand(&std::path::absolute(root.join(".")).unwrap_or(root), &place)
    }
}

impl PlanFile {
    /// Each encoder with each coupling, and then those that the plan names.
    fn systems(&self, place: &Place) -> Result<IndexMap<String, Table>> {
        let normal = |name: &String| name.parse::<Coupling>().map(|coupling| coupling.to_string());
        let couplings =
            self.couplings.iter().map(normal).collect::<Result<Vec<_>>>().map_err(|error| error.at(place))?;
        let encoders = self.encoders.iter().map(|name| name.trim().to_lowercase()).collect();
        let mut systems = vec![(Vec::new(), Table::new())];
        for (key, names) in [("encoder", encoders), ("coupling", couplings)] {
            let with = |(words, settings): &(Vec<String>, Table), name: &String| {
                // One encoder under several couplings need not be named in every column.
                let is_named = key == "coupling" || self.encoders.len() > 1 || self.couplings.is_empty();
                let words = words.iter().chain(is_named.then_some(name)).cloned().collect();
                (words, merged([settings, &Table::from_iter([(key.into(), name.as_str().into())])]))
            };
            if !names.is_empty() {
                systems =
                    systems.iter().flat_map(|system| names.iter().map(|name| with(system, name))).collect();
            }
        }
        let mut systems: IndexMap<String, Table> = (systems.into_iter())
            .filter(|(words, _)| !words.is_empty() || self.systems.is_empty())
            .map(|(words, settings)| {
                (if words.is_empty() { "tagloom".into() } else { words.join(" ") }, settings)
            })
            .collect();
        for (name, settings) in &self.systems {
            if systems.insert(name.clone(), settings.clone()).is_some() {
                return Err(place
                    .error(
                        format!("two systems are called {}", quote(name)),
                        "rename the one under [systems]",
                    )
                    .into());
            }
        }
        Ok(systems)
    }

    /// Each size with its seeds.
    fn sizes(&self, place: &Place) -> Result<IndexMap<Option<usize>, Vec<u64>>> {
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
                    return Err(place
                        .error("one of the `sizes` is no size", "give numbers of sentences, or \"all\"")
                        .into());
                }
            };
            let seeds: Vec<u64> = match seeds.unwrap_or(&Seeds::Count(USUAL_SEEDS)) {
                Seeds::Count(count) => (1..=*count).take(MOST_RUNS + 1).collect(),
                Seeds::Listed(seeds) => {
                    seeds.iter().copied().collect::<indexmap::IndexSet<_>>().into_iter().collect()
                }
            };
            if seeds.is_empty() {
                return Err(place
                    .error("there are no `seeds`", "give their number, such as 5, or list them")
                    .into());
            }
            sizes.insert(size, seeds);
        }
        sizes.sort_by_key(|size, _| size.unwrap_or(usize::MAX));
        Ok(sizes)
    }

    fn expand(self, root: &Path, place: &Place) -> Result<Plan> {
        let refuse = |cause: String, fix: &str| Err(place.error(cause, fix).into());
        if self.corpora.is_empty() {
            return refuse(
                "the plan has no corpus".into(),
                "add a table such as [corpora.mine], with train = \"train.tsv\"",
            );
        }
        let (systems, sizes) = (self.systems(place)?, self.sizes(place)?);
        let baseline = match &self.baseline {
            Some(name) => {
                systems.get_key_value(name).or(systems.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)))
            }
            None => systems.first(),
        };
        let Some((baseline, _)) = baseline else {
            return refuse(
                "the `baseline` is not a system of the plan".into(),
                &format!("choose one of {}", list(systems.keys())),
            );
        };
        let searched = candidates(&self.search, self.trials.map(Into::into), MOST_RUNS + 1)
            .map_err(|(cause, fix)| place.error(cause, fix))?;

        let (mut runs, mut checksums) = (Vec::new(), Checksums::default());
        for (corpus, data) in &self.corpora {
            let (data, mut variants) = (resolved(data, corpus, root, place)?, Vec::new());
            let has_network = |system| {
                searched.iter().any(|own| is_network(&merged([&self.settings, &data.settings, system, own])))
            };
            let compares_encoders = systems.values().any(has_network);
            for (system, own) in &systems {
                let mut seen = HashSet::new();
                for searched in &searched {
                    let (mut settings, mut searched) =
                        (merged([&self.settings, &data.settings, searched, own]), merged([searched]));
                    // Beside a network, a sparse model just has no use for the network's settings.
                    if compares_encoders && !is_network(&settings) {
                        settings.retain(|name, _| {
                            !Settings::is_for_networks(name) || merged([own]).contains_key(name)
                        });
                    }
                    searched
                        .retain(|name, _| settings.contains_key(name) && !merged([own]).contains_key(name));
                    if seen.insert(searched.clone()) {
                        let checksum = checksums
                            .of(&data, &checked(&mut settings, root).map_err(|error| error.at(place))?)?;
                        variants.push((system, searched, settings, checksum));
                    }
                }
            }
            let folds: Vec<_> =
                if data.test.is_empty() { (1..=data.fold_count()).map(Some).collect() } else { vec![None] };
            for (&size, seeds) in &sizes {
                if runs.len() + variants.len() * seeds.len() * folds.len() > MOST_RUNS {
                    return refuse(
                        format!("the plan has more runs than the limit of {MOST_RUNS}"),
                        "set `trials`, or try fewer settings",
                    );
                }
                for (system, searched, settings, checksum) in &variants {
                    runs.extend(
                        seeds.iter().flat_map(|&seed| folds.iter().map(move |&fold| (seed, fold))).map(
                            |(seed, fold)| Run {
                                format_version: FORMAT_VERSION,
                                corpus: corpus.clone(),
                                system: system.to_string(),
                                searched: searched.clone(),
                                size,
                                seed,
                                fold,
                                settings: settings.clone(),
                                data: data.clone(),
                                checksum: checksum.clone(),
                            },
                        ),
                    );
                }
            }
        }
        Ok(Plan { runs, baseline: baseline.clone() })
    }
}

/// Later tables override earlier ones. Keys get the spelling of the flags.
fn merged<'a>(tables: impl IntoIterator<Item = &'a Table>) -> Table {
    tables.into_iter().flatten().map(|(name, value)| (name.replace('_', "-"), value.clone())).collect()
}

fn is_network(settings: &Table) -> bool {
    let encoder = settings.get("encoder").and_then(Value::as_str);
    encoder.map_or(settings.contains_key("preset"), |name| !name.trim().eq_ignore_ascii_case("sparse"))
}

/// `data` with its paths under `root`, if it is sound.
fn resolved(data: &Data, name: &str, root: &Path, place: &Place) -> Result<Data> {
    let least = 1 + usize::from(data.dev.is_empty()) + usize::from(data.test.is_empty());
    if data.train.is_empty() {
        return Err(place
            .error(
                format!("the corpus {} has no `train`", quote(name)),
                "name its files of labelled sentences",
            )
            .into());
    }
    if !(least..=100).contains(&data.fold_count()) {
        let cause = format!("the corpus {} has {} `folds`", quote(name), data.fold_count());
        return Err(place.error(cause, format!("give a number from {least} to 100")).into());
    }
    data.options().map_err(|error| error.at(place))?;
    let mut data = data.clone();
    [&mut data.train, &mut data.dev, &mut data.test]
        .into_iter()
        .flatten()
        .for_each(|path| *path = root.join(&path));
    Ok(data)
}

/// Puts the paths of `settings` under `root`, and checks them all.
fn checked(settings: &mut Table, root: &Path) -> Result<Settings> {
    for (name, fix) in [
        ("seed", "use `seeds`"),
        ("sample", "use `sizes`"),
        ("threads", "use --threads"),
        ("resume", "leave it out"),
    ] {
        if settings.contains_key(name) {
            return Err(Place::default()
                .error(format!("the experiment sets each run's `{name}`"), fix)
                .into());
        }
    }
    for (_, value) in settings.iter_mut().filter(|(name, _)| FILE_SETTINGS.contains(&name.as_str())) {
        let paths = match value {
            Value::Array(paths) => paths.as_mut_slice(),
            path => std::slice::from_mut(path),
        };
        for path in paths {
            let under_root: Option<PathBuf> = path.as_str().map(|path| root.join(path));
            under_root.into_iter().for_each(|full| *path = full.to_string_lossy().into());
        }
    }
    Settings::from_json(settings.clone().into())
}
