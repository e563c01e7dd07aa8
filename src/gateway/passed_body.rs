//! `idle_secs` for the bodies that pass unscreened.

use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use tokio::time::Instant;
use tower::BoxError;

use super::wait_timer::WaitTimer;
use crate::body::GuardBody;

type NextFrame = Poll<Option<Result<Frame<Bytes>, BoxError>>>;

/// A body that states this length or less is read whole before it goes on. Such a request can be sent again, and such
/// an answer can still become a rejection.
const SMALL_BYTES: u64 = 256 << 10;

pub(super) fn is_small(body: &impl Body) -> bool {
    body.size_hint()
        .exact()
        .is_some_and(|length| length <= SMALL_BYTES)
}

/// How far a request's body has come, which tells whose fault a failure is.
#[derive(Clone, Copy)]
pub(super) enum Progress {
    WaitsForCaller,
    WaitsForProvider,
    BrokenOff,
    Ended(Instant),
}

#[derive(Clone)]
pub(super) struct SharedProgress(Arc<Mutex<Progress>>);

impl SharedProgress {
    pub(super) fn get(&self) -> Progress {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set(&self, progress: Progress) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = progress;
    }
}

/// A request's body, which fails if it is not complete by a deadline.
pub(super) struct Upload {
    body: GuardBody,
    deadline: Instant,
    timer: WaitTimer,
    pub(super) progress: SharedProgress,
}

impl Upload {
    pub(super) fn new(body: GuardBody, deadline: Instant) -> Self {
        let progress = if body.is_end_stream() {
            Progress::Ended(Instant::now())
        } else {
            Progress::WaitsForProvider
        };
        Self {
            body,
            deadline,
            timer: WaitTimer::default(),
            progress: SharedProgress(Arc::new(Mutex::new(progress))),
        }
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> NextFrame {
        let this = self.get_mut();
        let frame = Pin::new(&mut this.body).poll_frame(cx);
        this.progress.set(match &frame {
            Poll::Pending => Progress::WaitsForCaller,
            Poll::Ready(Some(Err(_))) => Progress::BrokenOff,
            Poll::Ready(Some(Ok(frame))) if frame.is_data() && !this.body.is_end_stream() => {
                Progress::WaitsForProvider
            }
            Poll::Ready(_) => Progress::Ended(Instant::now()),
        });
        if frame.is_pending() && this.timer.has_expired(cx, || this.deadline) {
            return Poll::Ready(Some(Err("the request's body is late".into())));
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// An answer's body, which fails if the provider is silent for too long.
pub(super) struct Download {
    body: hyper::body::Incoming,
    idle: Duration,
    timer: WaitTimer,
}

impl Download {
    pub(super) fn new(body: hyper::body::Incoming, idle: Duration) -> Self {
        Self {
            body,
            idle,
            timer: WaitTimer::default(),
        }
    }
}

impl Body for Download {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> NextFrame {
        let this = self.get_mut();
        let frame = Pin::new(&mut this.body).poll_frame(cx);
        if frame.is_ready() {
            this.timer.stop();
        } else if this.timer.has_expired(cx, || Instant::now() + this.idle) {
            return Poll::Ready(Some(Err("the provider fell silent".into())));
        }
        frame.map_err(Into::into)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
