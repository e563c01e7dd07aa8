//! A streaming body written by an async function. Nothing is spawned: reading the body runs the function.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body::{Body, Frame};
use tokio::time::Instant;
use tower::BoxError;

use super::alarm::Alarm;
use super::call::Call;
use super::report::lock;
use crate::body::GuardBody;
use crate::rejection::Rejection;
use crate::wire::{Framing, Sent};

type Slot = Arc<Mutex<Option<Result<Frame<Bytes>, BoxError>>>>;

pub(super) struct Outlet {
    call: Arc<Call>,
    slot: Slot,
    pub(super) sent: Sent,
    quiet_since: Instant,
    alarm: Alarm,
}

impl Outlet {
    /// The body of what `write` sends. It runs only while the body is read, which is how backpressure reaches it.
    pub(super) fn body<F>(
        call: Arc<Call>,
        framing: Framing,
        write: impl FnOnce(Self) -> F,
    ) -> GuardBody
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let slot = Slot::default();
        let sent = Sent::nothing(framing);
        let outlet = Self {
            call,
            slot: slot.clone(),
            sent,
            quiet_since: Instant::now(),
            alarm: Alarm::default(),
        };
        GuardBody::new(Written {
            writer: Some(Box::pin(write(outlet))),
            slot,
        })
    }

    pub(super) async fn send(&mut self, frame: Result<Frame<Bytes>, BoxError>) {
        if let Some(data) = frame.as_ref().ok().and_then(Frame::data_ref) {
            if data.is_empty() {
                return;
            }
            self.sent.note(data);
        }
        self.quiet_since = Instant::now();
        *lock(&self.slot) = Some(frame);
        // No waker is needed: the body returns the frame, and its reader then polls again.
        let mut handed_over = false;
        poll_fn(|_| {
            if std::mem::replace(&mut handed_over, true) {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
    }

    pub(super) async fn data(&mut self, data: Bytes) {
        self.send(Ok(Frame::data(data))).await;
    }

    /// Ends the stream with a rejection that is already on record.
    pub(super) async fn reject(&mut self, rejection: Rejection) {
        let frame = self.call.route.reject_in_band(self.sent, &rejection);
        self.send(frame.ok_or_else(|| rejection.into())).await;
    }

    /// Ends the stream as not checked.
    pub(super) async fn fail(&mut self, reason: impl std::fmt::Display) {
        let rejection = Rejection::bad_answer(reason);
        self.call.record(&rejection, &[]);
        self.reject(rejection).await;
    }

    pub(super) async fn keep_alive(&mut self) {
        self.quiet_since = Instant::now();
        if let Some(keep_alive) = self.call.route.keep_alive(self.sent) {
            self.data(keep_alive).await;
        }
    }

    /// Awaits `work`, with a keep-alive whenever the stream has been quiet for the policy's interval.
    pub(super) async fn keeping_alive<T>(&mut self, work: impl Future<Output = T>) -> T {
        let Some(interval) = self.call.limits().keep_alive() else {
            return work.await;
        };
        let mut work = pin!(work);
        loop {
            let done = poll_fn(|cx| match work.as_mut().poll(cx) {
                Poll::Ready(result) => Poll::Ready(Some(result)),
                Poll::Pending => self
                    .alarm
                    .poll(cx, self.quiet_since + interval)
                    .map(|()| None),
            });
            match done.await {
                Some(result) => return result,
                None => self.keep_alive().await,
            }
        }
    }
}

struct Written {
    writer: Option<BoxFuture<'static, ()>>,
    slot: Slot,
}

impl Body for Written {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if self
            .writer
            .as_mut()
            .is_none_or(|writer| writer.as_mut().poll(cx).is_ready())
        {
            self.writer = None;
            return Poll::Ready(None);
        }
        lock(&self.slot)
            .take()
            .map_or(Poll::Pending, |frame| Poll::Ready(Some(frame)))
    }
}
