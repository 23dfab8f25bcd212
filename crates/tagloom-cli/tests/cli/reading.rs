//! The flags that say how to read a corpus, and the name of Label Studio's control.

use serde_json::{Value, json};

use crate::{Workdir, assert_has, f1};

#[test]
fn spans_inside_what_was_one_token_are_learnt() {
    let dir = Workdir::new();
    dir.copy("tests/cases/more/spans_inside_token.jsonl");
    let training = dir.ok("train spans_inside_token.jsonl --out m");
    assert!(!training.err.contains("widened"), "{}", training.err);
    assert_eq!(f1(&dir.json("eval m spans_inside_token.jsonl --json"), "ner"), 1.0);
    let tagged = dir.pipe("PMP_K77_Run.State\n", "tag m --to jsonl").records();
    let spans = tagged[0]["spans"]["ner"].as_array().unwrap();
    assert_eq!(Vec::from_iter(spans.iter().map(|span| &span["text"])), ["PMP_K77", "Run.State"]);
}

#[test]
fn a_gazetteer_that_matches_nothing_gets_a_warning() {
    let dir = Workdir::new();
    dir.write("far.tsv", "Xanadu\tLOC\n").write("near.txt", "LOC;Velm\nLOC;Xanadu\n");
    let warnings =
        dir.ok("train train.tsv --coupling single --gazetteer far.tsv --gazetteer near.txt --out m").err;
    assert_has(&warnings, &["far.tsv: no phrase"]);
    assert!(!warnings.contains("near.txt"), "{warnings}");
}

#[test]
fn a_no_break_space_in_settings_is_named() {
    let dir = Workdir::new();
    dir.copy("tests/cases/more/settings_nbsp.toml");
    dir.refuses(
        "train train.tsv --config settings_nbsp.toml --out m",
        &["settings_nbsp.toml:1", "no-break space"],
    );
}

#[test]
fn flags_name_the_text_the_spans_and_their_unit() {
    let dir = Workdir::new();
    dir.write(
        "a.jsonl",
        json!({"q": "一个很长的问题在这里", "a": "🚢我在北京见了他", "gold": [[4, 6, "LOC"]]}).to_string(),
    );
    dir.refuses("convert a.jsonl", &["--text"]);
    dir.refuses("convert a.jsonl --text a", &["--offsets utf-16"]);
    let records = dir.ok("convert a.jsonl --text a --spans gold --offsets UTF-16 --map LOC=CITY").records();
    assert_eq!(
        [&records[0]["spans"]["ner"][0]["text"], &records[0]["spans"]["ner"][0]["label"]],
        ["北京", "CITY"]
    );
    assert_eq!(dir.pipe("", "convert a.jsonl --map LOC").code, Some(2));
}

#[test]
fn skip_bad_finishes_a_batch() {
    let dir = Workdir::with_model();
    dir.write("a.jsonl", "{\"text\": \"Oda left\"}\n{\"text\": \n{\"text\": \"Ivo came\"}\n")
        .write("b.txt", "%PDF-1.7");
    dir.refuses("tag m a.jsonl b.txt", &["a.jsonl"]);
    let outcome = dir.ok("tag m a.jsonl b.txt --skip-bad");
    assert_eq!(outcome.records().len(), 2);
    assert_has(
        &outcome.err,
        &["a.jsonl:2: the record is left out", "b.txt: the file is left out: this is a PDF"],
    );
}

#[test]
fn the_only_span_layer_fits_label_studios_stock_template_unless_its_control_is_named() {
    let dir = Workdir::with_model();
    dir.write("a.txt", "Oda Brisk sailed to Velm.\n");
    let control = |tasks: Value| tasks[0]["predictions"][0]["result"][0]["from_name"].clone();
    assert_eq!(control(dir.json("tag m a.txt --to label-studio")), "label");
    assert_eq!(control(dir.json("tag m a.txt --to label-studio --control ner=names")), "names");
    dir.refuses("tag m a.txt --to label-studio --control nre=names", &["`ner`"]);
    dir.refuses("tag m a.txt --to jsonl --control names", &["--to label-studio"]);

    dir.ok("tag m a.txt --to label-studio --control names --out tasks.json");
    assert_eq!(dir.ok("convert tasks.json").records()[0]["spans"]["ner"][0]["label"], "PER");
    assert_eq!(control(dir.json("tag m tasks.json")), "names");
}

/// The labels that `model` gives the test set, in BIO.
fn answers(dir: &Workdir, model: &str, flags: &str) -> Vec<Value> {
    dir.ok(&format!("tag {model} test.tsv --to jsonl --out tagged.jsonl"));
    let records = dir.ok(&format!("convert tagged.jsonl {flags}")).records();
    records.iter().map(|record| record["tags"].clone()).collect()
}

#[test]
fn a_model_goes_on_under_new_names_as_it_would_under_the_old() {
    let dir = Workdir::new();
    dir.write("new.tsv", dir.sentences(0..4)).encoder("bert");
    // Both change the order of the labels.
    let map = "--map PER=AGENT --map pos:VERB=ACT";
    for flags in
        ["--coupling stacked", "--coupling joint", "--encoder bert --blend 0.7 --tune adapters --epochs 2"]
    {
        dir.ok(&format!("train train.tsv {flags} --out old"));
        dir.ok("train new.tsv --init old --out same");
        dir.ok(&format!("train new.tsv --init old {map} --out renamed"));
        assert_eq!(answers(&dir, "renamed", ""), answers(&dir, "same", map), "{flags}");
    }
}

#[test]
fn a_models_labels_are_merged_and_dropped_with_every_encoder() {
    let dir = Workdir::new();
    dir.write("new.tsv", dir.sentences(0..4)).encoder("bert");
    let map = "--map PER=NAME --map LOC=NAME --map DATE= --map PROPN=NOUN";
    let network = "--encoder bilstm --hidden 24 --embedding 16 --epochs 10 --coupling multi-head";
    for flags in ["", network, "--encoder bert --blend 0.7"] {
        dir.ok(&format!("train train.tsv {flags} --out old"));
        let info = dir.json(&format!("train new.tsv --init old {map} --out new --json")).to_string();
        assert!(["\"PER\"", "\"DATE\"", "\"PROPN\""].iter().all(|label| !info.contains(label)), "{info}");
        let [old, new] =
            [dir.json("eval old test.tsv --json"), dir.json(&format!("eval new test.tsv {map} --json"))];
        for layer in ["ner", "pos"] {
            assert!(f1(&new, layer) > f1(&old, layer) - 0.1, "{flags}: {old} {new}");
        }
    }
    dir.refuses("train new.tsv --init old --map PRE=NAME --out new", &["--map names `PRE`"]);
}

#[test]
fn a_models_classes_are_renamed_with_their_neutral_one() {
    let dir = Workdir::new();
    let rows =
        [("It may rain", "unsure"), ("It rains", "sure"), ("Fog might come", "unsure"), ("Fog came", "sure")];
    let file = (0..5).flat_map(|day| rows.map(|(text, class)| format!("{text} on day {day},{class}\n")));
    dir.write("a.csv", format!("text,label\n{}", String::from_iter(file)));
    dir.ok("train a.csv --neutral label=sure --out old");
    dir.ok("train a.csv --init old --map sure=plain --map unsure=hedged --out new");
    let tagged = dir.pipe("It may rain on day 9\nIt rains on day 9\n", "tag new --to jsonl").records();
    assert_eq!([&tagged[0]["labels"]["label"], &tagged[1]["labels"]["label"]], ["hedged", "plain"]);
    assert!(tagged[0]["evidence"]["label"]["hedged"].is_array(), "{}", tagged[0]);
    dir.refuses("train a.csv --init old --map sure= --out new", &["--map cannot change this model"]);
}

#[test]
fn a_table_without_sentence_boundaries_is_learnt_in_pieces() {
    let dir = Workdir::new();
    dir.write("unbroken.tsv", dir.read("train.tsv").replace("\n\n", "\n"));
    let training = dir.ok("train unbroken.tsv --coupling multi-head --out m");
    assert_has(&training.err, &["no sentence boundaries"]);
    assert!(f1(&dir.json("eval m test.tsv --json"), "ner") > 0.85);
}

#[test]
fn a_folder_for_each_annotator_is_merged_and_described() {
    let dir = Workdir::new();
    let careful = dir.read("train.tsv");
    for (name, labels) in [("ann", &careful), ("bo", &careful), ("cy", &careful.replace("-LOC", "-PER"))] {
        std::fs::create_dir_all(dir.path(&format!("team/{name}"))).unwrap();
        dir.write(&format!("team/{name}/a.tsv"), labels);
    }
    for (merge, is_right) in [("", true), ("--merge vote", true), ("--merge unanimous", false)] {
        dir.ok(&format!("convert team {merge} --out merged.jsonl"));
        assert_eq!(f1(&dir.json("score train.tsv merged.jsonl --json"), "ner") == 1.0, is_right, "{merge}");
    }
    assert_has(&dir.ok("stats team").out, &["annotator of ner", "LOC as PER"]);
    assert_eq!(dir.json("stats team/ann team/cy --json")["layers"]["ner"]["agreement_by_label"]["LOC"], 0.0);
}
