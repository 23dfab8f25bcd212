//! One training of one project.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tagloom::Settings;
use tagloom::internal::{Model, Monitor, train, train_from};
use tagloom_corpus::store::Origin;
use tagloom_corpus::{Corpus, Notes, Place, ReadOptions, Record, Schema, Word, same_name};

use crate::Service;
use crate::http::{Failure, Result};
use crate::inventory::{Inventory, Kind};
use crate::label_studio::OFFERED;
use crate::projects::Stage;
use crate::served::{Served, version_of};

pub(super) struct Lesson {
    records: Vec<(Origin, Record)>,
    /// The labels that Label Studio offers in each layer.
    offered: BTreeMap<Word, Vec<Word>>,
    options: ReadOptions,
    notes: Notes,
    pub(super) inventory: Inventory,
    pub(super) has_own: bool,
    /// Of all that the model depends on.
    pub(super) fingerprint: String,
}

impl Lesson {
    pub(super) fn read(service: &Service, project: &str) -> Result<Self> {
        let (mut options, notes, store) = (service.reading(), Notes::default(), service.store()?);
        let (snapshot, offered) = (store.snapshot(project)?, store.memo(project, OFFERED)?);
        drop(store);
        if service.base.is_none() {
            service.settings.prepare(&mut options);
        }
        let records = snapshot.records(&options, &notes);
        let (schema, mut inventory) =
            (Schema::of(records.iter().map(|(_, record)| record))?, Inventory::default());
        records.iter().for_each(|(origin, record)| inventory.observe(record, &schema, *origin));
        let settings = format!("{} {:?} {offered}", env!("CARGO_PKG_VERSION"), service.settings);
        let fingerprint =
            version_of((snapshot.fingerprint(), service.base_version(), settings, &service.named_files));
        let offered = serde_json::from_value(offered).unwrap_or_default();
        Ok(Self { records, offered, options, notes, inventory, has_own: snapshot.has_own, fingerprint })
    }

    /// The gold among its records.
    pub(super) fn corpus(&self) -> Result<Corpus> {
        Ok(Corpus::of_gold(
            self.records.iter().map(|(_, record)| record.clone()).collect(),
            &self.options,
            &self.notes,
        )?)
    }

    /// A model of `corpus`, which goes on from `parent` if there is one, and the warnings of its training.
    pub(super) fn train(
        &self,
        service: &Service,
        corpus: &Corpus,
        parent: Option<&Served>,
        stage: Stage,
    ) -> Result<(Model, Vec<String>)> {
        let mut settings =
            if stage == Stage::Quick { service.settings.clone().hasty() } else { service.settings.clone() };
        let (Self { options, notes, .. }, monitor) = (self, Monitor::default());
        let model = match parent {
            None => train(corpus, None, &settings, options, &monitor, notes)?,
            Some(parent) => {
                if service.base.is_some() {
                    settings = self.with_new_layers(settings, &parent.layers, &parent.options);
                }
                let settings = self.with_coverage(settings, &parent.layers, corpus);
                train_from(
                    (&parent.model, &Place::default()),
                    corpus,
                    None,
                    &settings,
                    options,
                    &monitor,
                    notes,
                )?
            }
        };
        if monitor.has_diverged() {
            return Err(Failure::bad("the loss stopped being finite", "lower `learning-rate` in --config"));
        }
        Ok((model, notes.take()))
    }

    /// Names the layers that MODEL lacks, since it might take them for ones that were left out on purpose.
    fn with_new_layers(&self, settings: Settings, old: &Inventory, options: &ReadOptions) -> Settings {
        let is_new =
            |name: &Word| !options.wanted.iter().any(|own| same_name(own, name)) && !same_name(name, "lemma");
        let learnable = self
            .inventory
            .0
            .iter()
            .filter(|(_, layer)| layer.labels.len() > usize::from(layer.kind == Kind::Sentence));
        settings.layers(old.0.keys().chain(learnable.map(|(name, _)| name).filter(|name| is_new(name))))
    }

    /// Says which of the `old` span types each source was annotated for. Where an annotator could have chosen a type and
    /// did not, that corrects the model. An import may be of a few types only, and is taken as `train --init` takes it.
    fn with_coverage(&self, mut settings: Settings, old: &Inventory, corpus: &Corpus) -> Settings {
        let origins: HashMap<&str, Origin> =
            self.records.iter().map(|(origin, record)| (&*record.place().file, *origin)).collect();
        for (name, layer) in old.0.iter().filter(|(_, layer)| layer.kind == Kind::Span) {
            let mut used: BTreeMap<(&str, Origin), BTreeSet<Word>> = BTreeMap::new();
            for record in &corpus.records {
                let (Some(annotation), file) = (record.layer(name), &*record.place().file) else { continue };
                let types = used.entry((file, origins[file])).or_default();
                types.extend(record.spans(annotation).iter().map(|span| span.label.clone()));
            }
            let all: BTreeSet<&Word> = layer.labels.iter().chain(used.values().flatten()).collect();
            for ((file, origin), own) in &used {
                let is_annotated = |label: &&&Word| match (origin, self.offered.get(name)) {
                    _ if own.contains(**label) => true,
                    (Origin::Import, _) => own.is_empty(),
                    (Origin::LabelStudio, Some(offered)) => offered.is_empty() || offered.contains(label),
                    _ => true,
                };
                settings = settings.annotated(&format!("{file}:{name}"), all.iter().filter(is_annotated));
            }
        }
        settings
    }
}
