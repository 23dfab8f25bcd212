//! Decides which sentence layers are learnt, what is neutral in them, and what they are tied to.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use tagloom_corpus::{Corpus, Word, clean, list, quote, same_name, spelling_among};

use crate::Result;
use crate::labels::{ClassOptions, Head, HeadKind, MAX_TAGS, MAX_TYPES, sentence_layers};
use crate::model::Model;
use crate::settings::{Classifier, Config};
use crate::train::job::Job;
use crate::train::sequences::Sequence;

/// A layer with more classes than this, and a class for every second record, holds identifiers.
const FEW_CLASSES: usize = 10;
/// A class is taken to be neutral if it agrees with the tied layer this often.
const LEAST_AGREEMENT: f64 = 0.9;

/// A sentence layer to learn.
pub(crate) struct ClassLayer {
    pub(crate) name: Word,
    pub(crate) class: ClassOptions,
    pub(crate) tied: Option<Word>,
}

fn given<'a>(pairs: &'a IndexMap<String, String>, layer: &str) -> Option<&'a String> {
    pairs.iter().find(|(name, _)| same_name(name, layer)).map(|(_, value)| value)
}

fn classes<'a>(corpus: &'a Corpus, layer: &str) -> BTreeSet<&'a Word> {
    corpus.records.iter().filter_map(|record| record.label(layer)).collect()
}

pub(crate) fn names(layers: &[ClassLayer]) -> Vec<Word> {
    layers.iter().map(|layer| layer.name.clone()).collect()
}

/// The sentence layers to learn. Those of the parent model come first.
pub(crate) fn choose_class_layers(job: &Job) -> Result<Vec<ClassLayer>> {
    let (settings, classifier, old, corpus, notes) =
        (&job.config, job.config.classifier, job.parent, job.corpus, job.notes);
    let mut wanted = old.map(|old| inherited(settings, old, corpus)).transpose()?.unwrap_or_default();
    let inherited = wanted.len();
    for name in settings.tie.keys().chain(settings.neutral.keys()) {
        if corpus.schema.sentence_layer(name).is_none()
            && !wanted.iter().any(|own| same_name(&own.name, name))
        {
            let fix = format!("its sentence layers are {}", list(&corpus.schema.sentence_layers));
            let cause = format!("{} is not a sentence layer of the training data", quote(name));
            return Err(corpus.place.error(cause, fix).into());
        }
    }
    // A model that was told its layers left the others out on purpose.
    let was_told =
        old.map(|old| old.report.settings.to_config()).transpose()?.is_some_and(|old| !old.layers.is_empty());
    for name in &corpus.schema.sentence_layers {
        let is_token_layer = corpus.schema.kind(name).is_some()
            || old.is_some_and(|old| {
                old.heads.iter().any(|head| same_name(&head.layer, name) && !head.is_of_sentence())
            });
        let listed = settings.layers.iter().chain(&settings.aux).filter(|_| !is_token_layer);
        let is_named =
            listed.chain(settings.tie.keys()).chain(settings.neutral.keys()).any(|own| same_name(own, name));
        if wanted.iter().any(|own| same_name(&own.name, name))
            || !(is_named || settings.layers.is_empty() && !was_told)
        {
            continue;
        }
        let has_evidence = given(&settings.neutral, name).is_some() || classifier == Classifier::Attention;
        let (count, most) = (classes(corpus, name).len(), if has_evidence { MAX_TYPES } else { MAX_TAGS });
        let labelled = corpus.records.iter().filter(|record| record.label(name).is_some()).count();
        let fault = match count {
            _ if is_token_layer => "has the name of a token layer".into(),
            1 => "has only one class".into(),
            _ if count > most => format!("has {count} classes, more than the limit of {most}"),
            _ if !is_named && count > FEW_CLASSES && 2 * count > labelled => {
                "has another value for most records".into()
            }
            _ => {
                wanted.push(ClassLayer::new(name, settings, classifier, corpus)?);
                continue;
            }
        };
        let fault = format!("the sentence layer {} {fault}", quote(name));
        if is_named {
            return Err(corpus
                .place
                .error(fault, "check the file, or choose other layers with --layers")
                .into());
        }
        notes.add(&corpus.place, &format!("{fault}, so it is not learnt"));
    }
    if let ([only], 0, true) = (&mut wanted[..], inherited, settings.has_sentence_preset()) {
        only.tie_as_the_paper_does(settings, corpus);
    }
    for (index, layer) in
        wanted.iter().enumerate().filter_map(|(index, own)| Some((index, own.tied.as_ref()?)))
    {
        if wanted[..index].iter().any(|other| other.tied.as_ref() == Some(layer)) {
            let cause = format!("{} is tied to two sentence layers", quote(layer));
            return Err(corpus.place.error(cause, "tie it to one of them").into());
        }
    }
    if wanted.is_empty() && !classifier.is_crf() {
        notes.add(&corpus.place, "there is no sentence layer to learn, so the classifier is not used");
    }
    Ok(wanted)
}

fn inherited(settings: &Config, old: &Model, corpus: &Corpus) -> Result<Vec<ClassLayer>> {
    let mut wanted = Vec::new();
    for layer in sentence_layers(&old.heads) {
        for (key, pairs, own) in
            [("tie", &settings.tie, layer.tied_layer()), ("neutral", &settings.neutral, layer.neutral())]
        {
            let is_kept = |name: &String| own.is_some_and(|own| same_name(own, &clean(name)));
            if !given(pairs, layer.name()).is_none_or(is_kept) && layer.classifier() != Classifier::Last {
                let cause = format!("the model's `{key}` for {} cannot change", quote(layer.name()));
                return Err(corpus
                    .place
                    .error(cause, "leave that setting out, or train without --init")
                    .into());
            }
        }
        let class = ClassOptions { neutral: layer.neutral().cloned(), classifier: layer.classifier() };
        wanted.push(ClassLayer { name: layer.name().clone(), class, tied: layer.tied_layer().cloned() });
    }
    Ok(wanted)
}

impl ClassLayer {
    fn new(name: &Word, settings: &Config, classifier: Classifier, corpus: &Corpus) -> Result<Self> {
        let (classes, layers) = (classes(corpus, name), || corpus.schema.layers().map(|(name, _)| name));
        let neutral = given(&settings.neutral, name).map(|class| {
            spelling_among(classes.iter().copied(), class).cloned().ok_or_else(|| {
                let cause = format!("no sentence has the class {} in {}", quote(class), quote(name));
                corpus.place.error(cause, format!("its classes are {}", list(&classes)))
            })
        });
        // Where there is no token layer that could have been meant, the tied one is yet to be labelled.
        let tied = given(&settings.tie, name).map(|layer| {
            let is_new = layers().next().is_none() && corpus.schema.sentence_layer(layer).is_none();
            let found = layers().find(|own| same_name(own, layer)).cloned().or(is_new.then(|| clean(layer)));
            found.ok_or_else(|| {
                let cause = format!("{} is not a token layer of the training data", quote(layer));
                corpus.place.error(cause, format!("its token layers are {}", list(layers())))
            })
        });
        let (mut neutral, tied) = (neutral.transpose()?, tied.transpose()?);
        if let Some(layer) = tied.as_ref().filter(|_| neutral.is_none()) {
            let cause = format!(
                "it is not clear which class of {} is neutral, and has no label in {}",
                quote(name),
                quote(layer)
            );
            let fix = format!("name it with --neutral; the classes are {}", list(&classes));
            neutral = Some(
                class_without_labels(corpus, name, layer).ok_or_else(|| corpus.place.error(cause, fix))?,
            );
        }
        Ok(Self { name: name.clone(), class: ClassOptions { neutral, classifier }, tied })
    }

    /// In Rei and Søgaard's data the one token layer holds the labels of the attention.
    fn tie_as_the_paper_does(&mut self, settings: &Config, corpus: &Corpus) {
        let is_learnt = |name: &&Word| {
            (settings.layers.is_empty() || settings.layers.iter().any(|own| same_name(own, name)))
                && !settings.inputs.iter().chain(&settings.aux).any(|own| same_name(own, name))
        };
        let layers = Vec::from_iter(corpus.schema.layers().map(|(name, _)| name).filter(is_learnt));
        if let ([layer], None) = (&layers[..], &self.tied)
            && let Some(neutral) = class_without_labels(corpus, &self.name, layer)
            && self.class.neutral.as_ref().is_none_or(|own| *own == neutral)
        {
            (self.class.neutral, self.tied) = (Some(neutral), Some((*layer).clone()));
        }
    }

    /// The head of its classes. A sample may lack some, but a neutral class needs all those that it is set against.
    pub(crate) fn head(&self, corpus: &Corpus, sentences: &[Sequence]) -> Head {
        let mut found: BTreeSet<&Word> =
            sentences.iter().filter_map(|own| own.record.label(&self.name)).collect();
        if self.class.neutral.is_some() || found.is_empty() {
            found = classes(corpus, &self.name);
        }
        Head::new(&self.name, HeadKind::Class(self.class.clone()), found.into_iter().cloned().collect())
    }
}

/// The class of the sentences that have no label in the token layer, if there clearly is one.
fn class_without_labels(corpus: &Corpus, name: &str, layer: &str) -> Option<Word> {
    let pairs =
        corpus.records.iter().filter_map(|record| Some((record.label(name)?, record.has_labels_in(layer)?)));
    let mut counts: BTreeMap<&Word, [usize; 2]> = BTreeMap::new();
    pairs.for_each(|(class, has_labels)| counts.entry(class).or_default()[usize::from(has_labels)] += 1);
    let (class, [without, with]) = counts.iter().max_by_key(|(_, [without, _])| *without)?;
    let all_without: usize = counts.values().map(|[without, _]| without).sum();
    let is_clear = *without > 0 && *without as f64 >= LEAST_AGREEMENT * (all_without + with) as f64;
    is_clear.then(|| (*class).clone())
}
