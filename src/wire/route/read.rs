//! Locates the text of a route's bodies and events.

use std::ops::Range;

use bytes::Bytes;

use super::model::Route;
use crate::wire::dialect::{Codec, Endpoint, SpanCollector};
use crate::wire::event::{Event, LaneKey};
use crate::wire::json::{Type, Value};
use crate::wire::unreadable::Unreadable;

impl Route {
    /// Locates a request's text. `limit` bounds what a compressed gRPC message may inflate to.
    #[cfg_attr(not(feature = "grpc"), expect(unused_variables))]
    pub(crate) fn read_prompt(
        &self,
        body: Bytes,
        limit: usize,
        with_earlier_calls: bool,
    ) -> Result<Event, Unreadable> {
        #[cfg(feature = "grpc")]
        if let Codec::Grpc(method) = &self.codec {
            return method.read_prompt(body, limit);
        }
        let text = utf8(&body)?;
        let mut event = Event::blank(body.clone());
        if self.is_text() {
            event.plain(LaneKey::USER, text, 0..text.len(), "\n");
            return Ok(event);
        }
        SpanCollector::run(&mut event, text, 0..text.len(), true, |collector, root| {
            collector.reads_earlier_calls = with_earlier_calls;
            self.walk_prompt(collector, root)
        })?;
        Ok(event)
    }

    /// Locates the text of an answer that is not a stream.
    pub(crate) fn read_whole(&self, body: Bytes) -> Result<Event, Unreadable> {
        if self.is_text() {
            return self.read_unit(body, 0, usize::MAX);
        }
        let text = utf8(&body)?;
        let mut event = Event::blank(body.clone());
        self.locate_answer(&mut event, text, 0..text.len(), true)?;
        if !event.signals.is_answer && !event.signals.failed {
            return Err(Unreadable::Shape);
        }
        Ok(event)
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
        let text = utf8(&raw)?;
        let mut event = Event::blank(raw.clone());
        if self.is_text() {
            event.plain(LaneKey::ANSWER, text, 0..text.len(), "\n");
        } else {
            self.locate_answer(&mut event, text, start..text.len(), false)?;
        }
        Ok(event)
    }

    /// Locates the text of the answer or event that stands at `json`.
    pub(super) fn locate_answer(
        &self,
        event: &mut Event,
        text: &str,
        json: Range<usize>,
        whole: bool,
    ) -> Result<(), Unreadable> {
        SpanCollector::run(event, text, json, whole, |collector, root| {
            self.walk_answer(collector, root)
        })
    }

    /// Locates the text of a body that is only to be masked, such as an error: JSON's strings, or else all of it.
    pub(crate) fn read_for_masking(body: Bytes) -> Event {
        if let Ok(event) = json_for_masking(&body) {
            return event;
        }
        let mut event = Event::blank(body.clone());
        let text = match utf8(&body) {
            Ok(text) => text,
            Err(_) => &ascii_only(&body),
        };
        event.plain(LaneKey::MASK_ONLY, text, 0..body.len(), "\n");
        event
    }

    fn walk_prompt(&self, collector: &mut SpanCollector<'_>, root: Value<'_>) {
        if root.kind() != Type::Object && !self.exchange.is_batch() {
            return collector.refuse(Unreadable::NotJson);
        }
        match &self.codec {
            Codec::Paths(paths) => paths.prompt(collector, root),
            Codec::Api(api) if self.endpoint == Endpoint::Embed => (api.embedding)(collector, root),
            codec => (codec.api().prompt)(collector, root),
        }
    }

    fn walk_answer(&self, collector: &mut SpanCollector<'_>, root: Value<'_>) {
        if let Codec::Paths(paths) = &self.codec {
            return paths.answer(collector, root);
        }
        if root.kind() != Type::Object {
            return collector.refuse(Unreadable::Shape);
        }
        if let Some(last) = self.resumes_after
            && !collector.whole
            && let Some(number) = root.number("sequence_number")
        {
            collector.signals.already_delivered = number <= last;
        }
        (self.codec.api().answer)(collector, root);
    }
}

pub(super) fn utf8(bytes: &[u8]) -> Result<&str, Unreadable> {
    std::str::from_utf8(bytes).map_err(|_| Unreadable::NotUtf8)
}

fn json_for_masking(body: &Bytes) -> Result<Event, Unreadable> {
    let text = utf8(body)?;
    let mut event = Event::blank(body.clone());
    SpanCollector::run(&mut event, text, 0..text.len(), true, |collector, root| {
        collector.data(LaneKey::MASK_ONLY, root)
    })?;
    Ok(event)
}

/// In another encoding a secret is still ASCII, and one NUL for each other byte keeps the positions.
fn ascii_only(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for &byte in bytes {
        text.push(if byte.is_ascii() { byte.into() } else { '\0' });
    }
    text
}
