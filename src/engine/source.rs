//! Reads a body within the policy's limits.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::HeaderMap;
use http_body::Body;
use tokio::time::Instant;

use super::alarm::Alarm;
use super::offload::LARGE;
use crate::body::GuardBody;
use crate::wire::Unreadable;

/// The most that `next` gives at once, and that `peek` skips as white space.
const MAX_CHUNK: usize = 64 << 10;
/// A frame counts as this many bytes of work at least, so that a flood of empty ones yields too.
const FRAME_WORK: usize = 1 << 10;

pub(super) struct Source {
    body: GuardBody,
    /// Read from the body, and not yet from this.
    ahead: Bytes,
    ended: bool,
    /// What `take_ready` ran into, which the next read reports.
    fault: Option<Unreadable>,
    pub(super) trailers: Option<HeaderMap>,
    /// The longest silence.
    pub(super) idle: Duration,
    silent_since: Option<Instant>,
    alarm: Alarm,
    work: usize,
}

impl Source {
    pub(super) fn new(body: GuardBody, idle: Duration) -> Self {
        let alarm = Alarm::default();
        Self {
            body,
            ahead: Bytes::new(),
            ended: false,
            fault: None,
            trailers: None,
            idle,
            silent_since: None,
            alarm,
            work: 0,
        }
    }

    /// The next data, or `None` at the end. Nothing is lost if this is cancelled.
    pub(super) async fn next(&mut self) -> Result<Option<Bytes>, Unreadable> {
        if self.ahead.is_empty() {
            self.ahead = self.frame().await?.unwrap_or_default();
        } else {
            self.spend(MAX_CHUNK).await;
        }
        Ok(Some(self.ahead.split_to(self.ahead.len().min(MAX_CHUNK)))
            .filter(|chunk| !chunk.is_empty()))
    }

    /// Hands on about one chunk's worth of the data that can be had without waiting.
    pub(super) fn take_ready(&mut self, mut take: impl FnMut(&[u8])) {
        let mut taken = 0;
        while taken < MAX_CHUNK
            && let Some(read) = self.next().now_or_never()
        {
            self.fault = read.as_ref().err().copied();
            let Ok(Some(data)) = read else { return };
            taken += data.len();
            take(&data);
        }
    }

    /// Enough of the beginning to tell its framing.
    pub(super) async fn peek(&mut self) -> Result<&[u8], Unreadable> {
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
    pub(super) async fn probe(mut self) -> Result<(bool, GuardBody), Unreadable> {
        let Some(first) = self.frame().await? else {
            return Ok((false, GuardBody::default()));
        };
        let first = futures_util::stream::iter([Ok(http_body::Frame::data(first))]);
        let frames =
            futures_util::StreamExt::chain(first, http_body_util::BodyStream::new(self.body));
        Ok((
            true,
            GuardBody::new(http_body_util::StreamBody::new(frames)),
        ))
    }

    /// Puts back what `collect` gave.
    pub(super) fn unread(&mut self, data: Bytes) {
        self.ahead = data;
    }

    /// All the rest. A body that came in one frame is not copied.
    pub(super) async fn collect(&mut self, limit: usize) -> Result<Bytes, Unreadable> {
        let (mut first, mut all) = (std::mem::take(&mut self.ahead), Vec::new());
        loop {
            let announced = usize::try_from(self.body.size_hint().lower()).unwrap_or(usize::MAX);
            if (first.len() + all.len()).saturating_add(announced) > limit {
                return Err(Unreadable::TooLarge);
            }
            match self.frame().await? {
                Some(data) if first.is_empty() && all.is_empty() => first = data,
                Some(data) => {
                    all.extend_from_slice(&std::mem::take(&mut first));
                    all.extend_from_slice(&data);
                }
                None => return Ok(if all.is_empty() { first } else { all.into() }),
            }
        }
    }

    async fn frame(&mut self) -> Result<Option<Bytes>, Unreadable> {
        self.fault.map_or(Ok(()), Err)?;
        while !self.ended {
            self.spend(FRAME_WORK).await;
            let frame = poll_fn(|cx| match Pin::new(&mut self.body).poll_frame(cx) {
                Poll::Ready(frame) => {
                    Poll::Ready(frame.transpose().map_err(|_| Unreadable::Broken))
                }
                Poll::Pending => {
                    self.work = 0;
                    let deadline = *self.silent_since.get_or_insert_with(Instant::now) + self.idle;
                    self.alarm
                        .poll(cx, deadline)
                        .map(|()| Err(Unreadable::Stalled))
                }
            });
            match frame.await?.map(http_body::Frame::into_data) {
                None => self.ended = true,
                Some(Ok(data)) if data.is_empty() => {}
                Some(Ok(data)) => {
                    self.silent_since = None;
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
