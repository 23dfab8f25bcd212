//! What a model has learnt, with names, for reports.

use tagloom_crf::{Role, layer_pairs};

use super::Model;
use crate::labels::Head;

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
type NamedFeatures = Vec<(String, f32)>;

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

fn matrix(titles: [&str; 2], heads: [&Head; 2], weights: &[f64]) -> Matrix {
    let [rows, columns] = heads.map(named_states);
    let values = rows
        .iter()
        .flat_map(|(row, _)| columns.iter().map(|(column, _)| weights[*row * columns.len() + *column]))
        .collect();
    let labels = [rows, columns].map(|states| states.into_iter().map(|(_, name)| name).collect());
    Matrix { titles: titles.map(String::from), labels, values }
}

impl Model {
    /// The coupling matrix between each two heads, if its coupling has them.
    pub fn coupling_matrices(&self) -> Vec<Matrix> {
        let of_pair = |(weights, (first, second)): (&[f64], (usize, usize))| {
            let heads = [&self.heads[first], &self.heads[second]];
            matrix(heads.map(|head| head.name.as_str()), heads, weights)
        };
        let pairs = self.first_stage.crf.coupling_matrices().zip(layer_pairs(self.heads.len()));
        let is_shown = |head: usize| self.lemmatiser_of(&self.heads[head].layer).is_none();
        pairs.filter(|(_, (first, second))| is_shown(*first) && is_shown(*second)).map(of_pair).collect()
    }

    /// The name and the transitions of each head of a token layer, in the last stage that predicts it.
    pub fn transitions(&self) -> Vec<(String, Matrix)> {
        let of_head = |(index, head): (usize, &Head)| {
            let transitions = match self.stacked_stage(index) {
                Some(stage) => &stage.crf.transitions()[0],
                None => &self.first_stage.crf.transitions()[index],
            };
            // The first two rows are the scores of starting and of ending in each state.
            let between_states = &transitions.scores()[2 * head.states()..];
            (head.name.to_string(), matrix(["from", "to"], [head; 2], between_states))
        };
        self.heads
            .iter()
            .enumerate()
            .filter(|(_, head)| {
                !head.belongs_to_sentence_layer() && self.lemmatiser_of(&head.layer).is_none()
            })
            .map(of_head)
            .collect()
    }

    /// For each head, its name and those of its labels that have features to list.
    pub fn strongest_features(&self) -> Vec<(String, Vec<(String, NamedFeatures)>)> {
        let of_head = |(head, by_label): (&Head, &Vec<NamedFeatures>)| {
            let labels = head.labels.iter().map(ToString::to_string).zip(by_label.iter().cloned());
            (head.name.to_string(), labels.filter(|(_, features)| !features.is_empty()).collect())
        };
        self.heads.iter().zip(&self.report.strongest).map(of_head).collect()
    }
}
