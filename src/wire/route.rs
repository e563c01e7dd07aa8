//! How one call's bodies are read.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;
use http::header::CONTENT_TYPE;

use super::Unreadable;
use super::collector::SpanCollector;
use super::dialects::{Api, Ending, chat};
use super::event::{Event, LaneKey};
use super::framing::{BOM, Framing};
use super::json::{Document, Type};
use super::paths::Paths;

#[derive(Clone, PartialEq, Hash)]
pub(super) enum Codec {
    Api(&'static Api),
    Paths(Arc<Paths>),
    Text,
    #[cfg(feature = "grpc")]
    Grpc(Arc<super::grpc::Method>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Endpoint {
    /// A prompt goes in and an answer comes out.
    Generate,
    /// A prompt goes in and a number comes out.
    Count,
    /// A stored answer comes out.
    Fetch,
}

/// Its hash covers all that decides what is screened, for the cache's key.
#[derive(Clone, PartialEq, Hash)]
pub(crate) struct Route {
    pub(super) codec: Codec,
    pub(crate) endpoint: Endpoint,
    /// That of a stream, until the answer says otherwise.
    pub(crate) framing: Framing,
    /// The URL alone asks for a stream.
    pub(super) streams: bool,
    /// The caller resumes a stored stream after the event of this number.
    pub(super) resumes_after: Option<u64>,
}

impl Route {
    pub(super) fn new(codec: Codec, endpoint: Endpoint) -> Self {
        let framing = match &codec {
            Codec::Api(api) => api.framing,
            Codec::Paths(_) => Framing::Sse,
            Codec::Text => Framing::Text,
            #[cfg(feature = "grpc")]
            Codec::Grpc(_) => Framing::Grpc,
        };
        Self {
            codec,
            endpoint,
            framing,
            streams: false,
            resumes_after: None,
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

    pub(crate) fn is_text(&self) -> bool {
        self.codec == Codec::Text
    }

    /// Whose errors and keep-alives the route uses. An application's own dialects borrow OpenAI's.
    pub(super) fn api(&self) -> &'static Api {
        if let Codec::Api(api) = self.codec {
            api
        } else {
            &chat::API
        }
    }

    pub(super) fn ending(&self) -> Ending {
        if let Codec::Api(api) = self.codec {
            api.ending
        } else {
            Ending::Unmarked
        }
    }

    /// The framing where the bytes have no say in it.
    pub(super) fn fixed_framing(&self, label: Option<Framing>) -> Option<Framing> {
        match label {
            _ if self.is_grpc() => Some(Framing::Grpc),
            Some(Framing::Sse) if self.is_text() => label,
            _ => self.is_text().then_some(Framing::Text),
        }
    }

    /// The framing of an answer whose headers say that it is a stream.
    pub(crate) fn label(&self, headers: &HeaderMap, has_length: bool) -> Option<Framing> {
        let media_type = headers
            .get(CONTENT_TYPE)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default();
        match &*media_type
            .split(';')
            .next()
            .unwrap_or_default()
            .trim()
            .to_ascii_lowercase()
        {
            _ if self.is_grpc() => Some(Framing::Grpc),
            "text/event-stream" => Some(Framing::Sse),
            _ if self.is_text() => (!has_length).then_some(Framing::Text),
            "application/x-ndjson" | "application/ndjson" | "application/jsonl" => {
                Some(Framing::Lines)
            }
            _ => None,
        }
    }

    /// The framing of an answer that is a stream although its headers do not say so. `start` is its first line.
    pub(crate) fn unlabelled(&self, start: &[u8]) -> Option<Framing> {
        let fields = [&b"data:"[..], b"event:", b"id:", b"retry:", b":"];
        let line = start.strip_prefix(BOM).unwrap_or(start).trim_ascii_start();
        match Framing::sniff(start).filter(|_| !self.is_text())? {
            Framing::Sse if fields.iter().any(|field| line.starts_with(field)) => {
                Some(Framing::Sse)
            }
            Framing::Array if self.ending() == Ending::Finished => Some(Framing::Array),
            _ => None,
        }
    }

    pub(crate) fn asks_for_stream(&self, request: &[u8]) -> bool {
        let Codec::Api(api) = self.codec else {
            return false;
        };
        let text = std::str::from_utf8(request).unwrap_or_default();
        let asked = Document::parse(text, 0..text.len())
            .ok()
            .and_then(|it| Some(it.root().get("stream")?.kind()));
        // Ollama streams unless it is told not to.
        self.streams || asked.map_or(api.framing == Framing::Lines, |asked| asked == Type::True)
    }

    /// About the most bytes that reading these may take.
    pub(crate) fn work_size(&self, bytes: &[u8]) -> usize {
        /// The best ratio that gzip can reach.
        const MAX_INFLATION: usize = 1032;
        let is_compressed = self.is_grpc() && bytes.first() == Some(&1);
        if is_compressed {
            bytes.len().saturating_mul(MAX_INFLATION)
        } else {
            bytes.len()
        }
    }

    /// Locates a request's text. `limit` bounds what a compressed gRPC message may inflate to.
    #[cfg_attr(not(feature = "grpc"), expect(unused_variables))]
    pub(crate) fn read_prompt(&self, body: Bytes, limit: usize) -> Result<Event, Unreadable> {
        #[cfg(feature = "grpc")]
        if let Codec::Grpc(method) = &self.codec {
            return method.read_prompt(body, limit);
        }
        let text = std::str::from_utf8(&body).map_err(|_| Unreadable::NotUtf8)?;
        let mut event = Event::blank(body.clone());
        if self.is_text() {
            event.plain(
                LaneKey {
                    role: crate::text::Role::User,
                    ..LaneKey::SETTING
                },
                text,
                0..text.len(),
                "\n",
            );
            return Ok(event);
        }
        SpanCollector::run(
            &mut event,
            text,
            0..text.len(),
            true,
            |collector, root| match &self.codec {
                _ if root.kind() != Type::Object => collector.refuse(Unreadable::NotJson),
                Codec::Paths(paths) => paths.prompt(collector, root),
                _ => (self.api().prompt)(collector, root),
            },
        )?;
        Ok(event)
    }

    /// Locates the text of an answer that is not a stream.
    pub(crate) fn read_whole(&self, body: Bytes) -> Result<Event, Unreadable> {
        if self.is_text() {
            return self.read_unit(body, 0, usize::MAX);
        }
        let text = std::str::from_utf8(&body).map_err(|_| Unreadable::NotUtf8)?;
        let mut event = Event::blank(body.clone());
        self.locate_answer(&mut event, text, 0..text.len(), true)?;
        if event.signals.is_answer || event.signals.failed {
            Ok(event)
        } else {
            Err(Unreadable::Shape)
        }
    }

    /// Locates the text of a stream's unit, which begins at `start`.
    #[cfg_attr(not(feature = "grpc"), expect(unused_variables))]
    pub(super) fn read_unit(
        &self,
        raw: Bytes,
        start: usize,
        limit: usize,
    ) -> Result<Event, Unreadable> {
        #[cfg(feature = "grpc")]
        if let Codec::Grpc(method) = &self.codec {
            return method.read_answer(raw, limit);
        }
        let text = std::str::from_utf8(&raw).map_err(|_| Unreadable::NotUtf8)?;
        let mut event = Event::blank(raw.clone());
        if self.is_text() {
            event.plain(LaneKey::ANSWER, text, 0..text.len(), "\n");
        } else {
            self.locate_answer(&mut event, text, start..text.len(), false)?;
        }
        Ok(event)
    }

    pub(super) fn locate_answer(
        &self,
        event: &mut Event,
        text: &str,
        json: Range<usize>,
        whole: bool,
    ) -> Result<(), Unreadable> {
        SpanCollector::run(event, text, json, whole, |collector, root| {
            match &self.codec {
                Codec::Paths(paths) => paths.answer(collector, root),
                _ if root.kind() != Type::Object => collector.refuse(Unreadable::Shape),
                _ => {
                    collector.signals.already_delivered = self.resumes_after.is_some_and(|last| {
                        !whole && root.number("sequence_number").is_some_and(|it| it <= last)
                    });
                    (self.api().answer)(collector, root);
                }
            }
        })
    }

    /// Locates the text of a body that is only to be masked, such as an error: JSON's strings, or else all of it.
    pub(crate) fn read_for_masking(body: Bytes) -> Event {
        let mut event = Event::blank(body.clone());
        let strings = |text: &str, event: &mut Event| {
            SpanCollector::run(event, text, 0..text.len(), true, |collector, root| {
                collector.data(LaneKey::MASK_ONLY, root)
            })
            .is_ok()
        };
        if std::str::from_utf8(&body).is_ok_and(|text| strings(text, &mut event)) {
            return event;
        }
        // In another encoding a secret is still ASCII, and one NUL for each other byte keeps the positions.
        let ascii: String = body
            .iter()
            .map(|&byte| {
                if byte.is_ascii() {
                    char::from(byte)
                } else {
                    '\0'
                }
            })
            .collect();
        let mut event = Event::blank(body.clone());
        event.plain(
            LaneKey::MASK_ONLY,
            std::str::from_utf8(&body).unwrap_or(&ascii),
            0..body.len(),
            "\n",
        );
        event
    }
}
