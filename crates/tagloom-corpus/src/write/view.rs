//! A coloured view for people. Whatever prints it removes the colours where they are not wanted.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use crate::{Annotation, NO_CLASS, Record, Schema, Word, printable};

const DIM: Style = Style::new().dimmed();
const COLOURS: [AnsiColor; 6] = [
    AnsiColor::Cyan,
    AnsiColor::Green,
    AnsiColor::Magenta,
    AnsiColor::Yellow,
    AnsiColor::Blue,
    AnsiColor::Red,
];

/// A tag's confidence is shown below this; a span's always.
const DOUBTFUL: f32 = 0.9;

/// A colour that depends on the label alone, so that it is the same in every record.
fn style_of(label: &str) -> Style {
    COLOURS[label.bytes().map(usize::from).sum::<usize>() % COLOURS.len()].on_default()
}

fn percent(confidence: Option<f32>) -> String {
    confidence.map_or(String::new(), |confidence| format!(" {DIM}{:.0}%{DIM:#}", 100.0 * confidence))
}

pub(super) fn write(out: &mut impl Write, record: &Record, schema: &Schema) -> io::Result<()> {
    let width =
        record.layers.keys().chain(record.labels.keys()).map(|name| name.chars().count()).max().unwrap_or(0);
    let layers: Vec<_> = (record.layers.iter().filter(|(_, layer)| !layer.is_unknown()))
        .map(|(name, layer)| {
            (name, if schema.is_span(name) { bracketed(record, layer) } else { slashed(record, layer) })
        })
        .collect();
    for sentence in record.sentences() {
        if layers.is_empty() && record.class_predictions.is_empty() {
            writeln!(out, "{}", printable(&record.tokens[sentence.clone()].join(" ")))?;
        }
        for (name, words) in &layers {
            writeln!(out, "{DIM}{:width$}{DIM:#}  {}", printable(name), words[sentence.clone()].join(" "))?;
        }
    }
    let none = [Word::from(NO_CLASS)];
    let lines = record.labels.iter().flat_map(|(name, classes)| {
        let classes = if classes.chosen().is_empty() { &none } else { classes.chosen() };
        classes.iter().map(move |class| (name, class))
    });
    for (name, class) in lines {
        let style = style_of(class);
        let prediction = record.class_prediction(name);
        write!(out, "{DIM}{:width$}{DIM:#}  {style}{}{style:#}", printable(name), printable(class))?;
        if let Some(prediction) = prediction {
            let scores = prediction.evidence.get(class);
            write!(out, "{}", percent(prediction.confidence_of(class)))?;
            if scores.is_some() || layers.is_empty() {
                write!(out, "  {}", highlighted(record, scores.map_or(&[], Vec::as_slice), style))?;
            }
        }
        writeln!(out)?;
    }
    writeln!(out)
}

/// Each token as `word/TAG`.
fn slashed(record: &Record, layer: &Annotation) -> Vec<String> {
    let word = |token: usize| {
        let tag = layer.tags[token].as_deref().unwrap_or("_");
        let style = style_of(tag);
        let low_confidence = layer.confidence.get(token).copied().filter(|&confidence| confidence < DOUBTFUL);
        format!(
            "{}{style}/{}{style:#}{}",
            printable(&record.tokens[token]),
            printable(tag),
            percent(low_confidence)
        )
    };
    (0..record.tokens.len()).map(word).collect()
}

/// Each token, with the brackets and labels of the spans that start or end at it.
fn bracketed(record: &Record, layer: &Annotation) -> Vec<String> {
    let mut words: Vec<String> = record.tokens.iter().map(|token| printable(token)).collect();
    let mut spans = record.spans(layer).into_owned();
    spans.sort_by_key(|span| span.tokens.len());
    for span in spans {
        let style = style_of(&span.label).bold();
        words[span.tokens.start].insert_str(0, &format!("{style}[{style:#}"));
        words[span.tokens.end - 1] += &format!(
            " {style}{}{style:#}{}{style}]{style:#}",
            printable(&span.label),
            percent(span.confidence)
        );
    }
    words
}

/// The tokens, with those that are evidence between asterisks, which show where colour does not.
fn highlighted(record: &Record, scores: &[f32], style: Style) -> String {
    let style = style.bold().underline();
    let word = |(index, token): (usize, &Word)| match scores.get(index) {
        Some(&score) if score >= 0.5 => format!("{style}*{}*{style:#}", printable(token)),
        _ => printable(token),
    };
    record.tokens.iter().enumerate().map(word).collect::<Vec<_>>().join(" ")
}
