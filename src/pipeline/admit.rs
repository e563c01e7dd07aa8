//! Lets a request into a layer: finds its dialect, reads its body, and joins or begins its call.

use std::sync::Arc;

use bytes::Bytes;
use http::request::Parts;
use http::{Method, Response, StatusCode};
use http_body::Body;

use super::approval;
use super::request_text::model_of;
use super::respond::{reject, unreadable, with_report};
use crate::body::GuardBody;
use crate::call::{Call, Ending, LayerConfig, Report};
use crate::context::ProviderCallContext;
use crate::io::body_reader::BodyReader;
use crate::io::headers::{ask_for_plain, body_changed, is_encoded, strip_private};
use crate::io::offload::offload;
use crate::memory::Reservation;
use crate::policy::{CallPolicy, Limits, Snapshot};
use crate::random;
use crate::rejection::{Rejection, RejectionCode};
use crate::verdict::Stage;
use crate::wire::{Endpoint, Route, RouteDecision, Routing, Unreadable};

pub(super) enum Admission {
    /// The layer has begun a call, or joins that of a layer further out. The body has been read.
    Begin(Arc<Call>, Bytes),
    Join(Arc<Call>, Bytes),
    Pass(GuardBody),
    Refuse(Response<GuardBody>),
}

/// What is known of a request once its body is read.
struct Arrival {
    number: u64,
    snapshot: Arc<Snapshot>,
    route: Route,
    /// The call that a layer further out has begun for it.
    joined: Option<Arc<Call>>,
}

pub(super) async fn admit(layer: &LayerConfig, request: &mut Parts, body: GuardBody) -> Admission {
    strip_private(request);
    let outer = call_of_policy(layer, request);
    let snapshot = match &outer {
        Some(call) => call.policy.snapshot.clone(),
        None => match request.extensions.get::<Arc<Snapshot>>() {
            // The gateway has looked up the caller's key in this one.
            Some(chosen) => chosen.clone(),
            None => layer.policy.snapshot(),
        },
    };
    let limits = snapshot.model().limits;
    let (has_body, body) = match has_body(request, body, limits).await {
        Ok(probed) => probed,
        Err(fault) => {
            return refuse(
                &Routing::error_route(request),
                unreadable(Stage::Prompt, fault),
            );
        }
    };
    let route = match decide_route(layer, outer.as_deref(), request, has_body, &snapshot) {
        RouteDecision::Screen(route) => route,
        RouteDecision::Pass => match filtered_embeddings(layer, request, &snapshot) {
            Some(route) => route,
            None => return Admission::Pass(body),
        },
        RouteDecision::Refuse(route, rejection) => return refuse(&route, rejection),
    };
    let joined = outer.filter(|call| call.route == route);
    if let Some(call) = &joined
        && call.given_context.as_ref() != request.extensions.get::<ProviderCallContext>()
    {
        let message = "The ProviderCallContext changed between two guardrail layers. Set it outside all of them.";
        return Admission::Refuse(reject(
            call,
            Rejection::bad_request(StatusCode::BAD_REQUEST, message),
            &[],
        ));
    }
    let number = joined
        .as_ref()
        .map_or_else(random::serial, |call| call.number);
    let room = Reservation::new(layer.policy.memory(), limits.memory_bytes, number);
    if joined.is_none() && room.wait_for_room().await.is_err() {
        return refuse(&route, unreadable(Stage::Prompt, Unreadable::NoRoom));
    }
    let mut body = match read_body(request, body, limits, room).await {
        Ok(body) => body,
        Err(fault) => return refuse(&route, unreadable(Stage::Prompt, fault)),
    };
    if route.endpoint == Endpoint::Fetch && !body.is_empty() {
        // A fetch has no prompt, so nothing would screen this.
        body_changed(&mut request.headers, Some(0));
        body = Bytes::new();
    }
    ask_for_plain(&mut request.headers);
    match joined {
        Some(call) if layer.store.is_none() => Admission::Join(call, body),
        joined => {
            Box::pin(begin(
                layer,
                request,
                body,
                Arrival {
                    number,
                    snapshot,
                    route,
                    joined,
                },
            ))
            .await
        }
    }
}

/// The call that a layer further out has begun under the same policy.
fn call_of_policy(layer: &LayerConfig, request: &Parts) -> Option<Arc<Call>> {
    let mut call = request.extensions.get::<Arc<Call>>()?;
    while !call.handle.is_same_handle(&layer.policy) {
        call = call.outer.as_ref()?;
    }
    Some(call.clone())
}

/// HTTP/2 needs no header to announce a body, so for some methods only reading it tells.
async fn has_body(
    request: &Parts,
    body: GuardBody,
    limits: Limits,
) -> Result<(bool, GuardBody), Unreadable> {
    if let Some(length) = body.size_hint().exact() {
        return Ok((length > 0, body));
    }
    if !matches!(
        request.method,
        Method::GET | Method::HEAD | Method::OPTIONS | Method::DELETE
    ) {
        return Ok((true, body));
    }
    Box::pin(BodyReader::new(body, limits.idle()).probe()).await
}

fn decide_route(
    layer: &LayerConfig,
    outer: Option<&Call>,
    request: &mut Parts,
    has_body: bool,
    snapshot: &Snapshot,
) -> RouteDecision {
    if !layer.routing.dialects.is_empty() {
        request.extensions.insert(layer.routing.clone());
    } else if let Some(call) = outer.filter(|call| call.path.ends_with(request.uri.path())) {
        // A nested router may have stripped the very prefix that told the dialect.
        return RouteDecision::Screen(call.route.clone());
    }
    let routing = request
        .extensions
        .get::<Arc<Routing>>()
        .unwrap_or(&layer.routing);
    routing.decide(request, has_body, &snapshot.model().pass_through)
}

/// Embeddings pass as they are, unless a filter applies to their input.
fn filtered_embeddings(
    layer: &LayerConfig,
    request: &Parts,
    snapshot: &Arc<Snapshot>,
) -> Option<Route> {
    if layer.prompt.is_none() || snapshot.model().filters.is_empty() {
        return None;
    }
    let route = Routing::embedding_route(request)?;
    match CallPolicy::new(snapshot.clone(), request.extensions.get().cloned()) {
        Ok(policy) if policy.filters(Stage::Prompt).next().is_none() => None,
        // Where nobody can tell which filters apply, beginning the call refuses it.
        Ok(_) | Err(_) => Some(route),
    }
}

async fn read_body(
    request: &Parts,
    body: GuardBody,
    limits: Limits,
    room: Reservation,
) -> Result<Bytes, Unreadable> {
    if is_encoded(&request.headers) {
        return Err(Unreadable::Encoded);
    }
    if let Some(whole) = body
        .as_whole()
        .filter(|whole| whole.len() <= limits.request_bytes)
    {
        return Ok(whole.clone());
    }
    Box::pin(async move {
        let mut reader = BodyReader::new(body, limits.idle());
        reader.idle_covers_all = true;
        reader.collect(limits.request_bytes, room).await
    })
    .await
}

/// Begins a call, or a new one under the context that an approval has saved.
async fn begin(
    layer: &LayerConfig,
    request: &mut Parts,
    body: Bytes,
    arrival: Arrival,
) -> Admission {
    let Arrival {
        number,
        snapshot,
        mut route,
        mut joined,
    } = arrival;
    if let Some(opening) = route.opening(request) {
        let (reader, size) = (route.clone(), body.len());
        let sent = (route.endpoint != Endpoint::Fetch).then(|| body.clone());
        match offload(size, move || reader.read_exchange(opening, sent)).await {
            Ok(exchange) => route.exchange = exchange,
            Err(fault) => return refuse(&route, unreadable(Stage::Prompt, fault)),
        }
    }
    let mut approval = None;
    if let Some(store) = &layer.store {
        approval = Some(approval::begin(store, request, &body).await);
    }
    if let Some(Ok(state)) = &approval
        && let Some(resumed) = &state.resumed
    {
        let context = approval::resumed_context(resumed, &snapshot, request);
        request.extensions.insert(context);
        joined = None;
    }
    let admitted = if joined.is_some() {
        Admission::Join
    } else {
        Admission::Begin
    };
    let call = match joined {
        Some(call) => call,
        None => match CallPolicy::new(snapshot, request.extensions.get().cloned()) {
            Ok(mut policy) => {
                if policy.has_routes() {
                    policy.route_by(model_of(&request.uri, &body).await.as_deref());
                }
                Arc::new(Call::new(number, &layer.policy, policy, route, request))
            }
            Err(rejection) => return refuse(&route, rejection),
        },
    };
    request.extensions.insert(call.clone());
    if call.replies_on_block() {
        call.state().request_for_reply = Some(body.clone());
    }
    match approval {
        // Asking again about a pending call is no new suspension, so it is not audited.
        Some(Err(pending)) if pending.code() == RejectionCode::ApprovalRequired => {
            call.set_rejection(&pending);
            Admission::Refuse(with_report(
                &call,
                call.route.reject(pending).map(GuardBody::from),
            ))
        }
        Some(Err(rejection)) => {
            Admission::Refuse(with_report(&call, reject(&call, rejection, &[])))
        }
        Some(Ok(state)) => {
            if let Some(resumed) = &state.resumed {
                call.audit_release(resumed.stage(), resumed.id());
            }
            call.approval.get_or_init(|| state);
            admitted(call, body)
        }
        None => admitted(call, body),
    }
}

/// Refuses a request that has no call.
fn refuse(route: &Route, rejection: Rejection) -> Admission {
    Ending::Rejected(rejection.code()).count();
    let mut response = route.reject(rejection.clone()).map(GuardBody::from);
    let report = Report::default();
    report.entries().rejection = Some(rejection);
    response.extensions_mut().insert(report);
    Admission::Refuse(response)
}
