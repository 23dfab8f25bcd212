//! A project's annotations at one moment, and the records that they amount to.

use std::collections::HashMap;
use std::hash::Hash;

use serde_json::Value;
use xxhash_rust::xxh3::Xxh3;

use super::rows::{COLUMNS, INHERITED};
use super::{Origin, Rank, SHARED, Store, StoredAnnotation};
use crate::read::StoredReader;
use crate::{ErrorKind, Notes, Place, ReadOptions, Record, Result, ToolMetadata, Word};

/// Whose work a decision is read as. Under its reviewer's name, it would seem to be a second occurrence of a text that
/// the reviewer has also annotated.
const REVIEWER: &str = "(review)";

/// A copy of a project's rows, which can be parsed without holding the store.
pub struct Snapshot {
    rows: Vec<StoredAnnotation>,
    place: Place,
    /// Whether the project itself has any annotation or deletion, beside what it gets from the shared project.
    pub differs_from_shared: bool,
}

pub(super) fn parse<T: serde::de::DeserializeOwned>(text: &str, place: &Place) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        place
            .error(format!("a stored record is damaged: {error}"), "restore the store from a copy")
            .of_kind(ErrorKind::Internal)
    })
}

/// The records of one annotation.
pub(super) fn read(
    values: Vec<Value>,
    place: &Place,
    options: &ReadOptions,
    notes: &Notes,
) -> Result<Vec<Record>> {
    let reader = StoredReader::new(options, notes);
    values.into_iter().map(|value| reader.read(value, place.clone())).collect()
}

impl Store {
    /// The project's annotations and the shared ones, but for those whose ids it has replaced or deleted.
    pub fn snapshot(&self, project: &str) -> Result<Snapshot> {
        // A changed copy of a shared annotation stands where that one did, so that documents stay in order.
        let query = format!(
            "SELECT {COLUMNS}, CASE WHEN source GLOB '{INHERITED}*'
                THEN (SELECT number FROM annotations WHERE project = ?2 AND id = candidate.id) END
            FROM annotations AS candidate WHERE records IS NOT NULL AND (+project = ?1
                OR (+project = ?2 AND NOT EXISTS (SELECT 1 FROM annotations WHERE project = ?1 AND id = candidate.id)))"
        );
        let cells = |row: &rusqlite::Row| Ok((StoredAnnotation::of_row(row)?, row.get(8)?));
        let mut rows: Vec<(StoredAnnotation, Option<i64>)> = self.query_with(|connection| {
            connection.prepare_cached(&query)?.query_map([project, SHARED], cells)?.collect()
        })?;
        rows.sort_by_key(|(row, original)| original.unwrap_or(row.number));
        let differs_from_shared =
            self.column("SELECT EXISTS (SELECT 1 FROM annotations WHERE project = ?)", [project])?[0];
        let rows = rows.into_iter().map(|(row, _)| row).collect();
        Ok(Snapshot { rows, place: self.place.clone(), differs_from_shared })
    }

    /// Just the annotations with these `numbers`.
    pub fn snapshot_of(&self, numbers: impl Iterator<Item = i64>) -> Result<Snapshot> {
        let rows = numbers.filter_map(|number| self.row(number).transpose()).collect::<Result<_>>()?;
        Ok(Snapshot { rows, place: self.place.clone(), differs_from_shared: false })
    }
}

/// One record of a stored annotation.
#[derive(Clone)]
pub struct StoredRecord<'a> {
    pub row: &'a StoredAnnotation,
    pub text: u64,
    pub record: Record,
}

impl Snapshot {
    /// A hash of all that its records depend on.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = Xxh3::new();
        for row in &self.rows {
            let json = row.json.as_deref().unwrap_or_default();
            (&row.project, row.origin.name(), &row.annotator, row.is_ground_truth, json).hash(&mut hasher);
        }
        hasher.digest()
    }

    /// Every record as it was stored, placed at `STORE/PROJECT/SOURCE`, with its annotation's number for a line. A
    /// damaged annotation is noted, and costs no other.
    pub fn stored_records(&self, options: &ReadOptions, notes: &Notes) -> Vec<StoredRecord<'_>> {
        let reader = StoredReader::new(options, notes);
        let folder = self.place.file.trim_end_matches('/');
        let mut stored = Vec::new();
        for row in &self.rows {
            let place = Place::file(format!("{folder}/{}/{}", row.project, row.origin.name()))
                .at(row.number as usize);
            for record in row.records(&reader, &place) {
                match record {
                    Ok(record) => stored.push(StoredRecord { row, text: record.text_hash(), record }),
                    Err(error) => {
                        notes.add_example(&place, "a damaged annotation is left out", || error.cause)
                    }
                }
            }
        }
        stored
    }

    /// The records that a corpus is made of.
    pub fn records(&self, options: &ReadOptions, notes: &Notes) -> Vec<(Origin, Record)> {
        counting(self.stored_records(options, notes))
    }
}

/// What counts of the `stored` records, each with its annotator. Where several have one text, each layer is taken from
/// those of the highest [`Rank`].
pub fn counting(mut stored: Vec<StoredRecord>) -> Vec<(Origin, Record)> {
    let mut best_ranks: HashMap<(u64, Word), Rank> = HashMap::new();
    for StoredRecord { row, text, record } in &stored {
        for layer in record.layers.keys().chain(record.labels.keys()) {
            let best = best_ranks.entry((*text, layer.to_lowercase())).or_default();
            *best = row.rank().max(*best);
        }
    }
    stored.retain_mut(|StoredRecord { row, text, record }| {
        let has_best_rank = |layer: &Word| best_ranks[&(*text, layer.to_lowercase())] == row.rank();
        record.layers.retain(|layer, _| has_best_rank(layer));
        record.labels.retain(|layer, _| has_best_rank(layer));
        record.layers.len() + record.labels.len() > 0
    });

    let occurrences = occurrences_of_decided(&stored);
    let mut records = Vec::new();
    for StoredRecord { row, text, mut record } in stored {
        let is_decision = row.origin == Origin::Review;
        let tool = ToolMetadata {
            annotator: if is_decision { REVIEWER } else { &row.annotator }.into(),
            // A decision overrules what a tool has marked as ground truth.
            is_ground_truth: row.is_ground_truth && (is_decision || !occurrences.contains_key(&text)),
            is_submitted: true,
            ..ToolMetadata::default()
        };
        record.origin.tool = (row.origin != Origin::Import).then(|| tool.into());
        for mut record in std::iter::repeat_n(record, if is_decision { occurrences[&text] } else { 1 }) {
            record.origin.number = records.len();
            records.push((row.origin, record));
        }
    }
    records
}

/// For each text that has a decision, the most often that one annotator has labelled it. The decision holds each time.
fn occurrences_of_decided(stored: &[StoredRecord]) -> HashMap<u64, usize> {
    let decided = stored.iter().filter(|stored| stored.row.origin == Origin::Review);
    let mut occurrences = HashMap::from_iter(decided.map(|decision| (decision.text, 1)));
    let mut copies: HashMap<(u64, &str), usize> = HashMap::new();
    for StoredRecord { row, text, .. } in stored {
        if let Some(most) = occurrences.get_mut(text)
            && !matches!(row.origin, Origin::Import | Origin::Review)
        {
            let count = copies.entry((*text, &row.annotator)).or_default();
            *count += 1;
            *most = usize::max(*most, *count);
        }
    }
    occurrences
}
