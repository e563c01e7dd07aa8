//! The headers that screening reads, removes or corrects.

use std::borrow::Cow;

use http::header::{
    ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, COOKIE, SET_COOKIE, TRANSFER_ENCODING,
};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue};
use sha2::{Digest, Sha256};

use crate::secrets::{Detector, MASK};

const PRIVATE_PREFIX: &str = "x-guardrails-";
const CREDENTIALS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];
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
pub(super) struct Ticket(pub(super) HeaderValue);

/// Removes every `x-guardrails-*` header.
pub(crate) fn strip_private(request: &mut Parts) {
    let private: Vec<HeaderName> = request
        .headers
        .keys()
        .filter(|name| name.as_str().starts_with(PRIVATE_PREFIX))
        .cloned()
        .collect();
    for name in private {
        if let Some(ticket) = request
            .headers
            .remove(&name)
            .filter(|_| name == "x-guardrails-approval")
        {
            request.extensions.insert(Ticket(ticket));
        }
    }
}

pub(super) fn is_encoded(headers: &HeaderMap) -> bool {
    headers
        .get_all(CONTENT_ENCODING)
        .iter()
        .any(|value| !value.is_empty() && !value.as_bytes().eq_ignore_ascii_case(b"identity"))
}

/// Asks for an answer that can be read. gRPC's gzip is decoded, but a clean message goes on as it is.
pub(super) fn ask_for_plain(headers: &mut HeaderMap) {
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
pub(super) fn body_changed(headers: &mut HeaderMap, length: Option<usize>) {
    drop_validators(headers);
    headers.remove(CONTENT_LENGTH);
    if let Some(length) = length {
        headers.remove(TRANSFER_ENCODING);
        headers.insert(CONTENT_LENGTH, length.into());
    }
}

/// Masks the secrets in an error's headers, and says whether there were any. Cookies are the caller's own.
pub(super) fn mask_values(headers: &mut HeaderMap, detector: &Detector) -> bool {
    let mut changed = false;
    for (_, value) in headers
        .iter_mut()
        .filter(|(name, _)| ![SET_COOKIE, CONTENT_LENGTH].contains(name))
    {
        if let Cow::Owned(masked) = detector.mask(&String::from_utf8_lossy(value.as_bytes())) {
            *value = masked.try_into().unwrap_or(HeaderValue::from_static(MASK));
            changed = true;
        }
    }
    changed
}

pub(super) fn has_credential(headers: &HeaderMap) -> bool {
    CREDENTIALS
        .iter()
        .any(|&name| headers.get(name).is_some_and(|value| !value.is_empty()))
}

/// Hashes fields so that no two sequences of them give the same input.
#[derive(Default)]
pub(super) struct Fingerprint(Sha256);

impl Fingerprint {
    /// Begins with the method, the path, the query and the credentials.
    pub(super) fn of(request: &Parts, with_cookies: bool) -> Self {
        let target = request
            .uri
            .path_and_query()
            .map_or("", |target| target.as_str());
        let mut fingerprint = Self::default().field(request.method.as_str()).field(target);
        for name in CREDENTIALS
            .into_iter()
            .chain(with_cookies.then_some(COOKIE.as_str()))
        {
            fingerprint = fingerprint.header(&request.headers, name);
        }
        fingerprint
    }

    pub(super) fn header(self, headers: &HeaderMap, name: &str) -> Self {
        headers
            .get_all(name)
            .iter()
            .fold(self, |fingerprint, value| {
                fingerprint.field(name).field(value)
            })
    }

    pub(super) fn field(mut self, field: impl AsRef<[u8]>) -> Self {
        self.0.update((field.as_ref().len() as u64).to_le_bytes());
        self.0.update(field);
        self
    }

    pub(super) fn finish(self) -> [u8; 32] {
        self.0.finalize().into()
    }
}
