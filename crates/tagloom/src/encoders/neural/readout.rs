//! What a network's outputs for one head stand for, and how they add up to its emissions.

use indexmap::IndexSet;
use tagloom_crf::Bioes;

use super::transformer::{EdgeGains, Gains};
use crate::labels::{Head, WeightLayout};

/// With fewer types than this, a state has nearly as many examples as its role, and does better with weights of its own.
const FEWEST_TYPES_FOR_EDGES: usize = 3;

/// Whose output counts towards a token's emission.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Position {
    Own,
    Previous,
    Next,
}

/// An output stands for a column of its head's [`WeightLayout`], as the token in one position gives it.
pub(crate) type Output = (Position, usize);

#[derive(Debug, Clone, Copy)]
pub(crate) struct Readout {
    /// Whether a span head has outputs for its roles and types, which related states have in common. Otherwise it has
    /// just one for each state.
    pub(crate) shares_weights: bool,
    /// Those of a network on pretrained encoders.
    pub(crate) gains: Option<Gains>,
}

impl Readout {
    /// The outputs for `head`, in order.
    pub(crate) fn outputs(self, head: &Head) -> IndexSet<Output> {
        let columns = self.terms(head).into_iter().map(|(output, ..)| output);
        let mut outputs = match self.edges(head) {
            Some(_) => IndexSet::from_iter(columns),
            None => (0..=columns.map(|(_, column)| column).max().unwrap_or(0))
                .map(|column| (Position::Own, column))
                .collect(),
        };
        outputs.sort_by_key(|&(position, column)| (position as usize, column));
        outputs
    }

    /// How many outputs a network has for `heads`.
    pub(crate) fn count(self, heads: &[Head]) -> usize {
        heads.iter().map(|head| self.outputs(head).len()).sum()
    }

    fn edges(self, head: &Head) -> Option<(Bioes, EdgeGains)> {
        // It goes by the types that the head started with, since its weights must keep their meaning when it gains more.
        let has_many_types = || head.original_labels().len() >= FEWEST_TYPES_FOR_EDGES;
        head.spans().zip(self.gains?.edges).filter(|_| self.shares_weights && has_many_types())
    }

    /// Each output, with a state whose emission it is added to, and what it is multiplied by there.
    pub(super) fn terms(self, head: &Head) -> Vec<(Output, usize, f32)> {
        let gain = self.gains.map_or(1.0, |gains| gains.of(head));
        let edges = self.edges(head);
        let mut terms = Vec::new();
        for ([column, state], weight) in WeightLayout::new(head).terms() {
            let mut add = |position, column, factor: f32| {
                terms.push(((position, column), state, gain * weight * factor))
            };
            match edges {
                None if column == state => add(Position::Own, head.scored_as(state), 1.0),
                None if self.shares_weights || column < head.states() => add(Position::Own, column, 1.0),
                None => {}
                Some((spans, edges)) => edge_factors(edges, spans, column, state)
                    .into_iter()
                    .for_each(|(position, factor)| add(position, column, factor)),
            }
        }
        terms
    }
}

/// How much each position's output for `column` counts for `state`.
fn edge_factors(gains: EdgeGains, spans: Bioes, column: usize, state: usize) -> Vec<(Position, f32)> {
    let (roles, first_type) = WeightLayout::shared_columns(spans);
    if column == Bioes::OUTSIDE || roles.contains(&column) {
        return vec![
            (Position::Own, 1.0),
            (Position::Previous, gains.neighbour_role),
            (Position::Next, gains.neighbour_role),
        ];
    }
    let Some((role, _)) = spans.parts(state).filter(|_| column >= first_type) else { return Vec::new() };
    let outside = [role.starts().then_some(Position::Previous), role.ends().then_some(Position::Next)];
    outside
        .into_iter()
        .flatten()
        .map(|position| (position, gains.neighbour_kind))
        .chain([(Position::Own, gains.kind)])
        .collect()
}

#[cfg(test)]
mod tests {
    use tagloom_crf::Role;
    use tagloom_nn::{matrix, values};

    use super::*;
    use crate::encoders::neural::EmissionMap;
    use crate::labels::HeadKind;

    #[test]
    fn a_word_speaks_for_a_type_in_its_own_span_and_in_those_that_it_borders() {
        let head = Head::for_test("ner", HeadKind::Span, &["X", "Y", "Z"]);
        let (spans, readout) =
            (head.spans().unwrap(), Readout { shares_weights: true, gains: Some(Gains::new(2304)) });
        let (outputs, (_, first_type)) = (readout.outputs(&head), WeightLayout::shared_columns(spans));
        assert_eq!(outputs.len(), 3 * (1 + Role::ALL.len() + spans.types));

        // The second and third of four words, at which one sentence ends, give all their outputs for `Y`.
        let of_word = |word: usize| {
            outputs
                .iter()
                .map(move |&(_, column)| f32::from((1..3).contains(&word) && column == first_type + 1))
        };
        let input = matrix((0..4).flat_map(of_word).collect(), [4, outputs.len()]).unwrap();
        let emissions =
            EmissionMap::new(std::slice::from_ref(&head), readout).apply(&input, &[3, 1]).unwrap();
        let emissions = values(&emissions).unwrap();
        let EdgeGains { kind: own, neighbour_kind: beside, .. } = Gains::new(2304).edges.unwrap();
        let of_roles = |word: usize, kind| {
            Role::ALL.map(|role| emissions[word * spans.states() + spans.state(role, kind)])
        };
        assert_eq!(of_roles(0, 1), [0.0, beside, 0.0, beside]);
        assert_eq!(of_roles(1, 1), [own, own + beside, own, own + beside]);
        assert_eq!(of_roles(2, 1), [own + beside, own + beside, own, own]);
        assert_eq!([of_roles(3, 1), of_roles(1, 0)], [[0.0; 4]; 2]);
    }
}
