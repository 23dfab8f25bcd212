//! Gives each sentence layer the heads that hold its evidence, and its sentences what their classes teach those.

use std::collections::{BTreeMap, BTreeSet};

use tagloom_corpus::scheme::OUTSIDE;
use tagloom_corpus::{Corpus, Notes, Record, Word, classes_of_labels, list, quote};
use tagloom_crf::Allowed;

use super::classes::Wanted;
use super::data::{Example, Sentence};
use crate::Result;
use crate::model::{Head, MAX_TYPES, SentenceLayer, Witness, sentence_layers};
use crate::settings::Classifier;

/// A head for `layer` with a span type for each of `classes`.
fn named_after(classes: &BTreeSet<Word>, layer: &Word) -> Head {
    Head::new(layer, true, classes.clone())
}

/// Makes the heads of each tied layer witnesses, and adds a hidden one where evidence is wanted without a tie.
/// The `old` first heads are those of a model to go on from.
pub(super) fn bind(
    heads: &mut Vec<Head>,
    old: usize,
    wanted: &[Wanted],
    (corpus, sentences): (&Corpus, &[Sentence]),
    notes: &Notes,
) -> Result<()> {
    for Wanted { name, class, tied } in wanted.iter().filter(|own| own.class.classifier != Classifier::Last) {
        let Some(index) = heads.iter().position(|head| head.layer == name) else { continue };
        let is_attention = class.classifier == Classifier::Attention;
        let telling: BTreeSet<Word> =
            heads[index].labels.iter().filter(|own| class.neutral.as_ref() != Some(own)).cloned().collect();
        let refuse = |cause: String, fix: &str| Err(corpus.place.error(cause, fix).into());
        if (class.neutral.is_some() || is_attention) && telling.len() > MAX_TYPES {
            return refuse(
                format!("{} has more classes than the limit of {MAX_TYPES}", quote(name)),
                "check the file",
            );
        }
        let mut classes: BTreeMap<Word, Word> =
            telling.iter().map(|own| (own.clone(), own.clone())).collect();
        let Some(layer) = tied else {
            if class.neutral.is_some() || is_attention {
                if heads.get(index + 1).is_none_or(|next| next.layer != name) {
                    heads.insert(
                        index + 1,
                        Head { name: format!("{name} evidence").into(), ..named_after(&telling, name) },
                    );
                }
                telling.iter().for_each(|own| heads[index + 1].add_label(own));
                heads[index + 1].witness = Some(Witness { layer: name.clone(), classes });
            }
            continue;
        };

        if !heads.iter().any(|head| head.layer == layer) {
            heads.insert(index.max(old), named_after(&telling, layer));
        }
        let first = heads.iter().position(|head| head.layer == layer).unwrap_or(0);
        let mut own = first..first + heads.iter().filter(|head| head.layer == layer).count();
        let labels = heads[own.clone()].iter().flat_map(|head| &head.labels);
        let labels: BTreeSet<Word> =
            labels.filter(|label| heads[first].is_span || *label != OUTSIDE).cloned().collect();
        let records: Vec<&Record> = sentences.iter().map(|sentence| sentence.record.as_ref()).collect();
        classes.extend(classes_of_labels(&records, &corpus.schema, [name, layer], class.neutral.as_ref()));
        classes.extend(heads[first].witness.iter().flat_map(|old| old.classes.clone()));
        if let [only] = Vec::from_iter(&telling)[..] {
            classes.extend(labels.iter().map(|label| (label.clone(), only.clone())));
        }
        let spoken_for: BTreeSet<&Word> = labels.iter().filter_map(|label| classes.get(label)).collect();
        if spoken_for.len() < telling.len() || (telling.len() > 1 && labels.len() > telling.len()) {
            let cause = format!(
                "a tie needs two classes, or one token label for each class that is not neutral; {} has {}, and {} has {}",
                quote(name),
                list(&telling),
                quote(layer),
                list(&labels),
            );
            return refuse(
                cause,
                "leave --tie out: the layers are still learnt together, and --neutral gives evidence",
            );
        }
        if is_attention && (own.len() > 1 || labels.len() > telling.len()) {
            if first < old {
                let cause = format!(
                    "attention has one score for each class, so {} cannot get other labels",
                    quote(layer)
                );
                return refuse(cause, "train without --init");
            }
            let message = format!(
                "attention has one score for each class, so the labels of {} become {}",
                quote(layer),
                list(&telling)
            );
            notes.add(&corpus.place, &message);
            let (is_span, mut labels) = (heads[first].is_span, telling.clone());
            labels.extend((!is_span).then(|| OUTSIDE.into()));
            heads.splice(own, [Head::new(layer, is_span, labels)]);
            own = first..first + 1;
        }
        for head in &mut heads[own] {
            if head.outside().is_none() {
                let cause =
                    format!("every token has a tag in {}, so no sentence could be neutral", quote(layer));
                return refuse(cause, "tie a layer of spans, or one in which most tags are O");
            }
            head.witness = Some(Witness { layer: name.clone(), classes: classes.clone() });
        }
    }
    Ok(())
}

/// Lets the classes and the token labels of `examples` teach each other's heads.
pub(super) fn teach(heads: &[Head], examples: &mut [Example], notes: &Notes) {
    for layer in sentence_layers(heads).filter(|layer| layer.neutral().is_some()) {
        for example in examples.iter_mut() {
            if example.taught.is_empty() {
                example.taught.push(example.allowed.clone());
            }
            let (record, known) = (example.record.as_ref(), &mut example.taught[0]);
            // Attention's token loss is for labels that were given. Those of the neutral sentences alone would
            // only teach it to find nothing.
            match layer.imply(record, known, layer.classifier().is_crf()) {
                Err(cause) => {
                    notes.add(record.place(), &format!("{cause}; each layer learns its own labels"))
                }
                Ok(()) if layer.classifier().is_crf() => demand_evidence(&layer, heads, record, known),
                Ok(()) => {}
            }
        }
    }
}

/// A sentence that is not neutral has a label somewhere, and if none is given, only labels of its own class.
fn demand_evidence(layer: &SentenceLayer, heads: &[Head], record: &Record, known: &mut [Allowed]) {
    let (first, tokens) = (layer.witnesses.start, 0..record.tokens.len());
    let class = known[layer.head].at(0).first().map(|&class| class as usize);
    let class = class.filter(|&class| Some(class) != heads[layer.head].outside());
    let Some((class, outside)) = class.zip(heads[first].outside()) else { return };
    // The first head has the outermost spans, but with several groups of types the label could be in any.
    let is_one_group = heads[layer.witnesses.clone()].iter().all(|head| head.group == heads[first].group);
    if !is_one_group || tokens.clone().any(|token| !known[first].permits(token, outside)) {
        return;
    }
    let (states, mut allowed) = (layer.states_for(first, class), Allowed::default());
    for token in tokens.clone() {
        let own =
            [outside].into_iter().chain(states.clone()).filter(|&state| known[first].permits(token, state));
        let is_open = known[first].at(token).is_empty() && layer.telling().count() == 1;
        allowed.push(own.filter(|_| !is_open));
    }
    if tokens.into_iter().any(|token| allowed.at(token).len() != 1) {
        known[first] = allowed.must_leave(outside);
    }
}
