//! Client connections that remember enough of their past to tell a stale one from a server that failed.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use http::{Extensions, Uri};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tower::{BoxError, Service};

use super::egress::{Egress, is_relayed};

/// For the name, TCP, a proxy and TLS together. hyper goes on connecting after the request that wanted it is gone.
const OPEN_TIMEOUT: Duration = Duration::from_secs(20);

type Https = HttpsConnector<Egress>;

pub(super) struct History {
    opened: Instant,
    has_read: AtomicBool,
    has_read_since_writing: AtomicBool,
}

impl History {
    pub(super) fn of(connection: &Connected) -> Option<Arc<Self>> {
        let mut extras = Extensions::new();
        connection.get_extras(&mut extras);
        extras.remove()
    }

    /// Whether it was opened for another request than the one that began at `start`.
    pub(super) fn was_open_before(&self, start: Instant) -> bool {
        self.opened < start || self.has_read.load(Ordering::Relaxed)
    }

    pub(super) fn has_begun_answer(&self) -> bool {
        self.has_read_since_writing.load(Ordering::Relaxed)
    }
}

/// The client clones its connector for every request, so that is kept cheap.
#[derive(Clone)]
pub(super) struct TrackingConnector(Arc<Https>);

impl TrackingConnector {
    pub(super) fn new(connector: Https) -> Self {
        Self(Arc::new(connector))
    }
}

impl Service<Uri> for TrackingConnector {
    type Response = TokioIo<Tracked>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, server: Uri) -> Self::Future {
        let is_relayed = is_relayed(&server);
        let connecting = tower::ServiceExt::oneshot(Https::clone(&self.0), server);
        Box::pin(async move {
            let stream = tokio::time::timeout(OPEN_TIMEOUT, connecting).await??;
            let history = History {
                opened: Instant::now(),
                has_read: AtomicBool::new(false),
                has_read_since_writing: AtomicBool::new(false),
            };
            Ok(TokioIo::new(Tracked {
                stream: TokioIo::new(stream),
                history: Arc::new(history),
                is_relayed,
            }))
        })
    }
}

/// It stands above TLS, whose own messages are no answer.
pub(super) struct Tracked {
    stream: TokioIo<<Https as Service<Uri>>::Response>,
    history: Arc<History>,
    /// It leads to a proxy, which needs each request's whole URL.
    is_relayed: bool,
}

impl Connection for Tracked {
    fn connected(&self) -> Connected {
        Connected::new()
            .proxy(self.is_relayed)
            .extra(self.history.clone())
    }
}

impl AsyncRead for Tracked {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        if buffer.filled().len() > before {
            self.history.has_read.store(true, Ordering::Relaxed);
            self.history
                .has_read_since_writing
                .store(true, Ordering::Relaxed);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Tracked {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(data)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.history
            .has_read_since_writing
            .store(false, Ordering::Relaxed);
        Pin::new(&mut self.stream).poll_write_vectored(cx, data)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
