//! The type of span that a word is likeliest to be in, by the few token labels that were given.
//!
//! Classes say nothing of types. Left open, the evidence of thousands of sentences would all drift to whichever
//! type leads by chance, against the dozens that are labelled.

use std::collections::HashMap;

use tagloom_corpus::Word;
use tagloom_crf::Allowed;

use crate::encoders::sparse::normalise;
use crate::labels::Head;

/// An unseen word takes after those that start with the same this many characters.
const STEM: usize = 5;

pub(super) struct WordTypes {
    /// The states of each label, and last all of them.
    states: Vec<Vec<usize>>,
    /// How often each word, each stem and the empty string had each label.
    counts: HashMap<String, Vec<usize>>,
}

fn keys(token: &str) -> [String; 3] {
    let word = normalise(token);
    [format!("{word} "), word.chars().take(STEM).collect(), String::new()]
}

impl WordTypes {
    /// `states` are those of `head` that are evidence for one class.
    pub(super) fn count<'a>(
        head: &Head,
        states: &[usize],
        sentences: impl Iterator<Item = (&'a [Word], &'a Allowed)>,
    ) -> Self {
        let of_label =
            |label| states.iter().copied().filter(|&state| head.label_of(state) == Some(label)).collect();
        let by_label: Vec<Vec<usize>> = (0..head.labels.len()).map(of_label).collect();
        let mut counts: HashMap<String, Vec<usize>> = HashMap::new();
        for (tokens, given) in sentences {
            for (index, token) in tokens.iter().enumerate() {
                let Some(label) = by_label.iter().position(|own| given.is_among(index, own) == Some(true))
                else {
                    continue;
                };
                for key in keys(token) {
                    counts.entry(key).or_insert_with(|| vec![0; by_label.len()])[label] += 1;
                }
            }
        }
        Self { states: by_label.into_iter().chain([states.into()]).collect(), counts }
    }

    /// The states of the type that `token` would have.
    pub(super) fn states(&self, token: &str) -> &[usize] {
        let counts = keys(token).into_iter().find_map(|key| self.counts.get(&key));
        let label = counts.and_then(|counts| (0..counts.len()).max_by_key(|&label| counts[label]));
        &self.states[label.unwrap_or(self.states.len() - 1)]
    }
}
