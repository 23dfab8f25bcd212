//! Encoders from a mock of the Hugging Face hub, and its cache.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use crate::{Workdir, assert_has, root};

const TRAIN: &str = "train train.tsv --sample 5 --epochs 1 --coupling multi-head --out m --encoder";

/// The state of the mock, which tests read and change.
struct Hub {
    /// The commit of every repository's `main`.
    main: String,
    /// The head of each request.
    requests: Vec<String>,
    truncates_weights: bool,
}

impl Hub {
    /// The status line with any headers, and the body, for a `GET` of `path`.
    fn respond(&self, path: &str) -> (String, Option<Vec<u8>>) {
        let read =
            |name: &str, file: &str| std::fs::read(root().join("tests/encoders").join(name).join(file)).ok();
        match Vec::from_iter(path.split('/'))[1..] {
            ["tiny", name, "resolve", _, "model.safetensors"] => {
                (format!("302 Found\r\nlocation: /lfs/{name}"), None)
            }
            ["tiny", name, "resolve", _, file] if read(name, file).is_some() => {
                (format!("200 OK\r\nx-repo-commit: {}", self.main), read(name, file))
            }
            ["lfs", name] => ("200 OK".into(), read(name, "model.safetensors")),
            _ => ("404 Not Found".into(), None),
        }
    }
}

/// Serves each of the tiny encoders as `tiny/NAME`, with its weights behind a redirect.
fn serve(dir: &mut Workdir) -> Arc<Mutex<Hub>> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    dir.hub = Some(format!("http://{}", listener.local_addr().unwrap()));
    let hub =
        Arc::new(Mutex::new(Hub { main: "a".repeat(40), requests: Vec::new(), truncates_weights: false }));
    let shared = hub.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let head =
                BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let head = Vec::from_iter(head).join("\n");
            let mut hub = shared.lock().unwrap();
            let (status, body) = hub.respond(head.split(' ').nth(1).unwrap());
            let body = body.filter(|_| !head.starts_with("HEAD")).unwrap_or_default();
            let sent =
                if hub.truncates_weights && head.contains("/lfs/") { body.len() / 2 } else { body.len() };
            let _ = write!(
                stream,
                "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
                body.len()
            );
            let _ = stream.write_all(&body[..sent]);
            hub.requests.push(head);
        }
    });
    hub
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
    dir.refuses(&format!("{TRAIN} small"), &["all-MiniLM-L6-v2", "offline"]);
}

#[test]
fn a_missing_repository_or_a_broken_download_gets_a_message_and_leaves_no_file() {
    let mut dir = Workdir::new();
    let hub = serve(&mut dir);
    dir.refuses(&format!("{TRAIN} tiny/nothing"), &["no encoder tiny/nothing", "HF_TOKEN"]);
    hub.lock().unwrap().truncates_weights = true;
    dir.refuses(&format!("{TRAIN} tiny/bert"), &["cannot be downloaded", "check the network"]);
    hub.lock().unwrap().truncates_weights = false;
    dir.write("hf/token", "secret\n");
    assert!(!dir.ok(&format!("{TRAIN} tiny/bert")).err.contains("secret"));
    assert!(hub.lock().unwrap().requests.iter().any(|head| head.contains("Bearer secret")));
}
