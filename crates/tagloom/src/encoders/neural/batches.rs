//! Groups sequences of similar length into batches, which keeps a recurrent layer's matrix products wide to the end.

/// The limits of a batch. An item is whatever lengths count: a token or a character.
#[derive(Debug, Clone, Copy)]
pub(crate) struct BatchSize {
    pub(crate) sequences: usize,
    /// The limit of the number of sequences times the longest one's length. A sequence that is longer than this is a
    /// batch by itself.
    pub(crate) items: usize,
}

impl BatchSize {
    /// With no limit on the number of sequences.
    pub(crate) const fn items(items: usize) -> Self {
        Self { sequences: usize::MAX, items }
    }
}

/// Divides the indices of `lengths` into batches. `random` orders sequences of equal length, and shuffles the batches;
/// the number of batches does not depend on it.
pub(crate) fn by_length(
    lengths: &[usize],
    limit: BatchSize,
    mut random: Option<fastrand::Rng>,
) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..lengths.len()).collect();
    if let Some(random) = &mut random {
        random.shuffle(&mut order);
    }
    order.sort_by_key(|&index| lengths[index]);
    let mut batches: Vec<Vec<usize>> = Vec::new();
    for index in order {
        let has_room = |batch: &[usize]| {
            batch.len() < limit.sequences && (batch.len() + 1) * lengths[index] <= limit.items
        };
        match batches.last_mut() {
            Some(batch) if has_room(batch) => batch.push(index),
            _ => batches.push(vec![index]),
        }
    }
    if let Some(random) = &mut random {
        random.shuffle(&mut batches);
    }
    batches
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_sequence_is_in_one_batch_that_keeps_to_the_size() {
        let lengths = [3, 1, 50, 3, 2, 9, 1, 1, 8, 1];
        let limit = BatchSize { sequences: 3, items: 18 };
        for seed in 0..10 {
            let mut batches = by_length(&lengths, limit, Some(fastrand::Rng::with_seed(seed)));
            batches.sort_by_key(|batch| (lengths[batch[0]], lengths[batch[batch.len() - 1]]));
            let sizes: Vec<Vec<usize>> =
                batches.iter().map(|batch| batch.iter().map(|&index| lengths[index]).collect()).collect();
            assert_eq!(sizes, [&[1, 1, 1][..], &[1, 2, 3], &[3, 8], &[9], &[50]]);
            assert_eq!(batches.concat().iter().collect::<HashSet<_>>().len(), lengths.len());
        }
    }
}
