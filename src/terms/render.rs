//! Turns text into what a reader would see: JSON escapes decoded first, then HTML and emphasis removed.

use std::borrow::Cow;

use memchr::memmem;

use super::lexed::{Lexed, MAX_MARKUP};
use super::offsets::Offsets;

/// Tags that part words, in sorted order.
#[rustfmt::skip]
const BLOCK_TAGS: &[&str] = &[
    "address", "article", "aside", "blockquote", "body", "br", "caption", "center", "dd", "details", "dialog", "div",
    "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "head",
    "header", "hgroup", "hr", "html", "legend", "li", "main", "menu", "nav", "ol", "option", "p", "pre", "section",
    "summary", "table", "tbody", "td", "tfoot", "th", "thead", "title", "tr", "ul",
];

#[derive(Default)]
pub(super) struct Renderer {
    /// The beginning of a JSON escape, and where it stands in the source.
    escape: String,
    escape_offset: usize,
    /// Unescaped text that begins with an open tag or entity.
    text: String,
    offsets: Offsets,
}

impl Renderer {
    /// Renders `source`, which begins at `offset`. With `end`, what is still open is text.
    ///
    /// `out` gets each stretch of the result, and where it stands in the source.
    pub(super) fn push(
        &mut self,
        source: &str,
        offset: usize,
        end: bool,
        out: &mut impl FnMut(&str, usize),
    ) {
        if self.escape.is_empty() {
            self.unescape(source, offset, end);
        } else {
            let joined = std::mem::take(&mut self.escape) + source;
            self.unescape(&joined, self.escape_offset, end);
        }
        self.strip_markup(end, out);
    }

    /// Where the source begins that is not rendered yet.
    pub(super) fn open_from(&self) -> Option<usize> {
        if !self.text.is_empty() {
            Some(self.offsets.source_of(0))
        } else if !self.escape.is_empty() {
            Some(self.escape_offset)
        } else {
            None
        }
    }

    fn unescape(&mut self, mut source: &str, mut offset: usize, end: bool) {
        while !source.is_empty() {
            self.offsets.note(self.text.len(), offset);
            let plain = memchr::memchr(b'\\', source.as_bytes()).unwrap_or(source.len());
            let lexed = if plain > 0 {
                Lexed::Text
            } else {
                escape(source.as_bytes())
            };
            let taken = match lexed {
                Lexed::Markup(length, c) => {
                    self.text.push(c);
                    length
                }
                Lexed::Open if !end => {
                    self.escape.push_str(source);
                    self.escape_offset = offset;
                    return;
                }
                Lexed::Text | Lexed::Open => {
                    self.text.push_str(&source[..plain.max(1)]);
                    plain.max(1)
                }
            };
            source = &source[taken..];
            offset += taken;
        }
    }

    fn strip_markup(&mut self, end: bool, out: &mut impl FnMut(&str, usize)) {
        let bytes = self.text.as_bytes();
        let mut plain_from = 0;
        let mut at = 0;
        while let Some(found) = bytes[at..]
            .iter()
            .position(|byte| matches!(byte, b'<' | b'&' | b'*' | b'~' | b'`'))
        {
            at += found;
            let window = &bytes[at..bytes.len().min(at + MAX_MARKUP)];
            let lexed = match window[0] {
                b'<' => tag(window),
                b'&' => entity(window, end),
                _ => Lexed::Markup(1, "".into()),
            };
            match lexed {
                Lexed::Markup(length, shown) => {
                    self.emit(plain_from, at, out);
                    for c in shown.chars() {
                        out(c.encode_utf8(&mut [0; 4]), self.offsets.source_of(at));
                    }
                    at += length;
                    plain_from = at;
                }
                Lexed::Open if !end && window.len() < MAX_MARKUP => {
                    return self.take(plain_from, at, out);
                }
                Lexed::Text | Lexed::Open => at += 1,
            }
        }
        self.take(plain_from, self.text.len(), out);
    }

    /// Emits the last plain stretch and forgets all that is rendered.
    fn take(&mut self, from: usize, to: usize, out: &mut impl FnMut(&str, usize)) {
        self.emit(from, to, out);
        self.text.drain(..to);
        self.offsets.drop_front(to);
    }

    fn emit(&self, from: usize, to: usize, out: &mut impl FnMut(&str, usize)) {
        if from < to {
            for (range, source) in self.offsets.stretches(from..to) {
                out(&self.text[range], source);
            }
        }
    }
}

/// The length of the escape, entity or character with which `source` begins.
pub(super) fn written_length(source: &str) -> usize {
    let window = &source.as_bytes()[..source.len().min(MAX_MARKUP)];
    if source.starts_with('\\')
        && let Lexed::Markup(length, _) = escape(window)
    {
        return length;
    }
    if source.starts_with('&')
        && let Lexed::Markup(length, _) = entity(window, true)
    {
        return length;
    }
    source.ceil_char_boundary(1)
}

fn escape(bytes: &[u8]) -> Lexed<char> {
    match bytes.get(1) {
        None => Lexed::Open,
        Some(b'n' | b'r' | b't' | b'f') => Lexed::Markup(2, ' '),
        Some(b'b') => Lexed::Markup(2, '\u{8}'),
        Some(&byte @ (b'"' | b'\\' | b'/')) => Lexed::Markup(2, char::from(byte)),
        Some(_) => match code_unit(bytes) {
            Lexed::Markup(_, high @ 0xd800..0xdc00) => match code_unit(&bytes[6..]) {
                Lexed::Markup(_, low @ 0xdc00..0xe000) => Lexed::Markup(12, utf16(&[high, low])),
                Lexed::Open => Lexed::Open,
                _ => Lexed::Text,
            },
            Lexed::Markup(_, 0xdc00..0xe000) | Lexed::Text => Lexed::Text,
            Lexed::Markup(length, unit) => Lexed::Markup(length, utf16(&[unit])),
            Lexed::Open => Lexed::Open,
        },
    }
}

fn code_unit(bytes: &[u8]) -> Lexed<u16> {
    let mut unit = 0;
    for at in 0..6 {
        let Some(&byte) = bytes.get(at) else {
            return Lexed::Open;
        };
        match (at, char::from(byte).to_digit(16)) {
            (0 | 1, _) if byte == b"\\u"[at] => {}
            (2.., Some(digit)) => unit = unit << 4 | digit as u16,
            _ => return Lexed::Text,
        }
    }
    Lexed::Markup(6, unit)
}

fn utf16(units: &[u16]) -> char {
    char::decode_utf16(units.iter().copied())
        .flatten()
        .next()
        .unwrap_or(char::REPLACEMENT_CHARACTER)
}

fn tag(bytes: &[u8]) -> Lexed<Cow<'static, str>> {
    if bytes.starts_with(b"<!--") {
        return memmem::find(&bytes[2..], b"-->")
            .map_or(Lexed::Open, |at| Lexed::Markup(at + 5, "".into()));
    }
    if b"<!--".starts_with(bytes) {
        return Lexed::Open;
    }
    let name_at = 1 + usize::from(matches!(bytes[1], b'/' | b'!' | b'?'));
    if bytes
        .get(name_at)
        .is_some_and(|byte| !byte.is_ascii_alphabetic())
    {
        return Lexed::Text;
    }
    let mut quote = None;
    let mut after_equals = false;
    for (at, &byte) in bytes.iter().enumerate().skip(name_at) {
        match (quote, byte) {
            (Some(open), _) if open == byte => quote = None,
            (None, b'"' | b'\'') if after_equals => quote = Some(byte),
            (None, b'<') => return Lexed::Text,
            (None, b'>') => {
                let shown = if is_block(&bytes[name_at..]) { " " } else { "" };
                return Lexed::Markup(at + 1, shown.into());
            }
            _ => {}
        }
        after_equals = byte == b'=' || (after_equals && byte.is_ascii_whitespace());
    }
    Lexed::Open
}

fn is_block(tag: &[u8]) -> bool {
    let name = tag
        .iter()
        .take_while(|byte| !matches!(byte, b'>' | b'/') && !byte.is_ascii_whitespace());
    BLOCK_TAGS
        .binary_search_by(|known| known.bytes().cmp(name.clone().map(u8::to_ascii_lowercase)))
        .is_ok()
}

fn entity(bytes: &[u8], end: bool) -> Lexed<Cow<'static, str>> {
    let name_at = 1 + usize::from(bytes.get(1) == Some(&b'#'));
    let length = match bytes[name_at..]
        .iter()
        .position(|byte| !byte.is_ascii_alphanumeric())
    {
        Some(0) => return Lexed::Text,
        Some(name) => name_at + name + usize::from(bytes[name_at + name] == b';'),
        None if end && bytes.len() < MAX_MARKUP => bytes.len(),
        None => return Lexed::Open,
    };
    let written = String::from_utf8_lossy(&bytes[..length]);
    let shown = htmlize::unescape(&*written);
    if shown == written {
        return Lexed::Text;
    }
    Lexed::Markup(length, shown.into_owned().into())
}
