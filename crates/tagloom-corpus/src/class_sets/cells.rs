//! Tells a cell with several classes, such as `billing, damage`, from one class that has a comma in its name.

use std::collections::{BTreeSet, HashMap};

use crate::Word;

/// What tagloom itself puts between the classes of a cell.
pub(crate) const CELL_SEPARATOR: &str = ";";
/// What people and tools put there, the likeliest first.
const SEPARATORS: [char; 4] = [';', '|', ',', '+'];

fn trimmed<'a>(parts: impl Iterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
    parts.map(str::trim).filter(|part| !part.is_empty())
}

/// The classes that `cell` has if every separator in it is one.
pub(super) fn parts(cell: &str) -> impl Iterator<Item = &str> {
    trimmed(cell.split(SEPARATORS))
}

pub(super) fn parts_at<'a>(cell: &'a str, separators: &[char]) -> impl Iterator<Item = &'a str> {
    trimmed(cell.split(separators))
}

/// What the different cells of one layer show of one separator.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Use {
    Separates,
    /// A few of the parts are classes by themselves, but most are not.
    Doubtful,
    InNames,
}

/// The use of each separator that is in any of `cells`. `sets` are the classes of the layer's lists, if it has any.
pub(super) fn uses(cells: &BTreeSet<&Word>, sets: Option<&BTreeSet<&Word>>) -> Vec<(char, Use)> {
    // `flight+airfare` is one class in some corpora, so a plus separates only in a layer that has lists too.
    let is_found = |separator: &char| {
        (*separator != '+' || sets.is_some()) && cells.iter().any(|cell| cell.contains(*separator))
    };
    let alone = Vec::from_iter(sets.into_iter().flatten().map(|class| class.as_str()));
    SEPARATORS
        .into_iter()
        .filter(is_found)
        .map(|separator| (separator, use_of(separator, cells, &alone)))
        .collect()
}

/// A part is a class in its own right if it also stands `alone`, or stands first in one cell and later in another. The
/// parts of a name do neither, nor do those of a path such as `Billing|Refund`.
fn use_of(separator: char, cells: &BTreeSet<&Word>, alone: &[&str]) -> Use {
    #[derive(Default)]
    struct Places {
        alone: bool,
        first: bool,
        later: bool,
    }
    let mut places: HashMap<String, Places> = HashMap::new();
    alone.iter().for_each(|class| places.entry(class.to_lowercase()).or_default().alone = true);
    for cell in cells {
        let parts = Vec::from_iter(parts_at(cell, &[separator]));
        for (index, part) in parts.iter().enumerate() {
            let places = places.entry(part.to_lowercase()).or_default();
            *match index {
                _ if parts.len() == 1 => &mut places.alone,
                0 => &mut places.first,
                _ => &mut places.later,
            } = true;
        }
    }
    places.retain(|_, places| places.first || places.later);
    let classes = places.values().filter(|places| places.alone || (places.first && places.later)).count();
    // Semicolons are rare in names, and there a space follows them.
    let is_unspaced = |cell: &&Word| cell.split(';').skip(1).any(|rest| !rest.starts_with(' '));
    match classes {
        _ if separator == ';' && (classes > 0 || cells.iter().any(is_unspaced)) => Use::Separates,
        0 => Use::InNames,
        _ if 2 * classes > places.len() => Use::Separates,
        _ => Use::Doubtful,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_separator_is_one_where_its_parts_are_classes() {
        let cases: [(&[&str], _); 9] = [
            (&["billing;damage", "refund"], Some((';', Use::Separates))),
            (&["billing; damage", "Damage"], Some((';', Use::Separates))),
            (&["billing, damage", "damage,billing"], Some((',', Use::Separates))),
            (&["a|b", "a", "b|c"], Some(('|', Use::Separates))),
            (&["Arts; Culture", "Sport"], Some((';', Use::InNames))),
            (&["Health, Safety", "Sport"], Some((',', Use::InNames))),
            (&["Billing|Refund", "Billing|Invoice", "Parcel|Late"], Some(('|', Use::InNames))),
            (&["Arts, Culture", "Arts", "Sport"], Some((',', Use::Doubtful))),
            (&["flight+airfare", "flight", "airfare"], None),
        ];
        for (cells, expected) in cases {
            let words = Vec::from_iter(cells.iter().copied().map(Word::from));
            assert_eq!(uses(&words.iter().collect(), None), Vec::from_iter(expected), "{cells:?}");
        }
    }
}
