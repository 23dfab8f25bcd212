//! The encoders that are networks: how words become their input, and their output each head's emissions.
//!
//! There are two kinds, a BiLSTM and a linear head on pretrained transformers. What is particular to each is in
//! [`bilstm`] and [`transformer`]. [`NetworkInputs`] and [`NetworkSpec`] choose between the two.

mod batches;
mod bilstm;
mod classifier_binding;
mod emission_map;
mod file;
mod info;
mod inputs;
mod networks;
mod parameters;
mod readout;
mod sentence;
mod side_features;
mod spec;
mod spill_file;
pub(crate) mod transformer;
mod vector_cache;

pub(crate) use batches::{BatchSize, by_length};
pub use bilstm::CharLm;
pub(crate) use bilstm::{Alphabet, BiLstmInputs};
pub(crate) use classifier_binding::ClassifierBinding;
pub(crate) use emission_map::EmissionMap;
pub(crate) use file::NetworksHeader;
pub use info::{CharLmInfo, NetworkInfo, NetworksInfo, PretrainedInfo, VectorsInfo};
pub(crate) use inputs::NetworkInputs;
pub(crate) use networks::{EpochCounts, Network, NetworkReading, Networks};
pub(crate) use parameters::is_sound_weight;
pub(crate) use readout::Readout;
pub(crate) use sentence::EncodedSentence;
pub(crate) use spec::NetworkSpec;
pub(crate) use transformer::{Gains, PretrainedEncoders, TransformerInputs, TransformerSpec};
pub use vector_cache::{CacheUsage, VectorCache};
