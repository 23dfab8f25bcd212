//! Spans that an annotation tool gives in characters, and the offsets that tools are known to get wrong.

use std::ops::Range;

use indexmap::IndexMap;

use crate::carry::Carry;
use crate::error::quote;
use crate::read::Context;
use crate::{Offsets, Place, Record, Result, Span, Word};

/// The layer of formats that have one and do not name it.
pub(crate) const DEFAULT_LAYER: &str = "ner";

/// A span in characters, with the text that the tool says it covers.
pub(super) struct Mark {
    pub(super) span: Span,
    pub(super) text: Option<String>,
    pub(super) line: usize,
}

/// Turns offsets that were counted in another way into code points.
type Recount<'a> = &'a dyn Fn(&Range<usize>) -> Range<usize>;

/// A record of `text`, split as it was when tagloom wrote it, or else by the tokeniser.
pub(super) fn record_of(text: String, carry: &Carry, place: &Place, context: &Context) -> Result<Record> {
    let mut record = Record::at(place.clone());
    match carry.token_offsets() {
        Some(offsets) => {
            record.set_split_text(text, offsets)?;
            carry.restore_breaks(&mut record);
        }
        None => record.set_text(text, &context.options.tokeniser)?,
    }
    Ok(record)
}

/// Sets the layers of a format that has just one: where tagloom wrote several, labels are `layer:LABEL`.
pub(super) fn set_nameless(
    record: &mut Record,
    marks: Vec<Mark>,
    carry: &Carry,
    context: &Context,
) -> Result<()> {
    let names = carry.layers.clone().unwrap_or_else(|| vec![DEFAULT_LAYER.into()]);
    let mut layers: IndexMap<Word, Vec<Mark>> =
        names.iter().take(crate::limits::LAYERS).map(|name| (name.clone(), Vec::new())).collect();
    for mut mark in marks {
        let prefixed = |name: &Word| {
            Some((name.clone(), Word::from(mark.span.label.strip_prefix(name.as_str())?.strip_prefix(':')?)))
        };
        let first = || (names.first().cloned().unwrap_or(DEFAULT_LAYER.into()), mark.span.label.clone());
        let (layer, label) =
            layers.keys().filter(|_| names.len() > 1).find_map(prefixed).unwrap_or_else(first);
        mark.span.label = label;
        layers.entry(layer).or_default().push(mark);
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
    layers: IndexMap<Word, Vec<Mark>>,
    context: &Context,
) -> Result<()> {
    join_spellings(layers).try_for_each(|(layer, marks)| set(record, &layer, marks, context))
}

/// Sets one layer, after checking its marks against the text.
pub(super) fn set(record: &mut Record, layer: &str, mut marks: Vec<Mark>, context: &Context) -> Result<()> {
    if let Some(text) = &record.text {
        let offsets = Offsets::new(&text.content);
        let fits = |mark: &Mark, chars: &Range<usize>| {
            let is_edge = |edge: fn(&Range<usize>) -> usize| {
                text.offsets.binary_search_by_key(&edge(chars), edge).is_ok()
            };
            match &mark.text {
                Some(expected) => offsets.get(chars).is_some_and(|found| is_same_text(found, expected)),
                None => is_edge(|range| range.start) && is_edge(|range| range.end),
            }
        };
        let given = |mark: &Mark| mark.span.chars.clone().unwrap_or_default();
        if let Some(misfit) = marks.iter().position(|mark| !fits(mark, &given(mark))) {
            let returns: Vec<usize> = text
                .content
                .match_indices("\r\n")
                .enumerate()
                .map(|(i, (byte, _))| offsets.chars_of_bytes(&(byte..byte)).start - i)
                .collect();
            let with_returns = |position: usize| position + returns.partition_point(|&at| at < position);
            let recounts: [(Recount, &str); 2] = [
                (&|units| offsets.chars_of_utf16(units), "offsets count UTF-16 units, and are converted"),
                (
                    &|chars| with_returns(chars.start)..with_returns(chars.end),
                    "offsets count CRLF as one character, and are converted",
                ),
            ];
            if let Some((recount, note)) = recounts
                .iter()
                .find(|(recount, _)| marks.iter().all(|mark| fits(mark, &recount(&given(mark)))))
            {
                context.notes.add(record.place(), note);
                marks.iter_mut().for_each(|mark| mark.span.chars = Some(recount(&given(mark))));
            } else if let Some(Mark { text: Some(expected), span, line }) =
                marks[misfit..].iter().find(|mark| mark.text.is_some() && !fits(mark, &given(mark)))
            {
                let chars = span.chars.clone().unwrap_or_default();
                let found = offsets.get(&chars).map_or("nothing".into(), quote);
                let cause = format!(
                    "the span {}..{} should cover {}, but covers {found}",
                    chars.start,
                    chars.end,
                    quote(expected)
                );
                return Err(record.place().at(*line).error(
                    cause,
                    "the text was changed after it was labelled; restore it, or correct the offsets",
                ));
            }
        }
    }
    record.set_char_spans(layer, marks.into_iter().map(|mark| mark.span).collect(), &context.notes)
}

/// Tools change the white space in their copy of a span's text, and Label Studio writes line breaks as `\n`.
fn is_same_text(found: &str, copy: &str) -> bool {
    let visible = |text: &str| text.replace("\\n", "").replace(char::is_whitespace, "");
    found == copy || visible(found) == visible(copy)
}
