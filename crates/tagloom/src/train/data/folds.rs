//! Divides training sentences for cross-validation.

use std::borrow::Cow;
use std::collections::HashMap;

use indexmap::IndexMap;
use tagloom_corpus::{Corpus, Notes, Place};

use crate::Result;
use crate::labels::fingerprint;
use crate::train::sequences::Sequence;

/// Which of the training sequences a model is fitted on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Split {
    All,
    /// All but those of this fold.
    Without(usize),
}

impl Split {
    /// `All`, and then one without each of the first so many `folds`.
    pub(crate) fn with_folds(folds: usize) -> impl Iterator<Item = Self> + Clone {
        std::iter::once(Self::All).chain((0..folds).map(Self::Without))
    }

    /// Its place in [`Split::with_folds`]. Seeds and the names of checkpoints are made of it.
    pub(crate) fn index(self) -> usize {
        match self {
            Self::All => 0,
            Self::Without(fold) => fold + 1,
        }
    }

    /// Whether it has the training sequence with this `index`, given the fold of each.
    pub(crate) fn includes(self, index: usize, folds: &[usize]) -> bool {
        match self {
            Self::All => true,
            Self::Without(fold) => folds[index] != fold,
        }
    }
}

/// The fold of each record of `corpus`, from 0, for an experiment. No fold is empty.
pub fn divide_into_folds(corpus: &Corpus, count: usize, notes: &Notes) -> Result<Vec<usize>> {
    let records = corpus.records.iter().zip(corpus.documents());
    let records: Vec<_> =
        records.map(|(record, document)| Sequence { record: Cow::Borrowed(record), document }).collect();
    let folds = assign(&records, count, 1, &corpus.place, notes).filter(|folds| folds.contains(&(count - 1)));
    folds.ok_or_else(|| {
        let cause = format!("there are too few different sentences or documents for {count} folds");
        corpus.place.error(cause, "set fewer `folds`, or name a dev and a test set").into()
    })
}

/// The fold of each sentence; `None` if they are all one text.
///
/// A document stays in one fold. A repeated sentence follows its first copy, even into another document's
/// fold: scored on its own twin, a model would seem far better than it is.
pub(super) fn assign(
    sentences: &[Sequence],
    count: usize,
    seed: u64,
    place: &Place,
    notes: &Notes,
) -> Option<Vec<usize>> {
    let mut seen: HashMap<u64, usize> = HashMap::new();
    let first_copies: Vec<usize> = sentences
        .iter()
        .enumerate()
        .map(|(index, sentence)| *seen.entry(fingerprint(&sentence.record.tokens)).or_insert(index))
        .collect();
    let originals = || (0..sentences.len()).filter(|&index| first_copies[index] == index);
    let mut documents: IndexMap<usize, Vec<usize>> = IndexMap::new();
    originals().for_each(|index| documents.entry(sentences[index].document).or_default().push(index));

    let mut groups: Vec<Vec<usize>> = documents.into_values().collect();
    if groups.len() < 2 || groups.iter().any(|group| 3 * group.len() > 2 * seen.len()) {
        if seen.len() > 1 {
            notes.add(place, "one document is most of the data, so folds divide it, and held-out scores may be too high for other documents");
        }
        groups = originals().map(|index| vec![index]).collect();
    }
    if groups.len() < 2 {
        return None;
    }
    fastrand::Rng::with_seed(seed).shuffle(&mut groups);
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    let (mut sizes, mut fold_of) = (vec![0; count], vec![0; sentences.len()]);
    for group in groups {
        let smallest = (0..count).min_by_key(|&fold| sizes[fold]).unwrap_or(0);
        sizes[smallest] += group.len();
        group.into_iter().for_each(|index| fold_of[index] = smallest);
    }
    Some(first_copies.iter().map(|&first| fold_of[first]).collect())
}
