//! The steps of one training, in order.

use std::sync::Arc;

use tagloom_corpus::{Corpus, Notes, Place, ReadOptions, Record, Source, Tokeniser, Word, same_name};

use super::data::{self, Example, Sentence};
use super::dev::{self, dev_examples};
use super::held::Held;
use super::inheritance::Inheritance;
use super::network_setup::{self, NetworkSetup};
use super::open_types::Coverage;
use super::passes::Runs;
use super::rehearsal::rehearse;
use super::selection::Selection;
use super::{
    Monitor, classes, fixed, folds, layers, long_spans, self_training, sparse, thread_pool, ties,
    word_teacher,
};
use crate::model::{
    Ancestry, FORMAT_VERSION, Head, HeldOut, Learnt, Lengths, Model, Report, Text, most_tokens,
    sentence_layers,
};
use crate::settings::{Training, Tune, Values};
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
        let tokeniser = Tokeniser::learn(corpus.records.iter()).with_sentences(settings.0.splits_sentences());
        return Job { corpus, dev, teacher: None, options, monitor, notes }.run(&settings.0, tokeniser, None);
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
    let (settings, job) = (&settings.0, Job { corpus, dev, teacher: None, options, monitor, notes });
    let inherited = settings.inheriting(&old.report.settings).map_err(|error| error.at(place))?;
    fixed::check(settings, old).map_err(|error| error.at(place))?;
    old.load_encoders()?;
    job.run(&inherited, old.tokeniser.clone(), Some(old))
}

#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub(super) corpus: &'a Corpus,
    pub(super) dev: Option<&'a Corpus>,
    /// The model that labelled the corpus, if one did.
    pub(super) teacher: Option<&'a Model>,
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
        let Self { corpus, dev: given_dev, teacher, options, monitor, notes } = self;
        options.check_annotator([corpus].into_iter().chain(given_dev))?;
        layers::check_asked(options, corpus, old.or(teacher))?;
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
        let most = most_tokens(&heads, coupling.of_crf());
        let labelled = || {
            sentences
                .iter()
                .filter(|sentence| sentence.is_labelled())
                .map(|sentence| sentence.record.as_ref())
        };
        let learnt = old.map_or_else(Learnt::default, |old| old.learnt.clone()).with(labelled());
        let lengths = class_lengths(&heads, &classes, labelled(), old);
        let is_learnt = |record: &Record| {
            learnt.has(record) || old.or(teacher).is_some_and(|model| model.may_have_learnt(record))
        };
        let held_out = |dev: &'a Corpus| {
            let sentences = with_share(data::sentences(dev, &tokeniser, &classes, &members, notes)?);
            dev::held_out(dev, sentences, is_learnt, notes)
                .map(|left| data::in_pieces(left, most, &classes))
                .transpose()
        };
        let dev_sentences = given_dev.map(held_out).transpose()?.flatten();
        let dev = given_dev.filter(|_| dev_sentences.is_some());
        let sentences = data::in_pieces(sentences, most, &classes)?;
        // Pieces are listed too, for a training that goes on with the same sentences.
        let learnt = learnt
            .with(sentences.iter().filter(|piece| piece.is_labelled()).map(|piece| piece.record.as_ref()));
        let were_learnt = Vec::from_iter(
            sentences.iter().map(|sentence| old.is_some_and(|old| old.may_have_learnt(&sentence.record))),
        );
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
        let bare = |text| {
            let labelled = sentences.iter().chain(dev_sentences.iter().flatten());
            data::in_pieces(
                self_training::sentences(text, labelled, &tokeniser, &members, seed, notes)?,
                most,
                &[],
            )
        };
        let bare = text.as_ref().map(bare).transpose()?.unwrap_or_default();

        let (tries_stacking, old_heads) =
            (matches!(coupling, Coupling::Auto | Coupling::Stacked), old.map_or(&[][..], |old| &old.heads));
        // The first pass is too good at sentences that it has learnt for a new second pass to learn from it.
        let is_mostly_learnt =
            2 * were_learnt.iter().filter(|is_learnt| **is_learnt).count() > were_learnt.len();
        let stacks_new_heads =
            tries_stacking && !settings.is_hasty && (coupling == Coupling::Stacked || !is_mostly_learnt);
        let may_stack = |&head: &usize| match old.filter(|_| head < old_heads.len()) {
            Some(old) => old.second_pass.iter().any(|component| component.heads == [head]),
            None => stacks_new_heads && !is_aux[head] && can_stack(&heads, head),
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
        for (Sentence { record, .. }, is_learnt) in sentences.into_iter().zip(were_learnt) {
            let words = words(&record)?;
            train.push(Example { is_learnt, ..Example::new(record, words, &heads, corpus, notes) });
        }
        for Sentence { record, .. } in bare {
            let words = words(&record)?;
            unlabelled.push(Example::unlabelled(record, words, &heads));
        }
        let examples_of = |(dev, sentences)| dev_examples(dev, sentences, &featuriser, &heads, notes);
        let mut dev_examples = dev.zip(dev_sentences).map(examples_of).transpose()?;
        let mut coverages = Coverage::stated(&settings.annotated, &heads, [Some(corpus), given_dev])?;
        let sets = [(corpus, &mut train)].into_iter().chain(dev.zip(dev_examples.as_mut()));
        for (coverage, (corpus, examples)) in coverages.iter_mut().zip(sets) {
            coverage.infer(old_heads, &records(examples), corpus, notes);
            examples.iter_mut().for_each(|example| coverage.widen(example, &heads));
        }
        let tune = recipe.as_ref().map(|recipe| recipe.pretrained.as_ref().map(|own| own.tune));
        let shares_weights = tune.is_some_and(|tune| tune != Some(Tune::Frozen));
        if let Some(old) = old {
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
        let is_apart = !shares_weights && coupling.of_crf() == tagloom_crf::Coupling::Independent;
        let selection = Selection {
            is_independent: independent_heads(&heads, |head| {
                is_apart && head >= old_heads.len() && !stacked.contains(&head)
            }),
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
        let mut members = first_pass.networks().into_iter().flat_map(|networks| &networks.members);
        monitor.check_trained(members.any(|network| network.epochs[0] == 0))?;
        if let Some(old) = old {
            report.held_out = HeldOut::going_on(report.held_out.take(), old.report.held_out.as_ref());
        }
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
            lengths,
            learnt,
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
            (data::sentences(self.corpus, tokeniser, classes, members, self.notes)?, &self.corpus.place);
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
        let featuriser = match old {
            Some(old) => old.featuriser.clone(),
            None => Featuriser {
                inputs: layers::resolve(&settings.inputs, self.corpus)?,
                ..Featuriser::default()
            },
        };
        Ok(Featuriser {
            gazetteer: featuriser.gazetteer.updated(&settings.gazetteer, self.options)?,
            ..featuriser
        })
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

/// For each head, whether it `stands_alone`, and so do the heads that a tie binds it to.
fn independent_heads(heads: &[Head], stands_alone: impl Fn(usize) -> bool) -> Vec<bool> {
    let of_head = |head: usize| match sentence_layers(heads)
        .find(|layer| layer.head == head || layer.witnesses.contains(&head))
    {
        Some(layer) => layer.witnesses.clone().chain([layer.head]).all(&stands_alone),
        None => stands_alone(head),
    };
    (0..heads.len()).map(of_head).collect()
}

/// The lengths of the records that a model's classes are learnt from, now or by the `old` one.
fn class_lengths<'a>(
    heads: &[Head],
    classes: &[Word],
    labelled: impl Iterator<Item = &'a Record>,
    old: Option<&Model>,
) -> Option<Lengths> {
    sentence_layers(heads).next()?;
    let with_class = labelled.filter(|record| classes.iter().any(|layer| record.label(layer).is_some()));
    let new = Lengths::of(with_class.map(|record| record.tokens.len()).collect());
    // A model of format 5 knows only their mean.
    let mean = |old: &Model| Lengths::of(vec![(old.report.tokens / old.report.sentences.max(1)).max(1)]);
    let earlier = old
        .filter(|old| sentence_layers(&old.heads).next().is_some())
        .and_then(|old| old.lengths.or_else(|| mean(old)));
    new.into_iter().chain(earlier).reduce(Lengths::max)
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
