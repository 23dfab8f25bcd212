//! A sentence as a sequence of character ids.

/// The ids of the characters of a sentence's words, with a gap before and after each word.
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
    /// The id of a character that the alphabet lacks.
    pub const UNKNOWN: u32 = 0;
    /// The id of a gap.
    pub const GAP: u32 = 1;
    /// The id of the alphabet's first character.
    pub const FIRST: u32 = 2;

    /// Appends a word and the gap after it. An empty word counts as one unknown character.
    pub fn push_word(&mut self, characters: impl IntoIterator<Item = u32>) {
        let before = self.characters.len();
        self.characters.extend(characters);
        if self.characters.len() == before {
            self.characters.push(Self::UNKNOWN);
        }
        self.gaps.push(self.characters.len() as u32);
        self.characters.push(Self::GAP);
    }

    /// All ids, with the gaps.
    pub fn ids(&self) -> &[u32] {
        &self.characters
    }

    /// Each word's ids, without the gaps.
    pub(crate) fn words(&self) -> impl Iterator<Item = &[u32]> {
        self.gaps.windows(2).map(|gaps| &self.characters[gaps[0] as usize + 1..gaps[1] as usize])
    }
}
