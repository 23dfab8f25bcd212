//! Learning from unlabelled text: self-training and distillation.

use crate::{Workdir, assert_has, f1};

/// Writes the example's training sentences without labels: as `text.txt`, and as a column, `tokens.tsv`.
fn write_unlabelled(dir: &Workdir) {
    let whole = dir.read("train.tsv");
    let words = |sentence: &str| {
        Vec::from_iter(sentence.lines().map(|line| line.split('\t').next().unwrap().to_owned()))
    };
    let sentences: Vec<Vec<String>> = whole.split_once('\n').unwrap().1.split("\n\n").map(words).collect();
    dir.write("text.txt", String::from_iter(sentences.iter().map(|words| words.join(" ") + "\n")));
    dir.write("tokens.tsv", String::from_iter(sentences.iter().map(|words| words.join("\n") + "\n\n")));
}

#[test]
fn self_training_reads_text_in_any_form_and_none_of_its_labels() {
    let dir = Workdir::new();
    write_unlabelled(dir.encoder("bert"));
    for flags in ["", "--encoder bert --tune adapters --epochs 2"] {
        let train = |more: &str| {
            let trained = dir.json(&format!("train train.tsv --sample 20 {flags} {more} --out m --json"));
            assert_eq!(trained["held_out"]["sentences"], 20);
            (trained["training"]["unlabelled"]["sentences"].as_u64(), dir.ok("tag m test.tsv --to jsonl").out)
        };
        let alone = train("");
        let taught = train("--unlabelled train.tsv");
        assert!(alone.0.is_none() && taught.0 > Some(20) && alone.1 != taught.1);
        assert_eq!(train("--unlabelled tokens.tsv --columns token,pos,ner"), taught);
        assert_eq!(train("--unlabelled text.txt --from columns"), taught);
    }
    assert_has(&dir.ok("train train.tsv --unlabelled tokens.tsv --out m").err, &["adds nothing"]);
    dir.refuses("train train.tsv --unlabelled text.txt --out text.txt", &["overwritten"]);
}

#[test]
fn a_student_learns_from_its_teachers_answers_alone() {
    let dir = Workdir::with_model();
    write_unlabelled(&dir);
    let student = dir.ok("distil m text.txt --out student");
    assert_has(&student.out, &["Agreement with the teacher"]);
    let [teacher, learnt] = ["m", "student"].map(|model| dir.json(&format!("eval {model} test.tsv --json")));
    assert!(["pos", "ner"].iter().all(|layer| f1(&learnt, layer) > f1(&teacher, layer) - 0.05), "{learnt}");

    dir.ok("train train.tsv --sample 2 --out weak");
    let of_weak = |text: &str| {
        f1(&dir.json(&format!("distil weak {text} --dev test.tsv --out s --json"))["held_out"], "pos")
    };
    assert_eq!(of_weak("train.tsv"), of_weak("tokens.tsv"));
    assert!(of_weak("tokens.tsv --train train.tsv") > of_weak("tokens.tsv") + 0.05);
    dir.refuses("distil m text.txt --out m", &["overwritten"]);
    dir.write("empty.txt", "\n").refuses("distil m empty.txt --out s", &["empty.txt"]);
}

#[test]
fn a_student_may_have_another_encoder_and_keeps_the_teachers_inputs() {
    let dir = Workdir::new();
    dir.encoder("bert").ok("train train.tsv --encoder bert --inputs pos --out m");
    let student = dir.json("distil m test.tsv --encoder bilstm --hidden 4 --epochs 1 --out s --json");
    assert!(student["settings"]["encoder"] == "bilstm" && student["inputs"][0] == "pos", "{student}");
}
