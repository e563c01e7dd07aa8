//! Turns a stream's bytes into events, and knows whether the stream is complete.

use std::collections::BTreeSet;

use bytes::{Bytes, BytesMut};

use super::aws_events;
use super::model::Route;
use super::own_events::{self, Unmatched};
use super::read::utf8;
use crate::wire::dialect::{Codec, Ending};
use crate::wire::event::{Continuity, Event};
use crate::wire::framing::{Cutter, Frame, Framing, sse, take_blank};
use crate::wire::unreadable::Unreadable;

pub(crate) struct Reader {
    route: Route,
    /// The bytes that are in no frame yet.
    buffer: BytesMut,
    /// `None` until the first bytes tell it.
    framing: Option<Framing>,
    /// Made for the first frame.
    cutter: Option<Box<dyn Cutter>>,
    /// What `next_len` has cut off already.
    framed: Option<Result<Frame, Unreadable>>,
    /// Only for a dialect of JSON paths.
    unmatched: Option<Box<Unmatched>>,
    /// Some event so far had data.
    has_data: bool,
    /// The most bytes in one event.
    limit: usize,
    /// The success marker has come.
    marked: bool,
    array_closed: bool,
    /// For `Ending::Finished`: some choice has finished.
    any_finished: bool,
    /// For `Ending::Finished`: the choices that have text and no end yet.
    unfinished_choices: BTreeSet<u64>,
}

impl Reader {
    /// `label` is what the headers claim. No event may be larger than `limit`.
    pub(crate) fn new(route: Route, label: Option<Framing>, limit: usize) -> Self {
        Self {
            framing: route.fixed_framing(label),
            unmatched: matches!(route.codec, Codec::Paths(_)).then(Box::default),
            has_data: false,
            route,
            buffer: BytesMut::new(),
            cutter: None,
            framed: None,
            limit,
            marked: false,
            array_closed: false,
            any_finished: false,
            unfinished_choices: BTreeSet::new(),
        }
    }

    pub(crate) fn push(&mut self, chunk: &[u8]) {
        self.buffer.extend_from_slice(chunk);
    }

    /// About the most bytes that reading the events that have come may take, or 0 if none is complete yet.
    pub(crate) fn next_len(&mut self) -> usize {
        if self.framed.is_none() {
            self.framed = self.cut(false).transpose();
        }
        match &self.framed {
            Some(Ok(Frame::Unit { raw, .. })) => {
                let kept = self.unmatched.as_ref().map_or(0, |it| it.size());
                kept + self.route.work_size(raw) + self.route.work_size(&self.buffer)
            }
            Some(Ok(Frame::Blank(raw) | Frame::End(raw))) => raw.len(),
            Some(Err(_)) | None => 0,
        }
    }

    /// The bytes that have come and are no events yet.
    pub(crate) fn buffered(&self) -> usize {
        self.buffer.len()
    }

    /// Gives up on those bytes, and returns them.
    pub(crate) fn take_buffered(&mut self) -> Bytes {
        self.buffer.split().freeze()
    }

    pub(crate) fn framing(&self) -> Option<Framing> {
        self.framing
    }

    /// The next event among the bytes pushed. With `end`, nothing more will be.
    pub(crate) fn next(&mut self, end: bool) -> Result<Option<Event>, Unreadable> {
        let Some(mut unmatched) = self.unmatched.take() else {
            return self.read_next(end);
        };
        let next = self.next_matched(&mut unmatched, end);
        self.unmatched = Some(unmatched);
        next
    }

    fn next_matched(
        &mut self,
        unmatched: &mut Unmatched,
        end: bool,
    ) -> Result<Option<Event>, Unreadable> {
        loop {
            if let Some(event) = unmatched.release() {
                return Ok(Some(event));
            }
            let Some(event) = self.read_next(end)? else {
                if end && !unmatched.is_empty() {
                    return Err(Unreadable::NoPath);
                }
                return Ok(None);
            };
            if let Some(event) = unmatched.admit(event, self.has_data, self.limit)? {
                return Ok(Some(event));
            }
        }
    }

    fn read_next(&mut self, end: bool) -> Result<Option<Event>, Unreadable> {
        let frame = match self.framed.take() {
            Some(framed) => Some(framed?),
            None => self.cut(end)?,
        };
        let Some(frame) = frame else {
            if self.pending_len() > self.limit {
                return Err(Unreadable::TooLarge);
            }
            return Ok(None);
        };
        let event = self.read(frame)?;
        self.marked |= event.signals.last;
        if self.ending() == Ending::Finished {
            self.track_choices(&event);
        }
        Ok(Some(event))
    }

    /// The stream has said that it is complete, so a connection that lingers or breaks no longer matters.
    pub(crate) fn is_marked(&self) -> bool {
        self.marked
    }

    /// Whether the stream would be complete if it ended here.
    pub(crate) fn is_complete(&self) -> bool {
        if self.framing == Some(Framing::Array) && !self.array_closed {
            return false;
        }
        match self.ending() {
            Ending::Marker | Ending::Done => self.marked,
            Ending::Finished => self.any_finished && self.unfinished_choices.is_empty(),
            Ending::Unmarked => true,
        }
    }

    /// No event will say that it is the one to carry hints.
    pub(crate) fn ends_unmarked(&self) -> bool {
        self.ending() == Ending::Unmarked
    }

    fn ending(&self) -> Ending {
        self.route.codec.ending()
    }

    fn pending_len(&self) -> usize {
        match &self.cutter {
            Some(cutter) => cutter.pending_len(&self.buffer),
            None => self.buffer.len(),
        }
    }

    fn cut(&mut self, end: bool) -> Result<Option<Frame>, Unreadable> {
        if self.buffer.is_empty() {
            return Ok(None);
        }
        if self.framing.is_none() {
            // White space at the start stands alone, whether or not more has come with it.
            if let Some(blank) = take_blank(&mut self.buffer) {
                return Ok(Some(blank));
            }
            self.framing = Framing::sniff(&self.buffer);
        }
        let Some(framing) = self.framing else {
            return Ok(None);
        };
        let cutter = self.cutter.get_or_insert_with(|| framing.framer().cutter());
        match cutter.cut(&mut self.buffer, end)? {
            None if end => Err(Unreadable::Cut),
            frame => Ok(frame),
        }
    }

    fn read(&mut self, frame: Frame) -> Result<Event, Unreadable> {
        match frame {
            Frame::Unit { raw, .. } if raw.len() > self.limit => Err(Unreadable::TooLarge),
            Frame::Unit { raw, .. } if self.framing == Some(Framing::Sse) => {
                self.read_server_sent(raw)
            }
            Frame::Unit { raw, .. } if self.framing == Some(Framing::Aws) => {
                aws_events::read(&self.route, raw)
            }
            Frame::Unit { raw, start } => {
                self.has_data = true;
                self.route.read_unit(raw, start, self.limit)
            }
            Frame::Blank(raw) => Ok(Event::blank(raw)),
            Frame::End(raw) => {
                self.array_closed = true;
                // The bracket would make the array look complete.
                if !self.is_complete() {
                    return Err(Unreadable::Cut);
                }
                let mut event = Event::blank(raw);
                event.signals.last = true;
                Ok(event)
            }
        }
    }

    fn read_server_sent(&mut self, raw: Bytes) -> Result<Event, Unreadable> {
        let mut event = Event::blank(raw.clone());
        let fields = sse::Fields::read(utf8(&raw)?, &mut event);
        if fields.is_done() {
            event.signals.last = matches!(self.ending(), Ending::Done | Ending::Unmarked);
            return Ok(event);
        }
        self.has_data = self.has_data || !fields.is_blank();
        if self.route.codec.is_own() {
            own_events::locate(&self.route, &fields, &mut event)?;
        } else if !fields.is_blank() {
            let text = fields.data_in_place();
            self.route
                .locate_answer(&mut event, &text, fields.data_range(), false)?;
        }
        Ok(event)
    }

    fn track_choices(&mut self, event: &Event) {
        self.any_finished |= event.signals.finishing;
        for span in &event.spans {
            if span.lane.continuity == Continuity::Stream {
                self.unfinished_choices.insert(span.lane.choice);
            }
        }
        for close in &event.closes {
            if close.item.is_none() {
                self.unfinished_choices.remove(&close.choice);
            }
        }
    }
}
