//! Scores a sentence layer in which a record has any number of classes. Each class counts as a span does.

use std::collections::{BTreeMap, BTreeSet};

use super::tally::Claim;
use super::{Counts, LayerScore};
use crate::classes::plain_spelling;
use crate::{Classes, Word};

/// The classes that the gold and the predictions have in the layer, where they have sets.
type Known<'a> = [Option<&'a BTreeSet<Word>>; 2];

/// The classes of one side, by their plain spelling.
fn members(classes: &Classes, known: Known) -> BTreeMap<String, Word> {
    let members = classes.members(|class| known.iter().flatten().any(|set| set.contains(class)));
    members.into_iter().map(|class| (plain_spelling(&class), class)).collect()
}

impl LayerScore {
    /// Counts the classes of a record of so many `tokens`. It is right if it has just the gold's classes, of those that are known.
    pub(super) fn add_class_sets(
        &mut self,
        tokens: usize,
        gold: &Classes,
        predicted: Option<&Classes>,
        known: Known,
    ) {
        let wanted = members(gold, known);
        let mut found = predicted.map(|predicted| members(predicted, known)).unwrap_or_default();
        found.retain(|_, class| gold.has(class).is_some());
        self.known += 1;
        self.right += usize::from(predicted.is_some() && wanted.keys().eq(found.keys()));
        // A class that is only typed differently counts under the model's spelling.
        let missed = wanted.iter().filter(|(key, _)| !found.contains_key(*key));
        for (key, class) in found.iter().chain(missed) {
            let counts = Counts::of(wanted.contains_key(key), found.contains_key(key));
            self.claims.push(Claim::new(0..tokens, class, counts));
        }
    }
}
