//! The `sparse` encoder: a linear model over hand-written features, with nothing to download.

mod bag;
mod features;
mod first_pass;
mod gazetteer;
mod given;
mod kernels;
mod key;
mod learner;
mod memo;
mod strongest;
mod table;
mod vocabulary;
mod weights;
mod words;

pub(crate) use features::{FEATURES_VERSION, Features, Featuriser};
pub(crate) use gazetteer::Gazetteer;
pub(crate) use given::Member;
pub(crate) use learner::{Earlier, SparseLearner};
pub(crate) use memo::Memo;
pub(crate) use strongest::{Strongest, strongest};

pub(crate) use vocabulary::Vocabulary;
pub(crate) use weights::Weights;
pub(crate) use words::normalise;
