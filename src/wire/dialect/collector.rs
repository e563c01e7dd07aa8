//! What a dialect uses to say where text is. Whatever a dialect does not name is screened too, unless it is opaque.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use super::keys::{is_for_tool_server, is_free_form, is_media, is_opaque, spells_text};
use crate::text::Role;
use crate::wire::event::{
    Close, Continuity, Event, HintPlace, HintSlot, LaneKey, LaneKind, Piece, Signals, Slot, Span,
};
use crate::wire::json::{Document, Type, Value};
use crate::wire::unreadable::Unreadable;

/// An unknown value with more texts than this may be read as one piece of JSON.
const MANY_TEXTS: usize = 4096;
/// The most choices that one body or event may finish.
const MAX_CLOSES: usize = 1 << 16;

pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Whether an array holds neither objects nor media, so that all its strings are text.
fn holds_only_text(array: Value<'_>) -> bool {
    !array.contains(Type::Object) && !array.written().contains("\"data:")
}

/// Whether the value is a `data:` URL.
fn is_inline_media(value: Value<'_>) -> bool {
    value.written().starts_with("\"data:") && !value.written().contains([' ', '\\'])
}

pub(crate) struct SpanCollector<'a> {
    event: &'a mut Event,
    pub(crate) signals: Signals,
    /// This is a whole body, not an event of a stream.
    pub(crate) whole: bool,
    /// The arguments of a prompt's earlier tool calls are located too.
    pub(crate) reads_earlier_calls: bool,
    /// The first reason to refuse the document.
    fault: Option<Unreadable>,
    /// The last number given to a turn or a tool call.
    serial: u64,
    /// The size of the body or the event.
    size: usize,
    /// The model's latest turn of a prompt, and its latest one that has been answered.
    model_turn: Option<LaneKey>,
    answered_turn: Option<LaneKey>,
}

impl<'a> SpanCollector<'a> {
    /// Parses `range` of `text`, whose positions are those of the event, and lets `walk` locate its text.
    pub(crate) fn run(
        event: &'a mut Event,
        text: &str,
        range: Range<usize>,
        whole: bool,
        walk: impl FnOnce(&mut Self, Value<'_>),
    ) -> Result<(), Unreadable> {
        let document = Document::parse(text, range)?;
        let mut collector = Self {
            event,
            signals: Signals::default(),
            whole,
            reads_earlier_calls: false,
            fault: None,
            serial: 0,
            size: text.len(),
            model_turn: None,
            answered_turn: None,
        };
        collector.hints_in(document.root());
        walk(&mut collector, document.root());
        if let Some(turn) = collector.answered_turn {
            // A turn may hold no text, so an empty span marks where the prompt's history ends.
            collector.add(Span::new(
                turn.of_kind(LaneKind::MaskOnly),
                "",
                Slot::Nowhere,
            ));
        }
        collector.event.signals = collector.signals;
        match collector.fault.or(document.fault()) {
            Some(fault) => Err(fault),
            None => Ok(()),
        }
    }

    pub(crate) fn refuse(&mut self, fault: Unreadable) {
        self.fault.get_or_insert(fault);
    }

    pub(crate) fn close(&mut self, close: Close) {
        if self.event.closes.len() < MAX_CLOSES {
            self.event.closes.push(close);
        } else {
            self.refuse(Unreadable::TooDense);
        }
    }

    /// The lane of a prompt's next turn.
    pub(crate) fn turn(&mut self, role: Role) -> LaneKey {
        let turn = LaneKey {
            choice: self.next_serial(),
            role,
            ..LaneKey::SETTING
        };
        match role {
            Role::Assistant => self.model_turn = Some(turn),
            Role::User | Role::Tool => self.answered_turn = self.model_turn,
            _ => {}
        }
        turn
    }

    /// The lane of a turn by its `role` member.
    pub(crate) fn turn_of(&mut self, message: Value<'_>) -> LaneKey {
        self.turn(match &*message.tag("role") {
            "system" | "developer" => Role::System,
            "assistant" | "model" => Role::Assistant,
            "tool" | "function" => Role::Tool,
            _ => Role::User,
        })
    }

    /// The number of a choice or a tool call. A whole body goes by position, so that equal numbers join nothing.
    pub(crate) fn index(&self, value: Value<'_>, position: usize) -> u64 {
        if self.whole {
            return position as u64;
        }
        value.number("index").unwrap_or(position as u64)
    }

    /// The members of what should be an object. If it is something else, its strings are screened.
    pub(crate) fn fields<'v>(
        &mut self,
        lane: LaneKey,
        value: Value<'v>,
    ) -> Vec<(Cow<'v, str>, Value<'v>)> {
        if value.kind() != Type::Object {
            self.data(lane.single(), value);
        }
        value.fields()
    }

    /// What should be a string of the lane.
    pub(crate) fn text(&mut self, lane: LaneKey, value: Value<'_>) {
        if value.kind() == Type::String {
            self.push(lane, value)
        } else {
            self.data(lane.single(), value)
        }
    }

    /// Every string beneath, whatever its key: for JSON that a user or a tool wrote.
    pub(crate) fn data(&mut self, lane: LaneKey, value: Value<'_>) {
        let is_json = match value.kind() {
            Type::Array | Type::Object => !value.is_empty(),
            // The lane of a tool call holds JSON, so a string keeps its quotes there.
            Type::String => lane.kind == LaneKind::Tool,
            _ => false,
        };
        if !is_json {
            return self.push(lane.apart(), value);
        }
        let lane = if lane.kind == LaneKind::Tool {
            lane
        } else {
            lane.single().apart()
        };
        let span = Span::new(lane, value.written(), Slot::Plain(value.range(), "\n"));
        self.add(Span {
            piece: Piece::Json,
            ..span
        });
    }

    /// A member that the dialect does not name.
    pub(crate) fn other(&mut self, lane: LaneKey, key: &str, value: Value<'_>) {
        let is_setting = lane.role == Role::Other || lane.kind == LaneKind::MaskOnly;
        let own = || lane.with_part(hash((lane.part, key)));
        if spells_text(key, value) && lane.role == Role::Assistant {
            self.token_copy(value);
        } else if is_free_form(key, value) && (self.whole || lane.continuity != Continuity::Stream)
        {
            self.data(own().single(), value);
        } else if !(is_opaque(key) || (is_setting && is_for_tool_server(key)))
            && value.contains(Type::String)
        {
            self.unknown_member(own(), value);
        }
    }

    /// A value with too many texts to keep track of is screened as one piece of JSON, opaque keys and all.
    fn unknown_member(&mut self, lane: LaneKey, value: Value<'_>) {
        let (before, had_fault) = (self.event.spans.len(), self.fault.is_some());
        self.unknown(lane, value);
        let is_complete = self.whole || lane.continuity != Continuity::Stream;
        let is_the_cause = !had_fault && self.event.spans.len() > before + MANY_TEXTS;
        if self.fault == Some(Unreadable::TooDense) && is_complete && is_the_cause {
            self.fault = None;
            self.event.spans.truncate(before);
            self.data(lane, value);
        }
    }

    /// A member of an answer's outermost object that the dialect does not name.
    pub(crate) fn envelope(&mut self, key: &str, value: Value<'_>) {
        match key {
            "error" => {
                self.signals.failed |= !value.is_empty() && value.kind() != Type::False;
                self.data(LaneKey::MASK_ONLY, value);
            }
            "guardrails" => {
                self.event.hint_slot = Some(HintSlot {
                    range: value.range(),
                    place: HintPlace::Value,
                });
                self.data(LaneKey::MASK_ONLY, value);
            }
            _ => self.other(LaneKey::ANSWER.auxiliary(), key, value),
        }
    }

    /// Every string beneath, except under opaque keys: for an item, a part or an event of an unknown type.
    pub(crate) fn unknown(&mut self, lane: LaneKey, value: Value<'_>) {
        let lane = if self.whole { lane.single() } else { lane }.apart();
        match value.kind() {
            Type::Array if lane.continuity != Continuity::Stream && holds_only_text(value) => {
                self.data(lane, value)
            }
            Type::Array => {
                for element in value.each() {
                    self.unknown(lane, element);
                }
            }
            Type::Object => {
                for (key, member) in value.entries() {
                    if !is_media(value, &key, member) {
                        self.other(lane, &key, member);
                    }
                }
            }
            _ if is_inline_media(value) => {}
            _ => {
                // Nothing says whether a client joins these across events, so they are screened both ways.
                if lane.continuity == Continuity::Stream {
                    self.push(lane.auxiliary(), value);
                }
                self.push(lane, value);
            }
        }
    }

    /// A prompt's content: a string, or parts whose text is under `text`.
    pub(crate) fn content(&mut self, lane: LaneKey, value: Value<'_>) {
        for part in value.each() {
            self.content_part(lane, part);
        }
    }

    pub(crate) fn content_part(&mut self, lane: LaneKey, part: Value<'_>) {
        if part.get("type").is_none() && part.get("text").is_none() {
            return self.text(lane.joining(), part);
        }
        for (key, value) in part.fields() {
            match &*key {
                "text" => self.text(lane.joining(), value),
                _ if is_media(part, &key, value) => {}
                _ => self.other(lane, &key, value),
            }
        }
    }

    /// The text of signed reasoning in a prompt, which must stay as it is. One that we masked no
    /// longer fits its signature, and is emptied: the provider takes that for a block it omitted.
    pub(crate) fn signed_reasoning(&mut self, text: Value<'_>) {
        if let Some(decoded) = text.as_str().filter(|decoded| decoded.contains("***")) {
            let Range { start, end } = text.range();
            let span = Span::new(LaneKey::MASK_ONLY, decoded, Slot::Json(start + 1..end - 1));
            self.add(Span {
                piece: Piece::Withdrawn,
                ..span
            });
        }
    }

    /// The arguments of a tool call in a prompt's history, as JSON or as JSON in a string.
    pub(crate) fn earlier_call(&mut self, turn: LaneKey, arguments: Value<'_>) {
        if self.reads_earlier_calls {
            let lane = LaneKey {
                role: Role::Assistant,
                ..turn.of_kind(LaneKind::EarlierCall)
            };
            self.data(lane, arguments);
        }
    }

    /// Starts or continues a tool call, and returns its lane.
    pub(crate) fn tool(&mut self, lane: LaneKey, name: &str, hosted: bool) -> LaneKey {
        let part = if lane.continuity == Continuity::Stream {
            0
        } else {
            self.next_serial()
        };
        let lane = lane.of_kind(LaneKind::Tool).with_part(part);
        self.add(Span {
            piece: Piece::Name { hosted },
            ..Span::new(lane, name, Slot::Nowhere)
        });
        lane
    }

    /// A tool's arguments: JSON in a string, a piece of that, or any JSON value.
    pub(crate) fn arguments(&mut self, tool: LaneKey, value: Value<'_>) {
        if value.kind() == Type::String {
            self.push(tool, value)
        } else {
            self.data(tool, value)
        }
    }

    /// A piece of the string at `path` among a tool's arguments. `name` is the tool's, if this event has it.
    pub(crate) fn fragment(&mut self, tool: LaneKey, name: &str, path: &str, value: Value<'_>) {
        if matches!(value.kind(), Type::Array | Type::Object | Type::Null) {
            return self.data(tool, value);
        }
        // Part 0 is the call itself.
        let lane = tool.with_part(hash(path) | 1);
        if !name.is_empty() {
            self.add(Span {
                piece: Piece::Name { hosted: false },
                ..Span::new(lane, name, Slot::Nowhere)
            });
        }
        self.add(Span {
            piece: Piece::Path,
            ..Span::new(lane, path, Slot::Nowhere)
        });
        if value.kind() == Type::String {
            self.push(lane, value);
        } else {
            self.add(Span::new(lane, value.written(), Slot::Nowhere));
        }
    }

    pub(crate) fn token_copy(&mut self, value: Value<'_>) {
        if !value.is_empty() {
            self.event.token_copies.push(value.range());
        }
    }

    /// Hints go at the end of this object.
    pub(crate) fn hints_in(&mut self, object: Value<'_>) {
        if object.kind() != Type::Object {
            self.event.hint_slot = None;
            return;
        }
        let brace = object.range().end - 1;
        let place = if object.is_empty() {
            HintPlace::OnlyMember
        } else {
            HintPlace::LastMember
        };
        self.event.hint_slot = Some(HintSlot {
            range: brace..brace,
            place,
        });
    }

    /// Hints go into the object that is the member `key` of `parent`, which is added if need be.
    pub(crate) fn hints_under(&mut self, parent: Option<Value<'_>>, key: &'static str) {
        self.event.hint_slot = None;
        let Some(parent) = parent.filter(|parent| parent.kind() == Type::Object) else {
            return;
        };
        let Some((_, object)) = parent.entries().find(|(name, _)| name == key) else {
            let brace = parent.range().end - 1;
            let is_only = parent.is_empty();
            self.event.hint_slot = Some(HintSlot {
                range: brace..brace,
                place: HintPlace::NewObject { key, is_only },
            });
            return;
        };
        match object.entries().find(|(name, _)| name == "guardrails") {
            Some((_, earlier)) => {
                self.event.hint_slot = Some(HintSlot {
                    range: earlier.range(),
                    place: HintPlace::Value,
                })
            }
            None => self.hints_in(object),
        }
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn push(&mut self, lane: LaneKey, value: Value<'_>) {
        let Some(text) = value.as_str().filter(|text| !text.is_empty()) else {
            return;
        };
        let Range { start, end } = value.range();
        self.add(Span::new(lane, text, Slot::Json(start + 1..end - 1)));
    }

    fn add(&mut self, span: Span) {
        if let Err(fault) = self.event.add_span(span, self.size) {
            self.refuse(fault);
        }
    }
}
