//! From corpora to the sequences that training sees: labelled ones, those of the dev set, and unlabelled text.

mod outliers;
mod read;
mod sample;
mod sets;
mod unlabelled;

pub(super) use outliers::leave_out_data;
pub(super) use read::Sequence;
pub(super) use sets::{SequenceSets, gather, read_labelled};
pub(super) use unlabelled::read_text;
