//! Decides which sentence layers of a corpus have sets of classes, and makes a set of what each record has in those.
//!
//! One record seldom shows that: most have one class, and most tools write it alike in either kind of layer.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::cells::{Use, parts_at, uses};
use super::{Classes, NO_CLASS};
use crate::gold::annotated_part;
use crate::{Empty, Notes, ReadOptions, Record, UNANNOTATED, Word, clean, quote, same_name};

/// What the records have in one layer.
#[derive(Default)]
struct Values<'a> {
    cells: BTreeSet<&'a Word>,
    /// The classes of its sets, if it has any.
    sets: Option<BTreeSet<&'a Word>>,
}

pub(crate) fn settle(records: &mut [Record], options: &ReadOptions, notes: &Notes) {
    for (layer, separators) in set_layers(records, notes) {
        for file in records.chunk_by_mut(|a, b| a.place().file == b.place().file) {
            let mut has_layer = false;
            for record in file.iter_mut() {
                record.for_each_version(|version| has_layer |= split(version, &layer, &separators, options));
            }
            if has_layer && options.empty != Some(Empty::Unknown) {
                fill_blanks(file, &layer, options, notes);
            }
        }
    }
}

/// The layers that have sets, each with what separates the classes in its cells.
fn set_layers(records: &[Record], notes: &Notes) -> Vec<(Word, Vec<char>)> {
    let mut layers: IndexMap<Word, (&Record, &Word, Values)> = IndexMap::new();
    for record in records.iter().flat_map(Record::versions) {
        for (layer, classes) in &record.labels {
            let (.., values) =
                layers.entry(layer.to_lowercase()).or_insert((record, layer, Values::default()));
            match classes.only() {
                Some(cell) => drop(values.cells.insert(cell)),
                None => values.sets.get_or_insert_default().extend(classes.chosen()),
            }
        }
    }
    let mut found = Vec::new();
    for (first, layer, Values { cells, sets }) in layers.into_values() {
        let mut separators = Vec::new();
        for (separator, found_use) in uses(&cells, sets.as_ref()) {
            match found_use {
                Use::Separates => separators.push(separator),
                Use::InNames => {}
                Use::Doubtful => notes.add_example(
                    &first.place().at(0),
                    &format!(
                        "`{separator}` is read as part of a class's name in {}; put `;` between several classes",
                        quote(layer)
                    ),
                    || cells.iter().find(|cell| cell.contains(separator)).map_or(String::new(), |cell| quote(cell)),
                ),
            }
        }
        if sets.is_some() || !separators.is_empty() {
            found.push((layer.clone(), separators));
        }
    }
    found
}

/// Makes a set of what `record` has in `layer`. Returns whether it has anything there.
fn split(record: &mut Record, layer: &str, separators: &[char], options: &ReadOptions) -> bool {
    let Some(classes) = record.classes_mut(layer) else { return false };
    if let Some(cell) = classes.only() {
        // `--map` has had the whole cell already, and each label is mapped once.
        let mapped = |part: &str| options.map.get(layer, part).filter(|_| part != cell).cloned();
        let parts = parts_at(cell, separators).map(|part| mapped(part).unwrap_or_else(|| clean(part)));
        *classes = Classes::several(parts.filter(|class| !class.is_empty() && !same_name(class, NO_CLASS)));
    }
    true
}

/// Gives no classes to the records of one `file` that have an empty cell or list in `layer`, as far as its annotator
/// seems to have got.
fn fill_blanks(file: &mut [Record], layer: &Word, options: &ReadOptions, notes: &Notes) {
    let is_submitted = |record: &Record| record.origin.tool.as_ref().is_some_and(|tool| tool.is_submitted);
    // Label Studio leaves out a control in which nothing was chosen.
    let was_offered =
        |record: &Record| record.origin.tool.as_ref().is_some_and(|tool| !tool.scope.is_empty());
    let is_blank = |record: &Record| {
        record.classes(layer).is_none() && record.origin.blanks.iter().any(|name| same_name(name, layer))
    };
    let may_be_untouched = |record: &Record| is_blank(record) && !is_submitted(record) && !has_spans(record);
    let reached = match options.empty {
        None => annotated_part(&Vec::from_iter(file.iter().map(may_be_untouched))),
        Some(_) => file.len(),
    };
    let (annotated, untouched) = file.split_at_mut(reached);
    for record in annotated {
        record.for_each_version(|version| {
            if is_blank(version) && !is_submitted(version) && options.empty.is_none() {
                let message = "a record without classes is read as having none; if nobody labelled it, add --empty unknown";
                notes.add(version.place(), message);
            }
            if is_blank(version) || (was_offered(version) && version.classes(layer).is_none()) {
                version.labels.insert(layer.clone(), Classes::several([]));
                if let Some(tool) = &mut version.origin.tool {
                    tool.set_aside.take_if(|reason| *reason == UNANNOTATED);
                }
            }
        });
    }
    for record in untouched {
        notes.add(
            record.place(),
            "a long run of records without classes ends the file, and is read as unlabelled; \
             if no class applies to them, add --empty negative",
        );
    }
}

fn has_spans(record: &Record) -> bool {
    record.layers.values().any(|layer| layer.spans.as_ref().is_some_and(|spans| !spans.is_empty()))
}
