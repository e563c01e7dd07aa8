//! Turns JSON text into a flat list of nodes.

use std::ops::Range;

use super::string;
use crate::wire::unreadable::Unreadable;

const MAX_DEPTH: usize = 128;
/// A document may have this many nodes, and one more for so many of its bytes. Only what is mostly
/// brackets is denser.
const FREE_NODES: usize = 500_000;
const BYTES_PER_NODE: usize = 3;
/// From this many nodes on, room is made for all that may follow.
const MANY_NODES: usize = 1 << 14;
/// A node keeps a flag in the top bit of an index.
const ESCAPED: u32 = 1 << 31;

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
    /// The index that `next` gives, and `ESCAPED`.
    next_and_flag: u32,
}

impl Node {
    /// The first node that is not a descendant.
    pub(super) fn next(self) -> usize {
        (self.next_and_flag & !ESCAPED) as usize
    }

    /// It is a string with escapes.
    pub(super) fn is_escaped(self) -> bool {
        self.next_and_flag & ESCAPED != 0
    }

    /// Its first byte in the document tells that.
    pub(super) fn kind(self, document: &[u8]) -> Type {
        match document[self.start as usize] {
            b'"' => Type::String,
            b'{' => Type::Object,
            b'[' => Type::Array,
            b'n' => Type::Null,
            b't' => Type::True,
            b'f' => Type::False,
            _ => Type::Number,
        }
    }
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
        max_nodes: FREE_NODES + range.len() / BYTES_PER_NODE,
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
    max_nodes: usize,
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
        if index == self.nodes.capacity() && index >= MANY_NODES {
            self.grow()?;
        }
        self.nodes.push(Node {
            start: self.at as u32,
            end: 0,
            next_and_flag: 0,
        });
        let mut flag = 0;
        match first {
            b'{' | b'[' if depth == MAX_DEPTH => return Err(Unreadable::TooDeep),
            b'{' => self.object(depth)?,
            b'[' => self.array(depth)?,
            b'"' => {
                let (end, has_escapes) =
                    string::scan(self.bytes, self.at + 1).ok_or(Unreadable::NotJson)?;
                self.at = end;
                if has_escapes {
                    flag = ESCAPED;
                }
            }
            b't' if self.literal(b"true") => {}
            b'f' if self.literal(b"false") => {}
            b'n' if self.literal(b"null") => {}
            _ if self.number() => {}
            _ => return Err(Unreadable::NotJson),
        }
        self.nodes[index].end = self.at as u32;
        self.nodes[index].next_and_flag = self.nodes.len() as u32 | flag;
        Ok(())
    }

    /// Growing step by step would leave copies behind. Pages that stay empty cost nothing.
    #[cold]
    fn grow(&mut self) -> Result<(), Unreadable> {
        if self.nodes.len() >= self.max_nodes {
            return Err(Unreadable::TooDense);
        }
        let allowed = self.max_nodes - self.nodes.len();
        self.nodes
            .reserve_exact(allowed.min(self.bytes.len() - self.at));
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
            if self.nodes[index].kind(self.bytes) == Type::Number {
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
