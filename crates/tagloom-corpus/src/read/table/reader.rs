//! Reads a table's rows into records, once its dialect and layout are known.

use super::dialect::{Dialect, Row, RowKind};
use super::layout::{Layout, Role};
use super::{is_separator_hint, unguard};
use crate::carried::Carried;
use crate::error::quote;
use crate::input::{Stream, strip_bom};
use crate::read::{Context, Empty};
use crate::scheme::OUTSIDE;
use crate::{Annotation, Place, Record, Result, Word, comments, limits};

/// Reads the rows of a table into sentences.
pub(super) struct TableReader {
    stream: Stream,
    dialect: Dialect,
    layout: Layout,
    /// The header's line and cells.
    header: Option<(usize, Vec<Word>)>,
    context: Context,
    /// The row that showed a sentence to have ended, and starts the next.
    next_start: Option<Row>,
    /// The id of the current document, if a column has one.
    document: Word,
}

impl TableReader {
    pub(super) fn new(
        stream: Stream,
        dialect: Dialect,
        layout: Layout,
        header: Option<(usize, Vec<Word>)>,
        context: Context,
    ) -> Self {
        Self { stream, dialect, layout, header, context, next_start: None, document: Word::default() }
    }

    fn next_row(&mut self) -> Result<Option<Row>> {
        let file = self.stream.file().clone();
        match self.next_start.take() {
            None => self.dialect.next_row(&file, || self.stream.next_line()),
            next_start => Ok(next_start),
        }
    }

    /// The next sentence, or the next row of a table of texts.
    pub(super) fn next_sentence(&mut self) -> Result<Option<(Record, Carried)>> {
        let mut record = Record::at(self.stream.file().clone());
        let mut carried = Carried::default();
        let has_ids = self.layout.roles.contains(&Role::Sentence);
        let mut sentence = Word::default();
        while let Some(row) = self.next_row()? {
            let is_open = !record.tokens.is_empty();
            match row.kind {
                RowKind::Blank if is_open && !has_ids => break,
                RowKind::Blank => {}
                RowKind::DocumentStart if is_open => {
                    self.next_start = Some(row);
                    break;
                }
                RowKind::DocumentStart => record.starts_document = true,
                RowKind::Comment(comment) => {
                    record.origin.place.line = row.line;
                    comments::read(&comment, &mut record, &mut carried)?;
                }
                RowKind::Cells(cells) if self.is_not_data(row.line, &cells) => {}
                RowKind::Cells(cells) => {
                    let place = self.stream.file().at(row.line);
                    let cells = self.fit_to_columns(cells, &place)?;
                    let new_sentence = self.changed_id(&cells, Role::Sentence, &sentence);
                    let new_document = self.changed_id(&cells, Role::Document, &self.document);
                    if is_open && (new_sentence.is_some() || new_document.is_some()) {
                        self.next_start = Some(Row { line: row.line, kind: RowKind::Cells(cells) });
                        break;
                    }
                    sentence = new_sentence.unwrap_or(sentence);
                    if let Some(document) = new_document {
                        record.starts_document = true;
                        record.extra.insert("document_id".into(), document.as_str().into());
                        self.document = document;
                    }
                    self.add_row(&cells, &place, &mut record, &mut carried)?;
                    if record.text.is_some() {
                        break;
                    }
                }
            }
        }
        if !sentence.is_empty() && !self.layout.is_from_tagloom {
            record.extra.insert("id".into(), sentence.as_str().into());
        }
        let first_line = record.origin.token_lines.first().map(|&line| line as usize);
        record.origin.place.line = first_line.unwrap_or(record.origin.place.line);
        Ok((first_line.is_some() || record.text.is_some()).then_some((record, carried)))
    }

    /// The id in the column with this `role`, if there is one and it is not the `current` one.
    fn changed_id(&self, cells: &[Word], role: Role, current: &Word) -> Option<Word> {
        let id = cells[self.layout.roles.iter().position(|other| *other == role)?].trim();
        (!id.is_empty() && id != current).then(|| id.into())
    }

    /// Whether the row is the header, above it, or the header again where files were joined.
    fn is_not_data(&self, line: usize, cells: &[Word]) -> bool {
        is_separator_hint(line, cells)
            || self
                .header
                .as_ref()
                .is_some_and(|(last, header)| line <= *last || (cells.len() > 1 && cells == header))
    }

    /// The row with exactly one cell for each column. Empty cells may be missing or in excess at its end, or pad
    /// columns that were lined up with tabs.
    fn fit_to_columns(&self, mut cells: Vec<Word>, place: &Place) -> Result<Vec<Word>> {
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

    fn add_row(
        &self,
        cells: &[Word],
        place: &Place,
        record: &mut Record,
        carried: &mut Carried,
    ) -> Result<()> {
        let mut layer = 0;
        for (role, cell) in self.layout.roles.iter().zip(cells) {
            let cell = if self.layout.is_padded && !cell.trim().is_empty() { cell.trim() } else { cell };
            let cell = if self.layout.is_from_tagloom { unguard(cell) } else { cell };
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
                    let class = self.context.options.label_of(name, value, || place.clone())?;
                    record.labels.extend(class.map(|class| (name.clone(), class)));
                }
                Role::Member(name) => drop(record.extra.insert(name.to_string(), cell.into())),
                Role::Carried => *carried = Carried::parse(value, place)?,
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
        let token = if self.layout.is_from_tagloom || trimmed.is_empty() { cell } else { trimmed };
        if token.is_empty() {
            return Err(place.error("the token is missing", "fill in the token, or delete the row"));
        }
        if !self.layout.is_from_tagloom && token.contains('\n') {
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
            _ => options.label_of(layer, cell, || place.clone()),
        }
    }
}
