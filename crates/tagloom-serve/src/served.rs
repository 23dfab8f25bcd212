//! What answers requests: a model, rules, or both.

use std::path::Path;

use tagloom::TagOptions;
use tagloom::info::HeldOut;
use tagloom::internal::Model;
use tagloom_corpus::{Notes, Place, ReadOptions, Record, Schema, Word, same_name};

use crate::inventory::Inventory;
use crate::rule_fill::RuleFill;

pub(crate) struct ServedModel {
    /// `None` if only rules answer.
    pub(crate) model: Option<Model>,
    fills: Vec<RuleFill>,
    /// Label Studio asks for new predictions only when this changes. A model keeps its version over a restart.
    pub(crate) version: String,
    pub(crate) layers: Inventory,
    /// How to read the sentences that it is to tag.
    pub(crate) options: ReadOptions,
}

/// A model version, as a hash of what determines the model.
pub(crate) fn version_of(parts: impl std::hash::Hash) -> String {
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    parts.hash(&mut hasher);
    format!("tagloom-{:012x}", hasher.digest() >> 16)
}

impl ServedModel {
    pub(crate) fn new(model: Model, version: String) -> tagloom::Result<Self> {
        Self::with_rules(Some(model), Vec::new(), version)
    }

    pub(crate) fn with_rules(
        model: Option<Model>,
        fills: Vec<RuleFill>,
        version: String,
    ) -> tagloom::Result<Self> {
        let mut options = ReadOptions::default();
        let mut layers = Inventory::default();
        if let Some(model) = &model {
            model.load_encoders()?;
            model.prepare(&mut options, true);
            layers = Inventory::of_model(&model.info());
        }
        for fill in &fills {
            layers.add_rules(fill.rules.layer());
        }
        Ok(Self { model, fills, version, layers, options })
    }

    /// The model in the `bytes` of the file at `path`. Its version is a hash of them.
    pub(crate) fn of_file(path: &Path, bytes: &[u8]) -> tagloom::Result<Self> {
        let model = Model::from_bytes(bytes, true).map_err(|error| error.at(&Place::file(path.display())))?;
        Self::new(model, version_of(bytes))
    }

    /// The layers and members that it reads from each record, beside the text.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &Word> {
        let layers = self.options.wanted.iter().filter(|name| self.layers.get(name).is_none());
        layers.chain(&self.options.features)
    }

    /// Its held-out scores.
    pub(crate) fn quality(&self) -> Option<HeldOut> {
        self.model.as_ref()?.info().held_out
    }

    pub(crate) fn tag(&self, records: &mut [Record]) -> tagloom::Result<()> {
        self.tag_with(records, false, 0, &Notes::default())
    }

    /// Tags for an annotator. A set of classes says nothing of those that it lacks, so the likeliest come as `n_best`.
    pub(crate) fn suggest(&self, records: &mut [Record]) -> tagloom::Result<()> {
        const LIKELIEST_CLASSES: usize = 8;
        let has_sets = self.layers.0.values().any(|layer| layer.multi_label);
        self.tag_with(records, false, if has_sets { LIKELIEST_CLASSES } else { 0 }, &Notes::default())?;
        records
            .iter_mut()
            .flat_map(|record| record.layers.values_mut())
            .for_each(|layer| layer.n_best.clear());
        Ok(())
    }

    /// Where known labels are kept, rules add nothing to a layer that has any.
    pub(crate) fn tag_with(
        &self,
        records: &mut [Record],
        keep_known: bool,
        n_best: usize,
        notes: &Notes,
    ) -> tagloom::Result<()> {
        let mut to_fill = Vec::new();
        for fill in &self.fills {
            let layer = fill.rules.layer();
            for (index, record) in records.iter_mut().enumerate() {
                let is_known = keep_known && record.is_labelled_in(&layer.name);
                if !is_known {
                    record.layers.retain(|name, _| !same_name(name, &layer.name));
                    to_fill.push((fill, index));
                }
            }
        }
        if let Some(model) = &self.model {
            model.tag_all(records, TagOptions::new().keep_known(keep_known).n_best(n_best), notes)?;
        }
        to_fill.into_iter().for_each(|(fill, index)| fill.fill(&mut records[index]));
        Ok(())
    }

    /// Adds the layers that it answers with to `schema`.
    pub(crate) fn declare(&self, schema: &mut Schema) {
        self.fills.iter().for_each(|fill| fill.rules.layer().declare(schema));
        self.model.iter().for_each(|model| model.declare(schema));
    }
}
