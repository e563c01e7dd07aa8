//! One caller's HTTP/1 connection.

use std::convert::Infallible;
use std::pin::Pin;
use std::time::Duration;

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::watch;

use crate::body::GuardBody;

/// The longest wait for a request's head, and so the life of an idle connection.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
/// How long a refused upload is read and dropped. Closing at once would reset the connection and lose the refusal.
const LINGER: Duration = Duration::from_secs(2);

/// Serves requests until the caller leaves, or until `closing` is set and the running one has finished.
pub(super) async fn serve<F>(
    stream: TcpStream,
    mut closing: watch::Receiver<bool>,
    handle: impl Fn(Request<Incoming>) -> F + Unpin,
) where
    F: Future<Output = Result<Response<GuardBody>, Infallible>>,
{
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .serve_connection(TokioIo::new(stream), service_fn(handle))
        .with_upgrades();
    let is_closing = tokio::select! {
        biased;
        _ = &mut connection => false,
        true = async { closing.wait_for(|closing| *closing).await.is_ok() } => true,
    };
    if is_closing {
        Pin::new(&mut connection).graceful_shutdown();
        let _ = (&mut connection).await;
    } else if let Some(parts) = connection.into_parts() {
        let mut stream = parts.io.into_inner();
        let _ = stream.shutdown().await;
        let _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink()))
            .await;
    }
}
