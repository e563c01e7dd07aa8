//! One caller's HTTP/1 connection.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::sync::watch;
use tokio::time::timeout;

use super::caller_stream::CallerStream;
use crate::body::GuardBody;

/// The longest wait for a request's head, and so the life of an idle connection.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
/// The same during the shutdown.
const LAST_HEAD_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_HEAD_BYTES: usize = 128 << 10;
/// How long a refused upload is read and dropped. Closing at once would reset the connection and lose the refusal.
const LINGER: Duration = Duration::from_secs(2);

/// Serves requests until the caller leaves, or until `closing` is set and the running one has finished.
pub(super) async fn serve<F>(
    stream: CallerStream,
    mut closing: watch::Receiver<bool>,
    handle: impl Fn(Request<Incoming>) -> F + Unpin,
) where
    F: Future<Output = Result<Response<GuardBody>, Infallible>>,
{
    let had_request = &AtomicBool::new(false);
    let service = service_fn(move |request| {
        had_request.store(true, Ordering::Relaxed);
        handle(request)
    });
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_header_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades();
    let is_closing = tokio::select! {
        biased;
        _ = &mut connection => false,
        true = async { closing.wait_for(|closing| *closing).await.is_ok() } => true,
    };
    if is_closing {
        // This closes a connection between two requests, but waits for the rest of its first head.
        Pin::new(&mut connection).graceful_shutdown();
        let is_open = timeout(LAST_HEAD_TIMEOUT, &mut connection).await.is_err();
        if is_open && had_request.load(Ordering::Relaxed) {
            let _ = (&mut connection).await;
        }
    } else if let Some(parts) = connection.into_parts() {
        let mut stream = parts.io.into_inner();
        let _ = stream.shutdown().await;
        let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
    }
}
