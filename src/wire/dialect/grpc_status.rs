//! gRPC statuses and metadata. A refusal needs them even where no gRPC dialect is built in.

use http::{HeaderMap, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};
use serde::Serialize;

use crate::rejection::{Rejection, RejectionCode};
use crate::verdict::Hint;
use crate::wire::json::escaped_json;

const STATUS: &str = "grpc-status";
const MESSAGE: &str = "grpc-message";
const RESERVED: &AsciiSet = &CONTROLS.add(b'%');
/// Clients refuse more than 8 KiB of metadata in all.
const MAX_MESSAGE_CHARS: usize = 256;
const MAX_DETAILS: usize = 4096;

pub(crate) fn rejection_metadata(rejection: &Rejection) -> HeaderMap {
    let mut metadata = HeaderMap::new();
    let status = match rejection.code() {
        RejectionCode::BadRequest => 3, // INVALID_ARGUMENT
        RejectionCode::Blocked | RejectionCode::ApprovalRequired => 9, // FAILED_PRECONDITION
        RejectionCode::NotChecked => 10, // ABORTED
    };
    metadata.insert(STATUS, HeaderValue::from(status));
    let message: String = rejection
        .message()
        .chars()
        .take(MAX_MESSAGE_CHARS)
        .collect();
    set_message(&mut metadata, &message);
    metadata.insert(
        "x-guardrails-code",
        HeaderValue::from_static(rejection.code().as_str()),
    );
    if let Some(value) = details(rejection).or_else(|| brief_details(rejection)) {
        metadata.insert("x-guardrails-details", value);
    }
    metadata
}

/// The trailers of a blocked call that is answered with a text: a success, with the rejection's code and details.
pub(crate) fn reply_trailers(rejection: &Rejection) -> HeaderMap {
    let mut trailers = rejection_metadata(rejection);
    trailers.insert(STATUS, HeaderValue::from(0));
    trailers.remove(MESSAGE);
    trailers
}

fn brief_details(rejection: &Rejection) -> Option<HeaderValue> {
    details(&serde_json::json!({
        "code": rejection.code().as_str(),
        "guardrail": rejection.guardrail(),
        "stage": rejection.stage(),
        "approval_id": rejection.approval_id(),
    }))
}

/// Adds as many of the hints as fit.
pub(crate) fn add_grpc_hints(trailers: &mut HeaderMap, hints: &[Hint]) {
    for count in (1..=hints.len().min(64)).rev() {
        if let Some(value) = details(&&hints[..count]) {
            trailers.insert("x-guardrails-hints", value);
            return;
        }
    }
}

/// Whether these headers or trailers hold an error status, or `None` if they hold no status.
pub(crate) fn grpc_failed(metadata: &HeaderMap) -> Option<bool> {
    metadata.get(STATUS).map(|status| status != "0")
}

/// Replaces the status message if `rewrite` gives another, and then drops the binary details that repeat it.
pub(crate) fn rewrite_grpc_message(
    metadata: &mut HeaderMap,
    rewrite: impl FnOnce(&str) -> String,
) -> bool {
    let Some(encoded) = metadata.get(MESSAGE) else {
        return false;
    };
    let old = percent_decode(encoded.as_bytes()).decode_utf8_lossy();
    let new = rewrite(&old);
    if new == old {
        return false;
    }
    set_message(metadata, &new);
    metadata.remove("grpc-status-details-bin");
    true
}

fn set_message(metadata: &mut HeaderMap, message: &str) {
    let encoded = HeaderValue::try_from(utf8_percent_encode(message, RESERVED).to_string());
    metadata.insert(MESSAGE, encoded.unwrap_or(HeaderValue::from_static("")));
}

/// JSON in ASCII, which metadata can carry as it is.
fn details(value: &impl Serialize) -> Option<HeaderValue> {
    let json = escaped_json(value, |c| c >= '\u{7f}');
    HeaderValue::try_from(json)
        .ok()
        .filter(|value| value.len() <= MAX_DETAILS)
}
