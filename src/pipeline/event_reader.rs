//! A provider's stream as events, up to its end or its failure.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;

use super::provider_error::{Failure, masked};
use crate::call::Call;
use crate::io::body_reader::BodyReader;
use crate::wire::{Event, Framing, Reader, Unreadable, grpc_failed};

/// How long the end of the body is awaited once the stream has said that it is complete.
const LINGER: Duration = Duration::from_secs(1);
const LONGEST_KEEP_ALIVE: usize = 256;

pub(super) struct EventReader {
    call: Arc<Call>,
    body: BodyReader,
    reader: Reader,
    /// The framing that the headers claim.
    label: Framing,
    has_ended: bool,
    /// The last comment that held nothing to mask. Keep-alives are all alike.
    clean_comment: Vec<u8>,
}

impl EventReader {
    pub(super) fn new(call: &Arc<Call>, body: BodyReader, label: Framing) -> Box<Self> {
        let reader = Reader::new(call.route.clone(), Some(label), call.limits().answer_bytes);
        Box::new(Self {
            call: call.clone(),
            body,
            reader,
            label,
            has_ended: false,
            clean_comment: Vec::new(),
        })
    }

    pub(super) fn framing(&self) -> Framing {
        self.reader.framing().unwrap_or(self.label)
    }

    pub(super) fn ends_unmarked(&self) -> bool {
        self.reader.ends_unmarked()
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// About the most bytes that reading the events that have come may take.
    pub(super) fn work_size(&mut self) -> usize {
        self.reader.next_len()
    }

    /// The bytes that have come and are no events yet.
    pub(super) fn buffered(&self) -> usize {
        self.reader.buffered()
    }

    /// Waits for more of the stream. Nothing is lost if this is cancelled.
    pub(super) async fn fill(&mut self) -> Result<(), Unreadable> {
        if self.reader.is_marked() {
            self.body.idle = LINGER;
        }
        match self.body.next().await {
            Ok(Some(chunk)) => self.reader.push(&chunk),
            Err(fault) if !self.reader.is_marked() => return Err(fault),
            Ok(None) | Err(_) => self.has_ended = true,
        }
        Ok(())
    }

    /// Adds what else has already come.
    pub(super) fn top_up(&mut self) {
        self.body.take_ready(|chunk| self.reader.push(chunk));
    }

    /// The next event of what has come. After the last one, it is a failure if the stream is not complete.
    pub(super) fn next(&mut self) -> Result<Option<Event>, Failure> {
        let is_grpc = self.label == Framing::Grpc;
        let has_failed = self.body.trailers.as_ref().and_then(grpc_failed);
        let has_error_status = is_grpc && has_failed == Some(true);
        match self.reader.next(self.has_ended && !has_error_status)? {
            Some(event) if event.signals.failed => Err(Failure::Event(event.into())),
            // Keep-alives can be very many. Once masked, they need no more than their bytes.
            Some(event) if event.is_comment() => Ok(Some(Event::blank(self.masked_comment(event)))),
            Some(event) => Ok(Some(event)),
            None if !self.has_ended => Ok(None),
            None if has_error_status => Err(Failure::Status(
                self.take_trailers().unwrap_or_default().into(),
            )),
            None if !self.reader.is_complete() || (is_grpc && has_failed.is_none()) => {
                Err(Unreadable::Cut.into())
            }
            None => Ok(None),
        }
    }

    fn masked_comment(&mut self, comment: Event) -> Bytes {
        let written = comment.raw.clone();
        if written == self.clean_comment {
            return written;
        }
        let masked = masked(&self.call, comment);
        if masked == written && written.len() <= LONGEST_KEEP_ALIVE {
            self.clean_comment = written.to_vec();
        }
        masked
    }

    pub(super) fn take_trailers(&mut self) -> Option<HeaderMap> {
        self.body.trailers.take()
    }
}
