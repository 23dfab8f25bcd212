//! `tagloom suggest`. The server's tests are in `tests/interop`.

use crate::{Desk, assert_has};

const POOL: &str = "Oda Brisk sailed to Velm on Monday.
Quorvex blithely unspooled Zandermar's ochre filaments near Yarrow Deep.
Quorvex blithely unspooled Zandermar's ochre filaments near Yarrow Deep!

The Grey Heron left Port Sallow before noon.
Whenever gulls wheel overhead, Tamsin Orr hums shanties.
";

/// The first token of each record that `suggest` chooses.
fn chosen(desk: &Desk, flags: &str) -> Vec<String> {
    let records = desk.ok(&format!("suggest m {flags} --to jsonl")).records();
    records.iter().map(|record| record["tokens"][0].as_str().unwrap().into()).collect()
}

#[test]
fn the_doubtful_come_first_without_repeats_or_what_is_labelled() {
    let desk = Desk::with_model();
    desk.write("pool.txt", POOL);
    let mut best = chosen(&desk, "pool.txt -n 2");
    assert_eq!(chosen(&desk, "pool.txt -n 9")[..2], best);
    best.sort();
    assert_eq!(best, ["Quorvex", "Whenever"]);
    assert_eq!(chosen(&desk, "pool.txt -n 9").len(), 4);

    desk.write("done.txt", "It rained. Whenever gulls wheel overhead , Tamsin Orr hums songs .\n");
    assert_eq!(chosen(&desk, "pool.txt -n 9 --exclude train.tsv --exclude done.txt"), ["Quorvex"]);
    assert_has(&desk.ok("suggest m pool.txt -n 9").err, &["only 4 of"]);
    desk.refuses("suggest m pool.txt -n 1 --out pool.txt", &["is an input"]);
}

#[test]
fn the_pools_labels_play_no_part_and_any_format_is_written() {
    let desk = Desk::with_model();
    desk.write("wrong.tsv", desk.read("test.tsv").replace("PER", "LOC").replace("NOUN", "VERB"));
    let output = desk.ok("suggest m test.tsv -n 5").out;
    assert_eq!(desk.ok("suggest m wrong.tsv -n 5").out, output);
    assert_eq!(desk.pipe(&output, "tag m").out, output);
    let tasks = desk.json("suggest m test.tsv -n 5 --to label-studio");
    assert_eq!(tasks.as_array().unwrap().len(), 5);
    assert!(tasks[0]["predictions"][0]["score"].as_f64().unwrap() < 1.0);
}
