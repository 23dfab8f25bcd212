//! Accepts connections, and keeps idle ones from crowding out the rest.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use crate::lock;

/// The longest wait for a request's headers, on a new connection or between requests.
const HEADER_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_CONNECTIONS: usize = 4096;

/// Three quarters of the files that the process may open, which leaves some for the store and the models.
fn max_connections() -> usize {
    #[cfg(unix)]
    if let Some(files) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        return (files / 4 * 3).clamp(1, MAX_CONNECTIONS as u64) as usize;
    }
    MAX_CONNECTIONS
}

/// Since when a connection has been waiting for a request; `None` while one is being answered.
type IdleSince = Arc<Mutex<Option<Instant>>>;

async fn serve_connection(
    stream: TcpStream,
    router: Router,
    idle_since: IdleSince,
    mut stopping: watch::Receiver<()>,
) {
    let _ = stream.set_nodelay(true);
    let routes = TowerToHyperService::new(router);
    let service = service_fn(move |request| {
        *lock(&idle_since) = None;
        let response = routes.call(request);
        let idle_since = idle_since.clone();
        async move { response.await.inspect(|_| *lock(&idle_since) = Some(Instant::now())) }
    });
    let mut connection = std::pin::pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .serve_connection(TokioIo::new(stream), service)
    );
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = stopping.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

/// A connection's task, and what is known of its use.
struct Connection {
    task: AbortHandle,
    idle_since: IdleSince,
}

/// Makes room by closing the connection that has been idle the longest, or the oldest if all are busy.
fn close_longest_idle(open: &BTreeMap<tokio::task::Id, Connection>) {
    let rank = |connection: &&Connection| {
        let since = *lock(&connection.idle_since);
        (since.is_none(), since)
    };
    if let Some(connection) = open.values().min_by_key(rank) {
        connection.task.abort();
    }
}

/// Answers until the sender of `stopping` is dropped, and then until the requests that are under way are done.
pub(super) async fn serve(listener: TcpListener, router: Router, mut stopping: watch::Receiver<()>) {
    let limit = max_connections();
    let mut tasks = JoinSet::new();
    let mut open: BTreeMap<tokio::task::Id, Connection> = BTreeMap::new();
    loop {
        tokio::select! {
            biased;
            _ = stopping.changed() => break,
            Some(ended) = tasks.join_next_with_id() => {
                open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
            }
            accepted = listener.accept(), if tasks.len() <= limit => {
                let Ok((stream, _)) = accepted else {
                    // The system is out of descriptors, or the caller has gone already.
                    tokio::time::sleep(Duration::from_millis(20)).await;
                    continue;
                };
                if tasks.len() >= limit {
                    close_longest_idle(&open);
                }
                let idle_since = Arc::new(Mutex::new(Some(Instant::now())));
                let task = tasks.spawn(serve_connection(stream, router.clone(), idle_since.clone(), stopping.clone()));
                open.insert(task.id(), Connection { task, idle_since });
            }
        }
    }
    drop(listener);
    while tasks.join_next().await.is_some() {}
}
