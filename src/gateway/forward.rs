//! The service inside the layers: sends a request to its call's provider.

use std::convert::Infallible;
use std::error::Error;
use std::future::ready;
use std::sync::Arc;

use http::header::{CONTENT_ENCODING, EXPECT, HOST, UPGRADE};
use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode, Uri, Version};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tower::{ServiceExt, service_fn};
use tower_http::decompression::Decompression;

use super::hop_by_hop;
use crate::body::GuardBody;
use crate::engine::{Call, drop_validators};
use crate::io::https::{HttpsClient, https_client};
use crate::policy::{CallPolicy, Policy};
use crate::rejection::Rejection;
use crate::wire::{Routing, Unreadable};

pub(super) struct Forwarder {
    policy: Policy,
    client: HttpsClient,
}

impl Forwarder {
    pub(super) fn new(policy: Policy) -> Self {
        Self {
            policy,
            client: https_client(),
        }
    }

    pub(super) async fn forward(
        self: Arc<Self>,
        request: Request<GuardBody>,
    ) -> Result<Response<GuardBody>, Infallible> {
        let (mut head, body) = request.into_parts();
        if let Some(call) = head.extensions.remove::<Arc<Call>>() {
            let sent = self.send_screened(&call.scope, head, body).await;
            return Ok(sent.unwrap_or_else(|rejection| call.reject(rejection, &[])));
        }
        let error_route = Routing::error_route(&head);
        let sent = self.send_passed(head, body).await;
        Ok(sent.unwrap_or_else(|rejection| error_route.reject(rejection).map(GuardBody::from)))
    }

    async fn send_screened(
        &self,
        scope: &CallPolicy,
        head: Parts,
        body: GuardBody,
    ) -> Result<Response<GuardBody>, Rejection> {
        let sent = self.send(scope, head, body);
        let Ok(response) = tokio::time::timeout(scope.model().limits.idle(), sent).await else {
            return Err(Rejection::bad_answer(Unreadable::Stalled));
        };
        let response = response?;
        if response.headers().contains_key(CONTENT_ENCODING) {
            return Box::pin(decoded(response)).await;
        }
        Ok(response.map(GuardBody::new))
    }

    async fn send_passed(
        &self,
        mut head: Parts,
        body: GuardBody,
    ) -> Result<Response<GuardBody>, Rejection> {
        let scope = CallPolicy::new(self.policy.snapshot(), head.extensions.remove())?;
        Ok(self.send(&scope, head, body).await?.map(GuardBody::new))
    }

    async fn send(
        &self,
        scope: &CallPolicy,
        mut head: Parts,
        body: GuardBody,
    ) -> Result<Response<Incoming>, Rejection> {
        head.uri = target(scope, &head.uri)?;
        head.version = Version::HTTP_11;
        // The layer lets an upgrade through only on a `pass_through` path.
        let upgrade = take_upgrade(&mut head);
        hop_by_hop::strip(&mut head.headers);
        head.headers.remove(HOST);
        head.headers.remove(EXPECT);
        if let Some((protocol, _)) = &upgrade {
            hop_by_hop::set_upgrade(&mut head.headers, protocol.clone());
        }

        let sent = self.client.request(Request::from_parts(head, body)).await;
        let mut response = sent.map_err(|error| unreachable_provider(scope, &error))?;
        hop_by_hop::strip(response.headers_mut());
        *response.version_mut() = Version::HTTP_11;
        if let Some((protocol, caller)) = upgrade
            && response.status() == StatusCode::SWITCHING_PROTOCOLS
        {
            hop_by_hop::set_upgrade(response.headers_mut(), protocol);
            tokio::spawn(tunnel(caller, hyper::upgrade::on(&mut response)));
        }
        Ok(response)
    }
}

fn take_upgrade(head: &mut Parts) -> Option<(HeaderValue, OnUpgrade)> {
    let caller = head.extensions.remove::<OnUpgrade>()?;
    let protocol = head.headers.get(UPGRADE).filter(|to| *to != "h2c")?;
    Some((protocol.clone(), caller))
}

fn unreachable_provider(scope: &CallPolicy, error: &dyn Error) -> Rejection {
    let cause = error.source().map(|cause| format!("{cause:?}"));
    let correlation_id = scope.context.correlation_id();
    tracing::warn!(?correlation_id, cause, "the provider cannot be reached");
    Rejection::bad_answer("the provider cannot be reached").transient()
}

fn target(scope: &CallPolicy, called: &Uri) -> Result<Uri, Rejection> {
    let refuse = |message: &str| Rejection::bad_request(StatusCode::BAD_REQUEST, message);
    let Some(provider) = scope.own().and_then(|own| scope.model().provider_of(own)) else {
        return Err(refuse(
            "The call has no configuration with a `provider` to send it to.",
        ));
    };
    // Anything but a path would become part of the provider's host name.
    if let Some(path) = called.path_and_query()
        && path.as_str().starts_with('/')
        && let Ok(target) = provider.url_of(path.as_str()).try_into()
    {
        return Ok(target);
    }
    Err(refuse("The request's target is not a path."))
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
