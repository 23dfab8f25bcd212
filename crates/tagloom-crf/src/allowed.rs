//! What is known about a layer's states: gold, partial and unknown labels, all as sets of allowed states.

/// For each token of one layer, the states that it may take. The default allows everything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Allowed {
    /// Token `t` allows `states[ends[t - 1]..ends[t]]`; an empty range allows every state.
    ends: Vec<u32>,
    states: Vec<u32>,
    /// A state in which the path may not stay throughout.
    to_leave: Option<u32>,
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
        Self { to_leave: Some(state as u32), ..self }
    }

    /// The state that [`Allowed::must_leave`] was given.
    pub fn state_to_leave(&self) -> Option<usize> {
        self.to_leave.map(|state| state as usize)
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

    /// Whether `token` is in one of `states`. `None` if its allowed states leave that open.
    pub fn is_among(&self, token: usize, states: &[usize]) -> Option<bool> {
        let allowed = self.at(token);
        let among = allowed.iter().filter(|&&state| states.contains(&(state as usize))).count();
        (!allowed.is_empty() && (among == 0 || among == allowed.len())).then_some(among > 0)
    }

    /// Whether nothing is known.
    pub fn is_unconstrained(&self) -> bool {
        self.states.is_empty() && self.to_leave.is_none()
    }

    /// The only allowed path, if each of the `tokens` has exactly one state.
    pub(crate) fn only_path(&self, tokens: usize) -> Option<&[u32]> {
        let has_one_state_each = self.ends.iter().copied().eq(1..=tokens as u32);
        has_one_state_each.then_some(&self.states)
    }

    /// `emissions`, which is `[tokens, states]`, with `-inf` for what is not allowed.
    pub(crate) fn mask(&self, mut emissions: Vec<f64>, states: usize) -> Vec<f64> {
        if self.is_unconstrained() {
            return emissions;
        }
        let mut kept = Vec::new();
        for (token, row) in emissions.chunks_exact_mut(states).enumerate() {
            kept.clear();
            kept.extend(self.at(token).iter().map(|&state| (state as usize, row[state as usize])));
            if !kept.is_empty() {
                row.fill(f64::NEG_INFINITY);
                kept.iter().for_each(|&(state, score)| row[state] = score);
            }
        }
        emissions
    }
}

/// What training wants of one layer of a sentence.
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    /// The loss is `-ln P(every token takes an allowed state)`.
    pub allowed: &'a Allowed,
    /// `[tokens, states]`, or empty. Added to the emissions inside the partition function only, which
    /// turns the likelihood into a softmax-margin loss.
    pub cost: &'a [f64],
}

impl Target<'_> {
    /// `emissions + cost`
    pub(crate) fn with_cost(&self, emissions: &[f64]) -> Vec<f64> {
        if self.cost.is_empty() {
            return emissions.to_vec();
        }
        emissions.iter().zip(self.cost).map(|(score, cost)| score + cost).collect()
    }
}
