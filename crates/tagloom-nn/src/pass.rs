//! One batch's way through a network, and back.

use candle_core::{Result, Tensor, Var};
use indexmap::IndexSet;

use crate::Parameters;
use crate::ops::{add, backward, dropout, matrix, values};

/// Hands out weights, and in training also randomness and gradients.
pub struct ForwardCtx<'a> {
    parameters: &'a Parameters,
    /// `None` outside training.
    random: Option<fastrand::Rng>,
    lookups: Vec<Lookup>,
}

struct Lookup {
    table: usize,
    entries: Vec<(u32, u32)>,
    output: Tensor,
}

/// For each matrix of the parameters, its gradient if the loss depends on it.
pub struct Gradients(pub(crate) Vec<Option<Gradient>>);

pub(crate) struct Gradient {
    /// The rows of a table that `values` are for; `None` if they are for a whole matrix.
    pub(crate) rows: Option<IndexSet<u32>>,
    pub(crate) values: Tensor,
}

impl<'a> ForwardCtx<'a> {
    /// A pass without dropout, which keeps nothing for a gradient.
    pub fn inference(parameters: &'a Parameters) -> Self {
        Self { parameters, random: None, lookups: Vec::new() }
    }

    pub fn training(parameters: &'a Parameters, seed: u64) -> Self {
        Self { parameters, random: Some(fastrand::Rng::with_seed(seed)), lookups: Vec::new() }
    }

    pub fn is_training(&self) -> bool {
        self.random.is_some()
    }

    pub fn weights(&self, name: &str) -> Result<Tensor> {
        let (_, weights) = self.parameters.get(name)?;
        Ok(if self.is_training() { weights.clone() } else { weights.detach() })
    }

    /// For each of `items`, the sum of its rows of a table. An entry is an item and one of its rows.
    ///
    /// The table stays out of candle's graph, whose gradients are dense: a step then costs what the batch
    /// reads, however large the vocabulary is. A pass looks into each table once.
    pub(crate) fn look_up(&mut self, name: &str, items: usize, entries: Vec<(u32, u32)>) -> Result<Tensor> {
        let (table, weights) = self.parameters.get(name)?;
        let (width, weights) = (weights.dim(1)?, values(weights)?);
        let mut sums = vec![0.0; items * width];
        entries
            .iter()
            .for_each(|&(item, row)| add_row(&mut sums, item as usize, &weights, row as usize, width));
        let output = matrix(sums, [items, width])?;
        if !self.is_training() {
            return Ok(output);
        }
        let output = Var::from_tensor(&output)?.into_inner();
        self.lookups.push(Lookup { table, entries, output: output.clone() });
        Ok(output)
    }

    pub(crate) fn dropout(&mut self, input: Tensor, rate: f32) -> Result<Tensor> {
        match &mut self.random {
            Some(random) if rate > 0.0 => dropout(&input, rate, random.u32(..)),
            _ => Ok(input),
        }
    }

    /// True with probability `rate` in training, and never outside it.
    pub(crate) fn drops(&mut self, rate: f32) -> bool {
        self.random.as_mut().is_some_and(|random| random.f32() < rate)
    }

    pub fn gradients(self, loss: &Tensor) -> Result<Gradients> {
        let mut store = backward(loss)?;
        let of_matrix = |(_, weights)| store.remove(weights).map(|values| Gradient { rows: None, values });
        let mut gradients: Vec<Option<Gradient>> = self.parameters.iter().map(of_matrix).collect();
        for Lookup { table, entries, output } in self.lookups {
            let Some(of_output) = store.remove(&output) else { continue };
            let (width, of_output) = (output.dim(1)?, values(&of_output)?);
            let (mut rows, mut sums) = (IndexSet::new(), Vec::new());
            for (item, row) in entries {
                let (position, _) = rows.insert_full(row);
                sums.resize(rows.len() * width, 0.0);
                add_row(&mut sums, position, &of_output, item as usize, width);
            }
            gradients[table] =
                Some(Gradient { values: matrix(sums, [rows.len(), width])?, rows: Some(rows) });
        }
        Ok(Gradients(gradients))
    }
}

fn add_row(totals: &mut [f32], to: usize, source: &[f32], from: usize, width: usize) {
    add(&mut totals[to * width..][..width], &source[from * width..][..width]);
}

impl Gradients {
    /// The gradient of the sum of two losses.
    pub fn plus(self, other: Self) -> Result<Self> {
        let sum = |both| match both {
            (
                Some(Gradient { rows: Some(mut rows), values: own }),
                Some(Gradient { rows: Some(more), values: other }),
            ) => {
                let (width, mut sums, other) = (own.dim(1)?, values(&own)?.to_vec(), values(&other)?);
                for (from, row) in more.into_iter().enumerate() {
                    let (to, _) = rows.insert_full(row);
                    sums.resize(rows.len() * width, 0.0);
                    add_row(&mut sums, to, &other, from, width);
                }
                Ok(Some(Gradient { values: matrix(sums, [rows.len(), width])?, rows: Some(rows) }))
            }
            (Some(own), Some(other)) => {
                Ok(Some(Gradient { rows: None, values: (own.values + other.values)? }))
            }
            (own, other) => Ok(own.or(other)),
        };
        self.0.into_iter().zip(other.0).map(sum).collect::<Result<_>>().map(Self)
    }

    /// The gradient of every weight, in the order of [`Parameters::snapshot`].
    pub fn to_dense(&self, parameters: &Parameters) -> Result<Vec<f32>> {
        let mut all = Vec::new();
        for (gradient, (_, weights)) in self.0.iter().zip(parameters.iter()) {
            let (start, width) = (all.len(), weights.dim(1)?);
            all.resize(start + weights.elem_count(), 0.0);
            let Some(Gradient { rows, values: slopes }) = gradient else { continue };
            for from in 0..slopes.dim(0)? {
                let to = rows.as_ref().map_or(from, |rows| rows[from] as usize);
                add_row(&mut all[start..], to, &values(slopes)?, from, width);
            }
        }
        Ok(all)
    }
}
