//! Scripts without spaces, and scoring from raw text.

use serde_json::{Value, json};

use crate::{Workdir, assert_has, f1};

/// Sentences of words with their tags. Every town has two characters, and every product is in katakana.
fn sentences() -> Vec<[(&'static str, &'static str); 7]> {
    let people = ["田中", "先生", "彼", "学生", "私"];
    let towns = ["東京", "大阪", "京都", "奈良", "横浜", "神戸", "長崎"];
    let goods = ["コーヒー", "パン", "カメラ", "ノート", "ビール", "テレビ", "バター", "ギター"];
    let sentence = |number: usize| {
        let [person, town, good] = [&people[..], &towns, &goods].map(|words| words[number % words.len()]);
        [(person, "N"), ("は", "P"), (town, "T"), ("で", "P"), (good, "N"), ("を", "P"), ("買う", "V")]
    };
    (0..40).map(sentence).collect()
}

fn columns() -> String {
    let rows =
        |sentence: [(&str, &str); 7]| sentence.map(|(word, tag)| format!("{word}\t{tag}\n")).concat() + "\n";
    "token\tupos\n".to_owned() + &sentences().into_iter().map(rows).collect::<String>()
}

fn tokens(dir: &Workdir, model: &str, text: &str) -> String {
    let tagged = dir.pipe(&format!("{text}\n"), &format!("tag {model}")).json();
    Vec::from_iter(tagged["tokens"].as_array().unwrap().iter().filter_map(Value::as_str)).join(" ")
}

const NEW_TEXT: &str = "山本は札幌でスープを買う";
const NEW_WORDS: &str = "山本 は 札幌 で スープ を 買う";

#[test]
fn words_that_training_never_saw_are_found_whatever_its_format() {
    let (mut conllu, mut jsonl) = (String::new(), String::new());
    for sentence in sentences() {
        let (words, tags) = (sentence.map(|(word, _)| word), sentence.map(|(_, tag)| tag));
        conllu += &format!("# text = {}\n", words.concat());
        for (id, (word, tag)) in (1..).zip(sentence) {
            conllu += &format!("{id}\t{word}\t_\t{tag}\t_\t_\t_\t_\t_\tSpaceAfter=No\n");
        }
        conllu += "\n";
        jsonl += &format!("{}\n", json!({"text": words.join(" "), "tokens": words, "tags": {"upos": tags}}));
    }
    let dir = Workdir::new();
    for (file, content) in [("a.tsv", columns()), ("a.conllu", conllu), ("a.jsonl", jsonl)] {
        let outcome = dir.write(file, content).ok(&format!("train {file} --out m --json"));
        assert!(!outcome.err.contains("warning"), "{}", outcome.err);
        assert_eq!(outcome.json()["word_boundaries"], true);
        assert_eq!(tokens(&dir, "m", NEW_TEXT), NEW_WORDS, "{file}");
    }
    assert_eq!(
        tokens(&dir, "m", "私は\u{200B}奈良でｽｰﾌﾟを買う Dr. Brisk's"),
        "私 は 奈良 で ｽｰﾌﾟ を 買う Dr. Brisk 's"
    );

    dir.write("more.tsv", "token\tupos\n猫\tN\nは\tP\n寝る\tV\n").ok("train more.tsv --init m --out more");
    assert_eq!(tokens(&dir, "more", NEW_TEXT), NEW_WORDS);
}

#[test]
fn a_corpus_that_is_tokenised_by_character_is_cut_by_character() {
    let rows = |(word, tag): (&str, &str)| {
        String::from_iter(word.chars().map(|letter| format!("{letter}\t{tag}\n")))
    };
    let by_character =
        String::from_iter(sentences().into_iter().map(|sentence| sentence.map(rows).concat() + "\n"));
    let dir = Workdir::new();
    dir.write("a.tsv", format!("token\tupos\n{by_character}")).ok("train a.tsv --out m");
    assert_eq!(tokens(&dir, "m", "東京でパン"), "東 京 で パ ン");
}

#[test]
fn silver_labels_on_characters_are_learnt_on_words() {
    let dir = Workdir::new();
    let text =
        String::from_iter(["札幌", "仙台", "金沢", "福岡"].map(|town| format!("彼は{town}でパンを買う\n")));
    dir.write("a.tsv", columns())
        .write("raw.txt", text)
        .write("r.tsv", "札幌\tLOC\n仙台\tLOC\n金沢\tLOC\n福岡\tLOC\n");
    dir.ok("prelabel raw.txt --rules r.tsv --out s.jsonl");
    assert_eq!(dir.json("train a.tsv --silver s.jsonl --out m --json")["silver"]["tokens"], 4 * 7);
    assert_eq!(dir.pipe("私は仙台でパンを買う\n", "tag m").json()["spans"]["ner"][0]["text"], "仙台");
}

#[test]
fn raw_scores_count_the_tokens_that_were_cut_wrongly() {
    let dir = Workdir::new();
    dir.write("a.tsv", columns()).ok("train a.tsv --out m");
    // The model cuts the gold's last two tokens in five. Those under an unknown tag are neither right nor wrong.
    dir.write("gold.tsv", "token\tupos\n彼\tN\nは\tP\n奈良で\t_\nパンを買う\tV\n");
    let scores = dir.json("eval m gold.tsv --raw --json");
    let counts =
        |scores: &Value| ["support", "predicted", "correct"].map(|count| scores[count].as_u64().unwrap());
    assert_eq!((counts(&scores["tokens"]), counts(&scores["layers"]["upos"])), ([4, 7, 2], [3, 5, 2]));
    assert_has(&dir.ok("eval m gold.tsv --raw").out, &["(tokens)", "36.36"]);
    assert!(dir.json("eval m gold.tsv --json").get("tokens").is_none());
}

#[test]
fn raw_scores_of_an_ordinary_corpus_are_its_usual_ones() {
    let dir = Workdir::with_model();
    let [usual, raw] = ["", "--raw"].map(|flag| dir.json(&format!("eval m test.tsv --json {flag}")));
    assert_eq!((f1(&raw, "ner"), &raw["tokens"]["f1"]), (f1(&usual, "ner"), &json!(1.0)));
    dir.ok("train train.tsv --inputs pos --sample 5 --out m");
    dir.refuses("eval m test.tsv --raw", &["pos", "raw text"]);
}

#[test]
fn training_warns_of_tokens_that_it_could_not_cut() {
    let dir = Workdir::new();
    assert!(!dir.ok("train train.tsv --sample 9 --out m").err.contains("of the tokens"));
    assert!(
        !dir.write("a.tsv", columns()).ok("train a.tsv --sample 1 --out m").err.contains("of the tokens")
    );
    dir.write("a.tsv", dir.sentences(0..9) + &"to\tADP\tO\nPort Ember\tPROPN\tB-LOC\n\n".repeat(5));
    assert_has(&dir.ok("train a.tsv --out m").err, &["have spaces in them", "Port Ember", "eval --raw"]);
}
