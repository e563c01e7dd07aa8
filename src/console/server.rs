//! Opens what the console reads, and serves its connections.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tower::BoxError;

use super::followed_policy::FollowedPolicy;
use super::log::AuditLogs;
use super::origin::Origins;
use super::routes::router;
use super::session::Sessions;
use super::state::Console;
use crate::approval::SqlStore;
use crate::gateway::Stop;
use crate::lock::lock;
use crate::random;

const MAX_CONNECTIONS: usize = 512;
/// Also how long an idle connection stays open.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// A log that is rotated twice within this time is missed once.
const LOG_POLL: Duration = Duration::from_secs(1);

pub(crate) struct Settings {
    pub(crate) policy: PathBuf,
    pub(crate) store: Option<String>,
    pub(crate) audit_logs: Vec<PathBuf>,
    pub(crate) listen: String,
    pub(crate) public_url: Option<String>,
}

pub(crate) struct Server {
    /// Says where and how to sign in.
    pub(crate) invitation: String,
    pub(crate) warnings: Vec<String>,
    listener: TcpListener,
    console: Arc<Console>,
    stop: Stop,
}

impl Server {
    pub(crate) async fn bind(settings: Settings) -> Result<Self, BoxError> {
        let stop = Stop::catch()?;
        let policy = FollowedPolicy::load(&settings.policy)?;
        let mut warnings = Vec::new();
        let logs = follow_logs(settings.audit_logs, &mut warnings)?;
        let mut store = None;
        if let Some(url) = &settings.store {
            // The error leaves the URL out, since it may hold a password.
            let opened = SqlStore::connect_existing(url).await;
            store = Some(opened.map_err(|error| format!("--store cannot be opened: {error}"))?);
        }
        let listen = &settings.listen;
        let listener = TcpListener::bind(listen).await.map_err(|error| {
            format!("--listen: cannot listen on {listen:?}: {error}; name a free port, as in 127.0.0.1:8081")
        })?;
        let address = listener.local_addr()?;
        let origins = Origins::new(listen, address, settings.public_url.as_deref())?;
        if !address.ip().is_loopback() && !origins.is_https() {
            warnings.push("keys and conversations will cross the network in clear text; put a proxy with TLS in front, and name its address with --public-url".to_owned());
        }
        let url = origins.url();
        let mut link_token = None;
        let mut invitation = format!(
            "The console is at {url}/ for the policy's reviewers, who sign in with their keys."
        );
        if policy.handle.snapshot().model().reviewers.is_empty() {
            let token = random::token().map_err(|error| error.to_string())?;
            invitation = format!(
                "The console is running. Whoever opens this link is signed in:\n\n  {url}/sign-in?token={token}\n"
            );
            link_token = Some(token);
        }
        if settings.public_url.is_some() {
            invitation += &format!("\nIt listens on http://{address}");
        }
        let sessions = Sessions::new(address.port(), origins.is_https(), link_token.as_deref());
        let console = Arc::new(Console {
            policy,
            store,
            logs,
            origins,
            sessions,
        });
        Ok(Self {
            invitation,
            warnings,
            listener,
            console,
            stop,
        })
    }

    /// Serves until SIGTERM or Ctrl-C.
    pub(crate) async fn run(mut self) {
        tokio::select! {
            () = accept(&self.listener, router(self.console.clone())) => {}
            () = self.stop.next() => {}
        }
        if let Some(store) = &self.console.store {
            store.close().await;
        }
    }
}

/// Reads the logs on a thread of its own, so that Activity finds them read.
fn follow_logs(
    paths: Vec<PathBuf>,
    warnings: &mut Vec<String>,
) -> Result<Option<Arc<Mutex<AuditLogs>>>, BoxError> {
    if paths.is_empty() {
        return Ok(None);
    }
    for path in &paths {
        let flag = format!("--audit-log {}", path.display());
        match path.metadata() {
            Ok(file) if file.is_file() => {}
            Ok(_) => {
                return Err(format!(
                    "{flag}: this is no plain file; name one, such as audit.jsonl"
                )
                .into());
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                warnings.push(format!("{flag}: there is no such file yet"));
            }
            Err(error) => return Err(format!("{flag}: {error}").into()),
        }
    }
    let logs = Arc::new(Mutex::new(AuditLogs::new(paths)));
    let followed = logs.clone();
    std::thread::Builder::new()
        .name("audit-logs".to_owned())
        .spawn(move || {
            loop {
                lock(&followed).refresh();
                std::thread::sleep(LOG_POLL);
            }
        })?;
    Ok(Some(logs))
}

async fn accept(listener: &TcpListener, router: Router) {
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(permit) = room.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let service = TowerToHyperService::new(router.clone());
        tokio::spawn(async move {
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new())
                .header_read_timeout(HEADER_TIMEOUT);
            // A browser that goes away is no fault of ours.
            let _ = http.serve_connection(TokioIo::new(stream), service).await;
            drop(permit);
        });
    }
}
