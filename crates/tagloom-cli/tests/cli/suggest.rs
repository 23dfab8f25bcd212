//! `tagloom suggest`. The server's tests are in `tests/interop`.

use crate::{Workdir, assert_has};

const POOL: &str = "Oda Brisk sailed to Velm on Monday.
Quorvex blithely unspooled Zandermar's ochre filaments near Yarrow Deep.
Quorvex blithely unspooled Zandermar's ochre filaments near Yarrow Deep!

The Grey Heron left Port Sallow before noon.
Whenever gulls wheel overhead, Tamsin Orr hums shanties.
";

/// The first token of each record that `suggest` chooses.
fn chosen(dir: &Workdir, flags: &str) -> Vec<String> {
    let records = dir.ok(&format!("suggest m {flags} --to jsonl")).records();
    records.iter().map(|record| record["tokens"][0].as_str().unwrap().into()).collect()
}

#[test]
fn the_doubtful_come_first_without_repeats_or_what_is_labelled() {
    let dir = Workdir::with_model();
    dir.write("pool.txt", POOL);
    let mut best = chosen(&dir, "pool.txt -n 2");
    assert_eq!(chosen(&dir, "pool.txt -n 9")[..2], best);
    best.sort();
    assert_eq!(best, ["Quorvex", "Whenever"]);
    assert_eq!(chosen(&dir, "pool.txt -n 9").len(), 4);

    dir.write("done.txt", "It rained. Whenever gulls wheel overhead , Tamsin Orr hums songs .\n");
    assert_eq!(chosen(&dir, "pool.txt -n 9 --exclude train.tsv --exclude done.txt"), ["Quorvex"]);
    assert_has(&dir.ok("suggest m pool.txt -n 9").err, &["only 4 of"]);
    dir.refuses("suggest m pool.txt -n 1 --out pool.txt", &["is an input"]);
}

#[test]
fn the_pools_labels_play_no_part_and_any_format_is_written() {
    let dir = Workdir::with_model();
    dir.write("wrong.tsv", dir.read("test.tsv").replace("PER", "LOC").replace("NOUN", "VERB"));
    let output = dir.ok("suggest m test.tsv -n 5").out;
    assert_eq!(dir.ok("suggest m wrong.tsv -n 5").out, output);
    assert_eq!(dir.pipe(&output, "tag m").out, output);
    let tasks = dir.json("suggest m test.tsv -n 5 --to label-studio");
    assert_eq!(tasks.as_array().unwrap().len(), 5);
    assert!(tasks[0]["predictions"][0]["score"].as_f64().unwrap() < 1.0);
}
