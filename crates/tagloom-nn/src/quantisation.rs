//! The arithmetic in which a frozen encoder runs.

use serde::{Deserialize, Serialize};

use crate::ops::is_fp32_forced;

/// What a frozen encoder's weights and activations are rounded to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Quantisation {
    /// Nothing coarser than half precision.
    #[default]
    None,
    Int8,
}

impl Quantisation {
    /// The arithmetic that this process uses when asked for `self`. A GPU has no kernels for bytes, and `TAGLOOM_FP32` turns
    /// them off.
    pub fn in_effect(self) -> Self {
        if crate::device::chosen().is_some() || is_fp32_forced() { Self::None } else { self }
    }

    /// Two processes whose vectors may differ by a bit have different numbers here.
    pub fn fingerprint(self) -> impl std::hash::Hash {
        /// It goes up with any change to the bits of a frozen encoder's vectors.
        const VERSION: u32 = 1;
        #[cfg(target_arch = "x86_64")]
        let instructions = [is_x86_feature_detected!("avx2"), is_x86_feature_detected!("avx512f")];
        #[cfg(not(target_arch = "x86_64"))]
        let instructions = std::env::consts::ARCH;
        let device = crate::device::chosen().map(|device| device.is_cpu());
        (VERSION, self.in_effect(), is_fp32_forced(), device, instructions)
    }
}
