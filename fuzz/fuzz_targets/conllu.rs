//! Fuzzes the reading of CoNLL-U and its extension by STREUSLE.

#![no_main]

use tagloom_corpus::Format;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for format in [Format::Conllu, Format::Conllulex] {
        tagloom_fuzz::read("treebank", bytes, Some(format));
    }
});
