//! The `sparse` encoder: a linear model over hand-written features, with nothing to download.

mod bag;
mod features;
mod first_pass;
mod gazetteer;
mod given;
mod key;
mod learner;
mod strongest;
mod weights;
mod words;

pub(crate) use features::{FEATURES_VERSION, Features, Featuriser, Vocabulary};
pub(crate) use gazetteer::Gazetteer;
pub(crate) use given::Member;
pub(crate) use learner::SparseLearner;
pub(crate) use strongest::{Strongest, strongest};
pub(crate) use weights::Weights;
pub(crate) use words::normalise;
