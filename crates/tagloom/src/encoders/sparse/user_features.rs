//! The features and vectors that users bring. Numbers come in any scale, so training measures them.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tagloom_corpus::{Record, UserFeatures, Word, quote};

use super::features::Collector;
use super::key::{Name, key};
use crate::Result;

/// The length that a token's standardised vector is given, which sets how fast it learns.
const VECTOR_LENGTH: f32 = 4.0;
/// A number counts for at most this many times the usual one.
const OUTLIER: f32 = 6.0;

/// A member of the records, and what standardises its numbers.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct UserFeature {
    pub(crate) name: Word,
    /// The mean and the standard deviation of each value of its vectors; empty if it has named features.
    moments: Vec<[f32; 2]>,
    /// The root mean square of each named amount.
    sizes: IndexMap<Word, f32>,
}

fn standardised(deviation: f32, usual: f32) -> f32 {
    if usual > 0.0 { (deviation / usual).clamp(-OUTLIER, OUTLIER) } else { 0.0 }
}

impl UserFeature {
    /// The member that is number `index` of [`Record::given`] in these training sentences.
    pub(crate) fn measure<'a>(
        name: &Word,
        index: usize,
        sentences: impl Iterator<Item = &'a Record>,
    ) -> Self {
        let mut all = sentences.filter_map(|sentence| sentence.user_features.get(index)).peekable();
        let mut sums = vec![[0.0_f64; 2]; all.peek().and_then(|first| first.width()).unwrap_or(0)];
        let (mut squares, mut tokens) = (IndexMap::<Word, [f64; 2]>::new(), 0.0);
        for given in all {
            match given {
                UserFeatures::Named(named) => {
                    for (name, amount) in named.iter().flatten().filter_map(|own| Some((&own.0, own.1?))) {
                        let [sum, count] = squares.entry(name.clone()).or_default();
                        (*sum, *count) = (*sum + f64::from(amount).powi(2), *count + 1.0);
                    }
                }
                UserFeatures::Vectors { width, values } => {
                    for vector in values.chunks_exact(*width) {
                        tokens += 1.0;
                        for ([sum, squares], &value) in sums.iter_mut().zip(vector) {
                            (*sum, *squares) = (*sum + f64::from(value), *squares + f64::from(value).powi(2));
                        }
                    }
                }
            }
        }
        let moments = |[sum, squares]: [f64; 2]| {
            [sum / tokens, (squares / tokens - (sum / tokens).powi(2)).max(0.0).sqrt()].map(|own| own as f32)
        };
        Self {
            name: name.clone(),
            moments: sums.into_iter().map(moments).collect(),
            sizes: squares
                .into_iter()
                .map(|(name, [sum, count])| (name, (sum / count).sqrt() as f32))
                .collect(),
        }
    }

    /// Fails unless `sentence` has what the `members` were in training.
    pub(super) fn check(members: &[Self], sentence: &Record) -> Result<()> {
        let shape = |width: usize| match width {
            0 => "named features".into(),
            _ => format!("vectors of {width} numbers"),
        };
        for (member, given) in members.iter().zip(&sentence.user_features) {
            let [found, wanted] = [given.width().unwrap_or(0), member.moments.len()];
            if found != wanted {
                let cause =
                    format!("{} has {}, and not {}", quote(&member.name), shape(found), shape(wanted));
                return Err(sentence
                    .place()
                    .error(cause, "make it as for the first training sentence")
                    .into());
            }
        }
        Ok(())
    }

    pub(super) fn extract<K: Name>(
        &self,
        given: &UserFeatures,
        token: usize,
        out: &mut Collector<impl FnMut(K) -> Option<u32>>,
    ) {
        let own = key!("given", K::of(&self.name.to_lowercase()));
        match given {
            UserFeatures::Named(named) => {
                for (name, amount) in &named[token] {
                    let (key, usual) =
                        (own.and(K::of(name)), || self.sizes.get(name).copied().unwrap_or(1.0));
                    out.add_graded(key, amount.map_or(1.0, |amount| standardised(amount, usual())));
                }
            }
            UserFeatures::Vectors { width, values } => {
                let scale = (VECTOR_LENGTH / (*width as f32).sqrt()).min(1.0);
                for (index, (value, [mean, deviation])) in
                    values[token * width..].iter().zip(&self.moments).enumerate()
                {
                    out.add_graded(own.number(index), scale * standardised(value - mean, *deviation));
                }
            }
        }
    }
}
