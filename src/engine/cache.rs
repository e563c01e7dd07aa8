//! The cache of screened answers.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CACHE_CONTROL, DATE, SET_COOKIE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};

use super::call::Call;
use super::headers::{Fingerprint, has_credential};
use super::offload::offload;
use super::station::Station;
use crate::body::GuardBody;
use crate::finding::Finding;
use crate::verdict::{HintKind, Stage};
use crate::wire::Endpoint;

/// Headers besides the credentials that change an answer, or whose account it is on.
const VARYING: &[&str] = &[
    "anthropic-version",
    "anthropic-beta",
    "openai-beta",
    "openai-organization",
    "openai-project",
    "grpc-accept-encoding",
    "host",
];
/// What an entry weighs besides its bytes.
const ENTRY_BYTES: usize = 512;
/// moka refuses lifetimes of over a thousand years.
const LONGEST_LIFETIME: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

#[derive(Clone)]
pub(crate) struct Cache {
    entries: moka::sync::Cache<[u8; 32], Arc<Entry>>,
    max_bytes: usize,
}

struct Entry {
    headers: HeaderMap,
    body: Bytes,
    trailers: Option<HeaderMap>,
    hints: Vec<Finding>,
}

/// Where a call's answer is to be stored.
pub(super) struct Shelf {
    cache: Cache,
    key: [u8; 32],
}

impl Cache {
    pub(crate) fn new(max_bytes: usize, lifetime: Duration) -> Self {
        let weigh = |_: &_, entry: &Arc<Entry>| {
            let headers = entry
                .headers
                .iter()
                .map(|(name, value)| name.as_str().len() + value.len());
            u32::try_from(ENTRY_BYTES + entry.body.len() + headers.sum::<usize>())
                .unwrap_or(u32::MAX)
        };
        let entries = moka::sync::Cache::builder()
            .max_capacity(max_bytes as u64)
            .weigher(weigh);
        Self {
            entries: entries.time_to_live(lifetime.min(LONGEST_LIFETIME)).build(),
            max_bytes,
        }
    }

    /// The stored answer to a screened request. On a miss, the call is told where to store its own.
    pub(super) async fn look_up(
        &self,
        call: &Call,
        station: &Station,
        request: &Parts,
        body: &Bytes,
    ) -> Option<Response<GuardBody>> {
        let context = &call.scope.context;
        let is_known_caller = has_credential(&request.headers) || context.caller_id().is_some();
        let is_resumed = call
            .review
            .get()
            .is_some_and(|review| review.resumed.is_some());
        let generates = call.route.endpoint == Endpoint::Generate && request.method == Method::POST;
        if !generates || !is_known_caller || is_resumed || bypasses(&request.headers) {
            return None;
        }
        let key = VARYING
            .iter()
            .fold(Fingerprint::of(request, true), |key, name| {
                key.header(&request.headers, name)
            });
        // Clones of a layer share its cache, and may have been given further checks.
        let mut checks = std::hash::DefaultHasher::new();
        for plan in station.prompt.iter().chain([&call.state().plan]) {
            let serials: Vec<_> = plan
                .guardrails
                .iter()
                .map(|guardrail| guardrail.serial)
                .collect();
            let judge = plan.judge.as_ref().map(|client| client.id);
            std::hash::Hash::hash(&(serials, judge, plan.terms, &call.route), &mut checks);
        }
        let checks = std::hash::Hasher::finish(&checks).to_le_bytes();
        let key = key
            .field(request.uri.authority().map_or("", |it| it.as_str()))
            .field(context.cache_key());
        let (key, body) = (
            key.field(call.scope.snapshot.digest).field(checks),
            body.clone(),
        );
        let key = offload(body.len(), move || key.field(body).finish()).await;
        let Some(entry) = self.entries.get(&key) else {
            call.shelf.get_or_init(|| Shelf {
                cache: self.clone(),
                key,
            });
            return None;
        };
        call.pass(Stage::Answer, &entry.hints);
        call.state().ending = "cached";
        let mut response =
            Response::new(GuardBody::whole(entry.body.clone(), entry.trailers.clone()));
        *response.headers_mut() = entry.headers.clone();
        response
            .headers_mut()
            .insert("x-guardrails-cache", HeaderValue::from_static("hit"));
        Some(response)
    }
}

fn bypasses(headers: &HeaderMap) -> bool {
    let directives = headers
        .get_all(CACHE_CONTROL)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|it| it.split(','));
    directives
        .map(str::trim)
        .any(|it| it.eq_ignore_ascii_case("no-store") || it.eq_ignore_ascii_case("no-cache"))
}

impl Call {
    /// The largest answer that would be stored, if any would.
    pub(super) fn storable_bytes(&self) -> Option<usize> {
        self.shelf
            .get()
            .map(|shelf| shelf.cache.max_bytes.min(self.limits().answer_bytes))
    }

    /// Stores a complete answer as it is delivered, unless a check did not run.
    pub(super) fn store(
        &self,
        head: &http::response::Parts,
        body: &[u8],
        trailers: Option<&HeaderMap>,
        hints: &[Finding],
    ) {
        let Some(Shelf { cache, key }) = self.shelf.get() else {
            return;
        };
        if head.status != StatusCode::OK
            || body.len() > cache.max_bytes
            || hints
                .iter()
                .any(|it| it.detail.kind == HintKind::NotChecked)
        {
            return;
        }
        // Copies, since slices would keep a connection's whole buffers alive.
        let kept = head
            .headers
            .iter()
            .filter(|(name, _)| **name != SET_COOKIE && **name != DATE);
        let headers = kept
            .filter_map(|(name, value)| {
                Some((
                    name.clone(),
                    HeaderValue::from_bytes(value.as_bytes()).ok()?,
                ))
            })
            .collect();
        let entry = Entry {
            headers,
            body: Bytes::copy_from_slice(body),
            trailers: trailers.cloned(),
            hints: hints.to_vec(),
        };
        cache.entries.insert(*key, Arc::new(entry));
    }
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache")
            .field("max_bytes", &self.max_bytes)
            .finish_non_exhaustive()
    }
}
