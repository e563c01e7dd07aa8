//! Writes the stream that the caller gets: data, keep-alives, and an error at its end.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use bytes::Bytes;
use http_body::Frame;
use tokio::time::Instant;
use tower::BoxError;

use crate::body::GuardBody;
use crate::call::{Call, Ending, OpenStream};
use crate::io::deadline_timer::DeadlineTimer;
use crate::io::written_body::{FrameSender, written_by};
use crate::rejection::Rejection;
use crate::wire::{Begun, Framing, Sent};

pub(super) struct BodyWriter {
    pub(super) call: Arc<Call>,
    pub(super) sent: Sent,
    /// How far the answer has got, if a block is to end it as a reply.
    begun: Option<Box<Begun>>,
    sender: FrameSender,
    quiet_since: Instant,
    timer: DeadlineTimer,
    open: OpenStream,
}

impl BodyWriter {
    /// The body of what `write` sends.
    pub(super) fn body<F>(
        call: Arc<Call>,
        framing: Framing,
        write: impl FnOnce(Self) -> F,
    ) -> GuardBody
    where
        F: Future<Output = ()> + Send + 'static,
    {
        written_by(|sender| {
            let sent = Sent::nothing(framing);
            write(Self {
                open: call.report.open_stream(),
                call,
                sent,
                begun: None,
                sender,
                quiet_since: Instant::now(),
                timer: DeadlineTimer::default(),
            })
        })
    }

    pub(super) async fn send(&mut self, frame: Result<Frame<Bytes>, BoxError>) {
        if let Some(data) = frame.as_ref().ok().and_then(Frame::data_ref) {
            if data.is_empty() {
                return;
            }
            self.sent.note(data);
            if let Some(begun) = &mut self.begun {
                self.call
                    .route
                    .note_delivered(begun, self.sent.framing, data);
            }
        }
        self.quiet_since = Instant::now();
        self.sender.send(frame).await;
    }

    pub(super) async fn data(&mut self, data: Bytes) {
        self.send(Ok(Frame::data(data))).await;
    }

    /// Has a block end the stream as a reply, if the call wants that. All data from now on must be
    /// whole events.
    pub(super) fn prepare_reply(&mut self) {
        let request = self.call.state().request_for_reply.clone();
        self.begun = request.map(|request| Box::new(Begun::new(&request)));
    }

    /// Ends the stream with a rejection that is already on record.
    pub(super) async fn reject(&mut self, rejection: Rejection) {
        if let Some(begun) = self.begun.take()
            && let Some(reply) =
                self.call
                    .route
                    .reply_in_band(self.sent, &begun, rejection.reply(), &rejection)
        {
            self.data(reply).await;
            if let Some(trailers) = self.call.route.reply_trailers(&rejection) {
                self.send(Ok(Frame::trailers(trailers))).await;
            }
            return;
        }
        match self.call.route.reject_in_band(self.sent, &rejection) {
            Some(frame) => self.send(Ok(frame)).await,
            None => self.send(Err(rejection.into())).await,
        }
    }

    /// Ends the stream as not checked.
    pub(super) async fn fail(&mut self, reason: impl std::fmt::Display) {
        let rejection = Rejection::bad_answer(reason);
        self.call.audit_rejection(&rejection, &[]);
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
        let interval = self.call.limits().keep_alive();
        let Some(interval) = interval.filter(|_| !self.call.is_in_process) else {
            return work.await;
        };
        let mut work = pin!(work);
        loop {
            let done = poll_fn(|cx| match work.as_mut().poll(cx) {
                Poll::Ready(result) => Poll::Ready(Some(result)),
                Poll::Pending => self
                    .timer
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

/// A writer is dropped at its stream's end, or with the body.
impl Drop for BodyWriter {
    fn drop(&mut self) {
        // Each message has had a verdict of its own.
        self.open.has_verdict = self.call.route.has_messages()
            || !matches!(self.call.state().ending, Ending::Cancelled);
    }
}
