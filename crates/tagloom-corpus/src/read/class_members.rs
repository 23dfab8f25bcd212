//! Classes that a file has as a plain member or column, as in `{"text": "…", "topic": "sport"}`, or as a column of 0
//! and 1 for each. Such members pass through, until something is to be learnt from them or scored by them.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::names::{is_class_name, is_span_list_name};
use super::unread::is_unread;
use super::{DEFAULT_CLASS_LAYER, signature, table};
use crate::comments::is_metadata;
use crate::{ClassSet, Classes, Notes, ReadOptions, Record, Result, Word, clean, list, quote, same_name};

pub(super) fn as_class(value: &Value) -> Option<Word> {
    let class = match value {
        Value::String(text) => clean(text),
        Value::Number(number) => number.to_string().trim_end_matches(".0").into(),
        Value::Bool(truth) => truth.to_string().into(),
        _ => return None,
    };
    Some(class).filter(|class| !class.is_empty() && class != "_")
}

/// One class, or a list of them, which a cell may have as JSON or Python writes it.
fn as_classes(value: &Value) -> Option<Classes> {
    match value {
        Value::Array(classes) => classes.iter().map(as_class).collect::<Option<_>>().map(Classes::Several),
        Value::String(text) => classes_in_text(text),
        _ => as_class(value).map(Classes::One),
    }
}

/// The classes of a cell or a comment.
pub(crate) fn classes_in_text(text: &str) -> Option<Classes> {
    let set = table::literal(text).and_then(|literal| match literal {
        Value::Object(_) => serde_json::from_value(literal).ok(),
        _ => as_classes(&literal),
    });
    set.or_else(|| Some(clean(text)).filter(|class| !class.is_empty() && class != "_").map(Classes::One))
}

/// Whether a cell says that its row has the class of its column.
fn as_answer(value: &Value) -> Option<bool> {
    match as_class(value)?.to_lowercase().as_str() {
        "1" | "1.0" | "true" | "yes" | "y" | "x" => Some(true),
        "0" | "0.0" | "false" | "no" | "n" => Some(false),
        _ => None,
    }
}

/// A list of keywords, such as `tags`, is no sign of spans.
fn is_span_like(key: &str, value: &Value, options: &ReadOptions) -> bool {
    (!value[0].is_string() || is_span_list_name(key)) && is_unread(key, value, options)
}

/// The members with a name such as `label`, or else the only one whose values repeat as classes do.
pub(super) fn likely_members(records: &[Record]) -> Vec<Word> {
    let mut values: IndexMap<&str, HashSet<Word>> = IndexMap::new();
    let mut lists = HashSet::new();
    for (key, value) in records.iter().flat_map(|record| &record.extra) {
        if let Some(classes) = as_classes(value).filter(|_| !value[0].is_number()) {
            lists.extend(classes.only().is_none().then_some(key.as_str()));
            values.entry(key).or_default().extend(classes.chosen().iter().cloned());
        }
    }
    values.retain(|_, classes| !classes.is_empty());
    if values.keys().any(|key| is_class_name(key)) {
        return values.into_keys().filter(|key| is_class_name(key)).map(Word::from).collect();
    }
    let is_alone = values.len() == 1;
    values.retain(|key, classes| {
        !is_metadata(key) && classes.len() > 1 && (is_alone || 2 * classes.len() <= records.len())
    });
    // A list of keywords beside a class is more usual than the reverse.
    if values.keys().any(|key| !lists.contains(key)) {
        values.retain(|key, _| !lists.contains(key));
    }
    values.first().filter(|_| values.len() == 1).map(|(key, _)| Word::from(*key)).into_iter().collect()
}

/// The members that hold only yes or no, if there are several, each with whether it ever says no. One that does not
/// says so by a blank.
fn indicator_members(records: &[Record]) -> IndexMap<String, bool> {
    let mut members: IndexMap<&String, Option<bool>> = IndexMap::new();
    let is_given = |value: &Value| !value.is_null() && value != "_";
    for (key, value) in records.iter().flat_map(|record| &record.extra).filter(|(_, value)| is_given(value)) {
        let says_no = members.entry(key).or_insert(Some(false));
        *says_no = says_no.zip(as_answer(value)).map(|(says_no, answer)| says_no || !answer);
    }
    let members = members.into_iter().filter(|(key, _)| !same_name(key, "id"));
    let members = IndexMap::from_iter(members.filter_map(|(key, says_no)| Some((key.clone(), says_no?))));
    if members.len() > 1 { members } else { IndexMap::new() }
}

fn have_several_annotators(records: &[Record]) -> bool {
    let mut names = records.iter().filter_map(signature);
    names.next().is_some_and(|first| names.any(|name| name != first))
}

/// Makes sentence layers of the members that `options` name. If no record has any label, the members that look like
/// classes are taken too: where the options seek classes, and among several annotators, whose classes must be merged.
pub(crate) fn promote_classes(records: &mut [Record], options: &ReadOptions, notes: &Notes) -> Result<()> {
    let is_unlabelled = |record: &Record| record.labels.is_empty() && record.layers.is_empty();
    // A file whose spans could not be read must not be learnt as one of classes instead.
    let has_unread =
        |record: &Record| record.extra.iter().any(|(key, value)| is_span_like(key, value, options));
    let has_no_labels =
        |records: &[Record]| records.iter().all(|record| is_unlabelled(record) && !has_unread(record));
    let seeks = (options.seeks_classes || have_several_annotators(records)) && has_no_labels(records);
    let mut likely = if seeks { likely_members(records) } else { Vec::new() };
    if seeks && !indicator_members(records).is_empty() {
        likely.retain(|name| is_class_name(name));
    }
    for name in IndexSet::<&Word>::from_iter(options.wanted.iter().chain(&likely)) {
        records.iter_mut().try_for_each(|record| promote(record, name, options))?;
    }

    // Columns of 0 and 1 do not name their layer, so they are the one that is asked for.
    let layer = match &options.wanted[..] {
        [only] => Some(only.as_str()),
        _ => (seeks || options.wants(DEFAULT_CLASS_LAYER)).then_some(DEFAULT_CLASS_LAYER),
    };
    if let Some(layer) = layer.filter(|_| has_no_labels(records)) {
        promote_indicators(records, layer, options, notes);
    }
    Ok(())
}

fn promote(record: &mut Record, name: &str, options: &ReadOptions) -> Result<()> {
    let found = record.extra.iter().find(|(key, _)| same_name(key, name));
    let Some((key, classes)) = found
        .filter(|_| record.classes(name).is_none() && record.layer(name).is_none())
        .and_then(|(key, value)| Some((key.clone(), as_classes(value)?)))
    else {
        return Ok(());
    };
    record.extra.shift_remove(&key);
    if let Some(classes) = options.classes_of(name, classes, record.place())? {
        options.map.set_mapped(record, clean(&key), &classes);
    }
    Ok(())
}

fn promote_indicators(records: &mut [Record], layer: &str, options: &ReadOptions, notes: &Notes) {
    let members = indicator_members(records);
    let Some(first) = records.first().filter(|_| !members.is_empty()) else { return };
    let message = format!("{} are read as the classes of {}", list(members.keys()), quote(layer));
    notes.add(&first.place().at(0), &message);
    for record in records {
        let mut take = |key: &String| record.extra.shift_remove(key);
        let given = Vec::from_iter(members.keys().map(|key| take(key).filter(|value| !value.is_null())));
        if given.iter().all(Option::is_none) {
            record.origin.blanks.extend(members.values().all(|says_no| !says_no).then(|| layer.into()));
            continue;
        }
        let answer = |((key, says_no), value): ((&String, &bool), Option<Value>)| {
            (clean(key), value.map_or((!says_no).then_some(false), |value| as_answer(&value)))
        };
        let classes = Classes::Several(ClassSet::of_answers(members.iter().zip(given).map(answer)));
        options.map.set_mapped(record, layer.into(), &classes);
    }
}
