//! Prints the core's arithmetic peak and what the matrix kernels reach, in GFLOP/s, as JSON.
//! With the argument `int8`, the products are of bytes. `bench/compare.py` runs it.

use std::hint::black_box;
use std::time::Instant;

use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp};
use tagloom_nn::{FrozenLinear, Quantisation, Result, matrix};

/// Independent multiply-adds that touch no memory. It gives the number of operations.
struct Peak;

impl SimdOp for Peak {
    type Output = usize;

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "a constant range unrolls")]
    fn eval<I: Isa>(self, isa: I) -> usize {
        const ROUNDS: usize = 2_000_000;
        const CHAINS: usize = 12;
        let ops = isa.f32();
        let half = ops.splat(black_box(0.5));
        let mut sums = black_box([half; CHAINS]);
        for _ in 0..ROUNDS {
            for chain in 0..CHAINS {
                sums[chain] = ops.mul_add(sums[chain], half, half);
            }
        }
        black_box(sums.map(|sum| sum));
        2 * ROUNDS * CHAINS * ops.len()
    }
}

/// The best of many short runs, so that other load on the machine does not count.
fn gigaflops(mut work: impl FnMut() -> Result<usize>) -> Result<f64> {
    (0..100).try_fold(0.0, |best: f64, _| {
        let started = Instant::now();
        let operations = work()?;
        Ok(best.max(operations as f64 / started.elapsed().as_secs_f64() / 1e9))
    })
}

fn main() -> Result<()> {
    let is_int8 = std::env::args().any(|argument| argument == "int8");
    let quantisation = if is_int8 { Quantisation::Int8 } else { Quantisation::None };
    print!("{{\"peak\": {:.0}", gigaflops(|| Ok(Peak.dispatch()))?);
    // MiniLM's widest layers, and a step of the BiLSTM.
    for [rows, inputs, outputs] in [[768, 384, 1536], [768, 1536, 384], [32, 256, 1024]] {
        let values = |count: usize| Vec::from_iter((0..count).map(|cell| (cell as f32).sin()));
        let layer = FrozenLinear::new(&values(inputs * outputs), values(outputs), quantisation);
        let input = matrix(values(rows * inputs), [rows, inputs])?;
        let reached = gigaflops(|| layer.apply(&input).map(|_| 2 * rows * inputs * outputs))?;
        print!(", \"{rows} × {inputs} × {outputs}\": {reached:.0}");
    }
    println!("}}");
    Ok(())
}
