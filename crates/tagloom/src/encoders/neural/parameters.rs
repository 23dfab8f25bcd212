//! A network's weights in a file.

use tagloom_nn::{ParamSpec, Parameters, values};

use crate::Result;
use crate::io::{Damage, TensorReader, TensorWriter, require};

/// No sound training comes near this bound, and within it every emission is finite. NaN is outside it.
pub(crate) fn is_sound_weight(weight: f32) -> bool {
    weight.abs() < 1e4
}

/// Adds a tensor `prefix.name` for each matrix.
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

/// Reads and checks the matrices that `specs` list.
pub(super) fn unpack_parameters(
    prefix: &str,
    specs: &[ParamSpec],
    tensors: &TensorReader,
) -> std::result::Result<Parameters, Damage> {
    let mut matrices = Vec::new();
    for spec in specs {
        let weights: Vec<f32> = tensors.get(&format!("{prefix}.{}", spec.name))?;
        let is_sound = weights.len() == spec.size() && weights.iter().copied().all(is_sound_weight);
        require(is_sound, "network's weights")?;
        matrices.push(weights);
    }
    let mut matrices = matrices.into_iter();
    Parameters::from_values(specs, |_| Ok(matrices.next().unwrap_or_default()))
        .map_err(|error| error.to_string())
}
