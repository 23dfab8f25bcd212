//! Decides a sentence's class, makes the tokens agree with it, and says which of them are its evidence.

use indexmap::IndexMap;
use tagloom_corpus::Word;
use tagloom_crf::{Allowed, SpanProbability};

use super::annotation::HeadPrediction;
use super::calibration::sigmoid;
use super::class_weights::ClassTerms;
use super::{Calibration, ClassWeights, Marginals};
use crate::labels::SentenceLayer;
use crate::settings::Classifier;

/// Of a layer with more classes, only the likeliest have their evidence written.
const MOST_EXPLAINED: usize = 20;
/// The highest score of a token that is not evidence.
const BELOW_HALF: f64 = 0.4999;

/// What one sequence says of a sentence layer.
pub(super) struct SequenceClass {
    tokens: usize,
    probabilities: Vec<f64>,
    class: usize,
    /// Whether the known labels left no other class.
    is_given: bool,
    /// For the likeliest classes, each token's score.
    evidence: IndexMap<usize, Vec<f64>>,
}

impl SentenceLayer<'_> {
    /// `[tokens]`: the probability that each token has a label of witness `head` that speaks for `class`.
    fn support(&self, head: usize, belief: &Marginals, class: usize) -> Vec<f64> {
        let (head, class) = (&self.heads[head], &self.classes()[class]);
        let labels =
            Vec::from_iter((0..head.labels.len()).filter(|&label| head.class_of(label) == Some(class)));
        let rows = belief.testimony.iter().flat_map(|own| own.labels.chunks_exact(head.labels.len()));
        rows.map(|row| labels.iter().map(|&label| row[label]).sum()).collect()
    }

    /// The probabilities that no witness has a label, and that one has.
    fn chances(&self, beliefs: &[Marginals]) -> [f64; 2] {
        let each = beliefs[self.evidence_heads.clone()].iter().flat_map(|belief| &belief.testimony);
        each.fold([1.0, 0.0], |[none, any], own| [none * own.chances[0], any + none * own.chances[1]])
    }

    /// `None` unless the evidence has a say in the class. `beliefs` are those of all heads, before they are settled.
    ///
    /// By the evidence, a sentence is neutral if it has no label. The other classes share the rest by their
    /// expected numbers of tokens.
    pub(crate) fn class_terms(&self, beliefs: &[Marginals], known: &Allowed) -> Option<ClassTerms> {
        let neutral = self.heads[self.head].outside().filter(|_| self.classifier().is_crf())?;
        let count = |class| {
            self.evidence_heads.clone().flat_map(|head| self.support(head, &beliefs[head], class)).sum()
        };
        let mut evidence: Vec<f64> = (0..self.classes().len()).map(count).collect();
        let ([none, any], total) =
            (self.chances(beliefs), evidence.iter().sum::<f64>().max(f64::MIN_POSITIVE));
        evidence.iter_mut().for_each(|count| *count = any * (*count / total));
        evidence[neutral] = none;
        Some(ClassTerms::new(&evidence, &beliefs[self.head].classes, Some(neutral), |class| {
            known.permits(0, class)
        }))
    }

    /// Chooses the class first, and then revises the witnesses under it: a neutral sentence has no label, and any
    /// other at least one.
    pub(crate) fn decode_class(
        &self,
        beliefs: &mut [Marginals],
        balance: Option<ClassWeights>,
        known: &Allowed,
    ) {
        let opinions = self.class_terms(beliefs, known);
        let weighed = opinions.as_ref().map(|opinions| balance.unwrap_or_default().apply(opinions));
        let ([_, any], classes) =
            (self.chances(beliefs), weighed.unwrap_or_else(|| beliefs[self.head].classes.clone()));
        let telling: f64 = self.non_neutral_classes().map(|class| classes[class]).sum();
        beliefs[self.head] = Marginals::of_classes(classes);
        let class = beliefs[self.head].best(0);
        let has_labels = Some(class) != self.heads[self.head].outside();
        for head in self.evidence_heads.clone() {
            let own = beliefs[head].testimony.as_ref().map_or(0.0, |own| own.chances[1]);
            // Attention's scores stay as the paper has them.
            let own = if opinions.is_some() { own / any.max(f64::MIN_POSITIVE) * telling } else { own };
            beliefs[head] = std::mem::take(&mut beliefs[head]).revised(&self.heads[head], own, has_labels);
        }
        if has_labels && !beliefs[self.evidence_heads.clone()].iter().any(Marginals::has_demanded_span) {
            let each = self
                .evidence_heads
                .clone()
                .filter_map(|head| Some((head, self.best_span(head, &beliefs[head], class)?)));
            if let Some((head, span)) = each.max_by(|a, b| a.1.probability.total_cmp(&b.1.probability)) {
                beliefs[head].demand(span);
            }
        }
    }

    /// The likeliest span that speaks for `class`, or where none is likely enough to be listed, the likeliest token.
    fn best_span(&self, head: usize, belief: &Marginals, class: usize) -> Option<SpanProbability> {
        let (head, class) = (&self.heads[head], &self.classes()[class]);
        let speaks = |span: &SpanProbability| head.class_of(span.kind) == Some(class);
        belief.spans.iter().copied().find(speaks).or_else(|| {
            let (cells, width) = (belief.testimony.as_ref()?.labels.iter().enumerate(), head.labels.len());
            let single = |(cell, &probability): (usize, &f64)| SpanProbability {
                start: cell / width,
                end: cell / width + 1,
                kind: cell % width,
                probability,
            };
            let possible = cells.map(single).filter(|span| speaks(span) && span.probability > 0.0);
            possible.max_by(|a, b| a.probability.total_cmp(&b.probability))
        })
    }

    /// `answers` are those of all heads, once settled. `emissions` gives a head's `[tokens, states]` in the
    /// first stage; without it, no evidence is read.
    pub(super) fn predict(
        &self,
        answers: &[HeadPrediction],
        emissions: Option<&dyn Fn(usize) -> Vec<f64>>,
        tokens: usize,
    ) -> SequenceClass {
        let HeadPrediction { marginals: belief, known, .. } = answers[self.head];
        let ranked = belief.likely(0).iter().map(|&(class, _)| class as usize);
        let has_evidence = |class: &usize| {
            self.classifier() != Classifier::Last && Some(*class) != self.heads[self.head].outside()
        };
        let explained: Vec<usize> = ranked.take(MOST_EXPLAINED).filter(has_evidence).collect();
        let evidence: Vec<Vec<f64>> =
            match (emissions.filter(|_| !explained.is_empty()), self.evidence_heads.clone().next()) {
                (None, _) => Vec::new(),
                (Some(emissions), None) => shares(&emissions(self.head), &belief.classes, &explained),
                (Some(emissions), Some(head)) if !self.classifier().is_crf() => {
                    self.attention(head, &emissions(head), &explained)
                }
                _ => explained.iter().map(|&class| self.found(answers, class)).collect(),
            };
        SequenceClass {
            tokens,
            probabilities: belief.classes.clone(),
            class: belief.best(0),
            is_given: known.at(0).len() == 1,
            evidence: explained.into_iter().zip(evidence).collect(),
        }
    }

    /// The class of a record and its probabilities, from those of its `pieces`.
    ///
    /// A record is neutral only if all of it is, so one piece decides: the surest of those with something to find,
    /// or else the least sure. Without a neutral class, all pieces have a say, by their lengths.
    fn combine(&self, pieces: &[SequenceClass]) -> Option<(usize, Vec<f64>)> {
        if let [only] = pieces {
            return Some((only.class, only.probabilities.clone()));
        }
        let sureness = |piece: &SequenceClass| piece.probabilities[piece.class];
        if let Some(neutral) = self.heads[self.head].outside() {
            let telling = pieces.iter().filter(|piece| piece.class != neutral);
            let mut votes = vec![0.0; self.classes().len()];
            telling.clone().for_each(|piece| votes[piece.class] += sureness(piece));
            let deciding = telling
                .max_by(|a, b| {
                    votes[a.class].total_cmp(&votes[b.class]).then(sureness(a).total_cmp(&sureness(b)))
                })
                .or_else(|| pieces.iter().min_by(|a, b| sureness(a).total_cmp(&sureness(b))))?;
            return Some((deciding.class, deciding.probabilities.clone()));
        }
        let tokens = pieces.iter().map(|piece| piece.tokens as f64).reduce(|a, b| a + b)?;
        let geometric_mean = |class: usize| {
            let log = |piece: &SequenceClass| {
                piece.tokens as f64 * piece.probabilities[class].max(f64::MIN_POSITIVE).ln()
            };
            (pieces.iter().map(log).sum::<f64>() / tokens).exp()
        };
        let means = Vec::from_iter((0..self.classes().len()).map(geometric_mean));
        let total: f64 = means.iter().sum();
        let best = (0..means.len()).max_by(|&a, &b| means[a].total_cmp(&means[b]))?;
        Some((best, means.into_iter().map(|mean| mean / total).collect()))
    }

    /// What is written of a record that was read in these `pieces`; `None` if there are none.
    pub(super) fn class_of_record(
        &self,
        pieces: Vec<SequenceClass>,
        calibration: &Calibration,
        n_best: usize,
    ) -> Option<(Word, tagloom_corpus::ClassPrediction)> {
        let (class, probabilities) = self.combine(&pieces)?;
        let mut ranked = Vec::from_iter(0..probabilities.len());
        ranked.sort_by(|&a, &b| (probabilities[b] as f32).total_cmp(&(probabilities[a] as f32)));
        let mut explained = Vec::from_iter(ranked.iter().copied().take(MOST_EXPLAINED));
        explained.retain(|class| pieces.iter().any(|piece| piece.evidence.contains_key(class)));
        explained.sort_unstable();
        let evidence = |class: usize| {
            let of_piece = |piece: &SequenceClass| {
                piece.evidence.get(&class).cloned().unwrap_or_else(|| vec![0.0; piece.tokens])
            };
            (
                self.classes()[class].clone(),
                pieces.iter().flat_map(of_piece).map(|score| score as f32).collect(),
            )
        };
        let is_given = pieces.iter().all(|piece| piece.is_given);
        let verdict = tagloom_corpus::ClassPrediction {
            confidence: Some(if is_given {
                1.0
            } else {
                calibration.tokens.apply(probabilities[class]) as f32
            }),
            evidence: explained.into_iter().map(evidence).collect(),
            n_best: ranked
                .into_iter()
                .take(n_best)
                .map(|class| (self.classes()[class].clone(), probabilities[class]))
                .collect(),
        };
        Some((self.classes()[class].clone(), verdict))
    }

    /// A token is evidence just if it was given a label for `class`. On each side of 0.5, the likelier ranks higher.
    fn found(&self, answers: &[HeadPrediction], class: usize) -> Vec<f64> {
        let mut scores = vec![0.0_f64; answers[self.evidence_heads.start].marginals.tokens()];
        for index in self.evidence_heads.clone() {
            let HeadPrediction { head, marginals: belief, calibration, .. } = answers[index];
            let decoded = belief.decode(head, calibration.threshold).into_iter();
            for ((score, support), (state, _)) in
                scores.iter_mut().zip(self.support(index, belief, class)).zip(decoded)
            {
                let is_found = head.label_of(state).and_then(|label| head.class_of(label))
                    == Some(&self.classes()[class]);
                *score = score.max(if is_found {
                    0.5 + 0.5 * support.min(1.0)
                } else {
                    BELOW_HALF * support.min(1.0)
                });
            }
        }
        scores
    }

    /// The attention's own scores, which it gives the witness as logits.
    fn attention(&self, head: usize, scores: &[f64], classes: &[usize]) -> Vec<Vec<f64>> {
        let of_class = |&class: &usize| {
            let states = self.states_for(head, class);
            let logit =
                |row: &[f64]| states.clone().map(|state| row[state]).fold(f64::NEG_INFINITY, f64::max);
            scores.chunks_exact(self.heads[head].states()).map(logit).map(sigmoid).collect()
        };
        classes.iter().map(of_class).collect()
    }
}

/// Evidence where no head holds any: what each token adds to a class's score above the mean of all classes. The
/// token that adds most gets the class's probability, and the others their share of that.
fn shares(scores: &[f64], probabilities: &[f64], classes: &[usize]) -> Vec<Vec<f64>> {
    let rows = scores.chunks_exact(probabilities.len());
    let means: Vec<f64> = rows.clone().map(|row| row.iter().sum::<f64>() / row.len() as f64).collect();
    let of_class = |&class: &usize| {
        let added: Vec<f64> =
            rows.clone().zip(&means).map(|(row, mean)| (row[class] - mean).max(0.0)).collect();
        let most = added.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        added.into_iter().map(|own| probabilities[class].min(1.0) * (own / most)).collect()
    };
    classes.iter().map(of_class).collect()
}
