//! `guardrails serve`: the whole stack as a reverse proxy.

mod admin;
mod audit_log;
mod connection;
mod proxy;
mod watch;
mod workers;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use clap::Args;
use tokio::net::{TcpListener, TcpSocket};
use tower::BoxError;

use self::audit_log::AuditLog;
use self::proxy::Gateway;
use self::workers::Workers;
use crate::layer::GuardrailsLayer;
use crate::policy::Policy;

const CACHE_BYTES: usize = 256 << 20;
const BACKLOG: u32 = 4096;

/// Run the guardrails as a gateway before the providers that the policy names
#[derive(Args)]
#[command(after_help = "Examples:\n  guardrails serve --policy policy.toml\n  \
    guardrails serve --policy policy.toml --audit-log audit.jsonl --admin-listen 127.0.0.1:9090\n\n\
    The policy and its term files are reloaded when they change. RUST_LOG sets the log level.\n\
    The gateway authenticates nobody: callers' credentials pass to the provider as they are.")]
pub(super) struct Serve {
    /// The policy file
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// The address for callers
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    /// Take each call's context from its x-guardrails-* headers; whoever can set them chooses the rules
    #[arg(long)]
    trust_headers: bool,
    /// Append audit events to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    audit_log: Option<PathBuf>,
    /// Serve /healthz and Prometheus /metrics on this address
    #[arg(long, value_name = "ADDR")]
    admin_listen: Option<String>,
    /// Save calls that need approval here: sqlite:PATH or postgres://…
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    /// Answer repeated calls from a cache of 256 MiB for this long; 0 turns it off
    #[arg(long, value_name = "N", default_value_t = 0)]
    cache_secs: u64,
}

impl Serve {
    pub(super) async fn run(self) -> Result<(), BoxError> {
        let loaded_at = SystemTime::now();
        let policy = Policy::load(&self.policy)?;
        policy
            .warnings()
            .iter()
            .for_each(|warning| tracing::warn!("{warning}"));
        let audit_log = self
            .audit_log
            .map(|path| AuditLog::open(&path, &policy))
            .transpose()?;
        let mut layer = GuardrailsLayer::new(policy.clone()).for_gateway();
        if let Some(url) = &self.store {
            layer = layer.approvals(super::approvals::open(url).await?);
        }
        if self.cache_secs > 0 {
            layer = layer.cache(CACHE_BYTES, Duration::from_secs(self.cache_secs));
        }
        if let Some(address) = &self.admin_listen {
            admin::start(bind(address).await?)?;
        }
        watch::start(policy.clone(), loaded_at);

        let mut stop = std::pin::pin!(stop_signal()?);
        let workers = Workers::start(|| Gateway::new(&policy, &layer, self.trust_headers))?;
        let listener = bind(&self.listen).await?;
        tracing::info!("listening on http://{}", listener.local_addr()?);
        loop {
            tokio::select! {
                () = &mut stop => break,
                stream = connection::accept(&listener) => workers.serve(stream),
            }
        }
        drop(listener);
        tracing::info!("shutting down once the running calls have finished");
        let second_signal = stop_signal()?;
        tokio::select! {
            () = workers.drain() => {}
            () = second_signal => tracing::warn!("stopping at once, for a second signal"),
        }
        audit_log.into_iter().for_each(AuditLog::close);
        Ok(())
    }
}

async fn bind(address: &str) -> Result<TcpListener, BoxError> {
    let listen = |resolved: SocketAddr| {
        let socket = if resolved.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(resolved)?;
        socket.listen(BACKLOG)
    };
    let resolved = tokio::net::lookup_host(address)
        .await
        .ok()
        .and_then(|mut all| all.next());
    let resolved = resolved
        .ok_or_else(|| format!("{address:?} is no address; write it like 127.0.0.1:8080"))?;
    Ok(listen(resolved).map_err(|error| format!("cannot listen on {address}: {error}"))?)
}

/// Resolves on SIGTERM or Ctrl-C. Both are caught from this call on.
#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
