//! Sentences that were annotated for some span types only. There, `O` leaves the other types open.

use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexMap;
use tagloom_corpus::{Corpus, Notes, Record, Word, list, quote, same_name};
use tagloom_crf::{Allowed, Bioes, Role};

use super::data::Example;
use crate::model::{Head, by_layer};
use crate::{Error, Result};

/// The types that one layer was annotated for, in one file or else in all.
struct Claim {
    file: Option<String>,
    layer: Word,
    types: BTreeSet<Word>,
}

impl Claim {
    fn covers(&self, record: &Record) -> bool {
        let path = Path::new(&*record.place().file);
        let is_named = |file: &String| {
            let file = Path::new(file).strip_prefix(".").unwrap_or(Path::new(file));
            path.ancestors().any(|own| own.ends_with(file))
        };
        self.file.as_ref().is_none_or(is_named)
    }
}

/// What one corpus was annotated for.
#[derive(Default)]
pub(super) struct Coverage(Vec<Claim>);

impl Coverage {
    /// That of the training data and of the dev set. A key of `annotated` is `LAYER`, which speaks for the
    /// training data, or `FILE:LAYER`.
    pub(super) fn stated(
        annotated: &IndexMap<String, Vec<String>>,
        heads: &[Head],
        corpora: [Option<&Corpus>; 2],
    ) -> Result<[Self; 2]> {
        let mut both = [Self::default(), Self::default()];
        for (key, types) in annotated {
            let refuse = |cause: String, fix: String| Error::new(format!("`annotated` names {cause}"), fix);
            let layers = || by_layer(heads).filter(|heads| heads[0].is_span);
            let named = |name: &str| layers().find(|heads| same_name(&heads[0].layer, name.trim()));
            let with_file = |(at, _)| Some((Some(key[..at].trim().to_owned()), named(&key[at + 1..])?));
            let found =
                named(key).map(|own| (None, own)).or_else(|| key.match_indices(':').find_map(with_file));
            let (file, own) = found.ok_or_else(|| {
                let names = list(layers().map(|heads| &heads[0].layer));
                refuse(format!("{}, which is no layer of spans", quote(key)), format!("those are {names}"))
            })?;
            let known: BTreeSet<&Word> = own.iter().flat_map(|head| &head.labels).collect();
            let resolve = |name: &String| {
                let exact = known.iter().find(|label| **label == name);
                exact
                    .or_else(|| known.iter().find(|label| same_name(label, name)))
                    .map(|&own| own.clone())
                    .ok_or_else(|| {
                        refuse(
                            format!("the type {}, which no span has", quote(name)),
                            format!("the types are {}", list(&known)),
                        )
                    })
            };
            let (types, mut is_used) = (types.iter().map(resolve).collect::<Result<BTreeSet<_>>>()?, false);
            for (coverage, corpus) in both.iter_mut().zip(corpora).take(if file.is_some() { 2 } else { 1 }) {
                let claim = Claim { file: file.clone(), layer: own[0].layer.clone(), types: types.clone() };
                if corpus.is_some_and(|corpus| corpus.records.iter().any(|record| claim.covers(record))) {
                    is_used = true;
                    coverage.0.push(claim);
                }
            }
            if let Some(file) = file.filter(|_| !is_used) {
                let cause =
                    format!("the file {}, which is not among the training or dev files", quote(&file));
                return Err(refuse(cause, "write it as it is given there".into()));
            }
        }
        // What is said of one file comes before what is said of all.
        both.iter_mut().for_each(|coverage| coverage.0.sort_by_key(|claim| claim.file.is_none()));
        Ok(both)
    }

    /// Where nothing is stated of a layer of the `old` heads, takes `sentences` to be annotated for just the
    /// types that they use, if they use any.
    pub(super) fn infer(&mut self, old: &[Head], sentences: &[&Record], corpus: &Corpus, notes: &Notes) {
        for heads in by_layer(old).filter(|heads| heads[0].is_span) {
            let layer = &heads[0].layer;
            let spans = sentences.iter().filter_map(|record| Some(record.spans(record.layer(layer)?)));
            let types: BTreeSet<Word> =
                spans.flat_map(|spans| Vec::from_iter(spans.iter().map(|span| span.label.clone()))).collect();
            let labels = heads.iter().flat_map(|head| &head.labels);
            let unused: BTreeSet<&Word> = labels.filter(|label| !types.contains(*label)).collect();
            if !types.is_empty() && !unused.is_empty() && self.0.iter().all(|claim| claim.layer != layer) {
                let message = format!(
                    "no span of {} has the types {}, so they count as not annotated, and the model keeps what it \
                     knows of them; if they were annotated, list all types with --annotated",
                    quote(layer),
                    list(unused),
                );
                notes.add(&corpus.place, &message);
                self.0.push(Claim { file: None, layer: layer.clone(), types });
            }
        }
    }

    /// Whether `record` may have spans of this `label` that nobody marked.
    pub(super) fn is_open(&self, record: &Record, layer: &Word, label: &Word) -> bool {
        let claim = self.0.iter().find(|claim| claim.layer == layer && claim.covers(record));
        claim.is_some_and(|claim| !claim.types.contains(label))
    }

    /// Lets each `O` of `example` be any open type too.
    pub(super) fn widen(&self, example: &mut Example, heads: &[Head]) {
        for (head, allowed) in heads.iter().zip(&mut example.allowed).filter(|_| !self.0.is_empty()) {
            *allowed = self.widened(&example.record, head, allowed);
        }
    }

    fn widened(&self, record: &Record, head: &Head, allowed: &Allowed) -> Allowed {
        let Some(states) = head.spans().filter(|_| !head.is_of_sentence()) else { return allowed.clone() };
        let kinds = (0..states.types).filter(|&kind| self.is_open(record, &head.layer, &head.labels[kind]));
        let open: Vec<usize> =
            kinds.flat_map(|kind| Role::ALL.map(|role| states.state(role, kind))).collect();
        let mut widened = Allowed::default();
        for own in (0..record.tokens.len()).map(|token| allowed.at(token)) {
            let is_outside = own == [Bioes::OUTSIDE as u32];
            widened.push(
                own.iter().map(|&state| state as usize).chain(open.iter().copied().filter(|_| is_outside)),
            );
        }
        widened
    }
}
