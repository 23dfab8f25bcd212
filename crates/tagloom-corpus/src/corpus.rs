//! A whole corpus in memory, checked.

use std::collections::{BTreeMap, HashMap};

use indexmap::{IndexMap, IndexSet};

use crate::classes::{join_spellings, plain_spelling};
use crate::error::{list, quote};
use crate::scheme::{self, Known, Tag};
use crate::{
    Agreement, Columns, Format, LayerKind, Notes, Place, ReadOptions, Reader, Record, Result, Schema, Scheme,
    Source, Word, gold,
};

#[derive(Debug, Clone)]
pub struct Corpus {
    pub records: Vec<Record>,
    pub schema: Schema,
    /// The first source, for messages about the corpus as a whole.
    pub place: Place,
    /// The format of the first file, and the columns of the first table.
    pub format: Format,
    pub columns: Option<Columns>,
    pub annotators: IndexSet<Word>,
    pub agreement: IndexMap<Word, Agreement>,
}

impl Corpus {
    /// Reads the gold records of all `sources`.
    pub fn read(sources: Vec<Source>, options: &ReadOptions, notes: &Notes) -> Result<Self> {
        let place = match sources.as_slice() {
            [Source::Path(path)] => Place::file(path.display()),
            [Source::Memory { name, .. }] => Place::file(name),
            [Source::Stdin] => Place::file("standard input"),
            _ => Place::default(),
        };
        let mut reader = Reader::open(sources, options, notes)?;
        let records = reader.by_ref().map(|record| record?.take_user_features(&options.features));
        let records = records.collect::<Result<Vec<Record>>>()?;
        let (format, columns) = (reader.format(), reader.columns().cloned());
        Ok(Self { place, format, columns, ..Self::keeping_gold(records, options, notes)? })
    }

    /// The gold among `records` that came from memory or a store, and not through a [`Reader`].
    pub fn of_gold(records: Vec<Record>, options: &ReadOptions, notes: &Notes) -> Result<Self> {
        // For files the reader checks this, since `tag` streams them and never makes a corpus.
        gold::Annotators::of(&records, options).check(options)?;
        Self::keeping_gold(records, options, notes)
    }

    fn keeping_gold(mut records: Vec<Record>, options: &ReadOptions, notes: &Notes) -> Result<Self> {
        crate::read::promote_classes(&mut records, options)?;
        join_spellings(&mut records, notes);
        let gold::Gold { records, annotators, agreement } = gold::settle(records, options, notes)?;
        Ok(Self { annotators, agreement, ..Self::new(records, notes)? })
    }

    pub fn new(records: Vec<Record>, notes: &Notes) -> Result<Self> {
        let schema = Schema::of(&records)?;
        schema.check()?;
        for (name, kind) in schema.layers() {
            note_lookalikes(&records, name, kind, notes);
            if let LayerKind::Span(scheme) = kind {
                records.iter().for_each(|record| note_ill_formed(record, name, scheme, notes));
            }
        }
        for name in schema.partly_prefixed() {
            let message = format!(
                "{} is read as plain tags, though some have prefixes such as B-; a span layer needs them on all",
                quote(name)
            );
            notes.add(&records[0].place().at(0), &message);
        }
        let (annotators, agreement) = Default::default();
        Ok(Self {
            records,
            schema,
            place: Place::default(),
            format: Format::Jsonl,
            columns: None,
            annotators,
            agreement,
        })
    }

    /// If this corpus's columns have only numbers for names, and `other` has as many layers, takes their names.
    pub fn adopt_names(&mut self, other: &Corpus) -> Result<()> {
        let is_numbered =
            |name: &Word| name.strip_prefix("col").is_some_and(|number| number.parse::<usize>().is_ok());
        let is_nameless =
            self.schema.layers().all(|(name, _)| is_numbered(name) && other.schema.kind(name).is_none());
        if is_nameless && self.schema.layers().count() == other.schema.layers().count() {
            let names: HashMap<Word, &Word> = self
                .schema
                .layers()
                .zip(other.schema.layers())
                .map(|(own, other)| (own.0.clone(), other.0))
                .collect();
            for record in &mut self.records {
                record.layers = record
                    .layers
                    .drain(..)
                    .map(|(name, layer)| (names.get(&name).map_or(name, |&new| new.clone()), layer))
                    .collect();
            }
            self.schema = Schema::of(&self.records)?;
        }
        Ok(())
    }

    /// The number of each record's document. Without document marks, a record is a document.
    pub fn documents(&self) -> Vec<usize> {
        let (mut documents, mut is_marked) = (Vec::new(), false);
        for (index, record) in self.records.iter().enumerate() {
            let is_new_file = index > 0 && self.records[index - 1].place().file != record.place().file;
            is_marked = record.starts_document || (is_marked && !is_new_file);
            let is_new = record.starts_document || !is_marked;
            documents.push(documents.last().map_or(0, |last| last + usize::from(is_new)));
        }
        documents
    }
}

fn note_ill_formed(record: &Record, layer: &str, scheme: Scheme, notes: &Notes) {
    let Some(annotation) = record.layer(layer).filter(|annotation| annotation.spans.is_none()) else {
        return;
    };
    for sentence in record.sentences() {
        let tags = &annotation.tags[sentence.clone()];
        for ((token, tag), known) in sentence.zip(tags).zip(scheme::known(tags, scheme)) {
            let (Known::Inside { starts, ends, .. }, Some(Tag::Inside { prefix, .. })) =
                (known, tag.as_deref().and_then(Tag::parse))
            else {
                continue;
            };
            let is_stray = starts == Some(true) && scheme != Scheme::Iob1 && !b"BSU".contains(&prefix);
            let fault = if is_stray && token == 0 && !record.origin.token_lines.is_empty() {
                "a tag that continues no span starts one; a blank row ends a sentence, so delete any inside one"
            } else if is_stray {
                "a tag that continues no span starts one"
            } else if ends == Some(true) && scheme.marks_ends() && !b"ESLU".contains(&prefix) {
                "a span that is never closed ends at its last tag"
            } else {
                continue;
            };
            notes.add_example(&record.token_place(token), &format!("in {}, {fault}", quote(layer)), || {
                quote(tag.as_deref().unwrap_or_default())
            });
        }
    }
}

/// Notes labels that are probably one label typed in two ways, and files that share a layer's name only.
fn note_lookalikes(records: &[Record], layer: &str, kind: LayerKind, notes: &Notes) {
    let mut labels: IndexMap<&str, Place> = IndexMap::new();
    let mut by_file: IndexMap<&str, HashMap<&str, usize>> = IndexMap::new();
    for (record, annotation) in records.iter().filter_map(|record| Some((record, record.layer(layer)?))) {
        let of_file = by_file.entry(&record.place().file).or_default();
        for (token, tag) in
            annotation.tags.iter().enumerate().filter_map(|(token, tag)| Some((token, tag.as_ref()?)))
        {
            let label = match (kind, Tag::parse(tag)) {
                (LayerKind::Span(_), Some(Tag::Inside { label, .. })) => label,
                (LayerKind::Span(_), _) => continue,
                (LayerKind::Tag, _) => tag.as_str(),
            };
            labels.entry(label).or_insert_with(|| record.token_place(token));
            *of_file.entry(label).or_default() += 1;
        }
    }
    let mut spellings: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    labels.keys().for_each(|label| spellings.entry(plain_spelling(label)).or_default().push(label));
    for alike in spellings.values().filter(|alike| alike.len() > 1) {
        let message = format!(
            "{} has labels that differ only in letter case or spelling, and they are kept apart",
            quote(layer)
        );
        notes.add_example(&labels[alike[1]], &message, || list(alike));
    }
    if layer.starts_with("col") && by_file.len() > 1 {
        let first = &by_file[0];
        for (file, _) in by_file
            .iter()
            .skip(1)
            .filter(|(_, labels)| labels.len() > 1 && labels.keys().all(|label| !first.contains_key(label)))
        {
            let message = format!(
                "{} shares no label with the first file's; if it is another layer, name the columns in header rows",
                quote(layer)
            );
            notes.add(&Place::file(file), &message);
        }
    }
}
