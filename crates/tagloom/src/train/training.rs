//! The steps of one training, in order.

use std::sync::Arc;

use tagloom_corpus::{Corpus, Notes, Place, ReadOptions, Record, Source, Tokeniser, Word, same_name};

use super::data::{self, Example, Sentence};
use super::dev::dev_examples;
use super::held::Held;
use super::inheritance::Inheritance;
use super::network_setup::{self, NetworkSetup};
use super::open_types::Coverage;
use super::passes::Runs;
use super::rehearsal::rehearse;
use super::selection::Selection;
use super::{
    Monitor, classes, folds, layers, long_spans, self_training, sparse, thread_pool, ties, word_teacher,
};
use crate::model::{Ancestry, FORMAT_VERSION, Head, Model, Report, Text, sentence_layers};
use crate::settings::{Split, Training, Tune, Values};
use crate::sparse::{Features, Featuriser, Member};
use crate::{Coupling, Error, Result, Settings};

/// Trains a model on `corpus`, which was read with `options`.
pub fn train(
    corpus: &Corpus,
    dev: Option<&Corpus>,
    settings: &Settings,
    options: &ReadOptions,
    monitor: &Monitor,
    notes: &Notes,
) -> Result<Model> {
    let Some(path) = &settings.0.init else {
        let splits = settings.0.split == Split::Sentences;
        let tokeniser = Tokeniser::learn(corpus.records.iter()).with_sentences(splits);
        return Job { corpus, dev, options, monitor, notes }.run(&settings.0, tokeniser, None);
    };
    train_from(
        (&Model::load(path)?, &Place::file(path.display())),
        corpus,
        dev,
        settings,
        options,
        monitor,
        notes,
    )
}

/// The same, going on from the `old` model, which was read at `place`.
pub fn train_from(
    (old, place): (&Model, &Place),
    corpus: &Corpus,
    dev: Option<&Corpus>,
    settings: &Settings,
    options: &ReadOptions,
    monitor: &Monitor,
    notes: &Notes,
) -> Result<Model> {
    let (settings, job) = (&settings.0, Job { corpus, dev, options, monitor, notes });
    let inherited = settings.inheriting(&old.report.settings).map_err(|error| error.at(place))?;
    if settings.vectors.is_some() || settings.char_lm.is_some() || !settings.gazetteer.is_empty() {
        notes.add(place, "this model keeps its own vectors, language model and gazetteer, so those that are named are not read");
    }
    if settings.inputs.iter().any(|name| !old.featuriser.inputs.iter().any(|own| same_name(own, name))) {
        return Err(place
            .error("this model's `inputs` cannot change", "leave --inputs out, or train without --init")
            .into());
    }
    old.load_encoders()?;
    job.run(&inherited, old.tokeniser.clone(), Some(old))
}

#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub(super) corpus: &'a Corpus,
    pub(super) dev: Option<&'a Corpus>,
    pub(super) options: &'a ReadOptions,
    pub(super) monitor: &'a Monitor,
    pub(super) notes: &'a Notes,
}

fn records<'a>(examples: &'a [Example]) -> Vec<&'a Record> {
    examples.iter().map(|example| example.record.as_ref()).collect()
}

impl<'a> Job<'a> {
    /// `old` is the model to go on from.
    pub(super) fn run(self, settings: &Values, tokeniser: Tokeniser, old: Option<&Model>) -> Result<Model> {
        thread_pool(settings.threads)?.install(|| self.run_in_pool(settings, tokeniser, old))
    }

    fn run_in_pool(self, settings: &Values, tokeniser: Tokeniser, old: Option<&Model>) -> Result<Model> {
        let Self { corpus, dev, options, monitor, notes } = self;
        let (recipe, coupling, seed) = (settings.check()?, settings.coupling(), settings.seed());
        let classifier = recipe.as_ref().map(|recipe| recipe.classifier).unwrap_or_default();
        let wanted = classes::wanted(settings, classifier, old, corpus, notes)?;
        let classes: Vec<Word> = wanted.iter().map(|own| own.name.clone()).collect();
        let mut featuriser = Featuriser { has_bag: !classes.is_empty(), ..self.featuriser(settings, old)? };
        let inputs = layers::resolve(&settings.inputs, corpus)?;
        let with_share = |mut sentences: Vec<Sentence<'a>>| {
            settings
                .token_labels
                .into_iter()
                .for_each(|share| data::hide_token_labels(&mut sentences, share, &inputs, seed));
            sentences
        };
        let members: Vec<Word> = settings.features.iter().map(Into::into).collect();
        let sentences = with_share(self.sentences(settings, &tokeniser, &classes, &members)?);
        if old.is_none() {
            let measure =
                |(index, name)| Member::measure(name, index, sentences.iter().map(|own| own.record.as_ref()));
            featuriser.members = members.iter().enumerate().map(measure).collect();
        }
        let mut heads = layers::heads(
            settings,
            old,
            (&[&inputs[..], &members].concat(), &wanted),
            corpus,
            &sentences,
            notes,
        )?;
        let is_aux: Vec<bool> =
            heads.iter().map(|head| settings.aux.iter().any(|aux| same_name(aux, &head.layer))).collect();
        if !is_aux.contains(&false) {
            return Err(Error::new(
                "every layer is auxiliary, so there is none to help",
                "leave at least one layer out of --aux",
            ));
        }
        let mut reading = ReadOptions { tokeniser: tokeniser.clone(), ..options.clone() };
        reading.usual_columns.extend(corpus.columns.iter().map(|columns| columns.names.clone()));
        let read = || {
            self_training::read_unlabelled(
                settings.unlabelled.iter().map(Source::from).collect(),
                &reading,
                &featuriser.inputs,
                notes,
            )
        };
        let text = (!settings.unlabelled.is_empty()).then(read).transpose()?;
        let bare = |text| self_training::sentences(text, &sentences, &tokeniser, &members, seed, notes);
        let bare = text.as_ref().map(bare).transpose()?.unwrap_or_default();

        let (tries_stacking, old_heads) =
            (matches!(coupling, Coupling::Auto | Coupling::Stacked), old.map_or(&[][..], |old| &old.heads));
        let may_stack = |&head: &usize| match old.filter(|_| head < old_heads.len()) {
            Some(old) => old.second_pass.iter().any(|component| component.heads == [head]),
            None => tries_stacking && !settings.is_hasty && !is_aux[head] && can_stack(&heads, head),
        };
        let stacked: Vec<usize> = (0..heads.len()).filter(may_stack).collect();
        let needs_folds = tries_stacking && ((dev.is_none() && !settings.is_hasty) || !stacked.is_empty());
        // In haste there is one fold, whose first pass is the old model.
        let fold_count = if settings.is_hasty { 1 } else { folds::USUAL };
        let fold_notes = if needs_folds && dev.is_none() { notes } else { &Notes::default() };
        // Without its only sentence, a model that goes on is the old one.
        let folds = folds::assign(&sentences, fold_count, seed, &corpus.place, fold_notes)
            .unwrap_or_else(|| vec![0; if old.is_some() { sentences.len() } else { 0 }]);

        let has_sparse = recipe.as_ref().is_none_or(|recipe| recipe.blend > 0.0) || !stacked.is_empty();
        let mut words = |record: &Record| match has_sparse {
            true => featuriser.learn_words(record),
            false => Ok(Features::blank(record.tokens.len())),
        };
        let (mut train, mut unlabelled) = (Vec::new(), Vec::new());
        for Sentence { record, .. } in sentences {
            let words = words(&record)?;
            train.push(Example::new(record, words, &heads, corpus, notes));
        }
        for Sentence { record, .. } in bare {
            let words = words(&record)?;
            unlabelled.push(Example::unlabelled(record, words, &heads));
        }
        let examples_of = |dev: &'a Corpus| {
            dev_examples(
                dev,
                with_share(data::sentences(dev, &tokeniser, &classes, &members)?),
                &featuriser,
                &heads,
                notes,
            )
        };
        let mut dev_examples = dev.map(examples_of).transpose()?;
        let mut coverages = Coverage::stated(&settings.annotated, &heads, [Some(corpus), dev])?;
        let sets = [(corpus, &mut train)].into_iter().chain(dev.zip(dev_examples.as_mut()));
        for (coverage, (corpus, examples)) in coverages.iter_mut().zip(sets) {
            coverage.infer(old_heads, &records(examples), corpus, notes);
            examples.iter_mut().for_each(|example| coverage.widen(example, &heads));
        }
        if let Some(old) = old {
            let tune = recipe.as_ref().map(|recipe| recipe.pretrained.as_ref().map(|own| own.tune));
            let shares_weights = tune.is_some_and(|tune| tune != Some(Tune::Frozen));
            rehearse(old, &heads, &mut train, (corpus, &coverages[0]), shares_weights)?;
        }

        ties::teach(&heads, &mut train, notes);
        ties::teach(&heads, dev_examples.as_deref_mut().unwrap_or_default(), &Notes::default());
        // A model that goes on knows more than a teacher could learn from the new sentences.
        for layer in
            sentence_layers(&heads).filter(|own| own.neutral().is_some() && own.head >= old_heads.len())
        {
            if classifier.is_crf() {
                word_teacher::teach(&layer, &heads, &mut train, if needs_folds { &folds } else { &[] }, seed);
            }
        }

        let size = |examples: &[Example]| Text {
            sentences: examples.len(),
            tokens: examples.iter().map(Example::tokens).sum(),
        };
        let Text { sentences, tokens } = size(&train);
        // Beside a network, `--epochs` is the network's, and may only shorten a sparse model's training.
        let most_epochs = if recipe.is_some() { sparse::usual_epochs(tokens) } else { usize::MAX };
        // Evidence is rare, and a sentence teaches its class only once, so these take longer to settle.
        let has_evidence = recipe.is_none() && sentence_layers(&heads).any(|layer| layer.neutral().is_some());
        let usual = if has_evidence { sparse::MOST_EPOCHS } else { sparse::usual_epochs(tokens) };
        let epochs = settings.epochs.unwrap_or(usual).min(most_epochs);
        let mut report = Report {
            version: env!("CARGO_PKG_VERSION").into(),
            settings: settings.describe(recipe.as_ref()),
            misc: old
                .filter(|_| options.misc.is_empty())
                .map_or(&options.misc, |old| &old.report.misc)
                .clone(),
            sentences,
            tokens,
            epochs,
            unlabelled: text.is_some().then(|| size(&unlabelled)),
            init: old.map(ancestry),
            ..Report::default()
        };

        let mut network = None;
        if let Some(recipe) = recipe {
            let sentences = [records(&train), records(&unlabelled)].concat();
            let mut lexicon = network_setup::lexicon(&recipe, settings, old, &sentences, &featuriser, notes)?;
            if recipe.training == Training::Paper && dev.is_none() && settings.epochs.is_none() {
                let message =
                    "the paper's training stops on dev loss; without --dev it runs a set number of epochs";
                notes.add(&Place::default(), message);
            }
            let examples = [&mut train[..], dev_examples.as_deref_mut().unwrap_or_default(), &mut unlabelled];
            network_setup::read(&mut lexicon, &featuriser, examples, monitor)?;
            network = Some(NetworkSetup { recipe, settings, lexicon: Arc::new(lexicon), is_aux });
        }
        for index in (old_heads.len()..heads.len())
            .filter(|_| has_sparse && !settings.is_hasty && !folds.is_empty() && !monitor.is_stopped())
        {
            let Some(weight) = long_spans::discount(&heads[index], index, &train) else { continue };
            let (features, train, folds) = (featuriser.vocabulary.len(), &train, &folds);
            let runs = Runs {
                heads: &heads,
                train,
                folds,
                taught: &[],
                inheritance: None,
                features,
                epochs,
                seed,
                monitor,
            };
            if long_spans::is_better_discounted(runs, index, weight)? {
                heads[index].inside_weight = weight;
            }
        }
        let held = Held::new(old_heads, &heads, &records(&train), &coverages[0]);
        let share =
            tokens as f32 / (tokens as f32 + report.init.as_ref().map_or(0.0, |init| init.tokens as f32));
        let selection = Selection {
            heads: &heads,
            coupling,
            network,
            stacked,
            train,
            dev: dev_examples,
            unlabelled,
            inheritance: old.map(|old| Inheritance { old, heads: &heads, held: &held, share }),
            schema: &dev.unwrap_or(corpus).schema,
            coverage: &coverages[usize::from(dev.is_some())],
            folds: if needs_folds { folds } else { Vec::new() },
            is_scored: !settings.is_hasty,
            epochs,
            seed,
            monitor,
        };
        let (first_pass, second_pass, calibrations) = selection.run(&mut featuriser, &mut report)?;
        if let Some(networks) = first_pass.networks() {
            report.epochs = networks.members.iter().map(|network| network.epochs[0]).max().unwrap_or(0);
        }
        let columns = match old {
            Some(old) if heads.len() == old.heads.len() => old.columns.clone(),
            _ => corpus.columns.as_ref().map(|columns| columns.names.clone()).unwrap_or_default(),
        };
        let model = Model {
            heads,
            calibrations,
            featuriser,
            first_pass,
            second_pass,
            tokeniser,
            columns,
            report,
            format_version: FORMAT_VERSION,
        };
        note_flaws(&model, tries_stacking, notes);
        Ok(model)
    }

    /// The labelled sentences to train on.
    fn sentences(
        self,
        settings: &Values,
        tokeniser: &Tokeniser,
        classes: &[Word],
        members: &[Word],
    ) -> Result<Vec<Sentence<'a>>> {
        let (sentences, place) =
            (data::sentences(self.corpus, tokeniser, classes, members)?, &self.corpus.place);
        if sentences.is_empty() {
            return Err(place
                .error("there are no sentences to train on", "name a file of labelled sentences")
                .into());
        }
        let Some(count) = settings.sample else { return Ok(sentences) };
        if count > sentences.len() {
            self.notes.add(
                place,
                &format!("there are only {} sentences, so the sample is all of them", sentences.len()),
            );
        }
        Ok(data::sample(sentences, count, settings.seed()))
    }

    fn featuriser(self, settings: &Values, old: Option<&Model>) -> Result<Featuriser> {
        if let Some(old) = old {
            return Ok(old.featuriser.clone());
        }
        let mut featuriser =
            Featuriser { inputs: layers::resolve(&settings.inputs, self.corpus)?, ..Featuriser::default() };
        settings.gazetteer.iter().try_for_each(|path| featuriser.gazetteer.read(path, self.options))?;
        Ok(featuriser)
    }
}

/// Whether a second pass could tell `head` anything. A class and its evidence already speak through their tie, and
/// a classifier that is not the CRF has no second pass.
fn can_stack(heads: &[Head], head: usize) -> bool {
    let Some(layer) = sentence_layers(heads).find(|own| own.head == head || own.witnesses.contains(&head))
    else {
        return heads.len() > 1;
    };
    let is_hidden = head != layer.head && heads[head].is_of_sentence();
    layer.classifier().is_crf() && !is_hidden && heads.len() > layer.witnesses.len() + 1
}

fn ancestry(old: &Model) -> Ancestry {
    let Report { sentences, tokens, init, .. } = &old.report;
    let [earlier_sentences, earlier_tokens] =
        init.as_ref().map_or([0; 2], |init| [init.sentences, init.tokens]);
    Ancestry {
        sentences: sentences.saturating_add(earlier_sentences),
        tokens: tokens.saturating_add(earlier_tokens),
        calibrated: old.layers().filter(|layer| old.report.is_calibrated(layer)).cloned().collect(),
    }
}

fn note_flaws(Model { heads, first_pass, report, .. }: &Model, tries_stacking: bool, notes: &Notes) {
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
    let is_calibrated = heads.iter().all(|head: &Head| report.is_calibrated(&head.layer));
    if report.held_out.is_none() && !report.interrupted && !is_calibrated {
        let fix = if tries_stacking {
            "it needs at least two different sentences"
        } else {
            "add --dev, or use --coupling auto"
        };
        note(&format!("the model is uncalibrated, and has no held-out scores; {fix}"));
    }
}
