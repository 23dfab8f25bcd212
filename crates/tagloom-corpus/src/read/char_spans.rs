//! Spans that an annotation tool gives in characters, and the offsets that tools are known to get wrong.

use std::ops::Range;

use indexmap::IndexMap;

use crate::carried::Carried;
use crate::error::quote;
use crate::read::Context;
use crate::{Notes, Offsets, Place, Record, Result, Span, Text, Word};

/// The layer of formats that have one and do not name it.
pub(crate) const DEFAULT_LAYER: &str = "ner";

/// A span as a tool gave it: in characters, unchecked, and perhaps with a copy of the text that it covers.
pub(super) struct CharSpan {
    pub(super) span: Span,
    pub(super) text: Option<String>,
    pub(super) line: usize,
}

impl CharSpan {
    fn chars(&self) -> Range<usize> {
        self.span.chars.clone().unwrap_or_default()
    }
}

/// Turns offsets that were counted in another way into code points.
type Conversion<'a> = &'a dyn Fn(&Range<usize>) -> Range<usize>;

/// A record of `text`, split as it was when tagloom wrote it, or else by the tokeniser.
pub(super) fn new_record(
    text: String,
    carried: &Carried,
    place: &Place,
    context: &Context,
) -> Result<Record> {
    let mut record = Record::at(place.clone());
    match carried.token_offsets() {
        Some(offsets) => {
            record.set_split_text(text, offsets)?;
            carried.restore_breaks(&mut record);
        }
        None => record.set_text(text, &context.options.tokeniser)?,
    }
    Ok(record)
}

/// Sets the layers from a format that has just one. Where tagloom wrote several into it, labels are `layer:LABEL`.
pub(super) fn set_from_single_layer(
    record: &mut Record,
    raw_spans: Vec<CharSpan>,
    carried: &Carried,
    context: &Context,
) -> Result<()> {
    let names = carried.layers.clone().unwrap_or_else(|| vec![DEFAULT_LAYER.into()]);
    let mut layers: IndexMap<Word, Vec<CharSpan>> =
        names.iter().take(crate::limits::LAYERS).map(|name| (name.clone(), Vec::new())).collect();
    for mut raw in raw_spans {
        let prefixed = |name: &Word| {
            Some((name.clone(), Word::from(raw.span.label.strip_prefix(name.as_str())?.strip_prefix(':')?)))
        };
        let first = || (names.first().cloned().unwrap_or(DEFAULT_LAYER.into()), raw.span.label.clone());
        let (layer, label) =
            layers.keys().filter(|_| names.len() > 1).find_map(prefixed).unwrap_or_else(first);
        raw.span.label = label;
        layers.entry(layer).or_default().push(raw);
    }
    set_all(record, layers, context)
}

/// Joins the layers whose names differ only in letter case, so that one does not replace the other.
pub(super) fn join_spellings<T>(layers: IndexMap<Word, Vec<T>>) -> impl Iterator<Item = (Word, Vec<T>)> {
    let mut joined: IndexMap<Word, (Word, Vec<T>)> = IndexMap::new();
    for (name, items) in layers {
        joined.entry(name.to_lowercase()).or_insert((name, Vec::new())).1.extend(items);
    }
    joined.into_values()
}

pub(super) fn set_all(
    record: &mut Record,
    layers: IndexMap<Word, Vec<CharSpan>>,
    context: &Context,
) -> Result<()> {
    join_spellings(layers).try_for_each(|(layer, raw_spans)| set(record, &layer, raw_spans, context))
}

/// Sets one layer, after checking its spans against the text.
pub(super) fn set(
    record: &mut Record,
    layer: &str,
    mut raw_spans: Vec<CharSpan>,
    context: &Context,
) -> Result<()> {
    if let Some(text) = &record.text {
        correct_offsets(&mut raw_spans, text, record.place(), &context.notes)?;
    }
    record.set_char_spans(layer, raw_spans.into_iter().map(|raw| raw.span).collect(), &context.notes)
}

/// Converts the offsets of all spans if they fit `text` only when counted in another way. A span fits if it covers
/// the tool's copy of its text or, lacking that, whole tokens. Fails if a copy fits in no way.
fn correct_offsets(raw_spans: &mut [CharSpan], text: &Text, place: &Place, notes: &Notes) -> Result<()> {
    let offsets = Offsets::new(&text.content);
    let fits = |raw: &CharSpan, chars: &Range<usize>| match &raw.text {
        Some(expected) => offsets.get(chars).is_some_and(|found| is_same_text(found, expected)),
        None => {
            text.offsets.binary_search_by_key(&chars.start, |token| token.start).is_ok()
                && text.offsets.binary_search_by_key(&chars.end, |token| token.end).is_ok()
        }
    };
    if raw_spans.iter().all(|raw| fits(raw, &raw.chars())) {
        return Ok(());
    }

    // Where each CRLF is, if every one counts as a single character.
    let line_ends: Vec<usize> = (text.content.match_indices("\r\n").enumerate())
        .map(|(earlier, (byte, _))| offsets.chars_of_bytes(&(byte..byte)).start - earlier)
        .collect();
    let with_returns = |position: usize| position + line_ends.partition_point(|&end| end < position);
    let conversions: [(Conversion, &str); 2] = [
        (&|units| offsets.chars_of_utf16(units), "offsets count UTF-16 units, and are converted"),
        (
            &|chars| with_returns(chars.start)..with_returns(chars.end),
            "offsets count CRLF as one character, and are converted",
        ),
    ];
    for (convert, warning) in conversions {
        if raw_spans.iter().all(|raw| fits(raw, &convert(&raw.chars()))) {
            notes.add(place, warning);
            for raw in raw_spans {
                raw.span.chars = Some(convert(&raw.chars()));
            }
            return Ok(());
        }
    }

    // A span without a copy of its text may really cut a token, which is only a warning, later.
    for raw in raw_spans.iter().filter(|raw| !fits(raw, &raw.chars())) {
        if let Some(expected) = &raw.text {
            let Range { start, end } = raw.chars();
            let found = offsets.get(&(start..end)).map_or("nothing".into(), quote);
            return Err(place.at(raw.line).error(
                format!("the span {start}..{end} should cover {}, but covers {found}", quote(expected)),
                "the text was changed after it was labelled; restore it, or correct the offsets",
            ));
        }
    }
    Ok(())
}

/// Tools change the white space in their copy of a span's text, and Label Studio writes line breaks as `\n`.
fn is_same_text(found: &str, copy: &str) -> bool {
    let visible = |text: &str| text.replace("\\n", "").replace(char::is_whitespace, "");
    found == copy || visible(found) == visible(copy)
}
