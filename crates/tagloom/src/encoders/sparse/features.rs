//! The features of a sentence, stored compactly.

/// For each token of a sentence, the ids of its features with their values: a sparse `[tokens, features]` matrix.
#[derive(Debug, Clone, Default)]
pub(crate) struct Features {
    /// Token `t`'s entries end before `entries[ends[t]]`, and start where those of the token before it end.
    ends: Vec<u32>,
    entries: Vec<(u32, f32)>,
    /// What class heads read in place of `entries`, if the model has any.
    pub(super) for_classes: Option<Box<Features>>,
    /// The features that the user gave, which every head also reads. Their values vary, and may be negative.
    pub(super) from_user: Option<Box<Features>>,
    /// Set in tagging, where it stands for most of the `entries`.
    pub(super) cached: Option<Box<CachedWords>>,
}

/// A shorter form of a sentence's most numerous features, for use with a [`WordCache`](super::WordCache).
#[derive(Debug, Clone)]
pub(super) struct CachedWords {
    /// Each token's row in the cache, which has the totals of its lexical features.
    pub(super) rows: Vec<u32>,
    /// How each token's context windows differ from those of the token before it in its sentence.
    pub(super) window_changes: Features,
}

impl Features {
    /// No features for any of the `tokens`.
    pub(crate) fn blank(tokens: usize) -> Self {
        Self { ends: vec![0; tokens], ..Self::default() }
    }

    /// Those of its tokens, and then those of the tokens of `next`, which the same featuriser made for training.
    pub(crate) fn followed_by(&self, next: &Self) -> Self {
        let joined = |first: &Option<Box<Self>>, second: &Option<Box<Self>>| {
            Some(Box::new(first.as_ref()?.followed_by(second.as_ref()?)))
        };
        let later_ends = next.ends.iter().map(|end| end + self.entries.len() as u32);
        Self {
            ends: self.ends.iter().copied().chain(later_ends).collect(),
            entries: [&self.entries[..], &next.entries].concat(),
            for_classes: joined(&self.for_classes, &next.for_classes),
            from_user: joined(&self.from_user, &next.from_user),
            cached: None,
        }
    }

    pub(crate) fn tokens(&self) -> usize {
        self.ends.len()
    }

    /// The id and the value of each feature of `token`.
    pub(crate) fn at(&self, token: usize) -> &[(u32, f32)] {
        let start = token.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.entries[start as usize..self.ends[token] as usize]
    }

    /// [`Features::at`] of each token in turn.
    pub(crate) fn entries(&self) -> &[(u32, f32)] {
        &self.entries
    }

    pub(super) fn entries_mut(&mut self) -> &mut [(u32, f32)] {
        &mut self.entries
    }

    /// Its entries, followed by those for classes and those from the user.
    pub(super) fn all_entries(&self) -> impl Iterator<Item = &(u32, f32)> {
        let others = self.for_classes.iter().chain(&self.from_user);
        self.entries.iter().chain(others.flat_map(|features| &features.entries))
    }

    /// The built-in features that a head reads, which depend on whether it `is_class`.
    pub(super) fn for_head(&self, is_class: bool) -> &Self {
        self.for_classes.as_deref().filter(|_| is_class).unwrap_or(self)
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.entries.shrink_to_fit();
    }
}

/// Takes a sentence's features from the templates, token by token.
pub(super) struct FeaturesBuilder<F> {
    features: Features,
    /// Gives the id of a feature's name, or `None` if the feature is to be left out.
    id_of: F,
}

impl<F> FeaturesBuilder<F> {
    /// The features that `fill` adds. There is room for `capacity` entries from the start.
    pub(super) fn build(id_of: F, capacity: usize, fill: impl FnOnce(&mut Self)) -> Features {
        let features = Features { entries: Vec::with_capacity(capacity), ..Features::default() };
        let mut builder = Self { features, id_of };
        fill(&mut builder);
        builder.features
    }

    /// Adds a feature to the current token, if its `value` is positive. The value scales the feature's weights, and
    /// so sets how quickly it learns.
    #[inline(always)]
    pub(super) fn add<K>(&mut self, key: K, value: f32)
    where
        F: FnMut(K) -> Option<u32>,
    {
        self.add_signed(key, value.max(0.0));
    }

    /// As [`FeaturesBuilder::add`], but a negative value is kept.
    #[inline(always)]
    pub(super) fn add_signed<K>(&mut self, key: K, value: f32)
    where
        F: FnMut(K) -> Option<u32>,
    {
        if value.abs() > 0.0
            && let Some(id) = (self.id_of)(key)
        {
            self.features.entries.push((id, value));
        }
    }

    pub(super) fn end_token(&mut self) {
        self.features.ends.push(self.features.entries.len() as u32);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_features_and_values_that_say_nothing_are_left_out() {
        let id_of = |key: u32| (key != 9).then_some(key);
        let features = FeaturesBuilder::build(id_of, 0, |out| {
            for (key, value) in [(1, 0.5), (9, 1.0), (2, 0.0), (3, -1.0)] {
                out.add(key, value);
            }
            out.end_token();
            out.end_token();
            out.add_signed(4, -1.0);
            out.add_signed(5, f32::NAN);
            out.end_token();
        });
        let by_token = Vec::from_iter((0..features.tokens()).map(|token| features.at(token)));
        assert_eq!(by_token, [&[(1, 0.5)][..], &[], &[(4, -1.0)]]);
    }
}
