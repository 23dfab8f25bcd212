//! What a project adds to the server's own sources: its renamings, its word lists and its phrases.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use tagloom::internal::Model;
use tagloom_corpus::store::Store;
use tagloom_corpus::{Notes, Place, Record, Rule, Word};
use tagloom_prelabel::Rules;

use crate::action::{Action, standing_actions};
use crate::first_models::FirstModels;
use crate::guidelines::Guidelines;
use crate::http::Result;
use crate::lock;
use crate::rename::Rename;
use crate::rule_fill::RuleFill;
use crate::served::{ServedModel, version_of};

/// Rules as they were given, before they are compiled.
#[derive(Clone)]
pub(crate) struct RuleList {
    pub(crate) rules: Vec<Rule>,
    /// Where a model finds their phrases as a gazetteer.
    pub(crate) files: Vec<PathBuf>,
    pub(crate) layer: Word,
    pub(crate) ignores_case: bool,
}

impl RuleList {
    pub(crate) fn of_pairs(pairs: Vec<(String, Word)>, layer: Word, ignores_case: bool) -> Self {
        let rules = pairs.into_iter().map(|(text, label)| Rule { text, label, place: Place::default() });
        Self { rules: rules.collect(), files: Vec::new(), layer, ignores_case }
    }

    pub(crate) fn compile(&self, notes: &Notes) -> tagloom_corpus::Result<Arc<Rules>> {
        let rules = Rules::new(self.rules.iter().cloned(), &self.files, notes)?;
        Ok(Arc::new(rules.with_layer(&self.layer).ignoring_case(self.ignores_case)))
    }

    fn rename(&mut self, rename: &Rename) {
        let old_layer = self.layer.clone();
        self.rules.retain_mut(|rule| {
            let renamed = rename.of((old_layer.clone(), rule.label.clone()));
            renamed.map(|names| (self.layer, rule.label) = names).is_some()
        });
    }

    /// Writes its phrases into `folder`, since training reads gazetteers from files.
    fn write_gazetteer(&mut self, folder: &Path) -> Result<()> {
        let phrases = self.rules.iter().filter(|rule| rule.pattern().is_none());
        let rows = String::from_iter(
            phrases.map(|rule| format!("{}\t{}\n", rule.text.replace('\t', " "), rule.label)),
        );
        let path = folder.join(version_of(&rows)).with_extension("tsv");
        if !rows.is_empty() {
            if !path.exists() {
                std::fs::write(&path, format!("phrase\tlabel\n{rows}"))
                    .map_err(|error| Place::file(path.display()).cannot_write(error))?;
            }
            self.files = vec![path];
        }
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Setup {
    /// In their order. MODEL, the silver labels and the shared annotations still have the names from before them all.
    pub(crate) renames: Vec<Rename>,
    /// Those of `--rules` and of each word list. They are suggested, and each is a source of silver labels.
    pub(crate) rules: Vec<Arc<Rules>>,
    /// The phrases that were labelled everywhere. They are only suggested, since they say nothing of other words.
    phrases: Vec<Arc<Rules>>,
    /// A hash of what the project has added; `None` if that is nothing.
    pub(crate) version: Option<String>,
    /// The server's first models, and the project's that were made from those.
    first: Mutex<Option<(FirstModels, FirstModels)>>,
}

impl Setup {
    /// That of a project which adds nothing to the `given` rules.
    pub(crate) fn of_rules(given: &RuleList, notes: &Notes) -> tagloom_corpus::Result<Self> {
        Ok(Self { rules: vec![given.compile(notes)?], ..Self::default() })
    }

    /// Goes through the project's changes. `None` if none of them is more than a change to its annotations or its pool.
    pub(crate) fn read(
        store: &Store,
        project: &str,
        given: Option<&RuleList>,
        folder: &Path,
    ) -> Result<Option<Self>> {
        let mut lists = Vec::from_iter(given.cloned());
        let mut phrases: Vec<RuleList> = Vec::new();
        let mut renames = Vec::new();
        let mut numbers = Vec::new();
        for (number, action) in standing_actions(store, project)? {
            match action {
                Action::Rename { rename, .. } => {
                    lists.iter_mut().chain(&mut phrases).for_each(|list| list.rename(&rename));
                    renames.push(rename);
                }
                Action::Words { layer, ignore_case, .. } => {
                    let mut list = RuleList::of_pairs(store.words(number)?, layer, ignore_case);
                    list.write_gazetteer(folder)?;
                    lists.push(list);
                }
                Action::Phrase { phrase } if phrase.suggest => {
                    phrases.push(RuleList::of_pairs(
                        vec![(phrase.phrase, phrase.label)],
                        phrase.layer,
                        phrase.ignore_case,
                    ));
                }
                _ => continue,
            }
            numbers.push(number);
        }
        if numbers.is_empty() {
            return Ok(None);
        }
        // Of two rules for one phrase the first counts, so the latest comes first.
        let mut joined: IndexMap<(Word, bool), RuleList> = IndexMap::new();
        for list in phrases.into_iter().rev() {
            let key = (list.layer.clone(), list.ignores_case);
            joined.entry(key).and_modify(|all| all.rules.extend(list.rules.clone())).or_insert(list);
        }
        let compile = |lists: Vec<RuleList>| {
            let lists = lists.iter().filter(|list| !list.rules.is_empty());
            lists.map(|list| list.compile(&Notes::default())).collect::<tagloom_corpus::Result<_>>()
        };
        Ok(Some(Self {
            renames,
            rules: compile(lists)?,
            phrases: compile(joined.into_values().rev().collect())?,
            version: Some(version_of(numbers)),
            first: Mutex::default(),
        }))
    }

    /// What is laid over the answers of a model of these `annotated` records.
    pub(crate) fn fills<'a>(&self, annotated: impl Iterator<Item = &'a Record> + Clone) -> Vec<RuleFill> {
        let of_rules = self.rules.iter().map(|rules| RuleFill::new(rules, annotated.clone()));
        of_rules.chain(self.phrases.iter().map(|rules| RuleFill::new(rules, [].into_iter()))).collect()
    }

    /// Gives a record that has just arrived the project's present names. An open page, an annotation tool or an earlier
    /// export may still have the old ones. A name that somebody has taken up again stays, and so does a deleted one.
    pub(crate) fn modernise(&self, record: &mut Record, guidelines: &Guidelines) -> Result<()> {
        let is_in_force = |rename: &&Rename| {
            rename.to.is_some() && !guidelines.declares(&rename.layer, rename.label.as_deref())
        };
        Ok(self.renames.iter().filter(is_in_force).try_for_each(|rename| rename.apply(record))?)
    }

    fn renamed(&self, served: &ServedModel) -> Result<Option<Model>> {
        let Some(mut model) = served.model.clone() else { return Ok(None) };
        for rename in &self.renames {
            model = rename.apply_to_model(&model)?.unwrap_or(model);
        }
        Ok(Some(model))
    }

    /// The server's `first` models, with the project's names and rules.
    pub(crate) fn adapt(&self, first: FirstModels) -> Result<FirstModels> {
        if self.version.is_none() {
            return Ok(first);
        }
        let mut cached = lock(&self.first);
        if let Some((_, adapted)) = cached.as_ref().filter(|(source, _)| source.is_same(&first)) {
            return Ok(adapted.clone());
        }
        let names = (!self.renames.is_empty()).then(|| version_of(&self.renames));
        let base = match first.base.as_ref().filter(|_| names.is_some()) {
            Some(base) => Some(
                ServedModel::with_rules(
                    self.renamed(base)?,
                    Vec::new(),
                    version_of((&base.version, &names)),
                )?
                .into(),
            ),
            None => first.base.clone(),
        };
        let fills = self.fills([].into_iter());
        let mut starter = None;
        if first.starter.is_some() || !fills.is_empty() {
            let model = first.answering().map(|served| self.renamed(served)).transpose()?.flatten();
            let version = version_of((first.answering().map(|served| &served.version), &self.version));
            starter = Some(ServedModel::with_rules(model, fills, version)?.into());
        }
        let adapted = FirstModels { base, starter, names };
        *cached = Some((first, adapted.clone()));
        Ok(adapted)
    }
}
