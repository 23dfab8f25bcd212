//! What is settled before any network of a training starts: its input, and what was pretrained.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tagloom_corpus::{Notes, Place, Record, Vectors};
use xxhash_rust::xxh3::Xxh3;

use super::Monitor;
use super::data::Example;
use super::passes::Runs;
use crate::Result;
use crate::model::Model;
use crate::neural::{CharLm, Encoders, Lexicon, Reading};
use crate::pretrained::Encoder;
use crate::settings::{Recipe, Tune, Values};
use crate::sparse::Featuriser;

/// Vectors that list a smaller share of the training tokens are likely the wrong ones.
const LOW_COVERAGE: f64 = 0.5;
/// A token passes through about this many of an encoder's weights in one of the monitor's units.
const WEIGHTS_PER_WORK: usize = 150_000;
/// Enough to know the mean and the variance of an encoder's features.
const MEASURED_SENTENCES: usize = 300;

/// What all networks of a training share.
pub(super) struct NetworkSetup<'a> {
    pub(super) recipe: Recipe,
    pub(super) settings: &'a Values,
    pub(super) lexicon: Arc<Lexicon>,
    /// For each head.
    pub(super) is_aux: Vec<bool>,
}

/// What encoding a token counts for in the monitor's units.
pub(super) fn encoding_work(encoders: &Encoders) -> usize {
    encoders.size().div_ceil(WEIGHTS_PER_WORK)
}

/// Reads all that is pretrained, or takes it from the `old` model.
pub(super) fn lexicon(
    recipe: &Recipe,
    settings: &Values,
    old: Option<&Model>,
    sentences: &[&Record],
    featuriser: &Featuriser,
    notes: &Notes,
) -> Result<Lexicon> {
    if let Some(networks) = old.and_then(|old| old.first_pass.networks()) {
        let mut lexicon = networks.lexicon.extended(sentences, featuriser)?;
        for encoder in
            lexicon.encoders.iter_mut().flat_map(|own| &mut own.members).filter(|_| settings.bundle)
        {
            *encoder = Arc::new(encoder.bundled()?);
        }
        return Ok(lexicon);
    }
    if let Some(pretrained) = &recipe.pretrained {
        let open = |name| Encoder::open(name, pretrained.depth, settings.bundle).map(Arc::new);
        let members = pretrained.names.iter().map(open).collect::<Result<_>>()?;
        let encoders =
            Encoders { members, is_frozen: pretrained.tune == Tune::Frozen, moments: Arc::default() };
        return Lexicon::of_encoders(sentences, featuriser, encoders);
    }
    let char_lm = settings.char_lm.as_deref().map(CharLm::load).transpose()?;
    let read = |path| Vectors::read(path, recipe.max_vectors.unwrap_or(usize::MAX), notes);
    let lexicon =
        Lexicon::learn(sentences, featuriser, settings.vectors.as_deref().map(read).transpose()?, char_lm)?;
    if let Some((path, share)) = settings.vectors.as_ref().zip(lexicon.coverage(sentences))
        && share < LOW_COVERAGE
    {
        let message = format!(
            "these vectors list only {:.0}% of the training tokens; check their language",
            100.0 * share
        );
        notes.add(&Place::file(path.display()), &message);
    }
    Ok(lexicon)
}

/// Gives each example its reading, and computes once what training does not change. The first are for training.
pub(super) fn read(
    lexicon: &mut Lexicon,
    featuriser: &Featuriser,
    examples: [&mut [Example]; 3],
    monitor: &Monitor,
) -> Result<()> {
    let (training, mut readings) = (examples[0].len(), Vec::new());
    let tokens: usize = examples.iter().flat_map(|own| own.iter()).map(Example::tokens).sum();
    for example in examples.into_iter().flatten() {
        example.reading = lexicon.read(&example.record, featuriser)?;
        readings.push(&mut example.reading);
    }
    let Some(encoders) = &mut lexicon.encoders else { return lexicon.remember(readings) };
    if encoders.is_frozen {
        let work = encoding_work(encoders);
        monitor.plan(tokens * work);
        encoders.keep(readings.iter_mut().map(|own| &mut **own).collect(), |tokens| {
            monitor.advance(tokens * work);
            !monitor.is_stopped()
        })?;
        monitor.check_trained(true)?;
    }
    if encoders.moments.is_empty() {
        let sample = readings[..training].iter().step_by(training.div_ceil(MEASURED_SENTENCES));
        encoders.measure(&sample.map(|own| &**own).collect::<Vec<&Reading>>())?;
    }
    Ok(())
}

impl NetworkSetup<'_> {
    /// `None` for a BiLSTM.
    pub(super) fn tune(&self) -> Option<Tune> {
        self.recipe.pretrained.as_ref().map(|own| own.tune)
    }

    /// How many sparse heads take as long over a token as one network does in training.
    pub(super) fn work_per_token(&self) -> usize {
        let encoding = self.lexicon.encoders.as_ref().map_or(0, encoding_work);
        match self.tune() {
            None | Some(Tune::Frozen) => 12,
            Some(_) => 12 + 3 * encoding,
        }
    }

    /// A hash of all that the networks depend on.
    pub(super) fn fingerprint(&self, runs: Runs, dev: &[Example]) -> Result<u64> {
        let mut hasher = Xxh3::new();
        let described =
            serde_json::json!([self.settings.describe(Some(&self.recipe)), runs.heads]).to_string();
        (env!("CARGO_PKG_VERSION"), described, runs.folds, runs.train.len()).hash(&mut hasher);
        for Example { record, allowed, reading, .. } in runs.train.iter().chain(dev) {
            (&record.tokens, allowed, &reading.numbers.side_features).hash(&mut hasher);
        }
        runs.taught.iter().for_each(|example| example.record.tokens.hash(&mut hasher));
        for network in runs
            .inheritance
            .iter()
            .filter_map(|own| own.old.first_pass.networks())
            .flat_map(|own| &own.members)
        {
            network.parameters.snapshot()?.iter().for_each(|weight| weight.to_bits().hash(&mut hasher));
        }
        self.lexicon.hash_pretrained(&mut hasher)?;
        Ok(hasher.finish())
    }
}
