//! What a sentence's class and the labels of its tokens imply of each other.

use tagloom_corpus::{Notes, Record};
use tagloom_crf::Allowed;

use crate::labels::{Head, SentenceLayer, sentence_layers};
use crate::train::data::{Example, Split, Targets};

/// Lets the classes and the token labels of `examples` teach each other's heads.
pub(super) fn apply(heads: &[Head], examples: &mut [Example], notes: &Notes) {
    for layer in sentence_layers(heads).filter(|layer| layer.neutral().is_some()) {
        for example in examples.iter_mut() {
            let mut targets = example.targets(Split::All).to_vec();
            let (record, known) = (example.record.as_ref(), &mut targets[..]);
            // Attention's token loss is for labels that were given. Those of the neutral sentences alone would
            // only teach it to find nothing.
            match layer.propagate_tie(record, known, layer.classifier().is_crf()) {
                Err(cause) => {
                    notes.add(record.place(), &format!("{cause}; each layer learns its own labels"))
                }
                Ok(()) if layer.classifier().is_crf() => demand_evidence(&layer, heads, record, known),
                Ok(()) => {}
            }
            example.targets = Targets::Shared(targets);
        }
    }
}

/// A sentence that is not neutral has a label somewhere, and if none is given, only labels of its own class.
fn demand_evidence(layer: &SentenceLayer, heads: &[Head], record: &Record, known: &mut [Allowed]) {
    let (first, tokens) = (layer.evidence_heads.start, 0..record.tokens.len());
    let class = known[layer.head].at(0).first().map(|&class| class as usize);
    let class = class.filter(|&class| Some(class) != heads[layer.head].outside());
    let Some((class, outside)) = class.zip(heads[first].outside()) else { return };
    // The first head has the outermost spans, but with several groups of types the label could be in any.
    let is_one_group =
        heads[layer.evidence_heads.clone()].iter().all(|head| head.group == heads[first].group);
    if !is_one_group || tokens.clone().any(|token| !known[first].permits(token, outside)) {
        return;
    }
    let (states, mut allowed) = (layer.states_for(first, class), Allowed::default());
    for token in tokens.clone() {
        let own =
            [outside].into_iter().chain(states.clone()).filter(|&state| known[first].permits(token, state));
        let is_open = known[first].at(token).is_empty() && layer.non_neutral_classes().count() == 1;
        allowed.push(own.filter(|_| !is_open));
    }
    if tokens.into_iter().any(|token| allowed.at(token).len() != 1) {
        known[first] = allowed.must_leave(outside);
    }
}
