//! Training: from a corpus to a calibrated model that knows how good it is.

mod checkpoint;
mod data;
mod descent;
mod fit;
mod folds;
mod held_out;
mod layers;
mod long_spans;
mod margins;
mod monitor;
mod network;
mod network_plan;
mod network_setup;
mod objective;
mod parameters;
mod passes;
mod pretrain;
mod selection;
mod sparse;

pub use checkpoint::remove_checkpoints;
use data::Example;
pub use folds::divide_into_folds;
pub use monitor::Monitor;
use network_setup::NetworkSetup;
use passes::Runs;
pub use pretrain::{Pretrained, Pretraining};
use selection::Selection;
use tagloom_corpus::{Corpus, Notes, Place, ReadOptions, Tokeniser, list, quote};

use crate::model::{Head, Model, Report};
use crate::settings::Split;
use crate::sparse::{Features, Featuriser};
use crate::{Coupling, Error, Result, Settings};

/// More threads than this are never started, whatever is asked.
pub const MAX_THREADS: usize = 256;

/// A pool of this many threads, or of one for each core.
pub fn thread_pool(threads: Option<usize>) -> Result<rayon::ThreadPool> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0).min(MAX_THREADS)).build();
    pool.map_err(|error| {
        Error::new(format!("threads cannot be started: {error}"), "ask for fewer with --threads")
    })
}

/// Trains a model on `corpus`, which was read with `options`.
pub fn train(
    corpus: &Corpus,
    dev: Option<&Corpus>,
    settings: &Settings,
    options: &ReadOptions,
    monitor: &Monitor,
    notes: &Notes,
) -> Result<Model> {
    let settings = &settings.0;
    let (recipe, coupling, seed) = (settings.check()?, settings.coupling(), settings.seed());
    let tokeniser =
        Tokeniser::learn(corpus.records.iter()).with_sentences(settings.split == Split::Sentences);
    let mut sentences = data::sentences(corpus, &tokeniser)?;
    if sentences.is_empty() {
        return Err(corpus
            .place
            .error("there are no sentences to train on", "name a file of labelled sentences")
            .into());
    }
    if let Some(count) = settings.sample {
        if count > sentences.len() {
            notes.add(
                &corpus.place,
                &format!("there are only {} sentences, so the sample is all of them", sentences.len()),
            );
        }
        sentences = data::sample(sentences, count, seed);
    }
    let mut featuriser =
        Featuriser { inputs: layers::resolve(&settings.inputs, corpus)?, ..Featuriser::default() };
    settings.gazetteer.iter().try_for_each(|path| featuriser.gazetteer.read(path, options))?;
    let mut heads = layers::heads(settings, &featuriser.inputs, corpus, &sentences, notes)?;
    let is_aux = |head: &Head| settings.aux.iter().any(|aux| tagloom_corpus::same_name(aux, &head.layer));
    if heads.iter().all(is_aux) {
        return Err(Error::new(
            "every layer is auxiliary, so there is none to help",
            "leave at least one layer out of --aux",
        ));
    }

    let tries_stacking = matches!(coupling, Coupling::Auto | Coupling::Stacked);
    let stacked: Vec<usize> =
        (0..heads.len()).filter(|&head| tries_stacking && heads.len() > 1 && !is_aux(&heads[head])).collect();
    let needs_folds = tries_stacking && (dev.is_none() || !stacked.is_empty());
    let fold_notes = if needs_folds && dev.is_none() { notes } else { &Notes::default() };
    let folds = folds::assign(&sentences, folds::USUAL, seed, &corpus.place, fold_notes).unwrap_or_default();

    let has_sparse = recipe.as_ref().is_none_or(|recipe| recipe.blend > 0.0) || !stacked.is_empty();
    let mut train = Vec::new();
    for sentence in sentences {
        let words = if has_sparse {
            featuriser.learn_words(&sentence.record)?
        } else {
            Features::blank(sentence.record.tokens.len())
        };
        train.push(Example::new(sentence.record, words, &heads, corpus, notes));
    }
    let mut dev_examples =
        dev.map(|dev| dev_examples(dev, &tokeniser, &featuriser, &heads, notes)).transpose()?;
    let tokens = train.iter().map(|example| example.record.tokens.len()).sum();
    // Beside a network, `--epochs` is the network's, and may only shorten a sparse model's training.
    let most_epochs = if recipe.is_some() { sparse::usual_epochs(tokens) } else { usize::MAX };
    let epochs = settings.epochs.unwrap_or_else(|| sparse::usual_epochs(tokens)).min(most_epochs);
    let mut report = Report {
        version: env!("CARGO_PKG_VERSION").into(),
        settings: settings.describe(recipe.as_ref()),
        misc: options.misc.clone(),
        sentences: train.len(),
        tokens,
        epochs,
        ..Report::default()
    };

    let pool = thread_pool(settings.threads)?;
    let set_up = |recipe| {
        let is_aux = heads.iter().map(is_aux).collect();
        NetworkSetup::new(
            recipe,
            settings,
            is_aux,
            &featuriser,
            &mut train,
            dev_examples.as_deref_mut(),
            notes,
        )
    };
    let network = pool.install(|| recipe.map(set_up).transpose())?;
    for index in (0..heads.len()).filter(|_| has_sparse && !folds.is_empty() && !monitor.is_stopped()) {
        let Some(weight) = long_spans::discount(&heads[index], index, &train) else { continue };
        let features = featuriser.vocabulary.len();
        let runs = Runs { heads: &heads, train: &train, folds: &folds, features, epochs, seed, monitor };
        if pool.install(|| long_spans::is_better_discounted(runs, index, weight))? {
            heads[index].inside_weight = weight;
        }
    }
    let selection = Selection {
        heads: &heads,
        coupling,
        network,
        stacked,
        train,
        dev: dev_examples,
        schema: &dev.unwrap_or(corpus).schema,
        folds: if needs_folds { folds } else { Vec::new() },
        epochs,
        seed,
        monitor,
    };
    let (first_pass, second_pass, calibrations) =
        pool.install(|| selection.run(&mut featuriser, &mut report))?;
    if let Some(networks) = first_pass.networks() {
        report.epochs = networks.members.iter().map(|network| network.epochs[0]).max().unwrap_or(0);
    }
    let note = |message: &str| notes.add(&Place::default(), message);
    if report.diverged {
        note(
            "the loss stopped being finite, so the model is that of the last good epoch; lower --learning-rate",
        );
    }
    if first_pass.crf.prunes() {
        note(&format!(
            "the layers have more than {} combinations of states, so joint is approximate: each token keeps its likeliest",
            tagloom_crf::STATE_BUDGET
        ));
    }
    if report.held_out.is_none() && !report.interrupted {
        let fix = if tries_stacking {
            "it needs at least two different sentences"
        } else {
            "add --dev, or use --coupling auto"
        };
        note(&format!("the model is uncalibrated, and has no held-out scores; {fix}"));
    }
    let columns = corpus.columns.as_ref().map(|columns| columns.names.clone()).unwrap_or_default();
    Ok(Model { heads, calibrations, featuriser, first_pass, second_pass, tokeniser, columns, report })
}

fn dev_examples<'a>(
    dev: &'a Corpus,
    tokeniser: &Tokeniser,
    featuriser: &Featuriser,
    heads: &[Head],
    notes: &Notes,
) -> Result<Vec<Example<'a>>> {
    let mut examples = Vec::new();
    for sentence in data::sentences(dev, tokeniser)? {
        let words = featuriser.words(&sentence.record)?;
        examples.push(Example::new(sentence.record, words, heads, dev, &Notes::default()));
    }
    let stats = tagloom_corpus::Stats::of(dev);
    let mut has_labels = false;
    for heads in crate::model::by_layer(heads) {
        let layer = &heads[0].layer;
        let labelled = stats.layers.iter().find(|(name, layer_stats)| {
            tagloom_corpus::same_name(name, layer) && layer_stats.unknown < stats.tokens
        });
        let Some((_, layer_stats)) = labelled else {
            notes.add(&dev.place, &format!("there are no labels in {}, so it is uncalibrated", quote(layer)));
            continue;
        };
        has_labels = true;
        let unseen: Vec<_> = layer_stats
            .labels
            .keys()
            .filter(|label| *label != "O" && heads.iter().all(|head| head.label_index(label).is_none()))
            .collect();
        if !unseen.is_empty() {
            notes.add(
                &dev.place,
                &format!(
                    "training lacks these labels of {}, which count as missed: {}",
                    quote(layer),
                    list(unseen)
                ),
            );
        }
    }
    if !has_labels {
        let cause = format!(
            "the dev set has no labels in the layers {}",
            list(crate::model::by_layer(heads).map(|heads| &heads[0].layer))
        );
        return Err(dev
            .place
            .error(cause, "name labelled sentences with the training data's layers, or leave --dev out")
            .into());
    }
    Ok(examples)
}
