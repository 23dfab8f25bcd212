//! The kinds of file that an encoder comes in, and those that are refused.

use crate::Workdir;

fn train(encoder: &str) -> String {
    format!("train train.tsv --encoder {encoder} --sample 9 --coupling single --out m")
}

#[test]
fn a_vocabulary_file_stands_for_a_tokenizer() {
    let dir = Workdir::new();
    dir.encoder("distilbert").ok(&train("distilbert"));
    let tagged = dir.ok("tag m test.tsv --to jsonl").out;
    let file = "distilbert/tokenizer.json";
    let tokenizer: serde_json::Value = serde_json::from_str(&dir.read(file)).unwrap();
    let mut subwords = Vec::from_iter(tokenizer["model"]["vocab"].as_object().unwrap());
    subwords.sort_by_key(|(_, number)| number.as_u64());
    std::fs::remove_file(dir.path(file)).unwrap();
    dir.refuses(&train("distilbert"), &["no tokenizer.json, vocab.txt", "save_pretrained"]);
    dir.write(
        "distilbert/vocab.txt",
        String::from_iter(subwords.iter().map(|(subword, _)| format!("{subword}\r\n"))),
    );
    dir.ok(&train("distilbert"));
    assert_eq!(dir.ok("tag m test.tsv --to jsonl").out, tagged);
}

#[test]
fn a_tokenizer_that_cannot_be_reproduced_is_refused() {
    let dir = Workdir::new();
    dir.encoder("electra").encoder("bert").encoder("camembert");
    let japanese = r#"{"tokenizer_class": "BertJapaneseTokenizer", "word_tokenizer_type": "mecab"}"#;
    for (encoder, options, cause) in [
        ("electra", japanese, "`BertJapaneseTokenizer`, which its vocab.txt does not describe"),
        ("bert", japanese, "BertJapaneseTokenizer"),
        ("electra", r#"{"tokenizer_class": "PhobertTokenizer"}"#, "PhobertTokenizer"),
        ("electra", r#"{"do_basic_tokenize": false}"#, "do_basic_tokenize"),
        (
            "bert",
            r#"{"auto_map": {"AutoTokenizer": ["own.Tokenizer", null]}}"#,
            "code in the encoder's repository",
        ),
        ("camembert", r#"{"tokenizer_class": "AlbertTokenizer"}"#, "AlbertTokenizer"),
    ] {
        dir.write(&format!("{encoder}/tokenizer_config.json"), options)
            .refuses(&train(encoder), &["cannot be reproduced", cause]);
    }
    // Some name their class only in the model's own configuration.
    dir.write("electra/tokenizer_config.json", "{}");
    dir.write(
        "electra/config.json",
        dir.read("electra/config.json").replacen('{', r#"{"tokenizer_class": "BertJapaneseTokenizer","#, 1),
    );
    dir.refuses(&train("electra"), &["BertJapaneseTokenizer"]);
}

#[test]
fn weights_that_name_code_are_refused() {
    let dir = Workdir::new();
    for encoder in ["electra", "deberta-v2"] {
        let file = format!("{encoder}/pytorch_model.bin");
        let mut weights = dir.encoder(encoder).bytes(&file);
        let (known, code) = (b"ccollections\nOrderedDict\n", b"cwebbrowser\nopen_new_tab\n");
        let start = weights.windows(known.len()).position(|window| window == known).unwrap();
        weights[start..start + code.len()].copy_from_slice(code);
        for bytes in [&weights[..], &[&code[..], b")R."].concat()] {
            dir.write(&file, bytes)
                .refuses(&train(encoder), &["`webbrowser.open_new_tab`", "nothing was run"]);
        }
    }
}

#[test]
fn damaged_weights_and_shards_get_a_message() {
    let dir = Workdir::new();
    for encoder in ["electra", "deberta-v2"] {
        let file = format!("{encoder}/pytorch_model.bin");
        let weights = dir.encoder(encoder).bytes(&file);
        dir.write(&file, &weights[..weights.len() - 9]).refuses(&train(encoder), &[&file, "cannot be used"]);
        dir.write(&file, "version https://git-lfs").refuses(&train(encoder), &["git-lfs"]);
    }
    let index = "mpnet/model.safetensors.index.json";
    let shards = dir.encoder("mpnet").read(index);
    dir.write(index, shards.replace("model-00002", "../model-00002"))
        .refuses(&train("mpnet"), &["in its own folder"]);
    dir.write(index, shards.replace("model-00002", "model-00003"))
        .refuses(&train("mpnet"), &["no model-00003"]);
}
