//! A project as its texts, each of which waits, is skipped, or has annotations.

mod excerpt;
mod pool;
mod search;

pub(crate) use excerpt::Excerpt;
pub(crate) use search::Filter;
use tagloom_corpus::store::{Snapshot, StoredRecord, counting};
use tagloom_corpus::{Corpus, Merge, Notes, Place, ReadOptions, Record, Schema, StoredReader, quote};

use crate::http::{Failure, Result};

/// What addresses know the text with this `hash` by. It is [`Record::identity`].
pub(crate) fn text_id(hash: u64) -> String {
    format!("{hash:016x}")
}

pub(crate) fn no_such_text(id: &str) -> Failure {
    Failure::not_found(
        format!("the project has no text {}", quote(id)),
        "look for it under Browse, or with GET /v1/texts",
    )
}

pub(crate) fn parse_text_id(id: &str) -> Result<u64> {
    u64::from_str_radix(id, 16).ok().filter(|hash| text_id(*hash) == id).ok_or_else(|| no_such_text(id))
}

/// A record of the pool, unless it is damaged.
pub(crate) fn read_pooled(json: &str, reader: &StoredReader) -> Option<Record> {
    reader.read(serde_json::from_str(json).ok()?, Place::file("the pool")).ok()
}

/// The stored records of `snapshot` that have the text with this `hash`.
pub(crate) fn versions_of<'a>(
    snapshot: &'a Snapshot,
    hash: u64,
    options: &ReadOptions,
) -> Vec<StoredRecord<'a>> {
    let mut versions = snapshot.stored_records(options, &Notes::default());
    versions.retain(|version| version.text == hash);
    versions
}

/// One record with all that the `versions` of a text amount to. One text shows too little of its annotators for a model of
/// them, so they vote, and what is tied is unknown.
pub(crate) fn merged(versions: Vec<StoredRecord>, options: &ReadOptions) -> Result<Option<(Record, Schema)>> {
    let records = counting(versions).into_iter().map(|(_, record)| record).collect();
    let options = ReadOptions { merge: Merge::Vote, ..options.clone() };
    let Corpus { records, schema, .. } = Corpus::of_gold(records, &options, &Notes::default())?;
    Ok(joined(&records, &schema)?.map(|record| (record, schema)))
}

/// One record with the layers of all `records`, which have one text. An import and its correction are two records.
pub(crate) fn joined(records: &[Record], schema: &Schema) -> Result<Option<Record>> {
    // A plain tag cannot move to other tokens, so a record that has any gives the tokens.
    let has_tags = |record: &&Record| record.layers.keys().any(|layer| !schema.is_span(layer));
    let Some(mut all) = records.iter().max_by_key(has_tags).cloned() else { return Ok(None) };
    for other in records.iter().filter(|_| records.len() > 1) {
        let Record { layers, labels, .. } = other.labels_on(&all, schema)?;
        for (name, layer) in layers {
            match layer.spans.clone() {
                _ if all.layer(&name).is_some() => {}
                // This also joins the sentences that a span crosses.
                Some(spans) => all.set_spans(&name, spans).map(|()| all.set_layer(&name, layer))?,
                None => all.set_layer(&name, layer),
            }
        }
        for (name, classes) in labels {
            if all.classes(&name).is_none() {
                all.set_classes(&name, classes, None);
            }
        }
    }
    Ok(Some(all))
}
