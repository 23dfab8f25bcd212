//! Fuzzes the reading of model files, and tagging with those that load.

#![no_main]

use tagloom::TagOptions;
use tagloom::internal::Model;
use tagloom_corpus::{Notes, Record, Tokeniser};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(model) = Model::from_bytes(bytes, false) else { return };
    model.info();
    let mut record = Record::default();
    record.set_text("Oda didn't sail to Upper Velm.".into(), &Tokeniser::default()).unwrap();
    let _ = model.tag_all(&mut [record], TagOptions::new().n_best(2), &Notes::default());
});
