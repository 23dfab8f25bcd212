//! Changes to a whole project: each is written in one transaction, and can be undone.

mod phrase;
mod rename;
mod undo;
mod upload;

use std::sync::Arc;

pub(crate) use phrase::PhraseRequest;
use serde_json::json;
use tagloom::info::LayerKind;
use tagloom_corpus::store::{Applied, NewChange, Rewrite, Store};
use tagloom_corpus::{Notes, Place, Record, Schema, Scheme, StoredReader};
pub(crate) use upload::Upload;

use crate::Service;
use crate::action::Action;
use crate::guidelines::{GUIDELINES, Guidelines};
use crate::http::Result;
use crate::rename::Rename;
use crate::served::{ServedModel, version_of};
use crate::setup::Setup;

/// A schema that knows which of the layers of `guidelines` have spans, which a record without any does not show.
fn schema_of(guidelines: &Guidelines) -> Schema {
    let mut schema = Schema::default();
    for layer in guidelines.layers.iter().filter(|layer| layer.kind == LayerKind::Span) {
        schema.declare(&layer.name, tagloom_corpus::LayerKind::Span(Scheme::Bio));
    }
    schema
}

impl Service {
    /// Reads each project's guidelines and changes from the store.
    pub(crate) fn load_projects(&self) -> Result<()> {
        let store = self.store()?;
        for name in store.projects()? {
            let guidelines: Guidelines =
                serde_json::from_value(store.memo(&name, GUIDELINES)?).unwrap_or_default();
            let setup = self.read_setup(&store, &name)?;
            self.projects
                .update(&name, |project| (project.guidelines, project.setup) = (guidelines.into(), setup));
        }
        Ok(())
    }

    fn read_setup(&self, store: &Store, project: &str) -> Result<Option<Arc<Setup>>> {
        Ok(Setup::read(store, project, self.sources.rules.as_ref(), &self.scratch())?.map(Arc::new))
    }

    /// The project's guidelines, with all that its models and annotations have.
    pub(crate) fn guidelines(&self, project: &str) -> Guidelines {
        let mut guidelines = Guidelines::clone(&self.saved_guidelines(project));
        guidelines.follow(&self.inventory(project));
        guidelines
    }

    pub(crate) fn save_guidelines(
        &self,
        store: &mut Store,
        project: &str,
        guidelines: &Guidelines,
    ) -> Result<()> {
        if *self.saved_guidelines(project) != *guidelines {
            store.set_memo(project, GUIDELINES, &json!(guidelines))?;
            self.projects.update(project, |project| project.guidelines = guidelines.clone().into());
        }
        Ok(())
    }

    /// What the annotation with this `number` becomes once `edit` has had each of its records. A damaged one is left as
    /// it is. `schema` has the kinds of the layers.
    fn rewritten(
        &self,
        store: &Store,
        number: i64,
        (reader, schema): (&StoredReader, &mut Schema),
        mut edit: impl FnMut(&mut Record) -> Result<()>,
    ) -> Result<Option<Rewrite>> {
        let Some(row) = store.row(number)? else { return Ok(None) };
        let records = row.records(reader, &Place::default()).into_iter().collect();
        let Ok::<Vec<_>, _>(mut records) = records else { return Ok(None) };
        for record in &mut records {
            edit(record)?;
            schema.observe(record)?;
        }
        records.retain(Record::is_labelled);
        Ok(Some(Rewrite::new(row.id, String::new(), &records, schema)))
    }

    pub(crate) fn stored_reader(&self) -> StoredReader {
        StoredReader::new(&self.read_options(), &Notes::default())
    }

    /// Writes `change`, with its `action` and any new `guidelines`, and has the project follow it.
    fn commit(
        &self,
        store: &mut Store,
        project: &str,
        action: &Action,
        guidelines: Option<Guidelines>,
        change: NewChange,
    ) -> Result<Applied> {
        let memo = guidelines.as_ref().map(|guidelines| (GUIDELINES, json!(guidelines)));
        let applied = store.apply(project, NewChange { action: json!(action), memo, ..change })?;
        if applied.number.is_some() {
            let rename = if let Action::Rename { rename, .. } = action { Some(rename) } else { None };
            self.follow_change(store, project, action, guidelines, rename)?;
        }
        Ok(applied)
    }

    /// Brings the project up to date after `action` was done or undone. Its model goes through the `rename` at once.
    fn follow_change(
        &self,
        store: &Store,
        name: &str,
        action: &Action,
        guidelines: Option<Guidelines>,
        rename: Option<&Rename>,
    ) -> Result<()> {
        if matches!(action, Action::Texts { .. }) {
            self.projects.update(name, |project| project.queue.forget_ranking());
            return Ok(());
        }
        let setup = self.read_setup(store, name)?;
        let inventory = self.catalog(store)?.inventory(name);
        let rules = setup.as_ref().unwrap_or(&self.sources.setup);
        // Until it is trained again, which may take a while, the model answers with the new names and rules.
        let served = self.trained_model(name).and_then(|served| {
            let model = served.model.as_ref()?;
            let renamed = rename.and_then(|rename| rename.apply_to_model(model).ok()?);
            let version = version_of((&served.version, &rules.version));
            let fills = rules.fills([].into_iter());
            ServedModel::with_rules(Some(renamed.unwrap_or_else(|| model.clone())), fills, version).ok()
        });
        self.projects.mark_changed_with(name, |project| {
            project.setup = setup;
            project.inventory = inventory;
            project.served = served.map(Arc::new);
            if let Some(guidelines) = guidelines {
                project.guidelines = guidelines.into();
            }
            if matches!(action, Action::Rename { .. }) {
                project.renamed_at = project.revision;
                project.assessment.forget();
            }
        });
        Ok(())
    }
}
