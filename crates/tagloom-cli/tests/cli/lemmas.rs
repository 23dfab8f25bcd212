//! Lemmas, which are learnt as edit rules and shown as words.

use serde_json::{Value, json};

use crate::{Workdir, assert_has};

const NOUNS: [(&str, &str); 8] = [
    ("Häuser", "Haus"),
    ("Jahren", "Jahr"),
    ("Wälder", "Wald"),
    ("Bergen", "Berg"),
    ("Hof", "Hof"),
    ("Räder", "Rad"),
    ("Tischen", "Tisch"),
    ("Zug", "Zug"),
];
const VERBS: [&str; 5] = ["mach", "sag", "lern", "kauf", "such"];

fn sentence(noun: (&str, &str), verb: &str) -> String {
    format!("Die\tDET\tder\n{}\tNOUN\t{}\nwaren\tAUX\tsein\nge{verb}t\tVERB\t{verb}en\n\n", noun.0, noun.1)
}

/// With `a.tsv`, and its model `m`.
fn with_model(flags: &str) -> Workdir {
    let sentences = String::from_iter((0..40).map(|number| sentence(NOUNS[number % 8], VERBS[number % 5])));
    let dir = Workdir::new();
    dir.write("a.tsv", format!("token\tupos\tlemma\n{sentences}{}", sentence(("Quix", "Zebulon"), "sag")));
    dir.ok(&format!("train a.tsv --layers upos,lemma --out m {flags}"));
    dir
}

fn lemmas(dir: &Workdir, model: &str, text: &str) -> Value {
    dir.pipe(&format!("{text}\n"), &format!("tag {model}")).json()["tags"]["lemma"].clone()
}

#[test]
fn new_words_get_the_lemmas_of_the_rules_that_fit_them() {
    for flags in ["", "--coupling joint", "--coupling factorial", "--coupling weighted", "--coupling stacked"]
    {
        let dir = with_model(flags);
        assert_eq!(
            lemmas(&dir, "m", "Die Bänder waren gespielt"),
            json!(["der", "Band", "sein", "spielen"]),
            "{flags}"
        );
        assert_eq!(lemmas(&dir, "m", "Die Bahnhof waren gesagt")[1], "Bahnhof", "{flags}");
    }
}

#[test]
fn a_rare_irregular_lemma_is_known_but_cannot_be_read_or_flatter_the_held_out_score() {
    let dir = with_model("");
    assert_eq!(lemmas(&dir, "m", "Die Quix waren gesagt")[1], "Zebulon");
    let model = String::from_utf8_lossy(&dir.bytes("m")).to_lowercase();
    assert!(!model.contains("quix") && !model.contains("ebulon"));
    assert_eq!(dir.json("info m --json")["held_out"]["layers"]["lemma"]["accuracy"], 163.0 / 164.0);

    dir.write("dev.tsv", format!("token\tupos\tlemma\n{}", sentence(("Leute", "Mensch"), "sag")));
    let outcome = dir.ok("train a.tsv --dev dev.tsv --layers lemma --out m --json");
    assert_eq!(outcome.json()["held_out"]["layers"]["lemma"]["accuracy"], 0.75);
    assert!(!outcome.err.contains("warning"), "{}", outcome.err);
}

#[test]
fn alternatives_and_known_lemmas_are_words() {
    let dir = with_model("");
    let line =
        json!({"tokens": ["Leute", "Bänder", "Sternen"], "tags": {"lemma": ["Mensch", "Bänder", null]}});
    let outcome = dir.pipe(&line.to_string(), "tag m --keep-known --n-best 3");
    let tagged = outcome.json();
    assert_eq!((&tagged["tags"]["lemma"], outcome.err.as_str()), (&json!(["Mensch", "Bänder", "Stern"]), ""));
    let ranking = tagged["n_best"]["lemma"].as_array().unwrap();
    assert_eq!(ranking[0]["tags"], tagged["tags"]["lemma"]);
    assert!(
        ranking.len() > 1 && ranking[1]["tags"] != ranking[0]["tags"] && ranking[1]["tags"][0] == "Mensch"
    );
}

#[test]
fn no_command_shows_a_rule() {
    let dir = with_model("--coupling factorial");
    dir.write("wrong.tsv", dir.read("a.tsv") + &sentence(("Jahren", "Jahren"), "spiel"));
    let audited = dir.ok("audit wrong.tsv --layers lemma --to jsonl");
    let finding = audited.records().into_iter().find(|record| record["tokens"][3] == "gespielt").unwrap();
    assert_eq!(
        (&finding["tags"]["lemma"][1], &finding["suggested"]["lemma"][1]),
        (&json!("Jahren"), &json!("Jahr"))
    );

    dir.ok("report m wrong.tsv --out r.html");
    dir.write("s.tsv", format!("token\tupos\tlemma\n{}", sentence(("Sternen", "Stern"), "spiel")));
    let mut shown = audited.out + &dir.read("r.html");
    for line in [
        "info m",
        "info m --json",
        "eval m wrong.tsv --json",
        "train a.tsv --silver s.tsv --layers lemma --out n --json",
    ] {
        let outcome = dir.ok(line);
        shown += &(outcome.out + &outcome.err);
    }
    assert!(!shown.contains("rule 0"));
    assert_has(&shown, &["edit rules"]);
}

#[test]
fn further_training_adds_rules_and_keeps_the_old_ones() {
    let dir = with_model("");
    let nouns = [("Autos", "Auto"), ("Kinos", "Kino"), ("Sofas", "Sofa"), ("Leute", "Mensch")];
    let sentences = String::from_iter((0..20).map(|number| sentence(nouns[number % 4], VERBS[number % 5])));
    dir.write("b.tsv", format!("token\tupos\tlemma\n{sentences}")).ok("train b.tsv --init m --out n");
    for (word, lemma) in [("Fotos", "Foto"), ("Leute", "Mensch"), ("Bänder", "Band"), ("Quix", "Zebulon")] {
        assert_eq!(
            lemmas(&dir, "n", &format!("Die {word} waren gespielt")),
            json!(["der", lemma, "sein", "spielen"])
        );
    }
}

#[test]
fn lemmas_are_learnt_unasked_only_if_there_is_nothing_else_and_have_no_limit() {
    let dir = with_model("");
    assert_has(&dir.ok("train a.tsv --out m").err, &["--layers does not name it"]);
    let rows = String::from_iter((0..2500).map(|number| format!("w{number}s\tw{number}\n\n")));
    dir.write("b.tsv", format!("token\tlemma\n{rows}")).ok("train b.tsv --out m");
    assert_eq!(lemmas(&dir, "m", "w9999s"), json!(["w9999"]));
}
