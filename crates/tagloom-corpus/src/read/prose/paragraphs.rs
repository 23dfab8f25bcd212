//! Joins the lines of plain text into paragraphs, or into one text.

use super::Document;
use super::cues::{Shape, joint};
use super::wrapping::Wrapping;
use crate::Result;
use crate::excerpt::ExcerptBuilder;
use crate::input::Stream;
use crate::read::Unit;

/// A line that is not blank.
struct Line {
    number: usize,
    /// How many code points of the file come before it.
    start: usize,
    text: String,
    /// The line ends and the blank lines between it and the one before.
    gap: String,
    follows_blank: bool,
}

/// What lies between two lines.
#[derive(PartialEq)]
enum Between {
    /// They were one line before it was wrapped.
    Wrap,
    /// The writer began a new line, as for an item of a list.
    NewLine,
    BlankLine,
}

pub(super) struct Paragraphs {
    stream: Stream,
    /// Without one, a record is what was one line before the text was wrapped.
    unit: Option<Unit>,
    wrapping: Option<Wrapping>,
    /// The first line of the next record, once it has been read.
    waiting: Option<Line>,
}

impl Paragraphs {
    pub(super) fn new(stream: Stream, unit: Option<Unit>, wrapping: Option<Wrapping>) -> Self {
        Self { stream, unit, wrapping, waiting: None }
    }

    pub(super) fn next(&mut self, document: &Document) -> Result<Option<ExcerptBuilder>> {
        let waiting = self.waiting.take().map_or_else(|| self.next_line(true), |line| Ok(Some(line)));
        let Some(mut line) = waiting? else { return Ok(None) };
        let Shape { margin, body } = Shape::of(&line.text);
        let mut excerpt = document.excerpt(line.number, line.start + margin.chars().count());
        excerpt.keep(body);
        let mut first = line.text.clone();
        while let Some(next) = self.next_line(self.unit == Some(Unit::File))? {
            let between = self.between(&first, &line, &next);
            if self.unit.is_none() && between != Between::Wrap {
                self.waiting = Some(next);
                break;
            }
            let Shape { margin, body } = Shape::of(&next.text);
            let gap = [&line.text[line.text.trim_end().len()..], &next.gap, margin].concat();
            match between {
                Between::Wrap => excerpt.replace(&gap, joint(excerpt.text(), body)),
                Between::NewLine => excerpt.replace(&gap, "\n"),
                Between::BlankLine => excerpt.replace(&gap, "\n\n"),
            }
            excerpt.keep(body);
            document.check_length(&excerpt)?;
            if between != Between::Wrap {
                first.clone_from(&next.text);
            }
            line = next;
        }
        Ok(Some(excerpt))
    }

    /// `first` is the line with which the paragraph or the item of `line` starts.
    fn between(&self, first: &str, line: &Line, next: &Line) -> Between {
        let [first, before, after] = [first, &line.text, &next.text].map(Shape::of);
        let is_wrap = match self.wrapping {
            _ if next.follows_blank => return Between::BlankLine,
            Some(wrapping) => wrapping.joins(first, before, after),
            None => before.may_run_into(after) && !before.is_set_off_from(after),
        };
        if is_wrap { Between::Wrap } else { Between::NewLine }
    }

    /// The next line with words in it. Unless it `passes_blanks`, it stops at a blank line, so that a paragraph on
    /// standard input is answered at once.
    fn next_line(&mut self, passes_blanks: bool) -> Result<Option<Line>> {
        let mut gap = String::new();
        let mut follows_blank = false;
        loop {
            gap.push_str(self.stream.finish_line()?);
            let start = self.stream.position();
            let Some(line) = self.stream.next_line()? else { return Ok(None) };
            if !Shape::of(&line.text).is_blank() {
                return Ok(Some(Line { number: line.number, start, text: line.text, gap, follows_blank }));
            } else if !passes_blanks {
                return Ok(None);
            }
            follows_blank = true;
            match self.unit {
                Some(Unit::File) => gap.push_str(&line.text),
                // A record starts after them, so the blank lines need not be kept.
                _ => gap.clear(),
            }
        }
    }
}
