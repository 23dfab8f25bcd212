//! Numbers the features that training has seen.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use super::kernels::prefetch;

/// The id of a feature that training has not seen. No weights have a row for it.
pub(super) const UNKNOWN: u32 = u32::MAX;

/// Gives each key an id, in the order that the keys were first seen.
///
/// It is a hash table with linear probing. A standard one would not do: a sentence's lookups must wait for memory at
/// the same time, and a model must load in milliseconds.
#[derive(Debug, Clone)]
pub(crate) struct Vocabulary {
    /// By id.
    keys: Vec<u64>,
    /// Each feature's id, at or after the slot that its key hashes to. At least half are empty, which is [`UNKNOWN`].
    slots: Vec<u32>,
    hasher: RandomState,
}

impl Default for Vocabulary {
    fn default() -> Self {
        Self::from_keys(Vec::new())
    }
}

impl Vocabulary {
    pub(crate) fn from_keys(keys: Vec<u64>) -> Self {
        let slots = vec![UNKNOWN; (2 * keys.len() + 2).next_power_of_two()];
        let mut vocabulary = Self { keys, slots, hasher: RandomState::default() };
        for (id, &key) in (0..).zip(&vocabulary.keys) {
            let slot = vocabulary.slot(key, vocabulary.first_slot(key));
            vocabulary.slots[slot] = id;
        }
        vocabulary
    }

    pub(crate) fn keys(&self) -> &[u64] {
        &self.keys
    }

    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    fn first_slot(&self, key: u64) -> usize {
        self.hasher.hash_one(key) as usize & (self.slots.len() - 1)
    }

    /// The slot from `first` on that has `key`, or would get it.
    fn slot(&self, key: u64, mut first: usize) -> usize {
        while self.keys.get(self.slots[first] as usize).is_some_and(|&other| other != key) {
            first = (first + 1) & (self.slots.len() - 1);
        }
        first
    }

    pub(crate) fn id(&self, key: u64) -> Option<u32> {
        Some(self.slots[self.slot(key, self.first_slot(key))]).filter(|&id| id != UNKNOWN)
    }

    /// Gives each of `entries` the id of its key, or [`UNKNOWN`].
    ///
    /// A lookup misses the processor's cache twice, for the slot and for the key that it leads to. So all the slots are
    /// prefetched, and then all the keys, before any is compared. Meanwhile an entry holds its first slot.
    pub(super) fn look_up_all(&self, keys: &[u64], entries: &mut [(u32, f32)]) {
        for (&key, (slot, _)) in keys.iter().zip(&mut *entries) {
            *slot = self.first_slot(key) as u32;
            prefetch(&self.slots, *slot as usize);
        }
        entries.iter().for_each(|&(slot, _)| prefetch(&self.keys, self.slots[slot as usize] as usize));
        for (&key, (id, _)) in keys.iter().zip(entries) {
            *id = self.slots[self.slot(key, *id as usize)];
        }
    }

    /// The id of `key`, which is added if it is new.
    pub(crate) fn learn(&mut self, key: u64) -> u32 {
        let slot = self.slot(key, self.first_slot(key));
        let id = self.slots[slot].min(self.keys.len() as u32);
        if self.slots[slot] == UNKNOWN {
            self.slots[slot] = id;
            self.keys.push(key);
            if 2 * self.keys.len() > self.slots.len() {
                *self = Self::from_keys(std::mem::take(&mut self.keys));
            }
        }
        id
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_as_an_index_set_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut fast = Vocabulary::default();
        let mut plain = indexmap::IndexSet::new();
        for key in (0..3000).map(|_| random.u64(..2000) << 40) {
            assert_eq!(fast.learn(key) as usize, plain.insert_full(key).0);
        }
        let keys = Vec::from_iter((0..2000).map(|key| key << 40));
        let mut entries = vec![(0, 1.0); 2000];
        Vocabulary::from_keys(fast.keys().into()).look_up_all(&keys, &mut entries);
        for (key, (id, _)) in keys.into_iter().zip(entries) {
            let wanted = plain.get_index_of(&key).map(|id| id as u32);
            assert_eq!((fast.id(key), id), (wanted, wanted.unwrap_or(UNKNOWN)));
        }
    }
}
