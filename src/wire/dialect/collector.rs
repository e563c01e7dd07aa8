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

/// The most texts in one body or event.
const MAX_SPANS: usize = 500_000;
/// A shorter key of letters and underscores is a plain name, and no text.
const PLAIN_KEY: usize = 24;

pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn is_plain_name(key: &str) -> bool {
    key.len() < PLAIN_KEY
        && key
            .bytes()
            .all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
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
    /// The first reason to refuse the document.
    fault: Option<Unreadable>,
    /// The last number given to a turn or a tool call.
    serial: u64,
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
            fault: None,
            serial: 0,
        };
        collector.hints_in(document.root());
        walk(&mut collector, document.root());
        collector.event.signals = collector.signals;
        match collector.fault {
            Some(fault) => Err(fault),
            None if document.is_ambiguous() => Err(Unreadable::Ambiguous),
            None => Ok(()),
        }
    }

    pub(crate) fn refuse(&mut self, fault: Unreadable) {
        self.fault.get_or_insert(fault);
    }

    pub(crate) fn close(&mut self, close: Close) {
        self.event.closes.push(close);
    }

    /// The lane of a prompt's next turn.
    pub(crate) fn turn(&mut self, role: Role) -> LaneKey {
        LaneKey {
            choice: self.next_serial(),
            role,
            ..LaneKey::SETTING
        }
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
            self.push(lane, Piece::Text, "", value)
        } else {
            self.data(lane.single(), value)
        }
    }

    /// Every string beneath, whatever its key: for JSON that a user or a tool wrote.
    pub(crate) fn data(&mut self, lane: LaneKey, value: Value<'_>) {
        self.member(lane, "", value);
    }

    fn member(&mut self, lane: LaneKey, name: &str, value: Value<'_>) {
        let is_tool = lane.kind == LaneKind::Tool;
        match value.kind() {
            Type::Array => {
                for element in value.each() {
                    self.data(lane, element);
                }
            }
            Type::Object => {
                for (key, member) in value.pairs() {
                    let name = key.as_str().unwrap_or_default();
                    if !is_tool && !is_plain_name(&name) {
                        let keys = lane.single().of_kind(LaneKind::MaskOnly);
                        self.push(keys, Piece::Text, "", key);
                    }
                    self.member(lane, &name, member);
                }
            }
            _ if is_tool => self.push(lane, Piece::Argument, name, value),
            _ => self.push(lane.apart(), Piece::Text, name, value),
        }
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
            self.unknown(own(), value);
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
                    self.push(lane.auxiliary(), Piece::Text, "", value);
                }
                self.push(lane, Piece::Text, "", value);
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
            self.push(tool, Piece::Text, "", value)
        } else {
            self.data(tool, value)
        }
    }

    /// A piece of the string at `path` among a tool's arguments.
    pub(crate) fn fragment(&mut self, tool: LaneKey, path: &str, value: Value<'_>) {
        if value.kind() == Type::String {
            self.push(tool, Piece::Fragment(hash(path)), path, value)
        } else {
            self.data(tool, value)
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

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn push(&mut self, lane: LaneKey, piece: Piece, name: &str, value: Value<'_>) {
        let Some(text) = value.as_str().filter(|text| !text.is_empty()) else {
            return;
        };
        let Range { start, end } = value.range();
        self.add(Span {
            piece,
            name: name.to_owned(),
            ..Span::new(lane, text, Slot::Json(start + 1..end - 1))
        });
    }

    fn add(&mut self, span: Span) {
        if self.event.spans.len() < MAX_SPANS {
            self.event.spans.push(span)
        } else {
            self.refuse(Unreadable::TooLarge)
        }
    }
}
