//! The `# key = value` lines above a sentence in column files and CoNLL-U.

use serde_json::Value;

use crate::carried::{self, Carried};
use crate::read::classes_in_text;
use crate::{Record, Result, clean};

/// The member that holds comments of no other form, one a line.
const FREE_COMMENTS: &str = "comment";

/// Whether `key` names metadata. Any other key is a sentence layer.
pub(crate) fn is_metadata(key: &str) -> bool {
    const WORDS: [&str; 17] = [
        "id",
        "text",
        "translit",
        "newdoc",
        "newpar",
        "source",
        "url",
        "date",
        "comment",
        "note",
        "meta",
        "global",
        "mwe",
        "author",
        "annotator",
        "title",
        "generator",
    ];
    key.to_lowercase().split(['_', ' ', '.', ':', '-', '[']).any(|word| WORDS.contains(&word))
}

/// The key and value of a comment, given without its `#`.
pub(crate) fn key_and_value(comment: &str) -> Option<(&str, &str)> {
    let (key, value) = comment.split_once('=')?;
    let key = key.trim();
    let is_name = key.starts_with(char::is_alphabetic) && key.split(' ').count() <= 2;
    is_name.then(|| (key, value.trim()))
}

/// Reads one comment, given without its `#`. The text goes to `carried`, as the tokens are yet to come.
pub(crate) fn read(comment: &str, record: &mut Record, carried: &mut Carried) -> Result<()> {
    let mut keep = |key: &str, value: &str| match record.extra.get_mut(key) {
        Some(Value::String(before)) => before.extend(["\n", value]),
        _ => drop(record.extra.insert(key.into(), value.into())),
    };
    match key_and_value(comment) {
        Some((carried::KEY, json)) => {
            let parsed = Carried::parse(json, record.place())?;
            *carried = Carried { text: parsed.text.or(carried.text.take()), ..parsed };
        }
        Some(("text", text)) => {
            carried.text.get_or_insert_with(|| text.into());
        }
        Some(("id" | "sent_id", id)) => keep("id", id),
        Some((key, value)) if is_metadata(key) => keep(key, value),
        Some((key, value)) => {
            record.labels.extend(classes_in_text(value).map(|classes| (clean(key), classes)))
        }
        None if comment.trim() == "newdoc" => {}
        None => keep(FREE_COMMENTS, comment.trim()),
    }
    record.starts_document |= comment.trim_start().starts_with("newdoc");
    Ok(())
}

/// Whether `value` comes back unchanged from a comment or a cell.
pub(crate) fn fits_a_line(value: &str) -> bool {
    !value.is_empty() && value == value.trim() && !value.contains(char::is_control)
}

/// The comments, without their `#`, that hold a record's id, labels, metadata and sentence breaks.
/// `shown_text` is the text that the caller writes as a comment of its own.
pub(crate) fn write(record: &Record, id_key: &str, shown_text: Option<&str>) -> Vec<String> {
    let mut lines = Vec::new();
    let text =
        record.text.as_ref().map(|text| &text.content).filter(|text| Some(text.as_str()) != shown_text);
    let mut carried = Carried { text: text.cloned(), breaks: record.breaks.clone(), ..Carried::default() };
    let fits = |key: &str, value: &str| {
        fits_a_line(key)
            && fits_a_line(value)
            && key_and_value(&format!("{key} = {value}")) == Some((key, value))
    };
    lines.extend(record.id().filter(|id| fits_a_line(id)).map(|id| format!("{id_key} = {id}")));
    for (key, value) in &record.extra {
        match value.as_str() {
            Some(id) if key == "id" && fits_a_line(id) => {}
            Some(free)
                if key == FREE_COMMENTS
                    && free.split('\n').all(|line| {
                        fits_a_line(line) && !line.contains('=') && !line.starts_with("newdoc")
                    }) =>
            {
                lines.extend(free.split('\n').map(String::from));
            }
            Some(value)
                if is_metadata(key) && !["text", "sent_id"].contains(&key.as_str()) && fits(key, value) =>
            {
                lines.push(format!("{key} = {value}"));
            }
            _ => drop(carried.extra.insert(key.clone(), value.clone())),
        }
    }
    for (layer, classes) in &record.labels {
        let text = classes.to_text();
        let comes_back = fits(layer, &text) && classes_in_text(&text).as_ref() == Some(classes);
        if !is_metadata(layer) && layer != carried::KEY && comes_back {
            lines.push(format!("{layer} = {text}"));
        } else {
            carried.labels.insert(layer.clone(), classes.clone());
        }
    }
    lines.extend(carried.to_value().map(|json| format!("{} = {json}", carried::KEY)));
    lines
}
