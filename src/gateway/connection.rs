//! One caller's connection. It begins as HTTP/1, and goes on as HTTP/2 if that protocol's preface comes.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::watch;
use tokio::time::timeout;

use super::http2::{self, HEAD_TIMEOUT, MAX_HEAD_BYTES};
use super::signals::has_begun_closing;
use crate::body::GuardBody;
use crate::policy::Policy;

/// The longest wait for a request's head during the shutdown.
const LAST_HEAD_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a refused upload is read and dropped. Closing at once would reset the connection and lose the refusal.
const LINGER: Duration = Duration::from_secs(2);

/// Serves requests until the caller leaves, or until `closing` is set and the running ones have finished.
///
/// hyper-util's `auto` builder changes protocols in the same way, but does not give the stream back for lingering.
pub(super) async fn serve<F>(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    policy: &Policy,
    mut closing: watch::Receiver<bool>,
    handle: impl Fn(Request<Incoming>) -> F,
) where
    F: Future<Output = Result<Response<GuardBody>, Infallible>> + Send + 'static,
{
    let had_request = AtomicBool::new(false);
    let service = service_fn(|request| {
        had_request.store(true, Ordering::Relaxed);
        handle(request)
    });
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_header_size(MAX_HEAD_BYTES as usize)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades();
    let ended = tokio::select! {
        biased;
        ended = &mut connection => Some(ended),
        () = has_begun_closing(&mut closing) => None,
    };
    let Some(ended) = ended else {
        // This closes a connection between two requests, but waits for the rest of its first head.
        Pin::new(&mut connection).graceful_shutdown();
        let is_open = timeout(LAST_HEAD_TIMEOUT, &mut connection).await.is_err();
        if is_open && had_request.load(Ordering::Relaxed) {
            let _ = (&mut connection).await;
        }
        return;
    };
    let Some(parts) = connection.into_parts() else {
        return;
    };
    let mut stream = parts.io.into_inner();
    if ended.is_err_and(|error| error.is_parse_version_h2()) && !had_request.load(Ordering::Relaxed)
    {
        let (reader, writer) = tokio::io::split(&mut stream);
        let rewound = tokio::io::join(parts.read_buf.as_ref().chain(reader), writer);
        // Boxed, so that an HTTP/1 connection does not pay for this future's size.
        Box::pin(http2::serve(rewound, policy, &mut closing, &handle)).await;
    }
    let _ = timeout(LINGER, async {
        stream.shutdown().await?;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    })
    .await;
}
