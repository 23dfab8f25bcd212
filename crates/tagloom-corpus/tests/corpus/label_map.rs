//! `--map` on reading.

use serde_json::json;
use tagloom_corpus::{LabelMap, ReadOptions};

use crate::{assert_has, marked, read_with, shown};

fn mapping(rules: &[&str]) -> ReadOptions {
    let mut options = ReadOptions { seeks_classes: true, ..ReadOptions::default() };
    rules.iter().for_each(|rule| options.map.parse_rule(rule).unwrap());
    options
}

#[test]
fn tags_are_renamed_merged_and_dropped_in_any_scheme() {
    for tags in
        ["B-GPE I-GPE B-LOC B-MISC B-PER", "I-GPE I-GPE I-LOC I-MISC I-PER", "GPE_B GPE_E LOC_S MISC_S PER_S"]
    {
        let file = String::from_iter(tags.split(' ').map(|tag| format!("a\t{tag}\n")));
        let (corpus, _) = read_with("a.tsv", file, &mapping(&["GPE=LOC", "MISC=", "PER=GPE"]));
        assert_eq!(shown(&corpus), ["a/B-LOC a/I-LOC a/B-LOC a/O a/B-GPE"], "{tags}");
    }
}

#[test]
fn a_rule_may_name_its_layer() {
    let file = "token\tpos\tfeats\tner\na\tX\tCase=Nom\tB-X\nb\tSYM\tO\tO\n";
    let (corpus, warnings) =
        read_with("a.tsv", file, &mapping(&["X=Y", "NER:X=Z", "SYM=", "Case=Nom=Case=Acc", "VERB=V"]));
    assert_eq!(shown(&corpus), ["a/Y/Case=Acc/B-Z b/_/O/O"]);
    assert_has(&warnings, &["--map names `VERB`"]);
}

#[test]
fn spans_and_classes_are_mapped_too() {
    let record = json!({"text": "Port Velm Bank", "label": [[0, 14, "ORG"], [0, 9, "GPE"], [0, 9, "LOC"]]});
    assert_eq!(
        marked(&read_with("a.jsonl", record.to_string(), &mapping(&["ORG=", "GPE=LOC"])).0),
        ["Port Velm/LOC"]
    );
    let (corpus, warnings) = read_with(
        "a.jsonl",
        json!({"text": "It rains", "label": "grim"}).to_string(),
        &mapping(&["grim=bad"]),
    );
    assert_eq!(corpus.records[0].label("label").unwrap(), "bad");
    assert_eq!(warnings, "");
}

#[test]
fn a_rule_needs_its_sign_and_must_not_contradict_another() {
    let mut map = LabelMap::default();
    assert_has(&map.parse_rule("PER").unwrap_err().to_string(), &["has no ="]);
    map.parse_rule("A=B").unwrap();
    assert_has(&map.parse_rule("A=C").unwrap_err().to_string(), &["mapped twice"]);
}
