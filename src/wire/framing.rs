//! Cuts a stream into frames, which together are its exact bytes. No byte is looked at twice.

use bytes::{Bytes, BytesMut};

use super::Unreadable;
use super::json::is_blank;

pub(super) const BOM: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Framing {
    /// Server-sent events.
    Sse,
    /// JSON objects, one a line.
    Lines,
    /// One JSON array, sent piecemeal.
    Array,
    Text,
    /// Messages with a flag and a length.
    Grpc,
}

impl Framing {
    /// Tells by the first bytes, which clients go by too. `None` while they are only white space.
    pub(crate) fn sniff(start: &[u8]) -> Option<Self> {
        if BOM.starts_with(start) {
            return None;
        }
        Some(
            match start
                .strip_prefix(BOM)
                .unwrap_or(start)
                .iter()
                .find(|byte| !is_blank(byte))?
            {
                b'{' => Self::Lines,
                b'[' => Self::Array,
                _ => Self::Sse,
            },
        )
    }
}

pub(super) enum Frame {
    /// White space.
    Blank(Bytes),
    /// A server-sent event, a piece of text, a gRPC message, or a JSON value from the given offset on.
    Unit(Bytes, usize),
    /// An array's closing bracket.
    End(Bytes),
}

impl Frame {
    pub(super) fn len(&self) -> usize {
        let (Self::Blank(raw) | Self::Unit(raw, _) | Self::End(raw)) = self;
        raw.len()
    }
}

#[derive(Default)]
pub(super) struct Framer {
    buffer: BytesMut,
    scanned: usize,
    /// Where the current line or JSON value starts.
    start: usize,
    depth: usize,
    in_string: bool,
    array: Array,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Array {
    #[default]
    Unopened,
    Opened,
    AfterComma,
    AfterValue,
    Closed,
}

impl Framer {
    pub(super) fn push(&mut self, chunk: &[u8]) {
        self.buffer.extend_from_slice(chunk);
    }

    pub(super) fn buffered(&self) -> &[u8] {
        &self.buffer
    }

    /// All that is buffered, as white space that comes before the framing is known.
    pub(super) fn blank(&mut self) -> Option<Frame> {
        let blank = self.buffer.iter().take_while(|byte| is_blank(byte)).count();
        (blank > 0).then(|| Frame::Blank(self.take(blank)))
    }

    /// The next complete frame. With `end`, nothing more will come.
    pub(super) fn next(
        &mut self,
        framing: Framing,
        end: bool,
    ) -> Result<Option<Frame>, Unreadable> {
        if self.buffer.is_empty() {
            return Ok(None);
        }
        let frame = match framing {
            Framing::Sse => self
                .event()
                .or_else(|| end.then(|| Frame::Unit(self.take(self.buffer.len()), 0))),
            Framing::Lines | Framing::Array => self.value(framing == Framing::Array)?,
            Framing::Text => self.text()?,
            Framing::Grpc => self.message(),
        };
        if frame.is_none() && end {
            Err(Unreadable::Cut)
        } else {
            Ok(frame)
        }
    }

    /// The size that the frame under way has, or has announced.
    pub(super) fn pending(&self, framing: Option<Framing>) -> usize {
        let announced = self
            .message_len()
            .filter(|_| framing == Some(Framing::Grpc));
        announced.unwrap_or(0).max(self.buffer.len())
    }

    fn take(&mut self, length: usize) -> Bytes {
        (self.scanned, self.start) = (0, 0);
        // Taking the whole allocation leaves an idle stream with no buffer.
        if length == self.buffer.len() {
            std::mem::take(&mut self.buffer)
        } else {
            self.buffer.split_to(length)
        }
        .freeze()
    }

    fn event(&mut self) -> Option<Frame> {
        let blank = self
            .buffer
            .iter()
            .take_while(|byte| matches!(byte, b'\r' | b'\n'))
            .count();
        if blank > 0 {
            return Some(Frame::Blank(self.take(blank)));
        }
        loop {
            let Some(found) = memchr::memchr2(b'\r', b'\n', &self.buffer[self.scanned..]) else {
                self.scanned = self.buffer.len();
                return None;
            };
            let end = self.scanned + found;
            let next = end
                + if self.buffer[end..].starts_with(b"\r\n") {
                    2
                } else {
                    1
                };
            // A comment between events need not be followed by a blank line.
            if end == self.start || (self.start == 0 && self.buffer[0] == b':') {
                return Some(Frame::Unit(self.take(next), 0));
            }
            if self.buffer[end..] == *b"\r" {
                self.scanned = end;
                return None;
            }
            (self.start, self.scanned) = (next, next);
        }
    }

    fn value(&mut self, in_array: bool) -> Result<Option<Frame>, Unreadable> {
        if self.scanned == 0
            && let Some(blank) = self.blank()
        {
            return Ok(Some(blank));
        }
        while let Some(&byte) = self.buffer.get(self.scanned) {
            self.scanned += 1;
            match (byte, self.array) {
                (b'\\', _) if self.in_string => self.scanned += 1,
                (b'"', _) if self.depth > 0 => self.in_string = !self.in_string,
                _ if self.in_string => {}
                (b'{' | b'[', _) if self.depth > 0 => self.depth += 1,
                (b'}' | b']', _) if self.depth > 0 => {
                    self.depth -= 1;
                    if self.depth == 0 {
                        self.array = Array::AfterValue;
                        let trailing = self.buffer[self.scanned..]
                            .iter()
                            .take_while(|byte| is_blank(byte));
                        let start = self.start;
                        return Ok(Some(Frame::Unit(
                            self.take(self.scanned + trailing.count()),
                            start,
                        )));
                    }
                }
                _ if self.depth > 0 || is_blank(&byte) => {}
                (b'{', array)
                    if !in_array || array == Array::Opened || array == Array::AfterComma =>
                {
                    (self.start, self.depth) = (self.scanned - 1, 1);
                }
                (b'[', Array::Unopened) if in_array => self.array = Array::Opened,
                (b',', Array::AfterValue) if in_array => self.array = Array::AfterComma,
                (b']', Array::Opened | Array::AfterValue) if in_array => {
                    self.array = Array::Closed;
                    return Ok(Some(Frame::End(self.take(self.scanned))));
                }
                _ => return Err(Unreadable::NotJson),
            }
        }
        Ok(None)
    }

    fn text(&mut self) -> Result<Option<Frame>, Unreadable> {
        let valid = match std::str::from_utf8(&self.buffer) {
            Ok(text) => text.len(),
            Err(error) if error.error_len().is_none() => error.valid_up_to(),
            Err(_) => return Err(Unreadable::NotUtf8),
        };
        Ok((valid > 0).then(|| Frame::Unit(self.take(valid), 0)))
    }

    fn message(&mut self) -> Option<Frame> {
        let length = self
            .message_len()
            .filter(|&length| length <= self.buffer.len())?;
        Some(Frame::Unit(self.take(length), 0))
    }

    fn message_len(&self) -> Option<usize> {
        let [_flag, length @ ..] = *self.buffer.first_chunk::<5>()?;
        Some((u32::from_be_bytes(length) as usize).saturating_add(5))
    }
}
