//! The spans, tags and classes on which two systems differ, in their context.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::{Value, json};

use crate::score::tally::Claim;
use crate::{Place, Record, Word};

/// The tokens that are kept on each side of a change, and the most of the change itself.
const CONTEXT_TOKENS: usize = 5;
const MOST_TOKENS: usize = 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    /// A gold label that only the new system finds.
    Won,
    /// A gold label that only the old system finds.
    Lost,
    /// A wrong prediction that only the new system makes.
    WrongAdded,
    /// A wrong prediction that only the old system makes.
    WrongRemoved,
}

impl ChangeKind {
    /// As JSON has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Won => "won",
            Self::Lost => "lost",
            Self::WrongAdded => "wrong_added",
            Self::WrongRemoved => "wrong_removed",
        }
    }

    /// `None` if both systems fare alike.
    fn of(claim: &Claim<2>) -> Option<Self> {
        let [old, new] = claim.counts;
        match (new.correct.cmp(&old.correct), new.predicted.cmp(&old.predicted)) {
            (correct, _) if correct.is_gt() => Some(Self::Won),
            (correct, _) if correct.is_lt() => Some(Self::Lost),
            (_, predicted) if predicted.is_gt() => Some(Self::WrongAdded),
            (_, predicted) if predicted.is_lt() => Some(Self::WrongRemoved),
            _ => None,
        }
    }

    /// For a gold label, the system that misses it: 0 for the old one, and 1 for the new.
    fn missed_by(self) -> Option<usize> {
        match self {
            Self::Won => Some(0),
            Self::Lost => Some(1),
            _ => None,
        }
    }
}

/// A span, tag or class on which the two systems differ.
#[derive(Debug, Clone)]
pub struct Change {
    pub kind: ChangeKind,
    /// In the gold.
    pub place: Place,
    pub id: Option<String>,
    pub tokens: Range<usize>,
    pub label: Word,
    pub before: String,
    pub text: String,
    pub after: String,
    /// For a gold label, the label and the text of each wrong prediction there by the system that misses it.
    pub instead: Vec<(Word, String)>,
    /// Whether it is a wrong prediction that another change has in its `instead`.
    pub is_part_of_another: bool,
}

impl Change {
    fn new(kind: ChangeKind, record: &Record, Claim { tokens, label, .. }: &Claim<2>) -> Self {
        let end = record.tokens.len().min(tokens.end + CONTEXT_TOKENS);
        Self {
            kind,
            place: record.token_place(tokens.start),
            id: record.id(),
            tokens: tokens.clone(),
            label: label.clone(),
            before: text_of(record, tokens.start.saturating_sub(CONTEXT_TOKENS)..tokens.start),
            text: text_of(record, tokens.clone()),
            after: text_of(record, tokens.end..end),
            instead: Vec::new(),
            is_part_of_another: false,
        }
    }

    pub(super) fn to_json(&self) -> Value {
        let instead = self.instead.iter().map(|(label, text)| json!({"label": label, "text": text}));
        json!({
            "change": self.kind.name(),
            "file": &*self.place.file,
            "line": self.place.line,
            "id": self.id,
            "start": self.tokens.start,
            "end": self.tokens.end,
            "label": self.label,
            "before": self.before,
            "text": self.text,
            "after": self.after,
            "instead": Vec::from_iter(instead),
        })
    }
}

/// These `tokens` of `record` on one line, with a space wherever its text has any.
fn text_of(record: &Record, tokens: Range<usize>) -> String {
    let mut text = String::new();
    for token in tokens.clone().take(MOST_TOKENS) {
        let is_attached = |whole: &crate::Text| whole.offsets[token - 1].end == whole.offsets[token].start;
        if token > tokens.start && !record.text.as_ref().is_some_and(is_attached) {
            text.push(' ');
        }
        text.push_str(&record.tokens[token]);
    }
    if tokens.len() > MOST_TOKENS { text + " …" } else { text }
}

/// The changes among the `claims` of one `record`.
pub(super) fn changes(record: &Record, claims: &[&Claim<2>]) -> Vec<Change> {
    let change = |claim: &&Claim<2>| Some(Change::new(ChangeKind::of(claim)?, record, claim));
    let mut changes = Vec::from_iter(claims.iter().map(change));
    if changes.iter().all(Option::is_none) {
        return Vec::new();
    }
    let wrong = [0, 1].map(|system| wrong_by_token(claims, system, record.tokens.len()));
    let mut explained = BTreeSet::new();
    for change in changes.iter_mut().flatten() {
        let Some(system) = change.kind.missed_by() else { continue };
        let there = BTreeSet::from_iter(wrong[system][change.tokens.clone()].iter().flatten().copied());
        let describe =
            |&index: &usize| (claims[index].label.clone(), text_of(record, claims[index].tokens.clone()));
        change.instead = there.iter().map(describe).collect();
        explained.extend(there);
    }
    for index in explained {
        changes[index]
            .iter_mut()
            .for_each(|change| change.is_part_of_another = change.kind.missed_by().is_none());
    }
    changes.into_iter().flatten().collect()
}

/// For each of so many `tokens`, the indices of the `claims` there that are wrong predictions of this `system`.
fn wrong_by_token(claims: &[&Claim<2>], system: usize, tokens: usize) -> Vec<Vec<usize>> {
    let mut wrong = vec![Vec::new(); tokens];
    for (index, Claim { tokens, counts, .. }) in claims.iter().enumerate() {
        if counts[system].predicted > counts[system].correct {
            wrong[tokens.clone()].iter_mut().for_each(|there| there.push(index));
        }
    }
    wrong
}
