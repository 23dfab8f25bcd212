//! The flags of the `bilstm` encoder.

use std::path::PathBuf;

use tagloom::Settings;

use crate::commands::train::{positive, set};

#[derive(clap::Args)]
#[command(next_help_heading = "The bilstm encoder")]
pub struct NetworkArgs {
    /// Word vectors from GloVe, word2vec or fastText, as text or binary, gzipped or not; the model keeps them
    #[arg(long, value_name = "FILE")]
    vectors: Option<PathBuf>,

    /// Keep only the first N words of --vectors, for a smaller model [default: all]
    #[arg(long, value_name = "N", value_parser = positive())]
    max_vectors: Option<usize>,

    /// A language model of characters from `tagloom pretrain`; the model keeps it
    #[arg(long, value_name = "FILE")]
    char_lm: Option<PathBuf>,

    /// What reads spelling: an LSTM for each word, a language model over the sentence, or both [default: lstm;
    /// both with --char-lm]
    #[arg(long, value_name = "KIND", value_parser = ["none", "lstm", "lm", "both"], ignore_case = true)]
    characters: Option<String>,

    /// The width of the trained word embeddings; 0 for none [default: 100; 50 with --vectors]
    #[arg(long, value_name = "N")]
    embedding: Option<usize>,

    /// Units in each direction of each layer [default: 128]
    #[arg(long, value_name = "N", value_parser = positive())]
    hidden: Option<usize>,

    /// LSTM layers, from 1 to 3 [default: 1]
    #[arg(long, value_name = "N", value_parser = positive())]
    depth: Option<usize>,

    /// The share of each layer's input that training hides [default: 0.4]
    #[arg(long, value_name = "SHARE")]
    dropout: Option<f64>,

    /// The share of words whose trained embedding training hides [default: 0.25]
    #[arg(long, value_name = "SHARE")]
    word_dropout: Option<f64>,

    /// Sentences in a batch [default: by the size of the data]
    #[arg(long, value_name = "N", value_parser = positive())]
    batch: Option<usize>,

    /// Adam's rate [default: 0.004; 0.001 for --training paper]
    #[arg(long, value_name = "RATE")]
    learning_rate: Option<f64>,

    /// tuned has margins and a falling rate; paper has the plain likelihood, and stops on dev loss [default: tuned]
    #[arg(long, value_name = "NAME", value_parser = ["tuned", "paper"], ignore_case = true)]
    training: Option<String>,

    /// For --training paper, stop after N epochs without a lower dev loss [default: 5]
    #[arg(long, value_name = "N", value_parser = positive())]
    patience: Option<usize>,

    /// The share of the scores that comes from a sparse model; 0 leaves the network alone [default: 0.5]
    #[arg(long, value_name = "SHARE")]
    blend: Option<f64>,
}

impl NetworkArgs {
    pub fn apply(&self, mut settings: Settings) -> Settings {
        settings = set(settings, self.vectors.as_ref(), Settings::vectors);
        settings = set(settings, self.max_vectors, Settings::max_vectors);
        settings = set(settings, self.char_lm.as_ref(), Settings::char_lm);
        settings = set(settings, self.characters.as_deref(), Settings::characters);
        settings = set(settings, self.embedding, Settings::embedding);
        settings = set(settings, self.hidden, Settings::hidden);
        settings = set(settings, self.depth, Settings::depth);
        settings = set(settings, self.dropout, Settings::dropout);
        settings = set(settings, self.word_dropout, Settings::word_dropout);
        settings = set(settings, self.batch, Settings::batch);
        settings = set(settings, self.learning_rate, Settings::learning_rate);
        settings = set(settings, self.training.as_deref(), Settings::training);
        settings = set(settings, self.patience, Settings::patience);
        set(settings, self.blend, Settings::blend)
    }
}
