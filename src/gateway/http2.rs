//! An HTTP/2 connection, held to the limits of an HTTP/1 one.
//!
//! There, a caller who does not read blocks the socket. Here it withholds one stream's window while the socket stays
//! lively, so each stream is timed by itself.

use std::cell::Cell;
use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};
use http::header::COOKIE;
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use hyper::rt::Executor;
use hyper::server::conn::http2::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};
use tower::BoxError;

use super::signals::has_begun_closing;
use crate::body::GuardBody;
use crate::policy::Policy;

/// In both protocols: the longest wait for a request's head, and so the life of an idle connection.
pub(super) const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
pub(super) const MAX_HEAD_BYTES: u32 = 128 << 10;

const MAX_STREAMS: u32 = 256;
/// How much of a request's body may wait unread. A few that wait for memory do not stop their connection's others.
const STREAM_WINDOW: u32 = 512 << 10;
const CONNECTION_WINDOW: u32 = 4 << 20;
/// A stream buffers about twice this of its response.
const PIECE_BYTES: usize = 32 << 10;
/// How long a closing connection stays once its last stream has ended, for the caller to take the last bytes.
const LAST_BYTES_TIMEOUT: Duration = Duration::from_secs(2);

tokio::task_local! {
    /// When this task's stream got the piece of its response that it has not yet been able to send.
    static UNSENT_SINCE: Cell<Option<Instant>>;
}

pub(super) async fn serve<F>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    policy: &Policy,
    closing: &mut watch::Receiver<bool>,
    handle: impl Fn(Request<Incoming>) -> F,
) where
    F: Future<Output = Result<Response<GuardBody>, Infallible>> + Send + 'static,
{
    let service = service_fn(|mut request: Request<Incoming>| {
        join_cookies(request.headers_mut());
        let responding = handle(request);
        async { responding.await.map(|response| response.map(Pieces::new)) }
    });
    let streams = Streams {
        running: watch::Sender::new(0),
        policy: policy.clone(),
    };
    let connection = Builder::new(streams.clone())
        .max_concurrent_streams(MAX_STREAMS)
        .max_header_list_size(MAX_HEAD_BYTES)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_send_buf_size(PIECE_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = pin!(connection);
    tokio::select! {
        _ = &mut connection => return,
        () = streams.none_for(HEAD_TIMEOUT) => {}
        () = has_begun_closing(closing) => {}
    }
    // This waits for the caller to confirm, which one that has stalled never does.
    connection.as_mut().graceful_shutdown();
    tokio::select! {
        _ = connection => {}
        () = streams.none_for(LAST_BYTES_TIMEOUT) => {}
    }
}

/// HTTP/2 may send each cookie by itself, but the provider is spoken to in HTTP/1.1.
fn join_cookies(headers: &mut HeaderMap) {
    let cookies = headers.get_all(COOKIE);
    let cookies: Vec<&[u8]> = cookies.iter().map(HeaderValue::as_bytes).collect();
    if cookies.len() > 1
        && let Ok(joined) = HeaderValue::try_from(cookies.join(&b"; "[..]))
    {
        headers.insert(COOKIE, joined);
    }
}

/// Runs a connection's streams, and counts them.
#[derive(Clone)]
struct Streams {
    running: watch::Sender<usize>,
    policy: Policy,
}

impl Streams {
    /// Returns once no stream has run for so long.
    async fn none_for(&self, length: Duration) {
        let mut running = self.running.subscribe();
        loop {
            let _ = running.wait_for(|&count| count == 0).await;
            if timeout(length, running.changed()).await.is_err() {
                return;
            }
        }
    }
}

impl<F: Future + Send + 'static> Executor<F> for Streams {
    fn execute(&self, stream: F) {
        let running = Running::begin(self.running.clone());
        let idle = self.policy.snapshot().model().limits.idle();
        tokio::spawn(UNSENT_SINCE.scope(Cell::new(None), async move {
            let _running = running;
            // Dropping a stream resets it, and cancels its call.
            tokio::select! {
                biased;
                _ = stream => {}
                () = unsent_for(idle) => {}
            }
        }));
    }
}

/// Counts as one stream until it is dropped.
struct Running(watch::Sender<usize>);

impl Running {
    fn begin(running: watch::Sender<usize>) -> Self {
        running.send_modify(|count| *count += 1);
        Self(running)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

/// Returns once the caller has taken nothing of this task's response for so long.
async fn unsent_for(idle: Duration) {
    loop {
        let since = UNSENT_SINCE.with(Cell::get);
        sleep_until(since.unwrap_or_else(Instant::now) + idle).await;
        if since.is_some() && since == UNSENT_SINCE.with(Cell::get) {
            return;
        }
    }
}

/// A response's body in small pieces. hyper would queue a large frame whole, and take its stream for done.
struct Pieces {
    body: GuardBody,
    /// What is left of a large frame.
    rest: Bytes,
}

impl Pieces {
    fn new(body: GuardBody) -> Self {
        Self {
            body,
            rest: Bytes::new(),
        }
    }

    fn poll_piece(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if self.rest.is_empty() {
            let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
            match &frame {
                Some(Ok(frame))
                    if let Some(data) = frame.data_ref()
                        && data.len() > PIECE_BYTES =>
                {
                    self.rest = data.clone();
                }
                _ => return Poll::Ready(frame),
            }
        }
        // A copy, since a slice that waits for the caller would keep all of the frame in memory.
        let piece = Bytes::copy_from_slice(&self.rest[..self.rest.len().min(PIECE_BYTES)]);
        self.rest.advance(piece.len());
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }
}

impl Body for Pieces {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let piece = self.poll_piece(cx);
        // hyper asks for the next piece only when it has had room for this one.
        let _ = UNSENT_SINCE.try_with(|since| since.set(piece.is_ready().then(Instant::now)));
        piece
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        match self.body.size_hint().exact() {
            Some(length) => SizeHint::with_exact(length + self.rest.len() as u64),
            None => SizeHint::new(),
        }
    }
}
