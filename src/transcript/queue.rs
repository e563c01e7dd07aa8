//! The events that have not been released yet, and the lanes that their spans form.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::lane::{Lane, LaneId, Lanes};
use super::text_ref::Edits;
use crate::verdict::Hint;
use crate::wire::{
    Close, Continuity, Edit, Event, LaneKey, LaneKind, Piece, Rewrite, Slot, Span, Unreadable,
    add_usage,
};

/// An event or a span counts as at least this many bytes against the limit.
const LEAST_SIZE: usize = 32;
/// The most choices, blocks and tool calls in one stream.
const MAX_STREAM_LANES: usize = 1 << 17;
/// What is kept about events and lanes may take this many bytes, and this many times their size.
const BOOKKEEPING_BYTES: usize = 8 << 20;
const BOOKKEEPING_RATIO: usize = 3;
/// From this many events on, the queue grows in large steps.
const MANY_EVENTS: usize = 4096;

pub(crate) struct Queued {
    pub(crate) event: Event,
    pub(crate) parts: Box<[Part]>,
    /// Later events that hold nothing, such as blank lines. They go out with this one.
    trailing: Vec<u8>,
    size: usize,
}

/// The stretch of a lane that one span carried.
pub(crate) struct Part {
    pub(crate) lane: LaneId,
    pub(crate) range: Range<usize>,
    pub(super) slot: Slot,
    /// It opens with the second half of a surrogate pair, which is one byte shorter than the
    /// lane's character.
    completes_pair: bool,
}

pub(crate) struct Transcript {
    pub(crate) queue: VecDeque<Queued>,
    pub(crate) lanes: Lanes,
    /// The lanes that continue across events. `None` is one that a live stream has ended.
    continuing: BTreeMap<LaneKey, Option<LaneId>>,
    /// The runs of two or more adjacent blocks, once the transcript is complete.
    pub(super) runs: Vec<Vec<LaneId>>,
    /// The tools behind the results among texts that came without a body.
    pub(super) given_tools: BTreeMap<LaneId, Arc<str>>,
    pub(super) is_finished: bool,
    size: usize,
    text_len: usize,
    part_count: usize,
    limit: usize,
    is_edited: bool,
    is_filtered: bool,
    is_complete: bool,
}

impl Transcript {
    /// For a stream, of which no more than `limit` bytes may be queued.
    pub(crate) fn new(limit: usize) -> Box<Self> {
        Box::new(Self {
            queue: VecDeque::new(),
            lanes: Lanes::default(),
            continuing: BTreeMap::new(),
            runs: Vec::new(),
            given_tools: BTreeMap::new(),
            is_finished: false,
            size: 0,
            text_len: 0,
            part_count: 0,
            limit,
            is_edited: false,
            is_filtered: false,
            is_complete: true,
        })
    }

    /// The transcript of a whole body, whose size is already checked.
    pub(crate) fn of(event: Event) -> Box<Self> {
        let mut transcript = Self::new(usize::MAX);
        transcript.queue.reserve_exact(1);
        transcript.lanes.reserve(event.spans.len());
        transcript.add(event);
        transcript
    }

    pub(crate) fn push(&mut self, event: Event) -> Result<(), Unreadable> {
        for span in &event.spans {
            // A client would join this to text that has been cleared as ended.
            if !span.text.is_empty() && self.continuing.get(&span.lane) == Some(&None) {
                return Err(Unreadable::Resumed);
            }
        }
        match self.queue.back_mut() {
            Some(last) if event.is_blank() => {
                last.trailing.extend_from_slice(&event.raw);
                last.size += event.raw.len();
                self.size += event.raw.len();
            }
            _ => {
                self.add(event);
                self.mark_shared_spans();
            }
        }
        if self.size > self.limit {
            return Err(Unreadable::TooLarge);
        }
        if self.continuing.len() > MAX_STREAM_LANES || self.is_too_fragmented() {
            return Err(Unreadable::TooDense);
        }
        Ok(())
    }

    /// A dialect gives a string twice where it cannot tell how a client joins it.
    fn mark_shared_spans(&mut self) {
        let Some(last) = self.queue.back().filter(|last| last.parts.len() > 1) else {
            return;
        };
        let mut lanes_by_start = BTreeMap::new();
        for part in &last.parts {
            if let Slot::Json(range) | Slot::Plain(range, _) = &part.slot
                && let Some(other) = lanes_by_start.insert(range.start, part.lane)
            {
                self.lanes[other].shares_spans = true;
                self.lanes[part.lane].shares_spans = true;
            }
        }
    }

    /// Whether the events are so small and so many that keeping track of them dwarfs them.
    fn is_too_fragmented(&self) -> bool {
        let events = self.queue.len() * size_of::<Queued>();
        let spans = self.part_count * size_of::<Part>();
        let lanes = self.lanes.len().min(self.part_count) * size_of::<Lane>();
        events + spans + lanes > BOOKKEEPING_BYTES + BOOKKEEPING_RATIO * self.size
    }

    /// About how many bytes screening it will read.
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// Makes text that has left the queue, but is kept in the lanes, count in `size`.
    pub(crate) fn count_released(&mut self, bytes: usize) {
        self.size += bytes;
    }

    /// The bytes of text in the queued events. With small deltas that is a fraction of `size`.
    pub(crate) fn text_len(&self) -> usize {
        self.text_len
    }

    /// Some text is or will be delivered changed.
    pub(crate) fn is_edited(&self) -> bool {
        self.is_edited
    }

    /// The provider ended the answer for its content filter.
    pub(crate) fn is_filtered(&self) -> bool {
        self.is_filtered
    }

    /// It is neither an error nor an answer that is still being written in the background.
    pub(crate) fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// The provider's token counts in the first and the last queued events.
    pub(crate) fn usage(&self) -> BTreeMap<String, u64> {
        let mut usage = BTreeMap::new();
        let last = self
            .queue
            .iter()
            .skip(self.queue.len().saturating_sub(4).max(1));
        for queued in self.queue.iter().take(1).chain(last) {
            add_usage(&queued.event.raw, &mut usage);
        }
        usage
    }

    /// Applies a check's edits to complete lanes, and says whether there were any.
    pub(crate) fn apply(&mut self, edits: Edits) -> bool {
        let has_edits = !edits.by_lane.is_empty();
        for (id, edits) in edits.by_lane {
            self.lanes[id].edit_current(edits);
        }
        self.is_edited |= has_edits;
        has_edits
    }

    /// Applies an edit to a lane that may still grow. Its range counts in the text as written.
    pub(crate) fn edit_written(&mut self, id: LaneId, edit: Edit) {
        self.lanes[id].edit_written(edit);
        self.is_edited = true;
    }

    /// All queued events as they are to be delivered, with the hints on the one that ends the text.
    pub(crate) fn render(&self, hints: &[Hint]) -> Bytes {
        let holder = self.hint_holder();
        let render = |at| {
            self.render_one(
                &self.queue[at],
                if Some(at) == holder { hints } else { &[] },
            )
        };
        if self.queue.len() == 1 {
            return render(0);
        }
        let mut body = Vec::with_capacity(self.size);
        for at in 0..self.queue.len() {
            body.extend_from_slice(&render(at));
        }
        body.into()
    }

    /// The last event that finishes a text, or else the last that has room for hints.
    fn hint_holder(&self) -> Option<usize> {
        let has_room = |queued: &Queued| queued.event.hint_slot.is_some();
        let finishes = |queued: &Queued| has_room(queued) && queued.event.signals.finishing;
        self.queue
            .iter()
            .rposition(finishes)
            .or_else(|| self.queue.iter().rposition(has_room))
    }

    pub(crate) fn render_one(&self, queued: &Queued, hints: &[Hint]) -> Bytes {
        let shares = queued.parts.iter().map(|it| (&it.slot, self.edits_of(it)));
        let rendered = queued.event.rewritten(Rewrite {
            edits: &mut shares.filter(|(_, share)| !share.is_empty()),
            drop_token_copies: self.is_edited,
            hints,
        });
        if queued.trailing.is_empty() {
            return rendered;
        }
        [&rendered[..], &queued.trailing].concat().into()
    }

    /// The edits to a span's text.
    fn edits_of(&self, part: &Part) -> Vec<Edit> {
        let lane = &self.lanes[self.lanes[part.lane].copy_of.unwrap_or(part.lane)];
        let mut share = lane.edits_in(part.range.clone());
        if part.completes_pair {
            for edit in &mut share {
                edit.range = edit.range.start.saturating_sub(1)..edit.range.end.saturating_sub(1);
            }
        }
        share
    }

    pub(crate) fn pop(&mut self) -> Option<Queued> {
        let queued = self.queue.pop_front()?;
        self.size -= queued.size;
        self.part_count -= queued.parts.len();
        self.text_len -= text_len(&queued.parts);
        Some(queued)
    }

    /// Whether a later event can add to the lane.
    pub(crate) fn continues(&self, id: LaneId) -> bool {
        self.continuing.get(&self.lanes[id].key) == Some(&Some(id))
    }

    /// Makes further text for the lane an error.
    pub(crate) fn end_lane(&mut self, id: LaneId) {
        if self.continues(id) {
            self.continuing.insert(self.lanes[id].key, None);
        }
    }

    /// Forgets a lane that has ended and is in no queued event.
    pub(crate) fn remove_lane(&mut self, id: LaneId) {
        self.lanes.remove(id);
    }

    /// The keys of the continuing lanes that a close ends.
    fn closed_by(&self, close: Close) -> Vec<LaneKey> {
        let whole_item = Close {
            part: None,
            ..close
        };
        let first = LaneKey::first_of(close.choice, close.item.unwrap_or(0));
        let near = self
            .continuing
            .range(first..)
            .take_while(|(key, _)| whole_item.covers(key));
        near.map(|(key, _)| *key)
            .filter(|key| close.covers(key))
            .collect()
    }

    /// Adds an event whose size is already checked.
    pub(crate) fn add(&mut self, mut event: Event) {
        let spans = std::mem::take(&mut event.spans);
        let text_size: usize = spans
            .iter()
            .map(|span| span.text.len().max(LEAST_SIZE))
            .sum();
        let size = event
            .raw
            .len()
            .max(event.decoded_len)
            .max(text_size)
            .max(LEAST_SIZE);
        let mut parts: Vec<Part> = Vec::with_capacity(spans.len());
        for span in spans {
            // The spans of a tool call are one lane even where no lane continues.
            let previous = parts.last().map(|part| part.lane);
            let same_call = previous
                .filter(|&id| span.lane.kind == LaneKind::Tool && self.lanes[id].key == span.lane);
            if let Some(id) = same_call.or_else(|| self.lane_for(span.lane)) {
                self.is_edited |= span.piece == Piece::Withdrawn;
                let halves = event.cut_pairs(&span);
                parts.push(append(&mut self.lanes[id], id, halves, span));
            }
        }
        for close in event.closes.iter().filter(|close| close.reusable) {
            for key in self.closed_by(*close) {
                self.continuing.remove(&key);
            }
        }
        let signals = event.signals;
        self.is_filtered |= signals.filtered;
        if signals.failed || (signals.unfinished && (signals.last || signals.finishing)) {
            self.is_complete = false;
        }
        self.size += size;
        self.part_count += parts.len();
        self.text_len += text_len(&parts);
        if self.queue.len() == self.queue.capacity() && self.queue.len() >= MANY_EVENTS {
            // Each step leaves a copy behind, so they are few. Pages that stay empty cost nothing.
            self.queue.reserve_exact(7 * self.queue.len());
        }
        self.queue.push_back(Queued {
            event,
            parts: parts.into(),
            trailing: Vec::new(),
            size,
        });
    }

    /// `None` if the lane has ended.
    fn lane_for(&mut self, key: LaneKey) -> Option<LaneId> {
        if key.continuity == Continuity::Stream
            && let Some(&known) = self.continuing.get(&key)
        {
            return known;
        }
        let mut lane = Lane::new(key);
        if lane.tool.is_some() && key.continuity != Continuity::Single {
            // What repeats a call's arguments, or carries one of them, does not name the tool again.
            let call = LaneKey {
                continuity: Continuity::Stream,
                part: 0,
                ..key
            };
            if let Some(&Some(call)) = self.continuing.get(&call) {
                lane.tool.clone_from(&self.lanes[call].tool);
            }
        }
        let id = self.lanes.add(lane);
        if key.continuity == Continuity::Stream {
            self.continuing.insert(key, Some(id));
        }
        Some(id)
    }
}

fn text_len(parts: &[Part]) -> usize {
    parts.iter().map(|part| part.range.len()).sum()
}

/// `low` and `high` are the halves of surrogate pairs with which the span begins and ends.
fn append(
    lane: &mut Lane,
    id: LaneId,
    (low, high): (Option<u16>, Option<u16>),
    span: Span,
) -> Part {
    let Span {
        piece,
        mut text,
        slot,
        ..
    } = span;
    let mut completes_pair = false;
    match piece {
        // A copy that names its tool overrides the name that it took from the stream.
        Piece::Name { hosted } if lane.key.continuity == Continuity::Repeat && !text.is_empty() => {
            let tool = lane.tool.get_or_insert_default();
            tool.name = std::mem::take(&mut text);
            tool.hosted = hosted;
        }
        Piece::Name { hosted } => lane
            .tool
            .get_or_insert_default()
            .add_name(&std::mem::take(&mut text), hosted),
        Piece::Path => lane.tool.get_or_insert_default().path = Some(std::mem::take(&mut text)),
        Piece::Json => lane.is_json = true,
        Piece::Withdrawn => lane.edit_written(Edit {
            range: 0..text.len(),
            with: String::new(),
        }),
        Piece::Text => {
            if let Some(high) = lane.high_surrogate.take() {
                match low.and_then(|low| char::decode_utf16([high, low]).next()?.ok()) {
                    Some(c) => {
                        text.replace_range(
                            ..char::REPLACEMENT_CHARACTER.len_utf8(),
                            c.encode_utf8(&mut [0; 4]),
                        );
                        completes_pair = true;
                    }
                    None => lane.append(char::REPLACEMENT_CHARACTER.to_string()),
                }
            }
            if high.is_some() && lane.key.continuity == Continuity::Stream {
                text.pop();
                lane.high_surrogate = high;
            }
        }
    }
    let start = lane.end();
    lane.append(text);
    Part {
        lane: id,
        range: start..lane.end(),
        slot,
        completes_pair,
    }
}
