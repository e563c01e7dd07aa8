//! The events that have not been released yet, and the lanes that their spans form.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use bytes::Bytes;

use super::lane::Lane;
use crate::secrets::Detector;
use crate::verdict::Hint;
use crate::wire::{
    Close, Continuity, Event, LaneKey, LaneKind, Member, Piece, Rewrite, Slot, Span, Unreadable,
};

/// An event or a span counts as at least this many bytes against the limit, for what is kept about it.
const OVERHEAD: usize = 32;
/// The most choices, blocks and tool calls in one stream.
const MAX_STREAM_LANES: usize = 1 << 19;

pub(super) type LaneId = usize;

pub(super) struct Queued {
    pub(super) event: Event,
    pub(super) parts: Vec<Part>,
    cost: usize,
    text_len: usize,
}

/// The stretch of a lane that one span carried.
pub(super) struct Part {
    pub(super) lane: LaneId,
    pub(super) range: Range<usize>,
    slot: Slot,
    /// It opens with the second half of a surrogate pair, which is one byte shorter than the lane's character.
    completes_pair: bool,
}

pub(crate) struct Transcript {
    pub(super) queue: VecDeque<Queued>,
    pub(super) lanes: BTreeMap<LaneId, Lane>,
    /// The lanes that continue across events.
    pub(super) continuing: BTreeMap<LaneKey, LaneId>,
    next_lane: LaneId,
    pub(super) buffered: usize,
    text_len: usize,
    pub(super) limit: usize,
    /// Some text is or will be delivered changed.
    pub(super) edited: bool,
    filtered: bool,
    complete: bool,
}

impl Transcript {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            queue: VecDeque::new(),
            lanes: BTreeMap::new(),
            continuing: BTreeMap::new(),
            next_lane: 0,
            buffered: 0,
            text_len: 0,
            limit,
            edited: false,
            filtered: false,
            complete: true,
        }
    }

    /// The transcript of a whole body, whose size is already checked.
    pub(crate) fn of(event: Event) -> Self {
        let mut transcript = Self::new(usize::MAX);
        transcript.add(event);
        transcript
    }

    pub(crate) fn push(&mut self, event: Event) -> Result<(), Unreadable> {
        self.add(event);
        if self.buffered > self.limit || self.continuing.len() > MAX_STREAM_LANES {
            Err(Unreadable::TooLarge)
        } else {
            Ok(())
        }
    }

    /// About how many bytes screening it will read.
    pub(crate) fn size(&self) -> usize {
        self.buffered
    }

    /// The bytes of text in the queued events, which in a stream of small deltas are a fraction of `size`.
    pub(crate) fn text_len(&self) -> usize {
        self.text_len
    }

    pub(crate) fn is_edited(&self) -> bool {
        self.edited
    }

    /// The provider ended the answer for its content filter.
    pub(crate) fn is_filtered(&self) -> bool {
        self.filtered
    }

    /// It is neither an error nor an answer that is still being written in the background.
    pub(crate) fn is_complete(&self) -> bool {
        self.complete
    }

    /// Masks the secrets of all lanes, which must be complete.
    pub(crate) fn mask(&mut self, detector: &Detector) {
        for lane in self.lanes.values_mut() {
            lane.mask_whole(detector);
            self.edited |= !lane.edits.is_empty();
        }
    }

    /// All queued events as they are to be delivered, with the hints on the one that ends the text.
    pub(crate) fn render(&self, hints: &[Hint]) -> Bytes {
        let holder = self.hint_holder();
        let rendered = self.queue.iter().enumerate();
        let mut rendered = rendered.map(|(at, queued)| {
            self.render_one(queued, if Some(at) == holder { hints } else { &[] })
        });
        match self.queue.len() {
            1 => rendered.next().unwrap_or_default(),
            _ => rendered.collect::<Vec<_>>().concat().into(),
        }
    }

    fn hint_holder(&self) -> Option<usize> {
        let holders = self
            .queue
            .iter()
            .enumerate()
            .filter(|(_, queued)| queued.event.hint_slot.is_some());
        holders
            .max_by_key(|(_, queued)| queued.event.signals.finishing)
            .map(|(at, _)| at)
    }

    pub(super) fn render_one(&self, queued: &Queued, hints: &[Hint]) -> Bytes {
        let edits_of = |part: &Part| {
            let mut edits = self
                .lanes
                .get(&part.lane)
                .filter(|lane| !lane.edits.is_empty())?
                .edits_in(part.range.clone());
            for edit in edits.iter_mut().filter(|_| part.completes_pair) {
                edit.range = edit.range.start.saturating_sub(1)..edit.range.end.saturating_sub(1);
            }
            (!edits.is_empty()).then_some(edits)
        };
        let edits = queued
            .parts
            .iter()
            .filter_map(|part| Some((&part.slot, edits_of(part)?)))
            .collect();
        queued.event.rewritten(Rewrite {
            edits,
            drop_token_copies: self.edited,
            hints,
        })
    }

    pub(super) fn pop(&mut self) -> Option<Queued> {
        let queued = self.queue.pop_front()?;
        self.buffered -= queued.cost;
        self.text_len -= queued.text_len;
        Some(queued)
    }

    /// The lanes that a close ends.
    pub(super) fn closed_by(&self, close: Close) -> impl Iterator<Item = (LaneKey, LaneId)> {
        let from = self
            .continuing
            .range(LaneKey::first_of(close.choice, close.item.unwrap_or(0))..);
        let near = from.take_while(move |(key, _)| {
            Close {
                part: None,
                ..close
            }
            .covers(key)
        });
        near.filter(move |(key, _)| close.covers(key))
            .map(|(key, id)| (*key, *id))
    }

    fn add(&mut self, mut event: Event) {
        let spans = std::mem::take(&mut event.spans);

        let text: usize = spans
            .iter()
            .map(|span| (span.text.len() + span.name.len()).max(OVERHEAD))
            .sum();
        let cost = event
            .raw
            .len()
            .max(event.decoded_len)
            .max(text)
            .max(OVERHEAD);
        let text_len = spans.iter().map(|span| span.text.len()).sum();
        let mut parts: Vec<Part> = Vec::with_capacity(spans.len());
        let mut previous = None;
        for span in spans {
            let id = match previous {
                Some((key, id)) if key == span.lane && span.lane.kind == LaneKind::Tool => id,
                _ => self.lane_for(span.lane),
            };
            previous = Some((span.lane, id));
            parts.extend(
                self.lanes
                    .get_mut(&id)
                    .map(|lane| append(lane, id, event.cut_pairs(&span), span)),
            );
        }
        for close in event.closes.iter().filter(|close| close.reusable) {
            for (key, _) in self.closed_by(*close).collect::<Vec<_>>() {
                self.continuing.remove(&key);
            }
        }
        self.filtered |= event.signals.filtered;
        let ends = event.signals.last || event.signals.finishing;
        self.complete &= !(event.signals.failed || (event.signals.unfinished && ends));
        self.buffered += cost;
        self.text_len += text_len;
        self.queue.push_back(Queued {
            event,
            parts,
            cost,
            text_len,
        });
    }

    fn lane_for(&mut self, key: LaneKey) -> LaneId {
        if key.continuity == Continuity::Stream
            && let Some(&id) = self.continuing.get(&key)
        {
            return id;
        }
        let (id, mut lane) = (self.next_lane, Lane::new(key));
        self.next_lane += 1;
        if key.continuity == Continuity::Stream {
            self.continuing.insert(key, id);
        } else if key.continuity == Continuity::Repeat && lane.is_tool() {
            // An event that repeats a call's arguments does not repeat its name.
            let original = self.continuing.get(&LaneKey {
                continuity: Continuity::Stream,
                part: 0,
                ..key
            });
            if let Some(original) = original.and_then(|id| self.lanes.get(id)) {
                (lane.tool.name, lane.tool.hosted) =
                    (original.tool.name.clone(), original.tool.hosted);
            }
        }
        self.lanes.insert(id, lane);
        id
    }
}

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
        name,
        ..
    } = span;
    let mut completes_pair = false;
    match piece {
        Piece::Argument => lane.tool.add_value(Member {
            name,
            value: std::mem::take(&mut text),
        }),
        Piece::Fragment(place) => lane.tool.add_fragment(
            place,
            Member {
                name,
                value: std::mem::take(&mut text),
            },
        ),
        Piece::Name { hosted } => lane.tool.add_name(&std::mem::take(&mut text), hosted),
        Piece::Text => {
            lane.name = name;
            if let Some(high) = lane.high_surrogate.take() {
                match low.and_then(|low| char::decode_utf16([high, low]).next()?.ok()) {
                    Some(c) => {
                        text.replace_range(
                            ..char::REPLACEMENT_CHARACTER.len_utf8(),
                            c.encode_utf8(&mut [0; 4]),
                        );
                        completes_pair = true;
                    }
                    None => lane.text.push(char::REPLACEMENT_CHARACTER),
                }
            }
            if high.is_some() && lane.key.continuity == Continuity::Stream {
                text.pop();
                lane.high_surrogate = high;
            }
        }
    }
    let start = lane.end();
    if lane.text.is_empty() {
        lane.text = text
    } else {
        lane.text.push_str(&text)
    }
    Part {
        lane: id,
        range: start..lane.end(),
        slot,
        completes_pair,
    }
}
