//! Sentence layers in which a record has any number of classes.
//!
//! Whatever learns or merges such a layer sees one [`Indicator`] for each of its classes: a sentence layer of its own,
//! whose classes are `yes` and `no`. Records answer to the names of indicators, so none is ever stored.

mod cells;
mod settle;

pub(crate) use cells::CELL_SEPARATOR;
use cells::parts;
use compact_str::format_compact;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
pub(crate) use settle::settle;

use crate::{Word, same_name};

/// The class that stands for no class at all, where a record must have one.
pub const NO_CLASS: &str = "none";

/// What a record has in one sentence layer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Classes {
    One(Word),
    Several(ClassSet),
}

/// The classes that a record has, and those of which that is unknown. It lacks all others.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "WrittenSet", into = "WrittenSet")]
pub struct ClassSet {
    /// Both are sorted.
    chosen: Vec<Word>,
    open: Vec<Word>,
}

/// A set as JSON has it: a list, or if anything is unknown an object with `true`, `false` or `null` for each class.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum WrittenSet {
    Chosen(Vec<Word>),
    Answers(IndexMap<Word, Option<bool>>),
}

impl From<WrittenSet> for ClassSet {
    fn from(written: WrittenSet) -> Self {
        match written {
            WrittenSet::Chosen(classes) => Self::from_iter(classes),
            WrittenSet::Answers(answers) => Self::of_answers(answers),
        }
    }
}

impl From<ClassSet> for WrittenSet {
    fn from(set: ClassSet) -> Self {
        match set.open.is_empty() {
            true => Self::Chosen(set.chosen),
            false => Self::Answers(set.answers().map(|(class, answer)| (class.clone(), answer)).collect()),
        }
    }
}

impl FromIterator<Word> for ClassSet {
    fn from_iter<I: IntoIterator<Item = Word>>(classes: I) -> Self {
        Self::of_answers(classes.into_iter().map(|class| (class, Some(true))))
    }
}

impl ClassSet {
    /// From whether the record has each class. Of several answers for one class, having it wins, and then not knowing.
    pub fn of_answers(answers: impl IntoIterator<Item = (Word, Option<bool>)>) -> Self {
        let [mut chosen, mut open] = [Vec::new(), Vec::new()];
        for (class, answer) in answers {
            match answer {
                Some(true) => chosen.push(class),
                Some(false) => {}
                None => open.push(class),
            }
        }
        for classes in [&mut chosen, &mut open] {
            classes.sort_unstable();
            classes.dedup();
        }
        open.retain(|class| chosen.binary_search(class).is_err());
        Self { chosen, open }
    }

    /// The classes that it has or may have.
    pub fn answers(&self) -> impl Iterator<Item = (&Word, Option<bool>)> {
        let chosen = self.chosen.iter().map(|class| (class, Some(true)));
        chosen.chain(self.open.iter().map(|class| (class, None)))
    }

    fn has(&self, class: &str) -> Option<bool> {
        let is_among = |classes: &[Word]| classes.binary_search_by(|other| other.as_str().cmp(class)).is_ok();
        (!is_among(&self.open)).then(|| is_among(&self.chosen))
    }
}

impl Classes {
    pub fn several(classes: impl IntoIterator<Item = Word>) -> Self {
        Self::Several(ClassSet::from_iter(classes))
    }

    /// The classes that the record is known to have.
    pub fn chosen(&self) -> &[Word] {
        match self {
            Self::One(class) => std::slice::from_ref(class),
            Self::Several(set) => &set.chosen,
        }
    }

    pub fn only(&self) -> Option<&Word> {
        match self {
            Self::One(class) => Some(class),
            Self::Several(_) => None,
        }
    }

    /// Whether it is unknown of any class if the record has it.
    pub fn is_partial(&self) -> bool {
        matches!(self, Self::Several(set) if !set.open.is_empty())
    }

    /// Whether the record has `class`. A file that was read a record at a time may not have shown that `a;b` is two.
    pub fn has(&self, class: &str) -> Option<bool> {
        match self {
            Self::One(only) => Some(only == class || parts(only).any(|part| part == class)),
            Self::Several(set) => set.has(class),
        }
    }

    /// Its classes, sorted, for a layer of sets. One class that `is_known` does not know may be several, as `a+b` is.
    pub fn members(&self, is_known: impl Fn(&str) -> bool) -> Vec<Word> {
        match self {
            Self::One(only) if same_name(only, NO_CLASS) => Vec::new(),
            Self::One(only) if !is_known(only) => ClassSet::from_iter(parts(only).map(Word::from)).chosen,
            _ => self.chosen().to_vec(),
        }
    }

    /// Sets whether the record has each of some classes, and leaves the others as they are.
    pub fn answer(&mut self, answers: impl IntoIterator<Item = (Word, Option<bool>)>) {
        let mut all: IndexMap<Word, Option<bool>> = match &*self {
            Self::One(class) => [(class.clone(), Some(true))].into(),
            Self::Several(set) => set.answers().map(|(class, answer)| (class.clone(), answer)).collect(),
        };
        all.extend(answers);
        *self = Self::Several(ClassSet::of_answers(all));
    }

    /// With each class under its `new_name`, or dropped if that is empty. `None` if it had one class, which was dropped.
    pub fn renamed(&self, mut new_name: impl FnMut(&Word) -> Word) -> Option<Self> {
        match self {
            Self::One(class) => Some(new_name(class)).filter(|class| !class.is_empty()).map(Self::One),
            Self::Several(set) => {
                let answers = set.answers().map(|(class, answer)| (new_name(class), answer));
                Some(Self::Several(ClassSet::of_answers(answers.filter(|(class, _)| !class.is_empty()))))
            }
        }
    }

    /// As one cell or comment holds it exactly: a class as it is, and a set as JSON.
    pub fn to_text(&self) -> Word {
        self.only().cloned().unwrap_or_else(|| serde_json::json!(self).to_string().into())
    }
}

/// For people: `billing, damage`.
impl std::fmt::Display for Classes {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.chosen() {
            [] => out.write_str(NO_CLASS),
            classes => out.write_str(&classes.join(", ")),
        }
    }
}

/// The question of whether a record has one `class` of a `layer`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Indicator<'a> {
    pub layer: &'a str,
    pub class: &'a str,
}

static ANSWERS: [Word; 2] = [Word::const_new("no"), Word::const_new("yes")];

impl<'a> Indicator<'a> {
    /// What joins its layer and its class in its name. Models store such names.
    const JOINT: &'static str = " ∋ ";

    /// The indicator with this `name`, if that is an indicator's.
    pub fn named(name: &'a str) -> Option<Self> {
        // Nearly all names are ASCII, and this is asked of each for every record.
        let (layer, class) = Some(name).filter(|name| !name.is_ascii())?.split_once(Self::JOINT)?;
        Some(Self { layer, class })
    }

    /// The layer that users know by `name`: itself, or the one that it is an indicator of.
    pub fn layer_of(name: &'a str) -> &'a str {
        Self::named(name).map_or(name, |indicator| indicator.layer)
    }

    pub fn name(self) -> Word {
        format_compact!("{}{}{}", self.layer, Self::JOINT, self.class)
    }

    /// An indicator's own class.
    pub fn answer(has_class: bool) -> &'static Word {
        &ANSWERS[usize::from(has_class)]
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Record;

    #[test]
    fn json_has_a_set_in_one_order_and_keeps_what_is_unknown() {
        let again = |value| json!(serde_json::from_value::<Classes>(value).unwrap());
        assert_eq!(again(json!("a")), json!("a"));
        assert_eq!(again(json!(["b", "a", "b"])), json!(["a", "b"]));
        assert_eq!(again(json!({"b": true, "a": false})), json!(["b"]));
        assert_eq!(again(json!({"a": null, "b": true, "c": false})), json!({"b": true, "a": null}));
    }

    #[test]
    fn a_record_answers_to_the_names_of_indicators() {
        let [billing, damage] =
            ["billing", "damage"].map(|class| Indicator { layer: "topics", class }.name());
        let mut record = Record::default();
        assert_eq!(record.label(&billing), None);

        record.set_label(&billing, "yes".into(), None);
        assert_eq!([&billing, &damage].map(|name| record.label(name).unwrap().as_str()), ["yes", "no"]);
        record.labels[0].answer([("damage".into(), None)]);
        assert_eq!([record.label(&damage), record.label("topics")], [None, None]);
        assert_eq!(json!(record.labels), json!({"topics": {"billing": true, "damage": null}}));
    }
}
