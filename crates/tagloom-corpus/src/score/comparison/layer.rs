//! How two systems differ in one layer.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Map, Value, json};

use super::answers::LayerAnswers;
use super::changes::{Change, ChangeKind, changes};
use crate::classes::plain_spelling;
use crate::score::counts::Counts;
use crate::score::interval::Interval;
use crate::score::layer::resampled;
use crate::score::tally::{Claim, Location, Sample, Tally};
use crate::{Record, Word};

/// A gold record that has tokens.
pub(super) struct GoldRecord<'a> {
    pub(super) record: &'a Record,
    pub(super) location: Location<'a>,
    /// Whether the new system has learnt from it, and the old one has not.
    pub(super) favours_new: bool,
}

/// Two systems' scores on the same labels.
#[derive(Debug, Clone, Copy)]
pub struct Difference {
    pub old: Counts,
    pub new: Counts,
    /// The 95% interval of the new F1 less the old.
    pub interval: Interval,
    /// The gold labels that only the new system finds, and those that only the old one does.
    pub won: usize,
    pub lost: usize,
}

impl Difference {
    fn new([old, new]: [Counts; 2], interval: Interval, won: usize) -> Self {
        Self { old, new, interval, won, lost: old.correct + won - new.correct }
    }

    /// The new F1 less the old.
    pub fn f1(&self) -> f64 {
        self.new.f1() - self.old.f1()
    }

    pub fn is_worse(&self) -> bool {
        self.interval[1] < 0.0
    }

    pub fn is_better(&self) -> bool {
        self.interval[0] > 0.0
    }

    fn to_json(self) -> Value {
        json!({
            "old": self.old.f1(),
            "new": self.new.f1(),
            "difference": self.f1(),
            "difference_interval": self.interval,
            "won": self.won,
            "lost": self.lost,
            "support": self.old.gold,
        })
    }
}

#[derive(Debug, Clone)]
pub struct LayerComparison {
    pub total: Difference,
    /// The same on the records that do not favour the new system by its having learnt them; `None` if that is all.
    pub unlearnt: Option<Interval>,
    /// For the old and the new system, whether it has the layer. One that lacks it counts as finding nothing.
    pub is_in: [bool; 2],
    /// The class that the total leaves out.
    pub neutral: Option<Word>,
    /// In the order of the gold, without those of the neutral class.
    pub changes: Vec<Change>,
    pub tally: Tally<2>,
    won_by_label: HashMap<Word, usize>,
}

/// Gives one spelling to classes that two systems type differently.
#[derive(Default)]
struct Spellings {
    are_classes: bool,
    first: HashMap<String, Word>,
}

impl Spellings {
    fn of(&mut self, label: &Word) -> Word {
        match self.are_classes {
            true => self.first.entry(plain_spelling(label)).or_insert_with(|| label.clone()).clone(),
            false => label.clone(),
        }
    }
}

/// Both systems' claims in one record, matched by their tokens and labels.
fn join(answers: [Option<&LayerAnswers>; 2], record: usize, spellings: &mut Spellings) -> Vec<Claim<2>> {
    let mut joined: BTreeMap<(usize, usize, Word), [Counts; 2]> = BTreeMap::new();
    for (system, answers) in answers.into_iter().enumerate() {
        for Claim { tokens, label, counts } in
            answers.into_iter().flat_map(|answers| answers.of_record(record))
        {
            let total =
                &mut joined.entry((tokens.start, tokens.end, spellings.of(label))).or_default()[system];
            *total = *total + counts[0];
        }
    }
    let claim = |((start, end, label), [old, new]): ((usize, usize, Word), [Counts; 2])| {
        // A system without the layer has made no claim, and has missed the gold labels all the same.
        let counts = [old, new].map(|counts| Counts { gold: old.gold.max(new.gold), ..counts });
        Claim { tokens: start..end, label, counts }
    };
    joined.into_iter().map(claim).collect()
}

impl LayerComparison {
    /// `answers` are the old system's and the new one's. `are_classes` says whether their labels are classes.
    pub(super) fn new(gold: &[GoldRecord], answers: [Option<&LayerAnswers>; 2], are_classes: bool) -> Self {
        let mut spellings = Spellings { are_classes, ..Spellings::default() };
        // A file of predictions may not show its neutral class, and both F1s must leave out the same one.
        let neutral = answers.iter().flatten().rev().find_map(|answers| answers.neutral.as_ref());
        let neutral = neutral.map(|class| spellings.of(class));
        let (mut tally, mut unlearnt) = (Tally::default(), Sample::default());
        let mut won_by_label: HashMap<Word, usize> = HashMap::new();
        let mut all_changes = Vec::new();
        for &GoldRecord { record, location, favours_new } in gold {
            let claims = join(answers, location.record, &mut spellings);
            tally.add(location, &claims, neutral.as_ref());
            for Claim { label, counts: [old, new], .. } in &claims {
                *won_by_label.entry(label.clone()).or_default() += new.correct.saturating_sub(old.correct);
            }
            let counted =
                Vec::from_iter(claims.iter().filter(|claim| Some(&claim.label) != neutral.as_ref()));
            if !favours_new {
                counted.iter().for_each(|claim| unlearnt.add(location, claim.tokens.start, claim.counts));
            }
            if answers.iter().all(Option::is_some) {
                all_changes.extend(changes(record, &counted));
            }
        }
        let won =
            won_by_label.iter().filter(|(label, _)| Some(*label) != neutral.as_ref()).map(|(_, won)| won);
        Self {
            total: Difference::new(tally.all.total, tally.all.interval(), won.sum()),
            unlearnt: (unlearnt.total != tally.all.total).then(|| unlearnt.interval()),
            is_in: answers.map(|answers| answers.is_some()),
            neutral,
            changes: all_changes,
            tally,
            won_by_label,
        }
    }

    /// The difference in each label, in alphabetical order.
    pub fn by_label(&self) -> Vec<(&Word, Difference)> {
        let labels = self.tally.labels();
        let intervals = self.tally.intervals(labels.iter().map(|(label, _)| *label));
        let labels = labels.into_iter().zip(intervals);
        labels
            .map(|((label, counts), interval)| {
                (label, Difference::new(counts, interval, self.won_by_label[label]))
            })
            .collect()
    }

    pub(super) fn to_json(&self) -> Value {
        let mut json = self.total.to_json();
        for kind in [ChangeKind::WrongAdded, ChangeKind::WrongRemoved] {
            json[kind.name()] = self.changes.iter().filter(|change| change.kind == kind).count().into();
        }
        json["resampled"] = resampled(&self.tally).into();
        if let Some(system) = self.is_in.iter().position(|is_in| !is_in) {
            json["missing_from"] = ["old", "new"][system].into();
        }
        if let Some(neutral) = &self.neutral {
            json["neutral"] = neutral.as_str().into();
        }
        if let Some(interval) = self.unlearnt {
            json["unlearnt_difference_interval"] = json!(interval);
        }
        let by_label =
            self.by_label().into_iter().map(|(label, scores)| (label.to_string(), scores.to_json()));
        json["by_label"] = Map::from_iter(by_label).into();
        json["changes"] = self.changes.iter().map(Change::to_json).collect();
        json
    }
}
