//! What a model holds of its training text.

use serde_json::json;

use crate::{Workdir, assert_has};

#[test]
fn no_rare_word_can_be_read_in_a_model_or_its_report() {
    let dir = Workdir::new();
    let secret = "Quixley\tPROPN\tB-PER\nhas\tVERB\tO\n078-05-1120\tNUM\tB-ID\n.\tPUNCT\tO\n\n";
    let japanese = "灰鷺丸\tPROPN\tB-SHIP\nは\tADP\tO\n出た\tVERB\tO\n\n";
    // Copies of a sentence do not make its words common.
    dir.write("a.tsv", dir.sentences(0..110) + &secret.repeat(6) + japanese)
        .write("list.tsv", "Zebulon Thrapp\tPER\n");
    for flags in ["", "--encoder bilstm --hidden 4 --epochs 1 --coupling single"] {
        dir.ok(&format!("train a.tsv --gazetteer list.tsv {flags} --out m"));
        dir.ok("report m --out r.html");
        for file in ["m", "r.html"] {
            let content = String::from_utf8_lossy(&dir.bytes(file)).to_lowercase();
            for rare in ["078-", "05-1120", "“1120", "quixl", "灰鷺", "thrapp"] {
                assert!(!content.contains(rare), "{file} has {rare}");
            }
            assert_has(&content, &["suffix “ed”"]);
        }
        let tokens = &dir.pipe("灰鷺丸は出た 078-05-1120\n", "tag m").json()["tokens"];
        assert_eq!(*tokens, json!(["灰鷺丸", "は", "出た", "078-05-1120"]));
    }
}
