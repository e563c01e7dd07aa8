//! The headers that screening reads, removes or corrects.

use std::borrow::Cow;

use http::header::{
    ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, SET_COOKIE, TRANSFER_ENCODING,
};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::secrets::{Detector, MASK};

const PRIVATE_PREFIX: &str = "x-guardrails-";
const REQUEST_IDS: [&str; 4] = [
    "x-request-id",
    "request-id",
    "apim-request-id",
    "x-amzn-requestid",
];
const MAX_REQUEST_ID: usize = 128;
const VALIDATORS: [&str; 7] = [
    "etag",
    "digest",
    "content-digest",
    "repr-digest",
    "content-md5",
    "x-goog-hash",
    "accept-ranges",
];

/// The value of `x-guardrails-approval`, which outlives the header.
#[derive(Clone)]
pub(crate) struct Ticket(pub(crate) HeaderValue);

/// Removes every `x-guardrails-*` header.
pub(crate) fn strip_private(request: &mut Parts) {
    let private: Vec<HeaderName> = request
        .headers
        .keys()
        .filter(|name| name.as_str().starts_with(PRIVATE_PREFIX))
        .cloned()
        .collect();
    for name in private {
        let value = request.headers.remove(&name);
        if let (Some(ticket), "x-guardrails-approval") = (value, name.as_str()) {
            request.extensions.insert(Ticket(ticket));
        }
    }
}

pub(crate) fn is_encoded(headers: &HeaderMap) -> bool {
    headers
        .get_all(CONTENT_ENCODING)
        .iter()
        .any(|value| !value.is_empty() && !value.as_bytes().eq_ignore_ascii_case(b"identity"))
}

/// Asks for an answer that can be read. gRPC's gzip is decoded, but a clean message goes on as it is.
pub(crate) fn ask_for_plain(headers: &mut HeaderMap) {
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    if let Some(accepted) = headers.get_mut("grpc-accept-encoding") {
        let gzip = accepted
            .to_str()
            .is_ok_and(|names| names.split(',').any(|name| name.trim() == "gzip"));
        *accepted = HeaderValue::from_static(if gzip { "gzip" } else { "identity" });
    }
}

/// Removes what vouches for the exact bytes of a body.
pub(crate) fn drop_validators(headers: &mut HeaderMap) {
    for name in VALIDATORS {
        headers.remove(name);
    }
}

/// For a body that has changed or may. `length` is given where HTTP is to state it.
pub(crate) fn body_changed(headers: &mut HeaderMap, length: Option<usize>) {
    drop_validators(headers);
    headers.remove(CONTENT_LENGTH);
    if let Some(length) = length {
        headers.remove(TRANSFER_ENCODING);
        headers.insert(CONTENT_LENGTH, length.into());
    }
}

/// Masks the secrets in an error's headers, and says whether there were any. Cookies are the caller's own.
pub(crate) fn mask_values(headers: &mut HeaderMap, detector: &Detector) -> bool {
    let mut changed = false;
    for (name, value) in headers.iter_mut() {
        if name == SET_COOKIE || name == CONTENT_LENGTH {
            continue;
        }
        if let Cow::Owned(masked) = detector.mask(&String::from_utf8_lossy(value.as_bytes())) {
            *value = masked.try_into().unwrap_or(HeaderValue::from_static(MASK));
            changed = true;
        }
    }
    changed
}

/// What a rejection keeps of the answer that it replaces: a browser needs the CORS headers to read
/// it, and the provider's support the request id.
pub(crate) fn kept_on_rejection(headers: &HeaderMap) -> HeaderMap {
    let mut kept = HeaderMap::new();
    for (name, value) in headers {
        let text = name.as_str();
        if text.starts_with("access-control-") || text == "vary" || REQUEST_IDS.contains(&text) {
            // A clone would keep the client's read buffer alive for as long as the stream.
            let copy = HeaderValue::from_bytes(value.as_bytes());
            kept.append(name, copy.unwrap_or_else(|_| value.clone()));
        }
    }
    kept
}

pub(crate) fn request_id(headers: &HeaderMap) -> Option<&str> {
    let id = REQUEST_IDS.iter().find_map(|&name| headers.get(name))?;
    id.to_str().ok().filter(|id| id.len() <= MAX_REQUEST_ID)
}
