//! The `sparse` encoder: a linear model over hand-written features, with nothing to download.
//!
//! A [`Featuriser`] applies templates to a sentence, and numbers the features that they give. A head's [`Weights`]
//! have a row for each feature, and a token's emissions follow from its *totals*: the sum of its features' rows, each
//! multiplied by the feature's value. A [`SparseLearner`] trains the weights.

// How features are named, numbered and stored.
mod features;
mod input;
mod key;
mod vocabulary;

// The templates, and what applies them.
mod boundaries;
mod class_features;
mod featuriser;
mod gazetteer;
mod span_features;
mod stacked;
mod user_features;
mod word_cover;
mod words;

// Trained weights.
mod kernels;
mod strongest;
mod weights;
mod word_cache;

// Weights in training.
mod learner;
mod table;

pub(crate) use boundaries::{BoundaryFeaturiser, Piece};
pub(crate) use features::Features;
pub(crate) use featuriser::{FEATURES_VERSION, Featuriser};
pub(crate) use gazetteer::Gazetteer;
pub(crate) use input::SparseInput;
pub(crate) use learner::{ParentWeights, SparseLearner};
pub(crate) use span_features::SpanFeaturiser;
pub(crate) use strongest::{Strongest, strongest};
pub(crate) use user_features::UserFeature;
pub(crate) use vocabulary::Vocabulary;
pub(crate) use weights::Weights;
pub(crate) use word_cache::WordCache;
