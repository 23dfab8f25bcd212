//! The cache and the settings that the hub's own clients use.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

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

/// The part of the cache for the repository `name`.
pub(super) fn folder(name: &str) -> PathBuf {
    let cache = env_path("HF_HUB_CACHE").or_else(|| env_path("HUGGINGFACE_HUB_CACHE"));
    cache.unwrap_or_else(|| hf_home().join("hub")).join(format!("models--{}", name.replace('/', "--")))
}

pub(super) fn endpoint() -> String {
    env_text("HF_ENDPOINT").as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/').into()
}

pub(super) fn is_offline() -> bool {
    let value = env_text("HF_HUB_OFFLINE").or_else(|| env_text("TRANSFORMERS_OFFLINE"));
    value.is_some_and(|value| ["1", "on", "yes", "true"].iter().any(|yes| yes.eq_ignore_ascii_case(&value)))
}

pub(super) fn token() -> Option<String> {
    let stored =
        || fs::read_to_string(env_path("HF_TOKEN_PATH").unwrap_or_else(|| hf_home().join("token"))).ok();
    env_text("HF_TOKEN")
        .or_else(stored)
        .map(|token| token.trim().to_owned())
        .filter(|token| !token.is_empty())
}

/// How long a download may stall, if the user has said.
pub(super) fn read_timeout() -> Option<Duration> {
    Some(Duration::from_secs(env_text("HF_HUB_DOWNLOAD_TIMEOUT")?.parse::<u32>().ok()?.into()))
}
