//! The gateway's stack: decoding, the context, the layers, and the forwarder inside them.

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::header::CONTENT_ENCODING;
use http::request::Parts;
use http::{Request, Response};
use hyper::body::Incoming;
use tokio::sync::watch;
use tower::util::BoxCloneSyncService;
use tower::{Layer, ServiceBuilder, ServiceExt, service_fn};
use tower_http::decompression::RequestDecompressionLayer;

use super::forward::Forwarder;
use crate::body::GuardBody;
use crate::io::headers::drop_validators;
use crate::layer::{ContextLayer, GuardrailsLayer};
use crate::policy::Policy;
use crate::wire::{RouteDecision, Routing};

type Stack = BoxCloneSyncService<Request<GuardBody>, Response<GuardBody>, Infallible>;

pub(super) struct Proxy {
    pub(super) policy: Policy,
    stack: Stack,
}

impl Proxy {
    pub(super) fn new(
        policy: &Policy,
        layer: &GuardrailsLayer,
        trust_headers: bool,
        closing: watch::Sender<bool>,
    ) -> Self {
        let forwarder = Arc::new(Forwarder::new(policy.clone(), closing));
        let guarded = layer.layer(service_fn(move |request| {
            forwarder.clone().forward(request)
        }));
        let stack = if trust_headers {
            Stack::new(ContextLayer::from_headers().layer(guarded))
        } else {
            Stack::new(guarded)
        };
        Self {
            policy: policy.clone(),
            stack,
        }
    }

    pub(super) fn handle(
        &self,
        request: Request<Incoming>,
    ) -> BoxFuture<'static, Result<Response<GuardBody>, Infallible>> {
        let (mut head, body) = request.into_parts();
        let stack = self.stack.clone();
        if !head.headers.contains_key(CONTENT_ENCODING) || !self.is_screened(&head) {
            return Box::pin(stack.oneshot(Request::from_parts(head, GuardBody::new(body))));
        }
        // An encoding that is not decoded stays in the headers, and the layer refuses it.
        drop_validators(&mut head.headers);
        let decoding = ServiceBuilder::new()
            .map_response(|response: Response<_>| response.map(GuardBody::new))
            .layer(RequestDecompressionLayer::new().pass_through_unaccepted(true))
            .map_request(|request: Request<_>| request.map(GuardBody::new))
            .service(stack);
        Box::pin(decoding.oneshot(Request::from_parts(head, body)))
    }

    fn is_screened(&self, head: &Parts) -> bool {
        let routing = Routing {
            gateway: true,
            ..Routing::default()
        };
        let snapshot = self.policy.snapshot();
        let decision = routing.decide(head, true, &snapshot.model().pass_through);
        matches!(decision, RouteDecision::Screen(_))
    }
}
