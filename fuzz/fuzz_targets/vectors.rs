//! Fuzzes the reading of word vectors.

#![no_main]

use tagloom_corpus::{Notes, Place, Vectors};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(vectors) = Vectors::parse(bytes.into(), Place::file("vectors"), &Notes::default()) {
        vectors.get("örsk", &mut vec![0.0; vectors.width()]);
    }
});
