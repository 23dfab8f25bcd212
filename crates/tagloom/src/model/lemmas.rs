//! What tagging does for a layer of lemmas, whose head predicts edit rules.

use tagloom_corpus::{Annotation, Record, Word, same_name};
use tagloom_crf::Allowed;

use super::Model;
use crate::labels::Lemmatiser;

impl Model {
    /// Its lemmatiser, if that is what the labels of `layer` belong to.
    pub(crate) fn lemmatiser_of(&self, layer: &str) -> Option<&Lemmatiser> {
        self.lemmatiser.as_ref().filter(|lemmatiser| same_name(&lemmatiser.layer, layer))
    }

    /// The states that each head may take in `sequence`: those that are `known`, and for a word whose lemma is not, the
    /// rules that fit it. If it `keeps_known` labels, the rules of the sequence's own lemmas are added to `known`.
    pub(super) fn possible_states(
        &self,
        sequence: &Record,
        known: &mut [Allowed],
        keeps_known: bool,
    ) -> Option<Vec<Allowed>> {
        let lemmatiser = self.lemmatiser.as_ref()?;
        let head = lemmatiser.head_among(&self.heads)?;
        let given = sequence.layer(&lemmatiser.layer).filter(|_| keeps_known);
        let mut possible = known.to_vec();
        (known[head], possible[head]) = Default::default();
        for (token, word) in sequence.tokens.iter().enumerate() {
            let state = given.and_then(|given| lemmatiser.state_of(word, given.tags[token].as_ref()?));
            known[head].push(state);
            possible[head].push(state.map_or_else(|| lemmatiser.choices(word), |state| vec![state]));
        }
        Some(possible)
    }

    /// Lets `write` give `record` its predictions, and turns the rules among them into lemmas. If it `keeps_known`
    /// labels, the record's own lemmas stay, whether or not a rule gives them.
    pub(super) fn write_lemmas(
        &self,
        record: &mut Record,
        keeps_known: bool,
        write: impl FnOnce(&mut Record),
    ) {
        let Some(lemmatiser) = &self.lemmatiser else { return write(record) };
        let take = |record: &mut Record| {
            let mut layers = record.layers.iter_mut();
            layers
                .find(|(name, _)| same_name(name, &lemmatiser.layer))
                .map(|(_, layer)| std::mem::take(layer))
        };
        let given = take(record).filter(|_| keeps_known).unwrap_or_default();
        write(record);
        let mut predicted = take(record).unwrap_or_default();
        lemmatiser.spell_out(&record.tokens, &mut predicted);
        keep_given(&mut predicted, given.tags);
        record.set_layer(&lemmatiser.layer, predicted);
    }
}

fn keep_given(predicted: &mut Annotation, given: Vec<Option<Word>>) {
    for (token, lemma) in given.into_iter().enumerate().filter_map(|(token, lemma)| Some((token, lemma?))) {
        predicted.n_best.iter_mut().for_each(|(lemmas, _)| lemmas[token].clone_from(&lemma));
        predicted.tags[token] = Some(lemma);
        predicted.confidence[token] = 1.0;
    }
    // Sequences that differed only where a lemma was given are now one.
    let mut merged: indexmap::IndexMap<Vec<Word>, f64> = indexmap::IndexMap::new();
    predicted
        .n_best
        .drain(..)
        .for_each(|(lemmas, probability)| *merged.entry(lemmas).or_default() += probability);
    merged.sort_by(|_, a, _, b| b.total_cmp(a));
    predicted.n_best.extend(merged);
}
