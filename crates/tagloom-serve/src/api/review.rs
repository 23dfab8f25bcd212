//! The texts that need a decision, and the share that goes to two annotators.

use std::sync::Arc;

use axum::response::Response;
use serde::Deserialize;
use serde_json::json;

use super::{ok, parse_choice, parse_page};
use crate::Service;
use crate::catalog::State;
use crate::http::{Call, Failure, Result};
use crate::second_opinions::{OVERLAP, awaiting_second, overlap};
use crate::texts::Filter;

/// `GET /v1/review`
pub(crate) fn queue(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let [kind, skip, count] = call.query(["kind", "skip", "n"])?;
    let wants_mistakes = parse_choice("kind", kind, &[("disagreements", false), ("mistakes", true)])?;
    let page = parse_page(skip, count)?;
    let project = call.project();
    let store = service.store_of(project)?;
    let audit = service.suspects(project);
    let catalog = service.catalog(&store)?;
    let texts = catalog.texts(project);

    let mut disputed = Vec::from_iter(texts.iter().filter(|text| text.state() == State::Disputed));
    disputed.sort_by_cached_key(|text| text.recency());
    let mut doubted = Vec::new();
    if let Some(suspects) = &audit.result {
        let found =
            suspects.all.iter().filter_map(|suspect| Some((texts.get(suspect.text)?, Some(suspect.doubt))));
        doubted.extend(found.filter(|(text, _)| suspects.applies_to(*text)));
    }
    let all = disputed.iter().map(|text| (*text, None)).chain(doubted.iter().copied());
    let wanted = all.filter(|(_, doubt)| wants_mistakes.is_none_or(|wants| wants == doubt.is_some()));
    let mut listed = Vec::new();
    for (text, doubt) in wanted.skip(page.start).take(page.len()) {
        let mut item = json!(service.listed(&store, text, &Filter::default())?);
        item["doubt"] = json!(doubt);
        listed.push(item);
    }
    let mut audit_json = json!(audit);
    audit_json["has_result"] = audit.result.is_some().into();
    ok(json!({
        "texts": listed,
        "disagreements": disputed.len(),
        "mistakes": doubted.len(),
        "audit": audit_json,
        "overlap": overlap(&store, project)?,
        "awaiting_second": awaiting_second(&store, project, &texts)?.len(),
    }))
}

/// `POST /v1/settings`
pub(crate) fn set(service: &Arc<Service>, call: &Call) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct SettingsBody {
        overlap: f64,
    }
    let SettingsBody { overlap } = call.json(r#"{"overlap": 0.1}"#)?;
    call.no_query()?;
    if !(0.0..=1.0).contains(&overlap) {
        return Err(Failure::bad_request(format!("`overlap` is {overlap}"), "give a share from 0 to 1"));
    }
    service.store_of(call.project())?.set_memo(call.project(), OVERLAP, &json!(overlap))?;
    ok(json!({"overlap": overlap}))
}
