//! A body or one event of a stream, with its text located.

use std::ops::Range;
#[cfg(feature = "grpc")]
use std::sync::Arc;

use bytes::Bytes;

use super::json::code_unit;
use super::query;
use super::unreadable::Unreadable;
use crate::text::Role;

/// A body or an event may hold this many texts, and one more for so many of its bytes. Each takes
/// some 400 bytes to keep track of, and more if it is edited. All of a user's or a tool's JSON counts as one.
const FREE_SPANS: usize = 54_000;
const BYTES_PER_SPAN: usize = 128;
/// From this many spans on, room is made for all that may follow.
const MANY_SPANS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum LaneKind {
    Prose,
    Refusal,
    Reasoning,
    Tool,
    /// The arguments of a tool call in a prompt's history. Only placeholders concern them.
    EarlierCall,
    /// Delivered beside the prose: a citation, a hosted tool's result, an unknown field.
    Auxiliary,
    /// Not written by the model: an error, or the request repeated. It is only masked.
    MaskOnly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Continuity {
    /// Continues across events until it is closed.
    Stream,
    /// Complete within its event.
    Single,
    /// Complete within its event, and probably a copy of an earlier lane.
    Repeat,
}

/// Names a text. The spans of one lane are what a client would join.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LaneKey {
    /// One of an answer's alternatives, or a prompt's turn.
    pub(crate) choice: u64,
    /// A block, an output item or a tool call of the choice.
    pub(crate) item: u64,
    /// Tells the texts of one item apart.
    pub(crate) part: u64,
    pub(crate) kind: LaneKind,
    pub(crate) role: Role,
    pub(crate) continuity: Continuity,
    /// It is one of several blocks that a reader sees one after another.
    pub(crate) joins: bool,
}

impl LaneKey {
    pub(super) const ANSWER: Self = Self {
        choice: 0,
        item: 0,
        part: 0,
        kind: LaneKind::Prose,
        role: Role::Assistant,
        continuity: Continuity::Stream,
        joins: false,
    };
    pub(super) const MASK_ONLY: Self = Self {
        kind: LaneKind::MaskOnly,
        continuity: Continuity::Single,
        ..Self::ANSWER
    };
    /// A prompt's text outside its turns.
    pub(super) const SETTING: Self = Self {
        role: Role::Other,
        continuity: Continuity::Single,
        ..Self::ANSWER
    };

    /// A prompt that has no turns.
    pub(super) const USER: Self = Self {
        role: Role::User,
        ..Self::SETTING
    };

    /// The least key of an item.
    pub(crate) fn first_of(choice: u64, item: u64) -> Self {
        Self {
            choice,
            item,
            role: Role::System,
            ..Self::ANSWER
        }
    }

    pub(super) fn with_choice(self, choice: u64) -> Self {
        Self { choice, ..self }
    }

    pub(super) fn with_item(self, item: u64) -> Self {
        Self { item, ..self }
    }

    pub(super) fn with_part(self, part: u64) -> Self {
        Self { part, ..self }
    }

    pub(super) fn of_kind(self, kind: LaneKind) -> Self {
        Self {
            kind,
            joins: false,
            ..self
        }
    }

    pub(super) fn apart(self) -> Self {
        Self {
            joins: false,
            ..self
        }
    }

    pub(super) fn joining(self) -> Self {
        Self {
            joins: true,
            ..self
        }
    }

    /// The lane for a text that the next event does not continue.
    pub(super) fn single(mut self) -> Self {
        if self.continuity == Continuity::Stream {
            self.continuity = Continuity::Single;
        }
        self
    }

    /// For what stands beside this lane's text. It is searched for terms only if that text is.
    pub(super) fn auxiliary(self) -> Self {
        let kind = match self.kind {
            LaneKind::MaskOnly | LaneKind::Reasoning => self.kind,
            _ => LaneKind::Auxiliary,
        };
        self.single().of_kind(kind)
    }
}

/// Where a span's text is written.
#[derive(Clone)]
pub(crate) enum Slot {
    /// The inside of a JSON string.
    Json(Range<usize>),
    /// Plain text, with what must stand for a line break in it.
    Plain(Range<usize>, &'static str),
    /// A value in a URL's query.
    Query(Range<usize>),
    /// The nth screened string of a protobuf message.
    #[cfg(feature = "grpc")]
    Field(usize),
    /// Implied by the framing, so nothing can change it.
    Nowhere,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Piece {
    /// Continues its lane. In a tool's lane that is the arguments as JSON, or free-form input.
    Text,
    /// A tool's name. `hosted` tools are run by the provider.
    Name { hosted: bool },
    /// Text that must not reach the other side at all.
    Withdrawn,
    /// JSON that a user or a tool wrote, as it is written. The values in it are the texts.
    Json,
    /// The place among a tool's arguments of the one value that this lane holds.
    Path,
}

/// One string of a body or an event.
pub(crate) struct Span {
    pub(crate) lane: LaneKey,
    pub(crate) piece: Piece,
    /// With its escapes decoded.
    pub(crate) text: String,
    pub(crate) slot: Slot,
}

impl Span {
    pub(super) fn new(lane: LaneKey, text: impl Into<String>, slot: Slot) -> Self {
        Self {
            lane,
            piece: Piece::Text,
            text: text.into(),
            slot,
        }
    }
}

/// Ends the lanes of a choice, or of one item or part of it.
#[derive(Clone, Copy)]
pub(crate) struct Close {
    pub(crate) choice: u64,
    /// `None` is every item.
    pub(crate) item: Option<u64>,
    /// `None` is every part.
    pub(crate) part: Option<u64>,
    /// The same key may start a new lane.
    pub(crate) reusable: bool,
}

impl Close {
    pub(super) fn choice(choice: u64) -> Self {
        Self {
            choice,
            item: None,
            part: None,
            reusable: false,
        }
    }

    pub(super) fn item(lane: LaneKey) -> Self {
        Self {
            item: Some(lane.item),
            ..Self::choice(lane.choice)
        }
    }

    pub(crate) fn covers(&self, lane: &LaneKey) -> bool {
        lane.choice == self.choice
            && self.item.is_none_or(|item| item == lane.item)
            && self.part.is_none_or(|part| part == lane.part)
    }
}

/// What a body or an event says besides its text.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Signals {
    /// It has the shape of a whole answer of its dialect.
    pub(crate) is_answer: bool,
    /// It ends a choice's text, so hints belong here.
    pub(crate) finishing: bool,
    /// It is the stream's success marker.
    pub(crate) last: bool,
    /// The provider ended the answer for its content filter.
    pub(crate) filtered: bool,
    /// It is the provider's error.
    pub(crate) failed: bool,
    /// The answer is still being written in the background, or has failed.
    pub(crate) unfinished: bool,
    /// The caller got it before resuming the stream, so it is screened and not sent again.
    pub(crate) already_delivered: bool,
    /// The prompt builds on state that changes at the provider, so the same body asks something new.
    pub(crate) names_provider_state: bool,
    /// The provider adds the prompt and its answer to a conversation, so asking again would repeat the turn.
    pub(crate) is_stored_by_provider: bool,
    /// The prompt's texts are arguments that must stay functional, so only a filter may change them.
    pub(crate) holds_arguments: bool,
}

/// Where the member `guardrails` of a JSON object goes.
pub(crate) struct HintSlot {
    /// The bytes that it replaces.
    pub(super) range: Range<usize>,
    pub(super) place: HintPlace,
}

#[derive(Clone, Copy)]
pub(super) enum HintPlace {
    OnlyMember,
    LastMember,
    /// The object has such a member already, whose value is replaced.
    Value,
    /// In an object of its own, which becomes the last or the only member under this key.
    NewObject {
        key: &'static str,
        is_only: bool,
    },
}

/// Edits a message of a binary format, where nothing can be spliced.
#[cfg(feature = "grpc")]
pub(super) trait Reencode: Send + Sync {
    /// The message in `raw` with what `edit` makes of each screened string, which it gets with its number.
    fn reencode(
        &self,
        raw: &Bytes,
        decoded_len: usize,
        edit: &mut dyn FnMut(usize, &str) -> Option<String>,
    ) -> Bytes;
}

/// The binary frame that an event's document came in.
pub(super) struct Envelope {
    pub(super) frame: Bytes,
    pub(super) reseal: Reseal,
}

/// Gives the frame with an edited document in it.
pub(super) type Reseal = fn(frame: &[u8], edited: &[u8]) -> Result<Bytes, Unreadable>;

#[derive(Default)]
pub(crate) struct Event {
    /// The bytes as they came, with their framing unless that is in `envelope`.
    pub(crate) raw: Bytes,
    pub(super) envelope: Option<Box<Envelope>>,
    /// The size of a binary message once it is inflated, or of the envelope, or else 0.
    pub(crate) decoded_len: usize,
    pub(crate) spans: Vec<Span>,
    /// The lanes that end with this event.
    pub(crate) closes: Vec<Close>,
    pub(crate) signals: Signals,
    /// Values that spell the text out again, such as logprobs.
    pub(crate) token_copies: Vec<Range<usize>>,
    pub(crate) hint_slot: Option<HintSlot>,
    /// Applies the edits of `Slot::Field`.
    #[cfg(feature = "grpc")]
    pub(super) encoder: Option<Arc<dyn Reencode>>,
}

impl Event {
    /// A stretch of a stream that holds nothing: blank lines, a marker, the end of an array.
    pub(crate) fn blank(raw: Bytes) -> Self {
        Self {
            raw,
            ..Self::default()
        }
    }

    /// The values of a URL's query, as the user's latest turns.
    pub(crate) fn of_query(written: &str) -> Self {
        let mut event = Self::blank(Bytes::copy_from_slice(written.as_bytes()));
        for (number, range) in (0..).zip(query::values(&event.raw)) {
            let lane = LaneKey::USER.with_choice(u64::MAX - number);
            let value = query::decode(&event.raw[range.clone()]);
            event.spans.push(Span::new(lane, value, Slot::Query(range)));
        }
        event
    }

    /// Whether it holds no text and says nothing, as a blank line does.
    pub(crate) fn is_blank(&self) -> bool {
        self.spans.is_empty() && self.is_only_text()
    }

    /// Whether it is a comment: outside the answer, and only to be masked.
    pub(crate) fn is_comment(&self) -> bool {
        let is_masked_alone = |span: &Span| span.lane == LaneKey::MASK_ONLY;
        !self.spans.is_empty() && self.is_only_text() && self.spans.iter().all(is_masked_alone)
    }

    fn is_only_text(&self) -> bool {
        self.hint_slot.is_none()
            && self.closes.is_empty()
            && self.decoded_len == 0
            && self.signals == Signals::default()
    }

    /// Adds a span, unless that is one too many for an event of `size` bytes.
    pub(super) fn add_span(&mut self, span: Span, size: usize) -> Result<(), Unreadable> {
        let most = FREE_SPANS + size / BYTES_PER_SPAN;
        if self.spans.len() >= most {
            return Err(Unreadable::TooDense);
        }
        if self.spans.len() == MANY_SPANS {
            // Growing step by step would leave copies behind. Pages that stay empty cost nothing.
            self.spans.reserve_exact(most - MANY_SPANS);
        }
        self.spans.push(span);
        Ok(())
    }

    /// Adds the plain text that stands at `range`.
    pub(super) fn plain(
        &mut self,
        lane: LaneKey,
        text: &str,
        range: Range<usize>,
        line_break: &'static str,
    ) {
        self.spans
            .push(Span::new(lane, text, Slot::Plain(range, line_break)));
    }

    /// The halves of surrogate pairs with which a JSON string begins and ends.
    pub(crate) fn cut_pairs(&self, span: &Span) -> (Option<u16>, Option<u16>) {
        let Slot::Json(range) = &span.slot else {
            return (None, None);
        };
        let written = &self.raw[range.clone()];
        let half = |at: usize, halves: Range<u16>| {
            code_unit(&written[at..]).filter(|unit| halves.contains(unit))
        };
        let mut low = None;
        if span.text.starts_with(char::REPLACEMENT_CHARACTER) {
            low = half(0, 0xdc00..0xe000);
        }
        let mut high = None;
        if span.text.ends_with(char::REPLACEMENT_CHARACTER) {
            high = half(written.len().saturating_sub(6), 0xd800..0xdc00);
        }
        (low, high)
    }
}
