//! Adds to the targets what a sentence's class and the labels of its tokens imply of each other.

use tagloom_corpus::{Notes, Record};
use tagloom_crf::Allowed;

use crate::labels::{Head, SentenceLayer, sentence_layers};
use crate::train::data::{Example, Split, Targets};

/// Narrows the targets of `examples`, for each sentence layer that has a neutral class.
pub(super) fn apply(heads: &[Head], examples: &mut [Example], notes: &Notes) {
    let layers = Vec::from_iter(sentence_layers(heads).filter(|layer| layer.neutral().is_some()));
    for example in examples.iter_mut().filter(|_| !layers.is_empty()) {
        let mut targets = example.targets(Split::All).to_vec();
        layers.iter().for_each(|layer| narrow_targets(layer, &example.record, &mut targets, notes));
        example.targets = Targets::Shared(targets);
    }
}

/// Narrows a teacher's `targets` for `record` by the classes among them, as [`apply`] does by a record's own.
pub(crate) fn narrow_by_ties(heads: &[Head], record: &Record, targets: &mut [Allowed]) {
    for layer in sentence_layers(heads).filter(|layer| layer.neutral().is_some()) {
        let &[class] = targets[layer.head].at(0) else { continue };
        let mut classed = Record { tokens: record.tokens.clone(), ..Record::default() };
        classed.set_label(layer.name(), layer.classes()[class as usize].clone(), None);
        narrow_targets(&layer, &classed, targets, &Notes::default());
    }
}

/// `targets` are for all heads. If the class of `record` contradicts its token labels, they stay as they are.
fn narrow_targets(layer: &SentenceLayer, record: &Record, targets: &mut [Allowed], notes: &Notes) {
    // Only the CRF learns token labels that follow from a class. Attention's token loss could use just those of the
    // neutral sentences, which would teach it to find nothing.
    let fills_tokens = layer.classifier().is_crf();
    match layer.propagate_tie(record, targets, fills_tokens) {
        Err(cause) => notes.add(record.place(), &format!("{cause}; each layer learns its own labels")),
        Ok(()) if fills_tokens => demand_evidence(layer, record.tokens.len(), targets),
        Ok(()) => {}
    }
}

/// Demands that a sentence whose class is not neutral has evidence somewhere, and only for that class. This is
/// multiple-instance learning: the loss sums over all the places where the evidence might be.
fn demand_evidence(layer: &SentenceLayer, tokens: usize, targets: &mut [Allowed]) {
    let heads = layer.heads;
    let Some(class) = targets[layer.head].at(0).first().map(|&class| class as usize) else { return };
    if Some(class) == heads[layer.head].outside() {
        return;
    }
    // The first evidence head has the outermost spans, so it has a span if any head does. That is not so if the types
    // are in several groups, each with heads of its own.
    let head = layer.evidence_heads.start;
    let is_one_group =
        heads[layer.evidence_heads.clone()].iter().all(|other| other.group == heads[head].group);
    let Some(outside) = heads[head].outside() else { return };
    let known = &targets[head];
    let has_evidence = (0..tokens).any(|token| !known.permits(token, outside));
    if !is_one_group || has_evidence {
        return;
    }

    let states = Vec::from_iter([outside].into_iter().chain(layer.states_for(head, class)));
    let is_only_class = layer.non_neutral_classes().count() == 1;
    let mut allowed = Allowed::default();
    for token in 0..tokens {
        if is_only_class && known.at(token).is_empty() {
            // No state is evidence for another class, so the token stays unconstrained.
            allowed.push([]);
        } else {
            allowed.push(states.iter().copied().filter(|&state| known.permits(token, state)));
        }
    }
    // If every token can only be `O`, no path would meet the demand.
    if (0..tokens).any(|token| allowed.at(token).len() != 1) {
        targets[head] = allowed.must_leave(outside);
    }
}

#[cfg(test)]
mod tests {
    use tagloom_corpus::Schema;

    use super::*;
    use crate::labels::{ClassOptions, Evidence, HeadKind, by_layer, gold_states};
    use crate::settings::Classifier;
    use crate::train::sequences::fixtures::{allowed, head, tagged, with_class};

    const O: usize = 0;
    const NEG: usize = 1;
    const POS: usize = 2;

    /// The tag layer `cue`, tied to `label`. Each of `classes` has a tag of its name, and `none` is neutral.
    fn tied_heads(classes: &[&str], classifier: Classifier) -> [Head; 2] {
        let evidence = Evidence {
            layer: "label".into(),
            classes: classes.iter().map(|&class| (class.into(), class.into())).collect(),
        };
        let cue =
            Head { evidence: Some(evidence), ..head("cue", HeadKind::Tag, &[classes, &["O"]].concat()) };
        let kind = HeadKind::Class(ClassOptions { neutral: Some("none".into()), classifier });
        [cue, head("label", kind, &[classes, &["none"]].concat())]
    }

    /// The targets of `cue` for a sentence of this `class` with these `tags`.
    fn cue_targets(heads: &[Head], class: &str, tags: &str, notes: &Notes) -> Allowed {
        let record = with_class(tagged("cue", tags), "label", class);
        let gold =
            by_layer(heads).flat_map(|layer_heads| gold_states(&record, layer_heads, &Schema::default()).0);
        let mut targets = Vec::from_iter(gold);
        narrow_targets(&sentence_layers(heads).next().unwrap(), &record, &mut targets, notes);
        targets.remove(0)
    }

    #[test]
    fn a_class_demands_its_evidence_among_the_unknown_tokens_unless_some_is_given() {
        let heads = tied_heads(&["neg", "pos"], Classifier::Crf);
        for (class, tags, expected) in [
            ("pos", "_ _", allowed(&[&[O, POS], &[O, POS]]).must_leave(O)),
            ("neg", "O _", allowed(&[&[O], &[O, NEG]]).must_leave(O)),
            ("pos", "pos _", allowed(&[&[POS], &[]])),
            ("none", "_ _", allowed(&[&[O], &[O]])),
        ] {
            assert_eq!(cue_targets(&heads, class, tags, &Notes::default()), expected, "{class}: {tags}");
        }
    }

    #[test]
    fn with_one_class_unknown_tokens_stay_unconstrained() {
        let heads = tied_heads(&["neg"], Classifier::Crf);
        assert_eq!(cue_targets(&heads, "neg", "O _", &Notes::default()), allowed(&[&[O], &[]]).must_leave(O));
    }

    #[test]
    fn evidence_is_not_demanded_of_tokens_that_cannot_have_it() {
        let heads = tied_heads(&["neg", "pos"], Classifier::Crf);
        let known = allowed(&[&[O, NEG], &[O]]);
        let mut targets = [known.clone(), allowed(&[&[heads[1].label_index("pos").unwrap()]])];
        demand_evidence(&sentence_layers(&heads).next().unwrap(), 2, &mut targets);
        assert_eq!(targets[0], known);
    }

    #[test]
    fn a_contradiction_is_a_warning_and_keeps_the_gold() {
        let heads = tied_heads(&["neg", "pos"], Classifier::Crf);
        let notes = Notes::default();
        assert_eq!(cue_targets(&heads, "pos", "O O", &notes), allowed(&[&[O], &[O]]));
        assert_eq!(cue_targets(&heads, "none", "neg O", &notes), allowed(&[&[NEG], &[O]]));
        assert_eq!(notes.take().len(), 2);
    }

    #[test]
    fn attention_learns_no_token_label_from_a_class() {
        let heads = tied_heads(&["neg", "pos"], Classifier::Attention);
        for class in ["pos", "none"] {
            assert!(cue_targets(&heads, class, "_ _", &Notes::default()).is_unconstrained());
        }
    }
}
