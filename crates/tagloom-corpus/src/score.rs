//! Compares predictions with gold labels.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::ops::Range;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use crate::error::{list, quote};
use crate::scheme::{self, OUTSIDE};
use crate::{Annotation, Corpus, Kind, Notes, Record, Result, Schema, Scheme, Span, Word};

/// Spans, tags or classes: how many the gold has, how many were predicted, and how many are in both.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub gold: usize,
    pub predicted: usize,
    pub correct: usize,
}

fn ratio(part: usize, whole: usize) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

impl Counts {
    pub fn precision(self) -> f64 {
        ratio(self.correct, self.predicted)
    }

    pub fn recall(self) -> f64 {
        ratio(self.correct, self.gold)
    }

    pub fn f1(self) -> f64 {
        ratio(2 * self.correct, self.gold + self.predicted)
    }

    fn to_json(self) -> Value {
        json!({"precision": self.precision(), "recall": self.recall(), "f1": self.f1(), "support": self.gold, "predicted": self.predicted, "correct": self.correct})
    }
}

impl std::ops::Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            gold: self.gold + other.gold,
            predicted: self.predicted + other.predicted,
            correct: self.correct + other.correct,
        }
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |total, counts| total + counts)
    }
}

/// The scores of one layer. In a tag layer `O` is no label, so it counts in the accuracy alone.
#[derive(Debug, Clone, Default)]
pub struct LayerScore {
    pub is_span: bool,
    pub by_label: BTreeMap<Word, Counts>,
    /// The tokens, or sentences, whose gold label is known, and those that were predicted exactly.
    pub known: usize,
    pub right: usize,
}

impl LayerScore {
    pub fn total(&self) -> Counts {
        self.by_label.values().copied().sum()
    }

    pub fn accuracy(&self) -> f64 {
        ratio(self.right, self.known)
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

#[derive(Debug, Clone, Default)]
pub struct Scores {
    pub layers: IndexMap<Word, LayerScore>,
}

impl Scores {
    /// Scores the layers that both corpora have. Records are paired by `id`, or else by order.
    pub fn of_corpora(gold: &Corpus, predicted: &Corpus, strict: bool, notes: &Notes) -> Result<Self> {
        let mut scores = Self::default();
        for (wanted, found) in pairs(gold, predicted, notes)? {
            scores.add((wanted, &gold.schema), (found, &predicted.schema), strict)?;
        }
        let names = |corpus: &Corpus| {
            corpus
                .schema
                .layers()
                .map(|(name, _)| name)
                .chain(&corpus.schema.sentence_layers)
                .cloned()
                .collect::<Vec<_>>()
        };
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
        let nothing = Annotation::of_tags(vec![None; predicted.tokens.len()]);
        for (name, gold_kind) in gold_schema.layers() {
            let (Some(wanted), Some(kind)) =
                (gold.layer(name).filter(|layer| !layer.is_unknown()), schema.kind(name))
            else {
                continue;
            };
            let annotations = [wanted, predicted.layer(name).unwrap_or(&nothing)];
            let score = self.layers.entry(name.clone()).or_default();
            // A file in which every tag is `O` does not show its kind.
            let schemes = match (gold_kind, kind) {
                (Kind::Tag, Kind::Tag) => None,
                (Kind::Span(Scheme::Bio), Kind::Span(Scheme::Iob1)) => Some([Scheme::Bio; 2]),
                (Kind::Span(gold), Kind::Span(predicted)) => Some([gold, predicted]),
                (Kind::Span(scheme), _) | (_, Kind::Span(scheme)) => Some([scheme; 2]),
            };
            score.is_span = schemes.is_some();
            add_tokens(score, &sides, annotations, schemes);
            if let Some(schemes) = schemes {
                add_spans(score, &sides, annotations, schemes.map(|scheme| strict.then_some(scheme)));
            }
        }
        for (name, class) in gold.labels.iter().filter(|(name, _)| schema.sentence_layers.contains(*name)) {
            self.layers.entry(name.clone()).or_default().add_tag(class, predicted.labels.get(name));
        }
        Ok(())
    }

    pub fn to_json(&self) -> Value {
        let layer = |score: &LayerScore| {
            let mut layer = score.total().to_json();
            layer["accuracy"] = score.accuracy().into();
            layer["by_label"] = score
                .by_label
                .iter()
                .map(|(label, counts)| (label.to_string(), counts.to_json()))
                .collect::<Map<_, _>>()
                .into();
            layer
        };
        json!({"layers": self.layers.iter().map(|(name, score)| (name.to_string(), layer(score))).collect::<Map<_, _>>()})
    }
}

fn pairs<'a>(
    gold: &'a Corpus,
    predicted: &'a Corpus,
    notes: &Notes,
) -> Result<Vec<(&'a Record, &'a Record)>> {
    let [wanted, found] = [gold, predicted]
        .map(|corpus| corpus.records.iter().filter(|record| !record.tokens.is_empty()).collect::<Vec<_>>());
    let mut by_id: HashMap<String, VecDeque<&Record>> = HashMap::new();
    found.iter().for_each(|&record| {
        record.id().into_iter().for_each(|id| by_id.entry(id).or_default().push_back(record))
    });
    if wanted.iter().chain(&found).all(|record| record.id().is_some()) && !found.is_empty() {
        let mut pair = |record: &'a Record| {
            let id = record.id().unwrap_or_default();
            let found = by_id.get_mut(&id).and_then(VecDeque::pop_front).map(|found| (record, found));
            found.ok_or_else(|| {
                record.place().error(
                    format!("no prediction has the id {}", quote(&id)),
                    "tag the gold file itself, so that every record has its prediction",
                )
            })
        };
        let pairs = wanted.into_iter().map(&mut pair).collect::<Result<_>>()?;
        let mut spare: Vec<&Record> = by_id.into_values().flatten().collect();
        spare.sort_by_key(|record| record.origin.number);
        spare.iter().for_each(|record| {
            notes.add(record.place(), "a prediction has no gold record, and is not scored")
        });
        return Ok(pairs);
    }
    if wanted.len() != found.len() {
        wanted.iter().zip(&found).try_for_each(|(wanted, found)| Side::pair(wanted, found).map(drop))?;
        let cause = format!("there are {} records here, but {} in the gold", found.len(), wanted.len());
        return Err(predicted.place.error(
            cause,
            "score predictions for the same sentences, in the same order or with the same ids",
        ));
    }
    Ok(wanted.into_iter().zip(found).collect())
}

/// One record of a pair, with positions that both share however each was tokenised.
struct Side<'a> {
    record: &'a Record,
    /// Each token's extent.
    extents: Vec<Range<usize>>,
    /// For each code point of the text, how many before it are not white space; empty if not needed.
    visible: Vec<usize>,
}

impl<'a> Side<'a> {
    fn pair(gold: &'a Record, predicted: &'a Record) -> Result<[Self; 2]> {
        let has_chars = |record: &Record| {
            record
                .layers
                .values()
                .flat_map(|layer| layer.spans.iter().flatten())
                .any(|span| span.chars.is_some())
        };
        if gold.tokens == predicted.tokens && !has_chars(gold) && !has_chars(predicted) {
            let extents = || (0..gold.tokens.len()).map(|token| token..token + 1).collect();
            return Ok([gold, predicted].map(|record| Self {
                record,
                extents: extents(),
                visible: Vec::new(),
            }));
        }
        let texts = [gold, predicted].map(Record::text_or_joined);
        let [wanted, found] = [0, 1].map(|side| texts[side].content.replace(char::is_whitespace, ""));
        if wanted != found {
            let same = gold.tokens.iter().zip(&predicted.tokens).take_while(|(a, b)| a == b).count();
            let [wanted, found] = [gold, predicted]
                .map(|record| record.tokens.get(same).map_or("nothing".into(), |token| quote(token)));
            let cause = format!(
                "the text differs from the gold's at {}: {found} stands for {wanted}",
                gold.token_place(same)
            );
            return Err(predicted.token_place(same).error(
                cause,
                "score predictions for the same sentences, in the same order or with the same ids",
            ));
        }
        Ok([(gold, &texts[0]), (predicted, &texts[1])].map(|(record, text)| {
            let mut visible = vec![0];
            text.content.chars().for_each(|character| {
                visible.push(visible[visible.len() - 1] + usize::from(!character.is_whitespace()))
            });
            Self {
                record,
                extents: text.offsets.iter().map(|chars| visible[chars.start]..visible[chars.end]).collect(),
                visible,
            }
        }))
    }

    fn extent(&self, span: &Span) -> Range<usize> {
        match &span.chars {
            Some(chars) => self.visible[chars.start]..self.visible[chars.end],
            None => self.extents[span.tokens.start].start..self.extents[span.tokens.end - 1].end,
        }
    }
}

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
        let twin = if is_same_split {
            Some(token)
        } else {
            sides[1].extents.binary_search_by_key(&key(&sides[0].extents[token]), key).ok()
        };
        let found = twin.and_then(|twin| found[twin].as_ref());
        if score.is_span {
            score.known += 1;
            score.right += usize::from(found == Some(wanted));
        } else {
            score.add_tag(wanted, found);
        }
    }
}

fn add_spans(
    score: &mut LayerScore,
    sides: &[Side; 2],
    annotations: [&Annotation; 2],
    strictly: [Option<Scheme>; 2],
) {
    let unknown: Vec<&Range<usize>> = sides[0]
        .extents
        .iter()
        .zip(&annotations[0].tags)
        .filter(|(_, tag)| tag.is_none())
        .map(|(extent, _)| extent)
        .collect();
    let [wanted, found] = [0, 1].map(|index| {
        let (side, annotation) = (&sides[index], annotations[index]);
        let spans = match strictly[index].filter(|_| annotation.spans.is_none()) {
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
    for span in &wanted {
        let counts = score.by_label.entry(span.1.clone()).or_default();
        counts.gold += 1;
        counts.correct += usize::from(found.contains(span));
    }
    found.into_iter().for_each(|(_, label)| score.by_label.entry(label).or_default().predicted += 1);
}

/// What is left of `extent` without the `unknown` ranges, which are in order.
fn known_pieces(extent: Range<usize>, unknown: &[&Range<usize>]) -> Vec<Range<usize>> {
    let first = unknown.partition_point(|gap| gap.end <= extent.start);
    let (mut pieces, mut start) = (Vec::new(), extent.start);
    for gap in unknown[first..].iter().take_while(|gap| gap.start < extent.end) {
        pieces.push(start..gap.start);
        start = gap.end;
    }
    pieces.push(start..extent.end);
    pieces.retain(|piece| !piece.is_empty());
    pieces
}
