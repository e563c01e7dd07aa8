//! The service inside the layers: sends a request to its call's provider.

use std::convert::Infallible;
use std::error::Error;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use http::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE, EXPECT, HOST, UPGRADE};
use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode, Uri, Version};
use http_body::Body;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};
use tower::{ServiceExt, service_fn};
use tower_http::decompression::Decompression;

use super::passed_body::{Download, Progress, Upload, is_small};
use super::provider_key::{PassedKeyHeader, ProviderKey};
use super::{hop_by_hop, request_body, tunnel};
use crate::body::GuardBody;
use crate::call::Call;
use crate::finding::id;
use crate::io::headers::drop_validators;
use crate::io::https::HttpsClient;
use crate::io::offload::offload;
use crate::pipeline::reject;
use crate::policy::{CallPolicy, Policy};
use crate::rejection::{Rejection, RejectionCode};
use crate::verdict::Stage;
use crate::wire::{Routing, Unreadable, named_model};

pub(super) struct Forwarder {
    policy: Policy,
    client: HttpsClient,
    /// Tells tunnels of the shutdown, and makes it wait for them.
    closing: watch::Sender<bool>,
}

impl Forwarder {
    pub(super) fn new(policy: Policy, closing: watch::Sender<bool>) -> Self {
        Self {
            policy,
            client: HttpsClient::new(),
            closing,
        }
    }

    pub(super) async fn forward(
        self: Arc<Self>,
        request: Request<GuardBody>,
    ) -> Result<Response<GuardBody>, Infallible> {
        let (mut head, body) = request.into_parts();
        if let Some(call) = head.extensions.remove::<Arc<Call>>() {
            let sent = self.send_screened(&call, head, body).await;
            return Ok(sent.unwrap_or_else(|rejection| reject(&call, rejection, &[])));
        }
        let error_route = Routing::error_route(&head);
        // Boxed, so that a screened call does not pay for this future's size.
        let sent = Box::pin(self.send_passed(head, body)).await;
        Ok(sent.unwrap_or_else(|rejection| error_route.reject(rejection).map(GuardBody::from)))
    }

    async fn send_screened(
        &self,
        call: &Call,
        mut head: Parts,
        body: GuardBody,
    ) -> Result<Response<GuardBody>, Rejection> {
        let key = ProviderKey::attach(&call.policy, || call.route.key_header(), &mut head.headers)?;
        let idle = call.limits().idle();
        let Ok(response) = timeout(idle, self.send(&call.policy, head, body)).await else {
            return Err(Rejection::bad_answer(Unreadable::Stalled));
        };
        let response = response?;
        if let Some(key) = key.filter(|key| key.may_be_quoted(response.status())) {
            return Box::pin(without_key(response, &key, idle)).await;
        }
        if response.headers().contains_key(CONTENT_ENCODING) {
            return Box::pin(decoded(response)).await;
        }
        Ok(response.map(GuardBody::new))
    }

    async fn send_passed(
        &self,
        mut head: Parts,
        mut body: GuardBody,
    ) -> Result<Response<GuardBody>, Rejection> {
        let snapshot = head.extensions.remove();
        let snapshot = snapshot.unwrap_or_else(|| self.policy.snapshot());
        let mut call = CallPolicy::new(snapshot, head.extensions.remove())?;
        if call.has_routes() {
            body = self.route(&mut call, &head, body).await?;
        }
        let usual_header = head.extensions.remove();
        let usual_header = || usual_header.map_or(AUTHORIZATION, |PassedKeyHeader(name)| name);
        let key = ProviderKey::attach(&call, usual_header, &mut head.headers)?;
        let idle = call.model().limits.idle();
        let response = if is_small(&body) {
            let body = timeout(idle, body.collect())
                .await
                .map_err(|_| late_request())?;
            let body = body.map_err(|_| broken_request())?.to_bytes();
            let sent = timeout(idle, self.send(&call, head, body.into())).await;
            sent.map_err(|_| silent_provider())??
        } else {
            self.send_upload(&call, head, body).await?
        };
        if let Some(key) = key.filter(|key| key.may_be_quoted(response.status())) {
            return without_key(response, &key, idle).await;
        }
        let (head, body) = response.into_parts();
        let body = Download::new(body, idle);
        if !is_small(&body) {
            return Ok(Response::from_parts(head, GuardBody::new(body)));
        }
        let body = body.collect().await.map_err(|_| {
            failed_provider("The provider's answer broke off, or stalled for `idle_secs`.")
        })?;
        Ok(Response::from_parts(head, body.to_bytes().into()))
    }

    /// Chooses a passed request's provider by the model in its path or its body. An upload flows through unread.
    async fn route(
        &self,
        call: &mut CallPolicy,
        head: &Parts,
        body: GuardBody,
    ) -> Result<GuardBody, Rejection> {
        let content_type = head
            .headers
            .get(CONTENT_TYPE)
            .and_then(|it| it.to_str().ok());
        let is_json = content_type.is_some_and(|it| it.to_ascii_lowercase().contains("json"));
        if !is_json && !is_small(&body) && Routing::embedding_route(head).is_none() {
            call.route_by(named_model(head.uri.path(), b"").as_deref());
            return Ok(body);
        }
        let read = request_body::read(&self.policy, call.model().limits, head, body).await;
        let (body, _room) = read.map_err(request_body::rejection)?;
        let (uri, json) = (head.uri.clone(), body.clone());
        let model = offload(json.len(), move || named_model(uri.path(), &json)).await;
        call.route_by(model.as_deref());
        Ok(body.into())
    }

    /// Sends a body on as it arrives. That may take `idle_secs`, and the provider has as long again to answer.
    async fn send_upload(
        &self,
        call: &CallPolicy,
        head: Parts,
        body: GuardBody,
    ) -> Result<Response<Incoming>, Rejection> {
        let idle = call.model().limits.idle();
        let deadline = Instant::now() + idle;
        let upload = Upload::new(body, deadline);
        let progress = upload.progress.clone();
        let mut sending = std::pin::pin!(self.send(call, head, GuardBody::new(upload)));
        let mut sent = timeout_at(deadline, &mut sending).await;
        if sent.is_err()
            && let Progress::Ended(end) = progress.get()
        {
            sent = timeout_at(end + idle, sending).await;
        }
        match (sent, progress.get()) {
            (Ok(Ok(response)), _) => Ok(response),
            (_, Progress::BrokenOff) => Err(broken_request()),
            (_, Progress::WaitsForCaller) if Instant::now() >= deadline => Err(late_request()),
            (Ok(Err(rejection)), _) => Err(rejection),
            (Err(_), _) => Err(silent_provider()),
        }
    }

    async fn send(
        &self,
        call: &CallPolicy,
        mut head: Parts,
        body: GuardBody,
    ) -> Result<Response<Incoming>, Rejection> {
        head.uri = target(call, &head.uri)?;
        head.version = Version::HTTP_11;
        // The layer lets an upgrade through only on a `pass_through` path.
        let upgrade = take_upgrade(&mut head);
        hop_by_hop::strip(&mut head.headers);
        head.headers.remove(HOST);
        head.headers.remove(EXPECT);
        if let Some((protocol, _)) = &upgrade {
            hop_by_hop::set_upgrade(&mut head.headers, protocol.clone());
        }

        let sent = self.client.send(Request::from_parts(head, body)).await;
        let mut response = sent.map_err(|error| unreachable_provider(call, &error))?;
        hop_by_hop::strip(response.headers_mut());
        *response.version_mut() = Version::HTTP_11;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let Some((protocol, caller)) = upgrade else {
                return Err(failed_provider("The provider switched protocols unasked."));
            };
            hop_by_hop::set_upgrade(response.headers_mut(), protocol);
            let provider = hyper::upgrade::on(&mut response);
            let idle = call.model().limits.idle();
            tokio::spawn(tunnel::run(
                caller,
                provider,
                idle,
                self.closing.subscribe(),
            ));
        }
        Ok(response)
    }
}

fn take_upgrade(head: &mut Parts) -> Option<(HeaderValue, OnUpgrade)> {
    let caller = head.extensions.remove::<OnUpgrade>()?;
    let protocol = head.headers.get(UPGRADE).filter(|to| *to != "h2c")?;
    Some((protocol.clone(), caller))
}

fn unreachable_provider(call: &CallPolicy, error: &dyn Error) -> Rejection {
    let cause = error.source();
    // A body that fails is the caller's fault.
    let hyper_error = cause.and_then(|cause| cause.downcast_ref::<hyper::Error>());
    if !hyper_error.is_some_and(hyper::Error::is_user) {
        let cause = cause.map(|cause| format!("{cause:?}"));
        let correlation_id = call.context.correlation_id();
        tracing::warn!(correlation_id, cause, "the provider cannot be reached");
    }
    failed_provider("The provider cannot be reached.").transient()
}

fn silent_provider() -> Rejection {
    failed_provider("The provider was silent for longer than `idle_secs`.")
}

fn failed_provider(message: &str) -> Rejection {
    Rejection::plain(
        RejectionCode::NotChecked,
        StatusCode::BAD_GATEWAY,
        Stage::Answer,
        id::PIPELINE,
        message,
    )
}

fn late_request() -> Rejection {
    Rejection::bad_request(
        StatusCode::REQUEST_TIMEOUT,
        "The request's body took longer than `idle_secs`.",
    )
}

fn broken_request() -> Rejection {
    Rejection::bad_request(StatusCode::BAD_REQUEST, "The request's body broke off.")
}

fn target(call: &CallPolicy, called: &Uri) -> Result<Uri, Rejection> {
    let refuse = |message: &str| Rejection::bad_request(StatusCode::BAD_REQUEST, message);
    let Some(provider) = call.provider() else {
        if call.has_routes() {
            return Err(refuse(
                "No route takes the call's model, and its configuration has no `provider` for the rest.",
            ));
        }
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

/// A provider's error, with the gateway's key masked wherever it is quoted.
async fn without_key(
    response: Response<Incoming>,
    key: &ProviderKey,
    idle: Duration,
) -> Result<Response<GuardBody>, Rejection> {
    let response =
        if response.headers().contains_key(CONTENT_ENCODING) && !response.body().is_end_stream() {
            decoded(response).await?
        } else {
            response.map(GuardBody::new)
        };
    let masked = timeout(idle, key.mask_in(response)).await;
    masked
        .unwrap_or(Err(Unreadable::Stalled))
        .map_err(Rejection::bad_answer)
}

/// Decodes the answer of a provider that compressed it although it was asked not to.
async fn decoded(mut response: Response<Incoming>) -> Result<Response<GuardBody>, Rejection> {
    drop_validators(response.headers_mut());
    let mut response = Some(response);
    let once = service_fn(move |_: Request<()>| ready(response.take().ok_or(Unreadable::Cut)));
    let decoded = Decompression::new(once).oneshot(Request::new(())).await;
    Ok(decoded.map_err(Rejection::bad_answer)?.map(GuardBody::new))
}
