//! Lays a table of spans over the corpus that it is scored with.
//!
//! The table has no row for a text without spans, and has a long text only in sentences. So its records cannot be paired
//! with others as they are.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use crate::span_context::Visible;
use crate::{Corpus, Format, Notes, Record, Result, Span, Word};

/// A text of the other corpus, with the spans that the table has given it so far.
struct Target {
    visible: Visible,
    /// The bytes of `visible` up to the end of the last context that was found in it.
    done: usize,
    spans: Vec<(Word, Span)>,
}

impl Target {
    /// Takes the spans of a `context` whose text is `visible`, if that is in what is left of this text.
    fn take(&mut self, context: &Record, visible: &Visible) -> bool {
        let Some(index) = self.visible.text[self.done..].find(&visible.text) else { return false };
        let start = self.done + index;
        for (layer, annotation) in &context.layers {
            for span in annotation.spans.iter().flatten() {
                let Range { start: first, end } = visible.bytes(&span.chars.clone().unwrap_or_default());
                let chars = (first < end).then(|| self.visible.chars(&(start + first..start + end)));
                self.spans.extend(chars.map(|chars| (layer.clone(), Span::of_chars(chars, &span.label))));
            }
        }
        self.done = start + visible.text.len();
        true
    }
}

/// The text of `record` with just these `spans`, in the layers of the `table`.
fn with_spans(record: &Record, spans: &[(Word, Span)], table: &Corpus) -> Result<Record> {
    let mut copy = Record { text: Some(record.text_or_joined().into_owned()), ..record.clone() };
    copy.layers.clear();
    copy.labels.clear();
    copy.class_predictions.clear();
    for (layer, _) in table.schema.layers() {
        let of_layer = spans.iter().filter(|(name, _)| name == layer).map(|(_, span)| span.clone());
        copy.set_char_spans(layer, of_layer.collect(), &Notes::default())?;
    }
    Ok(copy)
}

/// Each of the `texts` with the spans that the `table` has for it, and the table's records that are in none of them.
///
/// A context is looked for in the text with its id or its number, in an equal text, and in the one named as its file.
fn lay_over<'a>(table: &'a Corpus, texts: &[Record]) -> Result<(Vec<Record>, Vec<&'a Record>)> {
    let visible = |record: &Record| Visible::of(&record.text_or_joined().content);
    let mut targets = Vec::from_iter(texts.iter().map(|record| Target {
        visible: visible(record),
        done: 0,
        spans: Vec::new(),
    }));
    let mut by_id: HashMap<String, Vec<usize>> = HashMap::new();
    let mut by_text: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, record) in texts.iter().enumerate().rev() {
        by_id.entry(record.id().unwrap_or_else(|| (index + 1).to_string())).or_default().push(index);
        by_text.entry(targets[index].visible.text.clone()).or_default().push(index);
    }
    let mut strays = Vec::new();
    for context in &table.records {
        let visible = visible(context);
        let mut take = |index: usize| targets[index].take(context, &visible);
        let with_id = |id: Option<&str>| id.and_then(|id| by_id.get(id)).into_iter().flatten().rev().copied();
        let file =
            context.extra.get("document_id").and_then(|file| Path::new(file.as_str()?).file_stem()?.to_str());
        let is_placed = with_id(context.id().as_deref()).any(&mut take)
            || std::iter::from_fn(|| by_text.get_mut(&visible.text)?.pop()).any(&mut take)
            || with_id(file).any(&mut take);
        strays.extend((!is_placed).then_some(context));
    }
    let laid = texts.iter().zip(&targets).map(|(record, target)| with_spans(record, &target.spans, table));
    Ok((laid.collect::<Result<_>>()?, strays))
}

impl Corpus {
    /// The gold and the predictions with the same texts, if either is a table of spans. A text that such a table has no
    /// row for has no spans.
    pub fn with_same_texts<'a>(gold: &'a Self, predicted: &'a Self) -> Result<[Cow<'a, Self>; 2]> {
        let is_swapped = predicted.format != Format::Spans;
        let (other, table) = if is_swapped { (predicted, gold) } else { (gold, predicted) };
        if table.format != Format::Spans {
            return Ok([gold, predicted].map(Cow::Borrowed));
        }
        let (mut records, strays) = lay_over(table, &other.records)?;
        let mut other = Cow::Borrowed(other);
        for stray in strays {
            if other.format != Format::Spans {
                let cause = format!("this row's context is in no text of {}", other.place);
                return Err(stray.place().error(cause, "score a table that was made from the same texts"));
            }
            let blank = with_spans(stray, &[], &other)?;
            other.to_mut().records.push(blank);
            records.push(stray.clone());
        }
        let table = Cow::Owned(Self { records, ..table.clone() });
        Ok(if is_swapped { [table, other] } else { [other, table] })
    }
}
