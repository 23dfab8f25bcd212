//! Every case of `tests/cases/cases.json` and `tests/cases/more/cases.json`.

use serde_json::{Value, json};
use tagloom_corpus::{Corpus, Notes, Offsets, ReadOptions, Scores, Stats, read_phrases, to_json_text};

use crate::{assert_has, case, spans, try_read};

fn check_corpus(corpus: &Corpus, expect: &Value) {
    let stats = Stats::of(corpus);
    let sentences: Vec<_> = corpus.records.iter().flat_map(|record| record.sentence_records()).collect();
    let tags = |layer: &str| -> Vec<_> {
        sentences.iter().map(|sentence| &sentence.layer(layer).unwrap().tags).collect()
    };
    let by_layer = |wanted: &Value, value: &dyn Fn(&str) -> Value| -> Value {
        wanted.as_object().unwrap().keys().map(|layer| (layer.clone(), value(layer))).collect()
    };
    let unknown = |layer: &str| {
        let rows = tags(layer).into_iter().enumerate();
        let cells = rows.flat_map(|(row, tags)| tags.iter().enumerate().map(move |(at, tag)| (row, at, tag)));
        cells.filter(|cell| cell.2.is_none()).map(|(row, at, _)| json!([row, at])).collect()
    };
    let token_at = |at: &Value| {
        let index = |part: usize| at[part].as_u64().unwrap() as usize;
        json!([at[0], at[1], sentences[index(0)].tokens[index(1)]])
    };
    for (key, wanted) in expect.as_object().unwrap() {
        let found = match key.as_str() {
            "sentences" => json!(stats.sentences),
            "tokens" => json!(stats.tokens),
            "documents" => json!(stats.documents),
            "spans" => by_layer(wanted, &|layer| json!(spans(corpus, layer))),
            "tags" => by_layer(wanted, &|layer| json!(tags(layer))),
            "unknown" => by_layer(wanted, &unknown),
            "token_at" => wanted.as_array().unwrap().iter().map(token_at).collect(),
            "span_texts" => json!(span_texts(corpus)),
            "texts" => corpus.records.iter().map(|record| record.text.clone().unwrap().content).collect(),
            "classes" => corpus.records.iter().map(|record| record.labels[0].to_string()).collect(),
            "has_classes" => json!(corpus.records.iter().all(|record| !record.labels.is_empty())),
            "all_known" => json!(stats.layers.values().all(|layer| layer.unknown == 0)),
            "has_tags" => json!(corpus.records[0].layers[0].tags),
            "keeps" => {
                assert_has(&to_json_text(&corpus.records[0], &corpus.schema), &[wanted.as_str().unwrap()]);
                continue;
            }
            "sentence_labels" => by_layer(wanted, &|layer| {
                corpus.records.iter().map(|record| record.labels[layer].to_string()).collect()
            }),
            _ => continue,
        };
        assert_eq!(&found, wanted, "{}: {key}", corpus.place);
    }
}

fn span_texts(corpus: &Corpus) -> Vec<String> {
    let mut texts = Vec::new();
    for record in &corpus.records {
        let text = record.text.as_ref().unwrap();
        for span in record.spans(record.layer("ner").unwrap()).iter() {
            let chars = text.offsets[span.tokens.start].start..text.offsets[span.tokens.end - 1].end;
            texts.push(Offsets::new(&text.content).get(&chars).unwrap().into());
        }
    }
    texts
}

fn check_scores(gold: &Corpus, predicted: &Corpus, expect: &Value) {
    for (scorer, strict) in [("seqeval_default", false), ("seqeval_strict", true)] {
        let scores = Scores::of_corpora(
            gold,
            predicted,
            &tagloom_corpus::Criteria { strict, ..Default::default() },
            &Notes::default(),
        )
        .unwrap()
        .to_json();
        for (name, wanted) in expect[scorer].as_object().unwrap() {
            let found = scores["layers"]["ner"][name].as_f64().unwrap();
            assert!((found - wanted.as_f64().unwrap()).abs() < 1e-6, "{}: {scorer} {name}", gold.place);
        }
    }
}

#[test]
fn every_case_gives_its_expected_result_without_being_told_its_format() {
    let cases: Vec<Value> = serde_json::from_slice(&std::fs::read(case("cases.json")).unwrap()).unwrap();
    assert!(cases.len() > 25);
    for entry in cases {
        let columns = serde_json::from_value(entry["columns"].clone()).unwrap_or_default();
        let options = ReadOptions { columns, ..ReadOptions::default() };
        let read = |key: &str| try_read(vec![case(entry[key].as_str().unwrap()).into()], &options);
        let expect = &entry["expect"];
        if let Some(file) = entry["file"].as_str().filter(|file| file.starts_with("vectors_")) {
            crate::vectors::check_case(file, expect);
            continue;
        }
        if expect["error"].is_string() {
            let place = format!("{}:{}", entry["file"].as_str().unwrap(), expect["line"]);
            assert_has(&read("file").unwrap_err().to_string(), &[&place, "2 columns found, 3 expected"]);
            continue;
        }
        let (corpus, warnings) = read("file").unwrap_or_else(|error| panic!("{error}"));
        check_corpus(&corpus, expect);
        // Unseen labels are a model's to report, and the command's tests check them.
        if let Some(warning) = expect["warning"].as_str().filter(|_| expect["unseen"].is_null()) {
            assert_has(&warnings, &[warning]);
        }
        if entry["predicted_file"].is_string() {
            check_scores(&corpus, &read("predicted_file").unwrap().0, expect);
        }
    }
}

/// Whether `message` has one of the alternatives of a case's pattern.
fn matches(message: &str, pattern: &Value) -> bool {
    let alternatives = pattern.as_str().unwrap_or_default().replace("\\|", "\0");
    alternatives.split('|').any(|part| !part.is_empty() && message.contains(&part.replace('\0', "|")))
}

/// The command's tests have the cases of settings and of what a model learns.
#[test]
fn every_further_case_is_read_rightly_or_named() {
    let cases: Vec<Value> = serde_json::from_slice(&std::fs::read(case("more/cases.json")).unwrap()).unwrap();
    let mut named = Vec::new();
    for entry in cases.iter().filter(|entry| entry["format"] != "toml") {
        let (file, expect) = (entry["file"].as_str().unwrap(), &entry["expect"]);
        let path = case("more").join(file);
        let columns = serde_json::from_value(entry["columns"].clone()).unwrap_or_default();
        let options = ReadOptions { columns, needs_all: true, ..ReadOptions::default() };
        if entry["format"] == "gazetteer" {
            let phrases = read_phrases(&path, &[], &options, &Notes::default()).unwrap();
            assert_eq!(json!(phrases), expect["phrases"], "{file}");
            continue;
        }
        match try_read(vec![path.into()], &options) {
            Err(error) if expect["error"].is_string() => {
                assert_has(&error.to_string(), &[&format!("{file}:{}", expect["line"])]);
                assert!(matches(&error.to_string(), &expect["names"]), "{error}");
            }
            Err(error) => {
                assert!(matches(&format!("{}{}", error.cause, error.fix), &entry["or_names"]), "{error}");
                named.push(file);
            }
            Ok((corpus, warnings))
                if corpus.schema.layers().count() == 0 && matches(&warnings, &entry["or_names"]) =>
            {
                named.push(file);
            }
            Ok((corpus, warnings)) => {
                assert!(expect["error"].is_null(), "{file} is read");
                check_corpus(&corpus, expect);
                assert_has(&warnings, &[expect["warning"].as_str().unwrap_or_default()]);
            }
        }
    }
    let unread = [
        "spacy_v2_training.json",
        "inline_tags_pipes.iob",
        "argilla_v2.json",
        "gliner2_mentions.jsonl",
        "inline_tags.txt",
        "rasa_nlu.yml",
        "pubtator.txt",
        "doccano_utf16_chinese.jsonl",
    ];
    assert_eq!(named, unread);
}
