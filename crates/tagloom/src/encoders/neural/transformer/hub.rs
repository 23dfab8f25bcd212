//! Fetches files from the Hugging Face hub, into the cache that its own clients use.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, fs};

use tagloom_corpus::{AtomicFile, Place, printable};
use ureq::config::RedirectAuthHeaders;
use ureq::http::{Response, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, RequestBuilder};

use crate::settings::is_plain;
use crate::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: u32 = 5;
const WITHOUT_NETWORK: &str = "without a network, give --encoder a folder with the encoder's files, or use a model \
                               that was trained with --bundle";

/// How far a download has come, in bytes.
#[derive(Debug, Clone, Copy)]
pub struct Download<'a> {
    /// The file and its repository.
    pub name: &'a str,
    /// What has arrived.
    pub done: u64,
    /// The whole, if the hub says.
    pub size: Option<u64>,
    /// Whether it has ended, well or badly.
    pub is_over: bool,
}

static WATCHER: OnceLock<fn(Download)> = OnceLock::new();

/// Has every download of this process tell `watcher` of its progress.
pub fn watch_downloads(watcher: fn(Download)) {
    WATCHER.get_or_init(|| watcher);
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn folder_in(name: &str) -> Option<PathBuf> {
    let folder = PathBuf::from(env::var_os(name).filter(|value| !value.is_empty())?);
    Some(
        folder
            .strip_prefix("~")
            .ok()
            .zip(env::home_dir())
            .map_or(folder.clone(), |(rest, home)| home.join(rest)),
    )
}

fn home() -> PathBuf {
    let caches =
        || folder_in("XDG_CACHE_HOME").unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache"));
    folder_in("HF_HOME").unwrap_or_else(|| caches().join("huggingface"))
}

fn is_offline() -> bool {
    let value = variable("HF_HUB_OFFLINE").or_else(|| variable("TRANSFORMERS_OFFLINE"));
    value.is_some_and(|value| ["1", "on", "yes", "true"].iter().any(|yes| yes.eq_ignore_ascii_case(&value)))
}

pub(super) fn is_commit(revision: &str) -> bool {
    revision.len() == 40 && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(super) struct Repository<'a> {
    name: &'a str,
    folder: PathBuf,
    endpoint: String,
}

impl<'a> Repository<'a> {
    /// `name` must be plain.
    pub(super) fn new(name: &'a str) -> Self {
        assert!(is_plain(name, 2));
        let cache = folder_in("HF_HUB_CACHE").or_else(|| folder_in("HUGGINGFACE_HUB_CACHE"));
        let folder =
            cache.unwrap_or_else(|| home().join("hub")).join(format!("models--{}", name.replace('/', "--")));
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        Self { name, folder, endpoint: endpoint.trim_end_matches('/').into() }
    }

    /// The commit that `revision` stands for: by the hub, or by the cache if the hub cannot say.
    pub(super) fn commit(&self, revision: &str) -> Result<String> {
        if is_commit(revision) {
            return Ok(revision.to_lowercase());
        }
        let reference = self.folder.join("refs").join(revision);
        let cached = fs::read_to_string(&reference).ok().map(|commit| commit.trim().to_owned());
        match (self.ask_for_commit(revision), cached.filter(|commit| is_commit(commit))) {
            (Ok(commit), cached) if cached.as_ref() != Some(&commit) => {
                self.store(&reference, &mut commit.as_bytes()).map(|()| commit)
            }
            (answer, cached) => cached.map_or(answer, Ok),
        }
    }

    fn ask_for_commit(&self, revision: &str) -> Result<String> {
        let mut path = format!("/{}/resolve/{}/config.json", self.name, revision.replace('/', "%2F"));
        // A repository that was renamed redirects to its new name, and only that answer has the commit.
        for _ in 0..MOST_REDIRECTS {
            let response = self.send(self.agent(0)?.head(format!("{}{path}", self.endpoint)))?;
            let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
            match (header("x-repo-commit").filter(|commit| is_commit(commit)), header("location")) {
                (Some(commit), _) => return Ok(commit.into()),
                (None, Some(next)) if next.starts_with('/') => path = next.into(),
                _ => return Err(self.refusal(response.status())),
            }
        }
        Err(self.unreachable("it redirects without end"))
    }

    /// The cached copy of `file`, or `None` if the repository has none.
    pub(super) fn fetch(&self, commit: &str, file: &str) -> Result<Option<PathBuf>> {
        let [path, absent] =
            ["snapshots", ".no_exist"].map(|kind| self.folder.join(kind).join(commit).join(file));
        if path.is_file() || absent.is_file() {
            return Ok(path.is_file().then_some(path));
        }
        let url = format!("{}/{}/resolve/{commit}/{file}", self.endpoint, self.name);
        let response = self.send(self.agent(MOST_REDIRECTS)?.get(url))?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND if file != "config.json" => {
                return self.store(&absent, &mut io::empty()).map(|()| None);
            }
            status => return Err(self.refusal(status)),
        }
        let name = format!("{file} of {}", self.name);
        let download =
            Download { name: &name, done: 0, size: response.body().content_length(), is_over: false };
        self.store(&path, &mut Watched(response.into_body().into_reader(), download)).map(|()| Some(path))
    }

    /// A file appears whole or not at all, so two processes may fetch it at once.
    fn store(&self, path: &Path, content: &mut dyn Read) -> Result<()> {
        let cannot_write = |error: io::Error| {
            let cause = format!("the cache of encoders cannot be written: {error}");
            Error::from(
                Place::file(path.display()).error(cause, "free some space, or set HF_HOME to another folder"),
            )
        };
        path.parent().into_iter().try_for_each(fs::create_dir_all).map_err(cannot_write)?;
        let (mut file, mut block) = (AtomicFile::create(path).map_err(cannot_write)?, vec![0; 1 << 18]);
        loop {
            match content.read(&mut block) {
                Ok(0) => return file.commit().map_err(cannot_write),
                Ok(size) => file.write_all(&block[..size]).map_err(cannot_write)?,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(self.unreachable(&error.to_string())),
            }
        }
    }

    fn agent(&self, redirects: u32) -> Result<Agent> {
        if is_offline() {
            return Err(Error::new(
                format!("the encoder {} is not in the cache, and offline mode is on", self.name),
                format!("unset HF_HUB_OFFLINE, or set HF_HOME to a cache that has it; {WITHOUT_NETWORK}"),
            ));
        }
        #[allow(
            deprecated,
            reason = "it lacks only post-quantum key exchange, and the other provider is a large C build"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(provider);
        let stated = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse::<u32>().ok());
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("tagloom/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(redirects)
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .timeout_connect(Some(PATIENCE))
            .timeout_per_read(Some(Duration::from_secs(stated.unwrap_or(0).into()).max(PATIENCE)));
        Ok(config.build().into())
    }

    fn send(&self, mut request: RequestBuilder<ureq::typestate::WithoutBody>) -> Result<Response<Body>> {
        let stored =
            || fs::read_to_string(folder_in("HF_TOKEN_PATH").unwrap_or_else(|| home().join("token"))).ok();
        if let Some(token) = variable("HF_TOKEN").or_else(stored).filter(|token| !token.trim().is_empty()) {
            request = request.header("authorization", format!("Bearer {}", token.trim()));
        }
        request.call().map_err(|error| self.unreachable(&error.to_string()))
    }

    fn unreachable(&self, why: &str) -> Error {
        Error::new(
            format!("the encoder {} cannot be downloaded: {}", self.name, printable(why)),
            format!("check the network and HTTPS_PROXY, and try again; {WITHOUT_NETWORK}"),
        )
    }

    fn refusal(&self, status: StatusCode) -> Error {
        if ![StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN, StatusCode::NOT_FOUND].contains(&status) {
            return self.unreachable(&format!("the hub answered {status}"));
        }
        Error::new(
            format!("the hub has no encoder {} at that revision, or does not share it ({status})", self.name),
            "check the name, or the path if it is a folder; a private or gated model needs HF_TOKEN",
        )
    }
}

struct Watched<'a, R>(R, Download<'a>);

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, block: &mut [u8]) -> io::Result<usize> {
        let size = self.0.read(block)?;
        self.1.done += size as u64;
        WATCHER.get().into_iter().for_each(|watcher| watcher(self.1));
        Ok(size)
    }
}

impl<R> Drop for Watched<'_, R> {
    fn drop(&mut self) {
        WATCHER.get().into_iter().for_each(|watcher| watcher(Download { is_over: true, ..self.1 }));
    }
}
