//! Answers a call from the cache, and stores the answers that may be given again.

use std::hash::Hash;

use bytes::Bytes;
use http::header::{CACHE_CONTROL, DATE, SET_COOKIE, VARY};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, StatusCode, request, response};

use super::respond::Streamed;
use crate::body::GuardBody;
use crate::call::{Cache, CacheEntry, CacheSlot, Call, Ending, LayerConfig};
use crate::finding::Finding;
use crate::io::fingerprint::{Fingerprint, has_credential};
use crate::io::offload::offload;
use crate::verdict::{HintKind, Stage};
use crate::wire::{Endpoint, to_json};

/// Headers that change an answer, whether or not its `Vary` says so.
const ALWAYS_VARYING: &[&str] = &[
    "anthropic-version",
    "anthropic-beta",
    "openai-beta",
    "grpc-accept-encoding",
    "host",
    "origin",
];

/// The stored answer to a screened request. On a miss, the call is told where to store its own.
pub(super) async fn look_up(
    call: &Call,
    layer: &LayerConfig,
    request: &request::Parts,
    body: &Bytes,
) -> Option<Response<GuardBody>> {
    let cache = layer
        .cache
        .as_ref()
        .filter(|_| is_cacheable(call, request))?;
    let key = key(call, layer, cache, request, body.clone()).await;
    let stored = cache
        .get(&key)
        .filter(|entry| entry.varying == varying(&entry.headers, &request.headers));
    let Some(entry) = stored else {
        call.cache_slot.get_or_init(|| CacheSlot {
            cache: cache.clone(),
            key,
            request_headers: request.headers.clone(),
        });
        return None;
    };
    call.pass(Stage::Answer, &entry.hints);
    call.state().ending = Ending::Cached;
    let mut response = Response::new(GuardBody::whole(entry.body.clone(), entry.trailers.clone()));
    response.headers_mut().clone_from(&entry.headers);
    if let Some(framing) = entry.framing {
        response.extensions_mut().insert(Streamed(framing));
    }
    response
        .headers_mut()
        .insert("x-guardrails-cache", HeaderValue::from_static("hit"));
    Some(response)
}

/// The largest answer that would be stored, if any would.
pub(super) fn storable_bytes(call: &Call) -> Option<usize> {
    let slot = call.cache_slot.get()?;
    Some(slot.cache.max_answer_bytes.min(call.limits().answer_bytes))
}

/// Stores a complete answer as it is delivered, unless a check did not run.
pub(super) fn store(
    call: &Call,
    head: &response::Parts,
    body: &[u8],
    trailers: Option<&HeaderMap>,
    hints: &[Finding],
) {
    let Some(slot) = call.cache_slot.get() else {
        return;
    };
    if head.status != StatusCode::OK
        || body.len() > slot.cache.max_answer_bytes
        || hints
            .iter()
            .any(|hint| hint.detail.kind == HintKind::NotChecked)
        || items(&head.headers, VARY).any(|name| name == "*")
    {
        return;
    }
    let entry = CacheEntry {
        headers: copied(&head.headers),
        body: Bytes::copy_from_slice(body),
        trailers: trailers.map(copied),
        framing: head.extensions.get().map(|&Streamed(framing)| framing),
        hints: hints.to_vec(),
        varying: varying(&head.headers, &slot.request_headers),
    };
    slot.cache.insert(slot.key, entry);
}

fn is_cacheable(call: &Call, request: &request::Parts) -> bool {
    let generates = call.route.endpoint == Endpoint::Generate && request.method == Method::POST;
    let is_known_caller =
        has_credential(&request.headers) || call.policy.context.caller_id().is_some();
    let is_resumed = call
        .approval
        .get()
        .is_some_and(|state| state.resumed.is_some());
    let mut directives = items(&request.headers, CACHE_CONTROL);
    let bypasses = directives
        .any(|it| it.eq_ignore_ascii_case("no-store") || it.eq_ignore_ascii_case("no-cache"));
    // The same body asks something new once the state that it names has changed.
    let is_repeatable = call
        .state()
        .prompt_signals
        .is_some_and(|signals| !signals.names_provider_state);
    let mut prompt_hints = call.report.hints().into_iter();
    let is_checked = prompt_hints.all(|hint| hint.kind != HintKind::NotChecked);
    generates && is_checked && is_known_caller && is_repeatable && !is_resumed && !bypasses
}

async fn key(
    call: &Call,
    layer: &LayerConfig,
    cache: &Cache,
    request: &request::Parts,
    body: Bytes,
) -> [u8; 32] {
    let mut key = Fingerprint::of(request, true);
    key.add_account(&request.headers);
    key.add_headers(&request.headers, ALWAYS_VARYING);
    for name in cache.varying.iter() {
        key.add_headers(&request.headers, &[name.as_str()]);
    }
    key.add(
        request
            .uri
            .authority()
            .map_or("", |authority| authority.as_str()),
    );
    key.add(call.policy.context.cache_key());
    key.add(call.policy.snapshot.digest);
    // The stored body holds the prompt's hints, and a judge may not give the same ones twice.
    key.add(to_json(&call.report.hints()));
    // Clones of a layer share its cache, and may have been given other checks and dialects.
    (&layer.prompt, &call.state().plan, &call.route).hash(&mut key);
    offload(body.len(), move || {
        key.add(body);
        key.digest()
    })
    .await
}

/// A digest of the request's headers that the answer's `Vary` names.
fn varying(answer: &HeaderMap, request: &HeaderMap) -> [u8; 32] {
    let names: Vec<&str> = items(answer, VARY).collect();
    let mut digest = Fingerprint::default();
    digest.add_headers(request, &names);
    digest.digest()
}

/// The items of a header that is a list.
fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let values = headers
        .get_all(name)
        .into_iter()
        .filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).map(str::trim)
}

/// The values as they came are slices, which would keep a connection's whole buffer alive.
fn copied(headers: &HeaderMap) -> HeaderMap {
    let mut copy = HeaderMap::new();
    for (name, value) in headers {
        if name != SET_COOKIE
            && name != DATE
            && let Ok(value) = HeaderValue::from_bytes(value.as_bytes())
        {
            copy.append(name, value);
        }
    }
    copy
}
