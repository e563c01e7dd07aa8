//! Reads a body within the policy's limits.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use http::HeaderMap;
use http_body::{Body, Frame};
use http_body_util::{BodyStream, StreamBody};
use tokio::time::Instant;

use super::deadline_timer::DeadlineTimer;
use super::offload::LARGE;
use crate::body::GuardBody;
use crate::memory::{NoRoom, Reservation};
use crate::wire::Unreadable;

/// The most that `next` gives at once, and that `peek` skips as white space.
const MAX_CHUNK: usize = 64 << 10;
/// A frame counts as this many bytes of work at least, so that a flood of empty ones yields too.
const FRAME_WORK: usize = 1 << 10;

pub(crate) struct BodyReader {
    body: GuardBody,
    /// Read from the body, and not yet from this.
    ahead: Bytes,
    ended: bool,
    /// What `take_ready` ran into, which the next read reports.
    fault: Option<Unreadable>,
    pub(crate) trailers: Option<HeaderMap>,
    /// The longest silence.
    pub(crate) idle: Duration,
    /// `idle` is the longest that all of the body may take, from the first wait on.
    pub(crate) idle_covers_all: bool,
    silent_since: Option<Instant>,
    timer: DeadlineTimer,
    work: usize,
}

impl BodyReader {
    pub(crate) fn new(body: GuardBody, idle: Duration) -> Self {
        let timer = DeadlineTimer::default();
        Self {
            body,
            ahead: Bytes::new(),
            ended: false,
            fault: None,
            trailers: None,
            idle,
            idle_covers_all: false,
            silent_since: None,
            timer,
            work: 0,
        }
    }

    /// The next data, or `None` at the end. Nothing is lost if this is cancelled.
    pub(crate) async fn next(&mut self) -> Result<Option<Bytes>, Unreadable> {
        if self.ahead.is_empty() {
            self.ahead = self.frame().await?.unwrap_or_default();
        } else {
            self.spend(MAX_CHUNK).await;
        }
        if self.ahead.is_empty() {
            return Ok(None);
        }
        Ok(Some(self.ahead.split_to(self.ahead.len().min(MAX_CHUNK))))
    }

    /// Hands on about one chunk's worth of the data that can be had without waiting.
    pub(crate) fn take_ready(&mut self, mut take: impl FnMut(&[u8])) {
        let mut taken = 0;
        while taken < MAX_CHUNK {
            match self.next().now_or_never() {
                Some(Ok(Some(data))) => {
                    taken += data.len();
                    take(&data);
                }
                Some(Err(fault)) => return self.fault = Some(fault),
                Some(Ok(None)) | None => return,
            }
        }
    }

    /// Enough of the beginning to tell its framing.
    pub(crate) async fn peek(&mut self) -> Result<&[u8], Unreadable> {
        let mut start = Vec::new();
        let mut significant = 0;
        while significant < "\u{feff}event:".len() && start.len() < MAX_CHUNK {
            let Some(data) = self.frame().await? else {
                break;
            };
            significant += data
                .iter()
                .filter(|byte| !byte.is_ascii_whitespace())
                .take(16)
                .count();
            if start.is_empty() && significant >= 16 {
                self.ahead = data;
                return Ok(&self.ahead);
            }
            start.extend_from_slice(&data);
        }
        self.ahead = start.into();
        Ok(&self.ahead)
    }

    /// Whether there is any data, and the body as it was.
    pub(crate) async fn probe(mut self) -> Result<(bool, GuardBody), Unreadable> {
        let Some(first) = self.frame().await? else {
            return Ok((false, GuardBody::default()));
        };
        let first = stream::iter([Ok(Frame::data(first))]);
        let frames = first.chain(BodyStream::new(self.body));
        Ok((true, GuardBody::new(StreamBody::new(frames))))
    }

    /// Puts back what `collect` gave.
    pub(crate) fn unread(&mut self, data: Bytes) {
        self.ahead = data;
    }

    /// All the rest, which takes `room` for as long as it is alive. A body that came in one frame is
    /// not copied.
    pub(crate) async fn collect(
        &mut self,
        limit: usize,
        mut room: Reservation,
    ) -> Result<Bytes, Unreadable> {
        let mut first = std::mem::take(&mut self.ahead);
        let mut all = Vec::new();
        loop {
            let length = first.len() + all.len();
            let announced = usize::try_from(self.body.size_hint().lower()).unwrap_or(usize::MAX);
            if length.saturating_add(announced) > limit {
                return Err(Unreadable::TooLarge);
            }
            room.resize(length).await?;
            let Some(data) = self.frame().await? else {
                break;
            };
            if length == 0 {
                first = data;
                continue;
            }
            // Growing step by step would leave copies behind. Pages that stay empty cost nothing.
            all.reserve(first.len() + announced.max(data.len()));
            all.extend_from_slice(&std::mem::take(&mut first));
            all.extend_from_slice(&data);
        }
        Ok(room.attach(if all.is_empty() { first } else { all.into() }))
    }

    async fn frame(&mut self) -> Result<Option<Bytes>, Unreadable> {
        if let Some(fault) = self.fault {
            return Err(fault);
        }
        while !self.ended {
            self.spend(FRAME_WORK).await;
            let frame = poll_fn(|cx| match Pin::new(&mut self.body).poll_frame(cx) {
                Poll::Ready(frame) => {
                    Poll::Ready(frame.transpose().map_err(|_| Unreadable::Broken))
                }
                Poll::Pending => {
                    self.work = 0;
                    let deadline = *self.silent_since.get_or_insert_with(Instant::now) + self.idle;
                    self.timer
                        .poll(cx, deadline)
                        .map(|()| Err(Unreadable::Stalled))
                }
            });
            match frame.await?.map(http_body::Frame::into_data) {
                None => self.ended = true,
                Some(Ok(data)) if data.is_empty() => {}
                Some(Ok(data)) => {
                    if !self.idle_covers_all {
                        self.silent_since = None;
                    }
                    self.work += data.len().min(MAX_CHUNK);
                    return Ok(Some(data));
                }
                Some(Err(frame)) => self.trailers = frame.into_trailers().ok(),
            }
        }
        Ok(None)
    }

    /// Yields now and then, so that a body that is always ready does not starve other tasks.
    async fn spend(&mut self, work: usize) {
        self.work += work;
        if self.work > LARGE {
            self.work = 0;
            tokio::task::yield_now().await;
        }
    }
}

impl From<NoRoom> for Unreadable {
    fn from(_: NoRoom) -> Self {
        Self::NoRoom
    }
}
