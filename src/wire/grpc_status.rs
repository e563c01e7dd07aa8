//! gRPC statuses and metadata. A refusal needs them even where no gRPC dialect is built in.

use http::{HeaderMap, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};
use serde::Serialize;

use super::json_string::escaped_json;
use crate::rejection::{Rejection, RejectionCode};
use crate::verdict::Hint;

const STATUS: &str = "grpc-status";
const MESSAGE: &str = "grpc-message";
const RESERVED: &AsciiSet = &CONTROLS.add(b'%');
/// Clients refuse more than 8 KiB of metadata in all.
const MAX_MESSAGE_CHARS: usize = 256;
const MAX_DETAILS: usize = 4096;

pub(super) fn rejection_metadata(rejection: &Rejection) -> HeaderMap {
    let mut metadata = HeaderMap::new();
    let status = match rejection.code() {
        RejectionCode::BadRequest => 3, // INVALID_ARGUMENT
        RejectionCode::Blocked | RejectionCode::ApprovalRequired => 9, // FAILED_PRECONDITION
        RejectionCode::NotChecked => 10, // ABORTED
    };
    metadata.insert(STATUS, HeaderValue::from(status));
    set_message(
        &mut metadata,
        &rejection
            .message()
            .chars()
            .take(MAX_MESSAGE_CHARS)
            .collect::<String>(),
    );
    metadata.insert(
        "x-guardrails-code",
        HeaderValue::from_static(rejection.code().as_str()),
    );
    let brief = || {
        let (code, guardrail, stage) = (
            rejection.code().as_str(),
            rejection.guardrail(),
            rejection.stage(),
        );
        details(
            &serde_json::json!({"code": code, "guardrail": guardrail, "stage": stage, "approval_id": rejection.approval_id()}),
        )
    };
    metadata.extend(
        details(rejection)
            .or_else(brief)
            .map(|value| (http::HeaderName::from_static("x-guardrails-details"), value)),
    );
    metadata
}

/// Adds as many of the hints as fit.
pub(crate) fn add_grpc_hints(trailers: &mut HeaderMap, hints: &[Hint]) {
    if let Some(value) = (1..=hints.len().min(64))
        .rev()
        .find_map(|count| details(&&hints[..count]))
    {
        trailers.insert("x-guardrails-hints", value);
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
    let Some(old) = metadata.get(MESSAGE).map(|it| {
        percent_decode(it.as_bytes())
            .decode_utf8_lossy()
            .into_owned()
    }) else {
        return false;
    };
    let new = rewrite(&old);
    if new != old {
        set_message(metadata, &new);
        metadata.remove("grpc-status-details-bin");
    }
    new != old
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
