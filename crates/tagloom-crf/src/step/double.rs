//! The steps in double precision, for any pattern of forbidden transitions.

use std::ops::Range;

/// This many outputs are summed at a time, in registers.
const STRIP: usize = 16;

/// A square `[inputs, outputs]` matrix, as one dense block and a list of the other cells that are not zero.
/// In a span layer, the block holds the transitions between spans, and the list those within a span.
#[derive(Debug, Clone)]
pub(crate) struct BlockMatrix {
    /// The inputs and the outputs of the block.
    rows: Vec<usize>,
    columns: Vec<usize>,
    /// For each strip of columns, each row's weights.
    block: Vec<[f64; STRIP]>,
    /// An input, an output and a weight.
    sparse_cells: Vec<(usize, usize, f64)>,
}

impl BlockMatrix {
    /// The matrix of `weights`, which is `[from, to]`, and its transpose. `successors` has for each row the
    /// shortest range that holds all its weight.
    pub(super) fn both_ways(weights: &[f64], successors: &[Range<usize>]) -> [Self; 2] {
        let states = successors.len();
        // A state within a span has two successors: the inside and the end of its type.
        let (dense_rows, sparse_rows): (Vec<usize>, Vec<usize>) =
            (0..states).partition(|&from| successors[from].len() > 2);
        let dense_columns =
            Vec::from_iter(0..dense_rows.iter().map(|&from| successors[from].end).max().unwrap_or(0));
        let sparse_cells =
            || sparse_rows.iter().flat_map(|&from| successors[from].clone().map(move |to| (from, to)));
        let weight = |from: usize, to: usize| weights[from * states + to];
        [
            Self::new([dense_rows.clone(), dense_columns.clone()], sparse_cells(), weight),
            Self::new(
                [dense_columns, dense_rows],
                sparse_cells().map(|(from, to)| (to, from)),
                |to, from| weight(from, to),
            ),
        ]
    }

    /// The matrix with `weight(input, output)` in the block of `rows` and `columns`, and in `sparse_cells`.
    fn new(
        [rows, columns]: [Vec<usize>; 2],
        sparse_cells: impl Iterator<Item = (usize, usize)>,
        weight: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let mut block = vec![[0.0; STRIP]; rows.len() * columns.len().div_ceil(STRIP)];
        let mut cells = block.iter_mut();
        for strip in columns.chunks(STRIP) {
            for (&row, cells) in rows.iter().zip(&mut cells) {
                cells.iter_mut().zip(strip).for_each(|(cell, &column)| *cell = weight(row, column));
            }
        }
        let sparse_cells =
            sparse_cells.map(|(input, output)| (input, output, weight(input, output))).collect();
        Self { rows, columns, block, sparse_cells }
    }

    /// Sets `outputs`, which must be zero, to `inputs · self`.
    #[inline(always)]
    pub(crate) fn apply(&self, inputs: &[f64], outputs: &mut [f64]) {
        for (strip, block) in self.columns.chunks(STRIP).zip(self.block.chunks(self.rows.len().max(1))) {
            let mut sums = [0.0; STRIP];
            // Two rows at a time, so that half as many additions wait for the one before.
            let (rows, last_row) = self.rows.as_chunks::<2>();
            let (block, last) = block.as_chunks::<2>();
            for (rows, [first, second]) in rows.iter().zip(block) {
                let (a, b) = (inputs[rows[0]], inputs[rows[1]]);
                sums = std::array::from_fn(|lane| sums[lane] + (a * first[lane] + b * second[lane]));
            }
            for (&row, weights) in last_row.iter().zip(last) {
                let input = inputs[row];
                sums = std::array::from_fn(|lane| sums[lane] + input * weights[lane]);
            }
            scatter(sums, strip, outputs);
        }
        for &(input, output, weight) in &self.sparse_cells {
            outputs[output] += inputs[input] * weight;
        }
    }
}

/// Writes a strip's `sums` to its `columns` of `outputs`. If this were inlined, the compiler would keep the
/// sums in scalar registers to suit it.
#[inline(never)]
fn scatter(sums: [f64; STRIP], columns: &[usize], outputs: &mut [f64]) {
    columns.iter().zip(sums).for_each(|(&column, sum)| outputs[column] = sum);
}
