//! Compares predictions with gold labels.

mod class_sets;
mod counts;
mod evidence;
mod pairing;

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

pub use counts::Counts;
use counts::ratio;
pub use evidence::{Criteria, Criterion, EvidenceScore, EvidenceSource};
use indexmap::IndexMap;
use pairing::{Side, pairs};
use serde_json::{Map, Value, json};

use crate::classes::plain_spelling;
use crate::error::{list, quote};
use crate::scheme::{self, OUTSIDE};
use crate::{Annotation, Corpus, LayerKind, Notes, Record, Result, Schema, Scheme, Word, same_name};

/// The scores of one layer. In a tag layer `O` is no label, so it counts in the accuracy alone.
#[derive(Debug, Clone, Default)]
pub struct LayerScore {
    pub is_span: bool,
    pub by_label: BTreeMap<Word, Counts>,
    /// The tokens, or sentences, whose gold label is known, and those that were predicted exactly.
    pub known: usize,
    pub right: usize,
    /// In a sentence layer, the class that the total leaves out.
    pub neutral: Option<Word>,
    /// In a token layer, the counts for telling `O` from any other tag.
    pub marked: Option<Counts>,
    pub evidence: Option<EvidenceScore>,
}

impl LayerScore {
    pub fn total(&self) -> Counts {
        let counted = self.by_label.iter().filter(|(label, _)| self.neutral.as_ref() != Some(label));
        counted.map(|(_, counts)| *counts).sum()
    }

    pub fn accuracy(&self) -> f64 {
        ratio(self.right, self.known)
    }

    /// The tokens that are not `O`, whatever their labels. `None` unless the gold has an `O`.
    pub fn marked_tokens(&self) -> Option<Counts> {
        self.marked.filter(|counts| counts.gold < self.known)
    }

    fn to_json(&self) -> Value {
        let mut json = self.total().to_json();
        let by_label = self.by_label.iter().map(|(label, counts)| (label.to_string(), counts.to_json()));
        json["accuracy"] = self.accuracy().into();
        json["by_label"] = by_label.collect::<Map<_, _>>().into();
        if let Some(neutral) = &self.neutral {
            json["neutral"] = neutral.as_str().into();
        }
        if let Some(counts) = self.marked_tokens() {
            json["tokens"] = counts.to_json();
        }
        if let Some(evidence) = &self.evidence {
            json["evidence"] = evidence.to_json();
        }
        json
    }

    fn add_tag(&mut self, gold: &Word, predicted: Option<&Word>) {
        self.known += 1;
        self.right += usize::from(predicted == Some(gold));
        if gold != OUTSIDE {
            let counts = self.by_label.entry(gold.clone()).or_default();
            counts.gold += 1;
            counts.correct += usize::from(predicted == Some(gold));
        }
        if let Some(predicted) = predicted.filter(|tag| *tag != OUTSIDE) {
            self.by_label.entry(predicted.clone()).or_default().predicted += 1;
        }
    }
}

/// The scores of each layer, summed over the pairs of records that were added.
#[derive(Debug, Clone, Default)]
pub struct Scores {
    pub layers: IndexMap<Word, LayerScore>,
    criteria: Vec<Criterion>,
}

impl Scores {
    /// No scores yet, with the `criteria` of the sentence layers that have any.
    pub fn new(criteria: Vec<Criterion>) -> Self {
        Self { layers: IndexMap::new(), criteria }
    }

    pub fn layer(&self, name: &str) -> Option<&LayerScore> {
        self.layers.iter().find(|(layer, _)| same_name(layer, name)).map(|(_, score)| score)
    }

    /// Scores the layers that both corpora have. Records are paired by `id`, or else by order.
    pub fn of_corpora(gold: &Corpus, predicted: &Corpus, criteria: &Criteria, notes: &Notes) -> Result<Self> {
        let mut scores = Self::new(criteria.resolve(evidence::infer_criteria(predicted), gold, notes)?);
        for (wanted, found) in pairs(gold, predicted, notes)? {
            scores.add((wanted, &gold.schema), (found, &predicted.schema), criteria.strict)?;
        }
        let names = |corpus: &Corpus| Vec::from_iter(corpus.schema.names().cloned());
        if scores.layers.is_empty() {
            let cause = format!(
                "no layer has labels in both files: the gold has {}, and the predictions {}",
                list(names(gold)),
                list(names(predicted))
            );
            return Err(predicted
                .place
                .error(cause, "give the layers the same names, with --columns or header rows"));
        }
        for (name, _) in gold.schema.layers().filter(|(name, _)| predicted.schema.kind(name).is_none()) {
            notes.add(
                &predicted.place,
                &format!("there are no predictions for {}, so it is not scored", quote(name)),
            );
        }
        Ok(scores)
    }

    /// Adds one pair of records, each with the schema of its corpus. Unknown gold labels are left out.
    pub fn add(
        &mut self,
        (gold, gold_schema): (&Record, &Schema),
        (predicted, schema): (&Record, &Schema),
        strict: bool,
    ) -> Result<()> {
        let sides = Side::pair(gold, predicted)?;
        self.add_token_layers(&sides, gold_schema, schema, strict);
        self.add_classes(&sides, gold_schema, schema);
        self.add_evidence(&sides, gold_schema);
        Ok(())
    }

    fn add_token_layers(&mut self, sides: &[Side; 2], gold_schema: &Schema, schema: &Schema, strict: bool) {
        let [gold, predicted] = sides.each_ref().map(|side| side.record);
        let nothing = Annotation::of_tags(vec![None; predicted.tokens.len()]);
        for (name, gold_kind) in gold_schema.layers() {
            let (Some(wanted), Some(kind)) =
                (gold.layer(name).filter(|layer| !layer.is_unknown()), schema.kind(name))
            else {
                continue;
            };
            let annotations = [wanted, predicted.layer(name).unwrap_or(&nothing)];
            let score = self.layers.entry(name.clone()).or_default();
            // A file in which every tag is `O` does not show its kind, so it takes the other side's. Predictions
            // for BIO gold that only look like IOB1 are BIO with ill-formed spans.
            let schemes = match (gold_kind, kind) {
                (LayerKind::Tag, LayerKind::Tag) => None,
                (LayerKind::Span(Scheme::Bio), LayerKind::Span(Scheme::Iob1)) => Some([Scheme::Bio; 2]),
                (LayerKind::Span(gold), LayerKind::Span(predicted)) => Some([gold, predicted]),
                (LayerKind::Span(scheme), _) | (_, LayerKind::Span(scheme)) => Some([scheme; 2]),
            };
            score.is_span = schemes.is_some();
            add_tokens(score, sides, annotations, schemes);
            if let Some(schemes) = schemes {
                add_spans(score, sides, annotations, schemes.map(|scheme| strict.then_some(scheme)));
            }
        }
    }

    fn add_classes(&mut self, sides: &[Side; 2], gold_schema: &Schema, schema: &Schema) {
        let [gold, predicted] = sides.each_ref().map(|side| side.record);
        for name in gold_schema.sentence_layers.iter().filter(|name| schema.sentence_layer(name).is_some()) {
            let Some(classes) = gold.classes(name).filter(|_| !gold.tokens.is_empty()) else { continue };
            let sets = [gold_schema, schema].map(|schema| schema.class_set(name));
            let Some(class) = classes.only().filter(|_| sets == [None; 2]) else {
                let score = self.layers.entry(name.clone()).or_default();
                score.add_class_sets(classes, predicted.classes(name), sets);
                continue;
            };
            let criterion = self.criteria.iter().find(|criterion| same_name(&criterion.layer, name));
            let score = self.layers.entry(name.clone()).or_default();
            score.neutral = criterion.and_then(|criterion| criterion.neutral.clone());
            let found = predicted.label(name);
            // A class that is only typed differently is right.
            let same = found.filter(|found| plain_spelling(found) == plain_spelling(class));
            score.add_tag(same.unwrap_or(class), found);
        }
    }

    fn add_evidence(&mut self, sides: &[Side; 2], gold_schema: &Schema) {
        let [gold, predicted] = sides.each_ref().map(|side| side.record);
        for Criterion { layer, source, .. } in &self.criteria {
            let Some((source, prediction)) = source.as_ref().zip(predicted.class_prediction(layer)) else {
                continue;
            };
            if let Some(labels) = gold.token_labels(&source.layer, gold_schema) {
                let score = self.layers.entry(gold_schema.sentence_layer(layer).unwrap_or(layer).clone());
                let score = score.or_default().evidence.get_or_insert_with(|| EvidenceScore::new(source));
                score.add(source, &labels, prediction, sides);
            }
        }
    }

    pub fn to_json(&self) -> Value {
        let layers = self.layers.iter().map(|(name, score)| (name.to_string(), score.to_json()));
        json!({"layers": layers.collect::<Map<_, _>>()})
    }
}

/// Counts each gold token whose tag is known. `annotations` and `schemes` are the gold's and then the prediction's,
/// and a tag layer has no schemes.
fn add_tokens(
    score: &mut LayerScore,
    sides: &[Side; 2],
    annotations: [&Annotation; 2],
    schemes: Option<[Scheme; 2]>,
) {
    // conlleval compares tags as they are written, which only makes sense within one scheme.
    let [wanted, found] = [0, 1].map(|side| match schemes {
        Some([gold, predicted]) if gold != predicted => sides[side].record.bio_tags(annotations[side]),
        _ => annotations[side].tags.as_slice().into(),
    });
    let is_same_split = sides[0].extents == sides[1].extents;
    for (token, wanted) in wanted.iter().enumerate().filter_map(|(token, tag)| Some((token, tag.as_ref()?))) {
        let key = |extent: &Range<usize>| (extent.start, extent.end);
        // Where the two were tokenised differently, a tag counts only on a token with just the same extent.
        let same_token = if is_same_split {
            Some(token)
        } else {
            sides[1].extents.binary_search_by_key(&key(&sides[0].extents[token]), key).ok()
        };
        let is_marked = |token: usize| found[token].as_ref().is_some_and(|tag| tag != OUTSIDE);
        let marked =
            Counts::of(wanted != OUTSIDE, sides[1].covering(&sides[0].extents[token]).any(is_marked));
        score.marked = Some(score.marked.unwrap_or_default() + marked);
        let found = same_token.and_then(|same_token| found[same_token].as_ref());
        if score.is_span {
            score.known += 1;
            score.right += usize::from(found == Some(wanted));
        } else {
            score.add_tag(wanted, found);
        }
    }
}

/// Counts spans with exactly the same extent and label as correct. Tokens whose gold tag is unknown are cut out of both
/// sides' spans. On a side with a strict scheme, only well-formed spans count.
fn add_spans(
    score: &mut LayerScore,
    sides: &[Side; 2],
    annotations: [&Annotation; 2],
    strict_schemes: [Option<Scheme>; 2],
) {
    let unknown: Vec<&Range<usize>> = sides[0]
        .extents
        .iter()
        .zip(&annotations[0].tags)
        .filter(|(_, tag)| tag.is_none())
        .map(|(extent, _)| extent)
        .collect();
    let [wanted, found] = [0, 1].map(|index| {
        let side = &sides[index];
        let annotation = annotations[index];
        let spans = match strict_schemes[index].filter(|_| annotation.spans.is_none()) {
            Some(scheme) => {
                side.record.spans_by(annotation, |tags| scheme::decode_strictly(tags, scheme)).into()
            }
            None => side.record.spans(annotation),
        };
        let pieces = spans.iter().flat_map(|span| {
            known_pieces(side.extent(span), &unknown).into_iter().map(|piece| (piece, span.label.clone()))
        });
        pieces.collect::<HashSet<_>>()
    });
    for span @ (_, label) in &wanted {
        let counts = score.by_label.entry(label.clone()).or_default();
        counts.gold += 1;
        counts.correct += usize::from(found.contains(span));
    }
    found.into_iter().for_each(|(_, label)| score.by_label.entry(label).or_default().predicted += 1);
}

/// What is left of `extent` without the `unknown` ranges, which are in order.
fn known_pieces(extent: Range<usize>, unknown: &[&Range<usize>]) -> Vec<Range<usize>> {
    let first = unknown.partition_point(|gap| gap.end <= extent.start);
    let mut pieces = Vec::new();
    let mut start = extent.start;
    for gap in unknown[first..].iter().take_while(|gap| gap.start < extent.end) {
        pieces.push(start..gap.start);
        start = gap.end;
    }
    pieces.push(start..extent.end);
    pieces.retain(|piece| !piece.is_empty());
    pieces
}
