//! Fetches files from the Hugging Face hub, into the cache that its own clients use.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs};

use tagloom_corpus::{AtomicFile, Place, printable};
use ureq::config::RedirectAuthHeaders;
use ureq::http::{Response, StatusCode};
use ureq::{Agent, Body, RequestBuilder};

use crate::settings::is_plain;
use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: u32 = 5;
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

/// The value of an environment variable, unless it is empty.
fn env_text(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// The same as a path, with a leading `~` expanded.
fn env_path(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(name).filter(|value| !value.is_empty())?);
    match (path.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => Some(home.join(rest)),
        _ => Some(path),
    }
}

/// The folder in which the hub's clients keep their cache and their token.
fn hf_home() -> PathBuf {
    let caches =
        || env_path("XDG_CACHE_HOME").unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache"));
    env_path("HF_HOME").unwrap_or_else(|| caches().join("huggingface"))
}

fn is_offline() -> bool {
    let value = env_text("HF_HUB_OFFLINE").or_else(|| env_text("TRANSFORMERS_OFFLINE"));
    value.is_some_and(|value| ["1", "on", "yes", "true"].iter().any(|yes| yes.eq_ignore_ascii_case(&value)))
}

/// Whether `revision` is the full hash of a commit, and not a branch or a tag.
pub(super) fn is_commit(revision: &str) -> bool {
    revision.len() == 40 && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A model's repository on the hub.
pub(super) struct Repository<'a> {
    name: &'a str,
    /// Its part of the cache.
    folder: PathBuf,
    endpoint: String,
}

impl<'a> Repository<'a> {
    /// `name` goes into paths and addresses, so it must have been checked by [`is_plain`].
    pub(super) fn new(name: &'a str) -> Self {
        assert!(is_plain(name, 2));
        let cache = env_path("HF_HUB_CACHE").or_else(|| env_path("HUGGINGFACE_HUB_CACHE"));
        let folder = cache
            .unwrap_or_else(|| hf_home().join("hub"))
            .join(format!("models--{}", name.replace('/', "--")));
        let endpoint = env_text("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        Self { name, folder, endpoint: endpoint.trim_end_matches('/').into() }
    }

    /// The commit that `revision` stands for: by the hub, or by the cache if the hub cannot say.
    pub(super) fn commit(&self, revision: &str) -> Result<String> {
        if is_commit(revision) {
            return Ok(revision.to_lowercase());
        }
        let reference = self.folder.join("refs").join(revision);
        let cached = fs::read_to_string(&reference).ok().map(|commit| commit.trim().to_owned());
        let cached = cached.filter(|commit| is_commit(commit));
        match self.ask_for_commit(revision) {
            Ok(commit) => {
                if cached.as_ref() != Some(&commit) {
                    self.store(&reference, &mut commit.as_bytes())?;
                }
                Ok(commit)
            }
            Err(error) => cached.ok_or(error),
        }
    }

    fn ask_for_commit(&self, revision: &str) -> Result<String> {
        let mut path = format!("/{}/resolve/{}/config.json", self.name, revision.replace('/', "%2F"));
        // A repository that was renamed redirects to its new name, and only that answer has the commit.
        for _ in 0..MAX_REDIRECTS {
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

    /// The path of the cached copy of `file`, which is downloaded if need be; `None` if the repository has no such file.
    pub(super) fn fetch(&self, commit: &str, file: &str) -> Result<Option<PathBuf>> {
        let path = self.folder.join("snapshots").join(commit).join(file);
        // An empty file here records that the hub has none, so that it need not be asked again.
        let absent = self.folder.join(".no_exist").join(commit).join(file);
        if path.is_file() || absent.is_file() {
            return Ok(path.is_file().then_some(path));
        }
        let url = format!("{}/{}/resolve/{commit}/{file}", self.endpoint, self.name);
        let response = self.send(self.agent(MAX_REDIRECTS)?.get(url))?;
        match response.status() {
            StatusCode::OK => {}
            // Every model has a config.json, so without one it is the name or the commit that is wrong.
            StatusCode::NOT_FOUND if file != "config.json" => {
                return self.store(&absent, &mut io::empty()).map(|()| None);
            }
            status => return Err(self.refusal(status)),
        }
        let name = format!("{file} of {}", self.name);
        let download =
            Download { name: &name, done: 0, size: response.body().content_length(), is_over: false };
        self.store(&path, &mut Watched { reader: response.into_body().into_reader(), download })?;
        Ok(Some(path))
    }

    /// A file appears whole or not at all, so two processes may fetch it at once.
    fn store(&self, path: &Path, content: &mut dyn Read) -> Result<()> {
        let cannot_write = |error: io::Error| {
            let cause = format!("the cache of encoders cannot be written: {error}");
            Error::from(
                Place::file(path.display()).error(cause, "free some space, or set HF_HOME to another folder"),
            )
        };
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).map_err(cannot_write)?;
        }
        let mut file = AtomicFile::create(path).map_err(cannot_write)?;
        let mut block = vec![0; 1 << 18];
        loop {
            match content.read(&mut block) {
                Ok(0) => return file.commit().map_err(cannot_write),
                Ok(size) => file.write_all(&block[..size]).map_err(cannot_write)?,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(self.unreachable(&error.to_string())),
            }
        }
    }

    /// An HTTP client that follows so many `redirects`. Every request needs one, so offline mode is enforced here.
    fn agent(&self, redirects: u32) -> Result<Agent> {
        if is_offline() {
            return Err(Error::new(
                format!("the encoder {} is not in the cache, and offline mode is on", self.name),
                format!("unset HF_HUB_OFFLINE, or set HF_HOME to a cache that has it; {WITHOUT_NETWORK}"),
            ));
        }
        let read_timeout =
            env_text("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse::<u32>().ok());
        let config = tagloom_http::client()
            .max_redirects(redirects)
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .timeout_connect(Some(TIMEOUT))
            .timeout_per_read(Some(Duration::from_secs(read_timeout.unwrap_or(0).into()).max(TIMEOUT)));
        Ok(config.build().into())
    }

    /// Sends `request`, with the user's token if there is one.
    fn send(&self, mut request: RequestBuilder<ureq::typestate::WithoutBody>) -> Result<Response<Body>> {
        let stored =
            || fs::read_to_string(env_path("HF_TOKEN_PATH").unwrap_or_else(|| hf_home().join("token"))).ok();
        if let Some(token) = env_text("HF_TOKEN").or_else(stored).filter(|token| !token.trim().is_empty()) {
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

/// A reader that tells the watcher of its progress.
struct Watched<'a, R> {
    reader: R,
    download: Download<'a>,
}

fn report(download: Download) {
    if let Some(watcher) = WATCHER.get() {
        watcher(download);
    }
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, block: &mut [u8]) -> io::Result<usize> {
        let size = self.reader.read(block)?;
        self.download.done += size as u64;
        report(self.download);
        Ok(size)
    }
}

impl<R> Drop for Watched<'_, R> {
    fn drop(&mut self) {
        report(Download { is_over: true, ..self.download });
    }
}
