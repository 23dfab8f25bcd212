//! The table with a row for each span, written and read back.

use proptest::prelude::*;
use serde_json::json;
use tagloom_corpus::{Annotation, Corpus, Criteria, Format, Notes, ReadOptions, Schema, Scores, Span, Unit};

use crate::{assert_has, lines, marked, read, read_with, refusal, write};

const HEADER: &str = "file,id,line,start,end,layer,label,text,confidence,context\n";

fn table_of(corpus: &Corpus) -> String {
    let folder = tempfile::tempdir().unwrap();
    write(corpus, Format::Spans, &folder.path().join("a.csv"));
    std::fs::read_to_string(folder.path().join("a.csv")).unwrap()
}

fn f1(gold: &Corpus, predicted: &Corpus) -> f64 {
    Scores::of_corpora(gold, predicted, &Criteria::default(), &Notes::default()).unwrap().layers[0]
        .total()
        .f1()
}

fn gold() -> Corpus {
    let long = "Oda left Velm. It rained all day long. ".repeat(10);
    let spans = Vec::from_iter((0..10).map(|copy| json!([39 * copy, 39 * copy + 3, "PER"])));
    let records = [
        json!({"text": "Oda met =Ivo in Velm", "entities": [[0, 3, "PER"], [8, 12, "PER"], [16, 20, "LOC"]]}),
        json!({"text": "Nobody came", "entities": []}),
        json!({"text": "From [[Velm]] to Velm on 007", "entities": [[17, 21, "LOC"], [25, 28, "SHIP"]]}),
        json!({"text": long, "entities": spans}),
    ];
    read("a.jsonl", lines(records))
}

#[test]
fn a_table_is_read_back_however_a_spreadsheet_saves_it() {
    let (gold, table) = (gold(), table_of(&gold()));
    assert_has(&table, &[HEADER, "a.jsonl,1,1,8,12,ner,PER,'=Ivo,,Oda met =Ivo in Velm\n"]);
    let reversed = String::from_iter(
        table.lines().skip(1).collect::<Vec<_>>().iter().rev().map(|row| format!("{row}\n")),
    );
    for saved in [
        table.replace(',', ";").replace('\n', "\r\n"),
        table.replace(',', "\t").replace("file\t", "File\t"),
        table.replace(",007,", ",7,").replace(",'=Ivo", ",=Ivo"),
        format!("Spans of May,,\n,,\n{HEADER}{reversed},,,\n"),
        table,
    ] {
        let corpus = read("a.csv", &saved);
        assert_eq!(marked(&corpus), marked(&gold), "{saved}");
        assert_eq!([f1(&gold, &corpus), f1(&corpus, &gold), f1(&corpus, &corpus)], [1.0; 3]);
    }
}

#[test]
fn corrections_are_read() {
    let rows = "a,1,1,,,ner,PER,Oda Brisk,0.5,Oda Brisk met Ivo\n,,,,,,PER,Ivo,,Oda Brisk met Ivo\n\
                a,2,2,0,5,ner,,Gulls,0.4,Gulls cry\n";
    let (corpus, warnings) = read_with("a.csv", format!("{HEADER}{rows}"), &ReadOptions::default());
    assert_eq!(marked(&corpus), ["Oda Brisk/PER", "Ivo/PER"]);
    assert!(corpus.records.len() == 2 && corpus.records[1].is_labelled());
    assert_has(&warnings, &["only the sentences with a span"]);
    // A deleted row was a wrong answer, even if its whole sentence has gone with it.
    let predicted = read("a.csv", format!("{HEADER}{}", rows.replace(",,Gulls", ",PER,Gulls")));
    let corrected = read("a.csv", format!("{HEADER}{}", rows.rsplit_once("a,2").unwrap().0));
    assert_eq!(f1(&corrected, &predicted), 0.8);
}

#[test]
fn a_correction_that_is_unclear_is_refused() {
    assert_has(&refusal("a.csv", HEADER.replace("text,", "")), &["no column `text`"]);
    for (rows, cause) in [
        ("a,1,1,0,9,ner,PER,Oda,,Oda Brisk left", "unclear which was corrected"),
        ("a,1,1,0,3,ner,PER,Ida,,Oda Brisk left", "is not in the row's `context`"),
        ("a,1,1,,,ner,PER,Oda Brsk,,Oda met [[Oda]] Brisk", "is not in the row's `context`"),
        ("a,1,1,,,ner,PER,Oda,,Oda met Oda", "more than once"),
        (
            "a,1,1,0,3,ner,PER,Oda,,Oda met Ivo todya\na,1,1,8,11,ner,PER,Ivo,,Oda met Ivo today",
            "differs from that of line 2",
        ),
    ] {
        assert_has(&refusal("a.csv", format!("{HEADER}{rows}\n")), &["a.csv:", cause]);
    }
}

const PIECES: [&str; 26] = [
    "Oda", "Oda", "Velm", "the", " ", " ", " ", ". ", "\n", "\r\n", "\n\n", "\n> ", "\n- ", "**", "`", "[",
    "]", "](x)", "🌊", "北京", "&amp;", "\\*", "<b>", "\t", "-", "007",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn every_row_selects_its_text_in_any_document(
        pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..120),
        name in prop::sample::select(&["a.txt", "a.md"][..]),
        unit in prop::option::of(prop::sample::select(&Unit::ALL[..])),
        length in 1..4_usize,
    ) {
        let file = format!("\u{feff}{}", pieces.concat());
        let options = ReadOptions { format: Format::from_path(name.as_ref()), unit, ..ReadOptions::default() };
        let mut corpus = read_with(name, &file, &options).0;
        for record in &mut corpus.records {
            let tokens = record.tokens.len();
            let spans = (length..=tokens).step_by(length + 1).map(|end| Span::new(end - length..end, "X"));
            record.set_layer("ner", Annotation::of_spans(spans.collect(), tokens));
        }
        corpus.schema = Schema::of(&corpus.records).unwrap();
        let table = table_of(&corpus);
        let letters = Vec::from_iter(file.chars());
        for row in csv::Reader::from_reader(table.as_bytes()).records().map(Result::unwrap) {
            let [line, start, end] = [2, 3, 4].map(|column| row[column].parse::<usize>().unwrap());
            prop_assert_eq!(String::from_iter(&letters[start..end]), row[7].trim_start_matches('\''));
            prop_assert_eq!(line, 1 + letters[..start].iter().filter(|letter| **letter == '\n').count());
        }
        let [mut written, mut read_back] = [&corpus, &read("a.csv", &table)].map(marked);
        written.sort();
        read_back.sort();
        prop_assert_eq!(read_back, written, "{}", table);
    }
}
