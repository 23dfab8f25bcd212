//! Files of texts and classes, and the scores of classes and their evidence.

use serde_json::json;
use tagloom_corpus::{Counts, Criteria, Notes, ReadOptions, Scores};

use crate::{read, read_with};

#[test]
fn texts_and_classes_are_read_however_they_were_saved() {
    let rows = [
        ("It may rain, or snow", "unsure"),
        ("The tide is out", "sure"),
        ("We left at noon", "sure"),
        ("Fog might come in", "unsure"),
    ];
    let file = |header: &str, row: fn(&str, &str) -> String| {
        header.to_owned() + &rows.map(|(text, class)| row(text, class) + "\n").concat()
    };
    for (name, content) in [
        ("a.csv", file("text,label\n", |text, class| format!("\"{text}\",{class}"))),
        ("a.csv", file("\u{feff}Notices\n\nClass;Sentence\r\n", |text, class| format!("{class};{text}\r"))),
        ("a.csv", file("notice,mood\n", |text, class| format!("\"{text}\",{class}"))),
        ("a.tsv", file("", |text, class| format!("{text}\t{class}"))),
        ("a.txt", file("", |text, class| format!("{class}\t{text}"))),
        ("a.txt", file("", |text, class| format!("__label__{class} {text}"))),
        ("a.jsonl", file("", |text, class| json!({"text": text, "label": class}).to_string())),
        ("a.jsonl", file("", |text, class| json!({"text": text, "mood": class, "id": text}).to_string())),
    ] {
        let (corpus, _) =
            read_with(name, &content, &ReadOptions { seeks_classes: true, ..ReadOptions::default() });
        let found = corpus.records.iter().map(|record| {
            let classes = Vec::from_iter(record.labels.values().map(|class| class.to_string()));
            (record.text.clone().unwrap().content, classes.join("+"))
        });
        assert_eq!(
            Vec::from_iter(found),
            rows.map(|(text, class)| (text.to_owned(), class.to_owned())),
            "{content}"
        );
    }
}

#[test]
fn a_class_that_is_typed_in_several_ways_is_one() {
    let file = "text,label\nIt is wet,Sure\nIt is dry,sure\nIt is hot,sure\nIt is cold,SURE.\nIt may be,A\nIt might be,a\n";
    let (corpus, warnings) = read_with("a.csv", file, &ReadOptions::default());
    let classes = Vec::from_iter(corpus.records.iter().map(|record| record.labels["label"].to_string()));
    assert_eq!(classes, ["sure", "sure", "sure", "sure", "A", "a"]);
    assert!(warnings.contains("`Sure` as `sure`"), "{warnings}");
    let shouted = read("a.csv", file.replace("ure", "URE").replace("sURE", "SURE"));
    let scores = Scores::of_corpora(&shouted, &corpus, &Criteria::default(), &Notes::default()).unwrap();
    assert_eq!(scores.layers["label"].accuracy(), 1.0);
}

#[test]
fn evidence_is_scored_by_token_and_by_rank() {
    let gold = "# mood = unsure\na\tO\nb\tB-X\nc\tI-X\nd\tO\n\n# mood = sure\ne\tO\nf\tO\n\n# mood = unsure\ng\tB-X\nh\tO\n";
    let line = |tokens: &str, class: &str, scores: &[f64]| {
        let tokens = Vec::from_iter(tokens.split(' '));
        format!(
            "{}\n",
            json!({"tokens": tokens, "labels": {"mood": class}, "evidence": {"mood": {"unsure": scores}}})
        )
    };
    let predicted = line("a b c d", "unsure", &[0.7, 0.9, 0.2, 0.1])
        + &line("e f", "unsure", &[0.5, 0.0])
        + &line("g h", "sure", &[0.1, 0.3]);
    let (predicted, _) =
        read_with("predicted", predicted, &ReadOptions { keeps_evidence: true, ..ReadOptions::default() });
    let scores =
        Scores::of_corpora(&read("gold", gold), &predicted, &Criteria::default(), &Notes::default()).unwrap();
    let mood = &scores.layers["mood"];
    let evidence = mood.evidence.as_ref().unwrap();
    assert_eq!(mood.total(), Counts { gold: 2, predicted: 2, correct: 1 });
    assert!((mood.accuracy() - 1.0 / 3.0).abs() < 1e-9);
    assert_eq!(evidence.total(), Counts { gold: 3, predicted: 3, correct: 1 });
    assert!((evidence.map() - ((1.0 + 2.0 / 3.0) / 2.0 + 0.5) / 2.0).abs() < 1e-9);
    assert!((Counts { gold: 4, predicted: 2, correct: 1 }.f05() - 1.25 * 0.125 / 0.375).abs() < 1e-9);
}
