//! A stream of server-sent events whose data are whole messages.

use bytes::{Bytes, BytesMut};

use super::read::utf8;
use crate::wire::event::Event;
use crate::wire::framing::{Cutter, Frame, Framing, sse};
use crate::wire::unreadable::Unreadable;

/// Cuts the stream. It keeps nothing of an event once it has given it out.
pub(crate) struct MessageEvents {
    buffer: BytesMut,
    cutter: Box<dyn Cutter>,
    /// The most bytes in one event.
    limit: usize,
}

impl MessageEvents {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            buffer: BytesMut::new(),
            cutter: Framing::Sse.framer().cutter(),
            limit,
        }
    }

    pub(crate) fn push(&mut self, chunk: &[u8]) {
        self.buffer.extend_from_slice(chunk);
    }

    /// The bytes that have come and are no events yet.
    pub(crate) fn buffered(&self) -> usize {
        self.buffer.len()
    }

    /// The bytes of the next event, or of blank lines. With `end`, nothing more will be pushed.
    pub(crate) fn next(&mut self, end: bool) -> Result<Option<Bytes>, Unreadable> {
        if self.buffer.is_empty() {
            return Ok(None);
        }
        let raw = match self.cutter.cut(&mut self.buffer, end)? {
            Some(Frame::Unit { raw, .. } | Frame::Blank(raw) | Frame::End(raw)) => Some(raw),
            None => None,
        };
        if raw.as_ref().map_or(self.buffer.len(), Bytes::len) > self.limit {
            return Err(Unreadable::TooLarge);
        }
        Ok(raw)
    }
}

/// One event, taken apart.
pub(crate) struct MessageEvent {
    /// The whole event, with the text of its comments and of lines that are no field.
    pub(crate) outside: Event,
    /// `None` if it is only white space.
    pub(crate) data: Option<Bytes>,
    /// The caller can resume the stream from here.
    pub(crate) has_id: bool,
}

impl MessageEvent {
    pub(crate) fn read(raw: Bytes) -> Result<Self, Unreadable> {
        let text = utf8(&raw)?;
        let mut outside = Event::blank(raw.clone());
        let fields = sse::Fields::read(text, &mut outside);
        let mut data = None;
        if !fields.is_blank() {
            let json = &fields.data_in_place()[fields.data_range()];
            data = Some(Bytes::copy_from_slice(json.as_bytes()));
        }
        Ok(Self {
            outside,
            data,
            has_id: lines(&raw).any(|line| line.starts_with(b"id:")),
        })
    }

    /// The event `raw` with other data or none. Its id stays, so that a caller resumes after it.
    pub(crate) fn with_data(raw: &[u8], json: Option<&[u8]>) -> Bytes {
        let mut event = Vec::new();
        for line in lines(raw) {
            let names_data = json.is_some() && line.starts_with(b"event:");
            if names_data || line.starts_with(b"id:") || line.starts_with(b"retry:") {
                event.extend_from_slice(line);
                event.push(b'\n');
            }
        }
        if let Some(json) = json {
            event.extend_from_slice(b"data: ");
            // In JSON, a line break is only ever white space.
            event.extend(json.iter().filter(|byte| !is_line_break(byte)));
            event.push(b'\n');
        }
        if !event.is_empty() {
            event.push(b'\n');
        }
        event.into()
    }
}

fn lines(raw: &[u8]) -> impl Iterator<Item = &[u8]> {
    let raw = raw.strip_prefix("\u{feff}".as_bytes()).unwrap_or(raw);
    raw.split(is_line_break)
}

fn is_line_break(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}
