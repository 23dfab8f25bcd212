//! The flags of the encoders that are networks.

use std::path::PathBuf;

use tagloom::Settings;

use crate::training::{positive, set};

const BILSTM: &str = "The bilstm encoder";

#[derive(clap::Args)]
#[command(next_help_heading = "Pretrained encoders and bilstm")]
pub struct NetworkArgs {
    /// What training changes in a pretrained encoder: nothing, small adapters for each layer of labels, or all of
    /// it [default: frozen]
    #[arg(long, value_name = "HOW", value_parser = ["frozen", "adapters", "full"], ignore_case = true)]
    tune: Option<String>,

    /// Put the pretrained encoder in the model, for machines without a network
    #[arg(long)]
    bundle: bool,

    /// Word vectors from GloVe, word2vec or fastText, as text or binary, gzipped or not; the model keeps them
    #[arg(long, value_name = "FILE", help_heading = BILSTM)]
    vectors: Option<PathBuf>,

    /// Keep only the first N words of --vectors, for a smaller model [default: all]
    #[arg(long, value_name = "N", value_parser = positive(), help_heading = BILSTM)]
    max_vectors: Option<usize>,

    /// A language model of characters from `tagloom pretrain`; the model keeps it
    #[arg(long, value_name = "FILE", help_heading = BILSTM)]
    char_lm: Option<PathBuf>,

    /// What reads spelling: an LSTM for each word or a wide one, a language model over the sentence, or both
    /// [default: lstm; both with --char-lm]
    #[arg(long, value_name = "KIND", value_parser = ["none", "lstm", "wide", "lm", "both"], ignore_case = true, help_heading = BILSTM)]
    characters: Option<String>,

    /// The width of the trained word embeddings; 0 for none [default: 100; 50 with --vectors]
    #[arg(long, value_name = "N", help_heading = BILSTM)]
    embedding: Option<usize>,

    /// Units in each direction of each layer [default: 128]
    #[arg(long, value_name = "N", value_parser = positive(), help_heading = BILSTM)]
    hidden: Option<usize>,

    /// LSTM layers, from 1 to 3, or how many of a pretrained encoder's first layers are used [default: 1; 3 of small, and all of others]
    #[arg(long, value_name = "N", value_parser = positive())]
    depth: Option<usize>,

    /// The share of each layer's input that training hides [default: 0.4; 0.3 for a pretrained encoder]
    #[arg(long, value_name = "SHARE")]
    dropout: Option<f64>,

    /// The share of words whose trained embedding training hides [default: 0.25]
    #[arg(long, value_name = "SHARE", help_heading = BILSTM)]
    word_dropout: Option<f64>,

    /// Sentences in a batch [default: by the size of the data]
    #[arg(long, value_name = "N", value_parser = positive())]
    batch: Option<usize>,

    /// Adam's rate [default: 0.004; 0.001 for --training paper; 0.0003 for a pretrained encoder, and 0.00005 for --tune full]
    #[arg(long, value_name = "RATE")]
    learning_rate: Option<f64>,

    /// tuned has margins and a falling rate; paper has the plain likelihood, and stops on dev loss [default: tuned]
    #[arg(long, value_name = "NAME", value_parser = ["tuned", "paper"], ignore_case = true)]
    training: Option<String>,

    /// For --training paper, stop after N epochs without a lower dev loss [default: 5]
    #[arg(long, value_name = "N", value_parser = positive())]
    patience: Option<usize>,

    /// The share of the scores that comes from a sparse model; 0 leaves the network alone [default: 0.5; 0.2 for a pretrained encoder]
    #[arg(long, value_name = "SHARE")]
    blend: Option<f64>,

    /// What decides a sentence's class: the CRF, Rei and Søgaard's attention, or a BiLSTM's last states [default: crf]
    #[arg(long, value_name = "NAME", value_parser = ["crf", "attention", "last"], ignore_case = true)]
    classifier: Option<String>,

    /// The weights of Rei and Søgaard's losses: sentence, token and range for their classifiers, and word and
    /// character, which make any BiLSTM predict words too [default: sentence=1,token=1,range=0.01]
    #[arg(long, value_name = "NAME=WEIGHT", value_delimiter = ',', value_parser = weight)]
    loss: Vec<(String, f64)>,
}

fn weight(text: &str) -> Result<(String, f64), &'static str> {
    let (name, weight) = crate::reading::pair(text).map_err(|_| "write a name, = and a number")?;
    Ok((name, weight.parse().map_err(|_| "the weight is not a number")?))
}

impl NetworkArgs {
    pub fn apply(&self, mut settings: Settings) -> Settings {
        settings = set(settings, self.tune.as_deref(), Settings::tune);
        settings = set(settings, self.bundle.then_some(true), Settings::bundle);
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
        settings = set(settings, self.classifier.as_deref(), Settings::classifier);
        settings = self.loss.iter().fold(settings, |settings, (name, weight)| settings.loss(name, *weight));
        set(settings, self.blend, Settings::blend)
    }
}
