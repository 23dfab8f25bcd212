//! What a model predicts, and what given labels say of it.
//!
//! A layer of labels is learnt by one or more [`Head`]s, each of which is one chain of the CRF.

mod constraints;
mod fingerprint;
mod growth;
mod head;
mod layers;
mod lemmas;
pub(crate) mod nesting;
mod relabelling;
mod sentence_layer;
mod sequences;
mod stored_head;
mod weight_layout;

pub(crate) use constraints::{forbid_spans_across, gold_states, known_states};
pub(crate) use fingerprint::fingerprint;
pub(crate) use head::{
    ClassOptions, Evidence, Head, HeadKind, MAX_HEADS, MAX_TAGS, MAX_TYPES, class_pooling, neutral_crf,
};
pub(crate) use layers::{by_layer, class_set, criteria, declare, shown_layers, token_layers};
pub(crate) use lemmas::Lemmatiser;
pub(crate) use relabelling::{Relabelling, Sources, merged};
pub(crate) use sentence_layer::{
    SentenceLayer, allow_everywhere, by_shown_layer, sentence_layer_of, sentence_layers,
};
pub(crate) use sequences::{RecordLengths, cut, max_sequence_tokens, sequences_to_tag};
pub(crate) use weight_layout::{LANES, WeightLayout};
