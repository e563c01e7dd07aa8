//! The gateway's own work around the layers: decoding, and forwarding to the call's provider.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::header::{CONNECTION, CONTENT_ENCODING, EXPECT, HOST, UPGRADE};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode, Uri, Version};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tower::util::BoxCloneSyncService;
use tower::{Layer, ServiceBuilder, ServiceExt, service_fn};
use tower_http::decompression::{Decompression, RequestDecompressionLayer};

use crate::body::GuardBody;
use crate::engine::{Call, drop_validators};
use crate::io::https::{HttpsClient, https_client};
use crate::layer::{ContextLayer, GuardrailsLayer};
use crate::policy::{CallPolicy, Policy};
use crate::rejection::Rejection;
use crate::wire::{RouteDecision, Routing, Unreadable};

const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

type Stack = BoxCloneSyncService<Request<GuardBody>, Response<GuardBody>, Infallible>;

pub(super) struct Gateway {
    policy: Policy,
    stack: Stack,
}

impl Gateway {
    pub(super) fn new(policy: &Policy, layer: &GuardrailsLayer, trust_headers: bool) -> Self {
        let forwarder = Arc::new(Forwarder {
            policy: policy.clone(),
            client: https_client(),
        });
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
        let is_screened = |head: &Parts| {
            let routing = Routing {
                gateway: true,
                ..Routing::default()
            };
            matches!(
                routing.decide(head, true, &self.policy.snapshot().model().pass_through),
                RouteDecision::Screen(_)
            )
        };
        if !head.headers.contains_key(CONTENT_ENCODING) || !is_screened(&head) {
            return Box::pin(
                self.stack
                    .clone()
                    .oneshot(Request::from_parts(head, GuardBody::new(body))),
            );
        }
        // An encoding that is not decoded stays in the headers, and the layer refuses it.
        drop_validators(&mut head.headers);
        let decoding = ServiceBuilder::new()
            .map_response(|response: Response<_>| response.map(GuardBody::new))
            .layer(RequestDecompressionLayer::new().pass_through_unaccepted(true))
            .map_request(|request: Request<_>| request.map(GuardBody::new))
            .service(self.stack.clone());
        Box::pin(decoding.oneshot(Request::from_parts(head, body)))
    }
}

struct Forwarder {
    policy: Policy,
    client: HttpsClient,
}

impl Forwarder {
    async fn forward(
        self: Arc<Self>,
        request: Request<GuardBody>,
    ) -> Result<Response<GuardBody>, Infallible> {
        let (mut head, body) = request.into_parts();
        let call = head.extensions.remove::<Arc<Call>>();
        let error_route = call.is_none().then(|| Routing::error_route(&head));
        Ok(
            match (
                self.send(call.as_deref(), head, body).await,
                call,
                error_route,
            ) {
                (Ok(response), ..) => response,
                (Err(rejection), Some(call), _) => call.reject(rejection, &[]),
                (Err(rejection), None, error_route) => error_route
                    .map(|it| it.reject(rejection).map(GuardBody::from))
                    .unwrap_or_default(),
            },
        )
    }

    async fn send(
        &self,
        call: Option<&Call>,
        mut head: Parts,
        body: GuardBody,
    ) -> Result<Response<GuardBody>, Rejection> {
        let scope = match call {
            Some(call) => call.scope.clone(),
            None => Arc::new(CallPolicy::new(
                self.policy.snapshot(),
                head.extensions.remove(),
            )?),
        };
        head.uri = target(&scope, &head.uri)?;
        head.version = Version::HTTP_11;
        // The layer lets an upgrade through only on a `pass_through` path.
        let upgrade = head
            .headers
            .get(UPGRADE)
            .filter(|to| *to != "h2c")
            .cloned()
            .zip(head.extensions.remove::<OnUpgrade>());
        strip_hop_by_hop(
            &mut head.headers,
            upgrade.as_ref().map(|(to, _)| to.clone()),
        );
        head.headers.remove(HOST);
        head.headers.remove(EXPECT);

        let sent = self.client.request(Request::from_parts(head, body));
        // An upload that is passed through may take any time.
        let sent = if call.is_some() {
            tokio::time::timeout(scope.model().limits.idle(), sent).await
        } else {
            Ok(sent.await)
        };
        let mut response = sent.map_err(|_| Rejection::bad_answer(Unreadable::Stalled))?.map_err(|error| {
            let cause = std::error::Error::source(&error).map(|cause| format!("{cause:?}"));
            tracing::warn!(correlation_id = ?scope.context.correlation_id(), cause, "the provider cannot be reached");
            Rejection::bad_answer("the provider cannot be reached").transient()
        })?;
        let switched = upgrade.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS);
        strip_hop_by_hop(
            response.headers_mut(),
            switched.as_ref().map(|(to, _)| to.clone()),
        );
        *response.version_mut() = Version::HTTP_11;
        if let Some((_, caller)) = switched {
            tokio::spawn(tunnel(caller, hyper::upgrade::on(&mut response)));
        }
        if call.is_some() && response.headers().contains_key(CONTENT_ENCODING) {
            return Box::pin(decoded(response)).await;
        }
        Ok(response.map(GuardBody::new))
    }
}

fn target(scope: &CallPolicy, called: &Uri) -> Result<Uri, Rejection> {
    let refuse = |message: &str| Rejection::bad_request(StatusCode::BAD_REQUEST, message);
    let provider = scope.own().and_then(|own| scope.model().provider_of(own));
    let provider = provider
        .ok_or_else(|| refuse("The call has no configuration with a `provider` to send it to."))?;
    // Anything but a path would become part of the provider's host name.
    let path = called
        .path_and_query()
        .map(|it| it.as_str())
        .filter(|path| path.starts_with('/'));
    path.and_then(|path| provider.url_of(path).try_into().ok())
        .ok_or_else(|| refuse("The request's target is not a path."))
}

/// Removes the headers of one connection, and states an `upgrade` again for the next.
fn strip_hop_by_hop(headers: &mut HeaderMap, upgrade: Option<HeaderValue>) {
    let named = || {
        headers
            .get_all(CONNECTION)
            .iter()
            .filter_map(|value| value.to_str().ok())
            .flat_map(|it| it.split(','))
    };
    let is_named =
        |name: &HeaderName| named().any(|it| it.trim().eq_ignore_ascii_case(name.as_str()));
    let own: Vec<_> = headers
        .keys()
        .filter(|name| HOP_BY_HOP.contains(&name.as_str()) || is_named(name))
        .cloned()
        .collect();
    for name in own {
        headers.remove(name);
    }
    if let Some(protocol) = upgrade {
        headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
        headers.insert(UPGRADE, protocol);
    }
}

async fn tunnel(caller: OnUpgrade, provider: OnUpgrade) {
    if let (Ok(caller), Ok(provider)) = tokio::join!(caller, provider) {
        let _ =
            tokio::io::copy_bidirectional(&mut TokioIo::new(caller), &mut TokioIo::new(provider))
                .await;
    }
}

/// Decodes the answer of a provider that compressed it although it was asked not to.
async fn decoded(mut response: Response<Incoming>) -> Result<Response<GuardBody>, Rejection> {
    drop_validators(response.headers_mut());
    let mut response = Some(response);
    let once = service_fn(move |_: Request<()>| ready(response.take().ok_or(Unreadable::Cut)));
    let decoded = Decompression::new(once).oneshot(Request::new(())).await;
    Ok(decoded.map_err(Rejection::bad_answer)?.map(GuardBody::new))
}
