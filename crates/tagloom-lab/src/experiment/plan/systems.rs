//! The systems that a plan compares, and the settings that each is run with.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;
use tagloom::{Coupling, Result, Settings};
use tagloom_corpus::quote;

use crate::error::error;
use crate::experiment::settings::{SettingsMap, merged};

/// The settings that set each system apart, by the system's name.
pub(super) type Systems = IndexMap<String, SettingsMap>;

/// The systems to compare: each encoder under each coupling, and then the `named` ones.
pub(super) fn systems(encoders: &[String], couplings: &[String], named: &Systems) -> Result<Systems> {
    // `None` leaves the setting at its default.
    let or_default = |names: Vec<String>| {
        if names.is_empty() { vec![None] } else { names.into_iter().map(Some).collect() }
    };
    let couplings = couplings.iter().map(|name| Ok(name.parse::<Coupling>()?.to_string()));
    let couplings = or_default(couplings.collect::<Result<_>>()?);
    let mut systems = Systems::new();
    for encoder in or_default(encoders.iter().map(|name| normalise_encoder(name.trim())).collect()) {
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

/// The built-in names of encoders are written in lower case. Repositories and folders keep their case.
fn normalise_encoder(encoder: &str) -> String {
    let built_in = ["sparse", "bilstm", "small", "base", "multilingual"];
    let is_built_in = built_in.iter().any(|name| name.eq_ignore_ascii_case(encoder));
    if is_built_in { encoder.to_lowercase() } else { encoder.into() }
}

/// Whether the encoder of `settings` has the setting with this `key`. The encoder of an initial model is not known
/// here, so it is taken to have them all.
fn encoder_accepts(settings: &SettingsMap, key: &str) -> bool {
    let name = |key: &str| settings.get(key).and_then(Value::as_str);
    match (name("encoder"), name("preset")) {
        (Some(encoder), _) => Settings::new().encoder(encoder).suits(key),
        (None, _) if settings.contains_key("init") => true,
        (None, Some(preset)) => Settings::new().preset(preset).suits(key),
        (None, None) => Settings::new().suits(key),
    }
}

/// A system with one of the search's candidates.
pub(super) struct Variant<'a> {
    pub(super) system: &'a str,
    /// Those of `settings` that the search chose.
    pub(super) searched: SettingsMap,
    pub(super) settings: SettingsMap,
}

/// Each system with each of the `candidates` that makes a difference to it, on top of the `common` settings.
pub(super) fn variants<'a>(
    systems: &'a Systems,
    common: &SettingsMap,
    candidates: &[SettingsMap],
) -> Vec<Variant<'a>> {
    let any_system_accepts = |key: &str| {
        systems.values().any(|system_settings| {
            candidates
                .iter()
                .any(|candidate| encoder_accepts(&merged([common, candidate, system_settings]), key))
        })
    };
    let mut variants = Vec::new();
    for (system, system_settings) in systems {
        let mut seen = HashSet::new();
        for candidate in candidates {
            // A shared setting that is meant for another system's encoder is dropped, as `hidden` is for a sparse
            // system beside a BiLSTM. One that no system accepts is kept, so that the check of settings refuses it.
            let all = merged([common, candidate, system_settings]);
            let mut settings = all.clone();
            settings.retain(|key, _| {
                encoder_accepts(&all, key) || system_settings.contains_key(key) || !any_system_accepts(key)
            });
            let mut searched = merged([candidate]);
            searched.retain(|key, _| settings.contains_key(key) && !system_settings.contains_key(key));
            if seen.insert(searched.clone()) {
                variants.push(Variant { system, searched, settings });
            }
        }
    }
    variants
}
