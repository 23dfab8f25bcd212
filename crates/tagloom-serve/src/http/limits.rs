//! How much the server takes on at once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::{Failure, Result};

/// The most bytes of a body. An annotation tool may send a whole project in one.
pub(super) const MAX_BODY: usize = 8 << 20;
pub(super) const MAX_UPLOAD: usize = 64 << 20;
pub(super) const MAX_TOOL_BODY: usize = 256 << 20;
/// The most requests that are under way, and the most bytes of all their bodies.
const MAX_REQUESTS: usize = 128;
const MAX_ALL_BODIES: usize = MAX_TOOL_BODY + 8 * MAX_BODY;
/// The longest silence within a body, and the longest that a whole one may take.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(20);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct Limits {
    requests: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
}

/// A request's share of the limits, which its work keeps even if the caller hangs up.
pub(super) struct Permits {
    _request: OwnedSemaphorePermit,
    bytes: OwnedSemaphorePermit,
}

impl Limits {
    pub(super) fn new() -> Self {
        Self { requests: Semaphore::new(MAX_REQUESTS).into(), bytes: Semaphore::new(MAX_ALL_BODIES).into() }
    }

    /// Reads a body of at most `max_bytes`, and takes permits for its bytes as they arrive.
    pub(super) async fn read(&self, body: &mut Body, max_bytes: usize) -> Result<(Vec<u8>, Permits)> {
        let too_large = || {
            let cause = format!("the body is larger than this route's limit of {} MiB", max_bytes >> 20);
            Failure::new(StatusCode::PAYLOAD_TOO_LARGE, cause, "send it in several requests")
        };
        let take = |semaphore: &Arc<Semaphore>, count: usize| {
            semaphore.clone().try_acquire_many_owned(count as u32).map_err(|_| {
                let cause = format!(
                    "the server is at its limit of {MAX_REQUESTS} requests or {} MiB at once",
                    MAX_ALL_BODIES >> 20
                );
                Failure::new(StatusCode::TOO_MANY_REQUESTS, cause, "try again in a moment")
            })
        };
        if body.size_hint().lower() > max_bytes as u64 {
            return Err(too_large());
        }
        let mut permits = Permits { _request: take(&self.requests, 1)?, bytes: take(&self.bytes, 0)? };
        let mut bytes = Vec::new();
        let started = Instant::now();
        let time_left = || SILENCE_TIMEOUT.min(UPLOAD_TIMEOUT.saturating_sub(started.elapsed()));
        let too_slow =
            |_| Failure::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time", "send it again");
        while let Some(frame) = timeout(time_left(), body.frame()).await.map_err(too_slow)? {
            let frame = frame.map_err(|error| {
                Failure::bad_request(format!("the body broke off: {error}"), "send it again")
            })?;
            let data = frame.into_data().unwrap_or_default();
            if bytes.len() + data.len() > max_bytes {
                return Err(too_large());
            }
            permits.bytes.merge(take(&self.bytes, data.len())?);
            bytes.extend_from_slice(&data);
        }
        Ok((bytes, permits))
    }
}

/// Discards the body of a refused request in the background, for a while. Most clients read no answer until they have
/// sent it all, and would otherwise see a broken connection in place of the reason.
pub(super) fn discard(mut body: Body) {
    tokio::spawn(timeout(
        Duration::from_secs(5),
        async move { while let Some(Ok(_)) = body.frame().await {} },
    ));
}
