//! Passes on what holds no answer, such as the provider's error, with its secrets masked.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, Response, response};

use crate::audit::Outcome;
use crate::body::GuardBody;
use crate::call::{Call, Ending};
use crate::finding::id;
use crate::io::body_reader::BodyReader;
use crate::io::headers::{body_changed, mask_values};
use crate::io::offload::offload;
use crate::memory::SCREENING_FACTOR;
use crate::screen::mask_only;
use crate::verdict::Stage;
use crate::wire::{
    Endpoint, Event, Framing, LaneKind, Route, Sent, Unreadable, rewrite_grpc_message,
};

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

/// A response that is an error or a count of tokens.
pub(super) async fn pass_masked(
    call: &Arc<Call>,
    mut head: response::Parts,
    mut reader: BodyReader,
) -> Result<Response<GuardBody>, Unreadable> {
    let written = reader
        .collect(call.limits().answer_bytes, call.room())
        .await?;
    let mut room = call.room();
    room.resize(SCREENING_FACTOR * written.len()).await?;
    let (shared, original) = (call.clone(), written.clone());
    let mut body = offload(written.len(), move || {
        masked(&shared, Route::read_for_masking(original))
    })
    .await;
    let is_edited = body.as_ptr() != written.as_ptr();
    if is_edited {
        body = room.attach(body);
        body_changed(&mut head.headers, Some(body.len()));
    }
    let is_error = head.status.is_client_error() || head.status.is_server_error();
    if is_error && mask_values(&mut head.headers, &call.policy.snapshot.detector) && !is_edited {
        call.audit(Stage::Answer, id::REDACTION, Outcome::Redacted);
    }
    mask_status(call, &mut head.headers);
    match head.extensions.get() {
        Some(rejection) => call.set_rejection(rejection),
        None if call.route.endpoint == Endpoint::Count && head.status.is_success() => {
            call.pass(Stage::Answer, &[])
        }
        None => call.state().ending = Ending::ProviderError,
    }
    Ok(Response::from_parts(
        head,
        GuardBody::whole(body, reader.trailers),
    ))
}

/// The data and the trailers that end a stream with the provider's error, after what was `sent`.
pub(super) fn pass_in_band(
    call: &Call,
    failure: Failure,
    sent: Sent,
) -> Result<(Bytes, Option<HeaderMap>), Unreadable> {
    let passed = match failure {
        Failure::Unreadable(fault) => return Err(fault),
        Failure::Status(mut trailers) => {
            mask_status(call, &mut trailers);
            (Bytes::new(), Some(*trailers))
        }
        Failure::Event(event) => {
            // Any text beside the error has not been searched, and an array's commas depend on
            // what was sent.
            let stands_alone = sent.framing != Framing::Array
                && event
                    .spans
                    .iter()
                    .all(|span| span.lane.kind == LaneKind::MaskOnly);
            let error = masked(call, *event);
            if stands_alone {
                (call.route.pass_error_event(sent, error), None)
            } else {
                (
                    call.route
                        .error_in_band(sent, &error)
                        .ok_or(Unreadable::Cut)?,
                    None,
                )
            }
        }
    };
    call.state().ending = Ending::ProviderError;
    Ok(passed)
}

/// The event's bytes, masked and audited: the very same ones if nothing changes.
pub(super) fn masked(call: &Call, event: Event) -> Bytes {
    let screened = mask_only(&call.answer_checks(), event);
    call.audit_redactions(Stage::Answer, &screened.redactions);
    screened.render(&[])
}

/// Masks the message of a gRPC status.
fn mask_status(call: &Call, metadata: &mut HeaderMap) {
    if rewrite_grpc_message(metadata, |message| {
        call.policy.snapshot.detector.mask(message).into_owned()
    }) {
        call.audit(Stage::Answer, id::REDACTION, Outcome::Redacted);
    }
}
