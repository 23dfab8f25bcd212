//! Which sentences a model has learnt from, so that they are never taken for held-out ones.

use tagloom_corpus::{Record, Word};

use crate::labels::fingerprint;

/// The fingerprints of the sentences that a model has learnt from.
#[derive(Debug, Clone, Default)]
pub(crate) struct SeenSentences {
    /// Sorted.
    fingerprints: Vec<u64>,
    /// A model of format 5 kept no fingerprints, so its sentences are recognised by its features, which include every
    /// pair of neighbouring words that it learnt. This is how many of the first features of the vocabulary come from such
    /// a model. It is 0 if that model had no sparse features, and then nothing can be known.
    pub(super) unlisted_features: Option<usize>,
}

impl SeenSentences {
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

    pub(super) fn lists(&self, tokens: &[Word]) -> bool {
        self.fingerprints.binary_search(&fingerprint(tokens)).is_ok()
    }

    /// Whether `sequence` is listed, or most of it.
    pub(crate) fn has(&self, sequence: &Record) -> bool {
        self.lists(&sequence.tokens) || is_mostly(sequence, |sentence| self.lists(sentence))
    }
}

/// Whether the sentences of `sequence` that pass `test` have most of its tokens.
pub(super) fn is_mostly(sequence: &Record, test: impl Fn(&[Word]) -> bool) -> bool {
    let passing = sequence.sentences().filter(|sentence| test(&sequence.tokens[sentence.clone()]));
    2 * passing.map(|sentence| sentence.len()).sum::<usize>() > sequence.tokens.len()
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
        let learnt = SeenSentences::default().with([&record("Oda did n't sail . Hi .", &[5])].into_iter());
        assert!(learnt.has(&record("ODA didn't sail.", &[])));
        assert!(learnt.has(&record("Oda did n't sail . Hi .", &[])));
        assert!(learnt.has(&record("So . Oda did n't sail .", &[2])));
        assert!(!learnt.has(&record("Hi . Ivo sold the salt .", &[2])));
        assert!(!learnt.has(&record("Oda did sail .", &[])));
    }
}
