//! Training, tagging and scoring.

use std::path::Path;

use tagloom_corpus::{Criteria, LayerScore, Notes, Output, OutputKind};

use crate::model::{Model, TagOptions};
use crate::train::{Monitor, distil, train};
use crate::{Corpus, Result, Sentence, Settings};

/// A trained model of one or more layers. It can be shared between threads.
#[derive(Debug, Clone)]
pub struct Tagger {
    model: Model,
    warnings: Vec<String>,
}

impl Tagger {
    /// Trains on `corpus`. Confidence is calibrated on `dev`, or without one by cross-validation.
    pub fn train(corpus: &Corpus, dev: Option<&Corpus>, settings: &Settings) -> Result<Self> {
        let notes = Notes::default();
        let model = train(
            &corpus.inner,
            dev.map(|dev| &dev.inner),
            settings,
            &corpus.options,
            &Monitor::default(),
            &notes,
        )?;
        Ok(Self { model, warnings: notes.take() })
    }

    /// Trains a student with these `settings` on this tagger's answers for `text`, and on any `labelled` sentences.
    /// Without `dev`, the student's held-out scores and confidence measure its agreement with this tagger.
    pub fn distil(
        &self,
        text: &Corpus,
        labelled: Option<&Corpus>,
        dev: Option<&Corpus>,
        settings: &Settings,
    ) -> Result<Self> {
        let (notes, gold) =
            (Notes::default(), [labelled, dev].map(|corpus| corpus.map(|corpus| &corpus.inner)));
        let model = distil(
            &self.model,
            text.inner.clone(),
            gold,
            settings,
            &text.options,
            &Monitor::default(),
            &notes,
        )?;
        Ok(Self { model, warnings: notes.take() })
    }

    /// Reads and checks a model file, and fetches its pretrained encoder unless that is bundled or cached.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let model = Model::load(path.as_ref())?;
        model.load_encoders()?;
        Ok(Self { model, warnings: Vec::new() })
    }

    /// Writes the model file, replacing any other model atomically. It refuses to replace a file of another kind.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Output { path: path.as_ref(), force: false }.check(OutputKind::Model, &[])?;
        self.model.save(path.as_ref())
    }

    /// `sentence` with the tagger's layers predicted. Its other layers stay.
    pub fn tag(&self, sentence: &Sentence) -> Result<Sentence> {
        self.tag_with(sentence, TagOptions::default())
    }

    /// As [`Tagger::tag`], but keeps the labels that `sentence` has and predicts only the unknown ones.
    pub fn complete(&self, sentence: &Sentence) -> Result<Sentence> {
        self.tag_with(sentence, TagOptions { keep_known: true, ..TagOptions::default() })
    }

    fn tag_with(&self, sentence: &Sentence, options: TagOptions) -> Result<Sentence> {
        let mut tagged = sentence.clone();
        self.model.tag(&mut tagged.record, options, &Notes::default())?;
        self.model.declare(&mut tagged.schema);
        Ok(tagged)
    }

    /// Tags `gold` and scores the result against it.
    pub fn evaluate(&self, gold: &Corpus) -> Result<Scores> {
        self.model.evaluate(&gold.inner, &Criteria::default(), &Notes::default()).map(Scores)
    }

    /// The names of the layers that it predicts.
    pub fn layers(&self) -> Vec<&str> {
        self.model.layers().map(|layer| layer.as_str()).collect()
    }

    /// Its layers, settings and held-out scores, as `tagloom info --json` prints them.
    pub fn info_json(&self) -> String {
        self.model.describe().to_string()
    }

    /// What training had to say; empty for a loaded model.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// A tagger's scores, as fractions. Each is `None` for a layer that was not scored.
#[derive(Debug, Clone)]
pub struct Scores(tagloom_corpus::Scores);

impl Scores {
    /// The F1 of a layer's spans, of its tags other than `O`, or of its classes other than the neutral one.
    pub fn f1(&self, layer: &str) -> Option<f64> {
        self.layer(layer).map(|score| score.total().f1())
    }

    /// The share of a layer's tokens that have the right tag, or of its sentences that have the right class.
    pub fn accuracy(&self, layer: &str) -> Option<f64> {
        self.layer(layer).map(LayerScore::accuracy)
    }

    /// All scores, as `tagloom eval --json` prints them.
    pub fn to_json(&self) -> String {
        self.0.to_json().to_string()
    }

    fn layer(&self, layer: &str) -> Option<&LayerScore> {
        self.0.layer(layer)
    }
}
