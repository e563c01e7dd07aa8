//! What routing knows of a request.

use std::borrow::Cow;

use http::header::{ACCEPT, CONTENT_TYPE, UPGRADE};
use http::request::Parts;
use http::{HeaderMap, Method};

use super::path::{ends_with_any, normal_path};

pub(super) struct RequestFacts<'a> {
    pub(super) method: &'a Method,
    /// The path as it was sent.
    pub(super) written_path: &'a str,
    /// The path in normal form.
    pub(super) path: Cow<'a, str>,
    /// Empty if there is none.
    pub(super) query: &'a str,
    pub(super) headers: &'a HeaderMap,
    pub(super) has_body: bool,
    /// It asks to leave HTTP for another protocol.
    pub(super) is_upgrade: bool,
}

impl<'a> RequestFacts<'a> {
    pub(super) fn new(request: &'a Parts, has_body: bool) -> Self {
        let mut protocols = request.headers.get_all(UPGRADE).iter();
        Self {
            method: &request.method,
            written_path: request.uri.path(),
            path: normal_path(request.uri.path()),
            query: request.uri.query().unwrap_or_default(),
            headers: &request.headers,
            has_body,
            is_upgrade: request.method == Method::CONNECT || protocols.any(|to| to != "h2c"),
        }
    }

    /// Whether it is a `GET` without a body.
    pub(super) fn is_fetch(&self) -> bool {
        self.method == Method::GET && !self.has_body
    }

    /// Whether it is a `GET` or a `HEAD` without a body.
    pub(super) fn only_reads(&self) -> bool {
        matches!(*self.method, Method::GET | Method::HEAD) && !self.has_body
    }

    /// Whether it sends no text and gets none: a `HEAD` or an `OPTIONS` that has no body and stays in HTTP.
    pub(super) fn is_textless(&self) -> bool {
        matches!(*self.method, Method::HEAD | Method::OPTIONS) && !self.has_body && !self.is_upgrade
    }

    pub(super) fn is_grpc(&self) -> bool {
        self.headers
            .get(CONTENT_TYPE)
            .is_some_and(|value| value.as_bytes().starts_with(b"application/grpc"))
    }

    /// Whether it asks for server-sent events, and for nothing else.
    pub(super) fn accepts_only_events(&self) -> bool {
        self.headers
            .get(ACCEPT)
            .is_some_and(|value| value == "text/event-stream")
    }

    pub(super) fn model(&self) -> Option<&'a str> {
        model_in(self.written_path)
    }

    /// Whether the query has this `name=value`.
    pub(super) fn has_parameter(&self, parameter: &str) -> bool {
        self.query.split('&').any(|it| it == parameter)
    }
}

/// The model in a path that ends in `/models/NAME:verb` or `/model/NAME/verb`.
pub(super) fn model_in(path: &str) -> Option<&str> {
    let (rest, _verb) = path.rsplit_once([':', '/'])?;
    let (collection, name) = rest.rsplit_once('/')?;
    ends_with_any(collection, &["/models", "/tunedModels", "/model"]).then_some(name)
}
