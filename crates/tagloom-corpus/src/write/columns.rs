//! Column files: a token a line, with tabs between the columns.

use std::borrow::Cow;
use std::io::{self, Write};

use super::Losses;
use crate::error::quote;
use crate::read::DOCUMENT_START;
use crate::{Columns, Record, Schema, Word, comments, same_name};

/// The layers of a table, which are fixed by its first row.
pub(super) struct TableColumns {
    pub(super) layers: Vec<Word>,
    pub(super) sentence_layers: Vec<Word>,
    /// The sentence layers that have a confidence.
    pub(super) predicted_classes: Vec<Word>,
}

impl TableColumns {
    pub(super) fn new(schema: &Schema, first: &Record) -> Self {
        let layers = schema.layers().map(|(name, _)| name.clone()).collect();
        let sentence_layers = schema.sentence_layers.iter().cloned().collect();
        Self { layers, sentence_layers, predicted_classes: first.class_predictions.keys().cloned().collect() }
    }

    /// A table with layers gets a header, unless it has just the columns of an `input` that had none.
    pub(super) fn needs_header(&self, input: Option<&Columns>) -> bool {
        let is_same = |input: &Columns| {
            input.names.first().is_some_and(|first| first == "token") && input.names[1..] == self.layers
        };
        !self.layers.is_empty() && !input.is_some_and(|input| !input.has_header && is_same(input))
    }

    /// The tags of each column.
    pub(super) fn tags<'a>(&self, losses: Losses<'a>) -> Vec<Cow<'a, [Option<Word>]>> {
        for late in
            losses.record.layers.keys().filter(|name| !self.layers.iter().any(|layer| same_name(layer, name)))
        {
            losses.note(
                &format!("the layer {}, which the first record lacked", quote(late)),
                "it is left out",
                String::new,
            );
        }
        self.layers.iter().map(|layer| losses.tags(layer)).collect()
    }

    pub(super) fn write(&self, out: &mut impl Write, losses: Losses, with_header: bool) -> io::Result<()> {
        let record = losses.record;
        let tags = self.tags(losses);
        if with_header {
            writeln!(
                out,
                "token\t{}",
                self.layers.iter().map(|layer| cell(layer, losses)).collect::<Vec<_>>().join("\t")
            )?;
        }
        if record.starts_document {
            writeln!(out, "{DOCUMENT_START}{}\n", "\tO".repeat(tags.len()))?;
        }
        let text =
            record.text.as_ref().map(|text| text.content.as_str()).filter(|text| comments::fits_a_line(text));
        for comment in
            comments::write(record, "id", text).into_iter().chain(text.map(|text| format!("text = {text}")))
        {
            writeln!(out, "# {comment}")?;
        }
        for sentence in record.sentences() {
            for token in sentence {
                let word = &record.tokens[token];
                if word.starts_with(DOCUMENT_START) || (tags.is_empty() && word.starts_with("# ")) {
                    let cause = format!("the token {} would be read back as a marker", quote(word));
                    return Err(record
                        .token_place(token)
                        .error(cause, "write jsonl or csv, which hold any token")
                        .into());
                }
                out.write_all(cell(word, losses).as_bytes())?;
                for tags in &tags {
                    out.write_all(b"\t")?;
                    out.write_all(cell(tags[token].as_deref().unwrap_or("_"), losses).as_bytes())?;
                }
                out.write_all(b"\n")?;
            }
            out.write_all(b"\n")?;
        }
        Ok(())
    }
}

/// `text` as a cell between tabs.
pub(super) fn cell<'a>(text: &'a str, losses: Losses) -> Cow<'a, str> {
    if !text.bytes().any(|byte| matches!(byte, b'\t' | b'\n' | b'\r')) {
        return text.into();
    }
    losses.note("a tab or line break in a token or label", "it is written as a space", || quote(text));
    text.replace(['\t', '\n', '\r'], " ").into()
}
