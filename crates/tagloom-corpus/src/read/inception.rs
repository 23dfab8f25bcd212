//! INCEpTION's project exports, which have each annotator's version of a document at `annotation/DOCUMENT/ANNOTATOR.*`
//! and the curated one under `curation`. The version is a file, or a zip with the file and its type system.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::UNANNOTATED;
use crate::input::{InputFile, Stream};
use crate::{Record, Word};

/// Whose version of which document a file is.
#[derive(Clone)]
pub(super) struct Version {
    annotator: Word,
    document: Word,
    is_curated: bool,
    /// `NEW`, `IN_PROGRESS`, `FINISHED` or `IGNORE`; empty if the project does not say.
    state: Word,
}

/// The projects among some files.
pub(super) struct Projects {
    /// For each project's folder, the state of each document and annotator.
    states: HashMap<PathBuf, HashMap<[Word; 2], Word>>,
}

/// The states are a help, so a project whose settings cannot be read does without them.
fn states_in(settings: &InputFile) -> Option<HashMap<[Word; 2], Word>> {
    let settings: Value =
        serde_json::from_str(&Stream::new(settings.open().ok()?, None).ok()?.read_whole().ok()?).ok()?;
    let state = |version: &Value| {
        let text = |key: &str| version[key].as_str().map(Word::from);
        Some(([text("name")?, text("user")?], text("state")?))
    };
    Some(settings["annotation_documents"].as_array()?.iter().filter_map(state).collect())
}

impl Projects {
    pub(super) fn among(files: &[InputFile]) -> Self {
        let is_settings =
            |file: &&InputFile| file.name().starts_with("exportedproject") && file.name().ends_with(".json");
        let project = |file: &InputFile| (file.path.with_file_name(""), states_in(file).unwrap_or_default());
        Self { states: files.iter().filter(is_settings).map(project).collect() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.states.is_empty()
    }

    /// Whether `file` is in a project's folder, where all but the versions are sources, logs and INCEpTION's own copies.
    pub(super) fn contain(&self, file: &InputFile) -> bool {
        !self.is_empty() && file.path.ancestors().any(|folder| self.states.contains_key(folder))
    }

    pub(super) fn version_of(&self, file: &InputFile) -> Option<Version> {
        let [document, kind, project] = [1, 2, 3].map(|levels| file.path.ancestors().nth(levels));
        let name = |path: &Path| Some(Word::from(path.file_name()?.to_string_lossy()));
        let kind = name(kind?).filter(|kind| kind == "annotation" || kind == "curation")?;
        let states = self.states.get(project?);
        // A part of an export, without its settings, is known by its zips.
        if states.is_none() && !file.name().ends_with(".zip") {
            return None;
        }
        let (document, annotator) = (name(document?)?, Word::from(file.path.file_stem()?.to_string_lossy()));
        let state = states.and_then(|states| states.get(&[document.clone(), annotator.clone()]));
        Some(Version {
            annotator,
            document,
            is_curated: kind == "curation",
            state: state.cloned().unwrap_or_default(),
        })
    }
}

impl Version {
    /// Says whose labels a `record` of the version has, and whether they are gold.
    pub(super) fn mark(&self, record: &mut Record) {
        record.extra.entry("document_id").or_insert_with(|| self.document.as_str().into());
        let has_labels =
            !record.labels.is_empty() || record.layers.values().any(|layer| !record.spans(layer).is_empty());
        let is_whole_document = record.origin.tool.is_some();
        let tool = record.origin.tool.get_or_insert_default();
        tool.set_annotator(self.annotator.clone());
        tool.is_ground_truth = self.is_curated;
        tool.is_submitted = self.state == "FINISHED" || !is_whole_document;
        tool.set_aside = match self.state.as_str() {
            _ if self.is_curated => None,
            "IGNORE" => Some("a document that is locked for its annotator is left out"),
            // Opening a document is enough to put it in progress.
            "NEW" | "IN_PROGRESS" | "INPROGRESS" if is_whole_document && !has_labels => Some(UNANNOTATED),
            _ => None,
        };
    }
}
