//! Chooses the edit rules that a corpus needs, and lists the lemmas that those do not give.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use tagloom_corpus::{Record, Word};

use super::Lemmatiser;
use super::edit::{Casing, Casings, Edit};
use crate::labels::fingerprint;

/// Time grows with the square of the rules. Those that fewest words need give way, and their words are listed.
const MOST_RULES: usize = 400;
/// What each further training may still add once there are so many, up to twice as many in all.
const MOST_ADDED_RULES: usize = 50;
/// A rule that only one word needs says nothing of others.
const FEWEST_WORDS: usize = 2;
/// A model spells its rules out. So unless this many different sentences need a rule, none of its parts may have more
/// than this many bytes: a short ending, or one Chinese character, but no name.
const FEWEST_SENTENCES: usize = 5;
const LONGEST_RARE_PART: usize = 4;

/// How often something is needed.
#[derive(Default)]
struct Support {
    tokens: usize,
    /// The fingerprints of up to [`FEWEST_SENTENCES`] sentences.
    sentences: BTreeSet<u64>,
}

impl Support {
    fn add(&mut self, tokens: usize, sentences: impl IntoIterator<Item = u64>) {
        self.tokens += tokens;
        if self.sentences.len() < FEWEST_SENTENCES {
            self.sentences.extend(sentences);
        }
    }
}

/// Each different pair of a word and its lemma.
type Pairs<'a> = BTreeMap<(&'a Word, &'a Word), Support>;

impl Lemmatiser {
    /// Adds what it needs to give the lemmas of `records`.
    pub(crate) fn learn<'a>(&mut self, records: impl Iterator<Item = &'a Record>) {
        let mut pairs = Pairs::new();
        for (record, lemmas) in records.filter_map(|record| Some((record, record.layer(&self.layer)?))) {
            for sentence in record.sentences() {
                let text = fingerprint(&record.tokens[sentence.clone()]);
                for token in sentence {
                    if let Some(lemma) = &lemmas.tags[token] {
                        pairs.entry((&record.tokens[token], lemma)).or_default().add(1, [text]);
                    }
                }
            }
        }
        pairs.retain(|(word, lemma), _| self.state_of(word, lemma).is_none());
        self.add_edits(&pairs);

        let mut pairs = Vec::from_iter(pairs);
        pairs.sort_by_key(|(_, support)| Reverse(support.tokens));
        for ((word, lemma), _) in pairs {
            if self.state_of(word, lemma).is_none() {
                self.irregular.add(Casings::of(word).get(Casing::Lower), lemma);
            }
        }
    }

    fn add_edits(&mut self, pairs: &Pairs) {
        let mut needed: BTreeMap<Edit, (BTreeSet<Word>, Support)> = BTreeMap::new();
        for ((word, lemma), of_pair) in pairs {
            let word = Casings::of(word);
            if let Some(edit) = Edit::between(&word, lemma) {
                let (words, support) = needed.entry(edit).or_default();
                words.insert(word.get(Casing::Lower).into());
                support.add(of_pair.tokens, of_pair.sentences.iter().copied());
            }
        }
        let is_worth_keeping = |(edit, (words, support)): &(Edit, (BTreeSet<Word>, Support))| {
            let is_safe = support.sentences.len() >= FEWEST_SENTENCES
                || edit.parts().all(|part| part.len() <= LONGEST_RARE_PART);
            is_safe && words.len() >= FEWEST_WORDS
        };
        let mut needed = Vec::from_iter(needed.into_iter().filter(is_worth_keeping));
        needed.sort_by_key(|(_, (words, _))| Reverse(words.len()));
        let most = (self.edits.len() + MOST_ADDED_RULES).clamp(MOST_RULES, 2 * MOST_RULES);
        needed.truncate(most.saturating_sub(self.edits.len()));

        let mut edits = Vec::from_iter(needed.into_iter().map(|(edit, _)| edit));
        // The rule that changes nothing fits every word, so none is ever left without a lemma.
        if !self.edits.iter().chain(&edits).any(|edit| *edit == Edit::default()) {
            edits.push(Edit::default());
        }
        edits.sort_by_key(Edit::rank);
        self.edits.extend(edits);
    }
}

#[cfg(test)]
mod tests {
    use tagloom_corpus::Annotation;

    use super::*;

    /// With a sentence for each pair.
    fn learn(lemmatiser: &mut Lemmatiser, pairs: &[(String, String)]) {
        let records = Vec::from_iter(pairs.iter().map(|(word, lemma)| {
            let mut record = Record { tokens: vec![word.into()], ..Record::default() };
            record.set_layer("lemma", Annotation::of_tags(vec![Some(lemma.into())]));
            record
        }));
        lemmatiser.learn(records.iter());
    }

    #[test]
    fn any_number_of_lemmas_need_few_states_and_keep_them_in_further_training() {
        // Each ending has two words, so each would earn a rule.
        let pair = |number: usize| (format!("{}x{}", number % 2, number / 2), format!("{}x", number % 2));
        let pairs = Vec::from_iter((0..3000).map(pair));
        let mut lemmatiser = Lemmatiser::new(&"lemma".into());
        learn(&mut lemmatiser, &pairs[..2000]);
        assert_eq!(lemmatiser.rules(), MOST_RULES + 1);
        let states = |lemmatiser: &Lemmatiser| {
            Vec::from_iter(pairs.iter().map(|(word, lemma)| lemmatiser.state_of(word, lemma)))
        };
        let before = states(&lemmatiser);

        learn(&mut lemmatiser, &pairs);
        let after = states(&lemmatiser);
        assert_eq!(before[..2000], after[..2000]);
        for ((word, _), state) in pairs.iter().zip(after) {
            assert!(lemmatiser.choices(word).contains(&state.unwrap()), "{word}");
        }
    }
}
