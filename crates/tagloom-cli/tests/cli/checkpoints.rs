//! Trainings that are killed, interrupted or diverge.

use std::process::{Child, Command};
use std::time::Duration;

use crate::bilstm::ALONE;
use crate::{Desk, assert_has};

/// Starts `line`, and returns once it has saved `checkpoint`.
fn start(desk: &Desk, line: &str, checkpoint: &str) -> Child {
    let mut child = desk.command(line).spawn().unwrap();
    while !desk.path(checkpoint).exists() {
        assert!(child.try_wait().unwrap().is_none(), "{line} ended without a checkpoint");
        std::thread::sleep(Duration::from_millis(1));
    }
    child
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    assert!(!child.wait().unwrap().success());
}

/// Sends Ctrl-C to `child`, and returns its exit code and its messages.
#[cfg(unix)]
fn interrupt(child: Child) -> (Option<i32>, String) {
    assert!(Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap().success());
    let output = child.wait_with_output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[cfg(unix)]
#[test]
fn an_interrupted_training_never_replaces_a_model() {
    let desk = Desk::with_model();
    desk.ok("pretrain test.tsv --hidden 4 --epochs 1 --out lm");
    let train = format!("train train.tsv {ALONE} --coupling joint --epochs 9999");
    for (line, out, checkpoint, beside) in [
        (&*train, "m", "fold0-head0", "m.interrupted"),
        (&*format!("{train} --seed 2"), "m", "fold0-head0", "m.interrupted-2"),
        ("pretrain train.tsv --hidden 16 --epochs 9999", "lm", "char-lm", "lm.interrupted"),
    ] {
        let earlier = desk.bytes(out);
        drop(std::fs::remove_dir_all(desk.path("m.checkpoint")));
        let (code, messages) = interrupt(start(
            &desk,
            &format!("{line} --out {out}"),
            &format!("{out}.checkpoint/{checkpoint}.tagloom-state"),
        ));
        assert_has(&messages, &["left as it was", &format!("so far is in {beside}\n")]);
        assert!(code == Some(130) && desk.bytes(out) == earlier && desk.path(beside).is_file());
    }
}

#[cfg(unix)]
#[test]
fn an_interrupt_before_any_epoch_writes_nothing() {
    let desk = Desk::new();
    // Reading the gazetteer is the first step of training, and a named pipe blocks it there until the test writes.
    assert!(Command::new("mkfifo").arg(desk.path("list")).status().unwrap().success());
    desk.encoder("bert").write(
        "long.tsv",
        "token\tscope\n".to_owned()
            + &(0..40).map(|n| format!("w{n}\tB-X\na\tI-X\nb\tI-X\nc\tI-X\n\n")).collect::<String>(),
    );
    for rest in [
        "train.tsv",
        "long.tsv",
        "train.tsv --encoder bilstm",
        "train.tsv --encoder bert",
        "train.tsv --encoder bert --tune full",
    ] {
        let child = desk.command(&format!("train {rest} --gazetteer list --out m")).spawn().unwrap();
        let mut list = std::fs::File::create(desk.path("list")).unwrap();
        assert!(Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap().success());
        std::thread::sleep(Duration::from_millis(500));
        std::io::Write::write_all(&mut list, b"Velm\tLOC\n").unwrap();
        drop(list);
        let output = child.wait_with_output().unwrap();
        assert_has(&String::from_utf8(output.stderr).unwrap(), &["nothing was written"]);
        assert!(output.status.code() == Some(130) && !desk.path("m").exists(), "{rest}");
    }
}

#[test]
fn a_killed_training_resumes_to_the_model_of_an_unbroken_one() {
    let desk = Desk::new();
    for (line, checkpoint) in [
        (format!("train train.tsv {ALONE} --coupling weighted --epochs 12"), "fold0-head0"),
        (
            format!(
                "train train.tsv {ALONE} --coupling single --dev test.tsv --training paper --patience 10"
            ),
            "fold0-head1",
        ),
        ("train train.tsv --encoder bilstm --hidden 16 --epochs 4".into(), "fold2-head0"),
        ("pretrain train.tsv --hidden 48 --epochs 20".into(), "char-lm"),
    ] {
        desk.ok(&format!("{line} --out unbroken --force"));
        drop(std::fs::remove_file(desk.path("m")));
        kill(start(
            &desk,
            &format!("{line} --threads 1 --out m"),
            &format!("m.checkpoint/{checkpoint}.tagloom-state"),
        ));
        desk.refuses(&format!("{line} --out m --resume --seed 2"), &["m.checkpoint", "other settings"]);
        assert_has(&desk.ok(&format!("{line} --out m --resume")).err, &["Resuming"]);
        assert!(desk.bytes("m") == desk.bytes("unbroken"), "{line}");
        assert!(!desk.path("m.checkpoint").exists());
    }
}

#[test]
fn a_checkpoint_of_other_labels_or_a_damaged_one_is_refused() {
    let desk = Desk::new();
    let line = format!("train train.tsv {ALONE} --coupling joint --epochs 999 --out m");
    let checkpoint = "m.checkpoint/fold0-head0.tagloom-state";
    let labels = desk.read("train.tsv");
    kill(start(&desk, &line, checkpoint));
    desk.write("train.tsv", labels.replacen("VERB", "NOUN", 1))
        .refuses(&format!("{line} --resume"), &["other data"]);
    desk.write("train.tsv", labels).write(checkpoint, &desk.bytes(checkpoint)[..5000]);
    desk.refuses(&format!("{line} --resume"), &[checkpoint, "truncated"]);
}

#[cfg(unix)]
#[test]
fn an_interrupted_training_keeps_a_model_and_resumes_too() {
    let desk = Desk::new();
    let line = format!("train train.tsv {ALONE} --coupling cascaded --epochs 25");
    desk.ok(&format!("{line} --out unbroken"));
    let child = start(&desk, &format!("{line} --out m"), "m.checkpoint/fold0-head0.tagloom-state");
    assert_has(&interrupt(child).1, &["Interrupted", "--resume"]);
    desk.ok("eval m test.tsv");
    desk.ok(&format!("{line} --out m --resume"));
    assert!(desk.bytes("m") == desk.bytes("unbroken"));
}

#[test]
fn a_training_that_diverges_fails_and_keeps_the_last_good_model() {
    let desk = Desk::with_model();
    let earlier = desk.bytes("m");
    let line = "train train.tsv --encoder bilstm --hidden 8 --coupling weighted --out m";
    desk.refuses(&format!("{line} --learning-rate 1e38"), &["finite in the first epoch", "--learning-rate"]);
    assert!(desk.bytes("m") == earlier);

    desk.refuses(
        &format!("{line} --training paper --batch 999 --epochs 50 --learning-rate 4000"),
        &["m.diverged: ", "last good"],
    );
    assert!(desk.bytes("m") == earlier);
    let training = &desk.json("info m.diverged --json")["training"];
    assert!(
        training["diverged"] == true && (1..50).contains(&training["epochs"].as_u64().unwrap()),
        "{training}"
    );
    desk.ok("eval m.diverged test.tsv");
}
