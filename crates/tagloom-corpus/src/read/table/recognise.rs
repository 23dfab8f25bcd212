//! Tells a table from prose, in a file whose name does not.
//!
//! Prose that is taken for a table loses most of its words in silence, while a table that is taken for prose shows it
//! at once. So a table must prove itself, with something that running text does not have.

use std::collections::HashSet;

use super::dialect::{Dialect, SAMPLE_LINES, data_lines, mode, titles};
use crate::input::split_lines;
use crate::read::json::has_tag_run;
use crate::read::names::{is_known_name, is_text_name, is_token_name};
use crate::scheme::{Tag, fits_span_layer, is_typed_tag};
use crate::{Format, limits};

/// From this many rows on, it is no accident that all have the same number of cells.
const MANY_ROWS: usize = 20;

/// The commonest tags of Universal Dependencies, the Penn Treebank and the Stuttgart-Tübingen set.
const PARTS_OF_SPEECH: &str = "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ VERB CC CD DT IN JJ MD NN \
                               NNP NNS PRP RB VB VBD VBG VBN VBP VBZ ADJA APPR ART KON NE PPER VAFIN VVFIN";

/// The first lines of a file, cut at the separators outside quotes. That is close enough for a guess.
struct RoughRows<'a> {
    cells: Vec<Vec<&'a str>>,
    /// The commonest number of cells, and the share of rows that have it.
    width: usize,
    regularity: f64,
    has_blank_lines: bool,
}

fn has_words(cell: &str) -> bool {
    cell.contains(' ') || cell.contains(['。', '，', '、']) && cell.chars().count() > 1
}

/// Whether `row` names the tokens or the text, and a column that tagloom knows.
pub(super) fn is_header(row: &[&str]) -> bool {
    // A name has no full stop, as the last word of `Text label.` has.
    row.iter().all(|cell| cell.split(' ').count() <= 2 && !cell.ends_with(['.', '!', '?']))
        && row.iter().any(|cell| is_token_name(cell) || is_text_name(cell))
        && row.iter().any(|cell| is_known_name(cell) && !is_text_name(cell))
}

impl<'a> RoughRows<'a> {
    fn new(sample: &'a str, separator: char) -> Self {
        let cut = |line: &'a str| {
            let mut is_quoted = false;
            let separates = move |character: char| {
                is_quoted ^= character == '"' && !separator.is_whitespace();
                character == separator && !is_quoted
            };
            let cells =
                line.trim_start().split(separates).filter(|cell| separator != ' ' || !cell.is_empty());
            cells.map(|cell| cell.trim_matches([' ', '"'])).take(limits::LAYERS).collect()
        };
        let cells: Vec<Vec<&str>> = data_lines(sample).skip(titles(sample)).map(cut).collect();
        let (width, regularity) = mode(cells.iter().map(Vec::len));
        let has_blank_lines =
            split_lines(sample.trim()).take(SAMPLE_LINES).any(|line| line.trim().is_empty());
        Self { cells, width, regularity, has_blank_lines }
    }

    fn column(&self, column: usize) -> impl Iterator<Item = &'a str> + Clone {
        self.cells.iter().map(move |row| row.get(column).copied().unwrap_or_default())
    }

    fn share(&self, column: usize, test: impl Fn(&str) -> bool) -> f64 {
        self.column(column).filter(|cell| test(cell)).count() as f64 / self.cells.len().max(1) as f64
    }

    fn repeats_values(&self, column: usize) -> bool {
        2 * self.column(column).collect::<HashSet<_>>().len() <= self.cells.len()
    }

    /// Whether a column holds span tags. Words such as `e-mail`, `U-Boat` and `B-12` are spelt like tags too, so it
    /// must also have a span of several tokens, or enough cells that are `O` or have a type in capitals.
    fn has_span_tags(&self, column: usize) -> bool {
        let tags = self.column(column).map(Tag::parse);
        let goes_on =
            tags.clone().zip(tags.skip(1)).any(|pair| matches!(pair, (Some(a), Some(b)) if a.runs_into(b)));
        let is_capitals = |cell: &str| {
            cell.len() > 3
                && cell.starts_with(['B', 'I', 'S'])
                && cell[1..].bytes().skip(1).all(|byte| byte.is_ascii_uppercase())
        };
        let is_unmistakable =
            |cell: &str| cell == "O" || cell == "_" || (is_typed_tag(cell) && is_capitals(cell));
        self.share(column, |cell| cell == "O" || cell == "_" || is_typed_tag(cell)) >= 0.6
            && (goes_on || self.share(column, is_unmistakable) >= 0.3)
    }

    /// Whether a column holds plain tags: known parts of speech, capitals beside tokens that include full stops, or a
    /// few values that repeat over many sentences. Capitals alone prove nothing, as lines of prose may all end in `NYC`
    /// or `FBI`.
    fn has_plain_tags(&self, column: usize) -> bool {
        let is_capitals = |cell: &str| {
            cell.len() < 12 && !cell.contains(char::is_lowercase) && cell.contains(char::is_uppercase)
        };
        let has_end_marks = self.column(0).any(|cell| [".", "?", "!"].contains(&cell));
        let is_long_and_narrow = self.has_blank_lines
            && self.cells.len() >= MANY_ROWS
            && self.regularity >= 0.98
            && self.width <= 4;
        self.share(column, |cell| PARTS_OF_SPEECH.split(' ').any(|tag| tag == cell)) >= 0.6
            || (has_end_marks && self.share(column, is_capitals) >= 0.6)
            || (is_long_and_narrow && self.repeats_values(column))
    }

    fn has_tags(&self) -> bool {
        let is_tags = |column| self.has_span_tags(column) || self.has_plain_tags(column);
        self.cells.len() > 1 && self.regularity >= 0.7 && (1..self.width).any(is_tags)
    }

    fn has_header(&self) -> bool {
        self.cells.len() > 1 && is_header(&self.cells[0])
    }

    /// Whether lines with tabs are a table. People also put tabs into prose: to indent, to number a list or to set off
    /// a speaker's name.
    fn is_tab_table(&self) -> bool {
        let is_prose = |column: &usize| self.share(*column, has_words) >= 0.5;
        let prose = Vec::from_iter((0..self.width).filter(is_prose));
        let is_list_mark_or_speaker =
            |cell: &str| cell.ends_with([':', '.', ')']) || !cell.contains(char::is_alphanumeric);
        match self.cells.len() {
            _ if self.has_tags() || self.has_header() => true,
            _ if (1..self.width).any(|column| self.share(column, has_tag_run) > 0.3) => true,
            _ if self.width < 2 || self.regularity < 0.6 => false,
            1 => {
                let is_capitals = |cell: &str| {
                    cell.contains(char::is_uppercase)
                        && !cell.contains(|letter: char| letter.is_lowercase() || letter == ' ')
                };
                !has_words(self.cells[0][0])
                    && self.cells[0][1..].iter().any(|cell| fits_span_layer(cell) || is_capitals(cell))
            }
            _ if prose.is_empty() => true,
            // A text on each row, with classes or ids beside it.
            rows => {
                let beside =
                    |column: usize| !prose.contains(&column) || (rows >= 4 && self.repeats_values(column));
                (0..self.width)
                    .any(|column| beside(column) && self.share(column, is_list_mark_or_speaker) < 0.5)
            }
        }
    }

    /// A token on each line, and a blank line after each sentence.
    fn is_token_list(&self, sample: &str) -> bool {
        // The lines of a script without spaces are single words too, but long ones, or end in a full stop.
        let letters: usize = self.column(0).map(|line| line.chars().count()).sum();
        let is_sentence =
            |line: &str| line.chars().count() > 3 && line.ends_with(['.', '!', '?', '。', '！', '？']);
        let lines =
            Vec::from_iter(split_lines(sample).take(SAMPLE_LINES).map(|line| !line.trim().is_empty()));
        (self.has_blank_lines || sample.ends_with("\n\n"))
            && lines.windows(2).any(|pair| pair[0] && pair[1])
            && letters <= 8 * self.cells.len()
            && self.share(0, has_words) < 0.1
            && self.share(0, is_sentence) < 0.3
    }
}

/// Whether `sample` is laid out for people, as Markdown is: a table with a rule under its header, or a list with bullets.
fn is_for_people(sample: &str) -> bool {
    let is_rule = |line: &str| {
        line.contains("--") && line.contains('|') && line.chars().all(|mark| "|-:+ ".contains(mark))
    };
    let is_item = |line: &&str| ["- ", "* ", "• "].iter().any(|bullet| line.trim_start().starts_with(bullet));
    let lines = data_lines(sample);
    lines.clone().take(5).any(is_rule) || 2 * lines.clone().filter(is_item).count() > lines.count().max(2)
}

/// The kind of table that `sample` starts, if it is not running text.
pub(crate) fn recognise(sample: &str) -> Option<Format> {
    let (is_table, format) = match Dialect::of(sample, Format::Columns) {
        Dialect::Tabs | Dialect::Quoted('\t') => {
            let rows = RoughRows::new(sample, '\t');
            (rows.cells.is_empty() || rows.is_tab_table(), Format::Columns)
        }
        Dialect::Tokens => (RoughRows::new(sample, '\t').is_token_list(sample), Format::Columns),
        Dialect::SpacedLabels(_) => (true, Format::Columns),
        Dialect::Spaces(_) => {
            let rows = RoughRows::new(sample, ' ');
            let has_header = rows.has_header() && is_token_name(rows.cells[0][0]) && rows.regularity == 1.0;
            (has_header || rows.has_tags(), Format::Columns)
        }
        Dialect::Quoted(separator) => {
            let rows = RoughRows::new(sample, separator);
            // A program writes no space after a separator, and a person does.
            let is_unspaced = |header: &str| {
                !header.contains(&format!("{separator} ")) && header.split(' ').count() <= rows.width
            };
            let names_tokens = rows.cells.len() > 1
                && rows.cells[0].iter().any(|cell| is_token_name(cell))
                && data_lines(sample).nth(titles(sample)).is_some_and(is_unspaced);
            let has_header = names_tokens || rows.has_header();
            (rows.width > 1 && (has_header || rows.has_tags()), Format::Csv)
        }
    };
    (is_table && !is_for_people(sample)).then_some(format)
}
