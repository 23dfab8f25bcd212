//! Lets a test see which products ran in 16-bit integers.

use std::cell::RefCell;
use std::collections::BTreeSet;

thread_local! {
    static SHAPES: RefCell<BTreeSet<[usize; 2]>> = const { RefCell::new(BTreeSet::new()) };
}

#[cfg(target_arch = "x86_64")]
pub(super) fn note_integer_product(right_shape: [usize; 2]) {
    SHAPES.with_borrow_mut(|shapes| shapes.insert(right_shape));
}

/// Runs `work` on one thread of its own. Also returns the shapes of the right-hand sides that it multiplied
/// in integers.
pub(crate) fn record_integer_products<T: Send>(work: impl FnOnce() -> T + Send) -> (T, BTreeSet<[usize; 2]>) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    pool.install(|| (work(), SHAPES.take()))
}

/// Whether large products should run in integers here.
pub(crate) fn has_integer_products() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && !super::is_fp32_forced();
    #[cfg(not(target_arch = "x86_64"))]
    false
}
