//! Teaches a trained model a few records at once, without training it again.
//!
//! It is a perceptron on top of the whole model: each sequence is tagged, and wherever the given label is not clearly the
//! answer, the emission of its state is raised. That is repeated until nothing is left to raise.

use tagloom_corpus::{Record, same_name};
use tagloom_crf::{Allowed, Bioes, Role};

use super::Model;
use crate::Result;
use crate::decode::{Marginals, TagOptions, logit};
use crate::encoders::neural::VectorCache;
use crate::encoders::{Contexts, Corrections, KeptEncoding, Offsets, contexts};
use crate::labels::{SentenceLayer, known_states, max_sequence_tokens, sentence_layers, sequences_to_tag};

/// A given label is learnt once it is the answer, and has this probability.
const SURE: f64 = 0.6;
/// A step aims at this probability, but is no shorter and no longer than [`STEPS`]. The tokens of a span all step together,
/// so long steps would overshoot.
const AIM: f64 = 0.75;
const STEPS: [f64; 2] = [0.25, 1.5];
/// Labels that are not learnt after this many steps cannot be: they may be ill-formed, or contradict each other.
const MAX_ROUNDS: usize = 30;
/// One sequence's steps may disturb another that shares its words, so all are gone through up to this many times.
const MAX_PASSES: usize = 3;

/// One sequence to learn.
struct Lesson<'a> {
    sequence: &'a Record,
    encoding: KeptEncoding,
    contexts: Vec<Contexts>,
    /// For each token, how new its word is to the model.
    novelties: Vec<f64>,
    /// For each head.
    gold: Vec<Allowed>,
}

impl Model {
    /// Makes it give the labels that `records` have, and lean towards them for the same words elsewhere. That replaces any
    /// earlier corrections, and is not saved. Where records contradict each other, the last one wins.
    ///
    /// `is_annotated` says whether a record's `O` in a layer rules out a span type.
    pub fn correct(
        &mut self,
        records: &[Record],
        is_annotated: impl Fn(&Record, &str, &str) -> bool,
    ) -> Result<()> {
        self.corrections = Corrections::default();
        let mut records =
            Vec::from_iter(records.iter().map(|record| Record { text: None, ..record.clone() }));
        self.prepare_records(&mut records)?;
        self.load_encoders()?;
        // They are cut as a copy without labels will be.
        let most = max_sequence_tokens(&self.heads, self.first_stage.crf.coupling());
        let mut sequences = Vec::new();
        for record in &records {
            let cuts = sequences_to_tag(record, &self.heads, most, self.lengths, false);
            sequences.extend(cuts.into_iter().map(|tokens| record.part(tokens)));
        }
        let encodings = KeptEncoding::all(
            &self.first_stage.encoder,
            &self.featuriser,
            &sequences,
            &VectorCache::open()?,
        )?;
        let mut lessons = Vec::new();
        for (sequence, encoding) in sequences.iter().zip(encodings) {
            // A class that contradicts its tied layer is left for training to report.
            if let Ok(gold) = self.gold_of(sequence, &is_annotated) {
                let novelties = sequence.tokens.iter().map(|token| self.featuriser.novelty(token)).collect();
                lessons.push(Lesson {
                    sequence,
                    encoding,
                    contexts: contexts(&sequence.tokens),
                    novelties,
                    gold,
                });
            }
        }
        for _ in 0..MAX_PASSES {
            let mut has_stepped = false;
            for lesson in &mut lessons {
                has_stepped |= self.learn(lesson)?;
            }
            if !has_stepped {
                break;
            }
        }
        Ok(())
    }

    fn gold_of(
        &self,
        sequence: &Record,
        is_annotated: impl Fn(&Record, &str, &str) -> bool,
    ) -> Result<Vec<Allowed>> {
        let mut gold = known_states(sequence, &self.heads)?;
        self.possible_states(sequence, &mut gold, true);
        for (head, gold) in self.heads.iter().zip(&mut gold) {
            let Some(spans) =
                head.spans().filter(|_| sequence.layers.keys().any(|name| same_name(name, &head.layer)))
            else {
                continue;
            };
            let open_types =
                (0..spans.types).filter(|&kind| !is_annotated(sequence, &head.layer, &head.labels[kind]));
            let open =
                Vec::from_iter(open_types.flat_map(|kind| Role::ALL.map(|role| spans.state(role, kind))));
            let given = std::mem::take(gold);
            for states in (0..sequence.tokens.len()).map(|token| given.at(token)) {
                let open = if states == [Bioes::OUTSIDE as u32] { &open[..] } else { &[] };
                gold.push(states.iter().map(|&state| state as usize).chain(open.iter().copied()));
            }
        }
        Ok(gold)
    }

    /// Returns whether it had anything to learn. A head that cannot learn the `lesson` is left as it was, and let off.
    fn learn(&mut self, lesson: &mut Lesson) -> Result<bool> {
        let mut steps = self.steps(lesson)?;
        if steps.is_empty() {
            return Ok(false);
        }
        let before = self.corrections.clone();
        for _ in 0..MAX_ROUNDS {
            for &([head, token, state], step) in &steps {
                self.corrections.raise(&lesson.contexts[token], lesson.novelties[token], [head, state], step);
            }
            steps = self.steps(lesson)?;
            if steps.is_empty() {
                return Ok(true);
            }
        }
        self.corrections = before;
        steps.iter().for_each(|&([head, ..], _)| lesson.gold[head] = Allowed::default());
        self.learn(lesson)
    }

    /// How far to raise the states whose gold is not learnt yet.
    fn steps(&self, lesson: &Lesson) -> Result<Offsets> {
        let mut unknown = vec![Allowed::default(); self.heads.len()];
        let possible = self.possible_states(lesson.sequence, &mut unknown, false);
        let possible = possible.as_deref().unwrap_or(&unknown);
        let (mut marginals, _) = self.predict(
            lesson.sequence,
            lesson.encoding.encoded(),
            &self.heads,
            [&unknown, possible],
            TagOptions::default(),
        )?;
        let mut steps = Offsets::new();
        for layer in sentence_layers(&self.heads) {
            layer.decode_class(
                &mut marginals,
                self.calibrations[layer.head].class_weights,
                &unknown[layer.head],
            );
            let (of_class, gold) = (&marginals[layer.head], &lesson.gold[layer.head]);
            if let Some(step) = step_at(of_class, gold, 0, of_class.best(0)) {
                gold.at(0)
                    .iter()
                    .for_each(|&class| lesson.add_class_steps(&layer, class as usize, step, &mut steps));
            }
        }
        for (index, head) in self.heads.iter().enumerate().filter(|(_, head)| !head.is_class()) {
            let (marginals, gold) = (&marginals[index], &lesson.gold[index]);
            for (token, (answer, _)) in
                marginals.decode(head, self.calibrations[index].threshold).into_iter().enumerate()
            {
                if let Some(step) = step_at(marginals, gold, token, answer) {
                    steps.extend(gold.at(token).iter().map(|&state| ([index, token, state as usize], step)));
                }
            }
        }
        Ok(steps)
    }
}

impl Lesson<'_> {
    /// Adds the `steps` that raise a `class` of `layer`. Its evidence may outweigh it, so that is raised too.
    fn add_class_steps(&self, layer: &SentenceLayer, class: usize, step: f64, steps: &mut Offsets) {
        let tokens = 0..self.contexts.len();
        // A class's score is the sum of its emissions over the tokens.
        steps.extend(tokens.clone().map(|token| ([layer.head, token, class], step / tokens.len() as f64)));
        for head in layer.evidence_heads.clone() {
            if let Some(outside) =
                layer.heads[head].outside().filter(|_| layer.neutral_index() == Some(class))
            {
                steps.extend(tokens.clone().map(|token| ([head, token, outside], step)));
                continue;
            }
            // Where the evidence is not marked, it is taken to be the rarest word.
            let unmarked = tokens.clone().filter(|&token| self.gold[head].at(token).is_empty());
            if let Some(token) = unmarked.max_by(|&a, &b| self.novelties[a].total_cmp(&self.novelties[b])) {
                steps.extend(layer.states_for(head, class).map(|state| ([head, token, state], step)));
            }
        }
    }
}

/// How far to raise the `gold` states of `token`, which has this `answer`. `None` if they are learnt or unknown.
fn step_at(marginals: &Marginals, gold: &Allowed, token: usize, answer: usize) -> Option<f64> {
    let right = marginals.likely(token).iter().filter(|(state, _)| gold.permits(token, *state as usize));
    let probability: f64 = right.map(|&(_, probability)| f64::from(probability)).sum();
    let is_learnt = gold.at(token).is_empty() || (gold.permits(token, answer) && probability >= SURE);
    (!is_learnt).then(|| (logit(AIM) - logit(probability.clamp(0.001, AIM))).clamp(STEPS[0], STEPS[1]))
}
