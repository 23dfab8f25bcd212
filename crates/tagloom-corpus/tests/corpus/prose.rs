//! Prose is never taken for anything else, and tables are known without a name.

use tagloom_corpus::Format;

use crate::{assert_has, read, refusal};

#[test]
fn prose_is_read_line_by_line_whatever_it_resembles() {
    let queries = (0..30)
        .map(|number| format!("flights {number} to {}\n", ["NYC", "LAX"][number % 2]))
        .collect::<String>();
    let names = (0..30)
        .map(|number| format!("Oda{number} Brisk{number}\n{}", if number % 5 == 4 { "\n" } else { "" }))
        .collect::<String>();
    for text in [
        "Send an e-mail to Oda Brisk\n",
        "The U-Boat left\n",
        "Vitamin B-12\nVitamin B-6\n",
        "Take the U-Bahn\nTake the S-Bahn\n",
        "Send an e-mail\nRead an e-book\n",
        "Hear me O Lord\n",
        "Call the FBI\nCall the CIA\n",
        "Portland, OR\nAustin, TX\n",
        "Text me later\nCall me now\n",
        "Word, please\nNo, thanks\n",
        "Oda Brisk\tsailed to Velm.\n",
        "Hello\tworld\n",
        "Oda:\tIs the tide out?\nIvo:\tNot yet, no.\n",
        "1.\tRaise the anchor.\n2.\tSet the sail.\n",
        "\tIt rained all day.\n\tOda stayed in.\n",
        "It rained\tall day.\nOda stayed in.\n",
        "你好。\n\n船开了。\n\n",
        "Hello\n\nThanks\n\n",
        "{\"a\": 1} was sent to Velm by Oda\n",
        "{\"a\": 1}, she wrote, and then {\"b\": 2}\n",
        "{\"a\": 1}\nThat was the whole reply.\n",
        "{\"Hello\" she said: nobody heard\n",
        "[{name}] is a placeholder\n",
        "<?xml version=\"1.0\"?> starts every such file\n",
        &queries,
        &names,
    ] {
        for name in ["a.txt", "standard input"] {
            let corpus = read(name, text);
            let lines =
                corpus.records.iter().filter_map(|record| Some(record.text.as_ref()?.content.as_str()));
            assert!(
                corpus.format == Format::Text && lines.eq(text.lines()),
                "{text:?} is read as {:?}",
                corpus.format
            );
        }
    }
}

#[test]
fn a_table_or_json_is_known_by_its_content() {
    for (text, format) in [
        ("Oda B-PER\nBrisk I-PER\n", Format::Columns),
        ("Oda B-person\nsails O\n", Format::Columns),
        ("It O\nrains O\n", Format::Columns),
        ("Oda PROPN\nsails VERB\n", Format::Columns),
        ("Oda N\nsails V\n. PU\n", Format::Columns),
        ("word tag\nOda name\n", Format::Columns),
        ("Oda\tB-PER\n", Format::Columns),
        ("Oda\tname\nsails\tverb\n", Format::Columns),
        ("Oda\nsails\n\nIt\nrains\n", Format::Columns),
        ("The tide is out.\tcalm\nThe pier may flood.\tgrim\n", Format::Columns),
        ("token,kind\nOda,name\n", Format::Csv),
        ("text, label\nThe tide is out., calm\n", Format::Csv),
        ("Notices,\n,\ntext,label\nThe tide is out.,calm\n", Format::Csv),
        ("sep=;\ntext;label\nThe tide is out.;calm\n", Format::Csv),
        ("Oda;B-PER\nsails;O\n", Format::Csv),
        ("{\"text\": \"Oda\"}\n{\"text\": \"Ivo\"}\n", Format::Jsonl),
        ("[\n {\"text\": \"Oda\"},\n {\"text\": \"Ivo\"}\n]\n", Format::Jsonl),
    ] {
        assert_eq!(read("a.txt", text).format, format, "{text:?}");
    }
    for damaged in ["{\"text\": \"Oda\",}\n", "{\"text\": \"Oda\"}\noops\n", "{\"text\": \"Od"] {
        assert_has(&refusal("a.txt", damaged), &["JSON"]);
    }
}
