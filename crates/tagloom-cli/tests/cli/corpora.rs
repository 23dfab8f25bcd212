//! Checks on public corpora, which are no part of the project.

use std::io::Write;

use crate::{Workdir, f1, root};

/// A working directory with these files of the corpora, or `None` after saying that the test is skipped.
fn workdir_with(files: &[&str]) -> Option<Workdir> {
    let folder = std::env::var_os("TAGLOOM_DATA").map_or(root().join("../shared/data"), Into::into);
    let dir = Workdir::new();
    for file in files {
        let Ok(bytes) = std::fs::read(folder.join(file)) else {
            // The test harness would hide what `eprintln!` writes.
            let mut uncaptured = std::io::stderr();
            writeln!(uncaptured, "skipped: {file} is not under TAGLOOM_DATA").unwrap();
            return None;
        };
        dir.write(file.rsplit('/').next().unwrap(), bytes);
    }
    Some(dir)
}

#[test]
fn score_reproduces_conlleval() {
    let Some(dir) = workdir_with(&["conlleval/output.txt", "conlleval/result.txt"]) else { return };
    let scores = dir.json("score output.txt --json");
    let result = dir.read("result.txt");
    let layer = scores["layers"].as_object().unwrap().values().next().unwrap();
    let percent = |score: &serde_json::Value| format!("{:.2}", 100.0 * score.as_f64().unwrap());
    let mut found = vec![percent(&layer["accuracy"])];
    for scores in [layer].into_iter().chain(layer["by_label"].as_object().unwrap().values()) {
        found.extend(["precision", "recall", "f1"].map(|name| percent(&scores[name])));
    }
    let words = result.split([' ', '%', ';', '\r', '\n']);
    assert_eq!(found, words.filter(|word| word.trim_end_matches('.').contains('.')).collect::<Vec<_>>());
}

#[test]
fn long_scopes_are_learnt_alone() {
    let Some(dir) = workdir_with(&["bioscope/train.conll", "bioscope/dev.conll"]) else { return };
    let report =
        dir.json("train train.conll --dev dev.conll --columns token,_,scope,_ --sample 500 --out m --json");
    assert!(f1(&report["held_out"], "scope") > 0.45, "{report}");
}
