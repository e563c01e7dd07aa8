//! Rejections and keep-alives in the form that a route's clients understand.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response};
use http_body::Frame;

use super::framing::{BOM, Framing};
use super::grpc_status::rejection_metadata;
use super::json_string::to_json;
use super::route::Route;
use crate::rejection::Rejection;

/// What a stream has sent so far, as far as the next bytes depend on it.
#[derive(Clone, Copy)]
pub(crate) struct Sent {
    pub(crate) framing: Framing,
    /// Events that hold JSON, which some dialects number.
    pub(crate) events: usize,
    started: bool,
    has_content: bool,
    /// Keep-alives may follow a line whose end has not been sent.
    open_line: bool,
    tail: [u8; 3],
}

impl Sent {
    pub(crate) fn nothing(framing: Framing) -> Self {
        Self {
            framing,
            events: 0,
            started: false,
            has_content: false,
            open_line: false,
            tail: [b'\n'; 3],
        }
    }

    pub(crate) fn note(&mut self, bytes: &[u8]) {
        self.started = true;
        self.has_content = self.has_content || !bytes.trim_ascii().is_empty();
        self.open_line = bytes
            .iter()
            .rfind(|&&byte| byte != b' ')
            .map_or(self.open_line, |&last| last != b'\n');
        for &byte in &bytes[bytes.len().saturating_sub(3)..] {
            self.tail = [self.tail[1], self.tail[2], byte];
        }
    }

    /// The first bytes of the answer itself. After keep-alives, a byte-order mark would no longer be one.
    pub(crate) fn opening(self, bytes: Bytes) -> Bytes {
        if self.started && bytes.starts_with(BOM) {
            bytes.slice(BOM.len()..)
        } else {
            bytes
        }
    }
}

impl Framing {
    pub(crate) fn content_type(self) -> HeaderValue {
        HeaderValue::from_static(match self {
            Self::Sse => "text/event-stream",
            Self::Lines => "application/x-ndjson",
            Self::Array => "application/json",
            Self::Text => "text/plain; charset=utf-8",
            Self::Grpc => "application/grpc",
        })
    }
}

impl Route {
    /// The rejection as a response of its own, with itself in the extensions.
    pub(crate) fn reject(&self, rejection: Rejection) -> Response<Bytes> {
        let mut response = Response::new(Bytes::new());
        if self.is_grpc() {
            *response.headers_mut() = rejection_metadata(&rejection);
            response
                .headers_mut()
                .insert(CONTENT_TYPE, Framing::Grpc.content_type());
        } else {
            *response.status_mut() = rejection.status();
            *response.body_mut() = to_json(&(self.api().error_body)(&rejection)).into();
            let headers = response.headers_mut();
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            headers.insert(
                "x-guardrails-code",
                HeaderValue::from_static(rejection.code().as_str()),
            );
            if !rejection.is_transient() {
                headers.insert("x-should-retry", HeaderValue::from_static("false"));
            } else if rejection.status() == http::StatusCode::SERVICE_UNAVAILABLE {
                headers.insert(http::header::RETRY_AFTER, HeaderValue::from(5));
            }
        }
        response.extensions_mut().insert(rejection);
        response
    }

    /// The last frame of a stream that is rejected after its headers. Plain text has no such frame.
    pub(crate) fn reject_in_band(&self, sent: Sent, rejection: &Rejection) -> Option<Frame<Bytes>> {
        if sent.framing == Framing::Grpc {
            return Some(Frame::trailers(rejection_metadata(rejection)));
        }
        self.errors_in_band(sent, &(self.api().error_events)(rejection, sent.events))
            .map(Frame::data)
    }

    /// The provider's own error as the last event, if its body has a form that makes clients raise.
    pub(crate) fn error_in_band(&self, sent: Sent, body: &[u8]) -> Option<Bytes> {
        let start = body.iter().position(|&byte| byte == b'{')?;
        let mut documents =
            serde_json::Deserializer::from_slice(&body[start..]).into_iter::<serde_json::Value>();
        let error = documents
            .next()?
            .ok()?
            .get_mut("error")
            .filter(|error| !error.is_null())?
            .take();
        let mut document = serde_json::json!({ "error": error });
        if self.api().names_events {
            document["type"] = "error".into();
        }
        self.errors_in_band(sent, &[document])
    }

    /// Bytes that every client of the framing skips.
    pub(crate) fn keep_alive(&self, sent: Sent) -> Option<Bytes> {
        match sent.framing {
            Framing::Sse => Some(Bytes::from_static(self.api().keep_alive.as_bytes())),
            Framing::Lines | Framing::Array => Some(Bytes::from_static(b" ")),
            Framing::Text | Framing::Grpc => None,
        }
    }

    fn errors_in_band(&self, sent: Sent, documents: &[serde_json::Value]) -> Option<Bytes> {
        let documents = documents.iter().map(to_json);
        let text: String = match sent.framing {
            Framing::Sse => {
                let between_events = matches!(
                    sent.tail,
                    [_, b'\n', b'\n' | b'\r'] | [_, b'\r', b'\r'] | [b'\n', b'\r', b'\n']
                );
                let name = if self.api().names_events || self.is_text() {
                    "event: error\n"
                } else {
                    ""
                };
                let events = documents.map(|json| format!("{name}data: {json}\n\n"));
                (!between_events)
                    .then(|| "\n\n".to_owned())
                    .into_iter()
                    .chain(events)
                    .collect()
            }
            Framing::Lines => sent
                .open_line
                .then(|| "\n".to_owned())
                .into_iter()
                .chain(documents.map(|json| json + "\n"))
                .collect(),
            Framing::Array => {
                format!(
                    "{}{}]",
                    if sent.has_content { "," } else { "[" },
                    documents.collect::<Vec<_>>().join(",")
                )
            }
            Framing::Text | Framing::Grpc => return None,
        };
        Some(text.into())
    }
}
