//! Renaming, labelling a phrase everywhere, and undoing those and uploads.

use std::collections::HashSet;
use std::sync::Arc;

use axum::response::Response;
use serde::Deserialize;
use serde_json::json;
use tagloom_corpus::Word;

use super::{number_in_path, ok};
use crate::Service;
use crate::action::Phrase;
use crate::changes::PhraseRequest;
use crate::http::{Call, Failure, Result};
use crate::rename::Rename;

/// `GET /v1/changes`
pub(crate) fn list(service: &Arc<Service>, call: &Call) -> Result<Response> {
    call.no_query()?;
    ok(json!({"changes": service.store()?.changes(call.project())?}))
}

/// `DELETE /v1/changes/{number}`
pub(crate) fn undo(service: &Arc<Service>, call: &Call) -> Result<Response> {
    ok(service.undo(call.project(), number_in_path(call)?)?)
}

/// `POST /v1/renames`
pub(crate) fn rename(service: &Arc<Service>, call: &Call) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct RenameBody {
        layer: Word,
        label: Option<Word>,
        to: Option<Word>,
        #[serde(default)]
        merge: bool,
        #[serde(default)]
        delete: bool,
        #[serde(default)]
        annotator: String,
    }
    let RenameBody { layer, label, to, merge, delete, annotator } =
        call.json(r#"{"layer": "ner", "label": "PER", "to": "PERSON"}"#)?;
    call.no_query()?;
    if delete == to.is_some() {
        return Err(Failure::bad_request(
            "the body must have either `to` or `delete`",
            r#"give a new name, or "delete": true"#,
        ));
    }
    let applied = service.rename(call.project(), &annotator, &Rename { layer, label, to }, merge)?;
    ok(json!({"change": applied.number, "annotations": applied.annotations}))
}

/// `POST /v1/phrases`
pub(crate) fn label_phrase(service: &Arc<Service>, call: &Call) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct PhraseBody {
        phrase: String,
        layer: Word,
        label: Word,
        #[serde(default)]
        ignore_case: bool,
        #[serde(default)]
        replace: bool,
        suggest: Option<bool>,
        #[serde(default)]
        except: HashSet<String>,
        #[serde(default)]
        apply: bool,
        #[serde(default)]
        annotator: String,
    }
    let PhraseBody { phrase, layer, label, ignore_case, replace, suggest, except, apply, annotator } =
        call.json(r#"{"phrase": "Port Ember", "layer": "ner", "label": "LOC"}"#)?;
    call.no_query()?;
    let phrase = Phrase { phrase, layer, label, ignore_case, suggest: suggest.unwrap_or(true) };
    ok(service.label_phrase(
        call.project(),
        PhraseRequest { phrase, replace, except, is_preview: !apply, annotator },
    )?)
}
