//! The witnesses of one head, and the labels that their combiner gives to a sequence.

use std::collections::BTreeSet;

use tagloom_corpus::Word;
use tagloom_crf::Allowed;

use super::combiner::{Combiner, Hearing};
use super::quality::Judge;
use super::witness::{Opinion, Prior, Witness};
use crate::Result;
use crate::decode::Marginals;
use crate::labels::{Head, HeadKind};
use crate::train::data::{Dataset, Example, untied};
use crate::train::job::Job;
use crate::train::sources::labels_in;

/// A combiner has few weights, and this many gold tokens settle them.
const ENOUGH_TOKENS: usize = 20_000;
/// Spans are cut at this probability, and a tag that is then less likely than `SURE` is left unknown.
const THRESHOLD: f64 = 0.35;
const SURE: f64 = 0.5;

/// The priors of a model of the gold, of a source that is fully trusted, and of that source's model.
const OF_GOLD: Prior = Prior { state: 0.0, label: 0.0, silence: 0.0, confidence: 0.4 };
const OF_SOURCE: Prior = Prior { state: 1.5, label: 1.5, silence: 1.5, confidence: 0.0 };
const OF_SOURCE_MODEL: Prior = Prior { state: 1.0, label: 1.0, silence: 1.5, confidence: 0.1 };

/// For one head: each source that has its layer, each such source's model, and a model of the gold.
pub(crate) struct Panel<'a> {
    judge: Judge<'a>,
    /// The head as the combiner sees it.
    chain: Head,
    agreements: Vec<f64>,
    /// The labels that the model of the gold has learnt.
    gold_labels: BTreeSet<Word>,
}

/// A gold example, with what a model of the gold predicts for it that has not seen it.
pub(crate) type Case<'a> = (&'a Example<'a>, Option<&'a Marginals>);

/// A panel that has learnt how far to trust its witnesses.
pub(crate) struct Ruling<'a> {
    panel: &'a Panel<'a>,
    combiner: Combiner<'a>,
}

impl<'a> Panel<'a> {
    /// `None` if no source has the layer of `head`. `text` are the examples beside the gold ones of `data`.
    pub(crate) fn new(
        job: &Job,
        heads: &'a [Head],
        head: usize,
        data: &'a Dataset,
        text: &[Example],
    ) -> Option<Self> {
        let sources = &data.sources;
        sources.of_head(head).next()?;
        let judge = Judge { sources, heads, head };
        let mut chain = untied(&heads[head]);
        if chain.is_class() {
            chain.kind = HeadKind::Tag;
        }
        let agreements = judge.agreements(&Vec::from_iter(data.train.iter().chain(text)));
        let mut gold_labels = labels_in(job.corpus, &chain.layer);
        gold_labels
            .extend(job.parent_heads().get(head).into_iter().flat_map(|of_parent| of_parent.labels.clone()));
        Some(Self { judge, chain, agreements, gold_labels })
    }

    fn is_class(&self) -> bool {
        self.judge.heads[self.judge.head].is_class()
    }

    fn hearing<'e>(&self, (example, of_gold): Case<'e>) -> Hearing<'e> {
        let Judge { sources, head, .. } = self.judge;
        let mut opinions = vec![Opinion { given: None, predicted: of_gold }];
        for testimony in sources.of_head(head).map(|source| &example.testimonies[source][head]) {
            let predicted = testimony.predicted.as_ref();
            opinions.extend([Some(&testimony.given), None].map(|given| Opinion { given, predicted }));
        }
        match self.is_class() {
            true => Hearing { tokens: 1, breaks: &[], opinions },
            false => Hearing { tokens: example.tokens(), breaks: &example.record.breaks, opinions },
        }
    }

    /// The gold states of `example`, for the tokens of its hearing.
    fn gold(&self, example: &Example) -> Allowed {
        let gold = &example.gold[self.judge.head];
        if !self.is_class() {
            return gold.clone();
        }
        let mut class = Allowed::default();
        class.push(gold.at(0).iter().map(|&state| state as usize));
        class
    }

    /// A guess at the skill of each source, from 0 for chance to 1, and the highest of those.
    pub(crate) fn skills(&self, gold: &[Case]) -> (Vec<f64>, f64) {
        let skills =
            self.judge.skills(&Vec::from_iter(gold.iter().map(|(example, _)| *example)), &self.agreements);
        let best = skills.iter().copied().fold(0.0, f64::max);
        (skills, best)
    }

    /// Learns from the `gold` cases. Unless it `hears_sources`, the model of the gold is its only witness.
    pub(crate) fn rule(&'a self, gold: &[Case], hears_sources: bool, seed: u64) -> Ruling<'a> {
        let Judge { sources, head, .. } = self.judge;
        let mut witnesses =
            vec![Witness::new(&self.chain, &self.chain, |label| self.gold_labels.contains(label), OF_GOLD)];
        // The best source is trusted in full, and one that is no better than chance not at all.
        let (skills, best) = self.skills(gold);
        let trust = Vec::from_iter(skills.iter().map(|skill| if best > 0.0 { skill / best } else { 1.0 }));
        // Sources share many of their errors, so several weigh less than their sum.
        let scale = trust.iter().sum::<f64>().sqrt().recip();
        for (source, trust) in sources.of_head(head).zip(trust).filter(|_| hears_sources) {
            let uses = |label: &str| sources.uses(source, head, label);
            let witness = |prior: Prior| {
                Witness::new(&sources.heads[head], &self.chain, uses, prior.scaled(scale * trust))
            };
            witnesses.extend([OF_SOURCE, OF_SOURCE_MODEL].map(witness));
        }
        let mut combiner = Combiner::new(&self.chain, witnesses);
        let tokens: usize = gold.iter().map(|&case| self.hearing(case).tokens).sum();
        let sample = gold.iter().step_by(tokens.div_ceil(ENOUGH_TOKENS).max(1));
        combiner.fit(&Vec::from_iter(sample.map(|&case| (self.hearing(case), self.gold(case.0)))), seed);
        Ruling { panel: self, combiner }
    }
}

impl Ruling<'_> {
    /// `-ln P(gold)` of a `case` that it has not learnt from.
    pub(crate) fn loss(&self, case: Case) -> f64 {
        self.combiner.loss(&self.panel.hearing(case), &self.panel.gold(case.0), |_, _| {}).unwrap_or(0.0)
    }

    /// The states that it is sure enough of, around any gold labels of the example. The other tokens are left unknown.
    pub(crate) fn targets(&self, case: Case) -> Result<Allowed> {
        let (example, head) = (case.0, &self.panel.chain);
        let known = self.panel.gold(example);
        let posterior =
            self.combiner.posterior(&self.panel.hearing(case), &known).map_err(|_| example.ill_formed())?;
        let marginals = Marginals::new(&posterior, 0, head, &known);
        let mut targets = Allowed::default();
        // A class is decided once, and is the state of every token.
        for (state, probability) in
            marginals.decode(head, THRESHOLD).into_iter().cycle().take(example.tokens())
        {
            targets.push((probability >= SURE).then_some(state));
        }
        Ok(targets)
    }
}
