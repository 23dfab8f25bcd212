//! The public API. Released code depends on all that is used here.

use tagloom::{Corpus, Coupling, ReadOptions, Result, Sentence, Settings, Tagger};

fn labelled(name: &str, place: &str) -> Result<Sentence> {
    Sentence::from_tokens([name, "sailed", "to", place])?
        .with_tags("pos", ["PROPN", "VERB", "_", "PROPN"])?
        .with_tags("ner", ["S-PER", "O", "O", "S-LOC"])
}

#[test]
fn sentences_in_memory_train_a_model_that_survives_saving() -> Result<()> {
    let corpus = Corpus::from_sentences([labelled("Oda", "Velm")?, labelled("Ivo", "Orsk")?])?;
    let tagger =
        Tagger::train(&corpus, None, &Settings::new().coupling(Coupling::Joint).epochs(5).threads(1))?;
    assert_eq!(tagger.layers(), ["pos", "ner"]);
    assert!(tagger.warnings()[0].contains("uncalibrated"));
    assert_eq!(tagger.evaluate(&corpus)?.f1("ner"), Some(1.0));

    let (folder, text) = (tempfile::tempdir().unwrap(), Sentence::from_text("Zoë sailed to Tarn")?);
    tagger.save(folder.path().join("m"))?;
    let (tagged, loaded) = (tagger.tag(&text)?, Tagger::load(folder.path().join("m"))?);
    assert_eq!((loaded.tag(&text)?.to_json(), loaded.info_json()), (tagged.to_json(), tagger.info_json()));
    let place = &tagged.spans("ner")[1];
    assert_eq!(
        (place.tokens.clone(), place.chars.clone(), place.label.as_str()),
        (3..4, Some(14..18), "LOC")
    );
    assert_eq!(tagged.confidence("pos").len(), 4);
    assert_eq!(Sentence::from_json(&tagged.to_json())?.tags("ner"), tagged.tags("ner"));

    let completed = tagger.complete(&text.with_tags("ner", ["B-LOC", "_", "_", "_"])?)?;
    assert_eq!(completed.tags("ner")[0].as_deref(), Some("B-LOC"));
    Ok(())
}

#[test]
fn classes_and_own_features_come_from_sentences_in_memory() -> Result<()> {
    let sentence = |slope: i32| Sentence::from_json(&format!(r#"{{"tokens": ["x"], "slope": [[{slope}]]}}"#));
    let labelled = |slope| sentence(slope)?.with_label("way", if slope > 0 { "up" } else { "down" });
    let corpus =
        Corpus::from_sentences([-3, -2, -1, 1, 2, 3].map(labelled).into_iter().collect::<Result<Vec<_>>>()?)?;
    let tagger = Tagger::train(&corpus, None, &Settings::new().features(["slope"]))?;
    let tagged = [tagger.tag(&sentence(4)?)?, tagger.tag(&sentence(-4)?)?];
    assert_eq!(tagged.each_ref().map(|own| own.label("way")), [Some("up"), Some("down")]);
    assert!(tagged[0].label_confidence("way") > Some(0.5));
    Ok(())
}

#[test]
fn errors_name_their_cause() {
    let missing = Corpus::read(["missing.tsv"], &ReadOptions::new()).unwrap_err();
    assert!(missing.to_string().starts_with("missing.tsv: cannot be read"));
    let short = Sentence::from_tokens(["a", "b"]).unwrap().with_tags("pos", ["X"]).unwrap_err();
    assert!(short.to_string().contains("1 tags for 2 tokens"));
    assert!("sideways".parse::<Coupling>().unwrap_err().to_string().contains("`joint`"));
}
