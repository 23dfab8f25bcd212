//! Labels a phrase wherever it occurs, or shows what that would do.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use serde::Serialize;
use tagloom::info::LayerKind;
use tagloom_corpus::store::{NewChange, Rewrite, Store};
use tagloom_corpus::{Annotation, Notes, Record, Span, Word, quote};
use tagloom_prelabel::{Rules, folded_spelling};

use super::schema_of;
use crate::Service;
use crate::action::{Action, Phrase};
use crate::catalog::{State, Text, Version, longest_word, visible_offsets};
use crate::guidelines::Guidelines;
use crate::http::{Failure, Result};
use crate::rule_fill::matches;
use crate::setup::RuleList;
use crate::texts::{Excerpt, text_id};

const MAX_PHRASE: usize = 1000;
/// The most occurrences that are listed, in annotated texts and in waiting ones. All of the first kind are counted.
const MOST_LISTED: usize = 500;
const MOST_WAITING_LISTED: usize = 20;
/// The pool is searched until this many are found.
const MOST_WAITING: usize = 1000;

pub(crate) struct PhraseRequest {
    pub(crate) phrase: Phrase,
    /// Whether it takes the place of the spans that lie within it.
    pub(crate) replace: bool,
    /// The ids of the occurrences to leave alone.
    pub(crate) except: HashSet<String>,
    pub(crate) is_preview: bool,
    pub(crate) annotator: String,
}

/// What happens at one occurrence. Where the versions of a text differ, the last of these counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    /// The text waits, and the span will be suggested there.
    Suggested,
    /// It has this span already.
    Same,
    /// Another span is in the way.
    Blocked,
    Added,
    Replaced,
}

#[derive(Serialize)]
struct Occurrence {
    id: String,
    text: String,
    outcome: Outcome,
    excerpt: Excerpt,
}

#[derive(Serialize)]
pub(crate) struct PhraseReport {
    change: Option<i64>,
    counts: BTreeMap<Outcome, usize>,
    occurrences: Vec<Occurrence>,
    /// Whether there are more than are listed, in annotated texts, and more than are counted in waiting ones.
    has_unlisted: bool,
    has_more_waiting: bool,
}

/// Goes through texts, and keeps a report.
struct Labeller<'a> {
    request: &'a PhraseRequest,
    rules: Arc<Rules>,
    /// By the occurrences' ids.
    outcomes: HashMap<String, Outcome>,
    listed: Vec<Occurrence>,
}

/// Some letters that every text with the phrase has, so that the others need not be read.
fn needle(rules: &RuleList) -> String {
    let rule = &rules.rules[0];
    if rule.pattern().is_some() { String::new() } else { longest_word(&folded_spelling(&rule.text)).into() }
}

fn outcome(spans: &[Span], found: &Span, may_replace: bool) -> Outcome {
    let Range { start, end } = found.tokens;
    let mut overlapped =
        spans.iter().filter(|span| span.tokens.start < end && start < span.tokens.end).peekable();
    if overlapped.peek().is_none() {
        Outcome::Added
    } else if overlapped.clone().any(|span| span.tokens == found.tokens && span.label == found.label) {
        Outcome::Same
    } else if may_replace && overlapped.all(|span| start <= span.tokens.start && span.tokens.end <= end) {
        Outcome::Replaced
    } else {
        Outcome::Blocked
    }
}

/// Whether the phrase goes into this `version` of `text`. It goes into all that count in the `layer`, so that no
/// disagreement comes of it. If the layer is unknown there, it goes into the highest.
fn is_target(text: Text, version: Version, layer: &str) -> bool {
    let stored = &version.row.stored;
    if text.versions().any(|other| other.part.layer(layer).is_some()) {
        stored.is_ground_truth || (version.part.layer(layer).is_some() && !text.overrules(version, layer))
    } else {
        text.versions().all(|other| other.row.stored.rank() <= stored.rank())
    }
}

impl Labeller<'_> {
    fn note(&mut self, record: &Record, found: &Span, id: &str, outcome: Outcome, most_listed: usize) {
        let is_new = !self.outcomes.contains_key(id);
        self.outcomes.entry(id.into()).and_modify(|known| *known = outcome.max(*known)).or_insert(outcome);
        if is_new && outcome != Outcome::Same && self.listed.len() < most_listed {
            let excerpt = Excerpt::around(record, found.tokens.clone(), &self.request.phrase.layer);
            self.listed.push(Occurrence { id: id.into(), text: record.identity(), outcome, excerpt });
        }
    }

    /// Each match in `record`, with an id that is the same in all versions of its text.
    fn occurrences(&self, record: &Record) -> Vec<(String, Span)> {
        let (offsets, text) = (visible_offsets(record), record.text_hash());
        let with_id = |found: Span| (format!("{}:{}", text_id(text), offsets[found.tokens.start]), found);
        matches(&self.rules, record).into_iter().map(with_id).collect()
    }

    /// Returns whether it changed `record`. Where the layer is unknown, only the phrase's own tokens become known.
    fn label(&mut self, record: &mut Record) -> Result<bool> {
        let layer: &Word = &self.request.phrase.layer;
        let given = record
            .layer(layer)
            .cloned()
            .unwrap_or_else(|| Annotation::of_tags(vec![None; record.tokens.len()]));
        let mut spans = record.spans(&given).into_owned();
        let mut added = Vec::new();
        for (id, found) in self.occurrences(record) {
            if self.request.except.contains(&id) {
                continue;
            }
            let outcome = outcome(&spans, &found, self.request.replace);
            self.note(record, &found, &id, outcome, MOST_LISTED);
            added.extend((outcome >= Outcome::Added).then_some(found));
        }
        if added.is_empty() {
            return Ok(false);
        }
        let mut known = given.tags;
        let mut is_taken = vec![false; known.len()];
        for span in &added {
            known[span.tokens.clone()].fill(Some(Word::default()));
            is_taken[span.tokens.clone()].fill(true);
        }
        spans.retain(|span| !is_taken[span.tokens.start]);
        record.set_spans(layer, [spans, added].concat())?;
        if let Some(mut annotation) = record.layer(layer).cloned() {
            annotation.keep_unknown(&known);
            record.set_layer(layer, annotation);
        }
        Ok(true)
    }

    fn into_report(mut self, has_more_waiting: bool) -> PhraseReport {
        let mut counts = BTreeMap::new();
        self.outcomes.values().for_each(|outcome| *counts.entry(*outcome).or_default() += 1);
        self.listed.iter_mut().for_each(|occurrence| occurrence.outcome = self.outcomes[&occurrence.id]);
        let count = |outcomes: &mut dyn Iterator<Item = Outcome>| {
            outcomes.filter(|outcome| *outcome >= Outcome::Blocked).count()
        };
        let has_unlisted = count(&mut self.outcomes.values().copied())
            > count(&mut self.listed.iter().map(|listed| listed.outcome));
        PhraseReport { change: None, counts, occurrences: self.listed, has_unlisted, has_more_waiting }
    }
}

impl Service {
    /// The project's guidelines with the phrase's label, whose spelling and that of its layer go into `phrase`.
    fn guidelines_with(&self, project: &str, phrase: &mut Phrase) -> Result<Guidelines> {
        if phrase.phrase.trim().is_empty() || phrase.phrase.len() > MAX_PHRASE {
            let cause = format!("the phrase is empty, or longer than the limit of {MAX_PHRASE} bytes");
            return Err(Failure::bad_request(cause, "give the words to label"));
        }
        phrase.phrase = phrase.phrase.trim().into();
        let mut guidelines = self.guidelines(project);
        let index = guidelines.find(&phrase.layer)?;
        if guidelines.layers[index].kind != LayerKind::Span {
            return Err(Failure::bad_request(
                format!("{} has no spans", quote(&phrase.layer)),
                "choose a span layer",
            ));
        }
        let place = guidelines.declare_label(index, &phrase.label)?;
        let layer = &guidelines.layers[index];
        (phrase.layer, phrase.label) = (layer.name.clone(), layer.labels[place].name.clone());
        Ok(guidelines)
    }

    fn label_annotations(
        &self,
        store: &Store,
        project: &str,
        needle: &str,
        guidelines: &Guidelines,
        labeller: &mut Labeller,
    ) -> Result<Vec<Rewrite>> {
        let catalog = self.catalog(store)?;
        // For each annotation, the hashes of its texts that may get the phrase.
        let mut targets: BTreeMap<i64, HashSet<u64>> = BTreeMap::new();
        for text in catalog.texts(project).iter().filter(|text| text.contains(needle)) {
            for version in
                text.versions().filter(|version| is_target(text, *version, &labeller.request.phrase.layer))
            {
                targets.entry(version.row.stored.number).or_default().insert(text.hash());
            }
        }
        let reader = self.stored_reader();
        let mut schema = schema_of(guidelines);
        let mut rewrites = Vec::new();
        for (number, texts) in targets {
            let mut has_changed = false;
            let rewrite = self.rewritten(store, number, (&reader, &mut schema), |record| {
                has_changed |= texts.contains(&record.text_hash()) && labeller.label(record)?;
                Ok(())
            })?;
            rewrites.extend(rewrite.filter(|_| has_changed));
        }
        Ok(rewrites)
    }

    /// Notes the occurrences in waiting texts. Returns whether it stopped before the end of the pool.
    fn preview_waiting(&self, project: &str, needle: &str, labeller: &mut Labeller) -> Result<bool> {
        let reader = self.stored_reader();
        let most_listed = labeller.listed.len() + MOST_WAITING_LISTED;
        let most = labeller.outcomes.len() + MOST_WAITING;
        self.scan_pool(project, needle, |text| {
            for record in text.read(&reader).filter(|_| text.state == State::Waiting).iter() {
                for (id, found) in labeller.occurrences(record) {
                    labeller.note(record, &found, &id, Outcome::Suggested, most_listed);
                }
            }
            if labeller.outcomes.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
    }

    pub(crate) fn label_phrase(&self, project: &str, mut request: PhraseRequest) -> Result<PhraseReport> {
        let mut store = self.store_of(project)?;
        let guidelines = self.guidelines_with(project, &mut request.phrase)?;
        let Phrase { phrase, layer, label, ignore_case, suggest } = request.phrase.clone();
        let list = RuleList::of_pairs(vec![(phrase, label)], layer, ignore_case);
        let rules = list.compile(&Notes::default())?;
        let needle = needle(&list);
        let mut labeller =
            Labeller { request: &request, rules, outcomes: HashMap::new(), listed: Vec::new() };
        let rewrites = self.label_annotations(&store, project, &needle, &guidelines, &mut labeller)?;
        let mut change = None;
        if !request.is_preview && (suggest || !rewrites.is_empty()) {
            let action = Action::Phrase { phrase: request.phrase.clone() };
            let new = NewChange { annotator: &request.annotator, rewrites, ..NewChange::default() };
            change = self.commit(&mut store, project, &action, Some(guidelines), new)?.number;
        }
        drop(store);
        let has_more_waiting = suggest && self.preview_waiting(project, &needle, &mut labeller)?;
        Ok(PhraseReport { change, ..labeller.into_report(has_more_waiting) })
    }
}
