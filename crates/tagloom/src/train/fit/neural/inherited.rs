//! Starts a network from the weights of the parent model's.

use std::ops::Range;

use tagloom_nn::{ForwardCtx, Parameters, values};

use crate::Result;
use crate::encoders::neural::{NetworkSpec, output_count};
use crate::labels::WeightLayout;
use crate::train::warm_start::WarmStart;

/// Copies the old network's weights into the `parameters` of the one for `heads`. Tables have only grown, and
/// what is new keeps its start.
pub(super) fn copy_parent_weights(
    warm_start: &WarmStart,
    heads: Range<usize>,
    shape: &NetworkSpec,
    parameters: &Parameters,
) -> Result<()> {
    let members = warm_start.parent.networks().map_or(&[][..], |own| &own.members);
    let mut firsts = members
        .iter()
        .scan(0, |end, member| Some((std::mem::replace(end, *end + member.states.len()), member)));
    let Some((_, old)) = firsts.find(|(first, _)| *first == heads.start) else { return Ok(()) };
    let (mut outputs, mut first) = (Vec::new(), 0);
    for head in heads.take(old.states.len()) {
        let [before, after] = [&warm_start.parent.heads[head], &warm_start.heads[head]];
        let width = |head| output_count(&[head], old.shares_weights);
        outputs.extend(
            WeightLayout::columns_in(before, after)[..width(before)].iter().map(|column| first + column),
        );
        first += width(after);
    }
    for part in old.shape.parts() {
        let source = ForwardCtx::inference(&old.parameters).weights(&part.name)?;
        let (source, is_moved) = (values(&source)?, shape.is_by_output(&part.name));
        parameters.edit(&part.name, |weights, width| {
            for (row, source) in weights.chunks_exact_mut(width).zip(source.chunks_exact(part.shape[1])) {
                if is_moved {
                    outputs.iter().zip(source).for_each(|(&column, weight)| row[column] = *weight);
                } else {
                    row.copy_from_slice(source);
                }
            }
        })?;
    }
    Ok(())
}
