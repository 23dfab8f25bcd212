//! Puts the versions of one text on the same tokens.
//!
//! Versions may differ in their white space and in how they were tokenised. What they share is their visible
//! characters, so a position here counts those.

use std::ops::Range;

use crate::text::is_blank;
use crate::{Annotation, Provenance, Record, Result, Schema, Span};

/// The visible characters of a record, which are the same in all versions of its text.
pub(crate) fn spelling(record: &Record) -> impl Iterator<Item = char> {
    record.tokens.iter().flat_map(|token| token.chars()).filter(|&character| !is_blank(character))
}

/// Where a record's tokens lie among its visible characters.
struct Positions {
    tokens: Vec<Range<usize>>,
    /// The code point of each visible character. Empty if the record has no text.
    code_points: Vec<usize>,
}

impl Positions {
    fn of(record: &Record) -> Self {
        let mut positions = Self { tokens: Vec::new(), code_points: Vec::new() };
        let mut start = 0;
        for (index, token) in record.tokens.iter().enumerate() {
            let visible = token.chars().enumerate().filter(|&(_, character)| !is_blank(character));
            let end = start + visible.clone().count();
            positions.tokens.push(start..end);
            start = end;
            if let Some(text) = &record.text {
                positions.code_points.extend(visible.map(|(within, _)| text.offsets[index].start + within));
            }
        }
        positions
    }

    fn of_span(&self, span: &Span) -> Range<usize> {
        let position = |code_point: usize| self.code_points.partition_point(|&other| other < code_point);
        match span.chars.as_ref().filter(|_| !self.code_points.is_empty()) {
            Some(chars) => position(chars.start)..position(chars.end),
            None => self.tokens[span.tokens.start].start..self.tokens[span.tokens.end - 1].end,
        }
    }

    /// The tokens that have any of these visible `characters`.
    fn covering(&self, characters: &Range<usize>) -> Range<usize> {
        let first = self.tokens.partition_point(|token| token.end <= characters.start);
        first..self.tokens.partition_point(|token| token.start < characters.end).max(first)
    }

    /// `span`, moved to these visible `characters`. `None` if there are none.
    fn place(&self, span: &Span, characters: Range<usize>) -> Option<Span> {
        let last = characters.clone().next_back()?;
        let chars = self.code_points.get(last).map(|end| self.code_points[characters.start]..end + 1);
        Some(Span { tokens: self.covering(&characters), chars, ..span.clone() })
            .filter(|span| !span.tokens.is_empty())
    }
}

fn is_aligned(a: &Record, b: &Record) -> bool {
    a.tokens == b.tokens && a.text == b.text
}

/// Gives all `versions` the tokens of one of them: the ground truth's, or else the finest of those that a file gave.
/// Returns whether any had other tokens.
pub(crate) fn align(versions: &mut [Record], schema: &Schema) -> Result<bool> {
    if versions.iter().skip(1).all(|version| is_aligned(version, &versions[0])) {
        return Ok(false);
    }
    let rank = |record: &&Record| {
        let is_truth = record.origin.tool.as_ref().is_some_and(|tool| tool.is_ground_truth);
        (is_truth, record.text.as_ref().is_none_or(|text| text.split_by.is_none()), record.tokens.len())
    };
    let mut base = versions.iter().rev().max_by_key(rank).cloned().unwrap_or_default();
    base.layers.clear();
    if base.text.is_none()
        && let Some(text) = versions.iter().find_map(|version| version.text.as_ref())
    {
        base.attach_text(text.content.clone());
    }
    let differ = versions.iter().any(|version| version.tokens != base.tokens);
    let positions = Positions::of(&base);
    for version in versions.iter_mut().filter(|version| !is_aligned(version, &base)) {
        if !spelling(version).eq(spelling(&base)) {
            let cause = format!("this text differs from that of its copy at {}", base.place());
            return Err(version.place().error(cause, "give every annotator the same text"));
        }
        *version = moved(std::mem::take(version), &base, &positions, schema)?;
    }
    Ok(differ)
}

impl Record {
    /// Its labels and classes alone, on the tokens and sentences of `target`, which has the same text. `schema` is that of
    /// its own corpus. Spans come with tags in BIO.
    pub fn labels_on(&self, target: &Record, schema: &Schema) -> Result<Record> {
        let base = Record { tokens: target.tokens.clone(), ..Record::at(self.place().clone()) };
        let version = Record { extra: Default::default(), ..self.clone() };
        Ok(Record { breaks: target.breaks.clone(), ..moved(version, &base, &Positions::of(&base), schema)? })
    }
}

/// `version` with the tokens of `base`, which lie at the positions `to`. A tag survives only on a token that both have.
fn moved(version: Record, base: &Record, to: &Positions, schema: &Schema) -> Result<Record> {
    let from = Positions::of(&version);
    let mut record = base.clone();
    for (name, annotation) in &version.layers {
        let is_span = schema.is_span(name);
        if is_span {
            let spans = version.spans(annotation);
            record.set_spans(
                name,
                spans.iter().filter_map(|span| to.place(span, from.of_span(span))).collect(),
            )?;
        } else {
            record.set_layer(name, Annotation::of_tags(vec![None; base.tokens.len()]));
        }
        let tags = &mut record.layers[name].tags;
        for (characters, tag) in from.tokens.iter().zip(&annotation.tags) {
            let tokens = to.covering(characters);
            if is_span && tag.is_none() {
                tags[tokens].fill(None);
            } else if !is_span && to.tokens[tokens.clone()] == *std::slice::from_ref(characters) {
                tags[tokens.start].clone_from(tag);
            }
        }
    }
    let Record { labels, extra, starts_document, origin: Provenance { number, tool, .. }, .. } = version;
    Ok(Record {
        labels,
        extra,
        starts_document,
        origin: Provenance { number, tool, ..record.origin },
        ..record
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Record {
        Record { tokens: text.split(' ').map(Into::into).collect(), ..Record::default() }
    }

    fn carried(text: &str, tags: &str, onto: &str) -> String {
        let mut version = words(text);
        version.set_layer(
            "layer",
            Annotation::of_tags(tags.split(' ').map(|tag| (tag != "_").then(|| tag.into())).collect()),
        );
        let record = version.labels_on(&words(onto), &Schema::of([&version]).unwrap()).unwrap();
        Vec::from_iter(record.layers[0].tags.iter().map(|tag| tag.as_deref().unwrap_or("_"))).join(" ")
    }

    #[test]
    fn a_span_takes_the_tokens_that_it_touches_and_a_tag_only_its_own() {
        assert_eq!(carried("to St.Ives , so", "O B-LOC O _", "to St. Ives, so"), "O B-LOC I-LOC _");
        assert_eq!(carried("Oda 's ship", "S-PER O O", "Oda's ship"), "B-PER O");
        assert_eq!(carried("do n't go", "AUX PART VERB", "don't go"), "_ VERB");
    }
}
