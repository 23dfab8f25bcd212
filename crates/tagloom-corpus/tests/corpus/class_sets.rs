//! Layers in which a record has any number of classes: reading, merging, writing and scoring.

use serde_json::{Value, json};
use tagloom_corpus::{
    Corpus, Counts, Criteria, Empty, Format, LabelMap, Merge, Notes, ReadOptions, Scores, Source, Word,
};

use crate::{assert_has, lines, read, read_with, try_read, write};

const TEXTS: [&str; 5] = [
    "I paid twice for a broken lamp",
    "The invoice is wrong again",
    "Thanks for all your help",
    "It came cracked and I paid twice",
    "The box was crushed flat",
];
const CLASSES: [&[&str]; 5] =
    [&["billing", "damage"], &["billing"], &[], &["damage", "billing"], &["damage"]];

fn for_training() -> ReadOptions {
    ReadOptions { seeks_classes: true, ..ReadOptions::default() }
}

/// What each record has in the only sentence layer.
#[track_caller]
fn classes(corpus: &Corpus) -> Value {
    assert_eq!(corpus.schema.sentence_layers.len(), 1, "{:?}", corpus.schema.sentence_layers);
    corpus.records.iter().map(|record| json!(record.classes(&corpus.schema.sentence_layers[0]))).collect()
}

fn expected() -> Value {
    json!([["billing", "damage"], ["billing"], [], ["billing", "damage"], ["damage"]])
}

fn file(header: &str, row: impl Fn(&str, &[&str]) -> String) -> String {
    let rows = TEXTS.iter().zip(CLASSES).map(|(text, classes)| row(text, classes) + "\n");
    header.to_owned() + &String::from_iter(rows)
}

fn records(record: impl Fn(&str, &[&str]) -> Value) -> String {
    file("", |text, classes| record(text, classes).to_string())
}

fn table(header: &str, separator: &str) -> String {
    file(header, |text, classes| format!("{text},\"{}\"", classes.join(separator)))
}

fn indicators(no: &str, yes: &str) -> String {
    let cell = |classes: &[&str], class| if classes.contains(&class) { yes } else { no };
    file("text,billing,damage\n", |text, of| format!("{text},{},{}", cell(of, "billing"), cell(of, "damage")))
}

#[test]
fn sets_are_read_however_they_were_saved() {
    let scores = |of: &[&str]| json!({"billing": f64::from(of.contains(&"billing")), "damage": of.contains(&"damage")});
    let task = |text: &str, of: &[&str]| {
        let choices = json!({"from_name": "topics", "type": "choices", "value": {"choices": of}});
        json!({"data": {"text": text}, "annotations": [{"result": Vec::from_iter(of.first().map(|_| choices))}]})
    };
    for (name, content) in [
        ("native.jsonl", records(|text, of| json!({"text": text, "labels": {"topics": of}}))),
        ("member.jsonl", records(|text, of| json!({"text": text, "topics": of}))),
        ("other.jsonl", records(|text, of| json!({"text": text, "faults": of}))),
        ("doccano.jsonl", records(|text, of| json!({"id": text, "text": text, "label": of}))),
        ("prodigy.jsonl", records(|text, of| json!({"text": text, "accept": of, "answer": "accept"}))),
        ("spacy.jsonl", records(|text, of| json!({"text": text, "cats": scores(of)}))),
        ("answers.jsonl", records(|text, of| json!({"text": text, "labels": {"topics": scores(of)}}))),
        ("tasks.jsonl", records(task)),
        ("semicolons.csv", table("text,topics\n", ";")),
        ("spaced.csv", table("Tickets\n\nText,Labels\n", "; ")),
        ("commas.csv", table("text,category\n", ", ")),
        ("bars.csv", table("text,faults\n", "|")),
        (
            "pandas.csv",
            file("text,topics\n", |text, of| format!("{text},\"{}\"", format!("{of:?}").replace('"', "'"))),
        ),
        (
            "lists.csv",
            file("text,labels\n", |text, of| format!("{text},\"{}\"", format!("{of:?}").replace('"', "'"))),
        ),
        ("tabs.tsv", file("text\ttopics\n", |text, of| format!("{text}\t{}", of.join(";")))),
        ("digits.csv", indicators("0", "1")),
        ("truths.csv", indicators("FALSE", "TRUE")),
        ("crosses.csv", indicators("", "x")),
    ] {
        assert_eq!(classes(&read_with(name, &content, &for_training()).0), expected(), "{name}");
    }
    let fasttext = read("a.txt", "__label__damage __label__billing It broke\n__label__damage It fell\n");
    assert_eq!(classes(&fasttext), json!([["billing", "damage"], ["damage"]]));
}

#[test]
fn a_comma_in_a_name_or_a_tools_list_of_one_makes_no_set() {
    let table = read("a.csv", "text,label\nThe hall is shut,\"Arts, Culture\"\nWe won the cup,Sport\n");
    assert_eq!(classes(&table), json!(["Arts, Culture", "Sport"]));
    let export = read("a.jsonl", lines(["a", "b"].map(|class| json!({"text": "We won", "label": [class]}))));
    assert_eq!(classes(&export), json!(["a", "b"]));
}

#[test]
fn a_blank_is_no_class_until_the_annotator_stops() {
    let done = table("text,topics\n", ";");
    let half_done = done.clone() + &"Nobody has read this one,\n".repeat(9);
    let (corpus, warnings) = read_with("a.csv", &half_done, &ReadOptions::default());
    assert_eq!(
        Vec::from_iter(corpus.records.iter().map(|record| record.is_labelled())),
        [vec![true; 5], vec![false; 9]].concat()
    );
    assert_has(&warnings, &["read as having none", "(line 4)", "read as unlabelled", "lines 7, 8"]);

    let with =
        |empty| read_with("a.csv", &half_done, &ReadOptions { empty: Some(empty), ..for_training() }).0;
    assert_eq!(
        [&classes(&with(Empty::Negative))[13], &classes(&with(Empty::Unknown))[2]],
        [&json!([]), &json!(null)]
    );
    let gaps = read_with("a.csv", indicators("0", "1") + "It may be dented,1,\n", &for_training()).0;
    assert_eq!(classes(&gaps)[5], json!({"billing": true, "damage": null}));
}

#[test]
fn each_class_of_a_cell_is_mapped_once() {
    let mut map = LabelMap::default();
    ["billing=damage", "damage="].iter().for_each(|rule| map.parse_rule(rule).unwrap());
    let (corpus, _) =
        read_with("a.csv", table("text,topics\n", ";"), &ReadOptions { map, ..ReadOptions::default() });
    assert_eq!(classes(&corpus), json!([["damage"], ["damage"], [], ["damage"], []]));
}

#[test]
fn sets_survive_every_format_that_has_classes() {
    let partial =
        json!({"text": "It may be dented", "labels": {"topics": {"billing": true, "damage": null}}});
    let corpus = read(
        "a.jsonl",
        records(|text, of| json!({"text": text, "labels": {"topics": of}})) + &lines([partial]),
    );
    let folder = tempfile::tempdir().unwrap();
    for format in [
        Format::Jsonl,
        Format::Columns,
        Format::Csv,
        Format::Conllu,
        Format::HfJsonl,
        Format::Doccano,
        Format::Prodigy,
        Format::LabelStudio,
        Format::Brat,
    ] {
        let path = folder.path().join(format.name());
        write(&corpus, format, &path);
        let options = ReadOptions { format: Some(format), ..ReadOptions::default() };
        assert_eq!(
            classes(&try_read(vec![Source::Path(path)], &options).unwrap().0),
            classes(&corpus),
            "{format:?}"
        );
    }
}

#[test]
fn annotators_are_merged_class_by_class() {
    let copy = |annotator, classes: &[&str]| json!({"text": TEXTS[0], "annotator": annotator, "labels": {"topics": classes}});
    let copies = lines([
        copy("a", &["billing", "damage"]),
        copy("b", &["billing", "delay"]),
        copy("c", &["damage", "billing"]),
    ]);
    let merged =
        |merge| classes(&read_with("a.jsonl", &copies, &ReadOptions { merge, ..ReadOptions::default() }).0);
    assert_eq!(
        [merged(Merge::Vote), merged(Merge::Model)],
        [json!([["billing", "damage"]]), json!([["billing", "damage"]])]
    );
    assert_eq!(merged(Merge::Unanimous), json!([{"billing": true, "damage": null, "delay": null}]));
}

#[test]
fn each_class_is_scored_by_itself_even_where_a_model_joins_them() {
    let gold = read("gold.csv", table("text,topics\n", ";"));
    for answers in [
        json!([["billing"], ["billing", "damage"], [], ["damage", "billing"], []]),
        json!(["billing", "billing+damage", "none", "billing+damage", "none"]),
    ] {
        let record = |(text, answer)| json!({"text": text, "labels": {"topics": answer}});
        let predicted = read("a.jsonl", lines(TEXTS.iter().zip(answers.as_array().unwrap()).map(record)));
        let scores = Scores::of_corpora(&gold, &predicted, &Criteria::default(), &Notes::default()).unwrap();
        let score = scores.layer("topics").unwrap();
        assert_eq!((score.total(), score.accuracy()), (Counts { gold: 6, predicted: 5, correct: 4 }, 0.4));
        assert_eq!(score.by_label()[&Word::from("damage")], Counts { gold: 3, predicted: 2, correct: 1 });
    }
}
