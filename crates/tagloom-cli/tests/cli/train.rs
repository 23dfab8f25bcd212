//! `tagloom train`.

use serde_json::json;

use crate::{Desk, assert_has, f1};

/// The example's training file, with each token's `[token, pos, ner]` changed by `edit`.
fn edited(desk: &Desk, mut edit: impl FnMut(&mut Vec<&str>)) -> String {
    let line = |(number, line): (usize, &str)| {
        let mut cells: Vec<&str> = line.split('\t').collect();
        if number > 0 && !line.is_empty() {
            edit(&mut cells);
        }
        cells.join("\t") + "\n"
    };
    desk.read("train.tsv").lines().enumerate().map(line).collect()
}

#[test]
fn every_coupling_learns_both_layers_and_eval_agrees_with_its_report() {
    let desk = Desk::new();
    for coupling in ["auto", "single", "multi-head", "factorial", "weighted", "cascaded", "joint", "stacked"]
    {
        let report =
            desk.json(&format!("train train.tsv --dev test.tsv --coupling {coupling} --out m --json"));
        let scores = desk.json("eval m test.tsv --json");
        for layer in ["pos", "ner"] {
            assert!(f1(&scores, layer) > 0.9, "{coupling} {layer}");
            assert_eq!(f1(&scores, layer), f1(&report["held_out"], layer), "{coupling} {layer}");
        }
    }
}

#[test]
fn without_dev_auto_cross_validates_and_others_say_that_they_are_uncalibrated() {
    let desk = Desk::new();
    assert_has(&desk.ok("train train.tsv --out m").out, &["cross-validation on 110 sentences", "multi-head"]);
    assert_has(&desk.ok("train train.tsv --coupling multi-head --out m").err, &["uncalibrated"]);
}

#[test]
fn a_seed_gives_one_model_on_any_number_of_threads() {
    let desk = Desk::new();
    let model = |flags: &str| {
        desk.ok(&format!("train train.tsv --sample 40 --out m {flags}"));
        std::fs::read(desk.path("m")).unwrap()
    };
    assert!(model("--seed 5 --threads 1") == model("--seed 5 --threads 3"));
    assert!(model("--seed 5") != model("--seed 6"));
}

#[test]
fn unknown_labels_are_summed_over() {
    let desk = Desk::new();
    let mut random = fastrand::Rng::with_seed(1);
    desk.write(
        "half.tsv",
        edited(&desk, |cells| cells[1..].iter_mut().filter(|_| random.bool()).for_each(|cell| *cell = "_")),
    );
    let report = desk.json("train half.tsv --dev test.tsv --out m --json");
    assert!(f1(&report["held_out"], "pos") > 0.9 && f1(&report["held_out"], "ner") > 0.8, "{report}");
}

#[test]
fn files_may_hold_different_layers() {
    let desk = Desk::new();
    desk.write("pos.tsv", edited(&desk, |cells| _ = cells.remove(2)).replace("\tner", ""));
    desk.write("ner.tsv", edited(&desk, |cells| _ = cells.remove(1)).replace("\tpos", ""));
    let report = desk.json("train pos.tsv ner.tsv --dev test.tsv --out m --json");
    assert!(f1(&report["held_out"], "pos") > 0.9 && f1(&report["held_out"], "ner") > 0.9, "{report}");
}

#[test]
fn duplicated_sentences_do_not_inflate_the_held_out_scores() {
    let desk = Desk::new();
    let mut random = fastrand::Rng::with_seed(1);
    // Labels that can only be memorised.
    desk.write("noise.tsv", edited(&desk, |cells| cells[1] = ["LEFT", "RIGHT"][random.usize(..2)]));
    let report = desk.json("train noise.tsv noise.tsv --layers pos --out m --json");
    assert!(f1(&report["held_out"], "pos") < 0.58, "{report}");
}

#[test]
fn a_split_vote_gives_a_split_confidence() {
    let desk = Desk::new();
    desk.copy("tests/cases/split_vote.conll").ok("train split_vote.conll --columns token,ner --out m");
    let tagged = &desk.ok("tag m split_vote.conll --to jsonl").records()[0];
    let confidence = tagged["spans"]["ner"][0]["confidence"].as_f64().unwrap();
    assert!((0.35..0.65).contains(&confidence), "{tagged}");
}

#[test]
fn a_label_that_training_lacks_is_named_and_missed() {
    let desk = Desk::new();
    desk.copy("tests/cases/unseen_label_train.conll").copy("tests/cases/unseen_label_test.conll");
    let train = "train unseen_label_train.conll --dev unseen_label_test.conll --columns token,ner --out m";
    assert_has(&desk.ok(train).err, &["`ORG`"]);
    let outcome = desk.ok("eval m unseen_label_test.conll --json");
    assert_has(&outcome.err, &["`ORG`"]);
    let scores = &outcome.json()["layers"]["ner"]["by_label"]["ORG"];
    assert_eq!((&scores["support"], &scores["recall"]), (&json!(1), &json!(0.0)));
}

#[test]
fn tiny_corpora_give_a_model_or_a_clear_error() {
    let desk = Desk::new();
    desk.write("empty.tsv", "").refuses("train empty.tsv --out m", &["empty.tsv", "no sentences"]);
    desk.write("bare.txt", "No labels here.\n").refuses("train bare.txt --out m", &["no token labels"]);
    desk.write("one.tsv", "token\tpos\tner\tcue\nOda\tX\tB-PER\tO\nsails\tX\tO\tO\n");
    for coupling in ["auto", "stacked", "joint", "weighted"] {
        desk.ok(&format!("train one.tsv --coupling {coupling} --out m"));
        let tags = json!({"pos": ["X", "X"], "ner": ["B-PER", "O"], "cue": ["O", "O"]});
        assert_eq!(desk.pipe("Oda sails\n", "tag m").json()["tags"], tags);
    }
}

#[test]
fn an_input_layer_is_read_and_needed() {
    let desk = Desk::new();
    desk.ok("train train.tsv --inputs pos --out m");
    let ner_confidence = |pos: &str| {
        let line =
            json!({"tokens": ["We", "saw", "xq", "."], "tags": {"pos": ["PRON", "VERB", pos, "PUNCT"]}});
        desk.pipe(&line.to_string(), "tag m").json()["confidence"]["ner"][2].as_f64().unwrap()
    };
    assert!(ner_confidence("NOUN") > ner_confidence("PROPN"));
    desk.write("bare.txt", "We saw it.\n").refuses("tag m bare.txt", &["bare.txt:1", "`pos` is missing"]);
}

#[test]
fn a_gazetteer_finds_names_that_training_never_saw() {
    let desk = Desk::new();
    let names: Vec<String> = (0..62).map(|number| format!("w{number:02}")).collect();
    let label = |index: usize| ["BIRD", "FISH"][index % 2];
    desk.write(
        "list.tsv",
        names.iter().enumerate().map(|(i, name)| format!("{name}\t{}\n", label(i))).collect::<String>(),
    );
    desk.write(
        "a.tsv",
        (0..60).map(|i| format!("a\tO\n{}\tB-{}\n\n", names[i], label(i))).collect::<String>(),
    );
    desk.ok("train a.tsv --columns token,kind --gazetteer list.tsv --out m");
    desk.write("list.tsv", "");
    let tagged = desk.pipe("a W60\na w61\n", "tag m").records();
    assert_eq!([0, 1].map(|line| &tagged[line]["tags"]["kind"][1]), ["B-BIRD", "B-FISH"]);
}

#[test]
fn flags_override_the_config_which_refuses_unknown_keys() {
    let desk = Desk::new();
    desk.write("c.toml", "coupling = \"joint\"\nepochs = 2\nlayers = [\"ner\"]\naux = [\"pos\"]\n");
    let report = desk.json("train train.tsv --config c.toml --epochs 3 --out m --json");
    assert_eq!(
        (&report["settings"]["coupling"], &report["training"]["epochs"]),
        (&json!("joint"), &json!(3))
    );
    desk.write("c.toml", "seed = 1\nepoch = 2\n")
        .refuses("train train.tsv --config c.toml --out m", &["c.toml:2", "epoch"]);
    desk.refuses("train train.tsv --layers chunk --out m", &["`chunk`", "`pos`, `ner`"]);
}

#[test]
fn a_bad_output_path_fails_before_any_input_is_read() {
    let desk = Desk::new();
    desk.refuses("train missing.tsv --out nowhere/m", &["nowhere/m", "cannot be written"]);
    desk.refuses("train train.tsv --out train.tsv", &["would be overwritten"]);
    desk.write("m", "old").refuses("train missing.tsv --out m --force", &["missing.tsv"]);
    assert_eq!(desk.read("m"), "old");
}

#[cfg(unix)]
#[test]
fn an_interrupt_keeps_the_model_so_far() {
    use std::io::BufRead;

    let desk = Desk::new();
    desk.write("stray.tsv", desk.read("train.tsv").replacen("B-PER", "I-PER", 1));
    let mut child = desk.command("train stray.tsv --epochs 10000000 --out m").spawn().unwrap();
    // The reader's warning comes as training starts.
    let mut messages = std::io::BufReader::new(child.stderr.take().unwrap()).lines();
    assert_has(&messages.next().unwrap().unwrap(), &["warning"]);
    std::thread::sleep(std::time::Duration::from_secs(2));
    std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(desk.json("info m --json")["training"]["interrupted"], true);
    assert!(f1(&desk.json("eval m test.tsv --json"), "pos") > 0.8);
}
