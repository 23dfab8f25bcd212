//! The values of settings as users give them, and the types that they resolve to.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;
use tagloom_corpus::{list, printable, quote};

use crate::{Error, Result};

/// The value of a setting, whether it came from a method, a flag, TOML or Python.
#[derive(Debug, Clone, PartialEq)]
#[expect(missing_docs, reason = "each holds a value of the `SettingKind` with its name")]
pub enum SettingValue {
    Switch(bool),
    Integer(u64),
    Real(f64),
    /// Also holds a choice or an encoder.
    Name(String),
    Names(Vec<String>),
    /// Also holds a single file.
    Files(Vec<PathBuf>),
    Table(IndexMap<String, SettingValue>),
}

/// What form the value of a setting has.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SettingKind {
    /// On or off.
    Switch,
    /// A whole number, from 0.
    Integer,
    /// Any number.
    Real,
    /// One name.
    Name,
    /// One of a fixed set of names, in any letter case.
    Choice {
        /// What messages call one of them.
        noun: &'static str,
        /// The names.
        names: &'static [&'static str],
    },
    /// The name of an encoder, which may be a folder.
    Encoder,
    /// A list of names.
    Names,
    /// One path.
    File,
    /// A list of paths.
    Files,
    /// A value of this kind for each of any number of names.
    Table(&'static SettingKind),
}

/// Where `name` is among the `names` of a choice. Letter case does not matter, and `_` may stand for `-`.
pub(super) fn find_choice(noun: &str, names: &[&str], name: &str) -> Result<usize> {
    let wanted = name.trim().replace('_', "-");
    names.iter().position(|known| known.eq_ignore_ascii_case(&wanted)).ok_or_else(|| {
        Error::new(format!("{} is not a {noun}", quote(name)), format!("choose one of {}", list(names)))
    })
}

impl SettingKind {
    /// The value that `json` stands for; `None` if it is not of this kind.
    pub(super) fn read(self, json: &Value) -> Option<SettingValue> {
        let strings = || json.as_array()?.iter().map(Value::as_str).collect::<Option<Vec<_>>>();
        Some(match self {
            Self::Switch => SettingValue::Switch(json.as_bool()?),
            Self::Integer => SettingValue::Integer(json.as_u64()?),
            Self::Real => SettingValue::Real(json.as_f64()?),
            // A class may be a number or a truth value, which TOML lets people write without quotes.
            Self::Name if json.is_number() || json.is_boolean() => SettingValue::Name(json.to_string()),
            Self::Name | Self::Choice { .. } | Self::Encoder => json.as_str()?.into(),
            Self::Names => SettingValue::names(strings()?),
            Self::File => SettingValue::files([json.as_str()?]),
            Self::Files => SettingValue::files(strings()?),
            Self::Table(Self::Name) if !json.is_object() => {
                // Pairs of names may also be written as on the command line: "label=cue", or a list of such.
                let texts = strings().or_else(|| Some(vec![json.as_str()?]))?;
                let entry =
                    |text: &str| text.split_once('=').map(|(key, name)| (key.trim().into(), name.into()));
                SettingValue::Table(texts.into_iter().map(entry).collect::<Option<_>>()?)
            }
            Self::Table(kind) => {
                let entry = |(key, json): (&String, &Value)| Some((key.clone(), kind.read(json)?));
                SettingValue::Table(json.as_object()?.iter().map(entry).collect::<Option<_>>()?)
            }
        })
    }

    /// What a message says that a value of this kind should be.
    pub(super) fn expectation(self) -> &'static str {
        match self {
            Self::Switch => "true or false",
            Self::Integer => "a whole number",
            Self::Real => "a number",
            Self::Name | Self::Choice { .. } | Self::Encoder => "a name in quotes",
            Self::Names => "a list of names, as in [\"pos\", \"ner\"]",
            Self::File => "a path in quotes",
            Self::Files => "a list of paths, as in [\"places.tsv\"]",
            Self::Table(Self::Names) => "a list of types for each name, as in { ner = [\"PER\", \"LOC\"] }",
            Self::Table(Self::Real) => "a number for each name, as in { word = 0.1 }",
            Self::Table(_) => "a name for each sentence layer, as in { label = \"cue\" }",
        }
    }
}

impl SettingValue {
    /// A list of names.
    pub fn names(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::Names(names.into_iter().map(|name| name.as_ref().trim().into()).collect())
    }

    /// A list of paths.
    pub fn files(files: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self::Files(files.into_iter().map(Into::into).collect())
    }

    /// A table with one entry.
    pub fn entry(key: &str, value: Self) -> Self {
        Self::Table(IndexMap::from([(key.trim().into(), value)]))
    }

    /// An empty list or table says as little as no value at all.
    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::Names(names) => names.is_empty(),
            Self::Files(files) => files.is_empty(),
            Self::Table(entries) => entries.is_empty(),
            _ => false,
        }
    }

    /// This value in place of `earlier`. Tables are merged, so that each entry is replaced by itself.
    pub(super) fn over(self, earlier: Option<&Self>) -> Self {
        match (earlier, self) {
            (Some(Self::Table(earlier)), Self::Table(later)) => {
                // The later entries stay last, so that they also win over another spelling of their key.
                let mut entries = earlier.clone();
                entries.retain(|key, _| !later.contains_key(key));
                entries.extend(later);
                Self::Table(entries)
            }
            (_, later) => later,
        }
    }
}

impl std::fmt::Display for SettingValue {
    /// As it is written after a flag.
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = match self {
            Self::Switch(is_on) => vec![is_on.to_string()],
            Self::Integer(number) => vec![number.to_string()],
            Self::Real(number) => vec![number.to_string()],
            Self::Name(name) => vec![name.clone()],
            Self::Names(names) => names.clone(),
            Self::Files(files) => files.iter().map(|file| file.display().to_string()).collect(),
            Self::Table(entries) => entries.iter().map(|(key, value)| format!("{key}={value}")).collect(),
        };
        out.write_str(&printable(&parts.join(",")))
    }
}

impl From<u64> for SettingValue {
    fn from(number: u64) -> Self {
        Self::Integer(number)
    }
}

impl From<f64> for SettingValue {
    fn from(number: f64) -> Self {
        Self::Real(number)
    }
}

impl From<&str> for SettingValue {
    fn from(name: &str) -> Self {
        Self::Name(name.trim().into())
    }
}

/// A type that a field of [`super::Config`] can have. A model records the field as it is serialised.
pub(super) trait SettingType: Default + Serialize {
    const KIND: SettingKind;

    /// `None` if `value` is not of its kind.
    fn from_value(value: &SettingValue) -> Option<Self>;

    /// Fails unless `value` is one of the type's values, for types that have fewer than their kind does.
    fn check(_value: &SettingValue) -> Result<()> {
        Ok(())
    }
}

macro_rules! setting_types {
    ($($type:ty: $kind:ident, $variant:ident($value:ident) => $typed:expr;)*) => {$(
        impl SettingType for $type {
            const KIND: SettingKind = SettingKind::$kind;

            fn from_value(value: &SettingValue) -> Option<Self> {
                let SettingValue::$variant($value) = value else { return None };
                Some($typed)
            }
        }
    )*};
}

setting_types! {
    bool: Switch, Switch(is_on) => *is_on;
    u64: Integer, Integer(number) => *number;
    usize: Integer, Integer(number) => usize::try_from(*number).unwrap_or(usize::MAX);
    f64: Real, Real(number) => *number;
    String: Name, Name(name) => name.clone();
    Vec<String>: Names, Names(names) => names.clone();
    PathBuf: File, Files(files) => files.first()?.clone();
    Vec<PathBuf>: Files, Files(files) => files.clone();
}

/// A setting without a default.
impl<T: SettingType> SettingType for Option<T> {
    const KIND: SettingKind = T::KIND;

    fn from_value(value: &SettingValue) -> Option<Self> {
        T::from_value(value).map(Some)
    }

    fn check(value: &SettingValue) -> Result<()> {
        T::check(value)
    }
}

impl<T: SettingType> SettingType for IndexMap<String, T> {
    const KIND: SettingKind = SettingKind::Table(&T::KIND);

    fn from_value(value: &SettingValue) -> Option<Self> {
        let SettingValue::Table(entries) = value else { return None };
        entries.iter().map(|(key, value)| Some((key.clone(), T::from_value(value)?))).collect()
    }
}
