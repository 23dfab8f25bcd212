//! Sentence layers, and their evidence.

use serde_json::{Value, json};

use crate::{Workdir, assert_has, f1};

const ZERO_SHOT: &str = "--neutral label=certain";
const TIE: &str = "--tie label=cue";
const SMALL_NETWORK: &str =
    "--hidden 12 --embedding 12 --characters lstm --learning-rate 0.01 --batch 8 --epochs 25";

/// A working directory with the notices: classes in `train.csv`, and cues too in `test.tsv` and `cues.jsonl`.
fn dir() -> Workdir {
    let dir = Workdir::new();
    dir.copy("examples/notices/train.csv").copy("examples/notices/test.tsv");
    let record = |line: &str| {
        let (text, class) = line.split_once(".,").unwrap();
        let tokens = Vec::from_iter(text.split(' ').chain(["."]));
        let is_cue = |token: &str| {
            ["may", "might", "thinks", "perhaps", "Perhaps", "probably", "seems"].contains(&token)
        };
        let tags = Vec::from_iter(tokens.iter().map(|token| if is_cue(token) { "B-HEDGE" } else { "O" }));
        format!("{}\n", json!({"tokens": tokens, "tags": {"cue": tags}, "labels": {"label": class}}))
    };
    dir.write("cues.jsonl", dir.read("train.csv").lines().skip(1).map(record).collect::<String>());
    dir
}

fn evidence_f1(dir: &Workdir, model: &str) -> f64 {
    dir.json(&format!("eval {model} test.tsv --json"))["layers"]["label"]["evidence"]["f1"].as_f64().unwrap()
}

/// Words in a senseless order, on which a model is unsure, in records of one or two sentences.
fn scrambled_text(dir: &Workdir) -> String {
    let text = dir.read("train.csv").replace(".,certain", "").replace(".,uncertain", "");
    let words =
        Vec::from_iter(text.split_whitespace().chain(["maybe", "mighty", "think", "seem", "probable"]));
    let word = |index: usize| words[(index * index * 31 + index * 7) % words.len()];
    let line = |line: usize| {
        let chosen = Vec::from_iter((0..1 + line % 9).map(|place| word(line * 10 + place)));
        format!("{}{}\n", chosen.join(" "), ["", " maybe", ". The seem is think."][line % 3])
    };
    (0..300).map(line).collect()
}

#[test]
fn classes_alone_teach_the_evidence() {
    let dir = dir();
    dir.ok(&format!("train train.csv {ZERO_SHOT} --out m"));
    let scores = dir.json("eval m test.tsv --json");
    let label = &scores["layers"]["label"];
    let evidence = &scores["layers"]["label"]["evidence"];
    assert_eq!(
        (&label["support"], &evidence["support"], &evidence["layer"]),
        (&json!(10), &json!(10), &json!("cue"))
    );
    for score in [&label["f1"], &label["accuracy"], &evidence["f1"], &evidence["f05"], &evidence["map"]] {
        assert!(score.as_f64().unwrap() >= 0.9, "{scores}");
    }

    let record = dir.pipe("The pier may flood.", "tag m --to jsonl").json();
    assert_eq!(record["labels"], json!({"label": "uncertain"}));
    assert!(record["confidence"]["label"].as_f64().unwrap() > 0.5);
    let scores = record["evidence"]["label"]["uncertain"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(scores.iter().map(|score| score.as_f64().unwrap() >= 0.5)),
        [false, false, true, false, false]
    );
    assert_has(
        &dir.pipe("The pier may flood.", "tag m --to view").out,
        &["uncertain", "The pier *may* flood"],
    );

    dir.ok("tag m test.tsv --out tagged.jsonl");
    assert_eq!(dir.json("score test.tsv tagged.jsonl --json")["layers"]["label"], *label);
}

#[test]
fn a_zero_shot_model_reads_no_token_label() {
    let dir = dir();
    dir.write(
        "wrong.jsonl",
        dir.read("cues.jsonl").replace("B-HEDGE", "O").replace("[\"O\"", "[\"B-HEDGE\""),
    );
    dir.write("wrong.tsv", dir.read("test.tsv").replace("B-HEDGE", "O").replace("The\tO", "The\tB-HEDGE"));
    for flags in ["--layers label", "--tie label=cue --token-labels 0"] {
        let [right, wrong] = ["cues.jsonl --dev test.tsv", "wrong.jsonl --dev wrong.tsv"].map(|files| {
            dir.ok(&format!("train {files} {ZERO_SHOT} {flags} --out m"));
            dir.pipe(&scrambled_text(&dir), "tag m --to jsonl").out
        });
        assert!(right == wrong && right.contains("evidence"), "{flags}");
    }
}

#[test]
fn tied_outputs_always_agree() {
    let dir = dir();
    dir.encoder("bert").write("tags.jsonl", dir.read("cues.jsonl").replace("B-HEDGE", "HEDGE"));
    let couplings = ["auto", "multi-head", "factorial", "weighted", "cascaded", "joint", "stacked"];
    let others = [
        "cues.jsonl --token-labels 0.1".into(),
        "tags.jsonl".into(),
        "cues.jsonl --encoder bert --coupling multi-head".into(),
        "cues.jsonl --encoder bilstm --hidden 6 --epochs 3 --coupling multi-head".into(),
        format!("cues.jsonl --preset joint {SMALL_NETWORK}"),
    ];
    for flags in couplings.map(|name| format!("cues.jsonl --coupling {name}")).into_iter().chain(others) {
        dir.ok(&format!("train {flags} {TIE} --out m"));
        let mut counts = [0; 2];
        for record in dir.pipe(&scrambled_text(&dir), "tag m --to jsonl").records() {
            let has_cue = record["tags"]["cue"].as_array().unwrap().iter().any(|tag| tag != "O");
            assert_eq!(record["labels"]["label"] == "uncertain", has_cue, "{flags}: {record}");
            counts[usize::from(has_cue)] += 1;
        }
        assert!(!counts.contains(&0), "{flags}: {counts:?}");
    }
}

#[test]
fn a_known_class_or_span_determines_the_other() {
    let dir = dir();
    dir.ok(&format!("train cues.jsonl {TIE} --out m"));
    let tag = |record: Value| dir.pipe(&record.to_string(), "tag m --keep-known --to jsonl");
    let spans = |text: &str, class: &str| {
        tag(json!({"text": text, "labels": {"label": class}})).json()["spans"]["cue"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!([spans("It may rain.", "certain"), spans("It will rain.", "uncertain")], [0, 1]);
    let mut record = json!({"tokens": ["It", "will", "rain"], "tags": {"cue": [null, "B-HEDGE", null]}});
    assert_eq!(tag(record.clone()).json()["labels"]["label"], "uncertain");
    record["labels"] = json!({"label": "certain"});
    let refusal = tag(record);
    assert_eq!(refusal.code, Some(1));
    assert_has(&refusal.err, &["`certain`", "`cue`", "help: "]);
}

#[test]
fn the_other_sentences_classes_help_a_few_token_labels() {
    let dir = dir();
    let [alone, helped] = ["--layers cue", TIE].map(|flags| {
        dir.ok(&format!("train cues.jsonl --token-labels 0.06 {ZERO_SHOT} {flags} --out m")
            .replace("--neutral label=certain --layers", "--layers"));
        f1(&dir.json("eval m test.tsv --json"), "cue")
    });
    assert!(helped > 0.9 && helped > alone + 0.15, "{alone} and {helped}");
}

/// Records with a layer of slots and two sentence layers, `intent` and `size`, neither of which has a neutral class.
fn orders() -> String {
    let record = |index: usize| {
        let (verb, intent) = [("book", "berth"), ("cancel", "refund"), ("find", "search")][index % 3];
        let place = ["Velm", "Sallow", "Ember", "Tarn", "Holm"][index % 5];
        let tags = ["O", "O", if index % 3 == 1 { "B-FROM" } else { "B-TO" }];
        let size = ["small", "large"][index % 2];
        let tokens = [verb, size, place];
        format!(
            "{}\n",
            json!({"tokens": tokens, "tags": {"slot": tags}, "labels": {"intent": intent, "size": size}})
        )
    };
    (0..60).map(record).collect()
}

#[test]
fn untied_classes_are_learnt_under_every_coupling() {
    let dir = Workdir::new();
    dir.write("orders.jsonl", orders());
    for coupling in ["auto", "single", "factorial", "weighted", "cascaded", "joint", "stacked"] {
        dir.ok(&format!("train orders.jsonl --coupling {coupling} --out m"));
        let record = dir.pipe("cancel large Brine", "tag m --to jsonl --n-best 3").json();
        assert_eq!(record["labels"], json!({"intent": "refund", "size": "large"}), "{coupling}");
        assert_eq!(record["tags"]["slot"][2], "B-FROM", "{coupling}");
        assert!(record["evidence"]["intent"]["refund"][0].as_f64().unwrap() >= 0.5, "{coupling}: {record}");
        let probabilities = record["n_best"]["intent"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["probability"].as_f64().unwrap());
        assert!((probabilities.sum::<f64>() - 1.0).abs() < 1e-3, "{record}");
    }
}

#[test]
fn the_papers_systems_learn_and_only_the_preset_last_has_no_evidence() {
    let dir = dir();
    for (preset, min_evidence_f1) in [("last", None), ("attn", Some(0.0)), ("joint", Some(0.8))] {
        dir.ok(&format!("train cues.jsonl --preset {preset} {SMALL_NETWORK} --out m"));
        let label = &dir.json("eval m test.tsv --json")["layers"]["label"];
        assert!(label["accuracy"].as_f64().unwrap() >= 0.8, "{preset}: {label}");
        assert_eq!(label["evidence"].is_null(), min_evidence_f1.is_none(), "{preset}");
        assert!(label["evidence"]["f1"].as_f64() >= min_evidence_f1, "{preset}: {label}");
    }
    dir.encoder("bert").ok(&format!("train cues.jsonl {TIE} --encoder bert --classifier attention --learning-rate 0.003 --epochs 60 --out m"));
    assert!(evidence_f1(&dir, "m") > 0.5);
}

#[test]
fn a_plain_tagger_can_predict_words_too() {
    let dir = Workdir::new();
    let train = |flags: &str| {
        dir.ok(&format!("train train.tsv --encoder bilstm --hidden 16 --epochs 10 --blend 0 --coupling multi-head {flags} --out m"));
        (
            f1(&dir.json("eval m test.tsv --json"), "pos"),
            dir.ok("tag m test.tsv --to jsonl").out,
            dir.bytes("m").len(),
        )
    };
    let (_, plain_output, plain_size) = train("");
    let (score, output, size) = train("--loss word=0.1,character=0.1");
    assert!(score > 0.7 && output != plain_output, "{score}");
    assert!(size < plain_size + 200, "the weights that predict words are not stored");
}

#[test]
fn a_tie_is_kept_by_init_and_by_distillation() {
    let dir = dir();
    dir.ok(&format!("train cues.jsonl {TIE} --out m"));
    dir.write("more.csv", "text,label\nIt could rain.,uncertain\nIt will snow.,certain\n");
    dir.ok("train more.csv --init m --out more");
    dir.write("text.txt", dir.read("train.csv").replace(",certain", "").replace(",uncertain", ""));
    dir.ok("distil m text.txt --out student");
    for model in ["more", "student"] {
        assert!(
            evidence_f1(&dir, model) > 0.9
                && f1(&dir.json(&format!("eval {model} test.tsv --json")), "cue") > 0.9
        );
    }
    dir.refuses(
        "train more.csv --init m --neutral label=uncertain --out more",
        &["`neutral`", "cannot change"],
    );
}

#[test]
fn what_cannot_be_tied_is_refused() {
    let dir = dir();
    dir.write("orders.jsonl", orders());
    for (flags, parts) in [
        ("cues.jsonl --tie mood=cue", &["`mood` is not a sentence layer", "`label`"][..]),
        ("cues.jsonl --tie label=ner", &["`ner` is not a token layer", "`cue`"]),
        ("cues.jsonl --neutral label=sure", &["the class `sure`", "`certain`"]),
        ("orders.jsonl --tie intent=slot", &["which class", "--neutral"]),
        ("orders.jsonl --tie intent=slot --neutral intent=refund", &["a tie needs two classes"]),
        ("cues.jsonl --classifier attention", &["classifier", "sparse"]),
        ("cues.jsonl --encoder bilstm --loss wrod=1", &["`wrod`"]),
        ("cues.jsonl --token-labels 5", &["token-labels"]),
    ] {
        dir.refuses(&format!("train {flags} --out m"), parts);
    }
}

#[test]
fn a_report_highlights_evidence_and_keeps_text_as_text() {
    let dir = dir();
    dir.ok(&format!("train train.csv {ZERO_SHOT} --out m"));
    dir.write("gold.tsv", dir.read("test.tsv").replace("pier", "<b>pier</b>"));
    dir.ok("report m gold.tsv --out report.html");
    let page = dir.read("report.html");
    assert_has(&page, &["Evidence", "MAP", "<mark", "&lt;b&gt;pier"]);
    assert!(!page.contains("<b>pier"));
}

#[test]
fn an_experiment_varies_the_share_of_token_labels() {
    let dir = dir();
    let plan = "shares = [0, 0.1, 1]\nseeds = 1\n[corpora.notices]\ntrain = 'cues.jsonl'\ntest = 'test.tsv'\ndev = 'test.tsv'
        [systems]\nalone = { layers = ['cue'] }\ntied = { tie = 'label=cue' }";
    dir.write("plan.toml", plan).ok("experiment plan.toml --out results");
    let runs = dir.read("results/runs.jsonl");
    let runs = runs.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut shares =
        Vec::from_iter(runs.map(|run| format!("{} {}", run["system"], run["settings"]["token-labels"])));
    shares.sort();
    assert_eq!(shares.join(", ").replace('"', ""), "alone 0.1, alone 1.0, tied 0.0, tied 0.1, tied 1.0");
    assert_has(&dir.read("results/curves-notices.svg"), &["cue tokens", "token labels"]);
}
