//! Raw text with a record on each line, which may start with fastText's `__label__` classes.

use super::Document;
use crate::input::{Stream, split_lines};
use crate::read::{DEFAULT_CLASS_LAYER, json};
use crate::{Record, Result, Word};

pub(super) fn next_record(stream: &mut Stream, document: &Document) -> Result<Option<Record>> {
    stream.finish_line()?;
    let start = stream.position();
    let Some(line) = stream.next_line()? else { return Ok(None) };
    let (classes, text) = fasttext_labels(&line.text);
    let labels = &line.text[..line.text.len() - text.len()];
    let mut excerpt = document.excerpt(line.number, start + labels.chars().count());
    excerpt.keep(text);
    let mut record = document.record(excerpt)?;
    if !classes.is_empty() {
        json::set_class(&mut record, DEFAULT_CLASS_LAYER, classes);
    }
    Ok(Some(record))
}

pub(super) fn is_fasttext(sample: &str) -> bool {
    split_lines(sample).take(20).any(|line| line.starts_with("__label__"))
}

/// The classes that start a line of fastText's training format, and the rest of the line.
fn fasttext_labels(mut line: &str) -> (Vec<Word>, &str) {
    let mut classes = Vec::new();
    while let Some((class, rest)) =
        line.strip_prefix("__label__").and_then(|rest| rest.split_once([' ', '\t']))
    {
        classes.push(crate::clean(class));
        line = rest.trim_start();
    }
    (classes, line)
}
