//! A flag for each training setting, made from the library's table of them.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser, ValueParser};
use clap::{Arg, ArgAction, ArgMatches, Command};
use tagloom::Settings;
use tagloom::internal::{SETTINGS, Setting, SettingKind, SettingValue};

use crate::reading::{assignment, name, pair};

/// The settings that were given as flags. `tagloom distil`, which is `FOR_DISTIL`, lacks some of them.
pub struct SettingFlags<const FOR_DISTIL: bool>(Vec<(&'static str, SettingValue)>);

impl<const FOR_DISTIL: bool> SettingFlags<FOR_DISTIL> {
    fn offered() -> impl Iterator<Item = &'static Setting> {
        SETTINGS.iter().filter(|setting| setting.is_for_distil || !FOR_DISTIL)
    }

    /// The name of the first flag that was given.
    pub fn first(&self) -> Option<&str> {
        self.0.first().map(|(key, _)| *key)
    }

    /// `settings`, overridden by the flags.
    pub fn apply(&self, settings: Settings) -> Settings {
        self.0.iter().fold(settings, |settings, (key, value)| settings.with(key, value.clone()))
    }
}

fn flag(setting: &'static Setting) -> Arg {
    let key = setting.key.as_str();
    let flag =
        Arg::new(key).long(key).aliases(setting.alias).help(setting.help()).help_heading(setting.heading());
    let one = flag.clone().value_name(setting.placeholder);
    let repeated = one.clone().action(ArgAction::Append);
    match setting.kind {
        SettingKind::Switch => flag.action(ArgAction::SetTrue),
        SettingKind::Integer => one.value_parser(
            RangedU64ValueParser::<u64>::new().range(setting.least()..).map(SettingValue::Integer),
        ),
        SettingKind::Real => one.value_parser(|text: &str| text.parse().map(SettingValue::Real)),
        SettingKind::Name | SettingKind::Encoder => {
            one.value_parser(|text: &str| name(text).map(SettingValue::Name))
        }
        SettingKind::Choice { names, .. } => {
            one.ignore_case(true).value_parser(PossibleValuesParser::new(names).map(SettingValue::Name))
        }
        SettingKind::Names => repeated.value_delimiter(',').value_parser(name),
        SettingKind::File => one.value_parser(ValueParser::path_buf()),
        SettingKind::Files => repeated.value_parser(ValueParser::path_buf()),
        SettingKind::Table(SettingKind::Names) => repeated.value_parser(|text: &str| {
            assignment(text).map(|(key, names)| SettingValue::entry(&key, SettingValue::Names(names)))
        }),
        SettingKind::Table(SettingKind::Real) => repeated.value_delimiter(',').value_parser(weight),
        SettingKind::Table(_) => repeated.value_parser(|text: &str| {
            pair(text).map(|(key, name)| SettingValue::entry(&key, SettingValue::Name(name)))
        }),
    }
}

/// `NAME=NUMBER`
fn weight(text: &str) -> Result<SettingValue, &'static str> {
    let (name, weight) = pair(text).map_err(|_| "write a name, = and a number")?;
    Ok(SettingValue::entry(
        &name,
        SettingValue::Real(weight.parse().map_err(|_| "the weight is not a number")?),
    ))
}

/// What the flag of `setting` gave: nothing, one value, or for a table each of its entries.
fn values(setting: &Setting, matches: &ArgMatches) -> Vec<SettingValue> {
    let key = &setting.key;
    match setting.kind {
        SettingKind::Switch => Vec::from_iter(matches.get_flag(key).then_some(SettingValue::Switch(true))),
        SettingKind::Names => Vec::from_iter(matches.get_many::<String>(key).map(SettingValue::names)),
        SettingKind::File | SettingKind::Files => {
            Vec::from_iter(matches.get_many::<PathBuf>(key).map(SettingValue::files))
        }
        _ => matches.get_many::<SettingValue>(key).into_iter().flatten().cloned().collect(),
    }
}

impl<const FOR_DISTIL: bool> clap::Args for SettingFlags<FOR_DISTIL> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::offered().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const FOR_DISTIL: bool> clap::FromArgMatches for SettingFlags<FOR_DISTIL> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |setting: &'static Setting| {
            values(setting, matches).into_iter().map(|value| (setting.key.as_str(), value))
        };
        Ok(Self(Self::offered().flat_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.extend(Self::from_arg_matches(matches)?.0);
        Ok(())
    }
}
