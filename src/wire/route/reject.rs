//! Rejections and keep-alives in the form that a route's clients understand.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, Response, StatusCode};
use http_body::Frame;
use serde_json::{Value, json};

use super::model::Route;
use crate::rejection::Rejection;
use crate::wire::dialect::rejection_metadata;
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
        let documents = (self.codec.api().error_events)(rejection, sent.events);
        self.end_with_errors(sent, &documents).map(Frame::data)
    }

    /// The provider's own error as the last event, if its body has a form that makes clients raise.
    pub(crate) fn error_in_band(&self, sent: Sent, body: &[u8]) -> Option<Bytes> {
        let mut document = json!({ "error": error_member(body)? });
        if self.codec.api().names_events {
            document["type"] = "error".into();
        }
        self.end_with_errors(sent, &[document])
    }

    /// Bytes that every client of the framing skips.
    pub(crate) fn keep_alive(&self, sent: Sent) -> Option<Bytes> {
        let filler = self.codec.api().keep_alive;
        sent.framing.framer().keep_alive(filler).map(Bytes::from)
    }

    fn http_error(&self, rejection: &Rejection) -> Response<Bytes> {
        let body = (self.codec.api().error_body)(rejection);
        let mut response = Response::new(to_json(&body).into());
        *response.status_mut() = rejection.status();
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let code = HeaderValue::from_static(rejection.code().as_str());
        headers.insert("x-guardrails-code", code);
        if !rejection.is_transient() {
            headers.insert("x-should-retry", HeaderValue::from_static("false"));
        } else if rejection.status() == StatusCode::SERVICE_UNAVAILABLE {
            headers.insert(RETRY_AFTER, HeaderValue::from(5));
        }
        response
    }

    fn end_with_errors(&self, sent: Sent, documents: &[Value]) -> Option<Bytes> {
        let is_named = self.codec.api().names_events || self.is_text();
        let mut events = Vec::new();
        for document in documents {
            events.push(OwnEvent {
                name: is_named.then(|| "error".to_owned()),
                data: to_json(document),
            });
        }
        let text = sent.framing.framer().end_with(sent, &events)?;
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

/// The member `error` of the first JSON object in a body.
fn error_member(body: &[u8]) -> Option<Value> {
    let start = body.iter().position(|&byte| byte == b'{')?;
    let mut documents = serde_json::Deserializer::from_slice(&body[start..]).into_iter::<Value>();
    let error = documents.next()?.ok()?.get_mut("error")?.take();
    if error.is_null() { None } else { Some(error) }
}
