//! Column files, CSV and TSV: a token a row, or a text a row.

mod dialect;
mod header;
mod layout;
mod names;
mod recognise;

pub(crate) use dialect::DOCUMENT_START;
pub use dialect::split_quoted;
use dialect::{Content, Dialect, Row, SAMPLE_LINES};
use header::Sample;
pub use layout::Columns;
use layout::{Layout, Role};
pub(super) use names::is_class_name;
pub(crate) use names::{CONFIDENCE_SUFFIX, LABEL_PREFIX};
pub(crate) use recognise::recognise;

use super::{Context, Empty, Records, join_sentences, records};
use crate::carry::Carry;
use crate::error::quote;
use crate::input::{Line, Stream, split_lines, strip_bom};
use crate::scheme::OUTSIDE;
use crate::{Annotation, Format, Place, Record, Result, Word, comments, limits};

/// Whether a spreadsheet would run `cell`, or would once the apostrophes that guard it were gone.
pub(crate) fn is_formula(cell: &str) -> bool {
    let cell = cell.trim_start_matches('\'');
    cell.starts_with(['\t', '\r', '\n'])
        || cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

fn unguard(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell)
}

pub(super) fn open(stream: Stream, format: Format, context: Context) -> Result<(Records, Option<Columns>)> {
    let (file, options) = (stream.file(), &context.options);
    let dialect = match Dialect::of(stream.sample(), format) {
        Dialect::Spaces(_) if options.columns.len() == 1 => Dialect::Tokens,
        Dialect::Spaces(_) | Dialect::Tokens
            if options.columns.len() > 1 && !stream.sample().contains('\t') =>
        {
            Dialect::Spaces(options.columns.len())
        }
        dialect => dialect,
    };
    let mut lines = split_lines(stream.sample())
        .take(SAMPLE_LINES)
        .zip(1..)
        .map(|(text, number)| Line { number, text: text.into() });
    let (mut numbers, mut rows) = (Vec::new(), Vec::new());
    // A fault among these rows is met again, and reported, when they are read.
    while let Ok(Some(row)) = dialect.next_row(file, || Ok(lines.next())) {
        if let Content::Cells(cells) = row.content
            && !is_separator_hint(row.line, &cells)
        {
            numbers.push(row.line);
            rows.push(cells);
        }
    }
    drop(lines);
    let is_csv = matches!(dialect, Dialect::Quoted(separator) if separator != '\t');
    let has_sentences = numbers.windows(2).filter(|pair| pair[1] > pair[0] + 1).count() * 2 > rows.len() / 20;
    let prose = Sample(&rows).prose_column(has_sentences).filter(|_| options.columns.is_empty());
    let header = Sample(&rows).header(&options.columns, is_csv);
    let header = header.or_else(|| Sample(&rows).header_above_prose(prose?));
    let body = Sample(&rows[header.map_or(0, |row| row + 1)..]);
    let place = file.at(numbers.get(header.unwrap_or(0)).copied().unwrap_or(0));
    let layout = Layout::new(header.map(|row| rows[row].as_slice()), body, prose, options, &place)?;
    for &line in &numbers[..header.unwrap_or(0)] {
        context.notes.add(&file.at(line), "a row above the header is passed over");
    }
    let columns = (!rows.is_empty()).then(|| layout.columns.clone());
    let header = header.map(|row| (numbers[row], rows.swap_remove(row)));
    let mut table = Table { stream, dialect, layout, header, context, held: None, document: Word::default() };
    Ok((records(move || join_sentences(|| table.next_sentence())), columns))
}

/// Excel's `sep=;`, which splits into `sep=` and nothing.
fn is_separator_hint(line: usize, cells: &[Word]) -> bool {
    line == 1 && cells[0] == "sep="
}

struct Table {
    stream: Stream,
    dialect: Dialect,
    layout: Layout,
    /// The header's line and cells.
    header: Option<(usize, Vec<Word>)>,
    context: Context,
    /// The row that showed a sentence to have ended, and starts the next.
    held: Option<Row>,
    document: Word,
}

impl Table {
    fn next_row(&mut self) -> Result<Option<Row>> {
        let file = self.stream.file().clone();
        match self.held.take() {
            None => self.dialect.next_row(&file, || self.stream.next_line()),
            held => Ok(held),
        }
    }

    fn next_sentence(&mut self) -> Result<Option<(Record, Carry)>> {
        let (mut record, mut carry) = (Record::at(self.stream.file().clone()), Carry::default());
        let has_ids = self.layout.roles.contains(&Role::Sentence);
        let mut sentence = Word::default();
        while let Some(row) = self.next_row()? {
            let is_open = !record.tokens.is_empty();
            match row.content {
                Content::Blank if is_open && !has_ids => break,
                Content::Blank => {}
                Content::DocumentStart if is_open => {
                    self.held = Some(row);
                    break;
                }
                Content::DocumentStart => record.starts_document = true,
                Content::Comment(comment) => {
                    record.origin.place.line = row.line;
                    comments::read(&comment, &mut record, &mut carry)?;
                }
                Content::Cells(cells) if self.is_not_data(row.line, &cells) => {}
                Content::Cells(cells) => {
                    let place = self.stream.file().at(row.line);
                    let cells = self.fit(cells, &place)?;
                    let changed = |role: Role, now: &Word| {
                        let cell = self
                            .layout
                            .roles
                            .iter()
                            .position(|other| *other == role)
                            .map(|column| cells[column].trim());
                        cell.filter(|cell| !cell.is_empty() && cell != now).map(Word::from)
                    };
                    let (new_sentence, new_document) =
                        (changed(Role::Sentence, &sentence), changed(Role::Document, &self.document));
                    if is_open && (new_sentence.is_some() || new_document.is_some()) {
                        self.held = Some(Row { line: row.line, content: Content::Cells(cells) });
                        break;
                    }
                    sentence = new_sentence.unwrap_or(sentence);
                    if let Some(document) = new_document {
                        record.starts_document = true;
                        record.extra.insert("document_id".into(), document.as_str().into());
                        self.document = document;
                    }
                    self.add_row(&cells, &place, &mut record, &mut carry)?;
                    if record.text.is_some() {
                        break;
                    }
                }
            }
        }
        if !sentence.is_empty() && !self.layout.is_ours {
            record.extra.insert("id".into(), sentence.as_str().into());
        }
        let first_line = record.origin.token_lines.first().map(|&line| line as usize);
        record.origin.place.line = first_line.unwrap_or(record.origin.place.line);
        Ok((first_line.is_some() || record.text.is_some()).then_some((record, carry)))
    }

    /// Whether the row is the header, above it, or the header again where files were joined.
    fn is_not_data(&self, line: usize, cells: &[Word]) -> bool {
        is_separator_hint(line, cells)
            || self
                .header
                .as_ref()
                .is_some_and(|(last, header)| line <= *last || (cells.len() > 1 && cells == header))
    }

    /// The row with one cell for each column.
    fn fit(&self, mut cells: Vec<Word>, place: &Place) -> Result<Vec<Word>> {
        let roles = &self.layout.roles;
        let is_filled = |cell: &Word| cell.bytes().any(|byte| byte != b' ');
        let needed = roles.iter().rposition(|role| *role != Role::Vacant).map_or(0, |last| last + 1);
        let is_aligned_by_tabs = || {
            self.dialect == Dialect::Tabs
                && cells.iter().filter(|cell| is_filled(cell)).count() == roles.len()
        };
        if cells.len() > roles.len() && is_aligned_by_tabs() {
            cells.retain(is_filled);
        }
        if cells.len() < needed || cells.iter().skip(roles.len()).any(is_filled) {
            let found = cells.len();
            let cause = format!(
                "{found} column{} found, {} expected, in the row that starts with {}",
                if found == 1 { "" } else { "s" },
                self.layout.columns.names.len(),
                quote(&cells[0])
            );
            let fix = match self.dialect {
                Dialect::Spaces(_) => {
                    "give every token a value in each column (_ if unknown); if tokens hold spaces, separate columns with tabs; for running text, add --from text"
                }
                Dialect::Quoted(_) => {
                    "give every row a cell for each column (_ if unknown), and quote cells that hold the separator"
                }
                _ => {
                    "separate columns with tabs, give every token a value in each (_ if unknown), and start comments with #"
                }
            };
            return Err(place.error(cause, fix));
        }
        cells.resize(roles.len(), Word::default());
        Ok(cells)
    }

    fn add_row(&self, cells: &[Word], place: &Place, record: &mut Record, carry: &mut Carry) -> Result<()> {
        let mut layer = 0;
        for (role, cell) in self.layout.roles.iter().zip(cells) {
            let cell = if self.layout.is_padded && !cell.trim().is_empty() { cell.trim() } else { cell };
            let cell = if self.layout.is_ours { unguard(cell) } else { cell };
            let value = crate::record::trimmed(cell);
            match role {
                Role::Token => self.add_token(cell, place, record)?,
                Role::Text => {
                    record.origin.place = place.clone();
                    record.set_text(cell.into(), &self.context.options.tokeniser)?;
                }
                Role::Layer(name) => {
                    if layer == record.layers.len() {
                        record.layers.insert(name.clone(), Annotation::default());
                    }
                    record.layers[layer].tags.push(self.tag(name, value, place)?);
                    layer += 1;
                }
                _ if value.is_empty() => {}
                Role::Class(name) if value != "_" => {
                    let class = self.context.options.named(name, value, || place.clone())?;
                    record.labels.extend(class.map(|class| (name.clone(), class)));
                }
                Role::Member(name) => drop(record.extra.insert(name.to_string(), cell.into())),
                Role::Carry => *carry = Carry::parse(value, place)?,
                Role::Vacant => self.context.notes.add_example(
                    place,
                    "a value in a column without a name is passed over",
                    || quote(value),
                ),
                _ => {}
            }
        }
        Ok(())
    }

    fn add_token(&self, cell: &str, place: &Place, record: &mut Record) -> Result<()> {
        let trimmed = strip_bom(cell).trim_matches(' ');
        let token = if self.layout.is_ours || trimmed.is_empty() { cell } else { trimmed };
        if token.is_empty() {
            return Err(place.error("the token is missing", "fill in the token, or delete the row"));
        }
        if !self.layout.is_ours && token.contains('\n') {
            let fix = "if the token is a quote, write it as \"\"\"\"; otherwise remove the line break";
            return Err(place.error(format!("the token {} runs over several lines", quote(token)), fix));
        }
        if record.tokens.len() == limits::SENTENCE_TOKENS {
            return Err(limits::too_long_sentence(&record.token_place(0)));
        }
        record.tokens.push(token.into());
        record.origin.token_lines.push(place.line as u32);
        Ok(())
    }

    fn tag(&self, layer: &str, cell: &str, place: &Place) -> Result<Option<Word>> {
        let Context { options, notes, .. } = &self.context;
        match (cell, options.empty) {
            ("_", _) | ("", Some(Empty::Unknown)) => Ok(None),
            ("", Some(Empty::Negative)) => Ok(Some(OUTSIDE.into())),
            ("", None) => {
                notes.add(place, "an empty cell is read as an unknown label; with --empty negative it is O");
                Ok(None)
            }
            _ => options.named(layer, cell, || place.clone()),
        }
    }
}
