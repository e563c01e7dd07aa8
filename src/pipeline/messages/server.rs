//! Tells the server that a request of its own will get no other response. It would wait forever.

use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, Method};

use crate::call::Call;
use crate::io::headers::body_changed;
use crate::pipeline::inner_service::InnerService;
use crate::rejection::Rejection;
use crate::wire::{Envelope, MessageKind};

/// The caller waits meanwhile.
const TIMEOUT: Duration = Duration::from_secs(5);

/// The way to the server, with the session and the credentials of the caller's request.
pub(crate) struct Server<E> {
    inner: Box<dyn InnerService<E>>,
    request: Box<Parts>,
}

impl<E> Server<E> {
    pub(crate) fn new(inner: Box<dyn InnerService<E>>, request: Box<Parts>) -> Self {
        Self { inner, request }
    }

    /// Answers the server's `request` with an error. False if that did not arrive.
    pub(super) async fn refuse(
        &mut self,
        call: &Call,
        request: &Envelope,
        rejection: &Rejection,
    ) -> bool {
        let Some(body) = call.route.refusal_for_server(request, rejection) else {
            return false;
        };
        let mut head = self.request.clone();
        head.method = Method::POST;
        let headers = &mut head.headers;
        headers.remove("last-event-id");
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let accepted = HeaderValue::from_static("application/json, text/event-stream");
        headers.insert(ACCEPT, accepted);
        body_changed(headers, Some(body.len()));
        call.route.mirror_body(headers, &body, &body);

        let sent = tokio::time::timeout(TIMEOUT, self.inner.call(head, body.into())).await;
        // Layers further in have just seen a message of this call pass.
        call.set_rejection(rejection);
        let has_arrived = matches!(sent, Ok(Ok(response)) if response.status().is_success());
        if !has_arrived {
            let correlation_id = call.policy.context.correlation_id();
            tracing::warn!(correlation_id, "the server did not take a refusal");
        }
        has_arrived
    }
}

/// Sends errors in place of the caller's responses, which the prompt stage has stopped.
pub(crate) async fn answer_refused_responses<E>(call: &Call, mut server: Server<E>) {
    // A suspended response may yet be sent again.
    let rejection = call.report.rejection();
    let Some(rejection) = rejection.filter(|it| it.approval_id().is_none()) else {
        return;
    };
    for response in call.route.exchange.of_kind(MessageKind::Response) {
        if !server.refuse(call, response, &rejection).await {
            return;
        }
    }
}
