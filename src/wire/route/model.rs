//! One call's dialect, endpoint and framing.

use std::sync::Arc;

use http::HeaderMap;
use http::header::CONTENT_TYPE;

use super::exchange::Exchange;
use crate::wire::dialect::{Codec, Ending, Endpoint};
use crate::wire::framing::{Framing, aws, sse};
use crate::wire::json::{Document, Type};

/// The best ratio that gzip can reach.
const MAX_INFLATION: usize = 1032;

/// How one call's bodies are read. Its hash covers all that decides what is screened, for the cache's key.
#[derive(Clone, PartialEq, Hash)]
pub(crate) struct Route {
    pub(super) codec: Codec,
    pub(crate) endpoint: Endpoint,
    /// That of a stream, until the answer says otherwise.
    pub(crate) framing: Framing,
    /// The request's head alone asks for a stream.
    pub(super) streams: bool,
    /// The caller resumes a stored stream after the event of this number.
    pub(super) resumes_after: Option<u64>,
    /// The caller takes no notice of the usual keep-alives.
    pub(super) needs_keep_alive_events: bool,
    /// The model that the URL names, for a reply.
    pub(super) model_in_path: Option<Arc<str>>,
    /// The caller will put the answer in the place of its history, which a reply must not take.
    pub(super) replaces_history: bool,
    pub(crate) exchange: Exchange,
}

impl Route {
    pub(super) fn new(codec: Codec, endpoint: Endpoint) -> Self {
        Self {
            framing: codec.framing(),
            codec,
            endpoint,
            streams: false,
            resumes_after: None,
            needs_keep_alive_events: false,
            model_in_path: None,
            replaces_history: false,
            exchange: Exchange::default(),
        }
    }

    /// Plain text, with no HTTP around it.
    pub(crate) fn text() -> Self {
        Self::new(Codec::Text, Endpoint::Generate)
    }

    pub(crate) fn is_grpc(&self) -> bool {
        self.framing == Framing::Grpc
    }

    /// A gRPC method with one answer, which is screened whole.
    pub(crate) fn is_unary(&self) -> bool {
        self.is_grpc() && !self.streams
    }

    /// An application's own JSON or text, whose query may hold a prompt too.
    pub(crate) fn is_own(&self) -> bool {
        matches!(self.codec, Codec::Paths(_) | Codec::Text)
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self.codec, Codec::Text)
    }

    /// The framing where the bytes have no say in it.
    pub(super) fn fixed_framing(&self, label: Option<Framing>) -> Option<Framing> {
        if self.is_grpc() {
            return Some(Framing::Grpc);
        }
        if label == Some(Framing::Aws) {
            return label;
        }
        if !self.is_text() {
            return None;
        }
        if label == Some(Framing::Sse) {
            label
        } else {
            Some(Framing::Text)
        }
    }

    /// The framing of an answer whose headers say that it is a stream.
    pub(crate) fn label(&self, headers: &HeaderMap, has_length: bool) -> Option<Framing> {
        if self.is_grpc() {
            return Some(Framing::Grpc);
        }
        match &*media_type(headers) {
            "text/event-stream" => Some(Framing::Sse),
            _ if self.is_text() && has_length => None,
            _ if self.is_text() => Some(Framing::Text),
            "application/vnd.amazon.eventstream" if !self.is_own() => Some(Framing::Aws),
            "application/x-ndjson" | "application/ndjson" | "application/jsonl" => {
                Some(Framing::Lines)
            }
            _ => None,
        }
    }

    /// The framing of an answer that is a stream although its headers do not say so. `start` is its first line.
    pub(crate) fn unlabelled(&self, start: &[u8]) -> Option<Framing> {
        if self.is_text() {
            return None;
        }
        if self.framing == Framing::Aws && aws::begins_with_frame(start) {
            return Some(Framing::Aws);
        }
        match Framing::sniff(start)? {
            Framing::Sse if sse::begins_with_field(start) => Some(Framing::Sse),
            Framing::Array if self.codec.ending() == Ending::Finished => Some(Framing::Array),
            _ => None,
        }
    }

    pub(crate) fn asks_for_stream(&self, request: &[u8]) -> bool {
        let Codec::Api(api) = self.codec else {
            return false;
        };
        // A server of messages chooses for itself.
        if api.messaging.is_some() {
            return false;
        }
        self.streams || stream_flag(request).unwrap_or(api.streams_by_default)
    }

    /// About the most bytes that reading these may take.
    pub(crate) fn work_size(&self, bytes: &[u8]) -> usize {
        let is_compressed = self.is_grpc() && bytes.first() == Some(&1);
        if is_compressed {
            bytes.len().saturating_mul(MAX_INFLATION)
        } else {
            bytes.len()
        }
    }
}

/// The content type in lower case, without its parameters.
fn media_type(headers: &HeaderMap) -> String {
    let value = headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
    let value = value.unwrap_or_default();
    let (media_type, _) = value.split_once(';').unwrap_or((value, ""));
    media_type.trim().to_ascii_lowercase()
}

/// The request's member `stream`, if it has one.
fn stream_flag(request: &[u8]) -> Option<bool> {
    let text = std::str::from_utf8(request).ok()?;
    let document = Document::parse(text, 0..text.len()).ok()?;
    Some(document.root().get("stream")?.kind() == Type::True)
}
