//! Model files.

use serde_json::Value;

use crate::{Workdir, root};

/// JSON may grow, but loses and changes nothing.
#[track_caller]
fn assert_keeps(now: &Value, released: &Value) {
    match released {
        Value::Object(members) => members.iter().for_each(|(name, value)| assert_keeps(&now[name], value)),
        _ => assert_eq!(now, released),
    }
}

/// `tests/models/README.md` says how each fixture was made.
#[test]
fn a_model_of_every_released_format_keeps_its_answers() {
    let dir = Workdir::new();
    let mut count = 0;
    for file in std::fs::read_dir(root().join("tests/models")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        let Some(stem) = name.strip_suffix(".model") else { continue };
        dir.copy(&format!("tests/models/{name}")).copy(&format!("tests/models/{stem}.jsonl"));
        let input =
            Some(format!("{stem}.input")).filter(|name| root().join("tests/models").join(name).exists());
        let input = input.unwrap_or("input.jsonl".into());
        dir.copy(&format!("tests/models/{input}"));
        let [wanted, found] =
            [dir.read(&format!("{stem}.jsonl")), dir.ok(&format!("tag {name} {input}")).out];
        // The last decimal of a confidence may differ between processors.
        let parts = |text: &str| text.split([',', ':', '[', ']', '}']).map(String::from).collect::<Vec<_>>();
        assert_eq!(parts(&wanted).len(), parts(&found).len(), "{name}");
        for (wanted, found) in parts(&wanted).into_iter().zip(parts(&found)) {
            let is_near = matches!((wanted.parse::<f64>(), found.parse::<f64>()), (Ok(a), Ok(b)) if (a - b).abs() < 3e-4);
            assert!(wanted == found || is_near, "{name}: {found} stands for {wanted}");
        }
        if let Ok(info) = std::fs::read_to_string(root().join(format!("tests/models/{stem}.info"))) {
            assert_keeps(&dir.json(&format!("info {name} --json")), &serde_json::from_str(&info).unwrap());
        }
        count += 1;
    }
    assert!(count >= 15);
}

#[test]
fn a_truncated_damaged_foreign_or_later_file_gets_a_clear_error() {
    let dir = Workdir::with_model();
    let model = std::fs::read(dir.path("m")).unwrap();
    let mut flipped = model.clone();
    flipped[model.len() / 2] ^= 1;
    let (mut later, key) = (model.clone(), br#"format_version\":"#);
    let version = model.windows(key.len()).position(|bytes| bytes == key).unwrap() + key.len();
    later[version] = b'9';
    let mut unreleased = model.clone();
    unreleased[version] = b'4';
    for (bytes, cause) in [
        (&model[..model.len() - 1], "truncated"),
        (&model[..20], "truncated"),
        (&flipped, "checksum"),
        (&later, "later tagloom"),
        (&unreleased, "no release of tagloom wrote"),
        (b"", "not a tagloom model"),
        (b"token\tpos\nOda\tPROPN\n", "not a tagloom model"),
        (b"\x02\0\0\0\0\0\0\0{}", "not a tagloom model"),
    ] {
        dir.write("bad", bytes).refuses("info bad", &["bad: ", cause]);
    }
}

#[test]
fn a_language_model_of_the_first_format_can_still_be_trained_with() {
    let dir = Workdir::new();
    let line =
        "train train.tsv --sample 3 --encoder bilstm --char-lm v1.lm --epochs 1 --coupling single --out m";
    assert_eq!(
        dir.copy("tests/models/v1.lm").json(&format!("{line} --json"))["networks"]["char_lm"]["hidden"],
        4
    );
}
