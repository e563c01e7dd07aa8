//! Rejections and keep-alives in the form that a route's clients understand.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, Response, StatusCode};
use http_body::Frame;
use serde_json::{Value, json};

use super::aws_events;
use super::model::Route;
use crate::rejection::Rejection;
use crate::wire::dialect::{Envelope, MessageKind, rejection_metadata};
use crate::wire::framing::{Framing, OwnEvent, Sent};
use crate::wire::json::to_json;

impl Route {
    /// The rejection as a response of its own, with itself in the extensions.
    pub(crate) fn reject(&self, rejection: Rejection) -> Response<Bytes> {
        let mut response = if self.is_grpc() {
            grpc_error(&rejection)
        } else {
            self.http_error(&rejection)
        };
        response.extensions_mut().insert(rejection);
        response
    }

    /// The last frame of a stream that is rejected after its headers. Plain text has no such frame.
    pub(crate) fn reject_in_band(&self, sent: Sent, rejection: &Rejection) -> Option<Frame<Bytes>> {
        if sent.framing == Framing::Grpc {
            return Some(Frame::trailers(rejection_metadata(rejection)));
        }
        if sent.framing == Framing::Aws {
            return Some(Frame::data(aws_events::rejection(rejection)));
        }
        if self.has_messages() {
            let requests = self.exchange.of_kind(MessageKind::Request);
            return self
                .refuse_in_band(sent, requests, rejection)
                .map(Frame::data);
        }
        let documents = (self.codec.api().error_events)(rejection, sent.events);
        self.end_with_error(sent, &documents, documents.last()?)
            .map(Frame::data)
    }

    /// Ends a stream of messages with a refusal of each of these requests.
    pub(crate) fn refuse_in_band<'a>(
        &self,
        sent: Sent,
        requests: impl IntoIterator<Item = &'a Envelope>,
        rejection: &Rejection,
    ) -> Option<Bytes> {
        let refusal = self.codec.api().messaging?.refusal;
        let mut events = Vec::new();
        for request in requests {
            events.push(OwnEvent {
                name: None,
                data: refusal(Some(request), rejection),
            });
        }
        Some(sent.framing.framer().end_with(sent, &events)?.into())
    }

    /// The provider's own error as the last event, if its body has a form that makes clients raise.
    pub(crate) fn error_in_band(&self, sent: Sent, body: &[u8]) -> Option<Bytes> {
        if sent.framing == Framing::Aws {
            return aws_events::provider_error(body);
        }
        let error = first_object(body)?.get_mut("error")?.take();
        if error.is_null() {
            return None;
        }
        let mut document = json!({ "error": error });
        if self.codec.api().names_events {
            document["type"] = "error".into();
        }
        self.end_with_error(sent, std::slice::from_ref(&document), &document)
    }

    /// The provider's own error event as it came, and what clients need after it.
    pub(crate) fn pass_error_event(&self, mut sent: Sent, event: Bytes) -> Bytes {
        if sent.framing == Framing::Aws {
            return aws_events::pass_error(event);
        }
        let Some(error) = first_object(&event) else {
            return event;
        };
        sent.note(&event);
        match self.end_with_error(sent, &[], &error) {
            Some(rest) => [event, rest].concat().into(),
            None => event,
        }
    }

    /// Bytes that every client of the framing skips.
    pub(crate) fn keep_alive(&self, sent: Sent) -> Option<Bytes> {
        if self.needs_keep_alive_events && sent.framing == Framing::Sse {
            let event = json!({"type": "keepalive", "sequence_number": sent.events});
            return Some(format!("event: keepalive\ndata: {event}\n\n").into());
        }
        if sent.framing == Framing::Aws {
            return Some(aws_events::keep_alive());
        }
        let filler = self.codec.api().keep_alive;
        sent.framing.framer().keep_alive(filler).map(Bytes::from)
    }

    fn http_error(&self, rejection: &Rejection) -> Response<Bytes> {
        let (status, body) = match self.refuse_exchange(rejection) {
            // With any other status, clients of messages drop the whole connection.
            Some(refusal) => (StatusCode::OK, refusal),
            None => {
                let body = (self.codec.api().error_body)(rejection);
                (rejection.status(), to_json(&body).into())
            }
        };
        let mut response = Response::new(body);
        *response.status_mut() = status;
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let code = HeaderValue::from_static(rejection.code().as_str());
        headers.insert("x-guardrails-code", code);
        if let Some((name, value)) = (self.codec.api().error_header)(rejection) {
            headers.insert(name, HeaderValue::from_static(value));
        }
        if !rejection.is_transient() {
            headers.insert("x-should-retry", HeaderValue::from_static("false"));
        } else if rejection.status() == StatusCode::SERVICE_UNAVAILABLE {
            headers.insert(RETRY_AFTER, HeaderValue::from(5));
        }
        response
    }

    /// Ends a stream with `documents`, and then with what clients need after `error`.
    fn end_with_error(&self, sent: Sent, documents: &[Value], error: &Value) -> Option<Bytes> {
        let sequel = (self.codec.api().after_error)(error, sent.events);
        let mut events = Vec::new();
        for document in documents.iter().chain(&sequel) {
            let name = if self.codec.is_own() {
                Some("error".to_owned())
            } else {
                self.codec.api().event_name(document)
            };
            events.push(OwnEvent {
                name,
                data: to_json(document),
            });
        }
        let mut text = sent.framing.framer().end_with(sent, &events)?;
        if self.codec.api().repeats_error_bare && sent.framing == Framing::Sse {
            text.push_str(&to_json(error));
        }
        Some(text.into())
    }
}

fn grpc_error(rejection: &Rejection) -> Response<Bytes> {
    let mut response = Response::new(Bytes::new());
    let headers = response.headers_mut();
    *headers = rejection_metadata(rejection);
    headers.insert(CONTENT_TYPE, Framing::Grpc.content_type());
    response
}

/// The first JSON object in a body or an event.
fn first_object(bytes: &[u8]) -> Option<Value> {
    let start = bytes.iter().position(|&byte| byte == b'{')?;
    let mut documents = serde_json::Deserializer::from_slice(&bytes[start..]).into_iter();
    documents.next()?.ok()
}
