//! Parts of a record as records of their own.

use std::borrow::Cow;
use std::ops::Range;

use crate::{Annotation, Record, Span};

impl Record {
    /// Each sentence as a record of its own, with its tokens and token layers only.
    pub fn sentence_records(&self) -> impl Iterator<Item = Cow<'_, Record>> {
        self.sentences().map(|sentence| self.part(sentence))
    }

    /// The record itself if these are all its `tokens`, or else those with their token layers only. A span that
    /// runs past their end is cut there.
    pub fn part(&self, tokens: Range<usize>) -> Cow<'_, Record> {
        if tokens.len() == self.tokens.len() {
            return Cow::Borrowed(self);
        }
        let Range { start, end } = tokens;
        let within = |spans: &Vec<Span>| {
            let later = &spans[spans.partition_point(|span| span.tokens.start < start)..];
            let shifted = |span: &Span| Span {
                link: span.link,
                ..Span::new(span.tokens.start - start..span.tokens.end.min(end) - start, &span.label)
            };
            later.iter().take_while(|span| span.tokens.start < end).map(shifted).collect()
        };
        let part = |layer: &Annotation| Annotation {
            spans: layer.spans.as_ref().map(within),
            ..Annotation::of_tags(layer.tags[start..end].into())
        };
        let breaks = self.breaks[self.breaks.partition_point(|&token| token <= start)..].iter();
        Cow::Owned(Record {
            tokens: self.tokens[start..end].into(),
            breaks: breaks.take_while(|&&token| token < end).map(|token| token - start).collect(),
            user_features: self.user_features.iter().map(|features| features.select(start..end)).collect(),
            layers: self.layers.iter().map(|(name, layer)| (name.clone(), part(layer))).collect(),
            ..Record::at(self.token_place(start))
        })
    }

    /// The record with its labels and classes, but without its text and the tokens of `gaps`, which are in order.
    pub fn without(&self, gaps: &[Range<usize>]) -> Record {
        let is_kept = |token: &usize| {
            gaps.get(gaps.partition_point(|gap| gap.end <= *token)).is_none_or(|gap| !gap.contains(token))
        };
        let kept = Vec::from_iter((0..self.tokens.len()).filter(is_kept));
        let new_index = |token: usize| kept.partition_point(|&other| other < token);
        let shortened = |span: &Span| {
            let tokens = new_index(span.tokens.start)..new_index(span.tokens.end);
            (!tokens.is_empty()).then(|| Span { link: span.link, ..Span::new(tokens, &span.label) })
        };
        let remaining = |layer: &Annotation| Annotation {
            spans: layer.spans.as_ref().map(|spans| spans.iter().filter_map(shortened).collect()),
            ..Annotation::of_tags(kept.iter().map(|&token| layer.tags[token].clone()).collect())
        };
        let mut breaks = Vec::from_iter(self.breaks.iter().map(|&token| new_index(token)));
        breaks.retain(|token| (1..kept.len()).contains(token));
        breaks.dedup();
        Record {
            tokens: kept.iter().map(|&token| self.tokens[token].clone()).collect(),
            breaks,
            user_features: self
                .user_features
                .iter()
                .map(|features| features.select(kept.iter().copied()))
                .collect(),
            layers: self.layers.iter().map(|(name, layer)| (name.clone(), remaining(layer))).collect(),
            labels: self.labels.clone(),
            ..Record::at(self.place().clone())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record() -> Record {
        let tokens = "Oda left . x x Port Ember won".split(' ').map(Into::into).collect();
        let mut record = Record { tokens, breaks: vec![3, 4], ..Record::default() };
        record
            .set_layer("ner", Annotation::of_spans(vec![Span::new(0..1, "PER"), Span::new(5..7, "LOC")], 8));
        record
    }

    #[test]
    fn spans_and_sentences_move_with_their_tokens() {
        let whole = record();
        let remaining = whole.without(&[1..2, 3..5]);
        assert_eq!(
            (remaining.tokens.join(" "), &remaining.breaks[..]),
            ("Oda . Port Ember won".into(), &[2][..])
        );
        assert_eq!(
            remaining.layers["ner"],
            Annotation::of_spans(vec![Span::new(0..1, "PER"), Span::new(2..4, "LOC")], 5)
        );

        let part = whole.part(3..6);
        assert_eq!(part.breaks, [1]);
        assert_eq!(part.layers["ner"], Annotation::of_spans(vec![Span::new(2..3, "LOC")], 3));
    }
}
