//! Starts a network from the weights of the parent model's network, or of the frozen one that it tunes.

use std::ops::Range;

use tagloom_nn::{ForwardCtx, Parameters, values};

use crate::Result;
use crate::encoders::neural::Network;
use crate::labels::WeightLayout;
use crate::train::warm_start::WarmStart;

/// The parent's network whose heads start at `first_head`, if it has one.
pub(super) fn parent_network<'a>(warm_start: &WarmStart<'a>, first_head: usize) -> Option<&'a Network> {
    let mut first = 0;
    for network in &warm_start.parent.networks()?.members {
        if first == first_head {
            return Some(network);
        }
        first += network.emission_map.head_count();
    }
    None
}

/// For each output of the `parent` network, the output of the new network for `heads` that means the same. They differ
/// where a head has gained labels.
fn moved_outputs(warm_start: &WarmStart, heads: Range<usize>, parent: &Network) -> Vec<usize> {
    let readout = parent.emission_map.readout;
    let mut outputs = Vec::new();
    let mut first = 0;
    for head in heads.take(parent.emission_map.head_count()) {
        let (before, after) = (&warm_start.parent.heads[head], &warm_start.heads[head]);
        let columns = WeightLayout::columns_in(before, after);
        let now = readout.outputs(after);
        let moved = readout
            .outputs(before)
            .into_iter()
            .filter_map(|(source, column)| now.get_index_of(&(source, columns[column])));
        outputs.extend(moved.map(|output| first + output));
        first += now.len();
    }
    outputs
}

/// Copies the parent's weights into the `parameters` of the new network for `heads`. Vocabularies only grow at their
/// ends, so every row keeps its place. New rows and new outputs keep their initial values.
pub(super) fn copy_parent_weights(
    warm_start: &WarmStart,
    heads: Range<usize>,
    parameters: &Parameters,
) -> Result<()> {
    let Some(parent) = parent_network(warm_start, heads.start) else { return Ok(()) };
    let outputs = moved_outputs(warm_start, heads, parent);
    for matrix in parent.spec.param_specs() {
        let source = ForwardCtx::inference(&parent.parameters).weights(&matrix.name)?;
        let source = values(&source)?;
        let has_moved_columns = parent.spec.has_column_per_output(&matrix.name);
        parameters.edit(&matrix.name, |weights, width| {
            for (row, source) in weights.chunks_exact_mut(width).zip(source.chunks_exact(matrix.shape[1])) {
                if has_moved_columns {
                    outputs.iter().zip(source).for_each(|(&column, weight)| row[column] = *weight);
                } else {
                    row.copy_from_slice(source);
                }
            }
        })?;
    }
    Ok(())
}

/// Copies all weights of a `frozen` encoder's network into the `parameters` of the one that tunes the encoder.
pub(super) fn copy_frozen_weights(frozen: &Network, parameters: &Parameters) -> Result<()> {
    for (name, source) in frozen.parameters.iter() {
        let source = values(source)?;
        parameters.edit(name, |weights, _| weights.copy_from_slice(&source))?;
    }
    Ok(())
}
