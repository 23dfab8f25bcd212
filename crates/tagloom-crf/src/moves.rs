//! The weights of one layer's moves, laid out for multiplying a vector by them.

/// This many outputs are summed at a time, in registers.
const STRIP: usize = 16;

/// A square matrix as one dense block and a list of other cells. In a span layer, the block is the moves between
/// spans, and the list those within one.
#[derive(Debug, Clone)]
pub(crate) struct Moves {
    /// The inputs and the outputs of the block.
    rows: Vec<usize>,
    columns: Vec<usize>,
    /// For each strip of columns, each row's weights.
    block: Vec<[f64; STRIP]>,
    /// An input, an output and a weight.
    others: Vec<(usize, usize, f64)>,
}

impl Moves {
    /// The matrix with `weight(input, output)` in the block of `rows` and `columns`, and in `others`.
    pub(crate) fn new(
        [rows, columns]: [Vec<usize>; 2],
        others: impl Iterator<Item = (usize, usize)>,
        weight: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let mut block = vec![[0.0; STRIP]; rows.len() * columns.len().div_ceil(STRIP)];
        let mut cells = block.iter_mut();
        for strip in columns.chunks(STRIP) {
            for (&row, cells) in rows.iter().zip(&mut cells) {
                cells.iter_mut().zip(strip).for_each(|(cell, &column)| *cell = weight(row, column));
            }
        }
        let others = others.map(|(input, output)| (input, output, weight(input, output))).collect();
        Self { rows, columns, block, others }
    }

    /// Sets `outputs`, which must be zero, to `inputs · self`.
    #[inline(always)]
    pub(crate) fn apply(&self, inputs: &[f64], outputs: &mut [f64]) {
        for (strip, block) in self.columns.chunks(STRIP).zip(self.block.chunks(self.rows.len().max(1))) {
            let mut sums = [0.0; STRIP];
            // Two rows at a time, so that half as many additions wait for the one before.
            let ((rows, last_row), (block, last)) = (self.rows.as_chunks::<2>(), block.as_chunks::<2>());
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
        for &(input, output, weight) in &self.others {
            outputs[output] += inputs[input] * weight;
        }
    }
}

/// Not inlined, or the compiler keeps the sums in scalar registers for its sake.
#[inline(never)]
fn scatter(sums: [f64; STRIP], columns: &[usize], outputs: &mut [f64]) {
    columns.iter().zip(sums).for_each(|(&column, sum)| outputs[column] = sum);
}
