//! Decides what each column of a table holds.

use std::sync::Arc;

use compact_str::format_compact;

use super::dialect::mode;
use super::header::FirstRows;
use crate::error::{list, quote};
use crate::read::ANNOTATOR;
use crate::read::names::{self, CONFIDENCE_SUFFIX, LABEL_PREFIX};
use crate::{Place, ReadOptions, Result, Word, carried, clean, same_name};

/// The names of a table's columns, as `--columns` would give them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Columns {
    pub names: Vec<Word>,
    pub has_header: bool,
    /// What is between the cells, if the table is one as spreadsheets write.
    pub separator: Option<u8>,
}

/// What a column holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Role {
    Token,
    /// Running text: each row is a record.
    Text,
    Layer(Word),
    /// The class of the sentence in a sentence layer.
    Class(Word),
    /// Passes through as a member of the record.
    Member(Word),
    /// A new value starts a sentence.
    Sentence,
    /// A new value starts a document.
    Document,
    /// Beside tokens, says whose labels they are. A new value starts a sentence.
    Annotator,
    /// The `tagloom` column.
    Carried,
    Skipped,
    /// Has no name, and no value among the first rows.
    Vacant,
}

/// The role of each column, and how cells are to be read.
pub(super) struct Layout {
    pub(super) roles: Vec<Role>,
    pub(super) columns: Columns,
    /// The name of each column, as it was given.
    pub(super) names: Arc<[Word]>,
    /// Whether tagloom wrote the table, so that cells have formula guards.
    pub(super) is_from_tagloom: bool,
    /// Whether the header has spaces around its names, so that those around cells mean nothing either.
    pub(super) is_padded: bool,
}

/// The name of each column, before its role is decided.
pub(super) struct Naming {
    /// Empty where nothing names the column.
    pub(super) names: Vec<Word>,
    /// How many columns have a heading or a value.
    used: usize,
    /// Whether `--columns` only has names that the header has too, so that it selects columns and renames none.
    selects_by_name: bool,
}

impl Naming {
    /// Names come from `--columns`, or else the header, or else the model's defaults, or else the cells' look.
    pub(super) fn new(
        header: Option<&[Word]>,
        rows: FirstRows,
        prose: Option<usize>,
        options: &ReadOptions,
    ) -> Self {
        let width = header.map_or_else(|| mode(rows.0.iter().map(Vec::len)).0, <[Word]>::len);
        let heading = |column: usize| header.map_or(Word::default(), |header| clean(&header[column]));
        let in_use: Vec<usize> = (0..width)
            .filter(|&column| !heading(column).is_empty() || rows.column(column).any(|cell| !cell.is_empty()))
            .collect();
        let to_used_columns = |given: &[Word]| {
            let mut names = vec![Word::default(); width];
            in_use.iter().zip(given).for_each(|(&column, name)| names[column] = name.clone());
            names
        };
        let asked = &options.columns;
        let selects_by_name = header.is_some()
            && asked.iter().all(|name| {
                name == "_"
                    || names::is_token_name(name)
                    || (0..width).any(|column| same_name(&heading(column), name))
            });
        let defaults = options.default_columns.iter().find(|names| names.len() == in_use.len());
        let names: Vec<Word> = match (header, defaults) {
            _ if asked.len() == in_use.len()
                && !(selects_by_name && asked.iter().all(|name| name != "_")) =>
            {
                to_used_columns(asked)
            }
            _ if !asked.is_empty() && !selects_by_name => asked.clone(),
            (Some(_), _) => (0..width).map(heading).collect(),
            (None, Some(defaults))
                if prose.is_none_or(|text| {
                    to_used_columns(defaults).get(text).is_some_and(|name| name == "text")
                }) =>
            {
                to_used_columns(defaults)
            }
            // Label Studio's export fills the two middle columns of CoNLL-2003 with placeholders.
            (None, _)
                if width == 4 && rows.share(1, |cell| cell == "-X-") == 1.0 && !options.wants("col4") =>
            {
                ["token", "_", "_", crate::read::DEFAULT_LAYER].map(Word::from).into()
            }
            (None, _) if let Some(text) = prose => names_beside_prose(text, width, rows),
            (None, _) => vec![Word::default(); width],
        };
        Self { names, used: in_use.len(), selects_by_name }
    }
}

impl Layout {
    /// `rows` are the first rows below the `header`, and `prose` is the column that looks like running text.
    pub(super) fn new(
        naming: Naming,
        header: Option<&[Word]>,
        rows: FirstRows,
        prose: Option<usize>,
        options: &ReadOptions,
        place: &Place,
    ) -> Result<Self> {
        let Naming { mut names, used, selects_by_name } = naming;
        // Known by two names in any place, since people add and move columns in a spreadsheet.
        let is_from_tagloom = [carried::KEY, "sentence"]
            .iter()
            .all(|required| names.iter().any(|name| same_name(name, required)));
        let is_padded = header.is_some_and(|header| header.iter().any(|name| name.trim() != name));
        if is_from_tagloom {
            names.iter_mut().for_each(|name| *name = super::unguard(name).into());
        }

        let has_tags = (0..names.len()).any(|column| rows.holds_span_tags(column));
        // Most messages of a chat may be one word, but hardly any tokens are three.
        let is_long = |column: usize| {
            rows.share(column, |cell| cell.contains(' ') || cell.len() > 30) > 0.5
                || (!has_tags && rows.share(column, |cell| cell.split_whitespace().count() > 2) > 0.1)
        };
        let is_prose = |column: &usize| {
            let name = &names[*column];
            (names::is_text_name(name) && (is_long(*column) || (used == 1 && !names::is_token_name(name))))
                || (prose == Some(*column) && (name == "text" || !names::is_token_name(name)))
        };
        let named =
            options.text.as_ref().and_then(|text| names.iter().position(|name| same_name(name, text)));
        let (token, text) = match named {
            Some(column) if is_long(column) => (None, named),
            Some(_) => (named, None),
            None => {
                let token = names::token_column(&names).filter(|column| !is_prose(column));
                (token, (0..names.len()).find(is_prose).filter(|_| token.is_none()))
            }
        };
        let mut roles: Vec<Role> = match text {
            Some(text) => names
                .iter()
                .enumerate()
                .map(
                    |(column, name)| if column == text { Role::Text } else { role_beside_text(name, &names) },
                )
                .collect(),
            None => roles_beside_tokens(&names, token, rows, is_from_tagloom, header.is_some()),
        };
        let asked = &options.columns;
        if selects_by_name && !asked.is_empty() && asked.len() != used {
            let is_asked = |name: &Word| asked.iter().any(|asked| same_name(asked, name));
            let is_left_out = |role: &Role| matches!(role, Role::Layer(name) if !is_asked(name));
            roles.iter_mut().filter(|role| is_left_out(role)).for_each(|role| *role = Role::Skipped);
        }
        check(&roles, &names, rows, place)?;

        let is_from_tagloom = is_from_tagloom
            || (text.is_some() && names.iter().any(|name| names::has_confidence(name, &names)));
        let name_of = |(role, name): (&Role, Word)| match role {
            Role::Vacant => None,
            Role::Token => Some("token".into()),
            Role::Text => Some("text".into()),
            Role::Layer(layer) => Some(layer.clone()),
            Role::Skipped => Some("_".into()),
            _ => Some(name),
        };
        let columns = Columns {
            names: roles.iter().zip(names.iter().cloned()).filter_map(name_of).collect(),
            has_header: header.is_some(),
            separator: None,
        };
        Ok(Self { roles, columns, names: names.into(), is_from_tagloom, is_padded })
    }
}

/// Names for a table of texts that has no header. The column with the fewest values has the classes.
fn names_beside_prose(text: usize, width: usize, rows: FirstRows) -> Vec<Word> {
    let distinct = |column: &usize| rows.column(*column).collect::<std::collections::HashSet<_>>().len();
    let others =
        (0..width).filter(|&column| column != text && rows.column(column).any(|cell| !cell.is_empty()));
    let class = others.min_by_key(|column| (distinct(column) == 1, distinct(column)));
    let name = |column| match column {
        _ if column == text => "text".into(),
        _ if Some(column) == class => crate::read::DEFAULT_CLASS_LAYER.into(),
        _ => format_compact!("col{}", column + 1),
    };
    (0..width).map(name).collect()
}

/// The role of a column in a table that has a text on each row.
fn role_beside_text(name: &Word, names: &[Word]) -> Role {
    let is_confidence =
        name.strip_suffix(CONFIDENCE_SUFFIX).is_some_and(|layer| names.iter().any(|name| name == layer));
    match name.strip_prefix(LABEL_PREFIX) {
        _ if is_confidence => Role::Member(name.clone()),
        Some(layer) => Role::Class(layer.into()),
        None if name.is_empty() || name == "_" => Role::Skipped,
        // Predictions that were added beside the given classes take their place.
        None if names
            .iter()
            .any(|other| other.strip_prefix(LABEL_PREFIX).is_some_and(|layer| same_name(layer, name))) =>
        {
            Role::Skipped
        }
        None if names::is_class_name(name) || names::has_confidence(name, names) => Role::Class(name.clone()),
        None if same_name(name, "id") => Role::Member("id".into()),
        None => Role::Member(name.clone()),
    }
}

/// The roles of all columns in a table that has a token on each row. If no name says which column has the tokens, the
/// first that would be a layer does.
fn roles_beside_tokens(
    names: &[Word],
    token: Option<usize>,
    rows: FirstRows,
    is_from_tagloom: bool,
    has_header: bool,
) -> Vec<Role> {
    let has_sentences = names.iter().any(|name| names::is_sentence_name(name));
    let role = |(column, name): (usize, &Word)| {
        let is_filled = rows.column(column).any(|cell| !cell.is_empty());
        let is_confidence =
            name.strip_suffix(CONFIDENCE_SUFFIX).is_some_and(|layer| names.iter().any(|name| name == layer));
        let is_first = |wanted: &str| names.iter().position(|name| same_name(name, wanted)) == Some(column);
        match name.as_str() {
            _ if token == Some(column) => Role::Token,
            "_" => Role::Skipped,
            _ if is_confidence => Role::Skipped,
            _ if same_name(name, carried::KEY) => Role::Carried,
            _ if is_from_tagloom && is_first("sentence") => Role::Sentence,
            _ if is_from_tagloom && is_first("id") => Role::Member("id".into()),
            _ if name.starts_with(LABEL_PREFIX) => Role::Class(name[LABEL_PREFIX.len()..].into()),
            _ if is_from_tagloom && !name.is_empty() => Role::Layer(name.clone()),
            "" if !is_filled => Role::Vacant,
            "" if column == 0
                && names.len() > 1
                && rows.counts_up(0)
                && (has_header || !rows.holds_span_tags(1)) =>
            {
                Role::Skipped
            }
            "" => Role::Layer(format_compact!("col{}", column + 1)),
            _ if names::is_sentence_name(name) => {
                if is_filled {
                    Role::Sentence
                } else {
                    Role::Skipped
                }
            }
            _ if same_name(name, ANNOTATOR) => Role::Annotator,
            _ if names::is_document_name(name) => Role::Document,
            _ if same_name(name, "id") && !has_sentences && is_filled && rows.has_runs(column) => {
                Role::Sentence
            }
            _ if same_name(name, "id")
                || (has_header
                    && (names::is_position_name(name) && !rows.holds_span_tags(column)
                        || names::is_token_name(name) && rows.has_runs(column))) =>
            {
                Role::Skipped
            }
            _ => Role::Layer(name.clone()),
        }
    };
    let mut roles: Vec<Role> = names.iter().enumerate().map(role).collect();
    if token.is_none()
        && let Some(first) = roles.iter_mut().find(|role| matches!(role, Role::Layer(_)))
        && !matches!(first, Role::Layer(name) if names::is_layer_name(name))
    {
        *first = Role::Token;
    }
    roles
}

/// Refuses layouts that cannot be what the user meant.
fn check(roles: &[Role], names: &[Word], rows: FirstRows, place: &Place) -> Result<()> {
    const FIX: &str = "name the columns in order, as in --columns token,pos,ner";
    if !rows.0.is_empty() && !roles.iter().any(|role| matches!(role, Role::Token | Role::Text)) {
        return Err(place.error(format!("none of the columns {} holds the tokens", list(names)), FIX));
    }
    for (column, role) in roles.iter().enumerate() {
        let is_list = |cell: &str| {
            cell.len() > 4
                && (cell.starts_with("['") || cell.starts_with("[\"") || cell.starts_with("[{"))
                && cell.ends_with(']')
        };
        match role {
            Role::Token | Role::Text | Role::Layer(_) if rows.share(column, is_list) > 0.5 => {
                let cause = format!("column {} holds lists, not one value a row", column + 1);
                return Err(place.error(cause, "name the column that has the text or the tokens with --text, or skip this one with --columns"));
            }
            Role::Token if rows.0.len() > 1 && rows.holds_span_tags(column) => {
                return Err(
                    place.error(format!("column {} holds tags where the tokens should be", column + 1), FIX)
                );
            }
            Role::Layer(name)
                if roles[..column]
                    .iter()
                    .any(|other| matches!(other, Role::Layer(other) if same_name(other, name))) =>
            {
                return Err(place.error(format!("two columns are called {}", quote(name)), FIX));
            }
            _ => {}
        }
    }
    Ok(())
}
