//! What `--out` may replace.

use std::fs;

use crate::{Desk, assert_has, root};

impl Desk {
    /// Checks that `line` is refused for this `reason`, and leaves `file` as it is.
    #[track_caller]
    fn spares(&self, file: &str, line: &str, reason: &str) {
        let before = self.bytes(file);
        self.refuses(line, &[reason, "--force"]);
        assert!(self.bytes(file) == before, "{line}");
    }

    fn folder(&self, name: &str) -> &Self {
        fs::create_dir(self.path(name)).unwrap();
        self
    }

    fn listing(&self, folder: &str) -> Vec<String> {
        let mut names = Vec::from_iter(
            fs::read_dir(self.path(folder))
                .unwrap()
                .map(|entry| entry.unwrap().file_name().into_string().unwrap()),
        );
        names.sort();
        names
    }
}

#[test]
fn no_command_replaces_what_it_reads() {
    let desk = Desk::with_model();
    desk.folder("corp").write("corp/train.tsv", desk.read("train.tsv"));
    for line in [
        "train corp/",
        "pretrain corp/",
        "distil m corp/",
        "suggest m corp/ -n 2",
        "report m corp/",
        "tag m corp/",
        "convert corp/train.tsv",
    ] {
        desk.spares("corp/train.tsv", &format!("{line} --out ./corp/../corp/train.tsv"), "is an input");
    }
    fs::hard_link(desk.path("test.tsv"), desk.path("twin.tsv")).unwrap();
    desk.spares("test.tsv", "tag m test.tsv --out twin.tsv", "is an input");

    desk.ok("tag m test.tsv --out tagged.tsv");
    let mut redirected = desk.command("tag m --out tagged.tsv");
    let outcome = redirected.stdin(fs::File::open(desk.path("tagged.tsv")).unwrap()).output().unwrap();
    assert_has(&String::from_utf8(outcome.stderr).unwrap(), &["is an input"]);

    desk.folder("docs")
        .write("docs/a.txt", "Oda left Velm")
        .write("docs/a.ann", "T1\tPER 0 3\tOda\nT2\tLOC 9 13\tVelm\nR1\tFrom Arg1:T1 Arg2:T2\n");
    for line in ["convert docs --to brat --out docs", "convert docs/a.txt --out docs/a.ann"] {
        desk.spares("docs/a.ann", line, "is an input");
    }
    desk.ok("tag m test.tsv --out test.tsv --force");
}

#[test]
fn no_command_replaces_a_store_or_a_file_of_another_kind() {
    let desk = Desk::with_model();
    desk.folder("st")
        .write("st/annotations.sqlite", fs::read(root().join("tests/stores/v1/annotations.sqlite")).unwrap());
    desk.spares(
        "st/annotations.sqlite",
        "convert st --project default --to jsonl --out st/annotations.sqlite",
        "store",
    );
    for line in [
        "train train.tsv",
        "pretrain train.tsv",
        "report m",
        "tag m train.tsv",
        "suggest m train.tsv -n 2",
        "convert train.tsv",
    ] {
        desk.spares("test.tsv", &format!("{line} --out test.tsv"), "this file is not");
    }
    for line in ["pretrain train.tsv", "convert train.tsv"] {
        desk.spares("m", &format!("{line} --out m"), "this file is not");
    }
    desk.write("plan.toml", "[corpora.a]\ntrain = 'train.tsv'")
        .folder("data")
        .write("data/results.csv", "mine");
    desk.spares("data/results.csv", "experiment plan.toml --out data", "not an experiment's");
    desk.refuses("convert train.tsv --out x.XLSX", &["`.xlsx`", ".csv"]);
    desk.ok("report m --out test.tsv --force");
}

#[test]
fn earlier_output_is_replaced_until_someone_has_worked_on_it() {
    let desk = Desk::with_model();
    desk.write("empty", "").ok("tag m test.tsv --out empty");
    for line in [
        "tag m test.tsv --out a.tsv",
        "tag m test.tsv --out a.jsonl",
        "suggest m test.tsv -n 2 --out next.csv",
        "convert test.tsv --out gold.conllu",
        "report m --out r.html",
        "train train.tsv --layers ner --coupling single --out m",
    ] {
        desk.ok(line);
        desk.ok(line);
    }
    desk.spares("gold.conllu", "tag m train.tsv --out gold.conllu", "not predictions");
    desk.write("next.csv", desk.read("next.csv").replace("B-", "I-"));
    desk.spares("next.csv", "suggest m test.tsv -n 2 --out next.csv", "not predictions");
}

#[test]
fn predictions_without_a_stamp_are_spared_since_someone_may_have_corrected_them() {
    let desk = Desk::with_model();
    desk.write("piped.jsonl", desk.ok("tag m train.tsv --to jsonl").out.replace("PER", "SHIP"));
    desk.spares("piped.jsonl", "tag m test.tsv --out piped.jsonl", "not predictions");
    desk.spares("piped.jsonl", "convert test.tsv --out piped.jsonl", "not a corpus");
    desk.ok("tag m test.tsv --out piped.jsonl --force");
    desk.ok("tag m test.tsv --out piped.jsonl");

    // Many editors save a new file and rename it, which drops the stamp.
    desk.write("saved", desk.read("piped.jsonl").replace("PER", "SHIP"));
    fs::rename(desk.path("saved"), desk.path("piped.jsonl")).unwrap();
    desk.spares("piped.jsonl", "tag m test.tsv --out piped.jsonl", "not predictions");
}

#[test]
fn a_second_brat_export_replaces_the_first_whole_and_no_other_documents() {
    let desk = Desk::new();
    desk.write("two.tsv", desk.sentences(0..2));
    for line in [
        "convert train.tsv --to brat --out b",
        "convert two.tsv --to brat --out b",
        "convert two.tsv --to brat --out fresh",
    ] {
        desk.ok(line);
    }
    assert_eq!(desk.listing("b"), desk.listing("fresh"));
    desk.write("b/mine.txt", "Oda").write("b/mine.ann", "T1\tPER 0 3\tOda\n");
    desk.spares("b/mine.ann", "convert two.tsv --to brat --out b", "mine.ann");
}

#[cfg(unix)]
#[test]
fn a_descriptor_is_written_to_and_a_dangling_link_is_followed() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let desk = Desk::new();
    for device in ["/dev/stdout", "/dev/fd/1"] {
        let log = fs::File::options().append(true).open(desk.write("log", "before\n").path("log")).unwrap();
        assert!(
            desk.command(&format!("convert test.tsv --out {device}")).stdout(log).status().unwrap().success()
        );
        assert_eq!(desk.read("log"), format!("before\n{}", desk.ok("convert test.tsv").out));
    }

    symlink("later.jsonl", desk.path("link.jsonl")).unwrap();
    desk.ok("convert test.tsv --out link.jsonl");
    let mode = |name: &str| fs::metadata(desk.path(name)).unwrap().permissions().mode();
    assert!(desk.path("link.jsonl").is_symlink() && mode("later.jsonl") == mode("log"));
}
