//! CSV for spreadsheets: a span a row.

use std::borrow::Cow;
use std::io::{self, Write};
use std::ops::Range;

use super::losses::TextSpan;
use super::{Losses, guard_formula, rounded};
use crate::span_context::SpanContext;
use crate::{Offsets, Record, Text};

/// Without a byte order mark, Excel reads the file in the local code page.
pub(super) const HEADER: &str = "\u{feff}file,id,line,start,end,layer,label,text,confidence,context\n";

/// A text of up to so many code points is the context of its spans. In a longer one, their sentence is.
const SHORT_TEXT: usize = 300;
/// A sentence is cut after so many, since each of its rows repeats it.
const LONG_SENTENCE: usize = 1000;

/// The spans of all layers, in the order of the text.
fn spans<'a>(losses: Losses<'a>, text: &Text) -> Vec<TextSpan<'a>> {
    let Losses { record, schema, .. } = losses;
    let mut spans = Vec::new();
    for (layer, annotation) in &record.layers {
        if !schema.is_span(layer) {
            losses.note_lost_layer(layer);
            continue;
        }
        for span in record.spans(annotation).iter() {
            if span.link.is_some() {
                losses.note("a span with gaps", "each piece is a span", String::new);
            }
            let whole = text.offsets[span.tokens.start].start..text.offsets[span.tokens.end - 1].end;
            spans.push(TextSpan { layer, chars: span.chars.clone().unwrap_or(whole), span: span.clone() });
        }
    }
    schema
        .sentence_layers
        .iter()
        .filter(|layer| record.classes(layer).is_some())
        .for_each(|layer| losses.note_lost_layer(layer));
    let has_unknown = |layer: &str| record.layer(layer).is_none_or(|layer| layer.tags.contains(&None));
    if !spans.is_empty() && schema.layers().any(|(layer, _)| schema.is_span(layer) && has_unknown(layer)) {
        losses.note("unknown labels", "they would be read back as outside any span", String::new);
    }
    spans.sort_by_key(|span| (span.chars.start, span.chars.end));
    spans
}

/// The code points of each context of `record`. No span crosses from one into the next, so each can be read back as a
/// record with all its spans.
fn contexts(record: &Record, text: &Text, spans: &[TextSpan]) -> Vec<Range<usize>> {
    let length = text.content.chars().count();
    let mut contexts = Vec::new();
    let mut spans = spans.iter().peekable();
    let (mut start, mut covered) = (0, 0);
    for (token, pair) in (1..).zip(text.offsets.windows(2)).filter(|_| length > SHORT_TEXT) {
        while let Some(span) = spans.next_if(|span| span.chars.start < pair[1].start) {
            covered = covered.max(span.chars.end);
        }
        let may_end = record.breaks.binary_search(&token).is_ok() || pair[1].end - start > LONG_SENTENCE;
        if may_end && covered <= pair[0].end {
            contexts.push(start..pair[0].end);
            start = pair[1].start;
        }
    }
    contexts.push(start..length);
    contexts
}

/// Writes the rows of a record. One without an id gets its `number`.
pub(super) fn write(out: &mut impl Write, losses: Losses, number: usize) -> io::Result<()> {
    let record = losses.record;
    let text = record.text_or_joined();
    let spans = spans(losses, &text);
    if spans.is_empty() {
        return Ok(());
    }
    let positions = Offsets::new(&text.content);
    let excerpt = record.origin.excerpt.as_deref();
    let file = excerpt.map_or_else(|| record.place().clone(), |excerpt| excerpt.place(record.place())).file;
    let original = excerpt.map(|excerpt| excerpt.original(&positions));
    let as_written = Offsets::new(original.as_ref().map_or(&text.content, |original| &original.content));
    let id = record.id().unwrap_or_else(|| number.to_string());

    let mut rows = ::csv::Writer::from_writer(Vec::new());
    let mut rest = spans.as_slice();
    for extent in contexts(record, &text, &spans) {
        let context = SpanContext::new(positions.get(&extent).unwrap_or_default().into(), None);
        let within;
        (within, rest) = rest.split_at(rest.partition_point(|span| span.chars.start < extent.end));
        for TextSpan { layer, span, chars } in within {
            let written = original.as_ref().map_or(chars.clone(), |original| original.locate(chars));
            let (line, start) = match &original {
                Some(original) => original.in_file(written.start),
                None => (record.token_place(span.tokens.start).line, written.start),
            };
            let offsets = start..start + written.len();
            let words = as_written.get(&written).unwrap_or_default();
            let in_context = chars.start.saturating_sub(extent.start)..chars.end - extent.start;
            let cells: [Cow<str>; 10] = [
                (*file).into(),
                id.as_str().into(),
                if line == 0 { "".into() } else { line.to_string().into() },
                offsets.start.to_string().into(),
                offsets.end.to_string().into(),
                layer.as_str().into(),
                span.label.as_str().into(),
                words.into(),
                span.confidence.map(|confidence| rounded(confidence).to_string()).unwrap_or_default().into(),
                context.cell(&in_context, words, &offsets).into(),
            ];
            rows.write_record(cells.map(guard_formula))?;
        }
    }
    out.write_all(&rows.into_inner().map_err(|error| error.into_error())?)
}
