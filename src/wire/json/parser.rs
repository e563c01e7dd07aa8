//! Turns JSON text into a flat list of nodes.

use std::ops::Range;

use super::string;
use crate::wire::unreadable::Unreadable;

const MAX_DEPTH: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Type {
    Null,
    False,
    True,
    Number,
    String,
    Array,
    Object,
}

/// A value, followed in the list by its descendants. An object's keys are nodes too.
#[derive(Clone, Copy)]
pub(super) struct Node {
    /// The offset of its first byte.
    pub(super) start: u32,
    /// The offset after its last byte.
    pub(super) end: u32,
    /// The first node that is not a descendant.
    pub(super) next: u32,
    pub(super) kind: Type,
    /// It is a string with escapes.
    pub(super) escaped: bool,
}

/// Parses the one value in `range`. Positions count from the start of `text`.
pub(super) fn parse(text: &str, range: Range<usize>) -> Result<Vec<Node>, Unreadable> {
    if u32::try_from(range.end).is_err() {
        return Err(Unreadable::TooLarge);
    }
    let mut parser = Parser {
        bytes: &text.as_bytes()[..range.end],
        at: range.start,
        nodes: Vec::with_capacity(32),
    };
    parser.value(0)?;
    match parser.peek() {
        None => Ok(parser.nodes),
        Some(_) => Err(Unreadable::Trailing),
    }
}

/// JSON's white space, which unlike Rust's has no form feed.
pub(crate) fn is_blank(byte: &u8) -> bool {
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
            b'{' => {
                self.object(depth)?;
                Type::Object
            }
            b'[' => {
                self.array(depth)?;
                Type::Array
            }
            b'"' => {
                let (end, has_escapes) =
                    string::scan(self.bytes, self.at + 1).ok_or(Unreadable::NotJson)?;
                self.at = end;
                escaped = has_escapes;
                Type::String
            }
            b't' if self.literal(b"true") => Type::True,
            b'f' if self.literal(b"false") => Type::False,
            b'n' if self.literal(b"null") => Type::Null,
            _ if self.number() => Type::Number,
            _ => return Err(Unreadable::NotJson),
        };
        self.nodes[index] = Node {
            start: self.nodes[index].start,
            end: self.at as u32,
            next: self.nodes.len() as u32,
            kind,
            escaped,
        };
        Ok(())
    }

    fn require(&mut self, wanted: u8) -> Result<(), Unreadable> {
        if self.eat(wanted) {
            Ok(())
        } else {
            Err(Unreadable::NotJson)
        }
    }

    fn object(&mut self, depth: usize) -> Result<(), Unreadable> {
        self.at += 1;
        if self.eat(b'}') {
            return Ok(());
        }
        loop {
            if self.peek() != Some(b'"') {
                return Err(Unreadable::NotJson);
            }
            self.value(depth + 1)?;
            self.require(b':')?;
            self.value(depth + 1)?;
            if !self.eat(b',') {
                return self.require(b'}');
            }
        }
    }

    fn array(&mut self, depth: usize) -> Result<(), Unreadable> {
        self.at += 1;
        if self.eat(b']') {
            return Ok(());
        }
        let mut has_number = false;
        loop {
            let index = self.nodes.len();
            self.value(depth + 1)?;
            // One node tells that an array holds numbers. Token lists would need millions.
            if self.nodes[index].kind == Type::Number {
                if has_number {
                    self.nodes.pop();
                }
                has_number = true;
            }
            if !self.eat(b',') {
                return self.require(b']');
            }
        }
    }

    fn literal(&mut self, word: &[u8]) -> bool {
        let found = self.bytes[self.at..].starts_with(word);
        if found {
            self.at += word.len();
        }
        found
    }

    fn number(&mut self) -> bool {
        self.literal(b"-");
        if !self.literal(b"0") && !self.digits() {
            return false;
        }
        if self.literal(b".") && !self.digits() {
            return false;
        }
        if self.literal(b"e") || self.literal(b"E") {
            if !self.literal(b"+") {
                self.literal(b"-");
            }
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
