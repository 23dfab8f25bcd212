//! Which labels of an export are gold.

use serde_json::{Value, json};
use tagloom_corpus::{Empty, ReadOptions, Stats};

use crate::{assert_has, memory, read, read_with, shown, try_read};

fn doccano(spans: &Value) -> String {
    json!({"text": "Oda saw Velm", "label": spans}).to_string()
}

fn empty(meaning: Empty) -> ReadOptions {
    ReadOptions { empty: Some(meaning), ..ReadOptions::default() }
}

#[test]
fn a_record_without_spans_is_negative_and_counted() {
    let line = doccano(&json!([]));
    let (corpus, warnings) = read_with("a.jsonl", &line, &ReadOptions::default());
    assert_eq!(shown(&corpus), ["Oda/O saw/O Velm/O"]);
    assert_has(&warnings, &["--empty unknown"]);
    assert_eq!(shown(&read_with("a.jsonl", &line, &empty(Empty::Unknown)).0), ["Oda/_ saw/_ Velm/_"]);
}

#[test]
fn a_blank_copy_of_a_labelled_text_needs_a_decision() {
    let files =
        || vec![memory("a.jsonl", doccano(&json!([[0, 3, "PER"]]))), memory("b.jsonl", doccano(&json!([])))];
    let error = try_read(files(), &ReadOptions::default()).unwrap_err().to_string();
    assert_has(&error, &["b.jsonl:1", "a.jsonl:1", "--empty unknown"]);
    assert_eq!(shown(&try_read(files(), &empty(Empty::Unknown)).unwrap().0), ["Oda/B-PER saw/O Velm/O"]);
}

/// A task on which annotator 1 calls Velm a place, and annotator 2 a person.
fn task(second_is_truth: bool) -> String {
    let span = |start: usize, end: usize, label: &str| {
        let value = json!({"start": start, "end": end, "labels": [label]});
        json!({"from_name": "ner", "type": "labels", "value": value})
    };
    let annotations = json!([
        {"completed_by": 1, "result": [span(0, 3, "PER"), span(8, 12, "LOC")]},
        {"completed_by": 2, "result": [span(0, 3, "PER"), span(8, 12, "PER")], "ground_truth": second_is_truth},
    ]);
    json!([{"data": {"text": "Oda saw Velm"}, "annotations": annotations}]).to_string()
}

#[test]
fn disagreements_are_unknown_and_agreement_is_measured() {
    let corpus = read("a.json", task(false));
    assert_eq!(shown(&corpus), ["Oda/B-PER saw/O Velm/_"]);
    assert_eq!(Stats::of(&corpus).layers["ner"].agreement.as_ref().unwrap().f1, 0.5);
}

#[test]
fn ground_truth_wins_unless_an_annotator_is_named() {
    assert_eq!(shown(&read("a.json", task(true))), ["Oda/B-PER saw/O Velm/B-PER"]);
    let by = |name: &str| {
        let options = ReadOptions { annotator: Some(name.into()), ..ReadOptions::default() };
        try_read(vec![memory("a.json", task(true))], &options)
    };
    assert_eq!(shown(&by("1").unwrap().0), ["Oda/B-PER saw/O Velm/B-LOC"]);
    assert_has(&by("3").unwrap_err().to_string(), &["`3`", "`1`, `2`"]);
}

#[test]
fn the_untouched_end_of_a_half_done_export_is_unlabelled() {
    let export = |is_labelled: &dyn Fn(usize) -> bool| {
        let spans = |number| if is_labelled(number) { json!([[0, 3, "PER"]]) } else { json!([]) };
        (0..60)
            .map(|number| format!("{}\n", json!({"text": format!("Oda {number}"), "label": spans(number)})))
            .collect::<String>()
    };
    let unknown = |export: String, options: &ReadOptions| {
        shown(&read_with("a.jsonl", export, options).0).iter().filter(|line| line.contains("/_")).count()
    };
    let half_done = |number: usize| number < 20 && !number.is_multiple_of(4);
    assert_eq!(unknown(export(&half_done), &ReadOptions::default()), 40);
    assert_eq!(unknown(export(&half_done), &empty(Empty::Negative)), 0);
    assert_eq!(unknown(export(&|number| number % 10 == 0), &ReadOptions::default()), 0);
}
