//! The public API. Released code depends on all that is used here.

use tagloom::info::{HeldOutMethod, LayerKind, ModelInfo};
use tagloom::{Corpus, Coupling, ErrorKind, ReadOptions, Result, Sentence, Settings, TagOptions, Tagger};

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

    let folder = tempfile::tempdir().unwrap();
    let text = Sentence::from_text("Zoë sailed to Tarn")?;
    tagger.save(folder.path().join("m"))?;
    let tagged = tagger.tag(&text)?;
    let loaded = Tagger::load(folder.path().join("m"))?;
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
    assert_eq!(tagged.each_ref().map(|sentence| sentence.label("way")), [Some("up"), Some("down")]);
    assert!(tagged[0].label_confidence("way") > Some(0.5));
    let ranked = tagger.tag_batch(&[sentence(4)?], TagOptions::new().n_best(5))?.sentences[0].n_best("way");
    assert_eq!(Vec::from_iter(ranked.iter().map(|(class, _)| class.concat())), ["up", "down"]);
    Ok(())
}

#[test]
fn errors_name_their_cause_and_have_a_kind() {
    let missing = Corpus::read(["missing.tsv"], &ReadOptions::new()).unwrap_err();
    assert!(missing.to_string().starts_with("missing.tsv: cannot be read"));
    assert_eq!(missing.kind(), ErrorKind::Io(std::io::ErrorKind::NotFound));
    let short = Sentence::from_tokens(["a", "b"]).unwrap().with_tags("pos", ["X"]).unwrap_err();
    assert!(short.to_string().contains("1 tags for 2 tokens"));
    assert_eq!(short.kind(), ErrorKind::Input);
    assert!("sideways".parse::<Coupling>().unwrap_err().to_string().contains("`joint`"));
}

fn harbour(file: &str) -> Result<Corpus> {
    Corpus::read(
        [format!("{}/../../examples/harbour/{file}", env!("CARGO_MANIFEST_DIR"))],
        &ReadOptions::new(),
    )
}

#[test]
fn a_batch_is_tagged_as_its_sentences_are_one_by_one_and_lists_alternatives() -> Result<()> {
    let tagger = Tagger::train(&harbour("train.tsv")?, None, &Settings::new().coupling(Coupling::Stacked))?;
    let sentences = Vec::from_iter(harbour("test.tsv")?.sentences());
    let batch = tagger.tag_batch(&sentences, TagOptions::new().n_best(3))?;
    assert!(batch.sentences.len() == sentences.len() && batch.warnings.is_empty());
    for (sentence, tagged) in sentences.iter().zip(&batch.sentences) {
        let alone = tagger.tag(sentence)?;
        assert_eq!(
            (alone.spans("ner"), alone.confidence("pos")),
            (tagged.spans("ner"), tagged.confidence("pos"))
        );
        assert!(alone.n_best("pos").is_empty());
        let ranked = tagged.n_best("pos");
        assert!(ranked.len() == 3 && ranked.is_sorted_by(|a, b| a.1 >= b.1) && ranked[0].0 != ranked[1].0);
        assert!(ranked.iter().all(|(tags, _)| tags.len() == sentence.tokens().len()));
    }
    assert!(tagger.tag_batch(&[], TagOptions::new())?.sentences.is_empty());
    Ok(())
}

#[test]
fn tagging_and_scoring_return_their_warnings() -> Result<()> {
    let train = harbour("train.tsv")?;
    let tagger = Tagger::train(&train, None, &Settings::new())?;
    let given = Sentence::from_tokens(["Oda", "sang"])?.with_tags("ner", ["B-SINGER", "_"])?;
    let batch = tagger.tag_batch(&[given], TagOptions::new().keep_known(true))?;
    assert_eq!(batch.sentences[0].spans("ner")[0].label, "SINGER");
    assert!(batch.warnings[0].contains("`SINGER`"), "{:?}", batch.warnings);
    assert!(tagger.evaluate(&train)?.warnings()[0].contains("overlaps the training data"));
    Ok(())
}

#[test]
fn a_model_describes_itself_in_types() -> Result<()> {
    let settings = Settings::new().coupling(Coupling::Weighted).aux(["POS"]).sample(20);
    let tagger = Tagger::train(&harbour("train.tsv")?, Some(&harbour("test.tsv")?), &settings)?;
    let info = Tagger::from_bytes(&tagger.to_bytes()?)?.info();
    assert_eq!([info.layers["pos"].kind, info.layers["ner"].kind], [LayerKind::Tag, LayerKind::Span]);
    assert_eq!(info.layers["ner"].heads[0].coupling, Some(Coupling::Weighted));
    assert_eq!((info.training.sentences, info.settings.encoder()), (20, "sparse"));
    assert!(info.settings.is_aux("pos") && !info.settings.is_aux("ner") && info.networks.is_none());
    let held_out = info.held_out.as_ref().unwrap();
    assert_eq!(held_out.method, HeldOutMethod::Dev);

    // Held-out scoring and tagging share one decoder, so the dev scores are those that evaluating gives.
    let scores = tagger.evaluate(&harbour("test.tsv")?)?;
    assert_eq!(held_out.sentences, harbour("test.tsv")?.sentences().len());
    assert_eq!(Some(held_out.layers["ner"].f1), scores.f1("ner"));
    assert_eq!(held_out.layers["ner"].f1_interval, scores.f1_interval("ner"));

    let folder = tempfile::tempdir().unwrap();
    tagger.save(folder.path().join("m"))?;
    assert_eq!(ModelInfo::read(folder.path().join("m"))?.to_json(), tagger.info_json());
    Ok(())
}

#[test]
fn suggestions_pass_over_what_is_labelled_and_what_is_repeated() -> Result<()> {
    let tagger = Tagger::train(&harbour("train.tsv")?, None, &Settings::new().sample(10))?;
    let texts = ["Gulls cry over Tarn.", "Ivo sold salt.", "Gulls cry over Tarn.", "Nets dry in the sun."];
    let pool = texts.map(Sentence::from_text).into_iter().collect::<Result<Vec<_>>>()?;
    let mut chosen = tagger.suggest(&pool, &pool[1..2], 4)?;
    chosen.sort_unstable();
    assert_eq!(chosen, [0, 3]);
    Ok(())
}

#[test]
fn a_tagger_of_far_fewer_sentences_fails_the_comparison() -> Result<()> {
    let train = |sample| Tagger::train(&harbour("train.tsv")?, None, &Settings::new().sample(sample));
    let (strong, weak, gold) = (train(60)?, train(3)?, harbour("test.tsv")?);
    let worse = tagloom::compare(&gold, &strong, &weak)?;
    assert!(worse.difference_interval("ner").unwrap()[1] < 0.0 && !worse.failures().is_empty());
    let same = tagloom::compare(&gold, &weak, &weak)?;
    assert_eq!((same.difference("NER"), same.failures().len()), (Some(0.0), 0));
    Ok(())
}
