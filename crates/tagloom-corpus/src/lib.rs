//! Records, tag schemes, file formats, word vectors, tokenising and scoring.
//!
//! **Internal to tagloom**: this crate's interface may change in any release.
//!
//! A [`Reader`] streams [`Record`]s from files of any [`Format`]; a [`Corpus`] holds them all, with
//! their [`Schema`], after settling what is gold; a [`Writer`] writes them; [`Scores`] compares them.
//! Faults that stop reading are [`Error`]s, and all others are counted in [`Notes`].

mod carry;
mod classes;
mod comments;
mod corpus;
mod error;
mod format;
mod given;
mod gold;
mod input;
pub mod limits;
mod notes;
mod panel;
mod parts;
mod read;
mod record;
mod schema;
pub mod scheme;
mod score;
mod spans;
mod stats;
pub mod store;
mod text;
mod vectors;
mod write;

pub use classes::{Verdict, classes_of_labels, spelling_among};
pub use corpus::Corpus;
pub use error::{Error, ErrorKind, Place, Result, list, printable, quote};
pub use format::Format;
pub use given::Given;
pub use input::{checksum, read_lines, read_text};
pub use notes::Notes;
pub use panel::Agreement;
pub use read::{
    Columns, Empty, ReadOptions, Reader, Source, UNANNOTATED, ValueReader, hide_parquet_panics,
    is_reading_parquet, read_values, uima_layer,
};
pub use record::{Annotation, Origin, Record, Span, Text, Vote, Word, clean, same_name};
pub use schema::{Kind, Schema};
pub use scheme::Scheme;
pub use score::{Counts, Criteria, Criterion, EvidenceScore, EvidenceSource, LayerScore, Scores};
pub use stats::Stats;
pub use text::{Offsets, Tokeniser};
pub use vectors::{Ngrams, Vectors};
pub use write::{AtomicFile, Content, Destination, Output, Writer, guard_formula, to_json, to_json_text};
