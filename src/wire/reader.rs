//! Turns a stream's bytes into events, and knows whether the stream is complete.

use std::collections::BTreeSet;
use std::ops::Range;

use bytes::Bytes;

use super::Unreadable;
use super::dialects::Ending;
use super::event::{Continuity, Event, LaneKey, LaneKind, Slot, Span};
use super::framing::{Frame, Framer, Framing};
use super::route::Route;

pub(crate) struct Reader {
    route: Route,
    framer: Framer,
    /// What `next_len` has cut off already.
    framed: Option<Result<Frame, Unreadable>>,
    framing: Option<Framing>,
    limit: usize,
    marked: bool,
    array_closed: bool,
    any_finished: bool,
    unfinished_choices: BTreeSet<u64>,
}

impl Reader {
    /// `label` is what the headers claim. No event may be larger than `limit`.
    pub(crate) fn new(route: Route, label: Option<Framing>, limit: usize) -> Self {
        Self {
            framing: route.fixed_framing(label),
            route,
            framer: Framer::default(),
            framed: None,
            limit,
            marked: false,
            array_closed: false,
            any_finished: false,
            unfinished_choices: BTreeSet::new(),
        }
    }

    pub(crate) fn push(&mut self, chunk: &[u8]) {
        self.framer.push(chunk);
    }

    /// About the most bytes that reading the events that have come may take, or 0 if none is complete yet.
    pub(crate) fn next_len(&mut self) -> usize {
        if self.framed.is_none() {
            self.framed = self.frame(false).transpose();
        }
        match &self.framed {
            Some(Ok(Frame::Unit(raw, _))) => {
                self.route.work_size(raw) + self.route.work_size(self.framer.buffered())
            }
            Some(Ok(frame)) => frame.len(),
            Some(Err(_)) | None => 0,
        }
    }

    pub(crate) fn framing(&self) -> Option<Framing> {
        self.framing
    }

    /// The next event among the bytes pushed. With `end`, nothing more will be.
    pub(crate) fn next(&mut self, end: bool) -> Result<Option<Event>, Unreadable> {
        let frame = self
            .framed
            .take()
            .map_or_else(|| self.frame(end), |framed| framed.map(Some))?;
        let event = match frame {
            None if self.framer.pending(self.framing) > self.limit => {
                return Err(Unreadable::TooLarge);
            }
            None => return Ok(None),
            Some(Frame::Unit(raw, _)) if raw.len() > self.limit => {
                return Err(Unreadable::TooLarge);
            }
            Some(Frame::Unit(raw, _)) if self.framing == Some(Framing::Sse) => {
                self.server_sent(raw)?
            }
            Some(Frame::Unit(raw, start)) => self.route.read_unit(raw, start, self.limit)?,
            Some(Frame::Blank(raw)) => Event::blank(raw),
            Some(Frame::End(raw)) => {
                self.array_closed = true;
                let mut event = Event::blank(raw);
                // The bracket makes the array look complete.
                event.signals.last = self.is_complete();
                if !event.signals.last {
                    return Err(Unreadable::Cut);
                }
                event
            }
        };
        self.marked |= event.signals.last;
        if self.route.ending() == Ending::Finished {
            self.any_finished |= event.signals.finishing;
            let writing = event
                .spans
                .iter()
                .filter(|span| span.lane.continuity == Continuity::Stream);
            self.unfinished_choices
                .extend(writing.map(|span| span.lane.choice));
            for close in event.closes.iter().filter(|close| close.item.is_none()) {
                self.unfinished_choices.remove(&close.choice);
            }
        }
        Ok(Some(event))
    }

    /// The stream has said that it is complete, so a connection that lingers or breaks no longer matters.
    pub(crate) fn is_marked(&self) -> bool {
        self.marked
    }

    /// Whether the stream would be complete if it ended here.
    pub(crate) fn is_complete(&self) -> bool {
        (self.array_closed || self.framing != Some(Framing::Array))
            && match self.route.ending() {
                Ending::Marker | Ending::Done => self.marked,
                Ending::Finished => self.any_finished && self.unfinished_choices.is_empty(),
                Ending::Unmarked => true,
            }
    }

    /// No event will say that it is the one to carry hints.
    pub(crate) fn ends_unmarked(&self) -> bool {
        self.route.ending() == Ending::Unmarked
    }

    fn frame(&mut self, end: bool) -> Result<Option<Frame>, Unreadable> {
        if self.framing.is_none() {
            // White space at the start stands alone, whether or not more has come with it.
            if let Some(blank) = self.framer.blank() {
                return Ok(Some(blank));
            }
            self.framing = Framing::sniff(self.framer.buffered());
        }
        self.framing
            .map_or(Ok(None), |framing| self.framer.next(framing, end))
    }

    fn server_sent(&self, raw: Bytes) -> Result<Event, Unreadable> {
        let text = std::str::from_utf8(&raw).map_err(|_| Unreadable::NotUtf8)?;
        let mut event = Event::blank(raw.clone());
        let mut data: Vec<Range<usize>> = Vec::new();
        let mut start = text.len() - text.trim_start_matches('\u{feff}').len();
        for end in memchr::memchr2_iter(b'\r', b'\n', &raw).chain([raw.len()]) {
            let line = &text[start..end];
            let (field, value) = line.split_once(':').unwrap_or((line, ""));
            match field {
                "data" => data.push(end - value.strip_prefix(' ').unwrap_or(value).len()..end),
                "event" | "id" | "retry" => {}
                _ if line.is_empty() => {}
                "" => event.plain(LaneKey::MASK_ONLY, value, end - value.len()..end, " "),
                // Standard clients skip such a line, but Gemini's SDK reads it as JSON.
                _ => event.plain(
                    LaneKey::MASK_ONLY.of_kind(LaneKind::Auxiliary),
                    line,
                    start..end,
                    " ",
                ),
            }
            start = end + 1;
        }
        let (Some(first), Some(last)) = (data.first(), data.last()) else {
            return Ok(event);
        };
        let all = first.start..last.end;
        match text[all.clone()].trim() {
            "[DONE]" => {
                event.signals.last = matches!(self.route.ending(), Ending::Done | Ending::Unmarked)
            }
            _ if self.route.is_text() => text_lines(&mut event, text, data),
            _ if data.iter().all(|line| text[line.clone()].trim().is_empty()) => {}
            _ if data.len() == 1 => self.route.locate_answer(&mut event, text, all, false)?,
            _ => self
                .route
                .locate_answer(&mut event, &only(text, &data), all, false)?,
        }
        Ok(event)
    }
}

fn text_lines(event: &mut Event, text: &str, lines: Vec<Range<usize>>) {
    for (number, line) in lines.into_iter().enumerate() {
        if number > 0 {
            event
                .spans
                .push(Span::new(LaneKey::ANSWER, "\n", Slot::Nowhere));
        }
        event.plain(LaneKey::ANSWER, &text[line.clone()], line, "\ndata: ");
    }
}

/// The text with line breaks for all but the given ranges: JSON over several data lines, at its own positions.
fn only(text: &str, ranges: &[Range<usize>]) -> String {
    ranges
        .iter()
        .fold(String::with_capacity(text.len()), |mut kept, range| {
            kept.extend(std::iter::repeat_n('\n', range.start - kept.len()));
            kept + &text[range.clone()]
        })
}
