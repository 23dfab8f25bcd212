//! Word vectors. `tests/interop` compares fastText's n-grams with gensim's.

use serde_json::Value;
use tagloom_corpus::{Notes, Place, Result, Vectors};

use crate::{assert_has, case};

fn parse(bytes: impl AsRef<[u8]>) -> Result<Vectors> {
    Vectors::parse(bytes.as_ref().into(), Place::file("my.vec"), &Notes::default())
}

fn get(vectors: &Vectors, word: &str) -> Option<Vec<f32>> {
    let mut vector = vec![9.0; vectors.width()];
    vectors.get(word, &mut vector).then_some(vector)
}

pub(crate) fn check_case(file: &str, expect: &Value) {
    let read = Vectors::read(&case(file), usize::MAX, &Notes::default());
    if expect["error"].is_string() {
        let place = format!("{file}:{}", expect["line"]);
        return assert_has(&read.unwrap_err().to_string(), &[&place, "2 values found, 3 expected"]);
    }
    let vectors = read.unwrap();
    assert!(expect["words"] == vectors.len() && expect["dim"] == vectors.width(), "{file}");
    for (word, wanted) in expect["vectors"].as_object().unwrap() {
        assert_eq!(get(&vectors, word), serde_json::from_value(wanted.clone()).unwrap(), "{file}: {word}");
    }
}

fn floats(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn word2vec(after_row: &str) -> Vec<u8> {
    let row = |word: &str, values| [word.as_bytes(), b" ", &floats(values), after_row.as_bytes()].concat();
    [b"3 2\n".into(), row("sea", &[0.5, -1.0]), row(" ", &[1.0, 1.0]), row("7", &[2.0, 0.25])].concat()
}

/// Two words, and one bucket for their n-grams of three characters.
fn fasttext() -> Vec<u8> {
    let integers = |all: &[i32]| all.iter().flat_map(|integer| integer.to_le_bytes()).collect::<Vec<u8>>();
    let longs = |all: [i64; 2]| all.map(i64::to_le_bytes).concat();
    let header = integers(&[793_712_314, 12, 2, 5, 5, 1, 5, 1, 2, 2, 1, 3, 3, 100, 0, 0, 2, 2, 0]);
    let words = ["</s>", "sea"].map(|word| [word.as_bytes(), &[0; 10]].concat()).concat();
    let input = [vec![0], longs([3, 2]), floats(&[1.0, 1.0, 4.0, 0.0, 0.0, 4.0])].concat();
    [header, longs([9, -1]), words, input, vec![0], longs([2, 2]), floats(&[0.0; 4])].concat()
}

#[test]
fn a_file_as_people_save_it_gives_the_same_vectors() {
    let clean = "sea 0.5 -1\n7 2 0.25\n";
    let utf16: Vec<u8> =
        format!("\u{feff}2 2\r\n{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        clean.into(),
        format!("\u{feff}2 2\n{clean}"),
        format!("1 2\n{clean}<unk> 0 0\n"),
        format!("\n{}\n", clean.replace('\n', " \r\n\r\n")),
        clean.replace(' ', "\t"),
        format!(" {clean}"),
        clean.replace(' ', "  ").trim().into(),
        "7 2e0 +2.5E-1\nsea .5 -1.\nsea 8 8\n".into(),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, word2vec("\n"), word2vec("")]) {
        let vectors = parse(&bytes).unwrap_or_else(|error| panic!("{bytes:?}: {error}"));
        let found = ["sea", "7", "Sea"].map(|word| get(&vectors, word));
        assert_eq!(found, [Some(vec![0.5, -1.0]), Some(vec![2.0, 0.25]), None], "{bytes:?}");
    }
}

#[test]
fn a_word_may_be_or_hold_a_space() {
    let vectors = parse("Upper Velm 1 2\n  3 4\nRoute 66 5 6\n").unwrap();
    let found = ["Upper Velm", " ", "Route 66"].map(|word| get(&vectors, word).unwrap());
    assert_eq!(found, [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]);
    assert_eq!(get(&parse(word2vec("\n")).unwrap(), " ").unwrap(), [1.0, 1.0]);
}

#[test]
fn fasttext_gives_the_mean_of_a_words_row_and_its_ngrams() {
    let vectors = parse(fasttext()).unwrap();
    let found = ["sea", "seal", "</s>"].map(|word| get(&vectors, word).unwrap());
    assert_eq!(found, [[1.0, 3.0], [0.0, 4.0], [1.0, 1.0]]);
}

#[test]
fn only_the_first_words_are_kept_if_so_asked() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for bytes in [b"2 2\nsea 1 2\n7 3 4\n".into(), word2vec("\n"), fasttext()] {
        std::fs::write(&file, &bytes).unwrap();
        let first = Vectors::read(file.path(), 1, &Notes::default()).unwrap();
        assert_eq!((first.len(), get(&first, "seal")), (1, get(&parse(bytes).unwrap(), "seal")));
    }
}

#[test]
fn a_binary_file_that_is_cut_anywhere_is_refused_by_name() {
    for whole in [word2vec(""), fasttext()] {
        for length in 0..whole.len() {
            assert_has(&parse(&whole[..length]).unwrap_err().to_string(), &["my.vec", "help: "]);
        }
        assert_has(&parse(&whole[..whole.len() - 1]).unwrap_err().to_string(), &["truncated"]);
    }
}

#[test]
fn a_malformed_file_is_refused_with_its_place_and_cause() {
    let changed =
        |at: usize, value: i32| [&fasttext()[..at], &value.to_le_bytes(), &fasttext()[at + 4..]].concat();
    let cases: [(&[u8], &str); 15] = [
        (b"", "my.vec: there are no vectors"),
        (b"3 2\nsea 1 2\n", "my.vec: the file is truncated: it has 1 vectors, and its header announces 3"),
        (b"2 3\nsea 1 2\n", "my.vec:2: 2 values found, 3 expected"),
        (b"sea 1 2\nsky 0.1 0.2 0.3\n", "my.vec:2: 3 values found, 2 expected"),
        (b"sea 1 2\nsky 1 nan\n", "my.vec:2: `nan` is not a number"),
        (b"sea 1 2\nsky 0,5 1\n", "my.vec:2: `0,5` is not a number"),
        (b"sea 1 2\n\xf6rsk 1 2\n", "my.vec:2: these bytes are not UTF-8"),
        (b"token\tpos\nOda\tPROPN\n", "my.vec:1: `token\\tpos` is not a word with its values"),
        (b"9999999999 9999999999\n", "outside the limit"),
        (b"PK\x03\x04", "zip archive"),
        (&[b"1 1\nsea ", &floats(&[f32::NAN])[..]].concat(), "not a number"),
        (&[&word2vec("\n")[..], b"more"].concat(), "more than the 3 vectors"),
        (&changed(4, 13), "version 13"),
        (&changed(40, i32::MAX), "do not fit its header"),
        (&changed(88, 0), "quantised"),
    ];
    for (bytes, message) in cases {
        assert_has(&parse(bytes).unwrap_err().to_string(), &[message]);
    }
}
