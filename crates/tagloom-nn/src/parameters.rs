//! The named weights of a network.

use candle_core::{Error, Result, Tensor, Var};
use indexmap::IndexMap;

use crate::ops::{edit_in_place, matrix, values};

/// One matrix that a network needs. Models store it under its `name`.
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
    /// Uniform between minus and plus this bound.
    Uniform(f32),
}

impl ParamSpec {
    pub fn size(&self) -> usize {
        self.shape[0] * self.shape[1]
    }

    /// A linear layer, `[inputs + 1, outputs]` with its bias as the last row, initialised as PyTorch's is.
    pub(crate) fn linear(name: &str, inputs: usize, outputs: usize) -> Self {
        let init = Init::Uniform((inputs as f32).sqrt().recip());
        Self { name: name.into(), shape: [inputs + 1, outputs], init }
    }

    /// The same with Glorot initialisation, which keeps the size of a signal through `tanh`.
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
    /// Initialises each of `specs`. They draw from one stream of random numbers, so their order matters.
    pub fn new(specs: &[ParamSpec], seed: u64) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(seed);
        Self::from_values(specs, |spec| match spec.init {
            Init::Zero => Ok(vec![0.0; spec.size()]),
            Init::Uniform(bound) => {
                Ok((0..spec.size()).map(|_| bound * (2.0 * random.f32() - 1.0)).collect())
            }
        })
    }

    /// Fails if the values for a matrix do not fit its shape.
    pub fn from_values(
        specs: &[ParamSpec],
        mut values_for: impl FnMut(&ParamSpec) -> Result<Vec<f32>>,
    ) -> Result<Self> {
        let variable = |spec: &ParamSpec| {
            Ok((spec.name.clone(), Var::from_tensor(&matrix(values_for(spec)?, spec.shape)?)?.into_inner()))
        };
        specs.iter().map(variable).collect::<Result<_>>().map(Self)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Tensor)> {
        self.0.iter().map(|(name, tensor)| (name.as_str(), tensor))
    }

    /// The position and the matrix of `name`.
    pub(crate) fn get(&self, name: &str) -> Result<(usize, &Tensor)> {
        let found = self.0.get_full(name).map(|(index, _, tensor)| (index, tensor));
        found.ok_or_else(|| Error::msg(format!("there are no weights called {name}")))
    }

    /// Lets `edit` change the matrix `name` in place. It gets the row-major values and the width of a row.
    pub fn edit(&self, name: &str, edit: impl FnOnce(&mut [f32], usize)) -> Result<()> {
        let (_, tensor) = self.get(name)?;
        let width = tensor.dim(1)?;
        edit_in_place(tensor, |weights| edit(weights, width))
    }

    /// How many weights there are.
    pub fn size(&self) -> usize {
        self.0.values().map(Tensor::elem_count).sum()
    }

    /// A copy of all the weights, one matrix after another.
    pub fn snapshot(&self) -> Result<Vec<f32>> {
        let mut all = Vec::with_capacity(self.size());
        for tensor in self.0.values() {
            all.extend_from_slice(&values(tensor)?);
        }
        Ok(all)
    }

    /// Goes back to a [`Parameters::snapshot`].
    pub fn restore(&self, mut snapshot: &[f32]) -> Result<()> {
        self.0.values().try_for_each(|tensor| {
            let stored =
                snapshot.split_off(..tensor.elem_count()).ok_or_else(|| Error::msg("a snapshot is short"))?;
            edit_in_place(tensor, |weights| weights.copy_from_slice(stored))
        })
    }
}
