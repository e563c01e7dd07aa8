//! A JSON parser that keeps byte positions, so that edits can be spliced into the original.
//!
//! serde_json refuses half a surrogate pair, and gives positions only by parsing each level again.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;

use super::Unreadable;
use super::json_string;

const MAX_DEPTH: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Type {
    Null,
    False,
    True,
    Number,
    String,
    Array,
    Object,
}

/// A value, followed on the tape by its descendants. An object's keys are nodes too.
#[derive(Clone, Copy)]
struct Node {
    start: u32,
    end: u32,
    /// The first node that is not a descendant.
    next: u32,
    kind: Type,
    escaped: bool,
}

pub(super) struct Document<'a> {
    text: &'a str,
    nodes: Vec<Node>,
    /// A key that decides how to read the document was repeated or in another case.
    ambiguous: Cell<bool>,
}

impl<'a> Document<'a> {
    /// Parses the one value in `range`. Positions count from the start of `text`.
    pub(super) fn parse(text: &'a str, range: Range<usize>) -> Result<Self, Unreadable> {
        u32::try_from(range.end).map_err(|_| Unreadable::TooLarge)?;
        let mut parser = Parser {
            bytes: &text.as_bytes()[..range.end],
            at: range.start,
            nodes: Vec::with_capacity(32),
        };
        parser.value(0)?;
        match parser.peek() {
            None => Ok(Self {
                text,
                nodes: parser.nodes,
                ambiguous: Cell::new(false),
            }),
            Some(_) => Err(Unreadable::Trailing),
        }
    }

    pub(super) fn root(&self) -> Value<'_> {
        Value {
            document: self,
            index: 0,
        }
    }

    pub(super) fn is_ambiguous(&self) -> bool {
        self.ambiguous.get()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    document: &'a Document<'a>,
    index: usize,
}

impl<'a> Value<'a> {
    pub(super) fn kind(self) -> Type {
        self.node().kind
    }

    pub(super) fn range(self) -> Range<usize> {
        self.node().start as usize..self.node().end as usize
    }

    /// The value as it is written.
    pub(super) fn written(self) -> &'a str {
        &self.document.text[self.range()]
    }

    pub(super) fn as_str(self) -> Option<Cow<'a, str>> {
        let inside = self.written().strip_prefix('"')?.strip_suffix('"')?;
        Some(if self.node().escaped {
            Cow::Owned(json_string::decode(inside))
        } else {
            Cow::Borrowed(inside)
        })
    }

    /// Null, or a string, array or object with nothing in it.
    pub(super) fn is_empty(self) -> bool {
        match self.kind() {
            Type::Array | Type::Object => self.children().next().is_none(),
            kind => kind == Type::Null || self.written() == "\"\"",
        }
    }

    /// An array's elements. Some servers take a lone value for an array, so that counts as one element.
    pub(super) fn each(self) -> impl Iterator<Item = Self> {
        let lone = !matches!(self.kind(), Type::Array | Type::Null);
        let elements = (self.kind() == Type::Array).then(|| self.children());
        elements.into_iter().flatten().chain(lone.then_some(self))
    }

    /// An object's members, with keys in lower case, since some servers ignore their case.
    pub(super) fn entries(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        self.members().map(|(key, value)| (lower_case(key), value))
    }

    /// An object's members, with each key as a value of its own.
    pub(super) fn pairs(self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = self.children();
        let is_object = self.kind() == Type::Object;
        std::iter::from_fn(move || Some((children.next().filter(|_| is_object)?, children.next()?)))
    }

    /// Like `entries`, for an object whose keys have a meaning, and so must not repeat.
    pub(super) fn fields(self) -> Vec<(Cow<'a, str>, Self)> {
        let mut fields = Vec::with_capacity(12);
        fields.extend(self.entries());
        let repeats = if fields.len() <= 32 {
            (1..fields.len()).any(|at| {
                fields[..at]
                    .iter()
                    .any(|(earlier, _)| *earlier == fields[at].0)
            })
        } else {
            fields
                .iter()
                .map(|(key, _)| key)
                .collect::<std::collections::HashSet<_>>()
                .len()
                < fields.len()
        };
        self.doubt_if(repeats);
        fields
    }

    /// A member that is not null.
    pub(super) fn get(self, wanted: &str) -> Option<Self> {
        let mut found = None;
        for (key, value) in self.members() {
            if key.eq_ignore_ascii_case(wanted)
                || (!key.is_ascii() && lower_case(key.clone()) == wanted)
            {
                self.doubt_if(found.replace(value).is_some() || key != wanted);
            }
        }
        found.filter(|value: &Self| value.kind() != Type::Null)
    }

    /// A string member, or the empty string.
    pub(super) fn tag(self, key: &str) -> Cow<'a, str> {
        self.get(key).and_then(Self::as_str).unwrap_or_default()
    }

    pub(super) fn flag(self, key: &str) -> bool {
        self.get(key)
            .is_some_and(|value| value.kind() == Type::True)
    }

    /// A member that numbers a choice, a block or a tool call.
    pub(super) fn number(self, key: &str) -> Option<u64> {
        let number = self.get(key)?.written().parse().ok();
        self.doubt_if(number.is_none());
        number
    }

    /// Whether this value or a descendant is of the kind.
    pub(super) fn contains(self, kind: Type) -> bool {
        self.document.nodes[self.index..self.node().next as usize]
            .iter()
            .any(|node| node.kind == kind)
    }

    fn doubt_if(self, ambiguous: bool) {
        self.document
            .ambiguous
            .set(self.document.ambiguous.get() | ambiguous);
    }

    fn node(self) -> Node {
        self.document.nodes[self.index]
    }

    fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        self.pairs()
            .map(|(key, value)| (key.as_str().unwrap_or_default(), value))
    }

    fn children(self) -> impl Iterator<Item = Self> {
        let (mut index, end) = (self.index + 1, self.node().next as usize);
        std::iter::from_fn(move || {
            let child = (index < end).then_some(Self { index, ..self })?;
            index = child.node().next as usize;
            Some(child)
        })
    }
}

/// As Go's parser compares keys: it also takes the long s for `s`, and the Kelvin sign for `k`.
pub(super) fn lower_case(key: Cow<'_, str>) -> Cow<'_, str> {
    if key
        .bytes()
        .all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase())
    {
        key
    } else {
        Cow::Owned(key.to_lowercase().replace('ſ', "s"))
    }
}

/// JSON's white space, which unlike Rust's has no form feed.
pub(super) fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

struct Parser<'a> {
    bytes: &'a [u8],
    at: usize,
    nodes: Vec<Node>,
}

impl Parser<'_> {
    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        while self.bytes.get(self.at).is_some_and(is_blank) {
            self.at += 1;
        }
        self.bytes.get(self.at).copied()
    }

    fn eat(&mut self, wanted: u8) -> bool {
        let found = self.peek() == Some(wanted);
        self.at += usize::from(found);
        found
    }

    fn value(&mut self, depth: usize) -> Result<(), Unreadable> {
        let first = self.peek().ok_or(Unreadable::NotJson)?;
        let index = self.nodes.len();
        self.nodes.push(Node {
            start: self.at as u32,
            end: 0,
            next: 0,
            kind: Type::Null,
            escaped: false,
        });
        let mut escaped = false;
        let kind = match first {
            b'{' | b'[' if depth == MAX_DEPTH => return Err(Unreadable::TooDeep),
            b'{' => self.container(depth, b'}').map(|()| Some(Type::Object))?,
            b'[' => self.container(depth, b']').map(|()| Some(Type::Array))?,
            b'"' => json_string::scan(self.bytes, self.at + 1).map(|(end, has_escapes)| {
                (self.at, escaped) = (end, has_escapes);
                Type::String
            }),
            b't' => self.literal(b"true").then_some(Type::True),
            b'f' => self.literal(b"false").then_some(Type::False),
            b'n' => self.literal(b"null").then_some(Type::Null),
            _ => self.number().then_some(Type::Number),
        };
        let (end, next) = (self.at as u32, self.nodes.len() as u32);
        self.nodes[index] = Node {
            end,
            next,
            kind: kind.ok_or(Unreadable::NotJson)?,
            escaped,
            ..self.nodes[index]
        };
        Ok(())
    }

    fn container(&mut self, depth: usize, close: u8) -> Result<(), Unreadable> {
        let require = |holds: bool| {
            if holds {
                Ok(())
            } else {
                Err(Unreadable::NotJson)
            }
        };
        self.at += 1;
        if self.eat(close) {
            return Ok(());
        }
        let mut has_number = false;
        loop {
            if close == b'}' {
                require(self.peek() == Some(b'"'))?;
                self.value(depth + 1)?;
                require(self.eat(b':'))?;
            }
            let index = self.nodes.len();
            self.value(depth + 1)?;
            // One node tells that an array holds numbers. Token lists would need millions.
            if close == b']'
                && self.nodes[index].kind == Type::Number
                && std::mem::replace(&mut has_number, true)
            {
                self.nodes.pop();
            }
            if !self.eat(b',') {
                return require(self.eat(close));
            }
        }
    }

    fn literal(&mut self, word: &[u8]) -> bool {
        let found = self.bytes[self.at..].starts_with(word);
        self.at += if found { word.len() } else { 0 };
        found
    }

    fn number(&mut self) -> bool {
        self.literal(b"-");
        if !(self.literal(b"0") || self.digits()) || (self.literal(b".") && !self.digits()) {
            return false;
        }
        if self.literal(b"e") || self.literal(b"E") {
            let _ = self.literal(b"+") || self.literal(b"-");
            return self.digits();
        }
        true
    }

    fn digits(&mut self) -> bool {
        let count = self.bytes[self.at..]
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        self.at += count;
        count > 0
    }
}

/// A string of some JSON, with its key if it is an object's member.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Member {
    pub(crate) name: String,
    pub(crate) value: String,
}

/// The string values of a JSON text in order, or `None` if it is not JSON.
pub(crate) fn string_members(text: &str) -> Option<Vec<Member>> {
    fn collect(name: Cow<'_, str>, value: Value<'_>, strings: &mut Vec<Member>) {
        match value.kind() {
            Type::Array => value
                .children()
                .for_each(|element| collect("".into(), element, strings)),
            Type::Object => value
                .members()
                .for_each(|(name, member)| collect(name, member, strings)),
            _ => strings.extend(value.as_str().map(|value| Member {
                name: name.into(),
                value: value.into(),
            })),
        }
    }
    let mut strings = Vec::new();
    collect(
        "".into(),
        Document::parse(text, 0..text.len()).ok()?.root(),
        &mut strings,
    );
    Some(strings)
}
