//! The corpus crate, through its interface.

mod annotators;
mod archives;
mod cases;
mod class_sets;
mod classes;
mod documents;
mod exports;
mod gazetteers;
mod gold;
mod intervals;
mod label_map;
mod layouts;
mod limits;
mod merge;
mod offsets;
mod prose;
mod round_trip;
mod scores;
mod skip_bad;
mod span_tables;
mod tables;
mod text;
mod unread;
mod vectors;

use std::io::Write;
use std::path::{Path, PathBuf};

use tagloom_corpus::{Corpus, Destination, Error, Format, Notes, Offsets, ReadOptions, Source, Writer};

fn case(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/cases").join(name)
}

fn columns(names: &str) -> ReadOptions {
    ReadOptions { columns: names.split(',').map(Into::into).collect(), ..ReadOptions::default() }
}

/// The corpus, and its warnings as one text.
fn try_read(sources: Vec<Source>, options: &ReadOptions) -> Result<(Corpus, String), Error> {
    let notes = Notes::default();
    Ok((Corpus::read(sources, options, &notes)?, notes.take().join("\n")))
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn memory(name: &str, bytes: impl AsRef<[u8]>) -> Source {
    Source::Memory { name: name.into(), bytes: bytes.as_ref().into() }
}

#[track_caller]
fn read_with(name: &str, bytes: impl AsRef<[u8]>, options: &ReadOptions) -> (Corpus, String) {
    match try_read(vec![memory(name, bytes)], options) {
        Ok(read) => read,
        Err(error) => panic!("{error}"),
    }
}

#[track_caller]
fn read(name: &str, bytes: impl AsRef<[u8]>) -> Corpus {
    read_with(name, bytes, &ReadOptions::default()).0
}

/// The message with which the file is refused.
#[track_caller]
fn refusal(name: &str, bytes: impl AsRef<[u8]>) -> String {
    let options = ReadOptions { needs_all: true, ..ReadOptions::default() };
    try_read(vec![memory(name, bytes)], &options).map(|read| read.1).unwrap_err().to_string()
}

/// Writes `corpus` to `path`, and returns the warnings.
fn write(corpus: &Corpus, format: Format, path: &Path) -> String {
    let notes = Notes::default();
    let mut writer = Writer::new(format, Destination::Path(path.into()), &notes).unwrap();
    corpus.records.iter().for_each(|record| writer.write(record, &corpus.schema).unwrap());
    writer.finish().unwrap();
    notes.take().join("\n")
}

/// Each sentence as `token/tag/tag …`, with BIO for spans and `_` for unknown.
fn shown(corpus: &Corpus) -> Vec<String> {
    let mut lines = Vec::new();
    for record in &corpus.records {
        let mut cells: Vec<String> = record.tokens.iter().map(ToString::to_string).collect();
        for (name, layer) in &record.layers {
            let tags =
                if corpus.schema.is_span(name) { record.bio_tags(layer) } else { (&layer.tags).into() };
            cells
                .iter_mut()
                .zip(tags.iter())
                .for_each(|(cell, tag)| cell.extend(["/", tag.as_deref().unwrap_or("_")]));
        }
        lines.extend(record.sentences().map(|sentence| cells[sentence].join(" ")));
    }
    lines
}

/// The spans of `layer` as `(sentence, start, end, label)`, sorted.
fn spans(corpus: &Corpus, layer: &str) -> Vec<(usize, usize, usize, String)> {
    let mut found = Vec::new();
    for (index, sentence) in corpus.records.iter().flat_map(|record| record.sentence_records()).enumerate() {
        for span in sentence.layer(layer).iter().flat_map(|layer| sentence.spans(layer).into_owned()) {
            found.push((index, span.tokens.start, span.tokens.end, span.label.to_string()));
        }
    }
    found.sort();
    found
}

/// The text and the label of each span of any layer, as `Oda/PER`.
fn marked(corpus: &Corpus) -> Vec<String> {
    let mut found = Vec::new();
    for record in &corpus.records {
        let text = record.text_or_joined();
        for (_, layer) in record.layers.iter().filter(|(name, _)| corpus.schema.is_span(name)) {
            for span in record.spans(layer).iter() {
                let whole = text.offsets[span.tokens.start].start..text.offsets[span.tokens.end - 1].end;
                let chars = span.chars.clone().unwrap_or(whole);
                found.push(format!("{}/{}", Offsets::new(&text.content).get(&chars).unwrap(), span.label));
            }
        }
    }
    found
}

/// A file of JSON Lines.
fn lines(records: impl IntoIterator<Item = serde_json::Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in {text:?}"));
}
