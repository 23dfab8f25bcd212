//! Training on annotation tools' exports, whose spans count characters and may overlap.

use serde_json::{Value, json};

use crate::{Workdir, f1};

/// doccano lines in which every `ORG` has a `LOC` inside.
fn nested() -> String {
    let line = |town: &&str| {
        let end = 11 + town.len();
        format!(
            "{}\n",
            json!({"text": format!("We visited {town} Harbour Trust today"), "label": [[11, end, "LOC"], [11, end + 14, "ORG"]]})
        )
    };
    ["Velm", "Orsk", "Tarn", "Dunmere", "Brenna", "Halden", "Sallow", "Emmer"].iter().map(line).collect()
}

fn texts_and_labels(tagged: &Value) -> Value {
    tagged["spans"]["ner"]
        .as_array()
        .unwrap()
        .iter()
        .map(|span| json!([span["text"], span["label"]]))
        .collect()
}

#[test]
fn nested_spans_are_learnt_apart_and_merged_again() {
    let dir = Workdir::new();
    dir.write("nested.jsonl", nested());
    for (flags, names) in [("", ["ner", "ner#2"]), ("--group places=LOC", ["ner", "places"])] {
        let report = dir.json(&format!("train nested.jsonl {flags} --out m --json"));
        assert_eq!([0, 1].map(|head| &report["layers"]["ner"]["heads"][head]["name"]), names);
        let tagged = dir.pipe("We visited Ashby Harbour Trust today\n", "tag m").json();
        assert_eq!(texts_and_labels(&tagged), json!([["Ashby", "LOC"], ["Ashby Harbour Trust", "ORG"]]));
        assert_eq!(f1(&dir.json("eval m nested.jsonl --json"), "ner"), 1.0);
    }
}

#[test]
fn a_script_without_spaces_is_tagged_by_character() {
    let dir = Workdir::new();
    let line = |town: &&str| {
        format!("{}\n", json!({"text": format!("他去了{town}买盐。"), "label": [[3, 5, "LOC"]]}))
    };
    dir.write("a.jsonl", ["北京", "上海", "南京", "西安", "广州"].iter().map(line).collect::<String>());
    dir.ok("train a.jsonl --out m");
    assert_eq!(texts_and_labels(&dir.pipe("他去了成都买盐。\n", "tag m").json()), json!([["成都", "LOC"]]));
}

#[test]
fn the_model_splits_text_as_it_was_trained_to() {
    let dir = Workdir::with_model();
    let text = "She didn't sail. It rained.\n";
    let tagged = dir.pipe(text, "tag m").json();
    assert_eq!(tagged["tokens"], json!(["She", "did", "n't", "sail", ".", "It", "rained", "."]));
    assert_eq!(tagged["sentences"], json!([[0, 5], [5, 8]]));
    dir.ok("train train.tsv --split none --coupling single --out m");
    assert_eq!(dir.pipe(text, "tag m").json()["sentences"], json!([[0, 8]]));
}

#[test]
fn every_line_of_text_gives_one_record() {
    let tagged = Workdir::with_model().pipe("One.\n\n  Two.  \n", "tag m --from text").records();
    assert_eq!(tagged.iter().map(|record| &record["text"]).collect::<Vec<_>>(), ["One.", "", "  Two.  "]);
}
