//! Raw text with a record on each line, which may start with fastText's `__label__` classes.

use super::{Context, DEFAULT_CLASS_LAYER, json};
use crate::input::Stream;
use crate::{Error, Record, Result, Word};

/// The lines of a file that is `in_folder` get its name as their `document_id`.
pub(super) fn next_record(stream: &mut Stream, in_folder: bool, context: &Context) -> Result<Option<Record>> {
    let Some(line) = stream.next_line()? else { return Ok(None) };
    let mut record = Record::at(stream.file().at(line.number));
    record.extra.extend(in_folder.then(|| ("document_id".into(), context.stem().as_str().into())));
    let (classes, text) = fasttext_labels(&line.text);
    if !classes.is_empty() {
        json::set_class(&mut record, DEFAULT_CLASS_LAYER, classes);
    }
    record.set_text(text.into(), &context.options.tokeniser).map_err(Error::within_record)?;
    Ok(Some(record))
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
