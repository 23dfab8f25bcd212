//! The network that a recipe asks for.

use tagloom_nn::{Adapters, BiLstm, LinearHead, Tuning};

use crate::encoders::neural::{
    ClassifierBinding, NetworkInputs, NetworkSpec, PretrainedEncoders, output_count,
};
use crate::labels::Head;
use crate::settings::{Characters, Config, TrainingMethod, Tune};

/// Units in each direction of the LSTM for a word's characters, and of a language model that is not pretrained.
const SPELLER: usize = 48;
const LANGUAGE_MODEL: usize = 128;
/// Rei and Søgaard's speller, and what its states are projected to.
const WIDE_SPELLER: usize = 100;
const PROJECTION: usize = 50;
/// Only the last layers have adapters. Those below are computed once for all sets, and need no gradient.
const ADAPTED_LAYERS: usize = 4;
/// An adapter is this many times narrower than the encoder.
const NARROWING: usize = 8;

pub(super) fn shape(
    recipe: &Config,
    lexicon: &NetworkInputs,
    heads: &[&Head],
    seats: &[ClassifierBinding],
) -> NetworkSpec {
    let classifiers =
        seats.iter().enumerate().map(|(number, seat)| seat.classifier(number, recipe.tuning().is_some()));
    let outputs = |heads: &[&Head]| output_count(heads, recipe.training == TrainingMethod::Margin);
    let [words, clues, characters, fixed] = lexicon.sizes();
    if let Some((encoders, tune)) = lexicon.encoders.as_ref().zip(recipe.tuning()) {
        let layers = heads.chunk_by(|a, b| a.layer == b.layer);
        let outputs =
            if tune == Tune::Adapters { layers.map(outputs).collect() } else { vec![outputs(heads)] };
        let set = |seat: &ClassifierBinding| match tune {
            Tune::Adapters => heads[..seat.head].chunk_by(|a, b| a.layer == b.layer).count(),
            _ => 0,
        };
        let classifiers = seats.iter().map(set).zip(classifiers).collect();
        return NetworkSpec::Probe(LinearHead { classifiers, ..probe(encoders, tune, clues, outputs) });
    }
    let reads = |kind| recipe.characters == kind || recipe.characters == Characters::Both;
    let is_wide = recipe.characters == Characters::Wide;
    NetworkSpec::BiLstm(BiLstm {
        fixed,
        words,
        embedding: recipe.embedding,
        side_features: clues,
        characters,
        char_hidden: if is_wide {
            WIDE_SPELLER
        } else if reads(Characters::Lstm) {
            SPELLER
        } else {
            0
        },
        projection: is_wide.then_some(PROJECTION),
        language_model: if reads(Characters::Lm) && !lexicon.has_char_lm() { LANGUAGE_MODEL } else { 0 },
        hidden: recipe.hidden,
        depth: recipe.depth.unwrap_or(1),
        outputs: outputs(heads),
        classifiers: classifiers.collect(),
    })
}

fn probe(encoders: &PretrainedEncoders, tune: Tune, clues: usize, outputs: Vec<usize>) -> LinearHead {
    let architecture = encoders.members[0].architecture();
    let tuning = match tune {
        Tune::Frozen => Tuning::Frozen,
        Tune::Full => Tuning::Full,
        Tune::Adapters => Tuning::Adapters(Adapters {
            sets: outputs.len(),
            layers: ADAPTED_LAYERS.min(architecture.layers),
            width: architecture.width.div_ceil(NARROWING),
        }),
    };
    LinearHead {
        features: encoders.width(),
        side_features: clues,
        outputs,
        tuning,
        architecture,
        classifiers: Vec::new(),
    }
}
