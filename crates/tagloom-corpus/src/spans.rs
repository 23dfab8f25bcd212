//! A record's span layers, seen as spans or as BIO tags however they were given.

use std::borrow::Cow;
use std::ops::Range;

use indexmap::IndexSet;

use crate::{Annotation, Record, Result, Span, Word, limits, scheme};

impl Annotation {
    /// The annotation of `tokens` tokens that has exactly these spans.
    pub fn of_spans(mut spans: Vec<Span>, tokens: usize) -> Self {
        spans.sort_by(|a, b| a.order().cmp(&b.order()));
        spans.dedup_by(|a, b| a.order() == b.order());
        Self { tags: scheme::encode(&spans, tokens).0, spans: Some(spans), ..Self::default() }
    }

    /// Makes a token's tag unknown wherever it is so among the `given` tags, which spans alone cannot say.
    pub fn keep_unknown(&mut self, given: &[Option<Word>]) {
        self.tags.iter_mut().zip(given).filter(|(_, given)| given.is_none()).for_each(|(tag, _)| *tag = None);
    }
}

impl Span {
    fn order(&self) -> impl Ord + '_ {
        let chars = self.chars.as_ref().map(|chars| (chars.start, chars.end));
        (self.tokens.start, self.tokens.end, &self.label, chars, self.link)
    }
}

impl Record {
    /// The spans of `annotation`, which is one of this record's span layers, in order.
    pub fn spans<'a>(&self, annotation: &'a Annotation) -> Cow<'a, [Span]> {
        match &annotation.spans {
            Some(spans) => spans.into(),
            None => self.spans_by(annotation, scheme::decode).into(),
        }
    }

    /// What `annotation` says of which tokens. A span counts as a whole, whether it was given as one or as tags. `O`
    /// claims nothing.
    pub fn claims(&self, annotation: &Annotation, is_span: bool) -> IndexSet<(Range<usize>, Word)> {
        if is_span {
            return self
                .spans(annotation)
                .iter()
                .map(|span| (span.tokens.clone(), span.label.clone()))
                .collect();
        }
        let tags = annotation.tags.iter().enumerate();
        tags.filter_map(|(token, tag)| {
            Some((token..token + 1, tag.clone().filter(|tag| tag != scheme::OUTSIDE)?))
        })
        .collect()
    }

    /// The spans that `decode` finds in each sentence's tags.
    pub(crate) fn spans_by(
        &self,
        annotation: &Annotation,
        decode: impl Fn(&[Option<Word>]) -> Vec<Span>,
    ) -> Vec<Span> {
        let mut spans = Vec::new();
        for Range { start, end } in self.sentences() {
            let shifted =
                |span: Span| Span { tokens: span.tokens.start + start..span.tokens.end + start, ..span };
            spans.extend(decode(&annotation.tags[start..end]).into_iter().map(shifted));
        }
        spans
    }

    /// The tags of `annotation`, which is one of this record's span layers, as BIO.
    pub fn bio_tags<'a>(&self, annotation: &'a Annotation) -> Cow<'a, [Option<Word>]> {
        match annotation.spans {
            Some(_) => annotation.tags.as_slice().into(),
            None => {
                self.sentences().flat_map(|sentence| scheme::to_bio(&annotation.tags[sentence])).collect()
            }
        }
    }

    /// Sets a layer from spans whose tokens are known. Sentences that a span crosses are joined.
    pub fn set_spans(&mut self, layer: &str, spans: Vec<Span>) -> Result<()> {
        // The depth is counted from where spans start and end, so that the time does not grow with their lengths.
        let mut opened = vec![0; self.tokens.len() + 1];
        let mut closed = vec![0; self.tokens.len() + 1];
        for span in &spans {
            opened[span.tokens.start] += 1;
            closed[span.tokens.end] += 1;
        }
        let mut depth = 0;
        let mut crossed = Vec::new();
        for (opened, closed) in opened.into_iter().zip(closed) {
            crossed.push(depth > closed);
            depth = depth + opened - closed;
            limits::check_nesting(depth, layer, || self.place().clone())?;
        }
        self.breaks.retain(|&token| !crossed[token]);
        self.set_layer(layer, Annotation::of_spans(spans, self.tokens.len()));
        Ok(())
    }
}
