//! The CRF on its own. `tagloom.crf` checks shapes and labels, and packs the tokens of a batch without padding.

use std::ops::Range;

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

/// For each layer, `[tokens, states]` of scores and `[tokens]` of labels, which are negative where unknown.
#[derive(FromPyObject)]
struct Packed {
    scores: Floats,
    tags: Vec<PyBuffer<i64>>,
    lengths: Vec<usize>,
    threads: usize,
}

struct Batch {
    scores: Vec<Vec<f64>>,
    tags: Vec<Vec<i64>>,
    /// The number and the tokens of each sentence that has any.
    sentences: Vec<(usize, Range<usize>)>,
    threads: usize,
}

impl Batch {
    fn new(py: Python, Packed { scores, tags, lengths, threads }: Packed) -> PyResult<Self> {
        let ranges = lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length)..*end));
        let sentences = ranges.enumerate().filter(|(_, tokens)| !tokens.is_empty()).collect();
        Ok(Self { scores: read(py, &scores)?, tags: read(py, &tags)?, sentences, threads })
    }

    fn sentence(&self, tokens: &Range<usize>) -> (Vec<Vec<f64>>, Vec<Allowed>) {
        let of_layer = |(scores, tags): (&Vec<f64>, &Vec<i64>)| {
            let (states, mut allowed) = (scores.len() / tags.len(), Allowed::default());
            tags[tokens.clone()].iter().for_each(|&tag| allowed.push(usize::try_from(tag)));
            (scores[tokens.start * states..tokens.end * states].to_vec(), allowed)
        };
        self.scores.iter().zip(&self.tags).map(of_layer).unzip()
    }

    /// What `work` makes of each thread's sentences, in order.
    fn in_parts<T: Send>(&self, work: impl Fn(&[(usize, Range<usize>)]) -> T + Sync) -> Vec<T> {
        const TOKENS_PER_THREAD: usize = 128;
        let threads = self.threads.min(self.tags[0].len() / TOKENS_PER_THREAD).max(1);
        let mut parts = self.sentences.chunks(self.sentences.len().div_ceil(threads).max(1));
        let first = parts.next();
        std::thread::scope(|scope| {
            let others: Vec<_> = parts.map(|part| scope.spawn(|| work(part))).collect();
            let joined =
                others.into_iter().map(|own| own.join().unwrap_or_else(|own| std::panic::resume_unwind(own)));
            first.map(&work).into_iter().chain(joined).collect()
        })
    }

    /// For each layer, what `answer` gives for one sentence after another.
    fn answers<T: Send>(
        &self,
        answer: impl Fn(Vec<Vec<f64>>, &[Allowed]) -> Result<Vec<Vec<T>>, NoPath> + Sync,
    ) -> PyResult<Vec<Vec<T>>> {
        let of_sentence = |(number, tokens): &(usize, Range<usize>)| {
            let (scores, allowed) = self.sentence(tokens);
            answer(scores, &allowed)
                .map_err(|error| PyValueError::new_err(format!("sentence {number}: {error}")))
        };
        let mut layers: Vec<Vec<T>> = self.tags.iter().map(|_| Vec::new()).collect();
        for own in self.in_parts(|part| Vec::from_iter(part.iter().map(of_sentence))).into_iter().flatten() {
            layers.iter_mut().zip(own?).for_each(|(all, own)| all.extend(own));
        }
        Ok(layers)
    }
}

fn add(totals: &mut [Vec<f64>], factor: f64, terms: &[Vec<f64>]) {
    for (totals, terms) in totals.iter_mut().zip(terms) {
        totals.iter_mut().zip(terms).for_each(|(total, term)| *total += factor * term);
    }
}

#[pyclass(frozen, module = "tagloom._native")]
pub struct Crf(tagloom_crf::Crf);

impl Crf {
    /// Each sentence's loss, and the gradient of their sum by `weights`. One that no path fits has an infinite loss,
    /// and no gradient.
    fn losses(&self, batch: &Batch, part: &[(usize, Range<usize>)], weights: &[f64]) -> (Vec<f64>, Gradient) {
        let (mut losses, mut total, mut own) = (Vec::new(), self.0.zero_gradient(), self.0.zero_gradient());
        let loss = |tokens, gradient: &mut Gradient| {
            let (scores, allowed) = batch.sentence(tokens);
            let targets = Vec::from_iter(allowed.iter().map(|allowed| Target { allowed, cost: &[] }));
            self.0.loss(&scores, &targets, gradient).unwrap_or(f64::INFINITY)
        };
        // Sentences of one weight share a sum of the matrices' gradients.
        for run in part.chunk_by(|a, b| weights[a.0] == weights[b.0]) {
            let (weight, first) = (weights[run[0].0], losses.len());
            for (_, tokens) in run {
                let found = loss(tokens, &mut own);
                let weight = if found.is_finite() { weight } else { 0.0 };
                for (total, own) in total.emissions.iter_mut().zip(&own.emissions) {
                    total.extend(own.iter().map(|slope| weight * slope));
                }
                losses.push(found);
            }
            // One that failed may have left part of its gradient in the sum.
            if losses[first..].contains(&f64::INFINITY) {
                own = self.0.zero_gradient();
                for ((_, tokens), _) in
                    run.iter().zip(&losses[first..]).filter(|(_, found)| found.is_finite())
                {
                    loss(tokens, &mut own);
                }
            }
            add(&mut total.transitions, weight, &own.transitions);
            add(&mut total.coupling_matrices, weight, &own.coupling_matrices);
            own.transitions.iter_mut().chain(&mut own.coupling_matrices).for_each(|slopes| slopes.fill(0.0));
        }
        (losses, total)
    }
}

#[pymethods]
impl Crf {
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

    /// Returns the losses, and writes the gradients of the scores, the transitions and the pairs `into` arrays.
    fn loss(&self, py: Python, packed: Packed, weights: Vec<f64>, into: Floats) -> PyResult<Vec<f64>> {
        let (batch, mut losses, mut total) =
            (Batch::new(py, packed)?, vec![0.0; weights.len()], self.0.zero_gradient());
        let mut numbers = batch.sentences.iter();
        for (own, gradient) in py.detach(|| batch.in_parts(|part| self.losses(&batch, part, &weights))) {
            own.into_iter().zip(&mut numbers).for_each(|(loss, (number, _))| losses[*number] = loss);
            total.emissions.iter_mut().zip(gradient.emissions).for_each(|(total, own)| total.extend(own));
            add(&mut total.transitions, 1.0, &gradient.transitions);
            add(&mut total.coupling_matrices, 1.0, &gradient.coupling_matrices);
        }
        let Gradient { emissions: scores, transitions, coupling_matrices: pairs } = total;
        write(py, &into, &Vec::from_iter([scores, transitions, pairs].into_iter().flatten())).map(|()| losses)
    }

    fn marginals(&self, py: Python, packed: Packed, into: Floats) -> PyResult<()> {
        let batch = Batch::new(py, packed)?;
        let marginals = |scores, allowed: &[Allowed]| {
            let posterior = self.0.infer(scores, allowed)?;
            Ok((0..allowed.len()).map(|layer| posterior.marginals(layer)).collect())
        };
        write(py, &into, &py.detach(|| batch.answers(marginals))?)
    }

    fn decode(&self, py: Python, packed: Packed) -> PyResult<Vec<Vec<usize>>> {
        let batch = Batch::new(py, packed)?;
        py.detach(|| batch.answers(|scores, allowed| self.0.decode(scores, allowed)))
    }
}
