//! Reads the file of a gazetteer: a phrase and its label on each line, or only phrases.

use std::collections::HashSet;
use std::path::Path;

use tagloom_corpus::{Place, ReadOptions, Word, clean, quote, read_lines, same_name, split_quoted};

use crate::Result;

/// What a header row may call the two columns.
const PHRASE_HEADERS: [&str; 8] = ["phrase", "text", "name", "term", "entity", "pattern", "word", "value"];
const LABEL_HEADERS: [&str; 5] = ["label", "type", "tag", "class", "category"];
/// A list with at least this many labels, and with twice as many labels as phrases, has its columns the wrong way round.
const MANY_LABELS: usize = 10;

/// The cells of a line. Quotes that cannot be a spreadsheet's quoting are part of the phrase.
fn cells(line: &str, separator: char) -> Vec<Word> {
    split_quoted(line, separator).unwrap_or_else(|| line.split(separator).map(Word::from).collect())
}

/// The first of `candidates` that divides `line`. One that does so outside quotes is preferred.
fn find_separator(line: &str, candidates: &[char]) -> Option<char> {
    let candidates = || candidates.iter().copied();
    candidates()
        .find(|&separator| split_quoted(line, separator).is_some_and(|cells| cells.len() > 1))
        .or_else(|| candidates().find(|&separator| cells(line, separator).len() > 1))
}

/// How the lines of one file are laid out. Its first line decides.
#[derive(Clone, Copy)]
struct LineLayout {
    /// `None` if the lines have no labels.
    separator: Option<char>,
    has_header: bool,
    has_label_first: bool,
}

impl LineLayout {
    fn of(first_line: &str, separator: Option<char>) -> Self {
        let is_among = |cell: &str, names: &[&str]| names.iter().any(|name| same_name(name, cell.trim()));
        let are_headers =
            |phrase, label| is_among(phrase, &PHRASE_HEADERS) && is_among(label, &LABEL_HEADERS);
        match &separator.map(|separator| cells(first_line, separator)).unwrap_or_default()[..] {
            [first, second] if are_headers(first, second) || are_headers(second, first) => {
                Self { separator, has_header: true, has_label_first: are_headers(second, first) }
            }
            _ => Self { separator, has_header: false, has_label_first: false },
        }
    }

    /// The phrase and the label of `line`. In a CSV file all but the label is the phrase, even if nobody quoted it.
    fn split(self, line: &str) -> Option<(String, Word)> {
        let separator = self.separator?;
        let cells = cells(line, separator);
        let (label, phrase) = if self.has_label_first { cells.split_first() } else { cells.split_last() }?;
        let text = phrase.join(&separator.to_string()).trim().to_owned();
        (!phrase.is_empty() && !text.contains('\t')).then(|| (text, clean(label)))
    }
}

/// The phrases of the file at `path`, each with its label. Those of a list without labels get the file's name.
pub(super) fn read_phrases(path: &Path, options: &ReadOptions) -> Result<Vec<(String, Word)>> {
    let is_csv = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
    let name = clean(&path.file_stem().unwrap_or_default().to_string_lossy());
    let mut layout = None;
    let mut entries = Vec::new();
    read_lines(path, options, |line, place| {
        let line = line.trim().trim_end_matches(if is_csv { &[',', ';'][..] } else { &[] });
        if line.is_empty() || (line.starts_with("# ") && !line.contains('\t')) {
            return Ok(());
        }
        let separator = find_separator(line, if is_csv { &['\t', ';', ','] } else { &['\t'] });
        let is_first = layout.is_none();
        let layout = *layout.get_or_insert_with(|| LineLayout::of(line, separator));
        if is_first && layout.has_header {
            return Ok(());
        }
        let entry = match layout.separator.or(separator) {
            Some(_) => layout.split(line),
            None if is_csv => Some((cells(line, ',').concat(), name.clone())),
            None => Some((line.into(), name.clone())),
        };
        entries.push(entry.ok_or_else(|| {
            let fix = "write a phrase, a tab and a label on every line, or only phrases";
            place.error(format!("{} is not like the first line", quote(line)), fix)
        })?);
        Ok(())
    })?;
    check_columns(&entries, &Place::file(path.display()))?;
    Ok(entries)
}

fn check_columns(entries: &[(String, Word)], place: &Place) -> Result<()> {
    let phrases = entries.iter().map(|(phrase, _)| phrase).collect::<HashSet<_>>().len();
    let labels = entries.iter().map(|(_, label)| label).collect::<HashSet<_>>().len();
    let (cause, fix) = if entries.is_empty() {
        ("the gazetteer has no phrases".into(), "write a phrase, a tab and a label on each line")
    } else if labels >= MANY_LABELS.max(2 * phrases) {
        let cause = format!(
            "the gazetteer has {labels} labels for {phrases} phrases, so its labels seem to come first"
        );
        (cause, "put the phrases first, or add a header row with the names `label` and `phrase`")
    } else {
        return Ok(());
    };
    Err(place.error(cause, fix).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, content: &str) -> Result<Vec<(String, Word)>> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(name), content).unwrap();
        read_phrases(&folder.path().join(name), &ReadOptions::default())
    }

    #[test]
    fn a_header_is_no_phrase_and_says_which_column_is_which() {
        let wanted = [("Velm, Upper".into(), "LOC".into()), ("Gull".into(), "SHIP".into())];
        for (name, content) in [
            ("a.tsv", "Velm, Upper\tLOC\nGull\tSHIP\n"),
            ("a.tsv", "Type\tName\nLOC\tVelm, Upper\nSHIP\tGull\n"),
            ("a.csv", "phrase,label\n\"Velm, Upper\",LOC\nGull,SHIP\n"),
            ("a.csv", "label;pattern\r\nLOC;Velm, Upper\r\nSHIP;Gull\r\n"),
        ] {
            assert_eq!(read(name, content).unwrap(), wanted, "{content}");
        }
        assert!(read("a.csv", "phrase,label\n").unwrap_err().to_string().contains("no phrases"));
    }

    #[test]
    fn labels_that_come_first_without_a_header_are_refused() {
        let lines = String::from_iter((0..12).map(|number| format!("LOC\tPort {number}\n")));
        assert!(read("a.tsv", &lines).unwrap_err().to_string().contains("12 labels for 1 phrases"));
    }
}
