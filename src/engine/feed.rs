//! A provider's stream as events, up to its end or its failure.

use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;

use super::answer::mask_status;
use super::call::Call;
use super::source::Source;
use crate::audit::Outcome;
use crate::finding::id;
use crate::stream::Transcript;
use crate::verdict::Stage;
use crate::wire::{Event, Framing, LaneKind, Reader, Sent, Unreadable, grpc_failed};

/// How long the end of the body is awaited once the stream has said that it is complete.
const LINGER: Duration = Duration::from_secs(1);

/// Why a stream cannot go on.
pub(super) enum Failure {
    Unreadable(Unreadable),
    /// The provider's own error: an event, or gRPC trailers.
    Event(Box<Event>),
    Status(Box<HeaderMap>),
}

impl From<Unreadable> for Failure {
    fn from(fault: Unreadable) -> Self {
        Self::Unreadable(fault)
    }
}

pub(super) struct Feed {
    source: Source,
    reader: Reader,
    label: Framing,
    ended: bool,
}

impl Feed {
    pub(super) fn new(call: &Call, source: Source, label: Framing) -> Box<Self> {
        let reader = Reader::new(call.route.clone(), Some(label), call.limits().answer_bytes);
        Box::new(Self {
            source,
            reader,
            label,
            ended: false,
        })
    }

    pub(super) fn framing(&self) -> Framing {
        self.reader.framing().unwrap_or(self.label)
    }

    pub(super) fn ends_unmarked(&self) -> bool {
        self.reader.ends_unmarked()
    }

    /// The size of the next event. Any after it came in the same chunk, and so are small.
    pub(super) fn next_len(&mut self) -> usize {
        self.reader.next_len()
    }

    /// Waits for more of the stream, and says whether it has ended. Nothing is lost if this is cancelled.
    pub(super) async fn fill(&mut self) -> Result<bool, Unreadable> {
        if self.reader.is_marked() {
            self.source.idle = LINGER;
        }
        match self.source.next().await {
            Ok(Some(chunk)) => self.reader.push(&chunk),
            Err(fault) if !self.reader.is_marked() => return Err(fault),
            Ok(None) | Err(_) => self.ended = true,
        }
        Ok(self.ended)
    }

    /// Adds what else has already come.
    pub(super) fn top_up(&mut self) {
        self.source.take_ready(|chunk| self.reader.push(chunk));
    }

    /// The next event of what has come. After the last one, it is a failure if the stream is not complete.
    pub(super) fn next(&mut self) -> Result<Option<Event>, Failure> {
        let is_grpc = self.label == Framing::Grpc;
        let failed = self.source.trailers.as_ref().and_then(grpc_failed);
        let is_over = self.ended && !(is_grpc && failed == Some(true));
        match self.reader.next(is_over)? {
            Some(event) if event.signals.failed => Err(Failure::Event(event.into())),
            None if self.ended && !is_over => Err(Failure::Status(
                self.take_trailers().unwrap_or_default().into(),
            )),
            None if self.ended && (!self.reader.is_complete() || (is_grpc && failed.is_none())) => {
                Err(Unreadable::Cut.into())
            }
            event => Ok(event),
        }
    }

    pub(super) fn take_trailers(&mut self) -> Option<HeaderMap> {
        self.source.trailers.take()
    }
}

impl Failure {
    /// The provider's error, masked, as all that follows what was sent.
    pub(super) fn pass_on(
        self,
        call: &Call,
        sent: Sent,
    ) -> Result<(Bytes, Option<HeaderMap>), Unreadable> {
        let passed = match self {
            Self::Unreadable(fault) => return Err(fault),
            Self::Status(mut trailers) => {
                mask_status(call, &mut trailers);
                (Bytes::new(), Some(*trailers))
            }
            Self::Event(event) => {
                // Any text beside the error has not been searched, and an array's commas depend on what was sent.
                let stands_alone = sent.framing != Framing::Array
                    && event
                        .spans
                        .iter()
                        .all(|span| span.lane.kind == LaneKind::MaskOnly);
                let mut transcript = Transcript::of(*event);
                transcript.mask(&call.scope.snapshot.detector);
                if transcript.is_edited() {
                    call.audit(Stage::Answer, id::REDACTION, Outcome::Redacted, &[]);
                }
                let error = transcript.render(&[]);
                (
                    if stands_alone {
                        call.route.pass_error_event(sent, error)
                    } else {
                        call.route
                            .error_in_band(sent, &error)
                            .ok_or(Unreadable::Cut)?
                    },
                    None,
                )
            }
        };
        call.state().ending = "provider_error";
        Ok(passed)
    }
}
