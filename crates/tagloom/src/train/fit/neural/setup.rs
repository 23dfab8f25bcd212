//! What is settled before any network of a training starts: its input, and what was pretrained.

use std::hash::{Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use tagloom_corpus::{Notes, Place, Record, Vectors};
use xxhash_rust::xxh3::Xxh3;

use crate::Result;
use crate::encoders::neural::transformer::PretrainedEncoder;
use crate::encoders::neural::{CharLm, EncodedSentence, NetworkInputs, PretrainedEncoders};
use crate::encoders::sparse::Featuriser;
use crate::labels::Head;
use crate::model::Model;
use crate::settings::{Config, TrainingMethod, Tune};
use crate::train::data::{Dataset, Example, records};
use crate::train::fit::context::FitContext;
use crate::train::job::Job;
use crate::train::monitor::Monitor;

/// Vectors that list a smaller share of the training tokens are likely the wrong ones.
const LOW_COVERAGE: f64 = 0.5;
/// A token passes through about this many of an encoder's weights in one of the monitor's units.
const WEIGHTS_PER_WORK: usize = 150_000;
/// Enough to know the mean and the variance of an encoder's features.
const MEASURED_SENTENCES: usize = 300;

/// What all networks of a training share.
pub(crate) struct NetworkSetup<'a> {
    pub(crate) config: &'a Config,
    /// The folder in which networks save their progress.
    pub(crate) checkpoints: Option<&'a Path>,
    pub(crate) lexicon: Arc<NetworkInputs>,
    /// For each head.
    pub(crate) is_aux: Vec<bool>,
}

/// What encoding a token counts for in the monitor's units.
pub(crate) fn encoding_work(encoders: &PretrainedEncoders) -> usize {
    encoders.size().div_ceil(WEIGHTS_PER_WORK)
}

/// Reads all that is pretrained, or takes it from the `old` model.
fn lexicon(
    settings: &Config,
    old: Option<&Model>,
    sentences: &[&Record],
    featuriser: &Featuriser,
    notes: &Notes,
) -> Result<NetworkInputs> {
    if let Some(networks) = old.and_then(|old| old.networks()) {
        let mut lexicon = networks.inputs.extended(sentences, featuriser)?;
        for encoder in
            lexicon.encoders.iter_mut().flat_map(|own| &mut own.members).filter(|_| settings.bundle)
        {
            *encoder = Arc::new(encoder.bundled()?);
        }
        return Ok(lexicon);
    }
    if let Some(tune) = settings.tuning() {
        let open = |name: &_| PretrainedEncoder::open(name, settings.depth, settings.bundle).map(Arc::new);
        let members = settings.encoder.pretrained()?.iter().map(open).collect::<Result<_>>()?;
        let encoders =
            PretrainedEncoders { members, is_frozen: tune == Tune::Frozen, moments: Arc::default() };
        return NetworkInputs::of_encoders(sentences, featuriser, encoders);
    }
    let char_lm = settings.char_lm.as_deref().map(CharLm::load).transpose()?;
    let read = |path| Vectors::read(path, settings.max_vectors.unwrap_or(usize::MAX), notes);
    let lexicon = NetworkInputs::learn(
        sentences,
        featuriser,
        settings.vectors.as_deref().map(read).transpose()?,
        char_lm,
    )?;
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
fn read(
    lexicon: &mut NetworkInputs,
    featuriser: &Featuriser,
    examples: [&mut [Example]; 3],
    monitor: &Monitor,
) -> Result<()> {
    let (training, mut readings) = (examples[0].len(), Vec::new());
    let tokens: usize = examples.iter().flat_map(|own| own.iter()).map(Example::tokens).sum();
    for example in examples.into_iter().flatten() {
        example.prepared.network_input = lexicon.read(&example.record, featuriser)?;
        readings.push(&mut example.prepared.network_input);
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
        encoders.measure(&sample.map(|own| &**own).collect::<Vec<&EncodedSentence>>())?;
    }
    Ok(())
}

impl<'a> NetworkSetup<'a> {
    /// Also gives each example of `data` its input for the networks. `None` if the job has no network.
    pub(crate) fn new(job: &'a Job, heads: &[Head], data: &mut Dataset) -> Result<Option<Self>> {
        let config = &job.config;
        if !config.has_network() {
            return Ok(None);
        }
        let sentences = [records(&data.train), records(&data.unlabelled)].concat();
        let mut lexicon = lexicon(config, job.parent, &sentences, &data.featuriser, job.notes)?;
        if config.training == TrainingMethod::Paper && data.dev.is_none() && config.epochs.is_none() {
            let message =
                "the paper's training stops on dev loss; without --dev it runs a set number of epochs";
            job.notes.add(&Place::default(), message);
        }
        let dev = data.dev.as_mut().map(|dev| &mut dev.examples[..]).unwrap_or_default();
        read(&mut lexicon, &data.featuriser, [&mut data.train, dev, &mut data.unlabelled], job.monitor)?;
        Ok(Some(Self {
            config,
            checkpoints: job.settings.checkpoints.as_deref(),
            lexicon: Arc::new(lexicon),
            is_aux: heads.iter().map(|head| job.is_aux(head)).collect(),
        }))
    }

    /// How many sparse heads take as long over a token as one network does in training.
    pub(crate) fn work_per_token(&self) -> usize {
        let encoding = self.lexicon.encoders.as_ref().map_or(0, encoding_work);
        match self.config.tuning() {
            None | Some(Tune::Frozen) => 12,
            Some(_) => 12 + 3 * encoding,
        }
    }

    /// A hash of all that the networks depend on.
    pub(crate) fn fingerprint(&self, runs: FitContext, dev: &[Example]) -> Result<u64> {
        let mut hasher = Xxh3::new();
        let described = serde_json::json!([self.config.recorded(), runs.heads]).to_string();
        (env!("CARGO_PKG_VERSION"), described, runs.folds, runs.train.len()).hash(&mut hasher);
        for Example { record, gold, prepared, .. } in runs.train.iter().chain(dev) {
            (&record.tokens, gold, &prepared.network_input.numbers.side_features).hash(&mut hasher);
        }
        runs.pseudo_labelled.iter().for_each(|example| example.record.tokens.hash(&mut hasher));
        for network in
            runs.warm_start.iter().filter_map(|own| own.parent.networks()).flat_map(|own| &own.members)
        {
            network.parameters.snapshot()?.iter().for_each(|weight| weight.to_bits().hash(&mut hasher));
        }
        self.lexicon.hash_pretrained(&mut hasher)?;
        Ok(hasher.finish())
    }
}
