//! Groups sequences of similar length, which keeps a recurrent layer's matrix products wide to the end.

#[derive(Debug, Clone, Copy)]
pub(crate) struct BatchSize {
    pub(crate) sequences: usize,
    /// A longer sequence is a batch by itself.
    pub(crate) items: usize,
}

impl BatchSize {
    pub(crate) const fn items(items: usize) -> Self {
        Self { sequences: usize::MAX, items }
    }
}

/// Divides the indices of `lengths` into batches. `random` decides between equals, and shuffles the batches;
/// their number does not depend on it.
pub(crate) fn by_length(
    lengths: &[usize],
    most: BatchSize,
    mut random: Option<fastrand::Rng>,
) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..lengths.len()).collect();
    random.iter_mut().for_each(|random| random.shuffle(&mut order));
    order.sort_by_key(|&index| lengths[index]);
    let mut batches: Vec<Vec<usize>> = Vec::new();
    for index in order {
        match batches.last_mut() {
            Some(batch)
                if batch.len() < most.sequences && (batch.len() + 1) * lengths[index] <= most.items =>
            {
                batch.push(index);
            }
            _ => batches.push(vec![index]),
        }
    }
    random.iter_mut().for_each(|random| random.shuffle(&mut batches));
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_sequence_is_in_one_batch_that_keeps_to_the_size() {
        let (lengths, most) = ([3, 1, 50, 3, 2, 9, 1, 1, 8, 1], BatchSize { sequences: 3, items: 18 });
        for seed in 0..10 {
            let mut batches = by_length(&lengths, most, Some(fastrand::Rng::with_seed(seed)));
            batches.sort_by_key(|batch| (lengths[batch[0]], lengths[batch[batch.len() - 1]]));
            let sizes: Vec<Vec<usize>> =
                batches.iter().map(|own| own.iter().map(|&i| lengths[i]).collect()).collect();
            assert_eq!(sizes, [&[1, 1, 1][..], &[1, 2, 3], &[3, 8], &[9], &[50]]);
            assert_eq!(
                batches.concat().iter().collect::<std::collections::HashSet<_>>().len(),
                lengths.len()
            );
        }
    }
}
