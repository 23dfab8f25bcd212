//! Fuzzes the reading of column files and CSV.

#![no_main]

use tagloom_corpus::Format;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for format in [Format::Columns, Format::Csv] {
        tagloom_fuzz::read("table", bytes, Some(format));
    }
});
