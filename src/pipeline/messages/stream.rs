//! Delivers a stream of messages, each as soon as it is screened.

use std::time::Duration;

use bytes::Bytes;
use http::Response;
use http::response::Parts;

use super::screener::{Screener, is_same, not_checked, screen_event};
use crate::body::GuardBody;
use crate::io::body_reader::BodyReader;
use crate::io::headers::body_changed;
use crate::io::offload::offload;
use crate::memory::SCREENING_FACTOR;
use crate::pipeline::body_writer::BodyWriter;
use crate::pipeline::provider_error::masked;
use crate::pipeline::respond::Streamed;
use crate::rejection::Rejection;
use crate::wire::{Framing, MessageEvent, MessageEvents, Unreadable};

const NO_TIME_LIMIT: Duration = Duration::from_secs(u32::MAX as u64);

pub(super) fn respond<E: Send + 'static>(
    screener: Screener<E>,
    mut head: Parts,
    reader: BodyReader,
) -> Response<GuardBody> {
    let call = screener.call.clone();
    call.pass_message(&[]);
    body_changed(&mut head.headers, None);
    head.extensions.insert(Streamed(Framing::Sse));
    let stream = Box::new(Stream {
        screener,
        reader,
        events: MessageEvents::new(call.limits().answer_bytes),
        can_be_resumed: false,
        unreadable: None,
    });
    let body = BodyWriter::body(call, Framing::Sse, |writer| deliver(stream, writer));
    Response::from_parts(head, body)
}

struct Stream<E> {
    screener: Screener<E>,
    reader: BodyReader,
    events: MessageEvents,
    /// Some event had an id, with which the caller can ask for the rest.
    can_be_resumed: bool,
    /// Why an event was left out that may have been a response.
    unreadable: Option<Rejection>,
}

async fn deliver<E>(mut stream: Box<Stream<E>>, mut writer: BodyWriter) {
    let end = stream.pass_events(&mut writer).await;
    let rejection = stream.rejection_at(end);
    let unanswered = std::mem::take(&mut stream.screener.unanswered);
    // This cancels the server's stream.
    drop(stream);
    if let Some(rejection) = rejection {
        let route = &writer.call.route;
        if let Some(refusals) = route.refuse_in_band(writer.sent, &unanswered, &rejection) {
            writer.data(refusals).await;
        }
    }
}

impl<E> Stream<E> {
    async fn pass_events(&mut self, writer: &mut BodyWriter) -> Result<(), Unreadable> {
        let mut room = writer.call.room();
        loop {
            self.reader.idle = self.longest_silence();
            let chunk = self.reader.next().await?;
            if let Some(chunk) = &chunk {
                self.events.push(chunk);
            }
            room.resize(SCREENING_FACTOR * self.events.buffered())
                .await?;
            while let Some(raw) = self.events.next(chunk.is_none())? {
                let event = self.screen(raw).await;
                writer.data(event).await;
            }
            if chunk.is_none() {
                return Ok(());
            }
            room.resize(SCREENING_FACTOR * self.events.buffered())
                .await?;
        }
    }

    /// Between events, a server need not speak while the caller only listens or owes it a response.
    fn longest_silence(&self) -> Duration {
        let call = &self.screener.call;
        let may_wait = call.route.exchange.listens() || self.screener.server_has_asked;
        if may_wait && self.events.buffered() == 0 {
            return NO_TIME_LIMIT;
        }
        call.limits().idle()
    }

    /// What the caller gets for one event.
    async fn screen(&mut self, raw: Bytes) -> Bytes {
        match self.screen_readable(raw.clone()).await {
            Ok(event) => event,
            Err(fault) => {
                self.unreadable = Some(not_checked(&self.screener.call, fault));
                MessageEvent::with_data(&raw, None)
            }
        }
    }

    async fn screen_readable(&mut self, raw: Bytes) -> Result<Bytes, Unreadable> {
        let call = self.screener.call.clone();
        let (size, written) = (raw.len(), raw.clone());
        let event = offload(size, move || MessageEvent::read(written)).await?;
        self.can_be_resumed |= event.has_id;
        if let Some(data) = &event.data {
            let screened = self.screener.screen_json(data.clone()).await?;
            if !is_same(screened.as_ref(), data) {
                return Ok(MessageEvent::with_data(&raw, screened.as_deref()));
            }
        }
        if event.outside.is_blank() {
            return Ok(raw);
        }
        if event.outside.is_comment() {
            return Ok(offload(size, move || masked(&call, event.outside)).await);
        }
        match screen_event(&call, event.outside, false).await {
            Ok(screened) => Ok(screened),
            Err(_) => Ok(MessageEvent::with_data(&raw, event.data.as_deref())),
        }
    }

    /// What the requests that are still unanswered at the stream's `end` are told, if anything.
    fn rejection_at(&mut self, end: Result<(), Unreadable>) -> Option<Rejection> {
        let call = &self.screener.call;
        let unanswered = &self.screener.unanswered;
        match end {
            // Nothing is lost, as when a server hangs up on a caller that only listens.
            Err(Unreadable::Broken | Unreadable::Stalled)
                if unanswered.is_empty() && self.events.buffered() == 0 =>
            {
                None
            }
            Err(fault) => Some(not_checked(call, fault)),
            Ok(()) if self.unreadable.is_some() => self.unreadable.take(),
            Ok(()) if self.can_be_resumed || unanswered.iter().all(|it| it.subscribes) => None,
            Ok(()) => Some(not_checked(call, Unreadable::Cut)),
        }
    }
}
