//! What is known about a layer's states.

/// For each token of one layer, the states that it may take. The default allows everything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Allowed {
    /// Token `t` allows `states[ends[t - 1]..ends[t]]`; an empty range allows every state.
    ends: Vec<u32>,
    states: Vec<u32>,
    /// A state in which the path may not stay throughout.
    left: Option<u32>,
}

impl Allowed {
    /// Adds the next token, which may take any of `states`, or any state at all if there are none.
    pub fn push(&mut self, states: impl IntoIterator<Item = usize>) {
        self.states.extend(states.into_iter().map(|state| state as u32));
        self.ends.push(self.states.len() as u32);
    }

    /// Also demands that some token is not in `state`, as when a sentence is known to have a span somewhere.
    /// Only [`Crf::loss`](crate::Crf::loss) reads this.
    pub fn must_leave(self, state: usize) -> Self {
        Self { left: Some(state as u32), ..self }
    }

    /// The state that [`Allowed::leaving`] was given.
    pub fn state_to_leave(&self) -> Option<usize> {
        self.left.map(|state| state as usize)
    }

    /// The states of `token`; empty where its label is unknown.
    pub fn at(&self, token: usize) -> &[u32] {
        let Some(&end) = self.ends.get(token) else { return &[] };
        let start = token.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.states[start as usize..end as usize]
    }

    /// Whether `token` may take `state`.
    pub fn permits(&self, token: usize, state: usize) -> bool {
        let states = self.at(token);
        states.is_empty() || states.contains(&(state as u32))
    }

    /// Whether `token` is in one of `states`, if that is known.
    pub fn is_among(&self, token: usize, states: &[usize]) -> Option<bool> {
        let allowed = self.at(token);
        let among = allowed.iter().filter(|&&state| states.contains(&(state as usize))).count();
        (!allowed.is_empty() && (among == 0 || among == allowed.len())).then_some(among > 0)
    }

    /// Whether nothing is known.
    pub fn is_unconstrained(&self) -> bool {
        self.states.is_empty() && self.left.is_none()
    }

    /// The only allowed path, if each of the `tokens` has exactly one state.
    pub(crate) fn only_path(&self, tokens: usize) -> Option<&[u32]> {
        let single = self.ends.iter().copied().eq(1..=tokens as u32);
        single.then_some(&self.states)
    }

    /// `scores`, which is `[tokens, states]`, with `-inf` for what is not allowed.
    pub(crate) fn mask(&self, mut scores: Vec<f64>, states: usize) -> Vec<f64> {
        if self.is_unconstrained() {
            return scores;
        }
        let mut kept = Vec::new();
        for (token, row) in scores.chunks_exact_mut(states).enumerate() {
            kept.clear();
            kept.extend(self.at(token).iter().map(|&state| (state as usize, row[state as usize])));
            if !kept.is_empty() {
                row.fill(f64::NEG_INFINITY);
                kept.iter().for_each(|&(state, score)| row[state] = score);
            }
        }
        scores
    }
}

/// What training wants of one layer of a sentence.
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    /// The loss is `-ln P(every token takes an allowed state)`.
    pub allowed: &'a Allowed,
    /// `[tokens, states]`, or empty. Added to the scores inside the partition function only, which
    /// turns the likelihood into a softmax-margin loss.
    pub cost: &'a [f64],
}

impl Target<'_> {
    pub(crate) fn with_cost(&self, scores: &[f64]) -> Vec<f64> {
        if self.cost.is_empty() {
            return scores.to_vec();
        }
        scores.iter().zip(self.cost).map(|(score, cost)| score + cost).collect()
    }
}
