//! Lets a request into a layer: finds its dialect, reads its body, and joins or begins its call.

use std::sync::Arc;

use bytes::Bytes;

use http::request::Parts;
use http::{Method, Response, StatusCode};
use http_body::Body;

use super::call::{self, Call};
use super::headers::{ask_for_plain, body_changed, is_encoded, strip_private};
use super::review::Review;
use super::source::Source;
use super::station::Station;
use crate::body::GuardBody;
use crate::context::ProviderCallContext;
use crate::policy::{CallPolicy, Limits, Snapshot};
use crate::rejection::{Rejection, RejectionCode};
use crate::wire::{Endpoint, Route, RouteDecision, Routing, Unreadable};

pub(super) enum Admission {
    Screen(Arc<Call>, Bytes),
    Pass(GuardBody),
    Refuse(Response<GuardBody>),
}

pub(super) async fn admit(station: &Station, request: &mut Parts, body: GuardBody) -> Admission {
    strip_private(request);

    let calls = std::iter::successors(request.extensions.get::<Arc<Call>>(), |call| {
        call.outer.as_ref()
    });
    let outer = calls
        .into_iter()
        .find(|call| call.policy.is_same_handle(&station.policy))
        .cloned();
    let snapshot = outer.as_ref().map_or_else(
        || station.policy.snapshot(),
        |call| call.scope.snapshot.clone(),
    );
    // HTTP/2 needs no header to announce a body, so for these methods only reading it tells.
    let is_usually_bare = matches!(request.method, Method::GET | Method::HEAD | Method::OPTIONS);
    let (has_body, body) = match body.size_hint().exact() {
        Some(length) => (length > 0, body),
        None if !is_usually_bare => (true, body),
        None => match Box::pin(Source::new(body, snapshot.model().limits.idle()).probe()).await {
            Ok(probed) => probed,
            Err(fault) => return refuse(&Routing::error_route(request), unreadable_request(fault)),
        },
    };
    let route = match claim(station, outer.as_deref(), request, has_body, &snapshot) {
        RouteDecision::Screen(route) => route,
        RouteDecision::Pass => return Admission::Pass(body),
        RouteDecision::Refuse(route, rejection) => return refuse(&route, rejection),
    };
    let joined = outer.filter(|call| call.route == route);
    if let Some(call) = &joined
        && call.given_context.as_ref() != request.extensions.get::<ProviderCallContext>()
    {
        let message = "The ProviderCallContext changed between two guardrail layers. Set it outside all of them.";
        return Admission::Refuse(call.reject(
            Rejection::bad_request(StatusCode::BAD_REQUEST, message),
            &[],
        ));
    }
    let body = match read_body(request, body, route.endpoint, snapshot.model().limits).await {
        Ok(body) => body,
        Err(fault) => return refuse(&route, unreadable_request(fault)),
    };
    ask_for_plain(&mut request.headers);
    match joined {
        Some(call) if station.store.is_none() => Admission::Screen(call, body),
        joined => Box::pin(begin(station, request, body, (snapshot, route), joined)).await,
    }
}

fn claim(
    station: &Station,
    outer: Option<&Call>,
    request: &mut Parts,
    has_body: bool,
    snapshot: &Snapshot,
) -> RouteDecision {
    if !station.routing.dialects.is_empty() {
        request.extensions.insert(station.routing.clone());
    } else if let Some(call) = outer.filter(|call| call.uri.path().ends_with(request.uri.path())) {
        // A nested router may have stripped the very prefix that told the dialect.
        return RouteDecision::Screen(call.route.clone());
    }
    let routing = request
        .extensions
        .get::<Arc<Routing>>()
        .unwrap_or(&station.routing);
    routing.decide(request, has_body, &snapshot.model().pass_through)
}

async fn read_body(
    request: &mut Parts,
    body: GuardBody,
    endpoint: Endpoint,
    limits: Limits,
) -> Result<Bytes, Unreadable> {
    if is_encoded(&request.headers) {
        return Err(Unreadable::Encoded);
    }
    let body = match body.as_whole() {
        Some(body) if body.len() <= limits.request_bytes => body.clone(),
        _ => {
            Box::pin(async {
                Source::new(body, limits.idle())
                    .collect(limits.request_bytes)
                    .await
            })
            .await?
        }
    };
    if endpoint == Endpoint::Fetch && !body.is_empty() {
        // A fetch has no prompt, so nothing would screen this.
        body_changed(&mut request.headers, Some(0));
        return Ok(Bytes::new());
    }
    Ok(body)
}

async fn begin(
    station: &Station,
    request: &mut Parts,
    body: Bytes,
    (snapshot, route): (Arc<Snapshot>, Route),
    joined: Option<Arc<Call>>,
) -> Admission {
    let review = match &station.store {
        Some(store) => Some(Review::begin(store, request, &body).await),
        None => None,
    };
    let resumed = review
        .as_ref()
        .and_then(|review| review.as_ref().ok()?.resumed_context(&snapshot, request));
    let call = match joined.filter(|_| resumed.is_none()) {
        Some(call) => call,
        None => {
            resumed
                .into_iter()
                .for_each(|context| drop(request.extensions.insert(context)));
            match CallPolicy::new(snapshot, request.extensions.get().cloned()) {
                Ok(scope) => Arc::new(Call::new(&station.policy, scope, route, request)),
                Err(rejection) => return refuse(&route, rejection),
            }
        }
    };
    request.extensions.insert(call.clone());
    match review {
        // Asking again about a pending call is no new suspension, so it is not audited.
        Some(Err(rejection)) if rejection.code() == RejectionCode::ApprovalRequired => {
            call.note(&rejection);
            return Admission::Refuse(
                call.with_report(call.route.reject(rejection).map(GuardBody::from)),
            );
        }
        Some(Err(rejection)) => {
            return Admission::Refuse(call.with_report(call.reject(rejection, &[])));
        }
        Some(Ok(review)) => drop(call.review.set(review)),
        None => {}
    }
    Admission::Screen(call, body)
}

/// Refuses a request that has no call.
fn refuse(route: &Route, rejection: Rejection) -> Admission {
    call::count(call::ending(&rejection));
    let mut response = route.reject(rejection.clone()).map(GuardBody::from);
    let report = super::Report::default();
    report.entries().rejection = Some(rejection);
    response.extensions_mut().insert(report);
    Admission::Refuse(response)
}

pub(super) fn unreadable_request(fault: Unreadable) -> Rejection {
    let status = match fault {
        Unreadable::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Unreadable::Stalled => StatusCode::REQUEST_TIMEOUT,
        Unreadable::Encoded => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        _ => StatusCode::BAD_REQUEST,
    };
    Rejection::bad_request(status, format!("The request cannot be screened: {fault}."))
}
