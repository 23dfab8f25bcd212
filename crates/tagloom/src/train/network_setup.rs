//! What is settled before any network of a training starts: its input, and what was pretrained.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tagloom_corpus::{Notes, Place, Record, Vectors};
use xxhash_rust::xxh3::Xxh3;

use super::data::Example;
use super::passes::Runs;
use crate::Result;
use crate::neural::{CharLm, Lexicon};
use crate::settings::{Recipe, Training, Values};
use crate::sparse::Featuriser;

/// Vectors that list a smaller share of the training tokens are likely the wrong ones.
const LOW_COVERAGE: f64 = 0.5;

/// What all networks of a training share.
pub(super) struct NetworkSetup<'a> {
    pub(super) recipe: Recipe,
    pub(super) settings: &'a Values,
    pub(super) lexicon: Arc<Lexicon>,
    /// For each head.
    pub(super) is_aux: Vec<bool>,
    /// Of the whole training set, so that folds train as it does.
    pub(super) tokens: usize,
}

impl<'a> NetworkSetup<'a> {
    /// Reads the pretrained files, and gives each example its reading.
    pub(super) fn new<'e>(
        recipe: Recipe,
        settings: &'a Values,
        is_aux: Vec<bool>,
        featuriser: &Featuriser,
        train: &mut [Example<'e>],
        dev: Option<&mut [Example<'e>]>,
        notes: &Notes,
    ) -> Result<Self> {
        let char_lm = settings.char_lm.as_deref().map(CharLm::load).transpose()?;
        let read = |path| Vectors::read(path, recipe.max_vectors.unwrap_or(usize::MAX), notes);
        let records: Vec<&Record> = train.iter().map(|example| example.record.as_ref()).collect();
        let lexicon = Lexicon::learn(
            &records,
            featuriser,
            settings.vectors.as_deref().map(read).transpose()?,
            char_lm,
        )?;
        if let Some((path, share)) = settings.vectors.as_ref().zip(lexicon.coverage(&records))
            && share < LOW_COVERAGE
        {
            let message = format!(
                "these vectors list only {:.0}% of the training tokens; check their language",
                100.0 * share
            );
            notes.add(&Place::file(path.display()), &message);
        }
        if recipe.training == Training::Paper && dev.is_none() && settings.epochs.is_none() {
            notes.add(
                &Place::default(),
                "the paper's training stops on dev loss; without --dev it runs a set number of epochs",
            );
        }
        let (tokens, mut readings) = (train.iter().map(Example::tokens).sum(), Vec::new());
        for example in train.iter_mut().chain(dev.into_iter().flatten()) {
            example.reading = lexicon.read(&example.record, featuriser)?;
            readings.push(&mut example.reading);
        }
        lexicon.remember(readings)?;
        Ok(Self { recipe, settings, lexicon: Arc::new(lexicon), is_aux, tokens })
    }

    /// A hash of all that the networks depend on.
    pub(super) fn fingerprint(&self, runs: Runs, dev: &[Example]) -> Result<u64> {
        let mut hasher = Xxh3::new();
        let described =
            serde_json::json!([self.settings.describe(Some(&self.recipe)), runs.heads]).to_string();
        (env!("CARGO_PKG_VERSION"), described, runs.folds, runs.train.len()).hash(&mut hasher);
        for Example { record, allowed, reading, .. } in runs.train.iter().chain(dev) {
            (&record.tokens, allowed, &reading.numbers.clues).hash(&mut hasher);
        }
        self.lexicon.hash_pretrained(&mut hasher)?;
        Ok(hasher.finish())
    }
}
