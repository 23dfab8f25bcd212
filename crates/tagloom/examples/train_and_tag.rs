//! Trains on the example corpus, scores the model and tags a sentence.
//!
//! Run it with `cargo run --release --example train_and_tag`.

use tagloom::{Corpus, ReadOptions, Sentence, Settings, Tagger};

fn main() -> tagloom::Result<()> {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/harbour");
    let train = Corpus::read([folder.join("train.tsv")], &ReadOptions::new())?;
    let test = Corpus::read([folder.join("test.tsv")], &ReadOptions::new())?;

    let tagger = Tagger::train(&train, None, &Settings::new())?;
    let scores = tagger.evaluate(&test)?;
    for layer in tagger.layers() {
        println!("{layer}: F1 {:.3}", scores.f1(layer).unwrap_or_default());
    }

    let tagged = tagger.tag(&Sentence::from_text("Wren Alder sailed to Port Ember on Friday.")?)?;
    for span in tagged.spans("ner") {
        let words = tagged.tokens()[span.tokens].join(" ");
        println!("{words}: {} ({:.2})", span.label, span.confidence.unwrap_or_default());
    }
    Ok(())
}
