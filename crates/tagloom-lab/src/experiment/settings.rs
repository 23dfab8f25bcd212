//! Training settings as a plan holds them: by key, and not yet checked.

use serde_json::{Map, Value};

use crate::json::unquoted;

/// Settings as a `--config` file has them.
pub(super) type SettingsMap = Map<String, Value>;

/// The key of the setting that a plan's `shares` give: the share of sentences whose token labels are read.
pub(super) const SHARE_KEY: &str = "token-labels";

/// Merges `maps`, of which later ones override earlier ones. Keys get the spelling of the flags.
pub(super) fn merged<'a>(maps: impl IntoIterator<Item = &'a SettingsMap>) -> SettingsMap {
    maps.into_iter().flatten().map(|(key, value)| (key.replace('_', "-"), value.clone())).collect()
}

/// The settings on one line, as in `hidden 256, depth 2`.
pub(super) fn describe(settings: &SettingsMap) -> String {
    settings.iter().map(|(key, value)| format!("{key} {}", unquoted(value))).collect::<Vec<_>>().join(", ")
}
