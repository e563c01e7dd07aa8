//! Decides from a request's head whether it is screened, passed or refused.

use std::sync::Arc;

use http::request::Parts;
use http::{Method, StatusCode};

use super::facts::RequestFacts;
use super::model::Route;
use super::path::{ends_with_any, has_dot_segment, is_under};
use super::public::{Dialect, Format};
use super::{built_in, resume};
use crate::rejection::Rejection;
use crate::wire::dialect::{Codec, Endpoint};
use crate::wire::framing::Framing;

/// Health checks and reflection, which an application's own server passes.
const GRPC_SERVICES: &[&str] = &["/grpc.health.v1.", "/grpc.reflection.v1"];

pub(crate) enum RouteDecision {
    Screen(Route),
    Pass,
    /// The route only words the rejection.
    Refuse(Route, Rejection),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Routing {
    /// The application's own, which come before the built-in ones.
    pub(crate) dialects: Vec<Dialect>,
    /// There is no application behind the layer, so a plain GET is not one of its pages.
    pub(crate) gateway: bool,
}

impl Routing {
    pub(crate) fn decide(
        &self,
        request: &Parts,
        has_body: bool,
        pass_through: &[String],
    ) -> RouteDecision {
        let request = RequestFacts::new(request, has_body);
        if has_dot_segment(&request.path) {
            let message = "The path has a dot segment, so it reads in two ways.";
            return refuse(&request, StatusCode::BAD_REQUEST, message);
        }
        let is_passed = self.is_passed(&request, pass_through);
        match self.claim(&request, is_passed) {
            Some(RouteDecision::Screen(route)) if request.is_upgrade => {
                let message = "The guardrails cannot screen a WebSocket or another protocol upgrade on this path. Use plain HTTP.";
                RouteDecision::Refuse(
                    route,
                    Rejection::bad_request(StatusCode::UPGRADE_REQUIRED, message),
                )
            }
            Some(decision) if !request.is_upgrade => decision,
            _ if is_passed || self.is_harmless(&request) => RouteDecision::Pass,
            _ => refuse(
                &request,
                StatusCode::NOT_FOUND,
                self.unclaimed_message(&request),
            ),
        }
    }

    /// The route whose error body suits a request that is not screened.
    pub(crate) fn error_route(request: &Parts) -> Route {
        error_route(&RequestFacts::new(request, false))
    }

    /// The route that reads the input of a request for embeddings, which `decide` passes. Its answer holds no text.
    pub(crate) fn embedding_route(request: &Parts) -> Option<Route> {
        let request = RequestFacts::new(request, true);
        if request.is_upgrade
            || matches!(
                *request.method,
                Method::GET | Method::HEAD | Method::OPTIONS
            )
        {
            return None;
        }
        let api = built_in::embedding_at(&request.path)?;
        Some(Route::new(Codec::Api(api), Endpoint::Embed))
    }

    fn is_passed(&self, request: &RequestFacts<'_>, pass_through: &[String]) -> bool {
        let path = request.written_path;
        pass_through.iter().any(|prefix| is_under(path, prefix))
            || (!self.gateway && GRPC_SERVICES.iter().any(|it| path.starts_with(it)))
    }

    /// What the first dialect that claims the request makes of it. Those bound to a path come first.
    fn claim(&self, request: &RequestFacts<'_>, is_passed: bool) -> Option<RouteDecision> {
        if request.is_textless() {
            return None;
        }
        let bound = self.dialects.iter().filter(|it| it.is_at(&request.path));
        let unbound = self.dialects.iter().filter(|it| it.paths.is_empty());
        for dialect in bound.chain(unbound) {
            if !dialect.takes(request.method) {
                continue;
            }
            match &dialect.format {
                #[cfg(feature = "grpc")]
                Format::Grpc(methods) => match methods.find(request.written_path) {
                    Some(Some(method)) => {
                        let streams = method.streams;
                        let route = Route::new(Codec::Grpc(method), Endpoint::Generate);
                        return Some(RouteDecision::Screen(Route { streams, ..route }));
                    }
                    Some(None) => return Some(RouteDecision::Pass),
                    None => {}
                },

                Format::Http(_) if is_passed && dialect.paths.is_empty() => {}
                Format::Http(codec) => {
                    let endpoint = endpoint_of(request, codec);
                    return Some(screen(request, codec.clone(), endpoint));
                }
            }
        }

        if let Some((api, endpoint)) = built_in::claim(request, is_passed) {
            return Some(screen(request, Codec::Api(api), endpoint));
        }
        // Applications serve messages themselves, so `pass_through` has the last word on these.
        if is_passed {
            return None;
        }
        let codec = Codec::Api(built_in::messaging_at(request, !self.gateway)?);
        let endpoint = endpoint_of(request, &codec);
        Some(screen(request, codec, endpoint))
    }

    /// Whether a request that no dialect claims may pass.
    fn is_harmless(&self, request: &RequestFacts<'_>) -> bool {
        if request.is_upgrade {
            return false;
        }
        if request.method == Method::OPTIONS || built_in::is_listing(request) {
            return true;
        }
        if matches!(*request.method, Method::GET | Method::HEAD) {
            return !request.has_body && !self.gateway;
        }
        built_in::embedding_at(&request.path).is_some()
    }

    fn unclaimed_message(&self, request: &RequestFacts<'_>) -> String {
        let what = if request.is_upgrade {
            "a protocol upgrade"
        } else {
            "this method and path"
        };
        let mut message = format!("The guardrails cannot screen {what}.");
        if !request.is_upgrade && !self.gateway {
            message.push_str(" To screen it, give the outermost layer a `Dialect` for it.");
        }
        message + " To forward it unscreened, add its path to `pass_through` in the policy."
    }
}

/// For a dialect that claims every method.
fn endpoint_of(request: &RequestFacts<'_>, codec: &Codec) -> Endpoint {
    let ends_session =
        request.method == Method::DELETE && !request.has_body && codec.api().messaging.is_some();
    if request.is_fetch() || ends_session {
        Endpoint::Fetch
    } else {
        Endpoint::Generate
    }
}

/// Screens the request, with what its head says about the answer that it wants.
fn screen(request: &RequestFacts<'_>, codec: Codec, endpoint: Endpoint) -> RouteDecision {
    let mut route = Route::new(codec, endpoint);
    if let Some(framing) = built_in::stream_at(request)
        && !(framing == Framing::Aws && route.codec.is_own())
    {
        route.streams = true;
        route.framing = framing;
    } else if route.codec.is_own() {
        route.streams = request.accepts_only_events() || request.has_parameter("stream=true");
    } else if endpoint == Endpoint::Fetch {
        route.streams = request.has_parameter("stream=true");
    }
    let api = route.codec.api();
    route.needs_keep_alive_events = (api.needs_keep_alive_events)(request.headers);
    route.model_in_path = request.model().map(Arc::from);
    route.replaces_history = ends_with_any(&request.path, api.urls.compacting);
    if route.can_resume() {
        route.resumes_after = resume::last_seen(request.query);
    }
    RouteDecision::Screen(route)
}

fn refuse(
    request: &RequestFacts<'_>,
    status: StatusCode,
    message: impl Into<String>,
) -> RouteDecision {
    RouteDecision::Refuse(
        error_route(request),
        Rejection::bad_request(status, message),
    )
}

fn error_route(request: &RequestFacts<'_>) -> Route {
    if request.is_grpc() {
        return Route {
            framing: Framing::Grpc,
            ..Route::text()
        };
    }
    Route::new(
        Codec::Api(built_in::likely_api(request)),
        Endpoint::Generate,
    )
}
