//! All the examples of a training.

use std::path::Path;

use tagloom_corpus::{Corpus, Notes, Place, Record, Word, read_phrases};

use super::coverage::Coverage;
use super::dev::dev_examples;
use super::example::{Example, records, size_of};
use super::joined::joined_examples;
use super::neighbours::withheld_from;
use super::plan::TrainingPlan;
use super::silver::Sources;
use crate::Result;
use crate::encoders::sparse::{Features, Featuriser, Gazetteer, UserFeature};
use crate::labels::{Head, RecordLengths};
use crate::model::{CorpusSize, SeenSentences};
use crate::train::job::Job;
use crate::train::schema;
use crate::train::sequences::{Sequence, SequenceSets};

pub(crate) struct Dataset<'a> {
    /// Its vocabulary has the features of all training and unlabelled examples.
    pub(crate) featuriser: Featuriser,
    pub(crate) train: Vec<Example<'a>>,
    /// Pairs of those, for sparse weights that learn sets of classes.
    pub(crate) joined: Vec<Example<'a>>,
    /// The span types that the training data was annotated for.
    pub(crate) coverage: Coverage,
    pub(crate) dev: Option<DevSet<'a>>,
    /// The text that teachers label: that of the sources, and any that has no labels at all.
    pub(crate) unlabelled: Vec<Example<'a>>,
    pub(crate) sources: Sources,
    /// That of the text of the sources, beyond the gold's. `None` without any sources.
    pub(crate) silver_size: Option<CorpusSize>,
    /// `None` unless the settings name unlabelled text.
    pub(crate) unlabelled_size: Option<CorpusSize>,
    pub(crate) plan: TrainingPlan,
    /// See [`SequenceSets`].
    pub(crate) seen: SeenSentences,
    pub(crate) class_lengths: Option<RecordLengths>,
}

pub(crate) struct DevSet<'a> {
    pub(crate) corpus: &'a Corpus,
    pub(crate) examples: Vec<Example<'a>>,
    pub(crate) coverage: Coverage,
}

/// The parent model's featuriser, or one with an empty vocabulary, with the gazetteers that the settings name.
pub(crate) fn new_featuriser(
    job: &Job,
    heads: &[Head],
    labelled: &[Sequence],
    silver: &[Sequence],
) -> Result<Featuriser> {
    let of_all = || labelled.iter().chain(silver).map(|sequence| sequence.record.as_ref());
    let mut featuriser = match job.parent {
        Some(parent) => parent.featuriser.clone(),
        None => {
            let measure =
                |(index, name): (usize, &String)| UserFeature::measure(&Word::from(name), index, of_all());
            Featuriser {
                inputs: schema::resolve_token_layers(&job.config.inputs, job.corpus)?,
                user_features: job.config.features.iter().enumerate().map(measure).collect(),
                ..Featuriser::default()
            }
        }
    };
    let lists = job.config.gazetteer.iter().map(|path| read_gazetteer(path, job, heads, of_all()));
    let mut lists = lists.collect::<Result<Vec<_>>>()?;
    // All that there is to say of rules was said when they labelled the text.
    for path in &job.rules {
        lists.push(Gazetteer::of_phrases(read_phrases(path, &[], job.options, &Notes::default())?));
    }
    featuriser.gazetteer = featuriser.gazetteer.updated(&lists);
    featuriser.has_class_heads = heads.iter().any(Head::is_class);
    Ok(featuriser)
}

/// Warns if no phrase occurs in the training `sequences`, since then nothing is learnt of the list.
fn read_gazetteer<'a>(
    path: &Path,
    job: &Job,
    heads: &[Head],
    mut sequences: impl Iterator<Item = &'a Record>,
) -> Result<Gazetteer> {
    let labels = Vec::from_iter(heads.iter().flat_map(|head| &head.labels).cloned());
    let list = Gazetteer::of_phrases(read_phrases(path, &labels, job.options, job.notes)?);
    if !sequences.any(|sequence| list.occurs_in(&sequence.tokens)) {
        let message = "no phrase of this gazetteer occurs in the training text, so nothing is learnt from it; \
                       check that each row has a phrase and then its label";
        job.notes.add(&Place::file(path.display()), message);
    }
    Ok(list)
}

impl<'a> Dataset<'a> {
    pub(crate) fn new(
        job: &Job,
        heads: &[Head],
        mut featuriser: Featuriser,
        sets: SequenceSets<'a>,
    ) -> Result<Self> {
        let is_seen =
            |sequence: &Sequence| job.parent.is_some_and(|parent| parent.may_have_seen(&sequence.record));
        let seen_by_parent = Vec::from_iter(sets.train.iter().map(is_seen));
        let plan =
            TrainingPlan::new(job, heads, &sets, seen_by_parent.iter().filter(|&&is_seen| is_seen).count());

        // Features are numbered as they first appear, so the order of these loops is part of the model.
        let sources = Sources::new(job, heads);
        let mut example =
            |sequence: Sequence<'a>, has_labels: bool, hides_gazetteer: bool| -> Result<Example<'a>> {
                let Sequence { record, start, versions, .. } = sequence;
                let features = match plan.needs_features {
                    true => featuriser
                        .hiding_gazetteer(hides_gazetteer, |featuriser| featuriser.learn_features(&record))?,
                    false => Features::blank(record.tokens.len()),
                };
                let example = match has_labels {
                    true => Example::labelled(record, features, heads, &job.corpus.schema, job.notes),
                    false => Example::unlabelled(record, features, heads),
                };
                Ok(Example { start, testimonies: sources.testimonies(&versions), hides_gazetteer, ..example })
            };
        let withheld = withheld_from(&sets.train, plan.cv_folds(), &sets.silver);
        let mut train = Vec::new();
        for (index, (sequence, is_seen_by_parent)) in sets.train.into_iter().zip(seen_by_parent).enumerate() {
            let example = example(sequence, true, job.is_silver && hides_gazetteer(index))?;
            train.push(Example { is_seen_by_parent, ..example });
        }
        let mut unlabelled = Vec::new();
        for (index, (sequence, withheld_from)) in sets.silver.into_iter().zip(withheld).enumerate() {
            unlabelled.push(Example {
                is_silver: true,
                withheld_from,
                ..example(sequence, true, hides_gazetteer(index))?
            });
        }
        let silver = unlabelled.len();
        let has_text = sets.unlabelled.is_some();
        for sequence in sets.unlabelled.into_iter().flatten() {
            unlabelled.push(example(sequence, false, false)?);
        }
        let mut dev = None;
        if let Some((corpus, sequences)) = sets.dev {
            dev = Some((corpus, dev_examples(corpus, sequences, &featuriser, heads, job.notes)?));
        }

        let [of_train, of_dev] = Coverage::stated(job, heads)?;
        let coverage = open_unannotated_types(job, heads, job.corpus, &mut train, of_train);
        // Those of the silver examples that are copies of gold ones have its labels.
        unlabelled[..silver].iter_mut().for_each(|example| coverage.widen(example, heads));
        let dev = dev.map(|(corpus, mut examples)| {
            let coverage = open_unannotated_types(job, heads, corpus, &mut examples, of_dev);
            DevSet { corpus, examples, coverage }
        });
        Ok(Self {
            featuriser,
            joined: joined_examples(&train, plan.cv_folds(), heads, job.config.seed),
            train,
            coverage,
            dev,
            unlabelled_size: has_text.then(|| size_of(&unlabelled[silver..])),
            silver_size: (!job.sources.is_empty()).then(|| size_of(&unlabelled[..silver])),
            unlabelled,
            sources,
            plan,
            seen: sets.seen,
            class_lengths: sets.class_lengths,
        })
    }

    /// Whether some training example was not annotated for all the types of `head`.
    pub(crate) fn has_open_types(&self, head: &Head) -> bool {
        let is_open = |example: &Example| {
            head.labels.iter().any(|label| self.coverage.is_open(&example.record, &head.layer, label))
        };
        self.train.iter().any(is_open)
    }

    pub(crate) fn dev_examples(&self) -> &[Example<'a>] {
        self.dev.as_ref().map_or(&[], |dev| &dev.examples)
    }
}

/// Labels that rules gave follow from the rules' own list, so a model that always saw its matches would learn nothing
/// but to copy them. Every other silver sentence is therefore learnt without the gazetteer.
fn hides_gazetteer(index: usize) -> bool {
    index % 2 == 1
}

/// Completes the `coverage` that was stated for `corpus`, and lets each `O` of its `examples` stand for the types that it
/// was not annotated for.
fn open_unannotated_types(
    job: &Job,
    heads: &[Head],
    corpus: &Corpus,
    examples: &mut [Example],
    mut coverage: Coverage,
) -> Coverage {
    coverage.infer(job.parent_heads(), &records(examples), corpus, job.notes);
    examples.iter_mut().for_each(|example| coverage.widen(example, heads));
    coverage
}
