//! What `eval`, `score` and `info` show of scores.

use serde_json::Value;

use crate::{Workdir, assert_has, f1};

/// Checks that each `f1` in `json` lies in an `f1_interval` beside it, and returns their number.
fn count_intervals(json: &Value) -> usize {
    let Some(members) = json.as_object() else { return 0 };
    let own = json["f1"].as_f64().inspect(|f1| {
        let [low, high] = [0, 1].map(|end| json["f1_interval"][end].as_f64().unwrap());
        assert!(0.0 <= low && low <= *f1 && *f1 <= high && high <= 1.0 && low < high, "{json}");
    });
    own.iter().count() + members.values().map(count_intervals).sum::<usize>()
}

#[test]
fn every_f1_has_its_interval_and_a_dev_set_has_that_of_eval() {
    let dir = Workdir::new();
    let sentences = dir.read("test.tsv");
    let marked = sentences.split_inclusive("\n\n").enumerate().map(|(number, sentence)| {
        if number % 3 == 2 { format!("{sentence}-DOCSTART-\tO\tO\n\n") } else { sentence.into() }
    });
    dir.write("documents.tsv", marked.collect::<String>());
    let intervals = ["test.tsv", "documents.tsv"].map(|dev| {
        let trained = dir.json(&format!("train train.tsv --sample 8 --dev {dev} --out m --json"));
        let scores = dir.json(&format!("eval m {dev} --json"));
        assert!(count_intervals(&scores) > 10 && f1(&scores, "ner") < 1.0);
        assert_eq!(
            trained["held_out"]["layers"]["ner"]["f1_interval"],
            scores["layers"]["ner"]["f1_interval"]
        );
        scores["layers"]["ner"]["f1_interval"].clone()
    });
    assert_ne!(intervals[0], intervals[1]);
    assert_eq!(count_intervals(&dir.json("train train.tsv --sample 20 --out m --json")["held_out"]), 2);
    for line in ["info m", "eval m test.tsv"] {
        assert_has(&dir.ok(line).out, &["95% interval", " to "]);
    }
    let released = dir.copy("tests/models/v5-frozen.model").json("info v5-frozen.model --json");
    assert!(
        released["held_out"]["layers"]["ner"]["f1_interval"].is_null()
            && f1(&released["held_out"], "pos") > 0.0
    );
}

#[test]
fn a_layer_of_many_labels_shows_those_with_the_most_errors() {
    let dir = Workdir::new();
    let file = |wrong: &str| {
        let rows: String = (0..300).map(|number| format!("w\tT{number}\tN=v{number}|Case=Nom\n\n")).collect();
        format!("token\ttag\tfeats\n{rows}w\t{wrong}\tCase=Nom\n")
    };
    dir.write("gold.tsv", file("T250")).write("predicted.tsv", file("T270"));
    let table = dir.ok("score gold.tsv predicted.tsv").out;
    assert!(table.lines().count() < 30 && !table.contains("Case=Nom"), "{table}");
    assert_has(&table, &["\n  T250 ", "\n  T270 ", "\n  Case ", "`tag` has 300 labels", "--all"]);
    assert!(dir.ok("score gold.tsv predicted.tsv --all").out.lines().count() > 600);
    let scores = dir.json("score gold.tsv predicted.tsv --json");
    assert_eq!(scores["layers"]["tag"]["by_label"].as_object().unwrap().len(), 300);
}
