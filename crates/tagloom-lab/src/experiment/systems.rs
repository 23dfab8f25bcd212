//! The systems that a plan compares, and the settings that each is run with.

use std::collections::HashSet;
use std::path::Path;

use indexmap::IndexMap;
use serde_json::Value;
use tagloom::{Coupling, Result, Settings};
use tagloom_corpus::quote;

use super::run::{FILE_SETTINGS, Table};
use crate::error;

/// Each system's own settings, by its name.
pub(super) type Systems = IndexMap<String, Table>;

/// Each encoder under each coupling, and then the `named` ones.
pub(super) fn systems(encoders: &[String], couplings: &[String], named: &Systems) -> Result<Systems> {
    let or_default = |names: Vec<String>| {
        if names.is_empty() { vec![None] } else { names.into_iter().map(Some).collect() }
    };
    let couplings = couplings.iter().map(|name| Ok(name.parse::<Coupling>()?.to_string()));
    let couplings = or_default(couplings.collect::<Result<_>>()?);
    let mut systems = Systems::new();
    for encoder in or_default(encoders.iter().map(|name| spelling(name.trim())).collect()) {
        for coupling in &couplings {
            let name = match (&encoder, coupling) {
                (Some(encoder), Some(coupling)) if encoders.len() > 1 => format!("{encoder} {coupling}"),
                (_, Some(name)) | (Some(name), None) => name.clone(),
                (None, None) if named.is_empty() => "tagloom".into(),
                (None, None) => continue,
            };
            let settings = [("encoder", &encoder), ("coupling", coupling)].into_iter();
            systems.insert(
                name,
                settings.filter_map(|(key, value)| Some((key.into(), value.clone()?.into()))).collect(),
            );
        }
    }
    for (name, settings) in named {
        if systems.insert(name.clone(), merged([settings])).is_some() {
            return Err(error(
                format!("two systems are called {}", quote(name)),
                "rename the one under [systems]",
            ));
        }
    }
    Ok(systems)
}

/// The names of repositories and folders keep their case.
fn spelling(encoder: &str) -> String {
    let is_ours = ["sparse", "bilstm", "small", "base", "multilingual"]
        .iter()
        .any(|own| own.eq_ignore_ascii_case(encoder));
    if is_ours { encoder.to_lowercase() } else { encoder.into() }
}

/// Later tables override earlier ones. Keys get the spelling of the flags.
pub(super) fn merged<'a>(tables: impl IntoIterator<Item = &'a Table>) -> Table {
    tables.into_iter().flatten().map(|(name, value)| (name.replace('_', "-"), value.clone())).collect()
}

/// Whether the encoder of `settings` has the setting with this key.
fn suits(settings: &Table, key: &str) -> bool {
    let encoder = settings.get("encoder").and_then(Value::as_str);
    (encoder.is_none() && settings.contains_key("init"))
        || Settings::suits(encoder, settings.contains_key("preset"), key)
}

/// A system with one of the search's settings.
pub(super) struct Variant<'a> {
    pub(super) system: &'a str,
    /// Those of `settings` that the search chose.
    pub(super) searched: Table,
    pub(super) settings: Table,
}

/// Each system with each of the `candidates` that makes a difference to it, on top of the `common` settings.
pub(super) fn variants<'a>(systems: &'a Systems, common: &Table, candidates: &[Table]) -> Vec<Variant<'a>> {
    let is_used = |key: &str| {
        systems
            .values()
            .any(|own| candidates.iter().any(|candidate| suits(&merged([common, candidate, own]), key)))
    };
    let mut variants = Vec::new();
    for (system, own) in systems {
        let mut seen = HashSet::new();
        for candidate in candidates {
            let (mut settings, mut searched) = (merged([common, candidate, own]), merged([candidate]));
            // Beside another encoder, one just has no use for that one's settings.
            let all = settings.clone();
            settings.retain(|name, _| suits(&all, name) || own.contains_key(name) || !is_used(name));
            searched.retain(|name, _| settings.contains_key(name) && !own.contains_key(name));
            if seen.insert(searched.clone()) {
                variants.push(Variant { system, searched, settings });
            }
        }
    }
    variants
}

/// Puts the paths of `settings` under `root`, and checks them all.
pub(super) fn checked(settings: &mut Table, root: &Path) -> Result<Settings> {
    for (name, fix) in [
        ("seed", "use `seeds`"),
        ("sample", "use `sizes`"),
        ("threads", "use --threads"),
        ("resume", "leave it out"),
    ] {
        if settings.contains_key(name) {
            return Err(error(format!("the experiment sets each run's `{name}`"), fix));
        }
    }
    for (_, value) in settings.iter_mut().filter(|(name, _)| FILE_SETTINGS.contains(&name.as_str())) {
        let paths = match value {
            Value::Array(paths) => paths.as_mut_slice(),
            path => std::slice::from_mut(path),
        };
        for path in paths {
            if let Value::String(text) = path {
                *text = root.join(&text).to_string_lossy().into();
            }
        }
    }
    if let Some(Value::String(encoder)) = settings.get_mut("encoder") {
        *encoder = Settings::encoder_under(encoder, root);
    }
    Settings::from_json(settings.clone().into())
}
