//! Gold records as answers for the model to imitate.

use std::ops::Range;

use tagloom_corpus::{Corpus, Notes, Offsets, Record, Result, Word, list, quote, scheme};

use super::answer::{Answer, Given, Mention, known_label};
use crate::{Kind, Layer};

/// Every request carries every example, so a whole training set that was named by mistake would cost dearly.
const MOST_EXAMPLES: usize = 20;

/// The text and the answer of the first records of `gold` that are labelled in all `layers`.
pub(super) fn of_corpus(gold: &Corpus, layers: &[Layer], notes: &Notes) -> Result<Vec<(String, Answer)>> {
    let mut examples = Vec::new();
    for record in gold.records.iter().filter(|record| !record.tokens.is_empty()) {
        if examples.len() == MOST_EXAMPLES {
            notes
                .add(&gold.place, &format!("only the first {MOST_EXAMPLES} examples are shown to the model"));
            break;
        }
        let answer = |layer: &Layer| Some((layer.name.clone(), given(record, layer, gold, notes)?));
        match layers.iter().map(answer).collect() {
            Some(answer) => examples.push((record.text_or_joined().content.clone(), answer)),
            None => {
                notes.add(record.place(), "an example is not labelled as --labels describes, and is left out")
            }
        }
    }
    if !examples.is_empty() {
        return Ok(examples);
    }
    let cause = format!(
        "no example is fully labelled in {}; the file's layers are {}",
        list(layers.iter().map(|layer| &layer.name)),
        list(gold.schema.names()),
    );
    Err(gold.place.error(cause, "give the layers the same names, kinds and labels here and in --labels"))
}

/// What the model should say of `layer`, if `record` has all its labels.
fn given(record: &Record, layer: &Layer, gold: &Corpus, notes: &Notes) -> Option<Given> {
    if layer.kind == Kind::Classes {
        return Some(Given::Class(known_label(layer, record.label(&layer.name)?)?.clone()));
    }
    let annotation =
        record.layer(&layer.name).filter(|annotation| annotation.tags.iter().all(Option::is_some))?;
    let text = record.text_or_joined();
    let positions = Offsets::new(&text.content);
    let mention = |tokens: Range<usize>, label: &Word| {
        let words = positions.get(&(text.offsets[tokens.start].start..text.offsets[tokens.end - 1].end))?;
        Some(Mention { text: words.into(), label: known_label(layer, label)?.clone() })
    };
    if layer.kind == Kind::Tags {
        let tagged =
            annotation.tags.iter().flatten().enumerate().map(|(token, tag)| mention(token..token + 1, tag));
        return tagged.collect::<Option<_>>().map(Given::Mentions);
    }
    if !gold.schema.is_span(&layer.name) {
        return None;
    }
    let mut mentions = Vec::new();
    // The tags hold the outermost spans, which are all that the model is asked for.
    for span in scheme::decode(&record.bio_tags(annotation)) {
        match mention(span.tokens, &span.label) {
            Some(mention) => mentions.push(mention),
            None => {
                let message = "an example's span has a label that --labels does not have, and is not shown";
                notes.add_example(record.place(), message, || quote(&span.label));
            }
        }
    }
    Some(Given::Mentions(mentions))
}
