//! A folder in brat's standoff format.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use indexmap::IndexMap;
use tempfile::TempDir;

use super::cannot_write;
use super::file::folder_of;
use super::losses::{Losses, TextSpan};
use super::stamp::Stamp;
use crate::error::quote;
use crate::read::{EXTENSIONS, LAYER_ATTRIBUTE, SIDECAR};
use crate::{Annotation, Format, Notes, Offsets, Record, Schema, Span, Text};

/// Writes a document for each record. Records that are only the lines of one document are joined again.
pub(super) struct Folder {
    path: PathBuf,
    /// The name of the only document, where the output was named as `x.ann`.
    single_name: Option<String>,
    /// Holds the files until all are complete.
    staging: TempDir,
    /// The names taken, in lower case, as some file systems compare them.
    taken: HashSet<String>,
    /// The document that further lines may still join.
    open: Option<(Record, Schema, Notes)>,
}

fn stem(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Path::new(name.trim_end_matches(".gz")).file_stem().unwrap_or_default().to_string_lossy().into()
}

/// The existing files that writing to `path` replaces: those of one document if it names an `.ann`, and otherwise
/// those of all documents in the folder, since any that stayed would be read as part of the new corpus.
pub(super) fn replaced_files(path: &Path) -> Vec<PathBuf> {
    let mut files = match Format::from_path(path) {
        Some(Format::Brat) => {
            EXTENSIONS.map(|extension| path.with_file_name(format!("{}.{extension}", stem(path)))).into()
        }
        _ => Vec::from_iter(fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path())),
    };
    files.retain(|file| {
        file.is_file()
            && EXTENSIONS.iter().any(|known| file.extension().is_some_and(|extension| extension == *known))
    });
    files.sort();
    files
}

impl Folder {
    pub(super) fn new(path: PathBuf) -> io::Result<Self> {
        let single_name = (Format::from_path(&path) == Some(Format::Brat)).then(|| stem(&path));
        let parent = folder_of(&path).to_owned();
        let path = if single_name.is_some() { parent.clone() } else { path };
        let beside = if path.exists() { &path } else { &parent };
        let staging =
            TempDir::with_prefix_in(".tagloom", beside).map_err(|error| cannot_write(&path, error))?;
        Ok(Self { path, single_name, staging, taken: HashSet::new(), open: None })
    }

    pub(super) fn write(&mut self, Losses { record, schema, notes, .. }: Losses) -> io::Result<()> {
        if let Some((document, document_schema, _)) = &mut self.open {
            let is_alike = record.extra == document.extra && record.labels == document.labels;
            let is_same_document = document.starts_document
                && !record.starts_document
                && document.place().file == record.place().file;
            if self.single_name.is_some() || (is_same_document && is_alike) {
                if !is_alike {
                    notes.add(record.place(), "one brat document has the ids, metadata and classes of its first record only; name a folder with --out");
                }
                document_schema.clone_from(schema);
                add_line(document, record, schema);
                return Ok(());
            }
        }
        self.write_open_document()?;
        let mut document = Record { text: Some(record.text_or_joined().into_owned()), ..record.clone() };
        for (_, layer) in document.layers.iter_mut().filter(|(name, _)| schema.is_span(name)) {
            layer.spans = Some(record.spans(layer).into());
        }
        self.open = Some((document, schema.clone(), notes.clone()));
        Ok(())
    }

    /// Moves the files into place, and removes the documents of an earlier export.
    pub(super) fn finish(mut self, stamp: Stamp) -> io::Result<()> {
        self.write_open_document()?;
        let publish = || {
            fs::create_dir_all(&self.path)?;
            let mut stale: HashSet<PathBuf> = match self.single_name {
                Some(_) => HashSet::new(),
                None => replaced_files(&self.path).into_iter().collect(),
            };
            // A text without annotations is no document of an earlier export.
            stale.retain(|file| file.with_extension("ann").is_file());
            for file in fs::read_dir(self.staging.path())? {
                let file = file?;
                let folder = &self.path;
                let is_empty_sidecar = file.path().extension().is_some_and(|extension| extension == SIDECAR)
                    && file.metadata()?.len() == 0;
                let target = folder.join(file.file_name());
                stale.remove(&target);
                if is_empty_sidecar {
                    drop(fs::remove_file(target));
                } else {
                    stamp.put_in_attribute(&file.path());
                    fs::rename(file.path(), target)?;
                }
            }
            stale.into_iter().try_for_each(fs::remove_file)
        };
        publish().map_err(|error| cannot_write(&self.path, error))
    }

    fn write_open_document(&mut self) -> io::Result<()> {
        let Some((record, schema, notes)) = self.open.take() else { return Ok(()) };
        let losses = Losses { record: &record, schema: &schema, format: Format::Brat, notes: &notes };
        let (text, text_spans, mut carried) = losses.as_text_spans();
        // A document is named after the file that it was read from, or else numbered. An id is never used as a name by
        // itself, since one such as `../x` would lead out of the folder.
        let source = stem(Path::new(&*record.place().file));
        let is_source = |key: &str| {
            let name = record.extra.get(key).and_then(|name| name.as_str()?.rsplit('/').next());
            name.is_some_and(|name| name.trim_end_matches(".md") == source)
        };
        let preferred = self
            .single_name
            .clone()
            .or((is_source("id") || is_source("document_id")).then(|| source.clone()));
        let numbered = (self.taken.len() + 1..).map(|number| format!("{number:06}"));
        let name = preferred
            .into_iter()
            .chain(numbered)
            .find(|name| self.taken.insert(name.to_lowercase()))
            .unwrap_or_default();
        carried.extra = record.extra.clone();
        carried.extra.retain(|_, value| *value != name.as_str());
        carried.new_document &= !is_source("id") && !is_source("document_id");

        let annotations = annotations(
            &text,
            &text_spans,
            carried.layers.as_ref().is_some_and(|layers| layers.len() > 1),
            losses,
        );
        let sidecar = carried.to_value().map(|json| json.to_string()).unwrap_or_default();
        for (extension, content) in [("txt", &text.content), ("ann", &annotations), (SIDECAR, &sidecar)] {
            fs::write(self.staging.path().join(format!("{name}.{extension}")), content)
                .map_err(|error| cannot_write(&self.path, error))?;
        }
        Ok(())
    }
}

/// Adds `line` to `document`, on a line of its own.
fn add_line(document: &mut Record, line: &Record, schema: &Schema) {
    let added = line.text_or_joined();
    let text = document.text.get_or_insert_default();
    let tokens = document.tokens.len();
    // The length of the text so far is found from its last token, so that the time does not grow with the document.
    let tail = document.tokens.last().map_or(text.content.as_str(), |last| {
        text.content.rsplit_once(last.as_str()).map_or("", |(_, tail)| tail)
    });
    let chars = text.offsets.last().map_or(0, |last| last.end) + tail.chars().count() + 1;
    text.content.extend(["\n", &added.content]);
    text.offsets.extend(added.offsets.iter().map(|token| token.start + chars..token.end + chars));
    text.split_by = None;
    document
        .breaks
        .extend(line.sentences().map(|sentence| sentence.start + tokens).filter(|&token| token > 0));
    document.tokens.extend_from_slice(&line.tokens);
    for (name, layer) in &line.layers {
        let Annotation { tags, spans, .. } = document.layers.entry(name.clone()).or_default();
        tags.resize(tokens, None);
        tags.extend_from_slice(&layer.tags);
        if schema.is_span(name) {
            let shifted = |span: &Span| Span {
                tokens: span.tokens.start + tokens..span.tokens.end + tokens,
                chars: span.chars.as_ref().map(|range| range.start + chars..range.end + chars),
                // Links are numbered within a record, so those of different lines must be kept apart.
                link: span.link.map(|link| link.wrapping_add((tokens as u32) << 12)),
                ..span.clone()
            };
            spans.get_or_insert_default().extend(line.spans(layer).iter().map(shifted));
        }
    }
    document.layers.values_mut().for_each(|layer| layer.tags.resize(tokens + line.tokens.len(), None));
}

/// The text of an `.ann` file. Linked spans become one span with several fragments.
fn annotations(text: &Text, text_spans: &[TextSpan], names_layers: bool, losses: Losses) -> String {
    let positions = Offsets::new(&text.content);
    let mut spans: IndexMap<_, BTreeMap<usize, &TextSpan>> = IndexMap::new();
    for (index, text_span) in text_spans.iter().enumerate() {
        spans
            .entry((text_span.layer, &text_span.span.label, text_span.span.link.ok_or(index)))
            .or_default()
            .insert(text_span.chars.start, text_span);
    }
    let name = |label: &str| {
        if label.is_empty() || label.contains(char::is_whitespace) {
            losses.note("a label that is empty or has a space", "it is written with _", || quote(label));
        }
        if label.is_empty() { "_".into() } else { label.replace(char::is_whitespace, "_") }
    };
    let mut lines = String::new();
    for (id, ((layer, label, _), pieces)) in (1..).zip(spans) {
        // A fragment must lie on one line.
        let mut ranges = Vec::new();
        let mut copies = Vec::new();
        for TextSpan { chars, .. } in pieces.values() {
            let mut start = chars.start;
            for line in positions.get(chars).unwrap_or_default().split(['\n', '\r']) {
                let end = start + line.chars().count();
                if !line.is_empty() {
                    ranges.push(format!("{start} {end}"));
                    copies.push(line);
                }
                start = end + 1;
            }
        }
        let _ = writeln!(lines, "T{id}\t{} {}\t{}", name(label), ranges.join(";"), copies.join(" "));
        if names_layers {
            let _ =
                writeln!(lines, "A{id}\t{LAYER_ATTRIBUTE} T{id} {}", layer.replace(char::is_whitespace, "_"));
        }
    }
    lines
}
