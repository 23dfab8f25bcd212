//! Fuzzes the reading of model files, and tagging with those that load.

#![no_main]

use tagloom::internal::{Model, TagOptions};
use tagloom_corpus::{Notes, Place, Record, Tokeniser};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(model) = Model::from_bytes(bytes, &Place::file("model"), false) else { return };
    model.describe();
    let mut record = Record::default();
    record.set_text("Oda didn't sail to Upper Velm.".into(), &Tokeniser::default()).unwrap();
    let _ = model.tag(&mut record, TagOptions { keep_known: false, n_best: 2 }, &Notes::default());
});
