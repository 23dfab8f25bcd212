//! The loss of a softmax over classes.

use candle_core::{Result, Tensor, bail};
use rten_simd::SimdOp;
use rten_vecmath::Softmax;

use super::fused::{Fused, values};

/// `-Σ ln softmax(scores[item])[classes[item]]`, as `[1, 1]`.
pub(crate) fn cross_entropy(scores: &Tensor, classes: &[u32]) -> Result<Tensor> {
    let (items, width) = scores.dims2()?;
    if items != classes.len() || classes.iter().any(|&class| class as usize >= width) {
        bail!("the classes do not fit scores of {items} by {width}");
    }
    let (mut of_scores, mut loss) = (values(scores)?.to_vec(), 0.0);
    for (row, &class) in of_scores.chunks_exact_mut(width).zip(classes) {
        Softmax::new_mut(row).dispatch();
        loss -= f64::from(row[class as usize] + f32::MIN_POSITIVE).ln();
        row[class as usize] -= 1.0;
    }
    let backward = move |of_loss: &[f32]| {
        of_scores.iter_mut().for_each(|slope| *slope *= of_loss[0]);
        Ok([of_scores])
    };
    scores.apply_op1(Fused::new("cross-entropy", vec![loss as f32], [1, 1], backward))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{assert_twins, random};

    fn plain(scores: &Tensor, classes: &[u32]) -> Result<Tensor> {
        let wanted = scores.gather(&Tensor::from_slice(classes, (classes.len(), 1), scores.device())?, 1)?;
        (scores.exp()?.sum_keepdim(1)?.log()? - wanted)?.sum_keepdim(0)
    }

    #[test]
    fn equals_its_twin() {
        let classes = [0, 20, 3, 3];
        assert_twins(&|x| cross_entropy(&x[0], &classes), &|x| plain(&x[0], &classes), &[random([4, 21], 1)]);
    }
}
