//! The default HTTP(S) client, with the environment's trust roots, and in the command its proxies. It follows no redirect.

use std::error::Error as _;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use http::header::PROXY_AUTHORIZATION;
use http::{Request, Response};
use http_body::Body;
use hyper::body::Incoming;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::{Client, Error};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::crypto::CryptoProvider;
use rustls::{ClientConfig, RootCertStore};

use super::egress::{self, Egress, relay_credentials};
use super::tracked::{History, TrackingConnector};
use crate::body::GuardBody;

/// A connection's read buffer, and so the largest head of an answer. It has this size from the start: one that grows
/// to it ends up half as large again, and pages that stay empty cost nothing. With it, hyper takes no other bound for
/// writing than its own: a body that flows through is queued up to 16 chunks or 408 KiB.
const BUFFER_BYTES: usize = 16 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection that was closed already fails at once. One that fails later had a server at work on the request.
const STALE_WITHIN: Duration = Duration::from_secs(5);

pub(crate) struct HttpsClient {
    pooled: Client<TrackingConnector, GuardBody>,
    /// For the second attempt: where one connection of the pool is stale, others may be.
    unpooled: Client<TrackingConnector, GuardBody>,
}

impl HttpsClient {
    pub(crate) fn new() -> Self {
        let connector = TrackingConnector::new(connector());
        let mut builder = Client::builder(TokioExecutor::new());
        builder
            .pool_timer(TokioTimer::new())
            .http1_read_buf_exact_size(BUFFER_BYTES);
        let pooled = builder.build(connector.clone());
        let unpooled = builder.pool_max_idle_per_host(0).build(connector);
        Self { pooled, unpooled }
    }

    /// If a reused connection turns out to be closed, a request whose body is in memory is sent once more.
    pub(crate) fn send(
        &self,
        mut request: Request<GuardBody>,
    ) -> impl Future<Output = Result<Response<Incoming>, Error>> {
        if let Some(credentials) = relay_credentials(request.uri()) {
            request
                .headers_mut()
                .insert(PROXY_AUTHORIZATION, credentials);
        }
        let copy = copy_of(&request);
        let start = Instant::now();
        let first_attempt = self.pooled.request(request);
        async move {
            match (first_attempt.await, copy) {
                (Err(error), Some(copy)) if is_stale(&error, start) => {
                    self.unpooled.request(copy).await
                }
                (sent, _) => sent,
            }
        }
    }
}

fn copy_of(request: &Request<GuardBody>) -> Option<Request<GuardBody>> {
    let data = request.body().as_whole()?;
    // A body with trailers has no exact size, and is more than its data.
    request.body().size_hint().exact()?;
    let mut copy = Request::new(data.clone().into());
    *copy.method_mut() = request.method().clone();
    *copy.uri_mut() = request.uri().clone();
    *copy.headers_mut() = request.headers().clone();
    Some(copy)
}

fn is_stale(error: &Error, start: Instant) -> bool {
    let cause = error
        .source()
        .and_then(|cause| cause.downcast_ref::<hyper::Error>());
    if cause.is_some_and(hyper::Error::is_user) || start.elapsed() > STALE_WITHIN {
        return false;
    }
    let history = error.connect_info().and_then(History::of);
    history.is_some_and(|history| history.was_open_before(start) && !history.has_begun_answer())
}

/// Named here, since the application may have another default provider or none. rustls deprecates ring for lacking
/// post-quantum key exchange, but the alternative builds aws-lc for every user of the default features.
#[allow(deprecated)]
pub(crate) fn crypto_provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn connector() -> HttpsConnector<Egress> {
    static TLS: LazyLock<Arc<ClientConfig>> = LazyLock::new(|| {
        // These are the system's, unless `SSL_CERT_FILE` or `SSL_CERT_DIR` names others.
        let found = rustls_native_certs::load_native_certs();
        if let Some(error) = found.errors.first() {
            tracing::warn!(%error, "some trust roots cannot be read; check SSL_CERT_FILE and SSL_CERT_DIR");
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(found.certs);
        if roots.is_empty() {
            tracing::warn!(
                "the system has no trust roots, so HTTPS calls will fail; install ca-certificates"
            );
        }
        let config = ClientConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()
            .expect("ring supports the default TLS versions")
            .with_root_certificates(roots)
            .with_no_client_auth();
        Arc::new(config)
    });
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    // A server that never reads would otherwise keep the rest of a cancelled request in memory for good.
    #[cfg(target_os = "linux")]
    tcp.set_tcp_user_timeout(Some(Duration::from_secs(600)));
    HttpsConnector::from((egress::over(tcp, TLS.clone()), TLS.clone()))
}
