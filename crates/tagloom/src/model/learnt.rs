//! Which sentences a model has learnt from, so that they are never taken for held-out ones.

use tagloom_corpus::{Corpus, Record, Word};

use super::Model;

/// A hash of a text that depends on neither letter case, white space nor tokenising. Models keep it, so it never changes.
pub(crate) fn fingerprint(tokens: &[Word]) -> u64 {
    let visible =
        tokens.iter().flat_map(|token| token.chars()).filter(|character| !character.is_whitespace());
    xxhash_rust::xxh3::xxh3_64(visible.flat_map(char::to_lowercase).collect::<String>().as_bytes())
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Learnt {
    /// Sorted.
    fingerprints: Vec<u64>,
    /// A model of format 5 kept no fingerprints. For it, and for those that go on from it, this is how many of the
    /// first features are its own. They have every pair of neighbouring words that it learnt, unless there are none.
    pub(super) unlisted_features: Option<usize>,
}

impl Learnt {
    pub(super) fn new(mut fingerprints: Vec<u64>, unlisted_features: Option<usize>) -> Self {
        fingerprints.sort_unstable();
        fingerprints.dedup();
        Self { fingerprints, unlisted_features }
    }

    pub(super) fn fingerprints(&self) -> &[u64] {
        &self.fingerprints
    }

    /// These and `sequences`, each as a whole and by its sentences.
    pub(crate) fn with<'a>(&self, sequences: impl Iterator<Item = &'a Record>) -> Self {
        let mut fingerprints = self.fingerprints.clone();
        for sequence in sequences {
            fingerprints.push(fingerprint(&sequence.tokens));
            let sentences = sequence.sentences().filter(|_| !sequence.breaks.is_empty());
            fingerprints.extend(sentences.map(|sentence| fingerprint(&sequence.tokens[sentence])));
        }
        Self::new(fingerprints, self.unlisted_features)
    }

    /// Adds those of a teacher, whose answers pass them on.
    pub(crate) fn add(&mut self, other: &Self) {
        *self = Self::new([self.fingerprints(), other.fingerprints()].concat(), self.unlisted_features);
    }

    fn lists(&self, tokens: &[Word]) -> bool {
        self.fingerprints.binary_search(&fingerprint(tokens)).is_ok()
    }

    /// Whether `sequence` is listed, or most of it.
    pub(crate) fn has(&self, sequence: &Record) -> bool {
        self.lists(&sequence.tokens) || is_mostly(sequence, |sentence| self.lists(sentence))
    }
}

fn is_mostly(sequence: &Record, test: impl Fn(&[Word]) -> bool) -> bool {
    let passing = sequence.sentences().filter(|sentence| test(&sequence.tokens[sentence.clone()]));
    2 * passing.map(|sentence| sentence.len()).sum::<usize>() > sequence.tokens.len()
}

impl Model {
    /// Whether it has learnt from `sequence`; `None` if that cannot be known.
    fn has_learnt(&self, sequence: &Record) -> Option<bool> {
        match self.learnt.unlisted_features {
            _ if self.learnt.has(sequence) => Some(true),
            None => Some(false),
            Some(0) => None,
            Some(features) => {
                Some(is_mostly(sequence, |sentence| self.featuriser.knows_pairs(sentence, features)))
            }
        }
    }

    pub(crate) fn may_have_learnt(&self, sequence: &Record) -> bool {
        self.has_learnt(sequence) != Some(false)
    }

    /// Says how much of `gold` it has learnt from, if any.
    pub fn overlap(&self, gold: &Corpus) -> Option<String> {
        let (mut learnt, mut all) = (0, 0);
        for record in &gold.records {
            let is_whole = self.learnt.lists(&record.tokens);
            for sentence in record.sentence_records() {
                learnt += usize::from(is_whole || self.has_learnt(&sentence) == Some(true));
                all += 1;
            }
        }
        (learnt > 0).then(|| {
            format!("the gold overlaps the training data: the model has learnt from {learnt} of its {all} sentences, and scores higher on those than on new text")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(text: &str, breaks: &[usize]) -> Record {
        Record {
            tokens: text.split(' ').map(Into::into).collect(),
            breaks: breaks.into(),
            ..Record::default()
        }
    }

    #[test]
    fn a_sentence_is_known_however_it_is_cut_or_cased_and_within_a_longer_text() {
        let learnt = Learnt::default().with([&record("Oda did n't sail . Hi .", &[5])].into_iter());
        assert!(learnt.has(&record("ODA didn't sail.", &[])));
        assert!(learnt.has(&record("Oda did n't sail . Hi .", &[])));
        assert!(learnt.has(&record("So . Oda did n't sail .", &[2])));
        assert!(!learnt.has(&record("Hi . Ivo sold the salt .", &[2])));
        assert!(!learnt.has(&record("Oda did sail .", &[])));
    }
}
