//! Server-sent events.

use std::borrow::Cow;
use std::ops::Range;

use bytes::BytesMut;

use super::framer::{Cutter, Frame, Framer, OwnEvent, take};
use super::kind::BOM;
use super::sent::Sent;
use crate::wire::event::{Event, LaneKey, LaneKind, Slot, Span};
use crate::wire::unreadable::Unreadable;

pub(super) struct Sse;

impl Framer for Sse {
    fn content_type(&self) -> &'static str {
        "text/event-stream"
    }

    fn cutter(&self) -> Box<dyn Cutter> {
        Box::<EventCutter>::default()
    }

    fn keep_alive(&self, filler: &'static str) -> Option<&'static str> {
        Some(filler)
    }

    fn end_with(&self, sent: Sent, events: &[OwnEvent]) -> Option<String> {
        let mut text = String::new();
        let is_between_events = matches!(
            sent.tail,
            [_, b'\n', b'\n' | b'\r'] | [_, b'\r', b'\r'] | [b'\n', b'\r', b'\n']
        );
        if !is_between_events {
            text.push_str("\n\n");
        }
        for event in events {
            if let Some(name) = &event.name {
                text.push_str(&format!("event: {name}\n"));
            }
            for line in event.data.replace("\r\n", "\n").split(['\r', '\n']) {
                text.push_str(&format!("data: {line}\n"));
            }
            text.push('\n');
        }
        Some(text)
    }
}

#[derive(Default)]
struct EventCutter {
    /// How much of the buffer has been looked at.
    scanned: usize,
    /// Where the current line starts.
    line_start: usize,
}

impl EventCutter {
    /// The length of the buffer's first event, if it is complete.
    fn event_len(&mut self, buffer: &[u8]) -> Option<usize> {
        while let Some(found) = memchr::memchr2(b'\r', b'\n', &buffer[self.scanned..]) {
            let line_end = self.scanned + found;
            let break_len = if buffer[line_end..].starts_with(b"\r\n") {
                2
            } else {
                1
            };
            let next_line = line_end + break_len;
            // A comment between events need not be followed by a blank line.
            let is_lone_comment = self.line_start == 0 && buffer[0] == b':';
            if line_end == self.line_start || is_lone_comment {
                return Some(next_line);
            }
            if buffer[line_end..] == *b"\r" {
                // The other half of the line break may be yet to come.
                self.scanned = line_end;
                return None;
            }
            self.line_start = next_line;
            self.scanned = next_line;
        }
        self.scanned = buffer.len();
        None
    }
}

impl Cutter for EventCutter {
    fn cut(&mut self, buffer: &mut BytesMut, end: bool) -> Result<Option<Frame>, Unreadable> {
        let blank = buffer
            .iter()
            .take_while(|byte| matches!(byte, b'\r' | b'\n'))
            .count();
        if blank > 0 {
            return Ok(Some(Frame::Blank(take(buffer, blank))));
        }
        let length = match self.event_len(buffer) {
            Some(length) => length,
            None if end => buffer.len(),
            None => return Ok(None),
        };
        *self = Self::default();
        Ok(Some(Frame::unit(take(buffer, length))))
    }
}

/// Whether a body begins with a field or a comment.
pub(crate) fn begins_with_field(start: &[u8]) -> bool {
    let line = start.strip_prefix(BOM).unwrap_or(start).trim_ascii_start();
    ["data:", "event:", "id:", "retry:", ":"]
        .iter()
        .any(|field| line.starts_with(field.as_bytes()))
}

/// The fields of one event.
pub(crate) struct Fields<'a> {
    /// The whole event.
    text: &'a str,
    /// The value of its `event:` line.
    name: &'a str,
    /// The value of each `data:` line.
    data: Vec<Range<usize>>,
}

impl<'a> Fields<'a> {
    /// Reads the lines of `text`. Comments and lines that are no field become spans of `event`.
    pub(crate) fn read(text: &'a str, event: &mut Event) -> Self {
        let mut fields = Self {
            text,
            name: "",
            data: Vec::new(),
        };
        let mut start = text.len() - text.trim_start_matches('\u{feff}').len();
        for end in memchr::memchr2_iter(b'\r', b'\n', text.as_bytes()).chain([text.len()]) {
            let line = &text[start..end];
            let (field, rest) = line.split_once(':').unwrap_or((line, ""));
            let value = rest.strip_prefix(' ').unwrap_or(rest);
            match field {
                "data" => fields.data.push(end - value.len()..end),
                "event" => fields.name = value,
                "id" | "retry" => {}
                _ if line.is_empty() => {}
                "" => event.plain(LaneKey::MASK_ONLY, rest, end - rest.len()..end, " "),
                // Standard clients skip such a line, but Gemini's SDK reads it as JSON.
                _ => {
                    let lane = LaneKey::MASK_ONLY.of_kind(LaneKind::Auxiliary);
                    event.plain(lane, line, start..end, " ");
                }
            }
            start = end + 1;
        }
        fields
    }

    /// The name under which clients receive it.
    pub(crate) fn name(&self) -> &'a str {
        if self.name.is_empty() {
            "message"
        } else {
            self.name
        }
    }

    /// Whether its data begins as a JSON object, array or string does.
    pub(crate) fn may_be_json(&self) -> bool {
        let mut lines = self.data.iter().map(|line| self.text[line.clone()].trim());
        lines
            .find(|line| !line.is_empty())
            .is_some_and(|line| line.starts_with(['{', '[', '"']))
    }

    /// From the start of the first data line's value to the end of the last one's.
    pub(crate) fn data_range(&self) -> Range<usize> {
        match (self.data.first(), self.data.last()) {
            (Some(first), Some(last)) => first.start..last.end,
            _ => 0..0,
        }
    }

    /// Whether it has no data but white space.
    pub(crate) fn is_blank(&self) -> bool {
        self.data
            .iter()
            .all(|line| self.text[line.clone()].trim().is_empty())
    }

    pub(crate) fn is_done(&self) -> bool {
        self.text[self.data_range()].trim() == "[DONE]"
    }

    /// A text in which `data_range` holds only the data, at its own positions. Line breaks stand for what is between the lines.
    pub(crate) fn data_in_place(&self) -> Cow<'a, str> {
        if self.data.len() <= 1 {
            return Cow::Borrowed(self.text);
        }
        let mut kept = String::with_capacity(self.text.len());
        for line in &self.data {
            kept.extend(std::iter::repeat_n('\n', line.start - kept.len()));
            kept.push_str(&self.text[line.clone()]);
        }
        Cow::Owned(kept)
    }

    /// Adds the data to `event` as plain text.
    pub(crate) fn add_as_text(&self, lane: LaneKey, event: &mut Event) {
        for (number, line) in self.data.iter().enumerate() {
            if number > 0 {
                event.spans.push(Span::new(lane, "\n", Slot::Nowhere));
            }
            event.plain(lane, &self.text[line.clone()], line.clone(), "\ndata: ");
        }
    }
}
