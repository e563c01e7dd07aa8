//! A parsed document, and the values in it.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashSet;
use std::ops::Range;

use super::parser::{self, Node, Type};
use super::string;
use crate::wire::unreadable::Unreadable;

/// The most members of an object whose keys have a meaning.
const MAX_FIELDS: usize = 1 << 16;

pub(crate) struct Document<'a> {
    text: &'a str,
    nodes: Vec<Node>,
    /// What reading it has run into, such as a repeated key that decides how to read it.
    fault: Cell<Option<Unreadable>>,
}

impl<'a> Document<'a> {
    /// Parses the one value in `range`. Positions count from the start of `text`.
    pub(crate) fn parse(text: &'a str, range: Range<usize>) -> Result<Self, Unreadable> {
        Ok(Self {
            text,
            nodes: parser::parse(text, range)?,
            fault: Cell::new(None),
        })
    }

    pub(crate) fn root(&self) -> Value<'_> {
        Value {
            document: self,
            index: 0,
        }
    }

    pub(crate) fn fault(&self) -> Option<Unreadable> {
        self.fault.get()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    document: &'a Document<'a>,
    /// Of its node.
    index: usize,
}

impl<'a> Value<'a> {
    pub(crate) fn kind(self) -> Type {
        self.node().kind(self.document.text.as_bytes())
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.node().start as usize..self.node().end as usize
    }

    /// The value as it is written.
    pub(crate) fn written(self) -> &'a str {
        &self.document.text[self.range()]
    }

    pub(crate) fn as_str(self) -> Option<Cow<'a, str>> {
        let inside = self.written().strip_prefix('"')?.strip_suffix('"')?;
        Some(if self.node().is_escaped() {
            Cow::Owned(string::decode(inside))
        } else {
            Cow::Borrowed(inside)
        })
    }

    /// Null, or a string, array or object with nothing in it.
    pub(crate) fn is_empty(self) -> bool {
        match self.kind() {
            Type::Array | Type::Object => self.node().next() == self.index + 1,
            kind => kind == Type::Null || self.written() == "\"\"",
        }
    }

    /// An array's elements. Some servers take a lone value for an array, so that counts as one element.
    pub(crate) fn each(self) -> impl Iterator<Item = Self> {
        let first = match self.kind() {
            Type::Array | Type::Null => self.index + 1,
            _ => self.index,
        };
        self.siblings_from(first)
    }

    /// An object's members, with keys in lower case, since some servers ignore their case.
    pub(crate) fn entries(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        self.members().map(|(key, value)| (lower_case(key), value))
    }

    /// An object's members, with each key as a value of its own.
    pub(crate) fn pairs(self) -> impl Iterator<Item = (Self, Self)> {
        let first = match self.kind() {
            Type::Object => self.index + 1,
            _ => self.node().next(),
        };
        let mut children = self.siblings_from(first);
        std::iter::from_fn(move || Some((children.next()?, children.next()?)))
    }

    /// Like `entries`, for an object whose keys have a meaning, and so must not repeat.
    pub(crate) fn fields(self) -> Vec<(Cow<'a, str>, Self)> {
        let mut fields = Vec::with_capacity(12);
        for field in self.entries() {
            if fields.len() == MAX_FIELDS {
                self.document.fault.set(Some(Unreadable::TooDense));
                return Vec::new();
            }
            fields.push(field);
        }
        self.doubt_if(has_repeated_key(&fields));
        fields
    }

    /// A member that is not null.
    pub(crate) fn get(self, wanted: &str) -> Option<Self> {
        let mut found = None;
        for (key, value) in self.members() {
            if key.eq_ignore_ascii_case(wanted)
                || (!key.is_ascii() && lower_case(key.clone()) == wanted)
            {
                self.doubt_if(found.is_some() || key != wanted);
                found = Some(value);
            }
        }
        found.filter(|value: &Self| value.kind() != Type::Null)
    }

    /// A string member, or the empty string.
    pub(crate) fn tag(self, key: &str) -> Cow<'a, str> {
        self.get(key).and_then(Self::as_str).unwrap_or_default()
    }

    pub(crate) fn flag(self, key: &str) -> bool {
        self.get(key)
            .is_some_and(|value| value.kind() == Type::True)
    }

    /// A member that numbers a choice, a block or a tool call.
    pub(crate) fn number(self, key: &str) -> Option<u64> {
        let number = self.get(key)?.written().parse().ok();
        self.doubt_if(number.is_none());
        number
    }

    /// Whether this value or a descendant is of the kind.
    pub(crate) fn contains(self, kind: Type) -> bool {
        self.document.nodes[self.index..self.node().next()]
            .iter()
            .any(|node| node.kind(self.document.text.as_bytes()) == kind)
    }

    /// Whether its document is already known to be unreadable.
    pub(crate) fn has_fault(self) -> bool {
        self.document.fault().is_some()
    }

    fn doubt_if(self, ambiguous: bool) {
        if ambiguous {
            self.document.fault.set(Some(Unreadable::Ambiguous));
        }
    }

    fn node(self) -> Node {
        self.document.nodes[self.index]
    }

    /// An object's members, with keys as they are written.
    pub(super) fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        self.pairs()
            .map(|(key, value)| (key.as_str().unwrap_or_default(), value))
    }

    /// The values from the node `index` to the end of this value, without their descendants.
    fn siblings_from(self, mut index: usize) -> impl Iterator<Item = Self> {
        let end = self.node().next();
        std::iter::from_fn(move || {
            if index >= end {
                return None;
            }
            let sibling = Self { index, ..self };
            index = sibling.node().next();
            Some(sibling)
        })
    }
}

fn has_repeated_key(fields: &[(Cow<'_, str>, Value<'_>)]) -> bool {
    // Comparing a few keys with each other is quicker than hashing them.
    if fields.len() > 32 {
        let mut seen = HashSet::with_capacity(fields.len());
        return fields.iter().any(|(key, _)| !seen.insert(key));
    }
    for (at, (key, _)) in fields.iter().enumerate() {
        if fields[..at].iter().any(|(earlier, _)| earlier == key) {
            return true;
        }
    }
    false
}

/// As Go's parser compares keys: it also takes the long s for `s`, and the Kelvin sign for `k`.
pub(crate) fn lower_case(key: Cow<'_, str>) -> Cow<'_, str> {
    if key
        .bytes()
        .all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase())
    {
        key
    } else {
        Cow::Owned(key.to_lowercase().replace('ſ', "s"))
    }
}
