//! Helpers for the JSON values of settings and plans.

use serde::Deserialize;
use serde_json::Value;

/// Whether a setting says anything: it is neither null nor an empty list or table.
pub(crate) fn is_set(value: &Value) -> bool {
    !["null", "[]", "{}"].contains(&value.to_string().as_str())
}

/// A value as text, without the quotes of a string.
pub(crate) fn unquoted(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Deserialises a list, for which a single item may stand: `sizes = 100` means `sizes = [100]`.
pub(crate) fn one_or_many<'de, D, T>(input: D) -> Result<Vec<T>, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::de::DeserializeOwned,
{
    let items = match Value::deserialize(input)? {
        Value::Array(items) => items,
        item => vec![item],
    };
    items.into_iter().map(|item| serde_json::from_value(item).map_err(serde::de::Error::custom)).collect()
}
