//! The model that finds words in scripts without spaces: a sparse stage over characters, with one tag head.

use std::hash::{DefaultHasher, Hash, Hasher};

use tagloom_corpus::{Word, WordBoundaries};
use tagloom_crf::Allowed;

use super::Stage;
use crate::encoders::sparse::{BoundaryFeaturiser, Piece, SparseInput};
use crate::labels::{Head, HeadKind};

/// The tags of a piece that begins a word, is one by itself, is inside one and ends one. They sort in this order.
const TAGS: [&str; 4] = ["1 begin", "2 single", "3 inside", "4 end"];
/// The states from this one on continue a word.
const FIRST_CONTINUING: usize = 2;

#[derive(Debug)]
pub(crate) struct Segmenter {
    pub(crate) featuriser: BoundaryFeaturiser,
    pub(crate) stage: Stage,
}

impl Segmenter {
    pub(crate) fn head() -> Head {
        Head::new(&"word".into(), HeadKind::Tag, TAGS.map(Word::from).into())
    }

    /// The states of a passage, given for each piece whether it starts a word.
    pub(crate) fn states(word_starts: &[bool]) -> Allowed {
        let mut states = Allowed::default();
        for (piece, &starts) in word_starts.iter().enumerate() {
            let ends = word_starts.get(piece + 1).is_none_or(|&next_starts| next_starts);
            states.push([FIRST_CONTINUING * usize::from(!starts) + usize::from(ends)]);
        }
        states
    }
}

impl WordBoundaries for Segmenter {
    fn word_starts(&self, pieces: &[&str]) -> Vec<bool> {
        let features =
            self.featuriser.features(&Vec::from_iter(pieces.iter().map(|piece| Piece::new(piece))));
        let input = SparseInput { features: &features, word_totals: &[], stacked_features: &[], breaks: &[] };
        let emissions = self.stage.encoder.sparse[0].emissions(0, &[], input);
        match self.stage.crf.decode(vec![emissions], &[Allowed::default()]) {
            Ok(paths) => paths[0].iter().map(|&state| state < FIRST_CONTINUING).collect(),
            // No state and no transition is forbidden, so there is always a path.
            Err(_) => vec![true; pieces.len()],
        }
    }

    fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.featuriser.lexicon.keys().hash(&mut hasher);
        self.stage.crf.transitions()[0].scores().iter().for_each(|score| score.to_bits().hash(&mut hasher));
        hasher.finish()
    }
}
