//! A network's weights in a file.

use tagloom_nn::{ParamSpec, Parameters, values};

use crate::Result;
use crate::io::{Damage, TensorReader, TensorWriter, require};

/// No sound training comes near this bound, and within it every score is finite.
pub(crate) fn is_weight(weight: f32) -> bool {
    weight.abs() < 1e4
}

pub(super) fn pack_parameters(
    prefix: &str,
    parameters: &Parameters,
    tensors: &mut TensorWriter,
) -> Result<()> {
    for (name, weights) in parameters.iter() {
        tensors.add(format!("{prefix}.{name}"), &values(weights)?);
    }
    Ok(())
}

pub(super) fn unpack_parameters(
    prefix: &str,
    parts: &[ParamSpec],
    tensors: &TensorReader,
) -> std::result::Result<Parameters, Damage> {
    let mut matrices = Vec::new();
    for part in parts {
        let weights: Vec<f32> = tensors.get(&format!("{prefix}.{}", part.name))?;
        require(weights.len() == part.size() && weights.iter().copied().all(is_weight), "network's weights")?;
        matrices.push(weights);
    }
    let mut matrices = matrices.into_iter();
    Parameters::from_values(parts, |_| Ok(matrices.next().unwrap_or_default()))
        .map_err(|error| error.to_string())
}
