//! Fuzzes the reading of brat documents.

#![no_main]

use std::sync::LazyLock;

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

// The files of one document, with a zero byte between them.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(3, |&byte| byte == 0);
    for (name, empty) in [("a.txt", ""), ("a.ann", ""), ("a.tagloom", "{}")] {
        std::fs::write(FOLDER.path().join(name), parts.next().unwrap_or(empty.as_bytes())).unwrap();
    }
    tagloom_fuzz::read_source(FOLDER.path().join("a.ann").into(), None, bytes.len());
});
