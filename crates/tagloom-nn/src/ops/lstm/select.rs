//! Picks single directions out of the states of a bidirectional layer, which are `[items, 2 · hidden]`.

use candle_core::{Result, Tensor};

/// The directions, numbered as their halves lie in an item's row.
pub(crate) const FORWARD: usize = 0;
pub(crate) const BACKWARD: usize = 1;

/// `[picks, hidden]`: for each of `picks`, which is an item and a direction, that state.
pub(crate) fn select_states(states: &Tensor, picks: impl Iterator<Item = (u32, usize)>) -> Result<Tensor> {
    let (items, width) = states.dims2()?;
    let halves = Vec::from_iter(picks.map(|(item, direction)| 2 * item + direction as u32));
    states.reshape((2 * items, width / 2))?.index_select(&Tensor::new(halves, states.device())?, 0)
}

/// `[pairs, 2 · hidden]`: for each pair of items, the forward state of the first and the backward state of
/// the second.
pub(crate) fn select_state_pairs(states: &Tensor, pairs: impl Iterator<Item = [u32; 2]>) -> Result<Tensor> {
    let halves =
        select_states(states, pairs.flat_map(|[first, second]| [(first, FORWARD), (second, BACKWARD)]))?;
    halves.reshape((halves.dim(0)? / 2, states.dim(1)?))
}
