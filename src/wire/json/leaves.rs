//! Walks the strings and numbers of valid JSON, in no memory of its own however many there are.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use super::string;

/// Whether the text is one or more JSON values.
pub(crate) fn is_json(text: &str) -> bool {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    !text.trim().is_empty() && values.all(|value| value.is_ok())
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LeafKind {
    Key,
    String,
    Number,
}

pub(crate) struct Leaf<'a> {
    pub(crate) kind: LeafKind,
    /// The key as it is written, if this is the value of a member.
    pub(crate) name: &'a str,
    /// The number, or the inside of the string, and where that starts.
    pub(crate) written: &'a str,
    pub(crate) start: usize,
}

impl Leaf<'_> {
    pub(crate) fn decode(written: &str) -> Cow<'_, str> {
        if written.contains('\\') {
            string::decode(written).into()
        } else {
            written.into()
        }
    }
}

pub(crate) struct Leaves<'a> {
    json: &'a str,
    at: usize,
    name: &'a str,
}

impl<'a> Leaves<'a> {
    pub(crate) fn of(json: &'a str) -> Self {
        Self {
            json,
            at: 0,
            name: "",
        }
    }

    fn string(&mut self) -> Option<Leaf<'a>> {
        let start = self.at;
        (self.at, _) = string::scan(self.json.as_bytes(), start)?;
        let written = &self.json[start..self.at - 1];
        if self.json[self.at..].trim_ascii_start().starts_with(':') {
            self.name = written;
            return Some(Leaf {
                kind: LeafKind::Key,
                name: "",
                written,
                start,
            });
        }
        let name = std::mem::take(&mut self.name);
        Some(Leaf {
            kind: LeafKind::String,
            name,
            written,
            start,
        })
    }

    fn number(&mut self) -> Leaf<'a> {
        let start = self.at - 1;
        let rest = self.json[self.at..].bytes();
        self.at += rest
            .take_while(|byte| byte.is_ascii_digit() || b"+-.eE".contains(byte))
            .count();
        let name = std::mem::take(&mut self.name);
        Leaf {
            kind: LeafKind::Number,
            name,
            written: &self.json[start..self.at],
            start,
        }
    }
}

impl<'a> Iterator for Leaves<'a> {
    type Item = Leaf<'a>;

    fn next(&mut self) -> Option<Leaf<'a>> {
        loop {
            let byte = *self.json.as_bytes().get(self.at)?;
            self.at += 1;
            match byte {
                b'"' => return self.string(),
                b'-' | b'0'..=b'9' => return Some(self.number()),
                b'[' | b'{' | b',' => self.name = "",
                _ => {}
            }
        }
    }
}
