//! The `sparse` encoder: a linear model over hand-written features, with nothing to download.

mod bag;
mod features;
mod gazetteer;
mod input;
mod kernels;
mod key;
mod learner;
mod stacked;
mod strongest;
mod table;
mod user_features;
mod vocabulary;
mod weights;
mod word_cache;
mod words;

pub(crate) use features::{FEATURES_VERSION, Features, Featuriser};
pub(crate) use gazetteer::Gazetteer;
pub(crate) use input::SparseInput;
pub(crate) use learner::{Earlier, SparseLearner};
pub(crate) use strongest::{Strongest, strongest};
pub(crate) use user_features::UserFeature;
pub(crate) use word_cache::WordCache;

pub(crate) use vocabulary::Vocabulary;
pub(crate) use weights::Weights;
pub(crate) use words::normalise;
