//! Starts the gateway's parts, accepts callers, and shuts down.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use http::HeaderValue;
use tower::BoxError;

use super::audit_log::AuditLog;
use super::listener::Address;
use super::proxy::ProxySettings;
use super::reload::Reloader;
use super::signals::{Hangup, Stop, survive_file_size_limit};
use super::stderr_log::{LogFormat, StderrLog};
use super::tls::{Tls, TlsFiles};
use super::warnings::{self, Deployment};
use super::workers::Workers;
use super::{admin, cors, provider_key};
use crate::approval::SqlStore;
use crate::layer::GuardrailsLayer;
use crate::policy::Policy;

const CACHE_BYTES: usize = 256 << 20;

/// What the flags of `guardrails serve` say.
pub(crate) struct Settings {
    pub(crate) policy: PathBuf,
    pub(crate) listen: String,
    pub(crate) trust_headers: bool,
    pub(crate) audit_log: Option<PathBuf>,
    pub(crate) admin_listen: Option<String>,
    pub(crate) store: Option<String>,
    /// Zero turns the cache off.
    pub(crate) cache_for: Duration,
    pub(crate) tls: Option<TlsFiles>,
    pub(crate) allowed_origins: Vec<HeaderValue>,
    pub(crate) log_format: LogFormat,
}

/// Runs the gateway until a signal stops it.
pub(crate) async fn serve(settings: Settings) -> Result<(), BoxError> {
    let hangup = Hangup::catch()?;
    survive_file_size_limit()?;
    // Mistyped addresses are refused before any file is created.
    let address = Address::resolve("--listen", &settings.listen).await?;
    let mut admin = None;
    if let Some(written) = &settings.admin_listen {
        let admin_address = Address::resolve("--admin-listen", written).await?;
        if admin_address.resolved == address.resolved && address.resolved.port() != 0 {
            return Err("--admin-listen needs another port than --listen".into());
        }
        admin = Some((admin_address, admin::record_metrics()?));
    }
    let _log = StderrLog::start(settings.log_format)?;
    let scheme = if settings.tls.is_some() {
        "https"
    } else {
        "http"
    };
    let tls = settings.tls.map(Tls::start).transpose()?;

    let loaded_at = SystemTime::now();
    let policy = Policy::load(&settings.policy)?;
    provider_key::check_all(&policy.snapshot())?;
    let deployment = Deployment {
        trust_headers: settings.trust_headers,
        has_store: settings.store.is_some(),
        listen: Some(address.resolved),
    };
    warnings::log(&policy, deployment);
    let audit_log = match &settings.audit_log {
        Some(path) => Some(AuditLog::open(path, &policy)?),
        None => None,
    };
    let store = match &settings.store {
        Some(url) => Some(open_store(url).await?),
        None => None,
    };
    let reloader = Reloader::start(policy.clone(), deployment, loaded_at)?;
    tokio::spawn(follow_hangups(hangup, reloader, audit_log.clone()));

    let proxy = ProxySettings {
        policy: policy.clone(),
        layer: layer(&policy, store.clone(), settings.cache_for),
        trust_headers: settings.trust_headers,
        cors: cors::layer(&settings.allowed_origins),
    };
    let workers = Workers::start(&proxy, tls)?;
    if let Some((admin_address, metrics)) = admin {
        let listener = admin_address.bind()?;
        tracing::info!("admin endpoints on http://{}", listener.address()?);
        tokio::spawn(admin::serve(listener, metrics, policy.clone()));
    }
    serve_callers(scheme, address, workers).await?;

    if let Some(store) = store {
        store.close().await;
    }
    if let Some(audit_log) = audit_log {
        audit_log.flush();
    }
    Ok(())
}

async fn open_store(url: &str) -> Result<SqlStore, BoxError> {
    match SqlStore::sqlite_path(url) {
        Some(":memory:") => {
            tracing::warn!("no reviewer can reach a --store in memory; name a file")
        }
        Some(path) if path.contains("?mode=") => {
            tracing::warn!("--store takes no options for SQLite, so the file is named {path:?}")
        }
        _ => {}
    }
    // The error leaves the URL out, since it may hold a password.
    let store = SqlStore::connect(url).await;
    store.map_err(|error| format!("--store cannot be opened: {error}").into())
}

fn layer(policy: &Policy, store: Option<SqlStore>, cache_for: Duration) -> GuardrailsLayer {
    let mut layer = GuardrailsLayer::new(policy.clone()).for_gateway();
    if let Some(store) = store {
        layer = layer.approvals(store);
    }
    if !cache_for.is_zero() {
        layer = layer.cache(CACHE_BYTES, cache_for);
    }
    layer
}

async fn follow_hangups(mut hangup: Hangup, reloader: Reloader, audit_log: Option<AuditLog>) {
    loop {
        hangup.next().await;
        if let Some(audit_log) = &audit_log {
            audit_log.reopen();
        }
        reloader.reload_now();
    }
}

/// Returns once a signal has come and the running calls have finished.
async fn serve_callers(scheme: &str, address: Address, workers: Workers) -> Result<(), BoxError> {
    let mut stop = Stop::catch()?;
    let mut listener = address.bind()?;
    tracing::info!("listening on {scheme}://{}", listener.address()?);
    loop {
        tokio::select! {
            () = stop.next() => break,
            stream = listener.accept() => workers.serve(stream),
        }
    }
    drop(listener);
    tracing::info!("shutting down once the running calls have finished");
    tokio::select! {
        () = workers.drain() => {}
        () = stop.next() => tracing::warn!("stopping at once, for a second signal"),
    }
    Ok(())
}
