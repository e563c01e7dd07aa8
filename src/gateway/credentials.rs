//! Finds a caller's key in a request, and takes every credential out of it.

use http::header::AUTHORIZATION;
use http::request::Parts;
use http::{HeaderName, StatusCode, Uri};
use percent_encoding::percent_decode_str;

use crate::policy::{Caller, Snapshot};
use crate::rejection::Rejection;

/// Where SDKs put their key, besides `?key=`.
static KEY_HEADERS: [HeaderName; 4] = [
    AUTHORIZATION,
    HeaderName::from_static("x-api-key"),
    HeaderName::from_static("api-key"),
    HeaderName::from_static("x-goog-api-key"),
];

/// The caller whose key the request has. Other credentials may stand beside it, since some clients send a dummy.
pub(super) fn caller_of<'a>(head: &Parts, snapshot: &'a Snapshot) -> Result<&'a Caller, Rejection> {
    let mut found: Option<&Caller> = None;
    let mut try_key = |key: &[u8]| {
        let Some(caller) = snapshot.caller_of(key) else {
            return Ok(());
        };
        if found.is_some_and(|other| !std::ptr::eq(other, caller)) {
            return Err(unauthorized(
                "The request has the keys of two callers. Send one.",
            ));
        }
        found = Some(caller);
        Ok(())
    };
    for name in &KEY_HEADERS {
        for value in head.headers.get_all(name) {
            if name != AUTHORIZATION {
                try_key(value.as_bytes())?;
            } else if let Some(token) = bearer_token(value.as_bytes()) {
                try_key(token)?;
            }
        }
    }
    for parameter in head.uri.query().unwrap_or_default().split('&') {
        if let Some(written) = key_in(parameter) {
            try_key(&percent_decode_str(written).collect::<Vec<u8>>())?;
        }
    }
    found.ok_or_else(|| {
        unauthorized(
            "The request has no key that this gateway knows. Send yours as the API key, as in `Authorization: Bearer KEY`.",
        )
    })
}

pub(super) fn strip(head: &mut Parts) -> Result<(), Rejection> {
    for name in &KEY_HEADERS {
        head.headers.remove(name);
    }
    let query = head.uri.query().unwrap_or_default();
    if query.split('&').any(|it| key_in(it).is_some()) {
        let Some(uri) = without_keys(&head.uri) else {
            let message = "The request's target is not a path.";
            return Err(Rejection::bad_request(StatusCode::BAD_REQUEST, message));
        };
        head.uri = uri;
    }
    Ok(())
}

fn bearer_token(value: &[u8]) -> Option<&[u8]> {
    let (scheme, token) = value.split_at_checked("bearer ".len())?;
    scheme
        .eq_ignore_ascii_case(b"bearer ")
        .then_some(token.trim_ascii())
}

/// The value of a query's parameter, if its name is `key`.
fn key_in(parameter: &str) -> Option<&str> {
    let (name, value) = parameter.split_once('=')?;
    percent_decode_str(name).eq(*b"key").then_some(value)
}

fn without_keys(uri: &Uri) -> Option<Uri> {
    let parameters = uri.query()?.split('&');
    let kept: Vec<&str> = parameters.filter(|it| key_in(it).is_none()).collect();
    let target = if kept.is_empty() {
        uri.path().to_owned()
    } else {
        format!("{}?{}", uri.path(), kept.join("&"))
    };
    let mut parts = uri.clone().into_parts();
    parts.path_and_query = Some(target.parse().ok()?);
    Uri::from_parts(parts).ok()
}

fn unauthorized(message: &str) -> Rejection {
    Rejection::bad_request(StatusCode::UNAUTHORIZED, message)
}
