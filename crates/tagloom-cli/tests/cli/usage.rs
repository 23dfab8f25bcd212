//! Help, exit codes and tables.

use serde_json::json;

use crate::{Workdir, assert_has};

#[test]
fn every_command_has_examples_and_completions() {
    let dir = Workdir::new();
    let completions = dir.ok("completions bash").out;
    for command in
        ["train", "pretrain", "tag", "eval", "score", "convert", "stats", "info", "report", "experiment"]
    {
        assert_has(&dir.ok(&format!("help {command}")).out, &[&format!("  tagloom {command} ")]);
        assert_has(&completions, &[command]);
    }
}

#[test]
fn bad_usage_exits_with_2() {
    let dir = Workdir::new();
    for line in ["", "train train.tsv", "train train.tsv --out m --epochs 0", "convert train.tsv --to pdf"] {
        assert_eq!(dir.pipe("", line).code, Some(2), "{line}");
    }
}

#[test]
fn stats_counts_labels_unknowns_and_overlaps() {
    let dir = Workdir::new();
    dir.write(
        "a.tsv",
        "token\tpos\tcue\tscope\nmay\tAUX\tS-spec\tB-X\nrain\t_\tO\tI-X\n\nno\tDET\tS-neg\tO\n",
    );
    let stats = dir.json("stats a.tsv --json");
    let layers = &stats["layers"];
    assert_eq!(
        json!([layers["pos"]["kind"], layers["pos"]["unknown"], layers["cue"]["scheme"]]),
        json!(["tag", 1, "BIOES"])
    );
    assert_eq!(layers["cue"]["labels"], json!({"neg": 1, "spec": 1}));
    assert_eq!(stats["overlaps"][0], json!({"layer": "cue", "other": "scope", "spans": 2, "overlapping": 1}));
    assert_has(&dir.ok("stats a.tsv").out, &["BIOES", "50.00"]);
}

#[test]
#[cfg(not(feature = "cuda"))]
fn a_gpu_needs_a_build_for_it() {
    let dir = Workdir::new();
    dir.refuses("train train.tsv --out m --device CUDA:1", &["built without GPU support", "--features cuda"]);
    dir.refuses("train train.tsv --out m --device tpu", &["`tpu`", "not a device"]);
    dir.ok("--device cpu stats train.tsv");
}
