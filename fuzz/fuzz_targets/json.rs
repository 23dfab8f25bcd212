//! Fuzzes the reading of all the JSON formats.

#![no_main]

// Every JSON format is told by its keys, so this reaches them all.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| tagloom_fuzz::read("records.jsonl", bytes, None));
