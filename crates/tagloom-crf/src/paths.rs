//! The best paths through any trellis.

use crate::NoPath;

/// A lattice whose forward maxima are known.
pub(crate) trait Trellis {
    fn tokens(&self) -> usize;

    /// For each state of `token`, the best score of a path that reaches it and then moves to the state
    /// `next` of the following token, or ends if there is none.
    fn scores_before(&self, token: usize, next: Option<usize>) -> Vec<f64>;
}

/// A path that follows path `parent` from the end back to `token`, takes `state` there, and is the
/// best possible before it.
struct Detour {
    score: f64,
    parent: usize,
    token: usize,
    state: usize,
}

/// The `count` best paths, best first. Exact, in `O(count · tokens · states)` beyond the maxima.
///
/// Every path but the best is a detour from a better one, so each path found offers its detours as
/// candidates for the next.
pub(crate) fn best_paths(trellis: &impl Trellis, count: usize) -> Vec<Vec<usize>> {
    let mut paths: Vec<Vec<usize>> = Vec::new();
    let mut detours: Vec<Detour> = Vec::new();
    let (mut path, mut fixed_from, mut score) = (vec![0; trellis.tokens()], trellis.tokens(), 0.0);
    while paths.len() < count {
        let wanted = count - paths.len() - 1;
        for token in (0..fixed_from).rev() {
            let scores = trellis.scores_before(token, path.get(token + 1).copied());
            let best = (0..scores.len())
                .fold(0, |best, state| if scores[state] > scores[best] { state } else { best });
            if !scores[best].is_finite() {
                return paths;
            }
            path[token] = best;
            for state in
                (0..scores.len()).filter(|&state| wanted > 0 && state != best && scores[state].is_finite())
            {
                let score = score + scores[state] - scores[best];
                let rank = detours.partition_point(|detour| detour.score >= score);
                if rank < wanted {
                    detours.insert(rank, Detour { score, parent: paths.len(), token, state });
                    detours.truncate(wanted);
                }
            }
        }
        paths.push(path);
        if detours.is_empty() {
            break;
        }
        let detour = detours.remove(0);
        path = paths[detour.parent].clone();
        path[detour.token] = detour.state;
        (fixed_from, score) = (detour.token, detour.score);
    }
    paths
}

pub(crate) fn best_path(trellis: &impl Trellis) -> Result<Vec<usize>, NoPath> {
    best_paths(trellis, 1).pop().ok_or(NoPath)
}
