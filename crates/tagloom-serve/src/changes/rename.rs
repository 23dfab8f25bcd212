//! Renames, merges or deletes a layer or a label in all of a project's annotations.

use tagloom_corpus::store::{Applied, NewChange, Rewrite, Store};
use tagloom_corpus::{Word, list, quote, same_name, spelling_among};

use super::schema_of;
use crate::Service;
use crate::action::{Action, Removed};
use crate::guidelines::{Guidelines, checked_name};
use crate::http::{Failure, Result};
use crate::rename::Rename;

fn taken(name: &str) -> Failure {
    Failure::conflict(format!("{} exists already", quote(name)), "choose another name, or merge the two")
}

/// Makes the change that was `asked` for in `guidelines`, and returns it with the names as those spell them. Only if it
/// `may_merge` can the new name be in use.
pub(super) fn rename_in(
    guidelines: &mut Guidelines,
    asked: &Rename,
    may_merge: bool,
) -> Result<(Rename, Option<Removed>)> {
    let index = guidelines.find(&asked.layer)?;
    let layer = guidelines.layers[index].name.clone();
    let (label, (to, removed)) = match &asked.label {
        None => (None, rename_layer(guidelines, index, asked.to.as_deref(), may_merge)?),
        Some(label) => {
            let known = &guidelines.layers[index];
            let place = known.position(label).ok_or_else(|| {
                let fix = format!("its labels are {}", list(known.labels.iter().map(|label| &label.name)));
                Failure::not_found(format!("the layer {} has no label {}", quote(&layer), quote(label)), fix)
            })?;
            let label = known.labels[place].name.clone();
            (Some(label), rename_label(guidelines, index, place, asked.to.as_deref(), may_merge)?)
        }
    };
    if to.as_ref() == Some(label.as_ref().unwrap_or(&layer)) {
        return Err(Failure::bad_request("the new name is the old one", "give another"));
    }
    Ok((Rename { layer, label, to }, removed))
}

fn rename_label(
    guidelines: &mut Guidelines,
    index: usize,
    place: usize,
    to: Option<&str>,
    may_merge: bool,
) -> Result<(Option<Word>, Option<Removed>)> {
    let layer = &mut guidelines.layers[index];
    layer.declared = true;
    let mut label = layer.labels.remove(place);
    let Some(to) = to.map(|to| layer.checked_label(to)).transpose()? else {
        return Ok((None, Some(Removed::Label(place, label))));
    };
    match spelling_among(layer.labels.iter().map(|label| &label.name), &to).cloned() {
        Some(other) if may_merge => Ok((Some(other), Some(Removed::Label(place, label)))),
        Some(other) => Err(taken(&other)),
        None => {
            (label.name, label.declared) = (to.clone(), true);
            layer.labels.insert(place, label);
            Ok((Some(to), None))
        }
    }
}

fn rename_layer(
    guidelines: &mut Guidelines,
    index: usize,
    to: Option<&str>,
    may_merge: bool,
) -> Result<(Option<Word>, Option<Removed>)> {
    let mut layer = guidelines.layers.remove(index);
    let Some(to) = to.map(checked_name).transpose()? else {
        return Ok((None, Some(Removed::Layer(index, layer))));
    };
    let Some(other) = guidelines.position(&to) else {
        (layer.name, layer.declared) = (to.clone(), true);
        guidelines.layers.insert(index, layer);
        return Ok((Some(to), None));
    };
    let other = &mut guidelines.layers[other];
    if !may_merge {
        return Err(taken(&other.name));
    }
    if other.kind != layer.kind {
        let cause = format!(
            "{} is a {} layer, and {} a {} layer",
            quote(&layer.name),
            layer.kind,
            quote(&other.name),
            other.kind
        );
        return Err(Failure::conflict(cause, "merge only layers of one kind"));
    }
    other.multi_label |= layer.multi_label;
    for label in &layer.labels {
        if other.labels.iter().all(|known| known.name != label.name) {
            other.insert(usize::MAX, label.clone());
        }
    }
    Ok((Some(other.name.clone()), Some(Removed::Layer(index, layer))))
}

impl Service {
    /// Every annotation of the project that `rename` alters, as it will be. `guidelines` have the new names.
    pub(super) fn renamed_annotations(
        &self,
        store: &Store,
        project: &str,
        rename: &Rename,
        guidelines: &Guidelines,
    ) -> Result<Vec<Rewrite>> {
        let catalog = self.catalog(store)?;
        let reader = self.stored_reader();
        let mut schema = schema_of(guidelines);
        let mut rewrites = Vec::new();
        for row in catalog.rows_of(project) {
            let mut layers = row.parts.iter().filter_map(|part| part.layer(&rename.layer));
            if layers.any(|layer| rename.label.as_ref().is_none_or(|label| layer.has(label))) {
                let number = row.stored.number;
                rewrites.extend(
                    self.rewritten(
                        store,
                        number,
                        (&reader, &mut schema),
                        |record| Ok(rename.apply(record)?),
                    )?,
                );
            }
        }
        Ok(rewrites)
    }

    /// Fails if the model that the project starts from could not follow `rename`.
    fn check_first_model(&self, project: &str, rename: &Rename) -> Result<()> {
        let first = self.setup(project).adapt(self.first_models())?;
        let Some(served) = first.answering() else { return Ok(()) };
        let Some(model) = &served.model else { return Ok(()) };
        let mut fixed = model.layers().chain(served.inputs().map(Word::as_str));
        if rename.label.is_none() && fixed.any(|layer| same_name(layer, &rename.layer)) {
            let cause = format!(
                "the layer {} belongs to the model that the server started from",
                quote(&rename.layer)
            );
            return Err(Failure::conflict(
                cause,
                "change its labels instead, or start the server without that model",
            ));
        }
        rename.apply_to_model(model).map(drop)
    }

    pub(crate) fn rename(
        &self,
        project: &str,
        annotator: &str,
        asked: &Rename,
        may_merge: bool,
    ) -> Result<Applied> {
        let mut store = self.store_of(project)?;
        let mut guidelines = self.guidelines(project);
        let (rename, removed) = rename_in(&mut guidelines, asked, may_merge)?;
        self.check_first_model(project, &rename)?;
        let rewrites = self.renamed_annotations(&store, project, &rename, &guidelines)?;
        let change = NewChange { annotator, rewrites, ..NewChange::default() };
        self.commit(&mut store, project, &Action::Rename { rename, removed }, Some(guidelines), change)
    }
}
