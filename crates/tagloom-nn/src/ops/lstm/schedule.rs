//! The order in which a recurrent layer visits the items of a batch.

use std::cmp::Reverse;
use std::ops::Range;

/// Step `t` takes item `t` of every sequence that is long enough, the longest sequence first. So the
/// sequences of a step are the first few of the step before, and no row is padding.
pub(crate) struct Schedule {
    /// The rows of each step.
    pub(crate) steps: Vec<Range<usize>>,
    /// For each row, the item of the batch that it stands for.
    pub(crate) items: Vec<usize>,
}

impl Schedule {
    pub(crate) fn new(lengths: &[usize], is_reversed: bool) -> Self {
        let mut sequences: Vec<Range<usize>> = Vec::with_capacity(lengths.len());
        for length in lengths {
            let start = sequences.last().map_or(0, |before| before.end);
            sequences.push(start..start + length);
        }
        sequences.sort_by_key(|sequence| Reverse(sequence.len()));
        let (mut steps, mut items) = (Vec::new(), Vec::with_capacity(lengths.iter().sum()));
        for step in 0..sequences.first().map_or(0, Range::len) {
            let (first_row, running) = (items.len(), sequences.iter().take_while(|own| own.len() > step));
            items.extend(running.map(|own| if is_reversed { own.end - 1 - step } else { own.start + step }));
            steps.push(first_row..items.len());
        }
        Self { steps, items }
    }
}
