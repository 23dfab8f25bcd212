//! What a model has learnt, with names, for reports.

use tagloom_corpus::{Corpus, Tokeniser};
use tagloom_crf::{Role, layer_pairs};

use super::{Head, Model};
use crate::sparse::strongest;

/// A table of numbers. Each pair is for the rows, then the columns.
#[derive(Debug, Clone)]
pub struct Matrix {
    /// What the rows and the columns stand for.
    pub titles: [String; 2],
    /// The name of each.
    pub labels: [Vec<String>; 2],
    /// Row by row; `-inf` is forbidden.
    pub values: Vec<f64>,
}

/// A label's features, the strongest first: a name, and what it adds to the score.
type Ranking = Vec<(String, f32)>;

/// The states of `head` with their names, a span type's four together.
fn named_states(head: &Head) -> Vec<(usize, String)> {
    let Some(spans) = head.spans() else {
        return head.labels.iter().map(ToString::to_string).enumerate().collect();
    };
    let roles = [(Role::Begin, 'B'), (Role::Inside, 'I'), (Role::End, 'E'), (Role::Single, 'S')];
    let of_type =
        |(kind, label)| roles.map(|(role, letter)| (spans.state(role, kind), format!("{letter}-{label}")));
    [(0, "O".into())].into_iter().chain(head.labels.iter().enumerate().flat_map(of_type)).collect()
}

fn matrix(titles: [&str; 2], heads: [&Head; 2], scores: &[f64]) -> Matrix {
    let [rows, columns] = heads.map(named_states);
    let values = rows
        .iter()
        .flat_map(|(row, _)| columns.iter().map(|(column, _)| scores[*row * columns.len() + *column]))
        .collect();
    let labels = [rows, columns].map(|states| states.into_iter().map(|(_, name)| name).collect());
    Matrix { titles: titles.map(String::from), labels, values }
}

impl Model {
    /// How it splits raw text.
    pub fn tokeniser(&self) -> &Tokeniser {
        &self.tokeniser
    }

    /// The matrix between each two heads, if its coupling has them.
    pub fn couplings(&self) -> Vec<Matrix> {
        let of_pair = |(scores, (j, k)): (&[f64], (usize, usize))| {
            let heads = [&self.heads[j], &self.heads[k]];
            matrix(heads.map(|head| head.name.as_str()), heads, scores)
        };
        self.first_pass.crf.coupling_matrices().zip(layer_pairs(self.heads.len())).map(of_pair).collect()
    }

    /// Each head's name and moves, in the pass that has the last word on it.
    pub fn transitions(&self) -> Vec<(String, Matrix)> {
        let of_head = |(index, head): (usize, &Head)| {
            let second = self.second_pass.iter().find(|component| component.heads == [index]);
            let own =
                second.map_or(&self.first_pass.crf.transitions()[index], |own| &own.crf.transitions()[0]);
            (head.name.to_string(), matrix(["from", "to"], [head; 2], &own.scores()[2 * head.states()..]))
        };
        self.heads.iter().enumerate().filter(|(_, head)| !head.is_of_sentence()).map(of_head).collect()
    }

    /// For each head, its name and those of its labels that have features to list. A model that keeps no list
    /// gets one from the features that `corpus` has.
    pub fn strongest_features(&self, corpus: Option<&Corpus>) -> Vec<(String, Vec<(String, Ranking)>)> {
        let mut ranked = self.report.strongest.clone();
        if let Some(corpus) = corpus.filter(|_| ranked.is_empty()) {
            let sentences = corpus.records.iter().flat_map(|record| record.sentence_records());
            let read: Vec<_> =
                sentences.filter_map(|own| Some((self.featuriser.words(&own).ok()?, own))).collect();
            let sentences = read.iter().map(|(features, sentence)| (sentence.as_ref(), features));
            ranked = strongest(&self.first_pass.weights, &self.heads, &self.featuriser, sentences);
        }
        let of_head = |(head, rankings): (&Head, Vec<Ranking>)| {
            let labels = head.labels.iter().map(ToString::to_string).zip(rankings);
            (head.name.to_string(), labels.filter(|(_, ranking)| !ranking.is_empty()).collect())
        };
        self.heads.iter().zip(ranked).map(of_head).collect()
    }
}
