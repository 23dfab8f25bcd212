//! Gives each sentence layer the heads that hold its evidence.

use std::collections::{BTreeMap, BTreeSet};

use tagloom_corpus::scheme::OUTSIDE;
use tagloom_corpus::{Corpus, Notes, Record, Word, classes_of_labels, list, quote};

use super::class_layers::ClassLayer;
use crate::Result;
use crate::labels::{Evidence, Head, HeadKind, MAX_TYPES};
use crate::settings::Classifier;
use crate::train::sequences::Sequence;

/// A head for `layer` with a span type for each of `classes`.
fn named_after(classes: &BTreeSet<Word>, layer: &Word) -> Head {
    Head::new(layer, HeadKind::Span, classes.clone())
}

/// Makes the heads of each tied layer witnesses, and adds a hidden one where evidence is wanted without a tie.
/// The `old` first heads are those of a model to go on from.
pub(super) fn bind(
    heads: &mut Vec<Head>,
    old: usize,
    wanted: &[ClassLayer],
    (corpus, sentences): (&Corpus, &[Sequence]),
    notes: &Notes,
) -> Result<()> {
    for ClassLayer { name, class, tied } in
        wanted.iter().filter(|own| own.class.classifier != Classifier::Last)
    {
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
                heads[index + 1].evidence = Some(Evidence { layer: name.clone(), classes });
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
            labels.filter(|label| heads[first].is_span() || *label != OUTSIDE).cloned().collect();
        let records: Vec<&Record> = sentences.iter().map(|sentence| sentence.record.as_ref()).collect();
        classes.extend(classes_of_labels(&records, &corpus.schema, [name, layer], class.neutral.as_ref()));
        classes.extend(heads[first].evidence.iter().flat_map(|old| old.classes.clone()));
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
            let (is_span, mut labels) = (heads[first].is_span(), telling.clone());
            labels.extend((!is_span).then(|| OUTSIDE.into()));
            heads.splice(own, [Head::new(layer, heads[first].kind.clone(), labels)]);
            own = first..first + 1;
        }
        for head in &mut heads[own] {
            if head.outside().is_none() {
                let cause =
                    format!("every token has a tag in {}, so no sentence could be neutral", quote(layer));
                return refuse(cause, "tie a layer of spans, or one in which most tags are O");
            }
            head.evidence = Some(Evidence { layer: name.clone(), classes: classes.clone() });
        }
    }
    Ok(())
}
