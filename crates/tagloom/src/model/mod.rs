//! A trained model: its parts, its one tagging path and its file.

mod balance;
mod belief;
mod calibration;
mod columns;
mod component;
mod describe;
mod evaluate;
mod file;
mod head;
mod inspect;
mod learnt;
pub(crate) mod nesting;
mod pieces;
mod sentence_layer;
mod tag;
mod verdict;

pub(crate) use balance::Balance;
pub(crate) use belief::{Belief, SPAN_FLOOR, same_tag};
pub(crate) use calibration::{Calibration, Platt, logit, sigmoid};
pub(crate) use columns::{Columns, LANES};
pub(crate) use component::{Component, Input, mean_crf};
pub(crate) use describe::{Ancestry, Candidate, HeldOut, LayerReport, Report, Text};
pub(crate) use file::FORMAT_VERSION;
pub(crate) use head::{Class, Head, MAX_TAGS, MAX_TYPES, Witness, neutral_crf, pooling};
pub use inspect::Matrix;
pub(crate) use learnt::{Learnt, fingerprint};
pub(crate) use pieces::{Lengths, cut, most_tokens};
pub(crate) use sentence_layer::{SentenceLayer, sentence_layers};
pub use tag::TagOptions;
pub(crate) use tag::{Answer, annotation};
use tagloom_corpus::{LayerKind, ReadOptions, Schema, Scheme, Tokeniser, Word};

use crate::Result;
use crate::neural::Encoders;
use crate::sparse::Featuriser;

/// A trained model.
#[derive(Debug, Clone)]
pub struct Model {
    /// Those of one layer are adjacent.
    pub(crate) heads: Vec<Head>,
    pub(crate) calibrations: Vec<Calibration>,
    pub(crate) featuriser: Featuriser,
    /// Predicts every head.
    pub(crate) first_pass: Component,
    /// Each predicts one head again, from what the first pass believes.
    pub(crate) second_pass: Vec<Component>,
    pub(crate) tokeniser: Tokeniser,
    /// The columns of the training data, for files without a header.
    pub(crate) columns: Vec<Word>,
    /// Those of the records that its classes were learnt from; `None` without sentence layers, or before format 6.
    pub(crate) lengths: Option<Lengths>,
    pub(crate) learnt: Learnt,
    pub(crate) report: Report,
    /// That of the file that it came from, or the newest if it is new.
    pub(crate) format_version: u64,
}

/// The heads of each layer.
pub(crate) fn by_layer(heads: &[Head]) -> impl Iterator<Item = &[Head]> {
    heads.chunk_by(|a, b| a.layer == b.layer)
}

/// The same, without sentence layers.
pub(crate) fn token_layers(heads: &[Head]) -> impl Iterator<Item = &[Head]> {
    by_layer(heads).filter(|heads| heads[0].class.is_none())
}

/// Adds the layers that `heads` predict to `schema`, as they are written.
pub(crate) fn declare(heads: &[Head], schema: &mut Schema) {
    sentence_layers(heads).for_each(|layer| schema.declare_sentence_layer(layer.name()));
    for head in token_layers(heads).flatten() {
        schema.declare(&head.layer, if head.is_span { LayerKind::Span(Scheme::Bio) } else { LayerKind::Tag });
    }
}

impl Model {
    /// The names of the layers that it predicts.
    pub fn layers(&self) -> impl Iterator<Item = &Word> {
        by_layer(&self.heads).map(|heads| &heads[0].layer)
    }

    /// Whether it tags far more slowly than a sparse model.
    pub fn has_network(&self) -> bool {
        self.first_pass.networks.is_some()
    }

    pub(crate) fn encoders(&self) -> Option<&Encoders> {
        self.first_pass.networks()?.lexicon.encoders.as_ref()
    }

    /// Fetches and loads its pretrained encoders now, and not for the first sentence.
    pub fn load_encoders(&self) -> Result<()> {
        self.encoders().iter().flat_map(|encoders| &encoders.members).try_for_each(|encoder| encoder.load())
    }

    /// Takes the thresholds and confidence of the heads that it shares with a model of nearly the same sentences.
    pub fn calibrate_like(&mut self, other: &Self) {
        for (head, calibration) in self.heads.iter().zip(&mut self.calibrations) {
            let is_same = |own: &Head| own.name == head.name && own.is_span == head.is_span;
            other
                .heads
                .iter()
                .position(is_same)
                .into_iter()
                .for_each(|own| *calibration = other.calibrations[own]);
        }
    }

    /// Adds its layers to `schema`.
    pub fn declare(&self, schema: &mut Schema) {
        declare(&self.heads, schema);
    }

    /// Tells a reader how the model splits text, and which layers and columns it knows. `reads_labels`
    /// says whether the input's labels for the model's own layers will be used.
    pub fn prepare(&self, options: &mut ReadOptions, reads_labels: bool) {
        let token = || std::iter::once(Word::from("token"));
        let inputs = || self.featuriser.inputs.iter().cloned();
        options.tokeniser = self.tokeniser.clone();
        options.features = self.featuriser.member_names();
        options.wanted = inputs().chain(self.layers().filter(|_| reads_labels).cloned()).collect();
        options.usual_columns = vec![
            self.columns.clone(),
            token().chain(inputs()).collect(),
            token()
                .chain(inputs())
                .chain(token_layers(&self.heads).map(|heads| heads[0].layer.clone()))
                .collect(),
        ];
        if options.misc.is_empty() {
            options.misc.clone_from(&self.report.misc);
        }
    }
}
