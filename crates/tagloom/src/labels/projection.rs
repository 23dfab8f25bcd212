//! Carries labels over to another tokenisation of the same text.

use std::ops::Range;

use tagloom_corpus::{Annotation, Record, Schema, Span, Word};

/// Where each token starts, and then where the last ends, counting only the characters that are not white space.
fn boundaries(tokens: &[Word]) -> Vec<usize> {
    let mut end = 0;
    let ends = tokens.iter().map(|token| {
        end += token.chars().filter(|character| !character.is_whitespace()).count();
        end
    });
    [0].into_iter().chain(ends).collect()
}

/// The tokens with the boundaries `to` that overlap these `tokens`, which have the boundaries `from`. Never empty.
fn overlapping(tokens: Range<usize>, from: &[usize], to: &[usize]) -> Range<usize> {
    let last = to.len() - 2;
    let first = (to.partition_point(|&start| start <= from[tokens.start]) - 1).min(last);
    first..to.partition_point(|&start| start < from[tokens.end]).clamp(first + 1, last + 1)
}

/// The labels of `version`, on the tokens and sentences of `target`, which has the same text. A span takes every token
/// that it touches, and a token the tag of its first character. `schema` is that of the version's corpus.
pub(crate) fn project(version: &Record, schema: &Schema, target: &Record) -> Record {
    let [from, to] = [version, target].map(|record| boundaries(&record.tokens));
    let tokens = target.tokens.len();
    let mut projected = Record {
        tokens: target.tokens.clone(),
        breaks: target.breaks.clone(),
        labels: version.labels.clone(),
        ..Record::at(version.place().clone())
    };
    for (layer, given) in &version.layers {
        let tag_of = |token: usize| &given.tags[overlapping(token..token + 1, &to, &from).start];
        let annotation = if schema.is_span(layer) {
            let moved = |span: &Span| Span::new(overlapping(span.tokens.clone(), &from, &to), &span.label);
            let mut annotation =
                Annotation::of_spans(version.spans(given).iter().map(moved).collect(), tokens);
            for token in (0..tokens).filter(|&token| tag_of(token).is_none()) {
                annotation.tags[token] = None;
            }
            annotation
        } else {
            Annotation::of_tags((0..tokens).map(|token| tag_of(token).clone()).collect())
        };
        projected.layers.insert(layer.clone(), annotation);
    }
    projected
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Record {
        Record { tokens: text.split(' ').map(Word::from).collect(), ..Record::default() }
    }

    fn projected(text: &str, tags: &str, onto: &str) -> String {
        let mut version = words(text);
        let tags = tags.split(' ').map(|tag| (tag != "_").then(|| tag.into()));
        version.set_layer("layer", Annotation::of_tags(tags.collect()));
        let record = project(&version, &Schema::of([&version]).unwrap(), &words(onto));
        Vec::from_iter(record.layers[0].tags.iter().map(|tag| tag.as_deref().unwrap_or("_"))).join(" ")
    }

    #[test]
    fn a_span_takes_the_tokens_that_it_touches() {
        assert_eq!(projected("to St.Ives , so", "O B-LOC O _", "to St. Ives, so"), "O B-LOC I-LOC _");
        assert_eq!(projected("Oda 's ship", "S-PER O O", "Oda's ship"), "B-PER O");
    }

    #[test]
    fn a_token_takes_the_tag_of_its_first_character() {
        assert_eq!(projected("do n't go", "AUX PART VERB", "don ' t go"), "AUX PART PART VERB");
    }
}
