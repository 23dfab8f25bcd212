//! A summary of every annotation, in memory, so that searching and counting parse no records.

mod text;

use std::collections::{BTreeMap, HashSet};
use std::hash::Hash;

use tagloom::info::LayerKind;
use tagloom_corpus::scheme::OUTSIDE;
use tagloom_corpus::store::{SHARED, Store, StoredAnnotation};
use tagloom_corpus::{Notes, Place, ReadOptions, Record, Schema, StoredReader, Word, is_blank, same_name};
use tagloom_prelabel::folded_spelling;
pub(crate) use text::{State, Text, Texts, Version};
use xxhash_rust::xxh3::Xxh3;

use crate::http::Result;
use crate::inventory::Inventory;

#[derive(Default)]
pub(crate) struct Catalog {
    /// By the annotations' numbers.
    rows: BTreeMap<i64, Row>,
    /// Goes up whenever a row is read again.
    pub(crate) revision: u64,
}

pub(crate) struct Row {
    /// Without its JSON.
    pub(crate) stored: StoredAnnotation,
    pub(crate) is_deleted: bool,
    /// That of the catalog when the row was read.
    pub(crate) revision: u64,
    /// One for each record that is not damaged.
    pub(crate) parts: Vec<Part>,
}

pub(crate) struct Part {
    /// The hash of its text.
    pub(crate) text: u64,
    /// Its text as [`folded_spelling`] spells it.
    pub(crate) folded: Box<str>,
    pub(crate) tokens: usize,
    pub(crate) layers: Vec<PartLayer>,
}

pub(crate) struct PartLayer {
    pub(crate) name: Word,
    pub(crate) kind: LayerKind,
    pub(crate) is_set: bool,
    /// The different labels that it has, sorted.
    pub(crate) labels: Box<[Word]>,
    /// The same in two versions of a text if they give the same characters the same labels.
    digest: u64,
}

/// The longest run of letters and digits in `text`. Tokenising, spacing and JSON's escapes all leave it whole.
pub(crate) fn longest_word(text: &str) -> &str {
    text.split(|letter: char| !letter.is_alphanumeric()).max_by_key(|word| word.len()).unwrap_or_default()
}

/// For each token of `record` and for its end, how many visible characters come before. All versions of a text agree on
/// that, however they were cut into tokens.
pub(crate) fn visible_offsets(record: &Record) -> Vec<usize> {
    let mut offsets = vec![0];
    for token in &record.tokens {
        offsets.push(offsets[offsets.len() - 1] + token.chars().filter(|&letter| !is_blank(letter)).count());
    }
    offsets
}

impl PartLayer {
    fn new<'a>(name: &Word, kind: LayerKind, claims: impl Iterator<Item = (usize, usize, &'a Word)>) -> Self {
        let mut hasher = Xxh3::new();
        let mut labels = Vec::new();
        for claim in claims {
            claim.hash(&mut hasher);
            labels.push(claim.2.clone());
        }
        labels.sort_unstable();
        labels.dedup();
        Self { name: name.clone(), kind, is_set: false, labels: labels.into(), digest: hasher.digest() }
    }

    pub(crate) fn has(&self, label: &str) -> bool {
        self.labels.iter().any(|other| other == label)
    }
}

impl Part {
    fn of(record: &Record) -> Option<Self> {
        let schema = Schema::of([record]).ok()?;
        let offsets = visible_offsets(record);
        let mut layers = Vec::new();
        for (name, annotation) in record.layers.iter().filter(|(_, layer)| !layer.is_unknown()) {
            // Nothing but `O` is the same in both kinds of layer.
            let is_span = schema.is_span(name) || annotation.tags.iter().flatten().all(|tag| tag == OUTSIDE);
            if is_span {
                let spans = record.spans(annotation);
                let claims = spans
                    .iter()
                    .map(|span| (offsets[span.tokens.start], offsets[span.tokens.end], &span.label));
                layers.push(PartLayer::new(name, LayerKind::Span, claims));
            } else {
                let tags = annotation.tags.iter().zip(offsets.windows(2));
                let claims = tags.filter_map(|(tag, edges)| Some((edges[0], edges[1], tag.as_ref()?)));
                layers.push(PartLayer::new(name, LayerKind::Tag, claims));
            }
        }
        for (name, classes) in &record.labels {
            let claims = classes.chosen().iter().map(|class| (0, 0, class));
            let is_set = classes.only().is_none();
            layers.push(PartLayer { is_set, ..PartLayer::new(name, LayerKind::Sentence, claims) });
        }
        let folded = folded_spelling(&record.text_or_joined().content).into();
        Some(Self { text: record.text_hash(), folded, tokens: record.tokens.len(), layers })
    }

    pub(crate) fn layer(&self, name: &str) -> Option<&PartLayer> {
        self.layers.iter().find(|layer| same_name(&layer.name, name))
    }
}

impl Catalog {
    /// Reads whatever has been written to `store` since the last call.
    pub(crate) fn update(&mut self, store: &Store) -> Result<()> {
        let reader = StoredReader::new(&ReadOptions::default(), &Notes::default());
        Ok(store.visit_written(|number, stored| {
            self.revision += 1;
            let Some(mut stored) = stored else { return drop(self.rows.remove(&number)) };
            let records = stored.records(&reader, &Place::default());
            let parts = records.iter().flatten().filter_map(Part::of).collect();
            let is_deleted = stored.json.take().is_none();
            self.rows.insert(number, Row { stored, is_deleted, revision: self.revision, parts });
        })?)
    }

    fn rows_in<'a>(&'a self, owner: &str) -> impl Iterator<Item = &'a Row> {
        self.rows.values().filter(move |row| row.stored.project == owner)
    }

    /// The project's annotations and the shared ones, but for those whose ids it has replaced or deleted.
    pub(crate) fn rows_of(&self, project: &str) -> Vec<&Row> {
        let mut rows = Vec::from_iter(self.rows_in(project));
        let mut shared = self.rows_in(SHARED).filter(|_| project != SHARED).peekable();
        if shared.peek().is_some() {
            let ids = HashSet::<&str>::from_iter(rows.iter().map(|row| row.stored.id.as_str()));
            rows.extend(shared.filter(|row| !ids.contains(row.stored.id.as_str())));
        }
        rows.retain(|row| !row.is_deleted);
        rows
    }

    /// How many annotations the project has of its own.
    pub(crate) fn count(&self, project: &str) -> usize {
        self.rows_in(project).filter(|row| !row.parts.is_empty() && !row.stored.is_inherited).count()
    }

    fn versions(&self, project: &str) -> impl Iterator<Item = Version<'_>> {
        let rows = self.rows_of(project).into_iter();
        rows.flat_map(|row| row.parts.iter().map(move |part| Version { row, part }))
    }

    /// The hashes of the project's annotated texts, some more than once.
    pub(crate) fn hashes(&self, project: &str) -> impl Iterator<Item = u64> {
        self.versions(project).map(|version| version.part.text)
    }

    /// All annotated texts of the project.
    pub(crate) fn texts(&self, project: &str) -> Texts<'_> {
        Texts::new(self.versions(project))
    }

    /// Just the text with this `hash`, if it is annotated.
    pub(crate) fn text(&self, project: &str, hash: u64) -> Texts<'_> {
        Texts::new(self.versions(project).filter(|version| version.part.text == hash))
    }

    /// The layers and labels of the project's annotations.
    pub(crate) fn inventory(&self, project: &str) -> Inventory {
        let mut inventory = Inventory::default();
        let texts = self.texts(project);
        // A layer without labels may not show its kind, so those come last.
        for has_labels in [true, false] {
            let layers = texts.iter().flat_map(Text::counting_layers);
            for (version, layer) in layers.filter(|(_, layer)| layer.labels.is_empty() != has_labels) {
                let labels = layer.labels.iter().map(Word::as_str);
                inventory.add(&layer.name, layer.kind, labels, &[version.row.stored.origin]).multi_label |=
                    layer.is_set;
            }
        }
        inventory
    }
}
