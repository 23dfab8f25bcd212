//! Fuzzes the reading of raw text.

#![no_main]

use tagloom_corpus::Format;

// The tokeniser and the sentence splitter, then the detection of formats.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for format in [Some(Format::Text), None] {
        tagloom_fuzz::read("unnamed", bytes, format);
    }
});
