//! The one tagging path.

use std::borrow::Cow;

use rayon::prelude::*;
use tagloom_corpus::{Annotation, LayerKind, Notes, Record, Schema, Scheme, Span, Word, limits, quote};
use tagloom_crf::{Allowed, NoPath};

use super::verdict::ClassPrediction;
use super::{
    Belief, Calibration, Component, Head, Input, Model, by_layer, nesting, sentence_layers, token_layers,
};
use crate::Result;
use crate::sparse::{Features, Memo};

/// The options of `tagloom tag`.
#[derive(Debug, Clone, Copy, Default)]
pub struct TagOptions {
    /// Keep the labels that the input has, and tag around them.
    pub keep_known: bool,
    /// List this many of each layer's likeliest sequences of tags.
    pub n_best: usize,
}

/// A batch has at most the tokens of this many longest sequences, which bounds its memory on any number of threads.
const BATCH_SEQUENCES: usize = 4;

const UNPREDICTABLE: &str = "a known label that the model cannot predict is kept as it is";

/// Sequences of tags with their probabilities, the likeliest first.
type Ranking = Vec<(Vec<Word>, f64)>;

/// What is predicted for one sequence: in each token layer, and in each sentence layer.
type Tagged = (Vec<Annotation>, Vec<ClassPrediction>);

/// One head's say in one sentence.
#[derive(Clone, Copy)]
pub(crate) struct Answer<'a> {
    pub(crate) head: &'a Head,
    pub(crate) calibration: &'a Calibration,
    pub(crate) belief: &'a Belief,
    pub(crate) known: &'a Allowed,
}

/// The annotation of one sentence in one layer, from the answers of the layer's heads.
pub(crate) fn annotation(answers: &[Answer]) -> Annotation {
    let confidence_of = |answer: &Answer, token: usize, probability: f64| {
        if answer.known.at(token).is_empty() {
            answer.calibration.tokens.apply(probability) as f32
        } else {
            1.0
        }
    };
    let decoded = |answer: &Answer| answer.belief.decode(answer.head, answer.calibration.threshold);
    let (first, tokens) = (&answers[0], answers[0].belief.tokens());
    if !first.head.is_span {
        let tag = |(token, (state, p))| (Some(first.head.tag(state)), confidence_of(first, token, p));
        let (tags, confidence) = decoded(first).into_iter().enumerate().map(tag).unzip();
        return Annotation { tags, confidence, ..Annotation::default() };
    }
    let mut spans = Vec::new();
    for Answer { head, calibration, belief, known } in answers {
        spans.extend(belief.spans_above(calibration.threshold).iter().map(|span| {
            let is_given = span.probability > 1.0 - 1e-9 && !known.at(span.start).is_empty();
            let confidence = if is_given { 1.0 } else { calibration.spans.apply(span.probability) as f32 };
            Span { confidence: Some(confidence), ..Span::new(span.start..span.end, &head.labels[span.kind]) }
        }));
    }
    let mut annotation = Annotation::of_spans(spans, tokens);
    // With several heads, a token is as sure as the least sure of those that give it its tag.
    annotation.confidence = vec![1.0; tokens];
    for answer in answers {
        for (token, (state, probability)) in decoded(answer).into_iter().enumerate() {
            if answers.len() == 1 || annotation.tags[token].as_ref() == Some(&answer.head.tag(state)) {
                annotation.confidence[token] =
                    annotation.confidence[token].min(confidence_of(answer, token, probability));
            }
        }
    }
    annotation
}

impl Model {
    /// Sets the model's layers in `record`. Its other layers and members stay.
    pub fn tag(&self, record: &mut Record, options: TagOptions, notes: &Notes) -> Result<()> {
        self.tag_all(std::slice::from_mut(record), options, notes)
    }

    /// Tags `records` on the current thread pool.
    pub fn tag_all(&self, records: &mut [Record], options: TagOptions, notes: &Notes) -> Result<()> {
        let members = self.featuriser.member_names();
        first_error(records.par_iter_mut().map(|record| {
            record.split_again(&self.tokeniser)?;
            Ok(record.read_user_features(&members)?)
        }))?;
        if sentence_layers(&self.heads).next().is_some() {
            records.iter().try_for_each(limits::check_classifiable)?;
        }
        // Here, or each thread would find them missing and load its own.
        self.load_encoders()?;
        let pieces = Vec::from_iter(records.iter().map(|record| self.pieces(record, options.keep_known)));
        let sequences = Vec::from_iter(
            records
                .iter()
                .zip(&pieces)
                .flat_map(|(record, pieces)| pieces.iter().map(|piece| record.part(piece.clone()))),
        );
        let (mut tagged, mut tokens, most) = (Vec::new(), 0, BATCH_SEQUENCES * self.most_tokens());
        for batch in sequences.chunk_by(|sequence, next| {
            tokens = Some(tokens + sequence.tokens.len())
                .filter(|sum| sum + next.tokens.len() <= most)
                .unwrap_or(0);
            tokens > 0
        }) {
            tagged.extend(self.tag_batch(batch, options)?);
        }
        drop(sequences);
        let mut tagged = tagged.into_iter();
        let by_record: Vec<Vec<_>> =
            pieces.iter().map(|pieces| tagged.by_ref().take(pieces.len()).collect()).collect();
        records
            .par_iter_mut()
            .zip(by_record)
            .for_each(|(record, own)| self.set_layers(record, own, options, notes));
        Ok(())
    }

    fn tag_batch(&self, sentences: &[Cow<Record>], options: TagOptions) -> Result<Vec<Tagged>> {
        let components = Vec::from_iter([&self.first_pass].into_iter().chain(&self.second_pass));
        let memo = Memo::new(sentences.iter().map(AsRef::as_ref), &self.featuriser, &components);
        let tag = |index: usize, network: &[Vec<f32>]| {
            let words = memo.features(index, &sentences[index], &self.featuriser)?;
            self.tag_sentence(&sentences[index], (&words, &memo), network, options)
        };
        match self.first_pass.networks() {
            None => first_error((0..sentences.len()).into_par_iter().map(|index| tag(index, &[]))),
            Some(networks) => {
                let read =
                    sentences.par_iter().map(|sentence| networks.lexicon.read(sentence, &self.featuriser));
                networks.with_scores(&first_error(read)?.iter().collect::<Vec<_>>(), tag)
            }
        }
    }

    /// `sentences` has what was predicted for each of the record's sequences.
    fn set_layers(&self, record: &mut Record, sentences: Vec<Tagged>, options: TagOptions, notes: &Notes) {
        let mut layers: Vec<Annotation> = Vec::new();
        for heads in token_layers(&self.heads) {
            let n_best = vec![(Vec::new(), 1.0); options.n_best.min(1)];
            layers.push(Annotation {
                spans: heads[0].is_span.then(Vec::new),
                n_best,
                ..Annotation::default()
            });
        }
        let mut predictions = Vec::from_iter(sentence_layers(&self.heads).map(|_| Vec::new()));
        for (annotations, classes) in sentences {
            for (layer, part) in layers.iter_mut().zip(annotations) {
                append(layer, part, options.n_best);
            }
            predictions.iter_mut().zip(classes).for_each(|(of_layer, class)| of_layer.push(class));
        }
        for (layer, pieces) in sentence_layers(&self.heads).zip(predictions) {
            let sure = tagloom_corpus::ClassPrediction {
                confidence: Some(1.0),
                ..tagloom_corpus::ClassPrediction::default()
            };
            // An empty text has no evidence, so it is neutral if anything.
            let found = layer
                .verdict(pieces, &self.calibrations[layer.head], options.n_best)
                .or_else(|| Some((layer.neutral()?.clone(), sure.clone())));
            match (record.label(layer.name()).filter(|_| options.keep_known).cloned(), found) {
                (Some(given), found) if found.as_ref().is_none_or(|(class, _)| *class != given) => {
                    if !layer.classes().contains(&given) {
                        notes.add_example(record.place(), UNPREDICTABLE, || quote(&given));
                    }
                    record.set_label(layer.name(), given, Some(sure));
                }
                (_, Some((class, verdict))) => record.set_label(layer.name(), class, Some(verdict)),
                (_, None) => record.labels.retain(|name, _| !tagloom_corpus::same_name(name, layer.name())),
            }
        }
        for (heads, mut layer) in token_layers(&self.heads).zip(layers) {
            if options.keep_known
                && let Some(given) = record.layer(&heads[0].layer)
            {
                restore_known(&mut layer, given, record, heads, notes);
            }
            record.set_layer(&heads[0].layer, layer);
        }
    }

    fn tag_sentence(
        &self,
        sentence: &Record,
        (words, memo): (&Features, &Memo),
        network: &[Vec<f32>],
        options: TagOptions,
    ) -> Result<Tagged> {
        let known = if options.keep_known {
            self.known(sentence)?
        } else {
            vec![Allowed::default(); self.heads.len()]
        };

        let input = Input { words, memo: memo.totals(0), first_pass: &[], network, breaks: &sentence.breaks };
        let predict = |component: &Component, input: Input| {
            let posterior = component.infer(input, &known).map_err(|NoPath| {
                sentence.place().error(
                    "no well-formed sequence of tags fits the known labels",
                    "correct the tags, or mark more of them as unknown",
                )
            })?;
            let of_head = |(layer, &head): (usize, &usize)| {
                let tags =
                    |path: Vec<usize>| path.into_iter().map(|state| self.heads[head].tag(state)).collect();
                let paths = if options.n_best > 0 && !self.heads[head].is_of_sentence() {
                    posterior.n_best(layer, options.n_best)
                } else {
                    Vec::new()
                };
                let ranking: Ranking =
                    paths.into_iter().map(|(path, probability)| (tags(path), probability)).collect();
                (Belief::new(&posterior, layer, &self.heads[head], &known[head]), ranking)
            };
            Result::Ok(component.heads.iter().enumerate().map(of_head).collect::<Vec<_>>())
        };
        let (mut beliefs, mut rankings): (Vec<Belief>, Vec<Ranking>) =
            predict(&self.first_pass, input)?.into_iter().unzip();
        let told = if self.second_pass.is_empty() {
            Vec::new()
        } else {
            self.featuriser.first_pass(&sentence.tokens, &self.heads, &beliefs)
        };
        for (number, component) in (1..).zip(&self.second_pass) {
            let head = component.heads[0];
            (beliefs[head], rankings[head]) =
                predict(component, Input { memo: memo.totals(number), first_pass: &told, ..input })?
                    .remove(0);
        }

        for layer in sentence_layers(&self.heads) {
            layer.settle(&mut beliefs, self.calibrations[layer.head].balance, &known[layer.head]);
        }

        let answer = |head: usize| Answer {
            head: &self.heads[head],
            calibration: &self.calibrations[head],
            belief: &beliefs[head],
            known: &known[head],
        };
        let all: Vec<Answer> = (0..self.heads.len()).map(answer).collect();
        let scores = |head: usize| self.first_pass.scores(head, input);
        let verdicts =
            sentence_layers(&self.heads).map(|layer| layer.predict(&all, scores, sentence.tokens.len()));
        let heads: Vec<usize> =
            (0..self.heads.len()).filter(|&head| !self.heads[head].is_of_sentence()).collect();
        let of_layer = |heads: &[usize]| {
            let answers: Vec<Answer> = heads.iter().map(|&head| all[head]).collect();
            let rankings = heads.iter().map(|&head| std::mem::take(&mut rankings[head]));
            let n_best = rankings
                .reduce(|outer, inner| best_pairs(&outer, &inner, options.n_best, overlaid))
                .unwrap_or_default();
            Annotation { n_best, ..annotation(&answers) }
        };
        let layers = heads.chunk_by(|&a, &b| self.heads[a].layer == self.heads[b].layer);
        Ok((layers.map(of_layer).collect(), verdicts.collect()))
    }

    /// The states that the sentence's own labels allow each head.
    fn known(&self, sentence: &Record) -> Result<Vec<Allowed>> {
        let mut schema = Schema::of([sentence])?;
        self.declare(&mut schema);
        let mut known = Vec::new();
        for heads in by_layer(&self.heads) {
            // One sentence does not show IOB1 from BIO, in which a span may not start with `I`.
            let scheme = match schema.kind(&heads[0].layer) {
                Some(LayerKind::Span(scheme)) if scheme.marks_ends() => scheme,
                _ => Scheme::Bio,
            };
            known.extend(
                heads
                    .iter()
                    .zip(nesting::deal(sentence, heads).0)
                    .map(|(head, tags)| head.allowed(sentence, &tags, scheme)),
            );
        }
        for layer in sentence_layers(&self.heads) {
            let fix = "correct its class or its token labels, or leave one of them unknown";
            layer.imply(sentence, &mut known, true).map_err(|cause| sentence.place().error(cause, fix))?;
        }
        Ok(known)
    }
}

/// All the values, or the error that comes first in order, whichever thread finds one first.
fn first_error<T: Send>(results: impl IndexedParallelIterator<Item = Result<T>>) -> Result<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect()
}

/// Adds the annotation of the next sentence to that of the record so far.
fn append(layer: &mut Annotation, part: Annotation, n_best: usize) {
    let before = layer.tags.len();
    let shifted = |span: Span| Span { tokens: span.tokens.start + before..span.tokens.end + before, ..span };
    layer
        .spans
        .iter_mut()
        .zip(part.spans)
        .for_each(|(spans, more)| spans.extend(more.into_iter().map(shifted)));
    layer.tags.extend(part.tags);
    layer.confidence.extend(part.confidence);
    let joined = |first: &[Word], second: &[Word]| [first, second].concat();
    layer.n_best = best_pairs(&layer.n_best, &part.n_best, n_best, joined);
}

/// The `count` likeliest combinations of two independent rankings.
fn best_pairs(
    a: &Ranking,
    b: &Ranking,
    count: usize,
    combine: impl Fn(&[Word], &[Word]) -> Vec<Word>,
) -> Ranking {
    // The pair (i, j) is beaten by all (i + 1) · (j + 1) - 1 that are no worse on either side.
    let mut pairs: Vec<_> =
        a.iter().enumerate().flat_map(|(i, a)| b.iter().take(count / (i + 1)).map(move |b| (a, b))).collect();
    pairs.sort_by(|x, y| (y.0.1 * y.1.1).total_cmp(&(x.0.1 * x.1.1)));
    pairs.into_iter().take(count).map(|(a, b)| (combine(&a.0, &b.0), a.1 * b.1)).collect()
}

/// The tags of two heads of one layer as one sequence, with `|` between the tags of a token that has several.
fn overlaid(outer: &[Word], inner: &[Word]) -> Vec<Word> {
    let both = |(outer, inner): (&Word, &Word)| match (outer.as_str(), inner.as_str()) {
        (_, "O") => outer.clone(),
        ("O", _) => inner.clone(),
        _ => format!("{outer}|{inner}").into(),
    };
    outer.iter().zip(inner).map(both).collect()
}

/// Puts back the known labels that the model could not be held to, as it has never seen them or their nesting.
fn restore_known(layer: &mut Annotation, given: &Annotation, record: &Record, heads: &[Head], notes: &Notes) {
    let note = |label: &str| notes.add_example(record.place(), UNPREDICTABLE, || quote(label));
    let Some(mut spans) = layer.spans.take() else {
        for (token, tag) in
            given.tags.iter().enumerate().filter_map(|(token, tag)| Some((token, tag.as_ref()?)))
        {
            if layer.tags[token].as_ref() != Some(tag) {
                note(tag);
                (layer.tags[token], layer.confidence[token]) = (Some(tag.clone()), 1.0);
            }
        }
        return;
    };
    let given_spans = record.spans(given);
    let is_new = |span: &Span| heads.iter().all(|head| head.label_index(&span.label).is_none());
    let mut is_reserved = vec![false; record.tokens.len()];
    given_spans
        .iter()
        .filter(|span| is_new(span))
        .for_each(|span| is_reserved[span.tokens.clone()].fill(true));
    spans.retain(|span| !is_reserved[span.tokens.clone()].contains(&true));
    let found: std::collections::HashSet<_> =
        spans.iter().map(|span| (span.tokens.clone(), span.label.clone())).collect();
    // A piece beside an unknown tag may have grown; any other span must be there as it was given.
    let is_whole = |span: &Span| {
        [span.tokens.start.wrapping_sub(1), span.tokens.end]
            .iter()
            .all(|&token| given.tags.get(token).is_none_or(Option::is_some))
    };
    for span in given_spans.iter().filter(|span| {
        is_new(span) || (is_whole(span) && !found.contains(&(span.tokens.clone(), span.label.clone())))
    }) {
        note(&span.label);
        layer.confidence[span.tokens.clone()].fill(1.0);
        spans.push(Span { confidence: Some(1.0), ..span.clone() });
    }
    let Annotation { tags, spans, .. } = Annotation::of_spans(spans, record.tokens.len());
    (layer.tags, layer.spans) = (tags, spans);
}
