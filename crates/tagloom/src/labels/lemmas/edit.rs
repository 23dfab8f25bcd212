//! Edit rules, which make a lemma from a word: `aufgemacht` loses the `ge` inside it, and its `t` becomes `en`.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tagloom_corpus::{Word, clean};

/// Longer words get no rule of their own, since finding one takes time in the square of the length.
const LONGEST_WORD: usize = 64;
/// The most characters that a rule removes or adds inside a word.
const LONGEST_INFIX: usize = 3;

/// What is done to a word's letter case, before it is edited. Models store these names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Casing {
    Lower,
    #[default]
    Keep,
    Title,
}

/// A word in each [`Casing`], with composed accents.
pub(super) struct Casings([Word; 3]);

impl Casings {
    pub(super) fn of(word: &str) -> Self {
        // A token of white space is its own lemma.
        let word = Some(clean(word)).filter(|word| !word.is_empty()).unwrap_or(word.into());
        // One letter stays one, so that `İ` does not gain a dot.
        let lower = || word.chars().map(|letter| letter.to_lowercase().next().unwrap_or(letter));
        let first = word.chars().take(1).map(|letter| letter.to_uppercase().next().unwrap_or(letter));
        Self([lower().collect(), word.clone(), first.chain(lower().skip(1)).collect()])
    }

    pub(super) fn get(&self, casing: Casing) -> &str {
        &self.0[casing as usize]
    }
}

/// What a word must have, and what takes its place.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Replacement(Word, Word);

/// The default changes nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Edit {
    casing: Casing,
    prefix: Replacement,
    /// Made once in what the prefix and the suffix leave: at the last place where it fits, or else at the first.
    infix: Replacement,
    is_first_infix: bool,
    suffix: Replacement,
}

/// Characters that a word and its lemma have in common: where they are in each.
type Block = [Range<usize>; 2];

impl Edit {
    /// The lemma that it makes of `word`. `None` if the word lacks what it replaces, or has nothing else.
    pub(super) fn apply(&self, word: &Casings) -> Option<Word> {
        let Self { prefix, infix, suffix, .. } = self;
        let stem = word.get(self.casing).strip_suffix(suffix.0.as_str())?.strip_prefix(prefix.0.as_str())?;
        let (before, after) = match infix.0.as_str() {
            "" => (stem, ""),
            old if self.is_first_infix => stem.split_once(old)?,
            old => stem.rsplit_once(old)?,
        };
        (!before.is_empty()).then(|| Word::from_iter([&prefix.1, before, &infix.1, after, &suffix.1]))
    }

    /// The smallest edit that makes `lemma` of `word`. `None` if they have nothing in common.
    pub(super) fn between(word: &Casings, lemma: &str) -> Option<Self> {
        let lemma_letters = Vec::from_iter(lemma.chars());
        let mut edits = Vec::new();
        for casing in [Casing::Lower, Casing::Keep, Casing::Title] {
            let letters = Vec::from_iter(word.get(casing).chars());
            edits.push(Self { casing, ..Self::default() });
            if letters.len().max(lemma_letters.len()) <= LONGEST_WORD {
                edits.extend(Self::candidates(casing, [&letters, &lemma_letters]));
            }
        }
        edits
            .into_iter()
            .filter(|edit| edit.apply(word).is_some_and(|made| made == lemma))
            .min_by_key(Self::rank)
    }

    /// Those that keep the longest block that both `texts` have, and perhaps the longest on one side of that.
    fn candidates(casing: Casing, texts: [&[char]; 2]) -> Vec<Self> {
        let Some(stem) = longest_block(texts, texts.map(|text| 0..text.len())) else { return Vec::new() };
        let replacement = |range: &dyn Fn(usize) -> Range<usize>| {
            let [old, new] = [0, 1].map(|side| texts[side][range(side)].iter().collect());
            Replacement(old, new)
        };
        let around = |first: &Block, last: &Block| Self {
            casing,
            prefix: replacement(&|side| 0..first[side].start),
            suffix: replacement(&|side| last[side].end..texts[side].len()),
            ..Self::default()
        };
        let before = longest_block(texts, [0, 1].map(|side| 0..stem[side].start));
        let after = longest_block(texts, [0, 1].map(|side| stem[side].end..texts[side].len()));
        let mut edits = vec![around(&stem, &stem)];
        for (first, last) in
            before.iter().map(|block| (block, &stem)).chain(after.iter().map(|block| (&stem, block)))
        {
            if (0..2).all(|side| last[side].start - first[side].end <= LONGEST_INFIX) {
                let infix = replacement(&|side| first[side].end..last[side].start);
                let edit = Self { infix, ..around(first, last) };
                edits.extend([edit.clone(), Self { is_first_infix: true, ..edit }]);
            }
        }
        edits
    }

    /// What it removes and what it adds.
    pub(super) fn parts(&self) -> impl Iterator<Item = &Word> {
        [&self.prefix, &self.infix, &self.suffix].into_iter().flat_map(|Replacement(old, new)| [old, new])
    }

    /// Of several edits that give one lemma, the lowest is meant: the smallest, and then the plainest.
    pub(super) fn rank(&self) -> (usize, Casing, bool) {
        let letters: usize = self.parts().map(|part| part.chars().count()).sum();
        (letters + usize::from(!self.infix.0.is_empty()), self.casing, self.is_first_infix)
    }
}

/// The first of the longest blocks that the two `texts` have `within` these ranges.
fn longest_block(texts: [&[char]; 2], within: Block) -> Option<Block> {
    let mut longest: Option<Block> = None;
    for first in within[0].clone() {
        for second in within[1].clone() {
            let pairs = texts[0][first..within[0].end].iter().zip(&texts[1][second..within[1].end]);
            let length = pairs.take_while(|(a, b)| a == b).count();
            if length > longest.as_ref().map_or(0, |block| block[0].len()) {
                longest = Some([first..first + length, second..second + length]);
            }
        }
    }
    longest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_carries_over_to_the_words_that_it_fits_and_to_no_others() {
        for (word, lemma, other, wanted) in [
            ("Jahren", "Jahr", "Bergen", Some("Berg")),
            ("Jahren", "Jahr", "Bahnhof", None),
            ("Jahren", "Jahr", "en", None),
            ("Häuser", "Haus", "Fahrräder", Some("Fahrrad")),
            ("Häuser", "Haus", "Kinder", None),
            ("Häuser", "Haus", "Wa\u{308}lder", Some("Wald")),
            ("gemacht", "machen", "Gelernt", Some("lernen")),
            ("aufgemacht", "aufmachen", "eingekauft", Some("einkaufen")),
            ("eingetragen", "eintragen", "vorgeschlagen", Some("vorschlagen")),
            ("BERLINS", "Berlin", "WIENS", Some("Wien")),
            ("İyi", "iyi", "İlk", Some("ilk")),
            ("книги", "книга", "руки", Some("рука")),
            ("書い", "書く", "聞い", Some("聞く")),
        ] {
            let edit = Edit::between(&Casings::of(word), lemma).unwrap();
            assert_eq!(edit.apply(&Casings::of(other)).as_deref(), wanted, "{edit:?}");
        }
        assert_eq!(Edit::between(&Casings::of("war"), "sein"), None);
    }

    #[test]
    fn any_word_and_lemma_with_a_common_letter_have_an_edit() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word =
            || Word::from_iter((0..random.usize(1..7)).map(|_| ['a', 'ä', 'B', 'c'][random.usize(..4)]));
        for (word, lemma) in (0..2000).map(|_| (word(), word())) {
            let casings = Casings::of(&word);
            let made = Edit::between(&casings, &lemma).map(|edit| edit.apply(&casings).unwrap());
            assert!(made.map_or(!word.contains(|letter| lemma.contains(letter)), |made| made == lemma));
        }
    }
}
