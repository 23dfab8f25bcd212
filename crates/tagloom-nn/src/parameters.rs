//! The named weights of a network.

use candle_core::{Error, Result, Tensor, Var};
use indexmap::IndexMap;

use crate::ops::{change, matrix, values};

/// One matrix that a network needs.
#[derive(Debug, Clone)]
pub struct ParamSpec {
    pub name: String,
    pub shape: [usize; 2],
    pub init: Init,
}

/// What a matrix holds before training.
#[derive(Debug, Clone, Copy)]
pub enum Init {
    Zero,
    /// Values up to this far from zero.
    Uniform(f32),
}

impl ParamSpec {
    pub fn size(&self) -> usize {
        self.shape[0] * self.shape[1]
    }

    /// A linear layer, whose last row is its bias.
    pub(crate) fn linear(name: &str, inputs: usize, outputs: usize) -> Self {
        let start = Init::Uniform((inputs as f32).sqrt().recip());
        Self { name: name.into(), shape: [inputs + 1, outputs], init: start }
    }

    /// The same, with the wider start that keeps a signal's size through `tanh`.
    pub(crate) fn glorot(name: &str, inputs: usize, outputs: usize) -> Self {
        Self {
            init: Init::Uniform((6.0 / (inputs + outputs) as f32).sqrt()),
            ..Self::linear(name, inputs, outputs)
        }
    }
}

/// Matrices by name. A clone shares their values.
#[derive(Debug, Clone, Default)]
pub struct Parameters(IndexMap<String, Tensor>);

impl Parameters {
    /// Each of `parts` at its start.
    pub fn new(parts: &[ParamSpec], seed: u64) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(seed);
        Self::from_values(parts, |part| match part.init {
            Init::Zero => Ok(vec![0.0; part.size()]),
            Init::Uniform(bound) => {
                Ok((0..part.size()).map(|_| bound * (2.0 * random.f32() - 1.0)).collect())
            }
        })
    }

    /// Fails if the values for a part do not fit its shape.
    pub fn from_values(
        parts: &[ParamSpec],
        mut values_for: impl FnMut(&ParamSpec) -> Result<Vec<f32>>,
    ) -> Result<Self> {
        let variable = |part: &ParamSpec| {
            Ok((part.name.clone(), Var::from_tensor(&matrix(values_for(part)?, part.shape)?)?.into_inner()))
        };
        parts.iter().map(variable).collect::<Result<_>>().map(Self)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Tensor)> {
        self.0.iter().map(|(name, tensor)| (name.as_str(), tensor))
    }

    /// The position and the matrix of `name`.
    pub(crate) fn get(&self, name: &str) -> Result<(usize, &Tensor)> {
        let found = self.0.get_full(name).map(|(index, _, tensor)| (index, tensor));
        found.ok_or_else(|| Error::msg(format!("there are no weights called {name}")))
    }

    /// Lets `edit` change the matrix `name`, row by row, and tells it the width.
    pub fn edit(&self, name: &str, edit: impl FnOnce(&mut [f32], usize)) -> Result<()> {
        let (_, tensor) = self.get(name)?;
        let width = tensor.dim(1)?;
        change(tensor, |weights| edit(weights, width))
    }

    /// How many weights there are.
    pub fn size(&self) -> usize {
        self.0.values().map(Tensor::elem_count).sum()
    }

    /// A copy of all the weights, one matrix after another.
    pub fn snapshot(&self) -> Result<Vec<f32>> {
        let mut all = Vec::with_capacity(self.size());
        self.0.values().try_for_each(|tensor| values(tensor).map(|own| all.extend_from_slice(&own)))?;
        Ok(all)
    }

    /// Goes back to a [`Parameters::snapshot`].
    pub fn restore(&self, mut snapshot: &[f32]) -> Result<()> {
        self.0.values().try_for_each(|tensor| {
            let own =
                snapshot.split_off(..tensor.elem_count()).ok_or_else(|| Error::msg("a snapshot is short"))?;
            change(tensor, |weights| weights.copy_from_slice(own))
        })
    }
}
