//! Fuzzes the reading of WebAnno TSV.

#![no_main]

use tagloom_corpus::Format;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| tagloom_fuzz::read("document", bytes, Some(Format::WebAnno)));
