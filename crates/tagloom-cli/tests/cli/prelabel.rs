//! `prelabel --rules`.

use serde_json::{Value, json};
use tagloom_corpus::{checksum, hash_to_text};

use crate::{Workdir, assert_has};

fn with_rules() -> Workdir {
    let dir = Workdir::new();
    dir.write("names.csv", "Port Ember,LOC\nWren Alder,PER\nGull,SHIP\n/\\d{1,2} May/,DATE\n");
    dir.write("a.txt", "Wren Alder left Port Ember on 3 May.\n\nIt may rain in PORT EMBER.\n");
    dir
}

pub fn records(dir: &Workdir, name: &str) -> Vec<Value> {
    dir.read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The spans of a record's layer as `text=LABEL`, or `None` if the layer is unknown.
pub fn spans(record: &Value, layer: &str) -> Option<String> {
    let show =
        |span: &Value| format!("{}={}", span["text"].as_str().unwrap(), span["label"].as_str().unwrap());
    Some(Vec::from_iter(record["spans"][layer].as_array()?.iter().map(show)).join(", "))
}

#[test]
fn rules_label_each_record_and_are_named_in_the_first() {
    let dir = with_rules();
    std::fs::create_dir(dir.path("out")).unwrap();
    let outcome = dir.ok("prelabel a.txt --rules names.csv --out out/silver.jsonl");
    assert_eq!(outcome.err, "Labelled 3 of 3 records.\n  ner: 2 LOC, 1 PER, 1 DATE, 0 SHIP\n");
    let records = records(&dir, "out/silver.jsonl");
    let found = Vec::from_iter(records.iter().map(|record| spans(record, "ner").unwrap()));
    assert_eq!(found, ["Wren Alder=PER, Port Ember=LOC, 3 May=DATE", "", "PORT EMBER=LOC"]);
    let checksum = hash_to_text(checksum(&dir.path("names.csv")).unwrap());
    assert_eq!(records[0]["rules"], json!([{"file": "../names.csv", "checksum": checksum}]));
    assert!(records[1].get("rules").is_none());
    assert!(!dir.ok("stats out/silver.jsonl").err.contains("rules"));
}

#[test]
fn the_inputs_labels_are_replaced_in_the_one_layer_with_a_warning() {
    let dir = with_rules();
    let line = r#"{"id": "x7", "tokens": ["Oda", "saw", "Gull"], "tags": {"NER": ["B-PER", "O", "O"], "pos": ["N", "V", "N"]}}"#;
    let outcome = dir.pipe(line, "prelabel --rules names.csv");
    assert_has(&outcome.err, &["own labels in the layer `ner` are left out"]);
    let record = outcome.json();
    assert_eq!(record["id"], "x7");
    assert_eq!(record["tags"], json!({"NER": ["O", "O", "B-SHIP"], "pos": ["N", "V", "N"]}));

    let outcome = dir.pipe(line, "prelabel --rules names.csv --layer listed --to columns");
    assert!(!outcome.err.contains("warning"), "{}", outcome.err);
    assert_has(&outcome.out, &["token\tNER\tpos\tlisted\n", "Oda\tB-PER\tN\tO\n", "Gull\tO\tN\tB-SHIP\n"]);
}

#[test]
fn rules_that_match_nothing_get_a_warning() {
    let dir = with_rules();
    assert_has(
        &dir.pipe("to port ember", "prelabel --rules names.csv").err,
        &["no rule matches", "--ignore-case"],
    );
    let record = dir.pipe("to port ember", "prelabel --rules names.csv --ignore-case").json();
    assert_eq!(spans(&record, "ner").unwrap(), "port ember=LOC");
}

#[test]
fn prelabel_replaces_only_its_own_output() {
    let dir = with_rules();
    dir.refuses("prelabel a.txt --rules names.csv --out names.csv", &["is an input"]);
    dir.refuses("prelabel a.txt --rules names.csv --out train.tsv", &["--force"]);
    for name in ["b.jsonl", "b.jsonl", "b.csv", "b.conllu"] {
        dir.ok(&format!("prelabel a.txt --rules names.csv --out {name}"));
        assert_has(&dir.read(name), &["B-DATE"]);
    }
}
