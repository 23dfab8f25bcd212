//! Sentences that were annotated for some span types only. There, `O` leaves the other types open.

use std::collections::BTreeSet;
use std::path::Path;

use tagloom_corpus::{Corpus, Notes, Record, Word, list, quote, same_name};
use tagloom_crf::{Allowed, Bioes, Role};

use super::example::Example;
use crate::labels::{Head, by_layer};
use crate::train::job::{AnnotatedTypes, Job};
use crate::{Error, Result};

/// The types that one layer was annotated for, in one file or else in all.
#[derive(Clone)]
struct Claim {
    file: Option<String>,
    layer: Word,
    types: BTreeSet<Word>,
}

fn refusal(what: String, fix: String) -> Error {
    Error::new(format!("`annotated` names {what}"), fix)
}

fn span_layers(heads: &[Head]) -> impl Iterator<Item = &[Head]> {
    by_layer(heads).filter(|heads| heads[0].is_span())
}

fn span_layer<'a>(name: &str, heads: &'a [Head]) -> Option<&'a [Head]> {
    span_layers(heads).find(|heads| same_name(&heads[0].layer, name.trim()))
}

/// An entry of the setting `annotated`, whose `key` is `LAYER` or `FILE:LAYER`. Either name may itself hold a colon, so
/// the key is split where that leaves the name of a layer.
fn parse_setting(key: &str, types: &[String], heads: &[Head]) -> AnnotatedTypes {
    let is_layer = |name: &str| span_layer(name, heads).is_some();
    let mut splits = key.match_indices(':').map(|(colon, _)| (&key[..colon], &key[colon + 1..]));
    match splits.find(|(_, layer)| is_layer(layer)).filter(|_| !is_layer(key)) {
        Some((file, layer)) => {
            AnnotatedTypes { file: Some(file.trim().into()), layer: layer.into(), types: types.into() }
        }
        None => AnnotatedTypes { file: None, layer: key.into(), types: types.into() },
    }
}

impl Claim {
    /// `annotated`, with the layer and the types spelt as `heads` spell them.
    fn resolve(annotated: &AnnotatedTypes, heads: &[Head]) -> Result<Self> {
        let layer_heads = span_layer(&annotated.layer, heads).ok_or_else(|| {
            let names = list(span_layers(heads).map(|heads| &heads[0].layer));
            refusal(
                format!("{}, which is no layer of spans", quote(&annotated.layer)),
                format!("those are {names}"),
            )
        })?;
        let known: BTreeSet<&Word> = layer_heads.iter().flat_map(|head| &head.labels).collect();
        let resolve_type = |name: &String| {
            let exact = known.iter().find(|label| **label == name);
            let found = exact.or_else(|| known.iter().find(|label| same_name(label, name)));
            found.map(|&label| label.clone()).ok_or_else(|| {
                refusal(
                    format!("the type {}, which no span has", quote(name)),
                    format!("the types are {}", list(&known)),
                )
            })
        };
        let types = annotated.types.iter().map(resolve_type).collect::<Result<_>>()?;
        Ok(Self { file: annotated.file.clone(), layer: layer_heads[0].layer.clone(), types })
    }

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
pub(crate) struct Coverage(Vec<Claim>);

impl Coverage {
    /// That of the training data and of the dev set, as far as the settings or the caller state it. What names no file
    /// speaks for the training data alone.
    pub(crate) fn stated(job: &Job, heads: &[Head]) -> Result<[Self; 2]> {
        let of_settings = job.config.annotated.iter().map(|(key, types)| parse_setting(key, types, heads));
        let mut both = [Self::default(), Self::default()];
        for annotated in job.annotated.iter().cloned().chain(of_settings) {
            let claim = Claim::resolve(&annotated, heads)?;
            let mut is_used = false;
            for (coverage, corpus) in
                both.iter_mut().zip([Some(job.corpus), job.dev.filter(|_| claim.file.is_some())])
            {
                if corpus.is_some_and(|corpus| corpus.records.iter().any(|record| claim.covers(record))) {
                    is_used = true;
                    coverage.0.push(claim.clone());
                }
            }
            if let Some(file) = claim.file.filter(|_| !is_used) {
                let what = format!("the file {}, which is not among the training or dev files", quote(&file));
                return Err(refusal(what, "write it as it is given there".into()));
            }
        }
        // What is said of one file comes before what is said of all.
        both.iter_mut().for_each(|coverage| coverage.0.sort_by_key(|claim| claim.file.is_none()));
        Ok(both)
    }

    /// Where nothing is stated of a layer of the `old` heads, takes `sentences` to be annotated for just the
    /// types that they use, if they use any.
    pub(crate) fn infer(&mut self, old: &[Head], sentences: &[&Record], corpus: &Corpus, notes: &Notes) {
        for heads in by_layer(old).filter(|heads| heads[0].is_span()) {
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
    pub(crate) fn is_open(&self, record: &Record, layer: &Word, label: &Word) -> bool {
        let claim = self.0.iter().find(|claim| claim.layer == layer && claim.covers(record));
        claim.is_some_and(|claim| !claim.types.contains(label))
    }

    /// Lets each `O` of `example` be any open type too.
    pub(crate) fn widen(&self, example: &mut Example, heads: &[Head]) {
        for (head, allowed) in heads.iter().zip(&mut example.gold).filter(|_| !self.0.is_empty()) {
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
