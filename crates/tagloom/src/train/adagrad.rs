//! AdaGrad, for one parameter at a time.

/// What AdaGrad keeps for one parameter: the sum of its squared gradients.
#[derive(Debug, Clone, Copy)]
pub(super) struct AdaGrad {
    squares: f64,
}

impl AdaGrad {
    /// The larger the positive `initial_squares`, the shorter the first steps.
    pub(super) fn new(initial_squares: f64) -> Self {
        Self { squares: initial_squares }
    }

    /// Adds `grad²` to the sum, and returns what to subtract from the parameter: `rate · grad / √sum`.
    #[inline]
    pub(super) fn step(&mut self, rate: f64, grad: f64) -> f64 {
        self.squares += grad * grad;
        rate * grad / self.squares.sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_divided_by_the_root_of_all_squares_so_far() {
        let mut adagrad = AdaGrad::new(9.0);
        assert_eq!(adagrad.step(0.5, 4.0), 2.0 / 5.0);
        assert_eq!(adagrad.step(0.5, -12.0), -6.0 / 13.0);
    }
}
