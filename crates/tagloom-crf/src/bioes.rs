//! The states of a span layer, in the BIOES scheme.

use crate::Transitions;

/// A token's place in a span.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Begin,
    Single,
    Inside,
    End,
}

impl Role {
    pub const ALL: [Role; 4] = [Role::Begin, Role::Single, Role::Inside, Role::End];

    /// Whether the token is the first of its span.
    pub fn starts(self) -> bool {
        matches!(self, Role::Begin | Role::Single)
    }

    /// Whether the token is the last of its span.
    pub fn ends(self) -> bool {
        matches!(self, Role::Single | Role::End)
    }
}

/// Numbers the states for spans of `types` types. With the types `X` and `Y`:
///
/// ```text
/// 0  1    2    3    4    5    6    7    8
/// O  B-X  S-X  B-Y  S-Y  I-X  E-X  I-Y  E-Y
/// ```
///
/// In this order every state's successors are adjacent, so the forward pass skips forbidden transitions at no
/// cost.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bioes {
    pub types: usize,
}

impl Bioes {
    pub const OUTSIDE: usize = 0;

    pub fn states(self) -> usize {
        1 + 4 * self.types
    }

    /// The state of a token that has `role` in a span of type `kind`.
    #[inline]
    pub fn state(self, role: Role, kind: usize) -> usize {
        let role = role as usize;
        1 + role / 2 * 2 * self.types + 2 * kind + role % 2
    }

    /// The role and type of `state`; `None` outside spans.
    #[inline]
    pub fn parts(self, state: usize) -> Option<(Role, usize)> {
        let index = state.checked_sub(1)?;
        let half = usize::from(index >= 2 * self.types);
        let within = index - half * 2 * self.types;
        Some((Role::ALL[2 * half + within % 2], within / 2))
    }

    /// The one of `state` and its twin that ends a span. Twins are the same tag in BIO: `B` and `S`, or `I` and `E`.
    pub fn twin(self, state: usize) -> usize {
        state.next_multiple_of(2)
    }

    /// Transition scores in the layout of [`Transitions`]: 0 where well-formed, else `-inf`.
    pub fn well_formed(self) -> Vec<f64> {
        let states = self.states();
        let mut scores = vec![f64::NEG_INFINITY; Transitions::size(states)];
        let (edges, between_states) = scores.split_at_mut(2 * states);
        edges[self.successors(Self::OUTSIDE)].fill(0.0);
        for (from, row) in between_states.chunks_exact_mut(states).enumerate() {
            row[self.successors(from)].fill(0.0);
            // The sentence may end wherever `O` could follow.
            edges[states + from] = row[Self::OUTSIDE];
        }
        scores
    }

    /// The states that may follow `from`: those that continue its span if it leaves one open, and otherwise those that do not.
    pub(crate) fn successors(self, from: usize) -> std::ops::Range<usize> {
        match self.parts(from).filter(|(role, _)| !role.ends()) {
            Some((_, kind)) => self.state(Role::Inside, kind)..self.state(Role::End, kind) + 1,
            None => 0..1 + 2 * self.types,
        }
    }
}
