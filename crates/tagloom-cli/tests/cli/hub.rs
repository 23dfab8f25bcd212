//! Encoders from a mock of the Hugging Face hub, and its cache.

use crate::hub_mock::{Fault, serve};
use crate::{Workdir, assert_has};

const TRAIN: &str = "train train.tsv --sample 5 --epochs 1 --coupling multi-head --out m --encoder";

/// Where the cache has `file` of the tiny encoder `name`, in its `part`.
fn cached(name: &str, part: &str, file: &str) -> String {
    format!("hf/hub/models--tiny--{name}/{part}/{}/{file}", "a".repeat(40))
}

#[test]
fn an_encoder_is_downloaded_once_and_a_model_keeps_to_its_revision() {
    let mut dir = Workdir::new();
    let hub = serve(&mut dir);
    let first = "a".repeat(40);
    let encoder = &dir.json(&format!("{TRAIN} tiny/bert --json"))["networks"]["encoders"][0];
    assert!(encoder["revision"] == first && encoder["bundled"] == false, "{encoder}");
    assert_eq!(dir.read("hf/hub/models--tiny--bert/refs/main"), first);
    assert!(dir.path(&format!("hf/hub/models--tiny--bert/snapshots/{first}/model.safetensors")).is_file());

    let requests = hub.lock().unwrap().requests.len();
    let tagged = dir.ok("tag m test.tsv").out;
    assert_eq!(hub.lock().unwrap().requests.len(), requests);

    hub.lock().unwrap().main = "b".repeat(40);
    std::fs::remove_dir_all(dir.path("hf")).unwrap();
    assert_eq!(dir.ok("tag m test.tsv").out, tagged);
    assert!(
        hub.lock().unwrap().requests[requests..]
            .iter()
            .all(|head| head.contains(&first) || head.contains("/lfs/"))
    );
}

#[test]
fn offline_it_takes_the_cache_or_a_bundle_and_otherwise_says_what_to_do() {
    let mut dir = Workdir::new();
    serve(&mut dir);
    dir.ok(&format!("{TRAIN} tiny/roberta --bundle"));
    std::fs::rename(dir.path("m"), dir.path("bundled")).unwrap();
    dir.hub = None;
    dir.ok(&format!("{TRAIN} tiny/roberta"));
    dir.ok("train test.tsv --init m --epochs 1 --bundle --out bundled-later");
    let tagged = dir.ok("tag m test.tsv").out;

    std::fs::remove_dir_all(dir.path("hf")).unwrap();
    assert_eq!(dir.ok("tag bundled test.tsv").out, tagged);
    dir.ok("tag bundled-later test.tsv");
    assert_has(&dir.ok("info m").out, &["2 layers of tiny/roberta at aaaa"]);
    dir.refuses("tag m test.tsv", &["tiny/roberta is not in the cache", "--bundle"]);
    dir.refuses(&format!("{TRAIN} small"), &["e5-small-v2", "offline"]);
}

#[test]
fn a_missing_repository_gets_a_message_and_the_token_is_sent_but_not_shown() {
    let mut dir = Workdir::new();
    let hub = serve(&mut dir);
    dir.refuses(&format!("{TRAIN} tiny/nothing"), &["no encoder tiny/nothing", "HF_TOKEN"]);
    std::fs::create_dir(dir.path("hf")).unwrap();
    dir.write("hf/token", "secret\n");
    assert!(!dir.ok(&format!("{TRAIN} tiny/bert")).err.contains("secret"));
    assert!(hub.lock().unwrap().requests.iter().any(|head| head.contains("Bearer secret")));
}

#[test]
fn a_fault_that_passes_leaves_the_same_model() {
    let mut dir = Workdir::new();
    let hub = serve(&mut dir);
    dir.ok(&format!("{TRAIN} tiny/bert"));
    let wanted = dir.bytes("m");
    for (fault, requests) in [
        (Fault::Status("429 Too Many Requests\r\nretry-after: 1"), &["HEAD /tiny", "GET /lfs"][..]),
        (Fault::Status("503 Service Unavailable"), &["HEAD /tiny", "GET /tiny"]),
        (Fault::Status("404 Not Found"), &["tokenizer.json", "GET /lfs"]),
        (Fault::ProxyPage, &["HEAD /tiny", "GET /tiny", "GET /lfs"]),
        (Fault::HangUp, &["HEAD /tiny", "GET /lfs"]),
        (Fault::Short, &["GET /tiny", "GET /lfs"]),
        (Fault::ShortWithoutLength, &["GET /lfs"]),
        (Fault::Broken, &["GET /tiny", "GET /lfs"]),
    ] {
        for request in requests {
            std::fs::remove_dir_all(dir.path("hf")).unwrap();
            hub.lock().unwrap().fault = Some((request, fault, 1));
            dir.ok(&format!("{TRAIN} tiny/bert"));
            assert!(
                dir.bytes("m") == wanted && hub.lock().unwrap().fault.is_none(),
                "{fault:?} at {request}"
            );
        }
    }
}

#[test]
fn a_fault_that_lasts_gets_a_message_and_leaves_nothing_wrong_in_the_cache() {
    for (fault, request, cause) in [
        (Fault::ProxyPage, "GET /lfs", "proxy's page"),
        (Fault::Short, "GET /lfs", "were sent"),
        (Fault::Status("429 Too Many Requests\r\nretry-after: 3600"), "model.safetensors", "429"),
        (Fault::Status("404 Not Found"), "model.safetensors", "no model.safetensors"),
    ] {
        let mut dir = Workdir::new();
        let hub = serve(&mut dir);
        hub.lock().unwrap().fault = Some((request, fault, usize::MAX));
        dir.refuses(&format!("{TRAIN} tiny/bert"), &[cause]);
        assert!(
            ["snapshots", ".no_exist"]
                .iter()
                .all(|part| !dir.path(&cached("bert", part, "model.safetensors")).exists())
        );
        hub.lock().unwrap().fault = None;
        dir.ok(&format!("{TRAIN} tiny/bert"));
    }
}

#[test]
fn a_broken_download_goes_on_where_it_stopped_even_in_the_next_run() {
    let mut dir = Workdir::new();
    let hub = serve(&mut dir);
    let weights = dir.encoder("bert").bytes("bert/model.safetensors");
    let partial =
        format!("hf/hub/models--tiny--bert/.tagloom/{}-model.safetensors.incomplete", "a".repeat(40));
    for ignores_ranges in [false, true] {
        let _ = std::fs::remove_dir_all(dir.path("hf"));
        std::fs::create_dir_all(dir.path(&partial).parent().unwrap()).unwrap();
        dir.write(&partial, &weights[..1000]);
        {
            let mut hub = hub.lock().unwrap();
            hub.ignores_ranges = ignores_ranges;
            hub.fault = Some(("GET /lfs", Fault::Broken, if ignores_ranges { 1 } else { 8 }));
        }
        dir.ok(&format!("{TRAIN} tiny/bert"));
        assert!(
            dir.bytes(&cached("bert", "snapshots", "model.safetensors")) == weights
                && !dir.path(&partial).exists()
        );
    }
    let requests = hub.lock().unwrap().requests.join("\n");
    assert_has(&requests, &["bytes=1000-", &format!("bytes={}-", 1000 + (weights.len() - 1000) / 2)]);
}

#[test]
fn a_cache_that_holds_a_proxys_page_or_a_false_absence_is_mended() {
    let mut dir = Workdir::new();
    serve(&mut dir);
    dir.ok(&format!("{TRAIN} tiny/bert"));
    let tagged = dir.ok("tag m test.tsv").out;
    for file in ["config.json", "tokenizer.json", "model.safetensors"] {
        dir.write(&cached("bert", "snapshots", file), "<html>Please log in</html>");
        assert_eq!(dir.ok("tag m test.tsv").out, tagged);
        std::fs::remove_file(dir.path(&cached("bert", "snapshots", file))).unwrap();
        dir.write(&cached("bert", ".no_exist", file), "").ok(&format!("{TRAIN} tiny/bert"));
        assert!(!dir.path(&cached("bert", ".no_exist", file)).exists());
    }
}

#[test]
fn older_files_and_shards_come_from_a_mirror_whose_404_says_nothing_and_then_serve_offline() {
    for name in ["electra", "camembert", "mpnet", "roberta-merges"] {
        let mut dir = Workdir::new();
        serve(&mut dir).lock().unwrap().is_mirror = true;
        dir.ok(&format!("{TRAIN} tiny/{name}"));
        assert!(!dir.path(&format!("hf/hub/models--tiny--{name}/.no_exist")).exists());
        let tagged = dir.ok("tag m test.tsv").out;
        dir.hub = None;
        assert_eq!(dir.ok("tag m test.tsv").out, tagged);
    }
}
