//! Looks a request up in the table of built-in dialects.

use http::Method;

use super::facts::RequestFacts;
use super::path::ends_with_any;
use crate::wire::dialect::{APIS, Api, Endpoint, chat};
use crate::wire::framing::Framing;

/// The dialect that screens the request.
pub(super) fn claim(
    request: &RequestFacts<'_>,
    is_passed: bool,
) -> Option<(&'static Api, Endpoint)> {
    let path = &*request.path;
    if request.is_fetch() && !request.is_upgrade {
        return Some((stored_at(path)?, Endpoint::Fetch));
    }
    if let Some(api) = path.strip_suffix("/cancel").and_then(stored_at) {
        return Some((api, Endpoint::Fetch));
    }
    if let Some(claim) = prompted_at(path) {
        return Some(claim);
    }
    // Deleting or updating a stored answer is left to `pass_through`, which never passes a body here.
    if request.is_upgrade || (is_passed && request.has_body) {
        return Some((stored_at(path)?, Endpoint::Generate));
    }
    None
}

/// The dialect of messages whose endpoint this is. Where a plain `GET` may be for a page, it is one
/// unless it asks for that dialect's stream.
pub(super) fn messaging_at(request: &RequestFacts<'_>, has_pages: bool) -> Option<&'static Api> {
    for &api in APIS {
        if let Some(messaging) = api.messaging
            && request.path.ends_with(messaging.suffix)
        {
            let may_be_page = request.is_fetch() && (has_pages || is_listing(request));
            let is_page = may_be_page && !(messaging.asks_for_stream)(request.headers);
            return (!is_page).then_some(api);
        }
    }
    None
}

/// The dialect whose prompts the path takes.
fn prompted_at(path: &str) -> Option<(&'static Api, Endpoint)> {
    let mut found = None;
    let mut longest = 0;
    for &api in APIS {
        if (api.urls.generates_at)(path) {
            return Some((api, Endpoint::Generate));
        }
        for &(suffix, endpoint) in api.urls.screened {
            if suffix.len() > longest && path.ends_with(suffix) {
                found = Some((api, endpoint));
                longest = suffix.len();
            }
        }
    }
    found
}

/// The dialect of a stored answer's path.
fn stored_at(path: &str) -> Option<&'static Api> {
    let (collection, _id) = path.rsplit_once('/')?;
    APIS.iter()
        .copied()
        .find(|api| ends_with_any(collection, api.urls.stored))
}

/// The dialect whose errors the caller most likely understands.
pub(super) fn likely_api(request: &RequestFacts<'_>) -> &'static Api {
    if let Some((api, _)) = prompted_at(&request.path) {
        return api;
    }
    for api in APIS {
        if (api.urls.is_client)(&request.path, request.headers) {
            return api;
        }
    }
    &chat::API
}

/// The framing, if the URL alone asks for a stream.
pub(super) fn stream_at(request: &RequestFacts<'_>) -> Option<Framing> {
    APIS.iter()
        .find_map(|api| (api.urls.stream_at)(&request.path, request.query))
}

/// The dialect whose embeddings the path serves.
pub(super) fn embedding_at(path: &str) -> Option<&'static Api> {
    let mut found = None;
    let mut longest = 0;
    for &api in APIS {
        for suffix in api.urls.embeddings {
            if suffix.len() > longest && path.ends_with(suffix) {
                found = Some(api);
                longest = suffix.len();
            }
        }
    }
    found
}

pub(super) fn is_listing(request: &RequestFacts<'_>) -> bool {
    let path = &*request.path;
    if request.method == Method::POST {
        return APIS
            .iter()
            .any(|api| ends_with_any(path, api.urls.posted_listings));
    }
    // Ollama's clients ask for the root to see whether the server is up.
    request.only_reads()
        && (request.written_path == "/"
            || is_model(path)
            || APIS
                .iter()
                .any(|api| ends_with_any(path, api.urls.listings)))
}

/// Whether the path names one model, as `/v1/models/org/name` does.
fn is_model(path: &str) -> bool {
    match path.split_once("/models/") {
        Some((_, name)) => name.matches('/').count() <= 1 && !name.contains("/operations"),
        None => false,
    }
}
