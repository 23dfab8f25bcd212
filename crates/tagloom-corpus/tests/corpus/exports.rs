//! Other tools' files.

use serde_json::json;
use tagloom_corpus::{Format, ReadOptions};

use crate::{assert_has, read, read_with, refusal, shown};

#[test]
fn each_tools_json_is_known_by_its_keys() {
    let text = "To Velm";
    let result =
        json!({"from_name": "ner", "type": "labels", "value": {"start": 3, "end": 7, "labels": ["LOC"]}});
    for (format, line) in [
        (
            Format::Jsonl,
            json!({"tokens": ["To", "Velm"], "spans": {"ner": [{"start": 1, "end": 2, "label": "LOC"}]}}),
        ),
        (
            Format::Jsonl,
            json!({"text": text, "spans": {"ner": [{"start_char": 3, "end_char": 7, "label": "LOC"}]}}),
        ),
        (Format::HfJsonl, json!({"tokens": ["To", "Velm"], "ner_tags": ["O", "B-LOC"]})),
        (Format::Doccano, json!({"text": text, "label": [[3, 7, "LOC"]]})),
        (Format::Doccano, json!({"text": text, "labels": [[3, 7, "LOC"]]})),
        (
            Format::Doccano,
            json!({"text": text, "entities": [{"label": "LOC", "start_offset": 3, "end_offset": 7}]}),
        ),
        (
            Format::Prodigy,
            json!({"text": text, "spans": [{"start": 3, "end": 7, "label": "LOC"}], "answer": "accept"}),
        ),
        (Format::LabelStudio, json!({"data": {"body": text}, "annotations": [{"result": [result]}]})),
    ] {
        for file in [format!("{line}\n"), format!("[{line:#}]"), format!("\u{feff}\r\n{line}\r\n\r\n")] {
            let corpus = read("a.json", &file);
            assert_eq!((corpus.format, shown(&corpus)), (format, vec!["To/O Velm/B-LOC".into()]), "{file}");
        }
    }
}

#[test]
fn numbered_tags_need_their_names() {
    let line = json!({"tokens": ["To", "Velm", "now"], "ner_tags": [0, 1, -100]}).to_string();
    assert_has(&refusal("a.jsonl", &line), &["a.jsonl:1", "--label-names ner_tags="]);
    let label_names = [("ner_tags".into(), vec!["O".into(), "B-LOC".into()])].into();
    let (corpus, _) = read_with("a.jsonl", line, &ReadOptions { label_names, ..ReadOptions::default() });
    assert_eq!(shown(&corpus), ["To/O Velm/B-LOC now/_"]);
}

#[test]
fn no_spans_is_not_an_unknown_layer() {
    let lines = "{\"tokens\": [\"a\"], \"spans\": {\"ner\": []}}\n{\"tokens\": [\"b\"]}\n";
    assert_eq!(shown(&read("a.jsonl", lines)), ["a/O", "b"]);
}

#[test]
fn faulty_json_is_refused_with_its_line_and_cause() {
    for (line, cause) in [
        (r#"{"tokens": ["a"], "#, "invalid JSON"),
        (r#"{"id": 1}"#, "`tokens` or `text`"),
        (r#"{"tokens": ["a"], "tags": {"pos": ["X", "Y"]}}"#, "2 tags for 1 tokens"),
        (r#"{"tokens": ["a"], "spans": {"ner": [{"start": 0, "end": 2, "label": "X"}]}}"#, "does not lie in"),
        (r#"{"tokens": ["a"], "tags": {"ner": ["B-Y"]}, "spans": {"ner": []}}"#, "disagree"),
        (r#"{"text": "abc", "label": [[1, 9, "X"]]}"#, "does not lie in the text"),
        (
            r#"{"text": "abc", "spans": [{"start": 0, "end": 2, "text": "bc", "label": "X"}]}"#,
            "should cover `bc`",
        ),
    ] {
        assert_has(
            &refusal("a.jsonl", format!("{{\"text\": \"fine\"}}\n{line}")),
            &["a.jsonl:2", cause, "help: "],
        );
    }
}

#[test]
fn conllulex_gives_supersenses_and_expressions() {
    let rows = [
        "1 We we PRON PRP _ 2 nsubj _ _ _ PRON we _ _ _ _ _ O-PRON",
        "2 gave give VERB VBD _ 0 root _ _ 1:1 V.VPC.full give_up v.social _ _ _ _ B-V.VPC.full-v.social",
        "3 up up ADP RP _ 2 compound:prt _ _ 1:2 _ _ _ _ _ _ _ I_",
    ];
    let corpus = read("a", rows.join("\n").replace(' ', "\t"));
    assert_eq!(corpus.format, Format::Conllulex);
    assert_eq!(crate::spans(&corpus, "ss"), [(0, 1, 3, "v.social".into())]);
    assert_eq!(
        crate::spans(&corpus, "mwe").iter().map(|span| (span.1, span.2)).collect::<Vec<_>>(),
        [(1, 3)]
    );
}

#[test]
fn a_layer_may_be_in_misc() {
    let rows = "1\tTo\t_\tADP\t_\t_\t_\t_\t_\t_\n2\tVelm\t_\tPROPN\t_\t_\t_\t_\t_\tSpaceAfter=No|NE=B-LOC\n";
    let (corpus, _) =
        read_with("a.conllu", rows, &ReadOptions { misc: vec!["NE".into()], ..ReadOptions::default() });
    assert_eq!(shown(&corpus), ["To/ADP/_/_/O Velm/PROPN/_/_/B-LOC"]);
}

#[test]
fn prose_is_not_taken_for_a_table() {
    for text in [
        "Oda sailed.\nIvo stayed.\n",
        "Yes, we did.\nNo, she said.\n",
        "Hello\n",
        "[Applause] Thanks\n",
        "I am OK\n",
    ] {
        assert_eq!(read("a.txt", text).format, Format::Text, "{text:?}");
    }
}

#[test]
fn a_layer_under_two_spellings_loses_no_span() {
    let result = |name: &str, start: usize| {
        let value = json!({"start": start, "end": start + 3, "labels": ["PER"]});
        json!({"from_name": name, "type": "labels", "value": value})
    };
    let results = [result("NER", 0), result("ner", 8)];
    let task = json!([{"data": {"text": "Oda met Ivo"}, "annotations": [{"result": results}]}]);
    assert_eq!(shown(&read("a.json", task.to_string())), ["Oda/B-PER met/O Ivo/B-PER"]);
    for record in [
        r#"{"tokens":["a"],"tags":{"ner":["B-X"],"NER":["O"]}}"#,
        r#"{"tokens":["a"],"ner":["B-X"],"NER":["O"]}"#,
    ] {
        assert_has(&refusal("a.jsonl", record), &["a.jsonl:1", "two layers are called `NER`"]);
    }
}
