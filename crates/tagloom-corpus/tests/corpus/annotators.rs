//! Finding several annotators' copies of a record in files, and what the merged record keeps.

use serde_json::{Value, json};
use tagloom_corpus::{Corpus, Merge, Notes, ReadOptions, Reader, Source, Stats, to_json};

use crate::{assert_has, lines, marked, memory, read, read_with, refusal, shown, try_read};

fn copy(id: Value, annotator: &str, tags: &str) -> Value {
    let tags = Vec::from_iter(tags.split(' ').map(|tag| Some(tag).filter(|tag| *tag != "_")));
    json!({"id": id, "annotator": annotator, "tokens": ["Oda", "saw", "Velm"], "tags": {"ner": tags}})
}

fn by(merge: Merge) -> ReadOptions {
    ReadOptions { merge, ..ReadOptions::default() }
}

fn ids(corpus: &Corpus) -> Vec<String> {
    corpus.records.iter().map(|record| record.id().unwrap_or_default()).collect()
}

#[test]
fn records_with_one_id_are_copies_and_keep_their_order() {
    let file = lines([
        copy(json!("b"), "ann", "B-PER O B-LOC"),
        copy(json!("a"), "bo", "O O B-LOC"),
        copy(json!("alone"), "di", "O B-PER O"),
        copy(json!("b"), "bo", "B-PER O O"),
        copy(json!("a"), "di", "O O B-LOC"),
        copy(json!("b"), "cy", "B-PER O B-LOC"),
    ]);
    let (corpus, warnings) = read_with("a.jsonl", &file, &by(Merge::Vote));
    assert_eq!(ids(&corpus), ["b", "a", "alone"]);
    assert_eq!(
        shown(&corpus),
        ["Oda/B-PER saw/O Velm/B-LOC", "Oda/O saw/O Velm/B-LOC", "Oda/O saw/B-PER Velm/O"]
    );
    assert!(corpus.records.iter().all(|record| !record.extra.contains_key("annotator")));
    assert_has(&warnings, &["merged by a vote", "--merge"]);
    assert_eq!(shown(&read_with("a.jsonl", &file, &by(Merge::Unanimous)).0)[0], "Oda/B-PER saw/O Velm/_");

    let only_bo = ReadOptions { annotator: Some("bo".into()), ..ReadOptions::default() };
    assert_eq!(ids(&read_with("a.jsonl", &file, &only_bo).0), ["a", "b"]);
}

#[test]
fn without_ids_in_common_the_text_finds_the_copies() {
    for [first, second] in [[Value::Null, Value::Null], [json!(1), json!(2)]] {
        let corpus =
            read("a.jsonl", lines([copy(first, "ann", "B-PER O O"), copy(second, "bo", "B-PER O B-LOC")]));
        assert_eq!(shown(&corpus), ["Oda/B-PER saw/O Velm/_"]);
    }
}

#[test]
fn one_id_for_two_texts_is_not_merged_and_gets_a_warning() {
    let other = json!({"id": 1, "annotator": "bo", "tokens": ["Sail"], "tags": {"ner": ["O"]}});
    let (corpus, warnings) =
        read_with("a.jsonl", lines([copy(json!(1), "ann", "B-PER O O"), other]), &by(Merge::Model));
    assert_eq!(corpus.records.len(), 2);
    assert_has(&warnings, &["this id and another text", "lines 1 and 2"]);
}

#[test]
fn one_annotators_records_are_read_as_they_are() {
    let file = lines([copy(json!(1), "ann", "B-PER O O"), copy(json!(1), "ann", "O O O")]);
    let (corpus, warnings) = read_with("a.jsonl", file, &by(Merge::Model));
    assert_eq!(shown(&corpus), ["Oda/B-PER saw/O Velm/O", "Oda/O saw/O Velm/O"]);
    assert_eq!((&corpus.records[0].extra["annotator"], warnings.as_str()), (&json!("ann"), ""));
}

#[test]
fn an_unknown_label_abstains_and_a_ground_truth_wins() {
    let mut copies = vec![copy(json!(1), "ann", "B-PER _ _"), copy(json!(1), "bo", "_ _ B-LOC")];
    assert_eq!(shown(&read("a.jsonl", lines(copies.clone()))), ["Oda/B-PER saw/_ Velm/B-LOC"]);
    copies.push(copy(json!(1), "cy", "O O B-PER"));
    copies[2]["ground_truth"] = true.into();
    for merge in Merge::ALL {
        assert_eq!(
            shown(&read_with("a.jsonl", lines(copies.clone()), &by(merge)).0),
            ["Oda/O saw/O Velm/B-PER"]
        );
    }
}

#[test]
fn a_faulty_tag_in_an_outvoted_copy_is_still_refused() {
    let tags = [("ann", "B-PER O B-LOC"), ("bo", "B-PER O B-LOC"), ("cy", "B-PER O LOC")];
    assert_has(
        &refusal("a.jsonl", lines(tags.map(|(name, tags)| copy(json!(1), name, tags)))),
        &["a.jsonl:3", "`LOC`"],
    );
}

#[test]
fn merged_spans_keep_their_overlaps_characters_links_and_members() {
    let span =
        |start: usize, end: usize, label: &str| json!({"start_char": start, "end_char": end, "label": label});
    let with = |mut span: Value, key: &str, value: Value| {
        span[key] = value;
        span
    };
    let (bank, dose) = (span(0, 12, "ORG"), span(19, 21, "DOSE"));
    let pieces = |link: u32| {
        [span(13, 18, "VERB"), span(24, 28, "VERB")].map(|piece| with(piece, "link", link.into()))
    };
    let versions = [
        ("ann", [&[bank.clone(), span(8, 12, "LOC"), dose.clone()][..], &pieces(1)].concat()),
        ("bo", [&[with(bank, "kb_id", "Q1".into()), span(21, 23, "UNIT")][..], &pieces(7)].concat()),
        ("cy", vec![span(0, 12, "ORG"), span(8, 12, "LOC"), dose]),
    ];
    let text = "Bank of Velm gives 50mg away";
    let corpus = read(
        "a.jsonl",
        lines(
            versions.map(|(name, spans)| json!({"annotator": name, "text": text, "spans": {"ner": spans}})),
        ),
    );
    assert_eq!(marked(&corpus), ["Bank of Velm/ORG", "Velm/LOC", "gives/VERB", "50/DOSE", "away/VERB"]);
    let spans = &to_json(&corpus.records[0], &corpus.schema)["spans"]["ner"];
    assert_eq!(spans[0]["kb_id"], "Q1");
    assert!(spans[2]["link"].is_number() && spans[2]["link"] == spans[4]["link"]);
}

#[test]
fn copies_with_other_tokens_are_merged_on_the_finest() {
    let file = lines([
        json!({"annotator": "ann", "tokens": ["Port Ember", "won't"], "tags": {"ner": ["B-LOC", "O"], "pos": ["N", "V"]}}),
        json!({"annotator": "bo", "tokens": ["Port", "Ember", "won't"], "tags": {"ner": ["O", "O", "O"], "pos": ["A", "N", null]}}),
        json!({"annotator": "cy", "text": "Port  Ember won't", "spans": {"ner": [{"start_char": 0, "end_char": 11, "label": "LOC"}]}}),
    ]);
    let (corpus, warnings) = read_with("a.jsonl", file, &by(Merge::Model));
    assert_eq!(shown(&corpus), ["Port/B-LOC/A Ember/I-LOC/N won't/O/V"]);
    assert_eq!(marked(&corpus), ["Port  Ember/LOC"]);
    assert_has(&warnings, &["different tokens"]);
}

#[test]
fn tables_comments_and_plain_members_name_annotators() {
    let votes = [("ann", "B-PER"), ("bo", "B-LOC"), ("cy", "B-LOC")];
    let rows = votes.map(|(name, tag)| format!("1,{name},Velm,{tag}\n1,{name},won,O\n")).concat();
    let comments = votes.map(|(name, tag)| format!("# annotator = {name}\nVelm\t{tag}\nwon\tO\n\n")).concat();
    for (name, file) in [("a.csv", format!("sentence_id,annotator,token,ner\n{rows}")), ("a.conll", comments)]
    {
        let corpus = read(name, file);
        assert_eq!(
            (shown(&corpus), corpus.schema.sentence_layers.len()),
            (vec!["Velm/B-LOC won/O".into()], 0)
        );
    }

    let votes = [("ann", "trade"), ("bo", "travel"), ("cy", "travel")];
    let rows = votes.map(|(name, class)| format!("Sail to Velm,{class},{name}\n")).concat();
    let members =
        lines(votes.map(|(name, class)| json!({"text": "Sail to Velm", "label": class, "annotator": name})));
    for (name, file) in [("a.csv", format!("text,label,annotator\n{rows}")), ("a.jsonl", members)] {
        let corpus = read(name, file);
        assert_eq!(
            Vec::from_iter(corpus.records.iter().map(|record| record.label("label").unwrap())),
            ["travel"]
        );
    }
}

/// Reads a folder of these files, by its own name and by those of the folders in it, which must give the same.
fn read_folders(files: &[(&str, &str)], options: &ReadOptions) -> Corpus {
    let root = tempfile::tempdir().unwrap();
    for (path, content) in files {
        let path = root.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    let mut folders =
        Vec::from_iter(std::fs::read_dir(root.path()).unwrap().map(|entry| entry.unwrap().path()));
    folders.sort();
    let whole = try_read(vec![root.path().into()], options).unwrap().0;
    let each = try_read(folders.into_iter().map(Source::from).collect(), options).unwrap().0;
    assert_eq!((shown(&whole), &whole.annotators), (shown(&each), &each.annotators));
    whole
}

const PLACE: &str = "Velm\tB-LOC\nwon\tO\n\nThanks\tO\n";
const PERSON: &str = "Velm\tB-PER\nwon\tO\n\nThanks\tO\n";
const OTHER: &str = "Oda\tB-PER\nleft\tO\n\nThanks\tO\n";

#[test]
fn folders_with_the_same_files_are_annotators() {
    let files = [
        ("ann/news/a.conll", PERSON),
        ("bo/news/a.conll", PLACE),
        ("cy/news/a.conll", PLACE),
        ("di/news/a.conll", PLACE),
        ("bo/b.conll", OTHER),
    ];
    let corpus = read_folders(&files, &ReadOptions::default());
    assert_eq!(Vec::from_iter(&corpus.annotators), ["ann", "bo", "cy", "di"]);
    assert_eq!(shown(&corpus), ["Velm/B-LOC won/O", "Thanks/O", "Oda/B-PER left/O", "Thanks/O"]);
    let only_ann = ReadOptions { annotator: Some("ann".into()), ..ReadOptions::default() };
    assert_eq!(shown(&read_folders(&files, &only_ann)), ["Velm/B-PER won/O", "Thanks/O"]);

    let curated = read_folders(
        &[("ann/a.conll", PLACE), ("bo/a.conll", PLACE), ("gold/a.conll", PERSON)],
        &ReadOptions::default(),
    );
    assert_eq!(shown(&curated)[0], "Velm/B-PER won/O");
}

#[test]
fn ids_in_annotators_folders_tell_equal_sentences_apart_and_may_shift() {
    let file = |sentences: &[(usize, &str)]| {
        String::from_iter(sentences.iter().map(|(id, token)| format!("# id = {id}\n{token}\tB-LOC\n\n")))
    };
    let ann = file(&[(1, "Velm"), (2, "Ember"), (3, "Skarn"), (4, "Tor"), (5, "Ash")]);
    let bo = file(&[(2, "Ember"), (3, "Skarn"), (4, "Ash"), (9, "Velm")]);
    let corpus = read_folders(&[("ann/a.conll", &ann), ("bo/a.conll", &bo)], &ReadOptions::default());
    assert_eq!(ids(&corpus), ["1", "2", "3", "4", "5", "9"]);
}

#[test]
fn annotators_folders_of_brat_documents_may_have_folders_in_them() {
    let files = [
        ("ann/batch1/a.txt", "Velm won\n"),
        ("ann/batch1/a.ann", "T1\tLOC 0 4\tVelm\n"),
        ("bo/batch1/a.txt", "Velm won\r\n"),
        ("bo/batch1/a.ann", "T1\tLOC 0 4\tVelm\r\n"),
    ];
    let corpus = read_folders(&files, &ReadOptions::default());
    assert_eq!(
        (marked(&corpus), Vec::from_iter(corpus.annotators)),
        (vec!["Velm/LOC".into()], vec!["ann".into(), "bo".into()])
    );
}

#[test]
fn splits_and_batches_are_not_annotators() {
    let layouts: [&[(&str, &str)]; 4] = [
        &[("train/a.conll", PLACE), ("test/a.conll", PERSON)],
        &[("fold_1/a.conll", PLACE), ("fold_2/a.conll", PLACE)],
        &[("may/a.conll", PLACE), ("june/a.conll", OTHER)],
        &[
            ("may/1.conll", PLACE),
            ("june/1.conll", PLACE),
            ("may/2.conll", PLACE),
            ("june/2.conll", OTHER),
            ("may/3.conll", OTHER),
            ("june/3.conll", PERSON),
        ],
    ];
    for files in layouts {
        let corpus = read_folders(files, &ReadOptions::default());
        assert_eq!((corpus.records.len(), corpus.annotators.len()), (2 * files.len(), 0), "{files:?}");
    }
}

#[test]
fn stats_have_each_labels_agreement_and_each_annotators_quality() {
    let tags = [("ann", "B-PER O B-LOC"), ("bo", "B-PER O B-LOC"), ("cy", "B-PER O B-PER")];
    let stats =
        json!(Stats::of(&read("a.jsonl", lines(tags.map(|(name, tags)| copy(json!(1), name, tags))))));
    let layer = &stats["layers"]["ner"];
    assert_eq!(layer["agreement_by_label"], json!({"LOC": 0.5, "PER": 0.75}));
    let confusion = json!({"mistake": "mislabelled", "label": "LOC", "given": "PER", "count": 1});
    assert_eq!(
        layer["annotators"]["cy"],
        json!({"records": 1, "precision": 0.5, "recall": 0.5, "f1": 0.5, "confusions": [confusion]})
    );
    assert_eq!(layer["annotators"]["ann"]["f1"], 1.0);
}

#[test]
fn the_annotators_of_a_streamed_task_vote() {
    let annotation = |(annotator, label): (usize, &str)| {
        let value = json!({"start": 0, "end": 4, "labels": [label]});
        json!({"completed_by": annotator, "result": [{"from_name": "ner", "type": "labels", "value": value}]})
    };
    let task = json!([{"data": {"text": "Velm"}, "annotations": ([(1, "PER"), (2, "LOC"), (3, "LOC")].map(annotation))}]);
    for (merge, tag) in [(Merge::Model, Some("B-LOC")), (Merge::Unanimous, None)] {
        let mut reader =
            Reader::open(vec![memory("a.json", task.to_string())], &by(merge), &Notes::default()).unwrap();
        assert_eq!(
            reader.next().unwrap().unwrap().into_gold(&by(merge)).layers["ner"].tags[0].as_deref(),
            tag
        );
    }
}
