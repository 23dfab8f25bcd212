//! Examples that are made of two records, and have the classes of both.
//!
//! Where classes are seldom seen together, a class head learns that the words of one speak against the others. It then
//! misses both in a text that has two. Joined records show it that such words say nothing.

use std::borrow::Cow;
use std::collections::BTreeMap;

use tagloom_corpus::Record;
use tagloom_crf::Allowed;

use super::example::{Example, Targets};
use crate::labels::{Head, allow_everywhere};

/// Pairs the `examples` that have sets of classes at random, within their `folds`, so that a pair is held out with both
/// of its parts.
pub(super) fn joined_examples<'a>(
    examples: &[Example],
    folds: &[usize],
    heads: &[Head],
    seed: u64,
) -> Vec<Example<'a>> {
    let is_indicator = Vec::from_iter(heads.iter().map(|head| head.is_class() && head.indicator().is_some()));
    let mut by_fold: BTreeMap<Option<usize>, Vec<&Example>> = BTreeMap::new();
    for (index, example) in examples.iter().enumerate() {
        if example
            .gold
            .iter()
            .zip(&is_indicator)
            .any(|(gold, is_indicator)| *is_indicator && !gold.is_unconstrained())
        {
            by_fold.entry(folds.get(index).copied()).or_default().push(example);
        }
    }
    let mut random = fastrand::Rng::with_seed(seed);
    let mut joined = Vec::new();
    for (fold, mut examples) in by_fold {
        random.shuffle(&mut examples);
        for pair in examples.chunks_exact(2) {
            let record = Record {
                tokens: [&pair[0].record.tokens[..], &pair[1].record.tokens].concat(),
                ..Record::default()
            };
            let of_head = |(head, &is_indicator): (usize, &bool)| {
                let answers =
                    [0, 1].map(|part| pair[part].gold[head].at(0).first().map(|&state| state as usize));
                let answer = either(answers).filter(|_| is_indicator);
                answer
                    .map_or_else(Allowed::default, |answer| allow_everywhere(&[answer], record.tokens.len()))
            };
            let targets = Targets::Shared(is_indicator.iter().enumerate().map(of_head).collect());
            let features = pair[0].prepared.features.followed_by(&pair[1].prepared.features);
            let example = Example::unlabelled(Cow::Owned(record), features, &[]);
            joined.push(Example { targets, withheld_from: fold.into_iter().collect(), ..example });
        }
    }
    joined
}

/// An indicator's state for two records together, given its state for each: `no` is 0, and `yes` is 1.
fn either(answers: [Option<usize>; 2]) -> Option<usize> {
    match answers {
        [Some(0), other] | [other, Some(0)] => other,
        [first, second] => first.or(second),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pair_has_a_class_if_either_has_and_lacks_it_only_if_both_do() {
        let [no, yes, unknown] = [Some(0), Some(1), None];
        let pairs = [[no, no], [no, yes], [unknown, yes], [no, unknown], [unknown, unknown]];
        assert_eq!(pairs.map(either), [no, yes, yes, unknown, unknown]);
    }
}
