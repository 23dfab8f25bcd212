//! Column files, CSV and TSV: a token a row, or a text a row.

mod dialect;
mod header;
mod layout;
mod names;
mod reader;
mod recognise;

pub(crate) use dialect::DOCUMENT_START;
pub use dialect::split_quoted;
use dialect::{Dialect, RowKind, SAMPLE_LINES};
use header::FirstRows;
pub use layout::Columns;
use layout::Layout;
pub(super) use names::is_class_name;
pub(crate) use names::{CONFIDENCE_SUFFIX, LABEL_PREFIX};
use reader::TableReader;
pub(crate) use recognise::recognise;

use super::{Context, Records, join_sentences, records};
use crate::input::{Line, Stream, split_lines};
use crate::{Format, Result, Word};

/// Whether a spreadsheet would run `cell`, or would once the apostrophes that guard it were gone.
pub(crate) fn is_formula(cell: &str) -> bool {
    let cell = cell.trim_start_matches('\'');
    cell.starts_with(['\t', '\r', '\n'])
        || cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

/// `cell` without the apostrophe that [`crate::guard_formula`] put before it.
fn unguard(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell)
}

/// The dialect that the sample shows, corrected by the number of `--columns` where spaces leave it in doubt.
fn choose_dialect(sample: &str, format: Format, columns: usize) -> Dialect {
    match Dialect::of(sample, format) {
        Dialect::Spaces(_) if columns == 1 => Dialect::Tokens,
        Dialect::Spaces(_) | Dialect::Tokens if columns > 1 && !sample.contains('\t') => {
            Dialect::Spaces(columns)
        }
        dialect => dialect,
    }
}

/// The line numbers and the cells of the rows in the stream's sample, without blank lines and comments.
fn sample_rows(stream: &Stream, dialect: Dialect) -> (Vec<usize>, Vec<Vec<Word>>) {
    let lines = split_lines(stream.sample()).take(SAMPLE_LINES).zip(1..);
    let mut lines = lines.map(|(text, number)| Line { number, text: text.into() });
    let mut numbers = Vec::new();
    let mut rows = Vec::new();
    // A fault among these rows is met again, and reported, when they are read.
    while let Ok(Some(row)) = dialect.next_row(stream.file(), || Ok(lines.next())) {
        if let RowKind::Cells(cells) = row.kind
            && !is_separator_hint(row.line, &cells)
        {
            numbers.push(row.line);
            rows.push(cells);
        }
    }
    (numbers, rows)
}

/// Works out the dialect, the header and what each column holds from the first rows, and then streams the records.
pub(super) fn open(stream: Stream, format: Format, context: Context) -> Result<(Records, Option<Columns>)> {
    let file = stream.file();
    let options = &context.options;
    let dialect = choose_dialect(stream.sample(), format, options.columns.len());
    let (numbers, mut rows) = sample_rows(&stream, dialect);
    let is_csv = matches!(dialect, Dialect::Quoted(separator) if separator != '\t');
    // Gaps between the rows' line numbers are blank lines or comments, which end sentences.
    let has_sentences = numbers.windows(2).filter(|pair| pair[1] > pair[0] + 1).count() * 2 > rows.len() / 20;
    let prose = FirstRows(&rows).prose_column(has_sentences).filter(|_| options.columns.is_empty());
    let header = FirstRows(&rows).header(&options.columns, is_csv);
    let header = header.or_else(|| FirstRows(&rows).header_above_prose(prose?));
    let body = FirstRows(&rows[header.map_or(0, |row| row + 1)..]);
    let place = file.at(numbers.get(header.unwrap_or(0)).copied().unwrap_or(0));
    let layout = Layout::new(header.map(|row| rows[row].as_slice()), body, prose, options, &place)?;
    for &line in &numbers[..header.unwrap_or(0)] {
        context.notes.add(&file.at(line), "a row above the header is passed over");
    }
    let columns = (!rows.is_empty()).then(|| layout.columns.clone());
    let header = header.map(|row| (numbers[row], rows.swap_remove(row)));
    let mut table = TableReader::new(stream, dialect, layout, header, context);
    Ok((records(move || join_sentences(|| table.next_sentence())), columns))
}

/// Excel's `sep=;`, which splits into `sep=` and nothing.
fn is_separator_hint(line: usize, cells: &[Word]) -> bool {
    line == 1 && cells[0] == "sep="
}
