//! The gradient of a loss with respect to a network's parameters. That of an embedding table is sparse.

use candle_core::{Result, Tensor};
use indexmap::IndexSet;

use crate::Parameters;
use crate::ops::{add, matrix, values};

/// For each matrix of the parameters, its gradient if the loss depends on it.
pub struct Gradients(pub(crate) Vec<Option<MatrixGradient>>);

/// The gradient of one matrix.
pub(crate) struct MatrixGradient {
    /// The rows of an embedding table that `values` are for; `None` if they are for the whole matrix.
    pub(crate) rows: Option<IndexSet<u32>>,
    pub(crate) values: Tensor,
}

impl MatrixGradient {
    pub(crate) fn dense(values: Tensor) -> Self {
        Self { rows: None, values }
    }

    /// The gradient of a table, given that of the output which `ForwardCtx::look_up` made of its `entries`.
    pub(crate) fn of_lookup(entries: &[(u32, u32)], grad_output: &Tensor) -> Result<Self> {
        let terms = entries.iter().map(|&(item, row)| (item as usize, row));
        Self::sparse_sum(IndexSet::new(), Vec::new(), grad_output, terms)
    }

    /// The sparse gradient that has `sums` for `rows`, plus some `terms`. Each is a row of `source`, and the
    /// row of the table to which it is added.
    fn sparse_sum(
        mut rows: IndexSet<u32>,
        mut sums: Vec<f32>,
        source: &Tensor,
        terms: impl Iterator<Item = (usize, u32)>,
    ) -> Result<Self> {
        let width = source.dim(1)?;
        let source = values(source)?;
        for (from, row) in terms {
            let (to, _) = rows.insert_full(row);
            sums.resize(rows.len() * width, 0.0);
            add_row(&mut sums, to, &source, from, width);
        }
        Ok(Self { values: matrix(sums, [rows.len(), width])?, rows: Some(rows) })
    }

    fn plus(self, other: Self) -> Result<Self> {
        match (self.rows, other.rows) {
            (Some(rows), Some(other_rows)) => {
                let sums = values(&self.values)?.to_vec();
                Self::sparse_sum(rows, sums, &other.values, other_rows.into_iter().enumerate())
            }
            _ => Ok(Self::dense((self.values + other.values)?)),
        }
    }
}

/// `totals[to] += source[from]`, for rows of `width`.
fn add_row(totals: &mut [f32], to: usize, source: &[f32], from: usize, width: usize) {
    add(&mut totals[to * width..][..width], &source[from * width..][..width]);
}

impl Gradients {
    /// The gradient of the sum of two losses.
    pub fn plus(self, other: Self) -> Result<Self> {
        let sum = |both: (Option<MatrixGradient>, Option<MatrixGradient>)| match both {
            (Some(first), Some(second)) => first.plus(second).map(Some),
            (first, second) => Ok(first.or(second)),
        };
        self.0.into_iter().zip(other.0).map(sum).collect::<Result<_>>().map(Self)
    }

    /// The gradient of every weight, in the order of [`Parameters::snapshot`].
    pub fn to_dense(&self, parameters: &Parameters) -> Result<Vec<f32>> {
        let mut all = Vec::new();
        for (gradient, (_, weights)) in self.0.iter().zip(parameters.iter()) {
            let start = all.len();
            all.resize(start + weights.elem_count(), 0.0);
            let Some(MatrixGradient { rows, values: grads }) = gradient else { continue };
            for from in 0..grads.dim(0)? {
                let to = rows.as_ref().map_or(from, |rows| rows[from] as usize);
                add_row(&mut all[start..], to, &values(grads)?, from, weights.dim(1)?);
            }
        }
        Ok(all)
    }
}
