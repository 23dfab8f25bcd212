//! Rules and sources of silver labels: what a project is answered with before it has annotations, and learns from beside them.

use std::path::PathBuf;
use std::sync::Arc;

use tagloom::internal::{Model, Monitor, TrainRequest, train};
use tagloom_corpus::{Corpus, Notes, Place, ReadOptions, Record, Source, checksum, same_name};
use tagloom_prelabel::Rules;

use crate::rule_fill::{RuleFill, ruled};
use crate::served::{ServedModel, version_of};
use crate::{Service, log};

/// The flags of `tagloom serve` that name sources, beside the setting `silver`.
pub struct SourceOptions {
    pub rules: Vec<PathBuf>,
    /// That of the rules' matches.
    pub layer: Option<String>,
    pub ignores_case: bool,
}

#[derive(Default)]
pub(crate) struct Sources {
    pub(crate) rules: Option<Arc<Rules>>,
    pub(crate) silver: Vec<Corpus>,
    /// How they are read, before a model adds its own ways.
    options: ReadOptions,
}

impl Service {
    /// Reads the rules and the setting `silver`, and trains a first model on those sources.
    pub fn open_sources(
        &mut self,
        given: SourceOptions,
        options: &ReadOptions,
        notes: &Notes,
    ) -> tagloom::Result<()> {
        if !given.rules.is_empty() {
            let rules = Rules::read(&given.rules, options, notes)?.ignoring_case(given.ignores_case);
            self.sources.rules =
                Some(Arc::new(given.layer.iter().fold(rules, |rules, name| rules.with_layer(name))));
            for path in &given.rules {
                self.file_checksums.push(checksum(path)?);
            }
            self.file_checksums.push(xxhash_rust::xxh3::xxh3_64(
                format!("{:?}", (given.layer, given.ignores_case)).as_bytes(),
            ));
        }
        self.sources.options = ReadOptions { describes_other_files: true, ..options.for_other_files() };
        let first = self.first_models();
        let options = self.source_options(first.base_model());
        for path in self.settings.take_silver() {
            self.sources.silver.push(Corpus::read(vec![Source::from(&path)], &options, notes)?);
        }
        self.set_base(first.base, notes)
    }

    fn source_options(&self, base: Option<&Model>) -> ReadOptions {
        let mut options = self.sources.options.clone();
        if let Some(base) = base {
            base.prepare(&mut options, true);
        }
        self.settings.prepare(&mut options);
        options
    }

    /// `base` with the rules, and trained on the silver labels. `None` if there are neither.
    pub(crate) fn starter(
        &self,
        base: Option<&ServedModel>,
        notes: &Notes,
    ) -> tagloom::Result<Option<ServedModel>> {
        let parent = base.and_then(|base| base.model.as_ref());
        let model = if !self.sources.silver.is_empty() {
            log("Training a first model on the sources.");
            let (no_gold, monitor) = (Corpus::new(Vec::new(), notes)?, Monitor::default());
            let options = self.source_options(parent);
            let request = TrainRequest::new(&no_gold, &self.settings, &options, &monitor, notes);
            let silver = self.silver_on([].into_iter(), parent)?;
            Some(train(TrainRequest { silver: &silver, parent, ..request })?)
        } else if self.sources.rules.is_some() {
            parent.cloned()
        } else {
            return Ok(None);
        };
        let base_version = base.map(|base| base.version.as_str());
        let version = version_of((base_version, format!("{:?}", self.settings), &self.file_checksums));
        ServedModel::with_rules(model, self.rule_fill([].into_iter()), version).map(Some)
    }

    /// For a model of these `annotated` records; `None` without rules.
    pub(crate) fn rule_fill<'a>(&self, annotated: impl Iterator<Item = &'a Record>) -> Option<RuleFill> {
        self.sources.rules.as_ref().map(|rules| RuleFill::new(rules, annotated))
    }

    /// The sources of a training. The rules are one of them, on the text of the others and on these `texts`.
    pub(crate) fn silver_on<'a>(
        &'a self,
        texts: impl Iterator<Item = &'a Record>,
        base: Option<&Model>,
    ) -> tagloom::Result<Vec<Corpus>> {
        let mut sources = self.sources.silver.clone();
        let Some(rules) = &self.sources.rules else { return Ok(sources) };
        let inputs = self.settings.input_layers(base);
        let is_input = |name: &str| inputs.iter().any(|input| same_name(input, name));
        let all = texts.chain(self.sources.silver.iter().flat_map(|source| &source.records));
        let mut records = Vec::from_iter(all.map(|record| ruled(rules, record, is_input)));
        if let Some(first) = records.first_mut() {
            rules.cite(first, None, &Notes::default());
            sources.push(Corpus { place: Place::file("rules"), ..Corpus::new(records, &Notes::default())? });
        }
        Ok(sources)
    }
}
