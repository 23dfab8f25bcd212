//! Layers with hundreds of labels, whose unseen transitions share scores, and models of many layers.

use crate::{Workdir, f1};

/// Sentences of three names, each of a type that its word shows. `types` gives those of a sentence.
fn names(sentences: std::ops::Range<usize>, types: impl Fn(usize) -> [usize; 3]) -> String {
    let name = |kind: usize| format!("name{kind}\tB-T{kind}\tN{kind}\nson\tI-T{kind}\tS{kind}\nand\tO\tC\n");
    let body = sentences.map(|sentence| types(sentence).map(name).concat() + "\n");
    format!("token\tner\tword\n{}", String::from_iter(body))
}

#[test]
fn every_encoder_learns_seen_transitions_among_many_labels_and_goes_on_with_new_ones() {
    let dir = Workdir::new();
    dir.encoder("bert");
    dir.write("many.tsv", names(0..140, |index| [index % 70, (index * 3 + 1) % 70, (index / 2) % 70]));
    dir.write("other.tsv", names(0..20, |index| [index, 69 - index, index + 30]));
    dir.write("new.tsv", names(0..12, |index| [70 + index % 2, index, 71 - index % 2]));
    for flags in ["", "--coupling joint", "--encoder bert --epochs 14 --learning-rate 0.001 --blend 0.6"] {
        dir.ok(&format!("train many.tsv --dev other.tsv {flags} --out m"));
        dir.ok("train new.tsv --init m --epochs 6 --out more");
        for line in [
            "eval m other.tsv",
            "eval m other.tsv --decode viterbi",
            "eval more other.tsv",
            "eval more new.tsv",
        ] {
            let scores = dir.json(&format!("{line} --json"));
            assert!(f1(&scores, "ner") > 0.8 && f1(&scores, "word") > 0.8, "{flags}, {line}: {scores}");
        }
    }
}

#[test]
fn among_many_layers_a_stacked_stage_reads_the_one_that_explains_its_own() {
    // `echo` says whether `cue` has marked any earlier token, which no feature of a word shows. The rest is noise.
    let mut random = fastrand::Rng::with_seed(1);
    let mut corpus = |sentences: usize| {
        let mut text = "token\ta\tb\tc\td\tcue\techo\n".to_owned();
        for _ in 0..sentences {
            let cue = random.usize(..40);
            for token in 0..30 {
                let word = random.usize(..50);
                let noise = [2, 3, 5, 7].map(|modulus| format!("N{}", word % modulus)).join("\t");
                let (word, tag) =
                    if token == cue { ("perhaps".into(), "B-CUE") } else { (format!("w{word}"), "O") };
                text +=
                    &format!("{word}\t{noise}\t{tag}\t{}\n", if token >= cue { "AFTER" } else { "BEFORE" });
            }
            text += "\n";
        }
        text
    };
    let dir = Workdir::new();
    dir.write("layers.tsv", corpus(60)).ok("train layers.tsv --coupling stacked --epochs 3 --out m");
    let file = String::from_utf8_lossy(&dir.bytes("m")).replace('\\', "");
    let informants = file.split("\"heads\":[5],\"informants\":[").nth(1).unwrap().split(']').next().unwrap();
    assert!(informants.split(',').count() == 3 && informants.ends_with('4'), "{informants}");
    assert!(f1(&dir.write("held.tsv", corpus(20)).json("eval m held.tsv --json"), "echo") > 0.95);
}
