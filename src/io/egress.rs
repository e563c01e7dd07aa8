//! Opens a connection to a server, or to the proxy that the environment names for it.

use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use http::uri::Scheme;
use http::{HeaderValue, Uri};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tower::{BoxError, Service, ServiceExt};

/// `None` if the environment names no proxy.
static PROXIES: LazyLock<Option<Matcher>> = LazyLock::new(|| {
    let (http, https) = (proxy_in("HTTP_PROXY"), proxy_in("HTTPS_PROXY"));
    let exempt = variable("NO_PROXY");
    // The matcher's own `*` does not cover IP addresses.
    let exempts_all = exempt.split(',').any(|host| host.trim() == "*");
    if exempts_all || (http.is_empty() && https.is_empty()) {
        return None;
    }
    Some(
        Matcher::builder()
            .http(http)
            .https(https)
            .no(exempt)
            .build(),
    )
});

/// Its value under this name or the same in lower case, or nothing.
fn variable(name: &str) -> String {
    for name in [name, &name.to_ascii_lowercase()] {
        if let Ok(value) = std::env::var(name)
            && !value.trim().is_empty()
        {
            return value.trim().to_owned();
        }
    }
    String::new()
}

fn proxy_in(name: &str) -> String {
    let written = variable(name);
    let any_server = Uri::from_static("http://server");
    let proxy = Matcher::builder()
        .http(&written)
        .build()
        .intercept(&any_server);
    // The value may hold a password, so it is not quoted.
    match proxy.as_ref().map(|proxy| proxy.uri().scheme_str()) {
        Some(Some("http" | "https")) => {}
        Some(_) => tracing::warn!(
            "{name} names a SOCKS proxy, so calls through it will fail; name an HTTP proxy"
        ),
        None if written.is_empty() => {}
        None => tracing::warn!("{name} is no URL such as http://proxy:3128, and is ignored"),
    }
    written
}

/// The proxy that is handed a server's requests themselves. For HTTPS a proxy only carries a tunnel.
fn relay_for(server: &Uri) -> Option<Intercept> {
    let proxies = PROXIES.as_ref()?;
    if server.scheme() != Some(&Scheme::HTTP) {
        return None;
    }
    proxies.intercept(server)
}

pub(super) fn is_relayed(server: &Uri) -> bool {
    relay_for(server).is_some()
}

/// What such a request needs as its `Proxy-Authorization`.
pub(super) fn relay_credentials(server: &Uri) -> Option<HeaderValue> {
    relay_for(server)?.basic_auth().cloned()
}

/// The connector beneath the server's TLS. A proxy may have TLS of its own.
#[derive(Clone)]
pub(super) struct Egress {
    tcp: HttpConnector,
    tls: Arc<ClientConfig>,
}

pub(super) fn over(tcp: HttpConnector, tls: Arc<ClientConfig>) -> Egress {
    // Its warnings belong to the start, and not to the first call.
    LazyLock::force(&PROXIES);
    Egress { tcp, tls }
}

impl Egress {
    async fn connect(self, server: Uri) -> Result<MaybeHttpsStream<TokioIo<TcpStream>>, BoxError> {
        let Some(proxy) = PROXIES.as_ref().and_then(|it| it.intercept(&server)) else {
            return Ok(MaybeHttpsStream::Http(self.tcp.oneshot(server).await?));
        };
        let to_proxy = HttpsConnector::from((self.tcp, self.tls));
        if server.scheme() == Some(&Scheme::HTTP) {
            return to_proxy.oneshot(proxy.uri().clone()).await;
        }
        let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        Ok(tunnel.oneshot(server).await?)
    }
}

impl Service<Uri> for Egress {
    type Response = MaybeHttpsStream<TokioIo<TcpStream>>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, server: Uri) -> Self::Future {
        Box::pin(self.clone().connect(server))
    }
}
