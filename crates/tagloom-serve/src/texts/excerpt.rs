//! The few words of a text that a list shows, with their labels.

use std::ops::Range;

use serde::Serialize;
use tagloom_corpus::{Offsets, Record, Schema, Word, same_name};
use tagloom_prelabel::find_spelling;

use super::Filter;

/// The most tokens that are shown, and how many of them come before what was looked for.
const TOKENS: usize = 40;
const BEFORE: usize = 12;
/// A token may be encoded data of any length.
const MAX_CHARS: usize = 1000;

/// All its positions count code points of `text`.
#[derive(Default, Serialize)]
pub(crate) struct Excerpt {
    text: String,
    /// Whether the record has more text before it, and after it.
    is_cut: [bool; 2],
    /// What was looked for.
    found: Option<[usize; 2]>,
    marks: Vec<Mark>,
    /// Each with its layer first.
    classes: Vec<[Word; 2]>,
}

#[derive(Serialize)]
struct Mark {
    start: usize,
    end: usize,
    layer: Word,
    label: Word,
}

impl Excerpt {
    /// The part of `record` that has what `filter` looks for. A plain tag is marked only if it is looked for.
    pub(crate) fn of(record: &Record, schema: &Schema, filter: &Filter) -> Self {
        let mut claims = Vec::new();
        for (layer, annotation) in &record.layers {
            let is_span = schema.is_span(layer);
            let all =
                record.claims(annotation, is_span).into_iter().map(|(tokens, label)| (tokens, layer, label));
            claims.extend(all.filter(|(_, _, label)| is_span || filter.names(layer, label)));
        }
        let text = record.text_or_joined();
        let found = Some(&filter.needle)
            .filter(|needle| !needle.is_empty())
            .and_then(|needle| find_spelling(&text.content, needle));
        let at_found =
            found.as_ref().map(|chars| text.offsets.partition_point(|token| token.end <= chars.start));
        let labelled = claims.iter().find(|(_, layer, label)| filter.names(layer, label));
        let focus = at_found.or(labelled.map(|(tokens, ..)| tokens.start)).unwrap_or(0);
        let classes = record
            .labels
            .iter()
            .flat_map(|(layer, classes)| classes.chosen().iter().map(|class| [layer.clone(), class.clone()]));
        Self { classes: classes.collect(), ..Self::new(record, focus, found, claims) }
    }

    /// The part of `record` that has these `tokens`, with the spans of one `layer`.
    pub(crate) fn around(record: &Record, tokens: Range<usize>, layer: &str) -> Self {
        let layers = record.layers.iter().filter(|(name, _)| same_name(name, layer));
        let claims = layers.flat_map(|(name, annotation)| {
            record.claims(annotation, true).into_iter().map(move |(tokens, label)| (tokens, name, label))
        });
        let text = record.text_or_joined();
        let found = text.offsets[tokens.start].start..text.offsets[tokens.end - 1].end;
        Self::new(record, tokens.start, Some(found), claims.collect())
    }

    fn new(
        record: &Record,
        focus: usize,
        found: Option<Range<usize>>,
        claims: Vec<(Range<usize>, &Word, Word)>,
    ) -> Self {
        let text = record.text_or_joined();
        let offsets = &text.offsets;
        let last = offsets.len().min(focus.saturating_sub(BEFORE) + TOKENS);
        let first = last.saturating_sub(TOKENS);
        if last == 0 {
            return Self::default();
        }
        let start = offsets[first].start;
        let end = offsets[last - 1].end.min(start + MAX_CHARS);
        let within = |chars: Range<usize>| {
            (chars.start < end && start < chars.end)
                .then(|| [chars.start.max(start) - start, chars.end.min(end) - start])
        };
        let mark = |(tokens, layer, label): (Range<usize>, &Word, Word)| {
            let [start, end] = within(offsets[tokens.start].start..offsets[tokens.end - 1].end)?;
            Some(Mark { start, end, layer: layer.clone(), label })
        };
        Self {
            text: Offsets::new(&text.content).get(&(start..end)).unwrap_or_default().into(),
            is_cut: [first > 0, end < offsets[offsets.len() - 1].end],
            found: found.and_then(within),
            marks: claims.into_iter().filter_map(mark).collect(),
            classes: Vec::new(),
        }
    }
}
