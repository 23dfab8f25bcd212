//! Classes that a file has as a plain member or column, as in `{"text": "…", "topic": "sport"}`. Such members
//! pass through, until something is to be learnt from them or scored by them.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::names::{is_class_name, is_span_list_name};
use super::signature;
use super::unread::is_unread;
use crate::comments::is_metadata;
use crate::{ReadOptions, Record, Result, Word, clean, same_name};

pub(super) fn as_class(value: &Value) -> Option<Word> {
    let class = match value {
        Value::String(text) => clean(text),
        Value::Number(number) => number.to_string().trim_end_matches(".0").into(),
        Value::Bool(truth) => truth.to_string().into(),
        _ => return None,
    };
    Some(class).filter(|class| !class.is_empty() && class != "_")
}

/// A list of keywords, such as `tags`, is no sign of spans.
fn is_span_like(key: &str, value: &Value, options: &ReadOptions) -> bool {
    (!value[0].is_string() || is_span_list_name(key)) && is_unread(key, value, options)
}

/// The members with a name such as `label`, or else the only one whose values repeat as classes do.
pub(super) fn likely_members(records: &[Record]) -> Vec<Word> {
    let mut values: IndexMap<&str, HashSet<Word>> = IndexMap::new();
    for (key, value) in records.iter().flat_map(|record| &record.extra) {
        if let Some(class) = as_class(value) {
            values.entry(key).or_default().insert(class);
        }
    }
    if values.keys().any(|key| is_class_name(key)) {
        return values.into_keys().filter(|key| is_class_name(key)).map(Word::from).collect();
    }
    let is_alone = values.len() == 1;
    values.retain(|key, classes| {
        !is_metadata(key) && classes.len() > 1 && (is_alone || 2 * classes.len() <= records.len())
    });
    values.first().filter(|_| values.len() == 1).map(|(key, _)| Word::from(*key)).into_iter().collect()
}

fn have_several_annotators(records: &[Record]) -> bool {
    let mut names = records.iter().filter_map(signature);
    names.next().is_some_and(|first| names.any(|name| name != first))
}

/// Makes sentence layers of the members that `options` name. If no record has any label, the members that look like
/// classes are taken too: where the options seek classes, and among several annotators, whose classes must be merged.
pub(crate) fn promote_classes(records: &mut [Record], options: &ReadOptions) -> Result<()> {
    let is_unlabelled = |record: &Record| record.labels.is_empty() && record.layers.is_empty();
    // A file whose spans could not be read must not be learnt as one of classes instead.
    let has_unread =
        |record: &Record| record.extra.iter().any(|(key, value)| is_span_like(key, value, options));
    let seeks = (options.seeks_classes || have_several_annotators(records))
        && records.iter().all(|record| is_unlabelled(record) && !has_unread(record));
    let likely = if seeks { likely_members(records) } else { Vec::new() };
    for name in options.wanted.iter().chain(&likely) {
        for record in
            records.iter_mut().filter(|record| record.label(name).is_none() && record.layer(name).is_none())
        {
            let found = record.extra.iter().find(|(key, _)| same_name(key, name));
            let Some((key, class)) = found.and_then(|(key, value)| Some((key.clone(), as_class(value)?)))
            else {
                continue;
            };
            record.extra.shift_remove(&key);
            let class = options.label_of(name, &class, || record.place().clone())?;
            let class = class.map(|class| options.map.get(&key, &class).cloned().unwrap_or(class));
            record.labels.extend(class.filter(|class| !class.is_empty()).map(|class| (clean(&key), class)));
        }
    }
    Ok(())
}
