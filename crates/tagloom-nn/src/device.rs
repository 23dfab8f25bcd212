//! Where the heavy layers run: transformers and LSTMs. Weights in training, their optimiser and the CRF stay
//! on the CPU.

use std::sync::{PoisonError, RwLock};

use candle_core::Device;

static CHOSEN: RwLock<Option<Device>> = RwLock::new(None);

/// Chooses `cpu`, `cuda` or `cuda:N` for the whole process. An error is `[cause, fix]`.
pub fn use_device(name: &str) -> Result<(), [String; 2]> {
    let name = name.trim().to_ascii_lowercase();
    let number = match name.as_str() {
        "cpu" => None,
        "cuda" | "gpu" => Some(0),
        other => {
            let unknown = || {
                ["this is not a device", "choose cpu, cuda, or a GPU by its number, as in cuda:1"]
                    .map(String::from)
            };
            Some(other.strip_prefix("cuda:").and_then(|number| number.parse().ok()).ok_or_else(unknown)?)
        }
    };
    if number.is_some() && !cfg!(feature = "cuda") {
        let fix = "use the device cpu, or install the CUDA toolkit and build tagloom with --features cuda";
        return Err(["this tagloom was built without GPU support", fix].map(String::from));
    }
    let unusable =
        |error| [format!("the GPU cannot be used: {error}"), "check that nvidia-smi lists it".into()];
    choose(number.map(Device::new_cuda).transpose().map_err(unusable)?);
    Ok(())
}

/// Runs the plain twins on the CPU, as a GPU would run them. It is for tests.
pub fn use_twins() {
    choose(Some(Device::Cpu));
}

fn choose(device: Option<Device>) {
    *CHOSEN.write().unwrap_or_else(PoisonError::into_inner) = device;
}

/// The device on which the plain twins run. `None` means the fused operations on the CPU.
pub(crate) fn chosen() -> Option<Device> {
    CHOSEN.read().unwrap_or_else(PoisonError::into_inner).clone()
}
