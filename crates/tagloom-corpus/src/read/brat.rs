//! brat's standoff format: `x.txt` with `x.ann`.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::char_spans::{self, CharSpan, DEFAULT_LAYER};
use super::{Context, json};
use crate::carried::Carried;
use crate::error::quote;
use crate::input::{Bytes, Stream, split_lines};
use crate::{Format, Offsets, Place, Record, Result, Span, Word, clean, limits};

/// The attribute that names a span's layer where tagloom wrote several.
pub(crate) const LAYER_ATTRIBUTE: &str = "Layer";
/// The extension of the file in which tagloom keeps what brat has no place for.
pub(crate) const SIDECAR: &str = "tagloom";

/// The existing file with the name of `path` and this extension, which may be in capitals or followed by `.gz`.
fn sibling(path: &Path, extension: &str) -> Option<PathBuf> {
    let path =
        if path.extension()?.eq_ignore_ascii_case("gz") { path.with_extension("") } else { path.into() };
    let extensions = [extension.into(), extension.to_uppercase(), format!("{extension}.gz")];
    extensions.iter().map(|extension| path.with_extension(extension)).find(|sibling| sibling.is_file())
}

/// The annotations that belong to the text file `path`, if there are any.
pub(super) fn annotations_of(path: &Path) -> Option<PathBuf> {
    sibling(path, "ann").filter(|_| Format::from_path(path) == Some(Format::Text))
}

/// The extensions of the files that make one document.
pub(crate) const EXTENSIONS: [&str; 3] = ["txt", "ann", SIDECAR];

/// The files of the document that `path` belongs to, if it is one of brat's.
pub(super) fn document_of(path: &Path) -> Vec<PathBuf> {
    let is_brat = annotations_of(path).is_some() || Format::from_path(path) == Some(Format::Brat);
    EXTENSIONS.into_iter().filter(|_| is_brat).filter_map(|extension| sibling(path, extension)).collect()
}

/// Reads the document of which `stream` is either file.
pub(super) fn read(stream: Stream, context: &Context) -> Result<Record> {
    let open = |path: &Path| Stream::new(Bytes::open(path)?, context.options.encoding);
    let path = context.path.as_deref().unwrap_or(Path::new(""));
    let (mut text, mut annotations) =
        match (annotations_of(path), sibling(path, "txt").filter(|text| text != path)) {
            (Some(annotations), _) => (stream, open(&annotations)?),
            (None, Some(text)) => (open(&text)?, stream),
            (None, None) => {
                return Err(stream.file().error(
                    "the other file of this brat document is missing",
                    "keep each x.ann beside its x.txt, and name either, or their folder",
                ));
            }
        };
    let carried = match sibling(path, SIDECAR) {
        Some(sidecar) => Carried::parse(
            &Stream::new(Bytes::open(&sidecar)?, None)?.read_whole()?,
            &Place::file(sidecar.display()),
        )?,
        None => Carried::default(),
    };
    let mut record = char_spans::new_record(text.read_whole()?, &carried, annotations.file(), context)?;
    add_annotations(&annotations.read_whole()?, &carried, &mut record, context)?;
    record.extra.insert("id".into(), context.stem().as_str().into());
    let mut tool = context.tool_metadata();
    // Each annotator has a folder, with the same documents in it.
    tool.annotator =
        path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().as_ref().into();
    record.origin.tool = Some(tool);
    carried.restore(&mut record);
    Ok(record)
}

/// Sets the span layers from the text of an `.ann` file.
fn add_annotations(
    annotations: &str,
    carried: &Carried,
    record: &mut Record,
    context: &Context,
) -> Result<()> {
    let text = record.text.as_ref().map_or("", |text| &text.content);
    let offsets = Offsets::new(text);
    let mut spans = Vec::new();
    let mut layer_of = HashMap::new();
    for (line, number) in split_lines(annotations).zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
        let place = record.place().at(number);
        match line.split_whitespace().take(4).collect::<Vec<_>>()[..] {
            [id, ..] if id.starts_with('T') => {
                spans.push((id, parse_span(line, &offsets, number as u32, &place)?))
            }
            [_, LAYER_ATTRIBUTE, id, layer] => drop(layer_of.insert(id, layer)),
            [id, ..] if id.starts_with(['R', 'E', 'A', 'M', 'N', '*', '#']) => {
                context.notes.add(&place, json::RELATIONS)
            }
            _ => return Err(place.error(format!("{} is not a brat annotation", quote(line)), SPAN_FIX)),
        }
    }
    let names = carried.layers.clone().unwrap_or_else(|| vec![DEFAULT_LAYER.into()]);
    let mut layers: IndexMap<Word, Vec<CharSpan>> =
        names.iter().map(|name| (name.clone(), Vec::new())).collect();
    for (id, raw_spans) in spans {
        let original_name = |layer: &&str| {
            names
                .iter()
                .find(|name| name.replace(char::is_whitespace, "_") == *layer)
                .cloned()
                .unwrap_or_else(|| clean(layer))
        };
        let layer =
            layer_of.get(id).map(original_name).or(names.first().cloned()).unwrap_or(DEFAULT_LAYER.into());
        layers.entry(layer).or_default().extend(raw_spans);
        if layers.len() > limits::LAYERS {
            return Err(limits::too_many_layers(record.place()));
        }
    }
    char_spans::set_all(record, layers, context)
}

const SPAN_FIX: &str =
    "write a span as T1, a tab, its label, start and end with spaces between, a tab, and its text";

/// The pieces of `T1<tab>LABEL 0 5;16 23<tab>text`, linked by `link` if there are several.
fn parse_span(line: &str, offsets: &Offsets, link: u32, place: &Place) -> Result<Vec<CharSpan>> {
    let parse = || {
        let (_, rest) = line.trim_start().split_once(['\t', ' '])?;
        let (label, rest) = rest.trim_start().split_once(['\t', ' '])?;
        let is_position = |character: char| character.is_ascii_digit() || " ;".contains(character);
        let (ranges, copy) = rest.split_once('\t').unwrap_or_else(|| {
            rest.split_at(rest.find(|character| !is_position(character)).unwrap_or(rest.len()))
        });
        let range = |pair: &str| {
            let mut numbers = pair.split_whitespace().map(str::parse);
            Some(numbers.next()?.ok()?..numbers.next()?.ok()?)
        };
        Some((
            label,
            ranges.split(';').map(range).collect::<Option<Vec<Range<usize>>>>()?,
            Some(copy).filter(|_| rest.contains('\t')),
        ))
    };
    let (label, mut pieces, copy) =
        parse().ok_or_else(|| place.error(format!("{} is not a brat span", quote(line)), SPAN_FIX))?;
    // brat writes a span that runs over a line end as two fragments.
    pieces.sort_by_key(|piece| piece.start);
    pieces.dedup_by(|next, piece| {
        let is_adjacent = offsets
            .get(&(piece.end..next.start))
            .is_some_and(|gap| gap.trim().is_empty() && gap.contains(['\n', '\r']));
        if is_adjacent {
            piece.end = next.end;
        }
        is_adjacent
    });
    let link = (pieces.len() > 1).then_some(link);
    let text = copy.filter(|copy| link.is_none() && !copy.trim().is_empty());
    let raw = |chars| CharSpan {
        span: Span { link, ..Span::of_chars(chars, label) },
        text: text.map(String::from),
        line: place.line,
    };
    Ok(pieces.into_iter().map(raw).collect())
}
