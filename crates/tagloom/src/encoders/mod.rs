//! From tokens to emissions: the score of each state of each head at each token.
//!
//! The rest of the crate gets emissions from an [`Encoder`] alone, and need not know what is inside one.

mod corrections;
mod encoder;
pub(crate) mod neural;
mod normalisation;
pub(crate) mod spans;
pub(crate) mod sparse;

pub(crate) use corrections::{Contexts, Corrections, Offsets, contexts};
pub(crate) use encoder::{
    Encoded, Encoder, KeptEncoding, NetworkShare, PreparedSentence, encode_records, first_error,
};
pub(crate) use normalisation::normalise;
