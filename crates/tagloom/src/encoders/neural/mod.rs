//! The encoders that are networks: how words become their input, and their output each head's emissions.

mod batches;
mod bilstm;
mod classifier_binding;
mod file;
mod info;
mod inputs;
mod networks;
mod parameters;
mod pretrained;
mod spec;
pub(crate) mod transformer;

pub(crate) use batches::{BatchSize, by_length};
pub(crate) use bilstm::Alphabet;
pub use bilstm::CharLm;
pub(crate) use classifier_binding::ClassifierBinding;
pub(crate) use file::NetworksHeader;
pub use info::{CharLmInfo, NetworkInfo, NetworksInfo, PretrainedInfo, VectorsInfo};
pub(crate) use inputs::{EncodedSentence, NetworkInputs};
pub(crate) use networks::{Network, Networks, output_count, output_mix};
pub(crate) use parameters::is_weight;
pub(crate) use pretrained::PretrainedEncoders;
pub(crate) use spec::NetworkSpec;
