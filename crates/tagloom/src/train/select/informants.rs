//! Chooses the heads whose predictions a stacked stage reads.
//!
//! If each stage read all other heads, time would grow with the square of the layers. So it reads the few that share most
//! information with its own.

use foldhash::HashMap;

use super::trainer::Predictions;

const MAX_INFORMANTS: usize = 3;
/// Enough to rank the heads.
const SAMPLED_TOKENS: usize = 2000;

/// The entropy of `values`, with Miller and Madow's correction. Without that, a head with many states would seem to inform any
/// other.
fn entropy(values: impl ExactSizeIterator<Item = [usize; 2]>) -> f64 {
    let total = values.len().max(1) as f64;
    let mut counts: HashMap<[usize; 2], u32> = HashMap::default();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    // The order of a sum's terms decides its last bits.
    let mut counts = Vec::from_iter(counts.into_values());
    counts.sort_unstable();
    let shares = counts.iter().map(|&count| f64::from(count) / total);
    shares.map(|share| -share * share.ln()).sum::<f64>() + counts.len() as f64 / (2.0 * total)
}

/// `[heads][tokens]`: the likeliest state of each of so many `heads`, at a sample of the tokens of `predictions`.
pub(super) fn sample_states(predictions: &Predictions, heads: usize) -> Vec<Vec<usize>> {
    let tokens =
        || predictions.iter().flat_map(|by_head| (0..by_head[0].tokens()).map(move |token| (by_head, token)));
    let step = tokens().count().div_ceil(SAMPLED_TOKENS).max(1);
    (0..heads)
        .map(|head| tokens().step_by(step).map(|(by_head, token)| by_head[head].best(token)).collect())
        .collect()
}

/// The heads that the stage of `head` reads, in order: those that it has `inherited`, and then those whose `states` have the
/// most mutual information with its own.
pub(super) fn informants(head: usize, states: &[Vec<usize>], inherited: &[usize]) -> Vec<usize> {
    let mut others =
        Vec::from_iter((0..states.len()).filter(|other| *other != head && !inherited.contains(other)));
    let room = MAX_INFORMANTS.saturating_sub(inherited.len());
    if others.len() > room {
        let information = |other: usize| {
            let pairs = states[other].iter().zip(&states[head]).map(|(&a, &b)| [a, b]);
            entropy(states[other].iter().map(|&state| [state, 0])) - entropy(pairs)
        };
        let mut ranked = Vec::from_iter(others.iter().map(|&other| (information(other), other)));
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        others = ranked[..room].iter().map(|&(_, other)| other).collect();
    }
    others.extend(inherited);
    others.sort_unstable();
    others
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_heads_that_follow_a_head_are_chosen_over_noise_with_many_states() {
        let mut random = fastrand::Rng::with_seed(1);
        let own = Vec::from_iter((0..2000).map(|_| random.usize(..6)));
        let mut noise = |states| Vec::from_iter((0..2000).map(|_| random.usize(..states)));
        let follower = |modulus: usize| Vec::from_iter(own.iter().map(|state| state % modulus));
        let states = [noise(200), follower(2), own.clone(), noise(3), follower(3), noise(50), follower(6)];
        assert_eq!(informants(2, &states, &[]), [1, 4, 6]);
        assert_eq!(informants(2, &states, &[0, 1]), [0, 1, 6]);
        assert_eq!(informants(0, &states[..3], &[]), [1, 2]);
    }
}
