//! Starts the gateway's parts, accepts callers, and shuts down.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use tower::BoxError;

use super::audit_log::AuditLog;
use super::listener::{accept, bind};
use super::proxy::Proxy;
use super::signals::stop_signal;
use super::workers::Workers;
use super::{admin, reload};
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
}

/// Runs the gateway until a signal stops it.
pub(crate) async fn serve(settings: Settings) -> Result<(), BoxError> {
    let loaded_at = SystemTime::now();
    let policy = Policy::load(&settings.policy)?;
    for warning in policy.warnings() {
        tracing::warn!("{warning}");
    }
    let audit_log = match &settings.audit_log {
        Some(path) => Some(AuditLog::open(path, &policy)?),
        None => None,
    };
    let layer = layer(&settings, &policy).await?;
    if let Some(address) = &settings.admin_listen {
        admin::start(bind(address).await?)?;
    }
    reload::start(policy.clone(), loaded_at);

    let mut stop = std::pin::pin!(stop_signal()?);
    let workers = Workers::start(|| Proxy::new(&policy, &layer, settings.trust_headers))?;
    let listener = bind(&settings.listen).await?;
    tracing::info!("listening on http://{}", listener.local_addr()?);
    loop {
        tokio::select! {
            () = &mut stop => break,
            stream = accept(&listener) => workers.serve(stream),
        }
    }
    drop(listener);
    tracing::info!("shutting down once the running calls have finished");
    let second_signal = stop_signal()?;
    tokio::select! {
        () = workers.drain() => {}
        () = second_signal => tracing::warn!("stopping at once, for a second signal"),
    }
    if let Some(audit_log) = audit_log {
        audit_log.close();
    }
    Ok(())
}

async fn layer(settings: &Settings, policy: &Policy) -> Result<GuardrailsLayer, BoxError> {
    let mut layer = GuardrailsLayer::new(policy.clone()).for_gateway();
    if let Some(url) = &settings.store {
        // The error leaves the URL out, since it may hold a password.
        let store = SqlStore::connect(url)
            .await
            .map_err(|error| format!("the approval store cannot be opened: {error}"))?;
        layer = layer.approvals(store);
    }
    if !settings.cache_for.is_zero() {
        layer = layer.cache(CACHE_BYTES, settings.cache_for);
    }
    Ok(layer)
}
