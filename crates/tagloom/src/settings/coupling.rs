//! The couplings, by name.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tagloom_corpus::{list, quote};

use crate::{Error, Result};

/// How the layers inform each other.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum Coupling {
    /// Each layer gets `MultiHead` or `Stacked`, whichever serves it better on held-out sentences.
    #[default]
    Auto,
    /// Not at all: each layer has an encoder of its own.
    Single,
    /// Through one shared encoder.
    MultiHead,
    /// Each layer is conditioned on the others' labels at the same token.
    Factorial,
    /// As `Factorial`, weighted by how likely those labels are.
    Weighted,
    /// As `Weighted`, on the layers before it only.
    Cascaded,
    /// As `Factorial`, in one distribution over all layers.
    Joint,
    /// A second pass reads the first pass's predictions, across tokens.
    Stacked,
}

const COUPLINGS: [(Coupling, &str); 8] = [
    (Coupling::Auto, "auto"),
    (Coupling::Single, "single"),
    (Coupling::MultiHead, "multi-head"),
    (Coupling::Factorial, "factorial"),
    (Coupling::Weighted, "weighted"),
    (Coupling::Cascaded, "cascaded"),
    (Coupling::Joint, "joint"),
    (Coupling::Stacked, "stacked"),
];

impl Coupling {
    #[doc(hidden)]
    pub fn names() -> impl Iterator<Item = &'static str> {
        COUPLINGS.iter().map(|(_, name)| *name)
    }

    /// The coupling within the first pass.
    pub(crate) fn of_crf(self) -> tagloom_crf::Coupling {
        match self {
            Coupling::Auto | Coupling::Single | Coupling::MultiHead | Coupling::Stacked => {
                tagloom_crf::Coupling::Independent
            }
            Coupling::Factorial => tagloom_crf::Coupling::Factorial,
            Coupling::Weighted => tagloom_crf::Coupling::Weighted,
            Coupling::Cascaded => tagloom_crf::Coupling::Cascaded,
            Coupling::Joint => tagloom_crf::Coupling::Joint,
        }
    }

    pub(crate) fn from_crf(coupling: tagloom_crf::Coupling) -> Self {
        let same_token = [Coupling::Factorial, Coupling::Weighted, Coupling::Cascaded, Coupling::Joint];
        same_token.into_iter().find(|own| own.of_crf() == coupling).unwrap_or(Coupling::MultiHead)
    }
}

impl fmt::Display for Coupling {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(COUPLINGS[*self as usize].1)
    }
}

impl FromStr for Coupling {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found =
            COUPLINGS.iter().find(|(_, known)| known.eq_ignore_ascii_case(&name.trim().replace('_', "-")));
        let unknown = || {
            Error::new(
                format!("{} is not a coupling", quote(name)),
                format!("choose one of {}", list(Self::names())),
            )
        };
        found.map(|(coupling, _)| *coupling).ok_or_else(unknown)
    }
}

impl TryFrom<String> for Coupling {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl From<Coupling> for String {
    fn from(coupling: Coupling) -> Self {
        coupling.to_string()
    }
}
