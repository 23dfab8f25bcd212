//! Every setting, defined once.
//!
//! A row has the setting's help, its name and its type, whether a model records it, what `--init` makes of the
//! recorded value, and then any of the methods of [`Setting`]. The order of the rows is that of `--help`, and that in
//! which a model records them.

use std::path::PathBuf;
use std::sync::LazyLock;

use indexmap::IndexMap;
use serde_json::Value;

use super::choices::{
    Characters, Classifier, Decoding, Preset, Quantise, SpanStates, SplitUnit, TrainingMethod, Tune,
};
use super::coupling::Coupling;
use super::definition::{BILSTM, Bounds, Inheritance, NETWORKS, PRETRAINED, Recording, Setting, When};
use super::encoder_name::{EncoderChoice, EncoderKind};
use super::given::Settings;
use super::losses::Losses;
use super::value::{SettingType, SettingValue};

/// The most units in one direction of a layer, or values in an embedding. Memory grows with its square.
pub(crate) const MAX_WIDTH: usize = 4096;

/// The learning rate of a linear head on a frozen encoder.
const FROZEN_RATE: f64 = 0.0003;

const PFEIFFER: When = When::Preset(&[Preset::Pfeiffer]);
const REI_AND_SOGAARD: When = When::Preset(Preset::REI_AND_SOGAARD);
const HAS_BILSTM: When = When::Encoder(EncoderKind::BiLstm);
const HAS_PRETRAINED: When = When::Encoder(EncoderKind::Pretrained);
const PAPER_TRAINING: When = When::Is("training", "paper");

type Names = Vec<String>;
type Files = Vec<PathBuf>;
type TypesByName = IndexMap<String, Names>;
type NameByLayer = IndexMap<String, String>;

/// The method of [`Settings`] for a setting of a type. Choices and encoders are given by name.
macro_rules! method {
    ($(#[$about:meta])* $name:ident($($argument:ident: $type:ty),*) => $value:expr) => {
        $(#[$about])*
        pub fn $name(self, $($argument: $type),*) -> Self {
            self.with(stringify!($name), $value)
        }
    };
    ($(#[$about:meta])* $name:ident: Option<$type:ident>) => { method!($(#[$about])* $name: $type); };
    ($(#[$about:meta])* $name:ident: $type:ident) => { method!(@$type $(#[$about])* $name); };
    (@bool $($head:tt)*) => { method!($($head)*(is_on: bool) => SettingValue::Switch(is_on)); };
    (@u64 $($head:tt)*) => { method!($($head)*(number: u64) => number.into()); };
    (@usize $($head:tt)*) => { method!($($head)*(number: usize) => (number as u64).into()); };
    (@f64 $($head:tt)*) => { method!($($head)*(number: f64) => number.into()); };
    (@PathBuf $($head:tt)*) => { method!($($head)*(file: impl Into<PathBuf>) => SettingValue::files([file])); };
    (@Files $($head:tt)*) => {
        method!($($head)*(files: impl IntoIterator<Item = impl Into<PathBuf>>) => SettingValue::files(files));
    };
    (@Names $($head:tt)*) => {
        method!($($head)*(names: impl IntoIterator<Item = impl AsRef<str>>) => SettingValue::names(names));
    };
    (@TypesByName $($head:tt)*) => {
        method!($($head)*(layer: &str, types: impl IntoIterator<Item = impl AsRef<str>>) =>
            SettingValue::entry(layer, SettingValue::names(types)));
    };
    (@NameByLayer $($head:tt)*) => {
        method!($($head)*(sentence_layer: &str, name: &str) => SettingValue::entry(sentence_layer, name.into()));
    };
    (@Losses $($head:tt)*) => {
        method!($($head)*(name: &str, weight: f64) => SettingValue::entry(&name.to_lowercase(), weight.into()));
    };
    (@Coupling $($head:tt)*) => { method!($($head)*(coupling: Coupling) => coupling.into()); };
    (@SplitUnit $($head:tt)*) => {
        method!($($head)*(into_sentences: bool) =>
            if into_sentences { SplitUnit::Sentences } else { SplitUnit::None }.into());
    };
    (@$choice:ident $($head:tt)*) => { method!($($head)*(name: &str) => name.into()); };
}

/// Makes [`SETTINGS`], [`Config`] and the methods of [`Settings`] from the rows.
macro_rules! settings {
    ($(
        $(#[doc = $about:literal])*
        $name:ident: $type:ident $(<$inner:ident>)?, recorded $recording:ident, on init $inheritance:ident
        $(, $option:ident($($argument:expr),*))*;
    )*) => {
        /// The definitions of all settings.
        pub static SETTINGS: LazyLock<Vec<Setting>> = LazyLock::new(|| vec![$(
            Setting::new::<$type $(<$inner>)?>(
                stringify!($name), &[$($about),*], Recording::$recording, Inheritance::$inheritance,
            )$(.$option($($argument),*))*
        ),*]);

        /// The settings of one training, checked and with their defaults. One that its encoder lacks has its plain default.
        #[derive(Debug, Clone)]
        pub(crate) struct Config {
            $($(#[doc = $about])* pub(crate) $name: $type $(<$inner>)?,)*
        }

        impl Config {
            /// `values` has one for each of [`SETTINGS`], in order.
            pub(super) fn from_values(mut values: impl Iterator<Item = Option<SettingValue>>) -> Self {
                Self {$(
                    $name: values.next().flatten().and_then(|value| SettingType::from_value(&value)).unwrap_or_default(),
                )*}
            }

            /// The value of each of [`SETTINGS`], in order.
            pub(super) fn to_json_values(&self) -> Vec<Value> {
                vec![$(serde_json::to_value(&self.$name).unwrap_or_default()),*]
            }
        }

        impl Settings {
            $(method!($(#[doc = $about])* $name: $type $(<$inner>)?);)*
        }
    };
}

settings! {
    /// Defaults that every other setting overrides; `pfeiffer` is the network and training of Pfeiffer et al., and
    /// `last`, `attn` and `joint` are those of Rei and Søgaard.
    preset: Option<Preset>, recorded Never, on init Ignored;

    /// What turns words into scores: `sparse`, `bilstm`, or a pretrained encoder. That is `small`, `base`,
    /// `large`, `multilingual`, a Hugging Face name or a folder, or several of these with commas between them.
    encoder: EncoderChoice, recorded Always, on init Fixed,
        default_if(&[When::Preset(Preset::ALL)], "bilstm"), default("sparse");

    /// How the layers inform each other.
    coupling: Coupling, recorded Always, on init Fixed,
        default_if(&[PFEIFFER], Coupling::Weighted), default_if(&[REI_AND_SOGAARD], Coupling::MultiHead),
        default(Coupling::Auto);

    /// How answers are read from the CRF: by their `marginals`, which also finds rare spans, or as the best path
    /// (`viterbi`). Tagging does the same unless it is told otherwise.
    decode: Decoding, recorded UnlessDefault, on init Default, placeholder("HOW"),
        default_if(&[PFEIFFER], Decoding::Viterbi), default(Decoding::Marginals);

    /// The layers to learn, in order.
    layers: Names, recorded Always, on init Ignored, otherwise("all");

    /// Layers that only help the others: they never decide what is chosen.
    aux: Names, recorded Always, on init Default, in_student(Inheritance::Default);

    /// Layers that are read and never predicted; tagging needs them too.
    inputs: Names, recorded Always, on init Fixed, in_student(Inheritance::Fixed), not_for_distil();

    /// Learn these span types as a layer of their own; output and scores keep their original layer.
    group: TypesByName, recorded Always, on init Default, in_student(Inheritance::Default), not_for_distil(),
        placeholder("LAYER=A,B");

    /// Whether raw text is cut into sentences, now and when tagging.
    split: SplitUnit, recorded Always, on init Fixed, in_student(Inheritance::Fixed), not_for_distil(),
        placeholder("UNIT"), default(SplitUnit::Sentences);

    /// Train on this many sentences, drawn by the seed.
    sample: Option<usize>, recorded Always, on init Ignored, within(Bounds::Count);

    /// Run exactly this many epochs.
    epochs: Option<usize>, recorded Always, on init Ignored, within(Bounds::Count),
        otherwise("by the size of the data");

    /// The same data and seed give the same model.
    seed: u64, recorded Always, on init Ignored, default(1);

    /// A sentence has the neutral class exactly when it has no span in this token layer. Predictions then never
    /// contradict each other, and a class alone teaches the token layer.
    tie: NameByLayer, recorded UnlessDefault, on init Default, not_for_distil(),
        placeholder("SENTENCE_LAYER=TOKEN_LAYER");

    /// The class of sentences with nothing to find; evidence for the others is learnt, even without token labels.
    neutral: NameByLayer, recorded UnlessDefault, on init Default, not_for_distil(),
        placeholder("SENTENCE_LAYER=CLASS");

    /// Members of JSON records with your own features, or a vector, for each token; tagging needs them too.
    features: Names, recorded UnlessDefault, on init Fixed, in_student(Inheritance::Fixed), not_for_distil();

    /// Read the token labels of only this share of the training and dev sentences, drawn by the seed.
    token_labels: Option<f64>, recorded UnlessDefault, on init Ignored, not_for_distil(), within(Bounds::Share),
        otherwise("1");

    /// These span types are all that the layer was annotated for, so its `O` leaves the others open; `FILE:LAYER` says
    /// it of one file.
    annotated: TypesByName, recorded Never, on init Ignored, not_for_distil(), placeholder("LAYER=A,B");

    /// A table with a phrase and a label on each row; the model keeps it.
    gazetteer: Files, recorded Never, on init Ignored;

    /// The most threads to use.
    threads: Option<usize>, recorded Never, on init Ignored, within(Bounds::Count), otherwise("all cores");

    /// Fail unless the checkpoints are of this very training; a network goes on from those that are in any case.
    resume: bool, recorded Never, on init Ignored;

    /// Put the pretrained encoder in the model, for machines without a network.
    bundle: bool, recorded Never, on init Ignored;

    /// Word vectors from GloVe, word2vec or fastText, as text or binary, gzipped or not; the model keeps them.
    vectors: Option<PathBuf>, recorded Never, on init Ignored, only_for(BILSTM);

    /// Keep only this many of the first words of `--vectors`, which are usually the commonest, for a smaller model.
    max_vectors: Option<usize>, recorded Always, on init Fixed, only_for(BILSTM), within(Bounds::Count),
        otherwise("all");

    /// A language model of characters from `tagloom pretrain`; the model keeps it.
    char_lm: Option<PathBuf>, recorded Never, on init Ignored, only_for(BILSTM);

    /// Also learn from this text, by self-training; any labels in it are ignored.
    unlabelled: Files, recorded Never, on init Ignored, not_for_distil(), alias("unlabeled");

    /// Also learn from these labels, which may be wrong: those of rules, a language model or another tagger. Each file
    /// or folder is one source.
    silver: Files, recorded Never, on init Ignored, not_for_distil();

    /// Go on from this model, with its settings, layers and labels; new layers and labels are added.
    init: Option<PathBuf>, recorded Never, on init Ignored, not_for_distil(), placeholder("MODEL");

    /// What reads spelling: an `lstm` for each word or a `wide` one, a language model (`lm`) over the sentence, `both`
    /// or `none`.
    characters: Characters, recorded Always, on init Fixed, only_for(BILSTM), placeholder("KIND"),
        default_if(&[PFEIFFER], Characters::Lm), default_if(&[When::Given("char-lm")], Characters::Both),
        default_if(&[REI_AND_SOGAARD], Characters::Wide), default(Characters::Lstm);

    /// The width of the trained word embeddings; 0 for none.
    embedding: usize, recorded Always, on init Fixed, only_for(BILSTM), within(Bounds::Between(0, MAX_WIDTH)),
        default_if(&[PFEIFFER, When::Given("vectors")], 0), default_if(&[When::Given("vectors")], 50),
        default_if(&[REI_AND_SOGAARD], 300), default(100);

    /// Units in each direction of each layer.
    hidden: usize, recorded Always, on init Fixed, only_for(BILSTM), within(Bounds::Between(1, MAX_WIDTH)),
        default_if(&[PFEIFFER], 256), default_if(&[REI_AND_SOGAARD], 300), default(128);

    /// LSTM layers, from 1 to 3, or how many of a pretrained encoder's first layers are used.
    depth: Option<usize>, recorded Always, on init Fixed, only_for(NETWORKS), within(Bounds::Count),
        default_if(&[HAS_BILSTM], 1), otherwise("6 of small, 20 of large, and all of other pretrained encoders");

    /// The share of each layer's input that training hides.
    dropout: f64, recorded Always, on init Default, only_for(NETWORKS), within(Bounds::ProperShare),
        default_if(&[HAS_PRETRAINED, When::Is("classifier", "attention")], 0.3), default_if(&[HAS_PRETRAINED], 0.5), default_if(&[REI_AND_SOGAARD], 0.5), default(0.4);

    /// The share of words whose trained embedding training hides.
    word_dropout: f64, recorded Always, on init Default, only_for(BILSTM), within(Bounds::ProperShare),
        default_if(&[REI_AND_SOGAARD], 0.1), default(0.25);

    /// Sentences in a batch.
    batch: Option<usize>, recorded Always, on init Default, only_for(NETWORKS), within(Bounds::Count),
        default_if(&[PFEIFFER], 16), default_if(&[REI_AND_SOGAARD], 32), otherwise("by the size of the data");

    /// Adam's rate, at its highest.
    learning_rate: f64, recorded Always, on init Default, only_for(NETWORKS), within(Bounds::Rate),
        placeholder("RATE"), default_if(&[When::Is("tune", "full")], 0.00005),
        default_if(&[When::Is("tune", "top")], 0.00003), default_if(&[HAS_PRETRAINED], FROZEN_RATE),
        default_if(&[PAPER_TRAINING], 0.001), default(0.004);

    /// `tuned` has margins and a falling rate; `paper` has the plain likelihood, and stops on dev loss.
    training: TrainingMethod, recorded Always, on init Fixed, only_for(NETWORKS),
        default_if(&[PFEIFFER], TrainingMethod::Paper),
        default_if(&[REI_AND_SOGAARD, HAS_BILSTM], TrainingMethod::Paper), default(TrainingMethod::Margin);

    /// For `--training paper`, stop after this many epochs without a lower dev loss.
    patience: Option<usize>, recorded Always, on init Default, only_for(NETWORKS), within(Bounds::Count),
        default_if(&[PAPER_TRAINING, REI_AND_SOGAARD], 7), default_if(&[PAPER_TRAINING], 5);

    /// The share of the scores that comes from a sparse model; 0 leaves the network alone.
    blend: f64, recorded Always, on init Fixed, only_for(NETWORKS), within(Bounds::ProperShare),
        default_if(&[PFEIFFER], 0.0), default_if(&[When::Is("classifier", "last")], 0.0),
        default_if(&[When::Is("classifier", "attention")], 0.0), default_if(&[HAS_PRETRAINED], 0.2), default(0.5);

    /// The states of span layers: `bioes`, or `bio` for a network with `--training paper` and `--blend 0`.
    states: SpanStates, recorded UnlessDefault, on init Fixed, only_for(NETWORKS), placeholder("SCHEME"),
        default_if(&[PFEIFFER, PAPER_TRAINING, When::IsZero("blend")], SpanStates::Bio), default(SpanStates::Bioes);

    /// What decides a sentence's class: the `crf`, Rei and Søgaard's `attention`, or a BiLSTM's `last` states.
    classifier: Classifier, recorded UnlessDefault, on init Fixed, only_for(NETWORKS),
        default_if(&[When::Preset(&[Preset::Last])], Classifier::Last),
        default_if(&[When::Preset(&[Preset::Attn, Preset::Joint])], Classifier::Attention), default(Classifier::Crf);

    /// The weights of Rei and Søgaard's losses: `sentence`, `token` and `range` for their classifiers, and `word` and
    /// `character`, which make any BiLSTM predict words too.
    loss: Losses, recorded UnlessDefault, on init Default, only_for(NETWORKS), placeholder("NAME=WEIGHT"),
        default_if(&[When::Preset(&[Preset::Last, Preset::Attn])], Losses { token: 0.0, range: 0.0, ..Losses::default() }),
        default_if(&[When::Preset(&[Preset::Joint]), HAS_BILSTM], Losses { word: 0.1, character: 0.1, ..Losses::default() }),
        default(Losses::default());

    /// What training changes in a pretrained encoder: nothing (`frozen`), its `top` layers, small `adapters` for each
    /// layer of labels, or the `full` encoder.
    tune: Tune, recorded Always, on init Fixed, only_for(PRETRAINED), placeholder("HOW"), default(Tune::Frozen);

    /// `int8` runs a pretrained encoder in 8-bit integers, about twice as fast as `none`; the model keeps this choice.
    quantise: Option<Quantise>, recorded Never, on init Ignored, only_for(PRETRAINED), placeholder("HOW"),
        alias("quantize"), otherwise("int8 if it is frozen and on the CPU");
}

/// The setting that is called `name`.
pub fn find_setting(name: &str) -> Option<&'static Setting> {
    SETTINGS.iter().find(|setting| setting.is_named(name))
}

impl Config {
    pub(crate) fn has_network(&self) -> bool {
        self.encoder.kind != EncoderKind::Sparse
    }

    /// What training changes in the pretrained encoder; `None` if there is none.
    pub(crate) fn tuning(&self) -> Option<Tune> {
        (self.encoder.kind == EncoderKind::Pretrained).then_some(self.tune)
    }

    /// The same with a frozen encoder, for the model that tuning starts from.
    pub(crate) fn before_tuning(&self) -> Self {
        Self { tune: Tune::Frozen, learning_rate: FROZEN_RATE, epochs: None, ..self.clone() }
    }

    /// Whether the first stage has sparse weights, alone or beside a network.
    pub(crate) fn has_sparse_weights(&self) -> bool {
        !self.has_network() || self.blend > 0.0
    }

    /// Whether training changes weights that several layers depend on. A sparse model and a frozen encoder have none.
    pub(crate) fn trains_shared_weights(&self) -> bool {
        self.has_network() && self.tuning() != Some(Tune::Frozen)
    }

    /// Whether the network is trained as Rei and Søgaard's is, where that differs from Pfeiffer et al.
    pub(crate) fn follows_rei_and_sogaard(&self) -> bool {
        self.encoder.kind == EncoderKind::BiLstm
            && self.training == TrainingMethod::Paper
            && !self.classifier.is_crf()
    }

    pub(crate) fn splits_sentences(&self) -> bool {
        self.split == SplitUnit::Sentences
    }

    /// Whether the preset is one of Rei and Søgaard's.
    pub(crate) fn has_sentence_preset(&self) -> bool {
        self.preset.is_some_and(|preset| Preset::REI_AND_SOGAARD.contains(&preset))
    }
}
