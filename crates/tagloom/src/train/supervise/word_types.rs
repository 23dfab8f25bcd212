//! The type of span that a word is likeliest to be in, by the few token labels that were given.
//!
//! Classes say nothing of types. Left open, the evidence of thousands of sentences would all drift to whichever
//! type leads by chance, against the dozens that are labelled.

use std::collections::HashMap;

use tagloom_corpus::Word;
use tagloom_crf::Allowed;

use crate::encoders::normalise;
use crate::labels::Head;

/// An unseen word takes after those that start with the same so many characters.
const STEM_CHARS: usize = 5;

/// Gives a word the label that it had most often, backing off to its stem and then to all words.
pub(super) struct WordTypes {
    /// For each label, its states that are evidence for the class.
    states_by_label: Vec<Vec<usize>>,
    all_states: Vec<usize>,
    /// For each of the [`backoff_keys`], how often it had each label.
    counts: HashMap<String, Vec<usize>>,
}

/// The word, its stem, and the empty string that all words share. A space tells a short word from its stem.
fn backoff_keys(token: &str) -> [String; 3] {
    let word = normalise(token);
    [format!("{word} "), word.chars().take(STEM_CHARS).collect(), String::new()]
}

impl WordTypes {
    /// Counts the known labels of `sentences`. `states` are those of `head` that are evidence for one class.
    pub(super) fn count<'a>(
        head: &Head,
        states: &[usize],
        sentences: impl Iterator<Item = (&'a [Word], &'a Allowed)>,
    ) -> Self {
        let of_label =
            |label| states.iter().copied().filter(|&state| head.label_of(state) == Some(label)).collect();
        let states_by_label: Vec<Vec<usize>> = (0..head.labels.len()).map(of_label).collect();
        let mut counts: HashMap<String, Vec<usize>> = HashMap::new();
        for (tokens, known) in sentences {
            for (index, token) in tokens.iter().enumerate() {
                let is_its_label = |states: &Vec<usize>| known.is_among(index, states) == Some(true);
                let Some(label) = states_by_label.iter().position(is_its_label) else { continue };
                for key in backoff_keys(token) {
                    counts.entry(key).or_insert_with(|| vec![0; states_by_label.len()])[label] += 1;
                }
            }
        }
        Self { states_by_label, all_states: states.into(), counts }
    }

    /// The states of the type that `token` would have, or those of every type if no token had a label.
    pub(super) fn states(&self, token: &str) -> &[usize] {
        let counts = backoff_keys(token).into_iter().find_map(|key| self.counts.get(&key));
        let label = counts.and_then(|counts| (0..counts.len()).max_by_key(|&label| counts[label]));
        label.map_or(&self.all_states, |label| &self.states_by_label[label])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::labels::HeadKind;

    #[test]
    fn a_word_backs_off_to_its_stem_and_then_to_all_words() {
        let head = Head::new(&"cue".into(), HeadKind::Tag, ["O", "adverb", "verb"].map(Into::into).into());
        let tokens = ["seeming", "seemingly", "Seemingly", "may", "may", "the"].map(Word::from);
        let mut known = Allowed::default();
        [2, 1, 1, 2, 2, 0].into_iter().for_each(|state| known.push([state]));
        let types = WordTypes::count(&head, &[1, 2], [(&tokens[..], &known)].into_iter());
        assert_eq!(["seeming", "seemish", "the"].map(|token| types.states(token)), [[2], [1], [2]]);

        assert_eq!(WordTypes::count(&head, &[1, 2], std::iter::empty()).states("may"), [1, 2]);
    }
}
