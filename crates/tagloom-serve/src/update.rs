//! A new version of an annotation replaces only the layers that it says something about.

use tagloom_corpus::store::Entry;
use tagloom_corpus::{Record, Word, same_name};

/// Adds to `entry`, which has one record, the layers of its `earlier` version that are not `replaced`. If the text has
/// changed, nothing carries over.
pub(crate) fn keep_other_layers(entry: &mut Entry, earlier: Vec<Record>, replaced: &[Word]) {
    let is_kept = |name: &Word| !replaced.iter().any(|other| same_name(other, name));
    let text = entry.records[0].identity();
    for mut old in earlier.into_iter().filter(|old| old.identity() == text) {
        old.layers.retain(|name, layer| is_kept(name) && !layer.is_unknown());
        old.labels.retain(|name, _| is_kept(name));
        let new = &mut entry.records[0];
        new.labels.extend(std::mem::take(&mut old.labels));
        if old.layers.is_empty() {
            continue;
        }
        let texts = [&old, &*new].map(|record| record.text.as_ref().map(|text| &text.content));
        if old.tokens != new.tokens || matches!(texts, [Some(a), Some(b)] if a != b) {
            // The old labels refer to other tokens or characters, so they stay in a separate record.
            entry.records.push(old);
            continue;
        }
        new.text = new.text.take().or(old.text);
        new.breaks.retain(|token| old.breaks.binary_search(token).is_ok());
        for (name, layer) in old.layers {
            new.set_layer(&name, layer);
        }
    }
}

/// The layers in which `record` has a class, or a label that is known.
pub(crate) fn labelled_layers(record: &Record) -> Vec<Word> {
    let known = record.layers.iter().filter(|(_, layer)| !layer.is_unknown()).map(|(name, _)| name);
    known.chain(record.labels.keys()).cloned().collect()
}
