//! Tagging.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};
use tagloom_corpus::{Notes, list, quote};

use super::{EXAMPLE, as_json, over_limit, parse_number, read_sentences, reply_with_warnings};
use crate::Service;
use crate::http::{Call, Failure, Result};
use crate::served::ServedModel;

/// The most tokens that one request may have tagged. Each sequence of `n_best` counts them again.
const MAX_TOKENS: usize = 500_000;

/// The model to tag with. If the request names no project and `default` has no model, but exactly one other project
/// has, that one is used.
fn model_for(service: &Service, call: &Call) -> Result<Arc<ServedModel>> {
    if let Some(served) = service.model(call.project()) {
        return Ok(served);
    }
    let names = service.projects.names().into_iter();
    let trained = Vec::from_iter(names.filter_map(|name| Some((service.model(&name)?, name))));
    match &trained[..] {
        [(only, _)] if call.project.is_none() => Ok(only.clone()),
        _ => {
            let others = list(trained.iter().map(|(_, name)| name));
            let cause = format!("the project {} has no model yet", quote(call.project()));
            let fix = format!(
                "add annotations, or start the path with /projects/NAME; the projects with a model are {others}"
            );
            Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, cause, fix))
        }
    }
}

/// `POST /v1/tag`
pub(crate) fn tag(service: &Arc<Service>, call: &Call) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct TagBody {
        sentences: Vec<Value>,
        #[serde(default)]
        keep_known: bool,
        n_best: Option<usize>,
    }
    let TagBody { sentences, keep_known, n_best } = call.json(EXAMPLE)?;
    call.no_query()?;
    let n_best = parse_number("n_best", n_best.map(|count| count.to_string()), 0, 0..=1000)? as usize;
    let served = model_for(service, call)?;
    let notes = Notes::default();
    let mut records = read_sentences(sentences, &served.options, &notes)?;
    if records.iter().map(|record| record.tokens.len() * (1 + n_best)).sum::<usize>() > MAX_TOKENS {
        return Err(over_limit("tokens", MAX_TOKENS / (1 + n_best)));
    }
    served.tag_with(&mut records, keep_known, n_best, &notes)?;
    service.count_answers(call.project(), &served, &records);
    // `json!` would copy the sentences, so they are moved in afterwards.
    let mut answer = json!({"sentences": [], "model_version": served.version});
    answer["sentences"] = as_json(&records, Some(&served))?.into();
    reply_with_warnings(answer, &notes)
}
