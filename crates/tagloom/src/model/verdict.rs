//! Decides a sentence's class, makes the tokens agree with it, and says which of them are its evidence.

use indexmap::IndexMap;
use tagloom_corpus::{Verdict, Word};
use tagloom_crf::{Allowed, SpanProbability};

use super::balance::Opinions;
use super::calibration::sigmoid;
use super::{Answer, Balance, Belief, SentenceLayer};
use crate::settings::Classifier;

/// Of a layer with more classes, only the likeliest have their evidence written.
const MOST_EXPLAINED: usize = 20;
/// The highest score of a token that is not evidence.
const BELOW_HALF: f64 = 0.4999;

impl SentenceLayer<'_> {
    /// `[tokens]`: the probability that each token has a label of witness `head` that speaks for `class`.
    fn support(&self, head: usize, belief: &Belief, class: usize) -> Vec<f64> {
        let (head, class) = (&self.heads[head], &self.classes()[class]);
        let labels =
            Vec::from_iter((0..head.labels.len()).filter(|&label| head.class_of(label) == Some(class)));
        let rows = belief.testimony.iter().flat_map(|own| own.labels.chunks_exact(head.labels.len()));
        rows.map(|row| labels.iter().map(|&label| row[label]).sum()).collect()
    }

    /// The probabilities that no witness has a label, and that one has.
    fn chances(&self, beliefs: &[Belief]) -> [f64; 2] {
        let each = beliefs[self.witnesses.clone()].iter().flat_map(|belief| &belief.testimony);
        each.fold([1.0, 0.0], |[none, any], own| [none * own.chances[0], any + none * own.chances[1]])
    }

    /// `None` unless the evidence has a say in the class. `beliefs` are those of all heads, before they are settled.
    ///
    /// By the evidence, a sentence is neutral if it has no label. The other classes share the rest by their
    /// expected numbers of tokens.
    pub(crate) fn opinions(&self, beliefs: &[Belief], known: &Allowed) -> Option<Opinions> {
        let neutral = self.heads[self.head].outside().filter(|_| self.classifier().is_crf())?;
        let count =
            |class| self.witnesses.clone().flat_map(|head| self.support(head, &beliefs[head], class)).sum();
        let mut evidence: Vec<f64> = (0..self.classes().len()).map(count).collect();
        let ([none, any], total) =
            (self.chances(beliefs), evidence.iter().sum::<f64>().max(f64::MIN_POSITIVE));
        evidence.iter_mut().for_each(|count| *count = any * (*count / total));
        evidence[neutral] = none;
        Some(Opinions::new(&evidence, &beliefs[self.head].classes, Some(neutral), |class| {
            known.permits(0, class)
        }))
    }

    /// Chooses the class first, and then revises the witnesses under it: a neutral sentence has no label, and any
    /// other at least one.
    pub(crate) fn settle(&self, beliefs: &mut [Belief], balance: Option<Balance>, known: &Allowed) {
        let opinions = self.opinions(beliefs, known);
        let weighed = opinions.as_ref().map(|opinions| balance.unwrap_or_default().apply(opinions));
        let ([_, any], classes) =
            (self.chances(beliefs), weighed.unwrap_or_else(|| beliefs[self.head].classes.clone()));
        let telling: f64 = self.telling().map(|class| classes[class]).sum();
        beliefs[self.head] = Belief::of_classes(classes);
        let class = beliefs[self.head].best(0);
        let has_labels = Some(class) != self.heads[self.head].outside();
        for head in self.witnesses.clone() {
            let own = beliefs[head].testimony.as_ref().map_or(0.0, |own| own.chances[1]);
            // Attention's scores stay as the paper has them.
            let own = if opinions.is_some() { own / any.max(f64::MIN_POSITIVE) * telling } else { own };
            beliefs[head] = std::mem::take(&mut beliefs[head]).revised(&self.heads[head], own, has_labels);
        }
        if has_labels && !beliefs[self.witnesses.clone()].iter().any(Belief::has_demanded_span) {
            let each = self
                .witnesses
                .clone()
                .filter_map(|head| Some((head, self.best_span(head, &beliefs[head], class)?)));
            if let Some((head, span)) = each.max_by(|a, b| a.1.probability.total_cmp(&b.1.probability)) {
                beliefs[head].demand(span);
            }
        }
    }

    /// The likeliest span that speaks for `class`, or where none is likely enough to be listed, the likeliest token.
    fn best_span(&self, head: usize, belief: &Belief, class: usize) -> Option<SpanProbability> {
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

    /// `answers` are those of all heads, once settled. `scores` gives a head's `[tokens, states]` in the first pass.
    pub(crate) fn verdict(
        &self,
        answers: &[Answer],
        scores: impl Fn(usize) -> Vec<f64>,
        n_best: usize,
    ) -> (Word, Verdict) {
        let Answer { belief, calibration, known, .. } = answers[self.head];
        let (class, ranked) = (belief.best(0), belief.likely(0).iter().map(|&(class, _)| class as usize));
        let confidence =
            if known.at(0).len() == 1 { 1.0 } else { calibration.tokens.apply(belief.classes[class]) };
        let has_evidence = |class: &usize| {
            self.classifier() != Classifier::Last && Some(*class) != self.heads[self.head].outside()
        };
        let mut explained: Vec<usize> = ranked.clone().take(MOST_EXPLAINED).filter(has_evidence).collect();
        explained.sort_unstable();
        let evidence: Vec<Vec<f64>> = match self.witnesses.clone().next() {
            _ if explained.is_empty() => Vec::new(),
            None => shares(&scores(self.head), &belief.classes, &explained),
            Some(head) if !self.classifier().is_crf() => self.attention(head, &scores(head), &explained),
            Some(_) => explained.iter().map(|&class| self.found(answers, class)).collect(),
        };
        let named = |(&class, own): (&usize, Vec<f64>)| {
            (self.classes()[class].clone(), own.into_iter().map(|score| score as f32).collect())
        };
        let verdict = Verdict {
            confidence: Some(confidence as f32),
            evidence: explained.iter().zip(evidence).map(named).collect::<IndexMap<_, _>>(),
            n_best: ranked
                .take(n_best)
                .map(|class| (self.classes()[class].clone(), belief.classes[class]))
                .collect(),
        };
        (self.classes()[class].clone(), verdict)
    }

    /// A token is evidence just if it was given a label for `class`. On each side of 0.5, the likelier ranks higher.
    fn found(&self, answers: &[Answer], class: usize) -> Vec<f64> {
        let mut scores = vec![0.0_f64; answers[self.witnesses.start].belief.tokens()];
        for index in self.witnesses.clone() {
            let Answer { head, belief, calibration, .. } = answers[index];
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
