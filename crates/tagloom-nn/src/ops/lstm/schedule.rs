//! The order in which a recurrent layer visits the items of a batch.

use std::cmp::Reverse;
use std::ops::Range;

use crate::batch::row_ranges;

/// Step `t` takes item `t` of every sequence that is long enough, the longest sequence first. So the
/// sequences of a step are the first few of the step before, and no row is padding. It is the layout of
/// PyTorch's `PackedSequence`.
pub(crate) struct Schedule {
    /// The rows of each step.
    pub(crate) steps: Vec<Range<usize>>,
    /// For each row, the item of the batch that it stands for.
    pub(crate) items: Vec<usize>,
}

impl Schedule {
    pub(crate) fn new(lengths: &[usize], is_reversed: bool) -> Self {
        let mut sequences: Vec<Range<usize>> = row_ranges(lengths).collect();
        sequences.sort_by_key(|sequence| Reverse(sequence.len()));
        let mut steps = Vec::new();
        let mut items = Vec::with_capacity(lengths.iter().sum());
        for step in 0..sequences.first().map_or(0, Range::len) {
            let first_row = items.len();
            let running = sequences.iter().take_while(|sequence| sequence.len() > step);
            items.extend(
                running.map(
                    |sequence| if is_reversed { sequence.end - 1 - step } else { sequence.start + step },
                ),
            );
            steps.push(first_row..items.len());
        }
        Self { steps, items }
    }

    /// For each item of the batch, its row. This is the inverse of `items`.
    pub(crate) fn rows_by_item(&self) -> Vec<usize> {
        let mut rows = vec![0; self.items.len()];
        for (row, &item) in self.items.iter().enumerate() {
            rows[item] = row;
        }
        rows
    }
}
