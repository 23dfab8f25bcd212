//! Features or vectors that a record brings for its tokens, in a member such as `"embedding": [[0.1, …], …]`.

use serde_json::Value;

use crate::{Record, Result, Word, limits, quote, same_name};

const SHAPES: &str = "give each token a list of names, an object of names and values, or a list of numbers";

/// What one member says of each token.
#[derive(Debug, Clone, PartialEq)]
pub enum UserFeatures {
    /// Each feature's name, with its amount unless it is just present.
    Named(Vec<Vec<(Word, Option<f32>)>>),
    /// `[tokens, width]`
    Vectors { width: usize, values: Vec<f32> },
}

fn amount(value: &Value) -> Option<f32> {
    value.as_f64().map(|number| number as f32).filter(|number| number.is_finite())
}

fn named(token: &Value) -> Option<Vec<(Word, Option<f32>)>> {
    let of_pair = |(name, value): (&String, &Value)| match value {
        Value::Number(_) => Some((name.into(), Some(amount(value)?))),
        Value::String(text) => Some((format!("{name}={text}").into(), None)),
        Value::Bool(truth) => Some((format!("{name}={truth}").into(), None)),
        _ => None,
    };
    match token {
        Value::Null => Some(Vec::new()),
        Value::String(name) => Some(vec![(name.into(), None)]),
        Value::Array(names) => names.iter().map(|name| Some((name.as_str()?.into(), None))).collect(),
        Value::Object(pairs) => pairs.iter().filter(|(_, value)| !value.is_null()).map(of_pair).collect(),
        _ => None,
    }
}

impl UserFeatures {
    /// Fails with the first token that is unlike the others.
    fn read(tokens: &[Value]) -> std::result::Result<Self, usize> {
        fn numbers(token: &Value) -> &[Value] {
            token.as_array().map_or(std::slice::from_ref(token), Vec::as_slice)
        }
        let Some(first) = tokens.iter().map(numbers).find(|own| own.iter().any(Value::is_number)) else {
            let all = tokens.iter().enumerate().map(|(index, token)| named(token).ok_or(index));
            return all.collect::<std::result::Result<_, _>>().map(Self::Named);
        };
        let (width, mut values) = (first.len(), Vec::new());
        for (index, token) in tokens.iter().enumerate() {
            values.extend(numbers(token).iter().map_while(amount));
            if numbers(token).len() != width || values.len() != (index + 1) * width {
                return Err(index);
            }
        }
        Ok(Self::Vectors { width, values })
    }

    /// That of its vectors, if it has vectors.
    pub fn width(&self) -> Option<usize> {
        if let Self::Vectors { width, .. } = self { Some(*width) } else { None }
    }

    pub(crate) fn select(&self, tokens: impl Iterator<Item = usize>) -> Self {
        match *self {
            Self::Named(ref all) => Self::Named(tokens.map(|token| all[token].clone()).collect()),
            Self::Vectors { width, ref values } => Self::Vectors {
                width,
                values: tokens.flat_map(|token| &values[token * width..][..width]).copied().collect(),
            },
        }
    }
}

impl Record {
    /// Fills [`Record::user_features`] from these members, unless that is done.
    pub fn read_user_features(&mut self, members: &[Word]) -> Result<()> {
        if !members.is_empty() && self.user_features.is_empty() && !self.tokens.is_empty() {
            self.user_features =
                members.iter().map(|name| self.user_features_in(name)).collect::<Result<_>>()?;
        }
        Ok(())
    }

    /// The same without keeping the members, which are many times as large.
    pub fn take_user_features(mut self, members: &[Word]) -> Result<Self> {
        self.read_user_features(members)?;
        self.extra.retain(|key, _| !members.iter().any(|name| same_name(key, name)));
        Ok(self)
    }

    fn user_features_in(&self, name: &str) -> Result<UserFeatures> {
        let fail =
            |cause: String, fix: &str| Err(self.place().error(format!("{} {cause}", quote(name)), fix));
        let member = self.extra.iter().find(|(key, _)| same_name(key, name));
        let Some(tokens) = member.and_then(|(_, value)| value.as_array()) else {
            // One name for each token is read as a layer.
            let Some(layer) = self.layer(name) else {
                let fix = "the model reads this member of every JSON record; give it a list with an item for each token";
                return fail("is missing, or is no list".into(), fix);
            };
            let features = |tag: &Option<Word>| tag.iter().map(|tag| (tag.clone(), None)).collect();
            return Ok(UserFeatures::Named(layer.tags.iter().map(features).collect()));
        };
        if self.text.as_ref().is_some_and(|text| text.split_by.is_some()) {
            return fail("has features, but there are no tokens".into(), "add `tokens`");
        }
        if tokens.len() != self.tokens.len() {
            return fail(format!("has {} items for {} tokens", tokens.len(), self.tokens.len()), SHAPES);
        }
        match UserFeatures::read(tokens) {
            Ok(given) if given.width() > Some(limits::VECTOR_WIDTH) => {
                fail(format!("has vectors wider than the limit of {}", limits::VECTOR_WIDTH), "shorten them")
            }
            Ok(given) => Ok(given),
            Err(token) => fail(
                format!("cannot be read at token {token}"),
                &format!("{SHAPES}; numbers must be finite, and their lists equally long"),
            ),
        }
    }
}
