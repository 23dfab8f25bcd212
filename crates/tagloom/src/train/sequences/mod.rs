//! From corpora to the sequences that training sees: labelled ones, those of the dev set, and text without gold labels.
//!
//! A sequence is what the CRF sees at once. It is usually a sentence, but a record with a class stays whole, and a very
//! long sentence is cut into several.

#[cfg(test)]
pub(super) mod fixtures;
mod outliers;
mod read;
mod sample;
mod sets;
mod silver;
mod unlabelled;

pub(super) use outliers::leave_out_encoded_data;
pub(super) use read::{Position, Sequence, sequences_of};
pub(super) use sets::{SequenceSets, gather, read_labelled, read_sources_text};
pub(super) use unlabelled::read_unlabelled_text;
