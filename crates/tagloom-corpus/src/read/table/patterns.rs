//! The `/regular expressions/` among a gazetteer's phrases.
//!
//! People do not quote a pattern that has commas or bars of its own. So those are masked while the table's layout is
//! worked out, and put back in the cells.

const SEPARATORS: [char; 4] = ['\t', ';', '|', ','];

/// The characters that could divide a line, each with its mask. Unicode reserves the masks for a program's own use.
const MASKS: [(char, char); 5] =
    [(';', '\u{FDD0}'), ('|', '\u{FDD1}'), (',', '\u{FDD2}'), (' ', '\u{FDD3}'), ('"', '\u{FDD4}')];

/// What lies between the slashes, and whether the flag `i` follows, if `cell` is a pattern.
pub(super) fn parse(cell: &str) -> Option<(&str, bool)> {
    let (pattern, flags) = cell.strip_prefix('/')?.rsplit_once('/')?;
    (!pattern.is_empty() && matches!(flags, "" | "i")).then_some((pattern, flags == "i"))
}

/// `line` with the separators masked in its first pattern.
pub(super) fn mask(line: &str) -> String {
    let Some(start) = opening(line) else { return line.into() };
    // In a quoted cell the quotes stay, to be read as any cell's are.
    let is_quoted = line[..start].ends_with('"');
    let length = if is_quoted { quoted_length(&line[start..]) } else { length(&line[start..]) };
    let end = start + length.unwrap_or(0);
    let masked = |character: char| match MASKS.iter().find(|(plain, _)| *plain == character) {
        Some(&(plain, mask)) if !(is_quoted && plain == '"') => mask,
        _ => character,
    };
    line[..start].chars().chain(line[start..end].chars().map(masked)).chain(line[end..].chars()).collect()
}

pub(super) fn unmask(text: &str) -> String {
    let plain =
        |character| MASKS.iter().find(|(_, mask)| *mask == character).map_or(character, |(plain, _)| *plain);
    text.chars().map(plain).collect()
}

/// The byte of the first slash that starts a cell, or follows its opening quote.
fn opening(line: &str) -> Option<usize> {
    let mut starts_cell = true;
    let mut is_quoted = false;
    for (byte, character) in line.char_indices() {
        match character {
            '/' if starts_cell => return Some(byte),
            '"' if starts_cell && line[byte + 1..].starts_with('/') => return Some(byte + 1),
            ' ' => {}
            _ => {
                is_quoted ^= character == '"';
                starts_cell = !is_quoted && SEPARATORS.contains(&character);
            }
        }
    }
    None
}

/// The bytes of `rest` before the quote that closes its cell. The cell's own quotes are doubled.
fn quoted_length(rest: &str) -> Option<usize> {
    rest.replace("\"\"", "  ").find('"')
}

/// The bytes of the pattern without quotes that `rest` starts with. It ends at the first slash that is neither escaped
/// nor in a class, and that ends a cell. So the slashes of a date need no escape.
fn length(rest: &str) -> Option<usize> {
    let cell = rest.split('\t').next()?;
    let last_slash = cell.rfind('/')?;
    let mut is_in_class = false;
    let mut characters = cell.char_indices().skip(1);
    while let Some((byte, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '[' => is_in_class = true,
            ']' => is_in_class = false,
            '/' if !is_in_class || byte == last_slash => {
                let after = &cell[byte + 1..];
                let after = after.strip_prefix('i').unwrap_or(after);
                let is_last = byte == last_slash && (after.is_empty() || after.starts_with(' '));
                if is_last || after.trim_start().starts_with(SEPARATORS) {
                    return Some(cell.len() - after.len());
                }
            }
            _ => {}
        }
    }
    None
}
