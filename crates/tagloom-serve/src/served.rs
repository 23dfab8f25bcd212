//! A model that answers requests.

use std::path::Path;

use tagloom::TagOptions;
use tagloom::info::HeldOut;
use tagloom::internal::Model;
use tagloom_corpus::{Notes, Place, ReadOptions, Record};

use crate::inventory::Inventory;

pub(crate) struct ServedModel {
    pub(crate) model: Model,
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
        let mut options = ReadOptions::default();
        model.load_encoders()?;
        model.prepare(&mut options, true);
        Ok(Self { layers: Inventory::of_model(&model.info()), model, version, options })
    }

    /// Loads a model file. Its version is a hash of the file's content.
    pub(crate) fn load(path: &Path) -> tagloom::Result<Self> {
        let place = Place::file(path.display());
        let bytes = std::fs::read(path).map_err(|error| place.cannot_read(error))?;
        Self::new(Model::from_bytes(&bytes, true).map_err(|error| error.at(&place))?, version_of(&bytes))
    }

    /// Its held-out scores.
    pub(crate) fn quality(&self) -> Option<HeldOut> {
        self.model.info().held_out
    }

    pub(crate) fn tag(&self, records: &mut [Record]) -> tagloom::Result<()> {
        self.model.tag_all(records, TagOptions::default(), &Notes::default())
    }
}
