//! Decides which layers are learnt, and by which heads.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use tagloom_corpus::{Corpus, Format, LayerKind, Record, Word, limits, list, quote, same_name};

use super::class_layers::ClassLayer;
use super::ties;
use crate::labels::{Head, HeadKind, MAX_TAGS, MAX_TYPES, by_layer, nesting};
use crate::settings::Classifier;
use crate::train::job::Job;
use crate::train::sequences::Sequence;
use crate::{Error, Result};

/// Fails if `options` ask for a layer in which `corpus` has no label, since a misspelt name would lose that layer in
/// silence. The keys that a `parent` model was read with need not be there again.
pub(crate) fn check_reading_options(job: &Job) -> Result<()> {
    let (options, corpus, parent) = (job.options, job.corpus, job.parent.or(job.teacher));
    options.check_annotator([corpus].into_iter().chain(job.dev))?;
    let keys =
        options.misc.iter().filter(|key| parent.is_none_or(|parent| !parent.report.misc.contains(key)));
    let mut asked =
        keys.map(|key| ("misc", key)).chain(options.label_names.keys().map(|name| ("label-names", name)));
    let has = |record: &Record, name: &str| {
        record.layers.iter().any(|(own, layer)| same_name(own, name) && !layer.is_unknown())
            || record.labels.keys().any(|own| same_name(own, name))
    };
    match asked.find(|(_, name)| !corpus.records.iter().any(|record| has(record, name))) {
        Some((flag, name)) => {
            let cause = format!("--{flag} names {}, in which the training data has no label", quote(name));
            Err(corpus.place.error(cause, format!("check its spelling, or leave --{flag} out")).into())
        }
        None => Ok(()),
    }
}

/// The corpus's own spelling of each of `names`, without repeats.
pub(crate) fn resolve(names: &[String], corpus: &Corpus) -> Result<Vec<Word>> {
    let layers = || corpus.schema.layers().map(|(name, _)| name);
    let mut resolved = Vec::new();
    for name in names {
        let cause = if corpus.schema.sentence_layer(name).is_some() {
            "labels whole sentences, so it cannot be an input"
        } else {
            "is not a layer of the training data"
        };
        let missing = || {
            corpus.place.error(
                format!("{} {cause}", quote(name)),
                format!(
                    "its layers are {}; name columns with a header row or --columns",
                    list(layers().chain(&corpus.schema.sentence_layers))
                ),
            )
        };
        let layer = layers().find(|layer| same_name(layer, name)).ok_or_else(missing)?;
        if !resolved.contains(layer) {
            resolved.push(layer.clone());
        }
    }
    Ok(resolved)
}

/// Those of the `old` model come first.
pub(crate) fn plan_heads(job: &Job, classes: &[ClassLayer], sentences: &[Sequence]) -> Result<Vec<Head>> {
    let (settings, old, corpus, notes) = (&job.config, job.parent, job.corpus, job.notes);
    let mut inputs = resolve(&settings.inputs, corpus)?;
    inputs.extend(settings.features.iter().map(Word::from));
    let refuse = |cause: String, fix: &str| Err(corpus.place.error(cause, fix).into());
    // A group's name stands for the layer that its types are in, which is learnt whole.
    let is_group = |name: &&String| settings.group.contains_key(*name) && corpus.schema.kind(name).is_none();
    let is_old = |name: &str| old.is_some_and(|old| old.layers().any(|layer| same_name(layer, name)));
    let class = |name: &str| classes.iter().find(|own| same_name(&own.name, name));
    let tie = |name: &Word| classes.iter().find(|own| own.tied.as_ref() == Some(name));
    let mut named = Vec::new();
    let listed =
        settings.layers.iter().chain(&settings.aux).filter(|name| !is_group(name)).map(String::as_str);
    let implied = classes.iter().flat_map(|own| own.tied.iter().chain([&own.name]));
    for name in listed.chain(implied.clone().map(Word::as_str)).filter(|name| !is_old(name)) {
        let layer = match implied.clone().find(|own| same_name(own, name)) {
            Some(own) => own.clone(),
            None => resolve(&[name.into()], corpus)?.remove(0),
        };
        named.extend((!named.contains(&layer)).then_some(layer));
    }
    if let Some(both) = named.iter().find(|layer| inputs.contains(layer)) {
        return refuse(
            format!("{} is both an input and a layer to learn", quote(both)),
            "name it in only one of --inputs, --layers and --aux",
        );
    }
    // A column that the old model's training had, and did not learn, was left out on purpose.
    let is_new = |name: &Word| {
        !is_old(name) && (named.contains(name) || old.is_none_or(|old| !old.columns.contains(name)))
    };
    let all = || {
        let layers = corpus.schema.layers().map(|(name, _)| name.clone());
        layers.filter(|name| !inputs.contains(name) && is_new(name))
    };
    let takes_all = settings.layers.is_empty() || settings.layers.iter().any(|name| is_group(&name));
    let mut heads = Vec::new();
    for own in old.iter().flat_map(|old| by_layer(&old.heads)) {
        heads.extend(extended(own, class(&own[0].layer), corpus, sentences)?);
    }
    let inherited = heads.len();
    let layers: IndexSet<Word> = all().filter(|_| takes_all).chain(named.iter().cloned()).collect();
    for layer in layers {
        if let Some(class) = class(&layer) {
            heads.push(class.head(corpus, sentences));
            continue;
        }
        if tie(&layer).is_some_and(|own| own.class.classifier == Classifier::Last) {
            notes.add(
                &corpus.place,
                &format!("the last classifier scores no token, so {} is not learnt", quote(&layer)),
            );
            continue;
        }
        // A tied layer without any label is named after the classes.
        if tie(&layer).is_some()
            && !sentences.iter().any(|own| own.record.has_labels_in(&layer) == Some(true))
        {
            continue;
        }
        let own = heads_of(&layer, &settings.group, corpus, sentences);
        let (labels, most) = (
            own.iter().map(|head| head.labels.len()).max().unwrap_or(0),
            if corpus.schema.is_span(&layer) { MAX_TYPES } else { MAX_TAGS },
        );
        let fault = match labels {
            0 => format!("{} has no labels in the training sentences", quote(&layer)),
            _ if labels > most => {
                format!("{} has {labels} labels, more than the limit of {most}", quote(&layer))
            }
            _ if same_name(&layer, "lemma") && !named.contains(&layer) => {
                "`lemma` holds words, not labels".into()
            }
            _ => {
                heads.extend(own);
                continue;
            }
        };
        if named.contains(&layer) || (labels > most && all().count() == 1) {
            return refuse(fault, "check the columns, or choose other layers with --layers");
        }
        if labels > 0 || corpus.format != Format::Conllu {
            notes.add(&corpus.place, &format!("{fault}, so it is not learnt"));
        }
    }
    ties::bind(&mut heads, inherited, classes, (corpus, sentences), notes)?;
    for head in heads.iter_mut().filter(|head| !head.is_span() && !head.is_class()) {
        head.background = head.background.take().or_else(|| background(head, sentences));
    }
    let is_labelled = |head: &Head| {
        sentences.iter().map(|sentence| &sentence.record).any(|record| {
            record.layer(&head.layer).is_some_and(|own| !own.is_unknown())
                || (head.is_class() && record.label(&head.layer).is_some())
        })
    };
    if heads.is_empty() || (old.is_some() && !heads.iter().any(is_labelled)) {
        let cause = format!(
            "there are no token labels or classes to learn in this file, which was read as {}",
            corpus.format.name()
        );
        return refuse(
            cause,
            "train on labelled tokens, spans or texts; if the format was guessed wrongly, name it with --from",
        );
    }
    if heads.len() > limits::LAYERS {
        return refuse(
            format!("the layers need more heads than the limit of {}", limits::LAYERS),
            "choose fewer with --layers",
        );
    }
    for (group, label) in
        settings.group.iter().flat_map(|(group, labels)| labels.iter().map(move |label| (group, label)))
    {
        if !heads.iter().any(|head| head.is_span() && head.label_index(label).is_some()) {
            let types = heads
                .iter()
                .filter(|head| head.is_span())
                .flat_map(|head| &head.labels)
                .collect::<BTreeSet<_>>();
            return refuse(
                format!("the group {} names {}, which no training span has", quote(group), quote(label)),
                &format!("the span types are {}", list(types)),
            );
        }
    }
    if heads.iter().all(|head| job.is_aux(head)) {
        return Err(Error::new(
            "every layer is auxiliary, so there is none to help",
            "leave at least one layer out of --aux",
        ));
    }
    Ok(heads)
}

/// The tag of `head` that stands for nothing to find: `O`, or else one that nearly all tokens have, such as `correct`.
fn background(head: &Head, sentences: &[Sequence]) -> Option<Word> {
    const FEWEST_TOKENS: usize = 200;
    const NEARLY_ALL: f64 = 0.75;
    let mut counts = vec![0_usize; head.labels.len()];
    for layer in sentences.iter().filter_map(|sentence| sentence.record.layer(&head.layer)) {
        layer.tags.iter().flatten().filter_map(|tag| head.label_index(tag)).for_each(|tag| counts[tag] += 1);
    }
    let total: usize = counts.iter().sum();
    let commonest =
        counts.iter().position(|&count| total >= FEWEST_TOKENS && count as f64 >= NEARLY_ALL * total as f64);
    head.outside().or(commonest).map(|tag| head.labels[tag].clone())
}

/// The `old` heads of one layer, of which the first also has the labels that are new in `sentences`.
fn extended(
    old: &[Head],
    class: Option<&ClassLayer>,
    corpus: &Corpus,
    sentences: &[Sequence],
) -> Result<Vec<Head>> {
    let (mut heads, layer, is_span) = (old.to_vec(), &old[0].layer, &old[0].is_span());
    heads.iter_mut().for_each(|head| head.keeps_sure_spans = true);
    let found = match class {
        Some(class) => vec![class.head(corpus, sentences)],
        None => heads_of(layer, &IndexMap::new(), corpus, sentences),
    };
    let is_known = |head: &Head, label: &Word| {
        head.label_index(label).is_some()
            || head.evidence.as_ref().is_some_and(|own| own.classes.contains_key(label))
    };
    let labels = found.iter().flat_map(|head| &head.labels).filter(|label| !(*is_span && *label == "O"));
    let (labels, most) = (labels.collect::<BTreeSet<_>>(), if *is_span { MAX_TYPES } else { MAX_TAGS });
    if !labels.is_empty() && found[0].is_span() != *is_span {
        let [old, new] = if *is_span { ["spans", "plain tags"] } else { ["plain tags", "spans"] };
        let cause = format!("{} has {new} here, and {old} in the model to go on from", quote(layer));
        return Err(corpus.place.error(cause, "check the columns, or give this layer another name").into());
    }
    for label in labels.into_iter().filter(|label| !old.iter().any(|head| is_known(head, label))) {
        if class.is_some_and(|own| !own.class.classifier.is_crf()) {
            let cause = format!("only the crf classifier can get a new class, such as {}", quote(label));
            return Err(corpus.place.error(cause, "train without --init").into());
        }
        heads[0].add_label(label);
        if heads[0].labels.len() > most {
            let cause = format!("{} would have more labels than the limit of {most}", quote(layer));
            return Err(corpus.place.error(cause, "check the columns").into());
        }
    }
    Ok(heads)
}

fn heads_of(
    layer: &Word,
    groups: &IndexMap<String, Vec<String>>,
    corpus: &Corpus,
    sentences: &[Sequence],
) -> Vec<Head> {
    let annotations =
        sentences.iter().filter_map(|sentence| Some((&sentence.record, sentence.record.layer(layer)?)));
    if corpus.schema.kind(layer) == Some(LayerKind::Tag) {
        let tags: BTreeSet<&Word> =
            annotations.flat_map(|(_, annotation)| annotation.tags.iter().flatten()).collect();
        return vec![Head::new(layer, HeadKind::Tag, tags.into_iter().cloned().collect())];
    }
    let spans: Vec<_> = annotations.clone().map(|(record, annotation)| record.spans(annotation)).collect();
    let types: BTreeSet<&Word> =
        spans.iter().flat_map(|spans| spans.iter()).map(|span| &span.label).collect();
    if types.len() > MAX_TYPES {
        return vec![Head::new(layer, HeadKind::Span, types.into_iter().cloned().collect())];
    }
    // A small sample may miss every span of a rare layer. The model still has the layer, and finds none.
    if types.is_empty() && annotations.clone().any(|(_, annotation)| !annotation.is_unknown()) {
        let unsampled = corpus
            .records
            .iter()
            .find_map(|record| Some(record.spans(record.layer(layer)?).first()?.label.clone()));
        return vec![Head::new(layer, HeadKind::Span, unsampled.into_iter().collect())];
    }
    nesting::plan(layer, &spans, groups)
}
