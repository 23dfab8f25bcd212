//! Finds a table's header row, if it has one.

use crate::read::names::{is_known_name, is_layer_name, is_text_name, is_token_name};
use crate::scheme::{Tag, fits_span_layer, is_typed_tag};
use crate::{Word, same_name};

/// How many rows of titles and export details may stand above a header.
pub(super) const TITLE_ROWS: usize = 12;

/// The cells of a table's first rows.
#[derive(Clone, Copy)]
pub(super) struct FirstRows<'a>(pub(super) &'a [Vec<Word>]);

impl<'a> FirstRows<'a> {
    pub(super) fn column(self, column: usize) -> impl Iterator<Item = &'a str> + Clone {
        self.0.iter().map(move |row| row.get(column).map_or("", |cell| cell.trim()))
    }

    /// The share of a column's filled cells that pass `test`; 0 if it has none.
    pub(super) fn share(self, column: usize, test: impl Fn(&str) -> bool) -> f64 {
        let filled = self.column(column).filter(|cell| !cell.is_empty());
        filled.clone().filter(|cell| test(cell)).count() as f64 / filled.count().max(1) as f64
    }

    /// Whether a column numbers the rows, or the tokens of each sentence, from 0 or 1.
    pub(super) fn counts_up(self, column: usize) -> bool {
        let numbers = || self.column(column).map(|cell| cell.parse::<u64>().ok());
        let steps = || numbers().zip(numbers().skip(1));
        numbers().next().flatten().is_some_and(|first| first <= 1)
            && self.0.len() > 2
            && steps()
                .all(|step| matches!(step, (Some(before), Some(next)) if next <= 1 || next - 1 == before))
            && steps().any(|(_, next)| next == Some(2))
    }

    /// Whether at least half of a column's cells are empty or repeat the one above, as the ids of sentences do.
    pub(super) fn has_runs(self, column: usize) -> bool {
        let pairs = self.column(column).zip(self.column(column).skip(1));
        2 * pairs.filter(|(above, cell)| above == cell || cell.is_empty()).count() >= self.0.len().max(2) - 1
    }

    pub(super) fn holds_span_tags(self, column: usize) -> bool {
        self.share(column, |cell| ["O", "o", "_"].contains(&cell) || is_typed_tag(cell)) >= 0.9
            && self.share(column, is_typed_tag) > 0.0
    }

    /// The column of running text, in a table that has a text and its classes on each row. A table whose blank rows
    /// end sentences may have tokens with spaces, so there it takes longer cells.
    pub(super) fn prose_column(self, has_sentences: bool) -> Option<usize> {
        let (width, _) = super::dialect::mode(self.0.iter().map(Vec::len));
        let least = if has_sentences { 4 } else { 2 };
        let is_prose = |cell: &str| {
            cell.split_whitespace().count() >= least || (!cell.is_ascii() && cell.chars().count() > 4 * least)
        };
        let letters = |column: &usize| self.column(*column).map(str::len).sum::<usize>();
        let has_tags = (0..width).any(|column| self.holds_span_tags(column));
        (0..width)
            .max_by_key(letters)
            .filter(|&column| width > 1 && !has_tags && self.share(column, is_prose) > 0.6)
    }

    /// The header of a table of texts whose names are unfamiliar. That is the first row with several cells, if it has a
    /// short name over the `prose` column, and its other cells are neither numbers nor values that occur below.
    pub(super) fn header_above_prose(self, prose: usize) -> Option<usize> {
        let is_full = |row: &Vec<Word>| row.iter().filter(|cell| !cell.trim().is_empty()).count() > 1;
        let row = self.0.iter().take(TITLE_ROWS).position(is_full)?;
        let cells = self.0[row].iter().map(|cell| cell.trim()).enumerate();
        let below = FirstRows(&self.0[row + 1..]);
        let is_name = |(column, cell): (usize, &str)| match column == prose {
            true => cell.split(' ').count() <= 2 && cell.ends_with(char::is_alphanumeric),
            false => cell.parse::<f64>().is_err() && below.column(column).all(|other| other != cell),
        };
        cells.into_iter().all(is_name).then_some(row)
    }

    /// How many rows are titles above a table of span tags that has no header. They have no tag, and either several
    /// words in a cell or a blank line after them. `lines` has each row's number.
    pub(super) fn titles_above_tags(self, lines: &[usize]) -> usize {
        let is_tag = |cell: &Word| fits_span_layer(cell.trim());
        let is_data = |row: &Vec<Word>| row[0].starts_with('#') || row[1..].iter().any(is_tag);
        let count = self.0.iter().take(TITLE_ROWS).position(is_data).unwrap_or(0);
        let width = self.0.get(count).map_or(0, Vec::len);
        let is_set_off = count > 0 && lines[count] > lines[count - 1] + 1;
        // A first sentence that nobody has labelled has rows of the full width, with nothing in their last cells.
        let is_title = |row: &Vec<Word>| {
            row[0].trim().contains(' ')
                || (is_set_off && (row.len() != width || (count == 1 && !row[width - 1].is_empty())))
        };
        let has_tags = || self.0[count..].iter().flatten().any(|cell| is_typed_tag(cell.trim()));
        let is_tagged = 2 * self.0.iter().filter(|row| is_data(row)).count() > self.0.len();
        if self.0[..count].iter().all(is_title) && is_tagged && has_tags() { count } else { 0 }
    }

    /// The index of the first row that has the `name` which the user gave a column.
    pub(super) fn header_with(self, name: &str) -> Option<usize> {
        self.0.iter().take(TITLE_ROWS).position(|row| row.iter().any(|cell| same_name(cell.trim(), name)))
    }

    /// The index of the header among the rows. `named` are the names that the user gave the columns.
    pub(super) fn header(self, named: &[Word], is_csv: bool) -> Option<usize> {
        (0..self.0.len().min(TITLE_ROWS)).find(|&row| self.is_header(row, named, is_csv))
    }

    /// A header has the names that the user gave, or names the tokens and has no cell that looks like data.
    fn is_header(self, row: usize, named: &[Word], is_csv: bool) -> bool {
        let cells =
            || self.0[row].iter().map(|cell| cell.trim()).enumerate().filter(|(_, cell)| !cell.is_empty());
        let below = FirstRows(&self.0[row + 1..]);
        if cells().count() < 2 {
            let is_only_column = below.0.iter().all(|row| row.len() == 1);
            return is_csv
                && row == 0
                && is_only_column
                && cells().any(|(_, cell)| is_token_name(cell) || is_text_name(cell));
        }
        if cells().all(|(_, cell)| named.iter().any(|name| name != "_" && same_name(name, cell))) {
            return true;
        }
        if ["start", "end"].iter().all(|name| cells().any(|(_, cell)| same_name(cell, name)))
            && cells().count() > 2
        {
            return true;
        }
        let names_the_input = |cell: &str| is_token_name(cell) || is_text_name(cell);
        let others = || cells().filter(|(_, cell)| !is_token_name(cell));
        // A cell looks like data if it is a tag or recurs in its column. Copies of the whole row do not count, since
        // files that were joined repeat their header.
        let is_value = |(column, cell): (usize, &str)| {
            let copies = below.0.iter().filter(|other| **other == self.0[row]).count();
            cell == "_"
                || Tag::parse(cell).is_some()
                || below.column(column).filter(|other| *other == cell).count() > copies
        };
        let is_known = others().any(|(_, cell)| is_known_name(cell));
        let heads_span_tags = || {
            others().any(|cell| {
                below.holds_span_tags(cell.0) && !is_value(cell) && !is_mistyped_tag(cell.1, below)
            })
        };
        let Some((_, token_name)) = cells().find(|(_, cell)| names_the_input(cell)) else {
            // No name is familiar, as in another language. It is a header if it cannot be a row of the span tags
            // below.
            let is_as_wide = below.0.iter().any(|other| other.len() >= cells().count());
            return row == 0
                && is_as_wide
                && named.is_empty()
                && heads_span_tags()
                && !cells().skip(1).any(is_value);
        };
        if others().filter(|(_, cell)| !is_layer_name(cell) && !names_the_input(cell)).any(is_value) {
            return false;
        }
        // `Word NOUN` is a token with its tag, but `word sense` is a header.
        let is_upper = |cell: &str| !cell.contains(char::is_lowercase);
        let has_one_case = others().all(|(_, cell)| is_upper(cell) == is_upper(token_name));
        let is_wider_than_titles = self.0[..row]
            .iter()
            .all(|above| above.iter().filter(|cell| !cell.is_empty()).count() < cells().count());
        let is_known_here = is_known && (row == 0 || !others().all(is_value));
        is_known_here
            || ((row == 0 || is_wider_than_titles) && heads_span_tags())
            || (is_wider_than_titles && named.is_empty() && (has_one_case || is_csv))
    }
}

/// Whether `cell` is a type of the table's spans without its prefix, as `PER` is. Such a row is faulty data and no
/// header.
fn is_mistyped_tag(cell: &str, below: FirstRows) -> bool {
    let has_type = |tag: &Word| matches!(Tag::parse(tag), Some(Tag::Inside { label, .. }) if !label.is_empty() && cell.ends_with(label));
    !is_layer_name(cell) && below.0.iter().flatten().any(has_type)
}
