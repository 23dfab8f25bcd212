//! The characters of a sentence, and the states of a layer that has read them.

use candle_core::{Result, Tensor};

/// The numbered characters of a sentence's words, with a gap before and after each word.
#[derive(Debug, Clone)]
pub struct CharSequence {
    pub(crate) characters: Vec<u32>,
    /// Where the gaps are: one more than there are words.
    pub(crate) gaps: Vec<u32>,
}

impl Default for CharSequence {
    fn default() -> Self {
        Self { characters: vec![Self::GAP], gaps: vec![0] }
    }
}

impl CharSequence {
    /// The numbers of a character that the alphabet lacks, of a gap, and of the alphabet's first character.
    pub const UNKNOWN: u32 = 0;
    pub const GAP: u32 = 1;
    pub const FIRST: u32 = 2;

    pub fn push_word(&mut self, characters: impl IntoIterator<Item = u32>) {
        let before = self.characters.len();
        self.characters.extend(characters);
        if self.characters.len() == before {
            self.characters.push(Self::UNKNOWN);
        }
        self.gaps.push(self.characters.len() as u32);
        self.characters.push(Self::GAP);
    }

    /// With the gaps.
    pub fn ids(&self) -> &[u32] {
        &self.characters
    }

    pub(crate) fn words(&self) -> impl Iterator<Item = &[u32]> {
        self.gaps.windows(2).map(|gaps| &self.characters[gaps[0] as usize + 1..gaps[1] as usize])
    }
}

/// From a bidirectional layer's `states`, a row for each pair of `places`: the forward state at the first,
/// and the backward state at the second.
pub(crate) fn states_at(states: &Tensor, places: impl Iterator<Item = [u32; 2]>) -> Result<Tensor> {
    let halves: Vec<u32> = places.flat_map(|[ahead, back]| [2 * ahead, 2 * back + 1]).collect();
    let rows = halves.len() / 2;
    select_halves(states, halves)?.reshape((rows, states.dim(1)?))
}

/// Item `i`'s forward state is half `2i` of `states`, and its backward state half `2i + 1`.
pub(crate) fn select_halves(states: &Tensor, halves: Vec<u32>) -> Result<Tensor> {
    let (items, width) = states.dims2()?;
    states.reshape((2 * items, width / 2))?.index_select(&Tensor::new(halves, states.device())?, 0)
}
