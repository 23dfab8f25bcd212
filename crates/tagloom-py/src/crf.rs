//! The CRF on its own. `tagloom.crf` checks shapes and labels, and packs the tokens of a batch without padding.

use std::ops::Range;
use std::panic::resume_unwind;

use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tagloom_crf::{Allowed, Coupling, Gradient, NoPath, Pruning, Target, Transitions};

type Floats = Vec<PyBuffer<f64>>;

fn read<T: Element + Copy>(py: Python, buffers: &[PyBuffer<T>]) -> PyResult<Vec<Vec<T>>> {
    buffers.iter().map(|buffer| buffer.to_vec(py)).collect()
}

fn write<T: Element + Copy>(py: Python, buffers: &[PyBuffer<T>], values: &[Vec<T>]) -> PyResult<()> {
    buffers.iter().zip(values).try_for_each(|(buffer, values)| buffer.copy_from_slice(py, values))
}

/// Python's `tagloom._batch.Packed`, which has the tokens of all sentences one after another.
#[derive(FromPyObject)]
struct Packed {
    /// For each layer, the emissions as `[tokens, states]`.
    scores: Floats,
    /// For each layer, `[tokens]` labels, which are negative where unknown.
    tags: Vec<PyBuffer<i64>>,
    lengths: Vec<usize>,
    threads: usize,
}

struct Sentence {
    /// Its position in the batch that Python gave.
    index: usize,
    tokens: Range<usize>,
}

/// A copy of [`Packed`] that can be used without the interpreter.
struct Batch {
    emissions: Vec<Vec<f64>>,
    tags: Vec<Vec<i64>>,
    /// Those that have any tokens.
    sentences: Vec<Sentence>,
    threads: usize,
}

impl Batch {
    fn new(py: Python, Packed { scores, tags, lengths, threads }: Packed) -> PyResult<Self> {
        let mut sentences = Vec::new();
        let mut start = 0;
        for (index, length) in lengths.into_iter().enumerate().filter(|&(_, length)| length > 0) {
            sentences.push(Sentence { index, tokens: start..start + length });
            start += length;
        }
        Ok(Self { emissions: read(py, &scores)?, tags: read(py, &tags)?, sentences, threads })
    }

    /// For each layer, the sentence's emissions and the states that its known labels allow.
    fn inputs(&self, Sentence { tokens, .. }: &Sentence) -> (Vec<Vec<f64>>, Vec<Allowed>) {
        let of_layer = |(emissions, tags): (&Vec<f64>, &Vec<i64>)| {
            let states = emissions.len() / tags.len();
            let mut allowed = Allowed::default();
            // A negative tag gives an empty list of states, which allows them all.
            tags[tokens.clone()].iter().for_each(|&tag| allowed.push(usize::try_from(tag)));
            (emissions[tokens.start * states..tokens.end * states].to_vec(), allowed)
        };
        self.emissions.iter().zip(&self.tags).map(of_layer).unzip()
    }

    /// Divides the sentences into a chunk for each thread, and returns the results of `work` on them in order.
    fn map_chunks<T: Send>(&self, work: impl Fn(&[Sentence]) -> T + Sync) -> Vec<T> {
        const TOKENS_PER_THREAD: usize = 128;
        let threads = self.threads.min(self.tags[0].len() / TOKENS_PER_THREAD).max(1);
        let mut chunks = self.sentences.chunks(self.sentences.len().div_ceil(threads).max(1));
        // The calling thread takes the first chunk, so that a small batch starts no thread.
        let first = chunks.next();
        std::thread::scope(|scope| {
            let others: Vec<_> = chunks.map(|chunk| scope.spawn(|| work(chunk))).collect();
            let joined =
                others.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
            first.map(&work).into_iter().chain(joined).collect()
        })
    }

    /// Calls `predict` on each sentence, and joins its results for each layer, in the order of the sentences.
    fn predict_all<T: Send>(
        &self,
        predict: impl Fn(Vec<Vec<f64>>, &[Allowed]) -> Result<Vec<Vec<T>>, NoPath> + Sync,
    ) -> PyResult<Vec<Vec<T>>> {
        let of_sentence = |sentence: &Sentence| {
            let (emissions, allowed) = self.inputs(sentence);
            predict(emissions, &allowed)
                .map_err(|error| PyValueError::new_err(format!("sentence {}: {error}", sentence.index)))
        };
        let chunks = self.map_chunks(|chunk| Vec::from_iter(chunk.iter().map(of_sentence)));
        let mut layers: Vec<Vec<T>> = self.tags.iter().map(|_| Vec::new()).collect();
        for prediction in chunks.into_iter().flatten() {
            append(&mut layers, prediction?);
        }
        Ok(layers)
    }
}

/// Appends each layer of `more` to that of `layers`.
fn append<T>(layers: &mut [Vec<T>], more: Vec<Vec<T>>) {
    for (layer, values) in layers.iter_mut().zip(more) {
        layer.extend(values);
    }
}

/// `totals += factor * terms`, matrix by matrix.
fn add_scaled(totals: &mut [Vec<f64>], factor: f64, terms: &[Vec<f64>]) {
    for (totals, terms) in totals.iter_mut().zip(terms) {
        totals.iter_mut().zip(terms).for_each(|(total, term)| *total += factor * term);
    }
}

#[pyclass(frozen, module = "tagloom._native")]
pub struct Crf(tagloom_crf::Crf);

impl Crf {
    /// The loss of one sentence, which is infinite if no path fits its labels. In `grad` it replaces the gradient of
    /// the emissions, and adds to those of the matrices.
    fn sentence_loss(&self, batch: &Batch, sentence: &Sentence, grad: &mut Gradient) -> f64 {
        let (emissions, allowed) = batch.inputs(sentence);
        let targets = Vec::from_iter(allowed.iter().map(|allowed| Target { allowed, cost: &[] }));
        self.0.loss(&emissions, &targets, grad).unwrap_or(f64::INFINITY)
    }

    /// The loss of each sentence of `chunk`, and the gradient of their sum weighted by `weights`. A sentence with an
    /// infinite loss adds nothing to the gradient.
    fn chunk_losses(&self, batch: &Batch, chunk: &[Sentence], weights: &[f64]) -> (Vec<f64>, Gradient) {
        let mut losses = Vec::new();
        let mut total = self.0.zero_gradient();
        let mut grad = self.0.zero_gradient();
        // Neighbours with the same weight sum the matrices' gradients in `grad`, so that those are scaled only once.
        for group in chunk.chunk_by(|a, b| weights[a.index] == weights[b.index]) {
            let weight = weights[group[0].index];
            let first = losses.len();
            for sentence in group {
                let loss = self.sentence_loss(batch, sentence, &mut grad);
                let weight = if loss.is_finite() { weight } else { 0.0 };
                for (totals, layer) in total.emissions.iter_mut().zip(&grad.emissions) {
                    totals.extend(layer.iter().map(|value| weight * value));
                }
                losses.push(loss);
            }
            // A sentence that failed may have left part of its gradient in the sum, so the sum is made anew.
            if losses[first..].contains(&f64::INFINITY) {
                grad = self.0.zero_gradient();
                for (sentence, _) in group.iter().zip(&losses[first..]).filter(|(_, loss)| loss.is_finite()) {
                    self.sentence_loss(batch, sentence, &mut grad);
                }
            }
            add_scaled(&mut total.transitions, weight, &grad.transitions);
            add_scaled(&mut total.coupling_matrices, weight, &grad.coupling_matrices);
            grad.transitions
                .iter_mut()
                .chain(&mut grad.coupling_matrices)
                .for_each(|matrix| matrix.fill(0.0));
        }
        (losses, total)
    }
}

#[pymethods]
impl Crf {
    /// `pairs` are the coupling matrices.
    #[new]
    fn new(
        py: Python,
        coupling: &str,
        states: Vec<usize>,
        transitions: Floats,
        pairs: Floats,
        budget: usize,
    ) -> PyResult<Self> {
        let coupling = match coupling {
            "factorial" => Coupling::Factorial,
            "weighted" => Coupling::Weighted,
            "cascaded" => Coupling::Cascaded,
            "joint" => Coupling::Joint,
            _ => Coupling::Independent,
        };
        let layers = states.into_iter().zip(read(py, &transitions)?);
        let layers = layers.map(|(states, scores)| Transitions::exact(states, scores)).collect();
        Ok(Self(
            tagloom_crf::Crf::new(coupling, layers, read(py, &pairs)?)
                .with_budget(budget)
                .with_pruning(Pruning::CAUTIOUS),
        ))
    }

    /// Returns each sentence's loss, and writes the gradient of their weighted sum `into` arrays: those of the
    /// emissions, then of the transitions, then of the coupling matrices.
    fn loss(&self, py: Python, packed: Packed, weights: Vec<f64>, into: Floats) -> PyResult<Vec<f64>> {
        let batch = Batch::new(py, packed)?;
        let chunks = py.detach(|| batch.map_chunks(|chunk| self.chunk_losses(&batch, chunk, &weights)));
        let mut losses = vec![0.0; weights.len()];
        let mut total = self.0.zero_gradient();
        let mut sentences = batch.sentences.iter();
        for (chunk_losses, grad) in chunks {
            for (loss, sentence) in chunk_losses.into_iter().zip(&mut sentences) {
                losses[sentence.index] = loss;
            }
            append(&mut total.emissions, grad.emissions);
            add_scaled(&mut total.transitions, 1.0, &grad.transitions);
            add_scaled(&mut total.coupling_matrices, 1.0, &grad.coupling_matrices);
        }
        let Gradient { emissions, transitions, coupling_matrices } = total;
        write(py, &into, &Vec::from_iter([emissions, transitions, coupling_matrices].into_iter().flatten()))?;
        Ok(losses)
    }

    /// Writes each layer's marginals `into` an array of `[tokens, states]`.
    fn marginals(&self, py: Python, packed: Packed, into: Floats) -> PyResult<()> {
        let batch = Batch::new(py, packed)?;
        let marginals = |emissions, allowed: &[Allowed]| {
            let posterior = self.0.infer(emissions, allowed)?;
            Ok((0..allowed.len()).map(|layer| posterior.marginals(layer)).collect())
        };
        write(py, &into, &py.detach(|| batch.predict_all(marginals))?)
    }

    /// For each layer, the state of each token on the best path.
    fn decode(&self, py: Python, packed: Packed) -> PyResult<Vec<Vec<usize>>> {
        let batch = Batch::new(py, packed)?;
        py.detach(|| batch.predict_all(|emissions, allowed| self.0.decode(emissions, allowed)))
    }
}
