//! JSON objects one after another: on lines of their own, or as the elements of one array.

use bytes::{Bytes, BytesMut};

use super::framer::{Cutter, Frame, Framer, OwnEvent, take, take_blank};
use super::sent::Sent;
use crate::wire::json::is_blank;
use crate::wire::unreadable::Unreadable;

pub(super) struct Lines;

impl Framer for Lines {
    fn content_type(&self) -> &'static str {
        "application/x-ndjson"
    }

    fn cutter(&self) -> Box<dyn Cutter> {
        Box::new(ObjectCutter::new(Place::NoArray))
    }

    fn keep_alive(&self, _filler: &'static str) -> Option<&'static str> {
        Some(" ")
    }

    fn end_with(&self, sent: Sent, events: &[OwnEvent]) -> Option<String> {
        let mut text = String::new();
        if sent.open_line {
            text.push('\n');
        }
        for event in events {
            text.push_str(&event.data);
            text.push('\n');
        }
        Some(text)
    }
}

pub(super) struct Array;

impl Framer for Array {
    fn content_type(&self) -> &'static str {
        "application/json"
    }

    fn cutter(&self) -> Box<dyn Cutter> {
        Box::new(ObjectCutter::new(Place::BeforeArray))
    }

    fn keep_alive(&self, _filler: &'static str) -> Option<&'static str> {
        Some(" ")
    }

    fn end_with(&self, sent: Sent, events: &[OwnEvent]) -> Option<String> {
        let before = if sent.has_content { ',' } else { '[' };
        let elements: Vec<&str> = events.iter().map(|event| &*event.data).collect();
        Some(format!("{before}{}]", elements.join(",")))
    }
}

/// Where the stream stands between its objects.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    NoArray,
    BeforeArray,
    AfterBracket,
    AfterComma,
    AfterElement,
    AfterArray,
}

struct ObjectCutter {
    place: Place,
    /// How much of the buffer has been looked at.
    scanned: usize,
    /// Where the current object starts.
    start: usize,
    /// The brackets and braces that are open in it.
    depth: usize,
    in_string: bool,
}

impl ObjectCutter {
    fn new(place: Place) -> Self {
        Self {
            place,
            scanned: 0,
            start: 0,
            depth: 0,
            in_string: false,
        }
    }

    fn step_in_object(&mut self, byte: u8) {
        match byte {
            b'\\' if self.in_string => self.scanned += 1,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => {}
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth -= 1,
            _ => {}
        }
    }

    fn step_between_objects(&mut self, byte: u8) -> Result<(), Unreadable> {
        self.place = match (byte, self.place) {
            (b'{', Place::NoArray) => Place::NoArray,
            (b'{', Place::AfterBracket | Place::AfterComma) => Place::AfterElement,
            (b'[', Place::BeforeArray) => Place::AfterBracket,
            (b',', Place::AfterElement) => Place::AfterComma,
            (b']', Place::AfterBracket | Place::AfterElement) => Place::AfterArray,
            _ => return Err(Unreadable::NotJson),
        };
        if byte == b'{' {
            self.start = self.scanned - 1;
            self.depth = 1;
        }
        Ok(())
    }

    fn take_scanned(&mut self, buffer: &mut BytesMut) -> Bytes {
        take(buffer, std::mem::take(&mut self.scanned))
    }
}

impl Cutter for ObjectCutter {
    fn cut(&mut self, buffer: &mut BytesMut, _end: bool) -> Result<Option<Frame>, Unreadable> {
        if self.scanned == 0
            && let Some(blank) = take_blank(buffer)
        {
            return Ok(Some(blank));
        }
        while let Some(&byte) = buffer.get(self.scanned) {
            self.scanned += 1;
            if self.depth > 0 {
                self.step_in_object(byte);
                if self.depth == 0 {
                    while buffer.get(self.scanned).is_some_and(is_blank) {
                        self.scanned += 1;
                    }
                    let raw = self.take_scanned(buffer);
                    return Ok(Some(Frame::Unit {
                        raw,
                        start: self.start,
                    }));
                }
            } else if !is_blank(&byte) {
                self.step_between_objects(byte)?;
                if self.place == Place::AfterArray {
                    return Ok(Some(Frame::End(self.take_scanned(buffer))));
                }
            }
        }
        Ok(None)
    }
}
