//! Fuzzes the reading of Parquet.

#![no_main]

use tagloom_corpus::Format;

libfuzzer_sys::fuzz_target!(
    init: {
        // The `parquet` crate panics on some damaged files, and tagloom turns that into an error.
        let abort = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if !tagloom_corpus::is_reading_parquet() {
                abort(panic);
            }
        }));
    },
    |bytes: &[u8]| tagloom_fuzz::read("rows", bytes, Some(Format::Parquet))
);
