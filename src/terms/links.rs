//! Removes the syntax of Markdown's links and images, and leaves their text.

use std::collections::VecDeque;
use std::ops::Range;

use super::fold::{Folded, Mode};
use super::lexed::{Lexed, MAX_MARKUP};
use super::offsets::Offsets;

/// How deep parentheses nest in a destination, as in CommonMark's own parser.
const MAX_DEPTH: usize = 32;
/// Without a bound, text made of unfinished titles would be read a hundred times over.
const MAX_INNER_QUOTES: usize = 16;

/// Positions count the bytes that were pushed.
#[derive(Default)]
pub(super) struct LinkStripper {
    /// What has not gone out yet, from position `base` on.
    text: String,
    offsets: Offsets,
    base: usize,
    /// The brackets before this position have been read.
    scanned: usize,
    /// Each `[` or `![` that may still begin a link.
    openers: VecDeque<Range<usize>>,
    /// The link syntax in `text`.
    syntax: Vec<Range<usize>>,
}

impl LinkStripper {
    /// Whether a link may begin in `text`, or at its end.
    #[inline]
    pub(super) fn is_needed_for(text: &str) -> bool {
        text.ends_with('!') || memchr::memchr(b'[', text.as_bytes()).is_some()
    }

    pub(super) fn push(&mut self, text: &str, offset: usize) {
        self.offsets.note(self.text.len(), offset);
        self.text.push_str(text);
    }

    /// Sends on all that is decided. With `end`, what is still open is text.
    pub(super) fn strip(&mut self, end: bool, out: &mut Folded) {
        self.scan(end);
        let decided = match self.first_waiting_opener() {
            Some(opener) => opener.start,
            None => self.scanned,
        };
        self.emit(decided, out);
    }

    /// Sends on the undecided `[` that holds up the text, if there is one. It may still begin a link.
    pub(super) fn pass_opener(&mut self, out: &mut Folded) -> bool {
        let Some(opener) = self.first_waiting_opener() else {
            return false;
        };
        self.emit(opener.end, out);
        true
    }

    /// The `!`, `[` or `]` that holds up the text, and where it stands in the source.
    pub(super) fn waiting(&self) -> Option<(u8, usize)> {
        let byte = self.text.bytes().next()?;
        Some((byte, self.offsets.source_of(0)))
    }

    pub(super) fn is_idle(&self) -> bool {
        self.text.is_empty() && self.openers.is_empty()
    }

    fn first_waiting_opener(&self) -> Option<Range<usize>> {
        let passed = self.openers.partition_point(|it| it.start < self.base);
        self.openers.get(passed).cloned()
    }

    fn scan(&mut self, end: bool) {
        loop {
            let rest = &self.text.as_bytes()[self.scanned - self.base..];
            let Some(found) = memchr::memchr2(b'[', b']', rest) else {
                let may_begin_image = !end && rest.ends_with(b"!");
                self.advance(rest.len() - usize::from(may_begin_image));
                break;
            };
            if rest[found] == b'[' {
                let is_image = rest[..found].ends_with(b"!");
                let at = self.scanned + found;
                self.openers.push_back(at - usize::from(is_image)..at + 1);
                self.advance(found + 1);
            } else {
                self.advance(found);
                if !self.close(end) {
                    break;
                }
            }
        }
        if end {
            self.openers.clear();
        }
    }

    fn advance(&mut self, count: usize) {
        self.scanned += count;
        let is_too_old = |opener: &mut Range<usize>| self.scanned - opener.end >= MAX_MARKUP;
        while self.openers.pop_front_if(is_too_old).is_some() {}
    }

    /// Reads the `]` at `scanned`, or returns false if its meaning depends on later text.
    fn close(&mut self, end: bool) -> bool {
        let Some(opener) = self.openers.back().cloned() else {
            self.advance(1);
            return true;
        };
        let rest = &self.text.as_bytes()[self.scanned - self.base..];
        let window = &rest[..rest.len().min(MAX_MARKUP)];
        let length = match target(window) {
            Lexed::Markup(length, ()) => {
                if opener.start >= self.base {
                    self.syntax.push(opener);
                }
                self.syntax.push(self.scanned..self.scanned + length);
                length
            }
            Lexed::Open if !end && window.len() < MAX_MARKUP => return false,
            Lexed::Text | Lexed::Open => 1,
        };
        self.openers.pop_back();
        self.advance(length);
        true
    }

    /// Sends on the text before the position `to`, without its link syntax.
    fn emit(&mut self, to: usize, out: &mut Folded) {
        self.syntax.sort_unstable_by_key(|range| range.start);
        let count = self.syntax.partition_point(|range| range.start < to);
        let mut from = self.base;
        for skipped in self.syntax.drain(..count).chain(std::iter::once(to..to)) {
            if from < skipped.start {
                let shown = from - self.base..skipped.start - self.base;
                for (range, source) in self.offsets.stretches(shown) {
                    out.push(&self.text[range], source, Mode::Rendered);
                }
            }
            from = skipped.end;
        }
        self.text.drain(..to - self.base);
        self.offsets.drop_front(to - self.base);
        self.base = to;
    }
}

/// What ends a link, from its `]` on: `](destination "title")` or `][label]`.
fn target(bytes: &[u8]) -> Lexed<()> {
    let mut reader = Reader { bytes, at: 1 };
    let is_target = match reader.next() {
        Some(b'(') => reader.inline_target(),
        Some(b'[') => reader.closes_with(b']', b"["),
        Some(_) => Some(false),
        None => None,
    };
    match is_target {
        Some(true) => Lexed::Markup(reader.at, ()),
        Some(false) => Lexed::Text,
        None => Lexed::Open,
    }
}

/// Each method says whether the bytes are what it reads, or gives `None` if they run out first.
struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Reader<'_> {
    fn peek(&self) -> Option<u8> {
        self.bytes.get(self.at).copied()
    }

    /// A backslash takes the byte after it along.
    fn next(&mut self) -> Option<u8> {
        let byte = self.peek()?;
        self.at += if byte == b'\\' { 2 } else { 1 };
        Some(byte)
    }

    fn take(&mut self, byte: u8) -> Option<bool> {
        let is_next = self.peek()? == byte;
        self.at += usize::from(is_next);
        Some(is_next)
    }

    fn spaces(&mut self) -> Option<bool> {
        let start = self.at;
        while self.peek()?.is_ascii_whitespace() {
            self.at += 1;
        }
        Some(self.at > start)
    }

    fn closes_with(&mut self, closer: u8, barred: &[u8]) -> Option<bool> {
        loop {
            let byte = self.next()?;
            if byte == closer || barred.contains(&byte) {
                return Some(byte == closer);
            }
        }
    }

    fn inline_target(&mut self) -> Option<bool> {
        // A destination in angle brackets has often been removed as a tag, which leaves only the title.
        if self.spaces()? && matches!(self.peek()?, b'"' | b'\'') {
            return self.title();
        }
        if !self.destination()? {
            return Some(false);
        }
        let is_spaced = self.spaces()?;
        Some(self.take(b')')? || (is_spaced && self.title()?))
    }

    fn destination(&mut self) -> Option<bool> {
        if self.take(b'<')? {
            return self.closes_with(b'>', b"<\n");
        }
        let mut depth = 0;
        loop {
            match self.peek()? {
                b'(' if depth == MAX_DEPTH => return Some(false),
                b'(' => depth += 1,
                b')' if depth > 0 => depth -= 1,
                byte if byte == b')' || byte.is_ascii_whitespace() => return Some(depth == 0),
                _ => {}
            }
            self.next();
        }
    }

    /// A title, and the `)` after it.
    fn title(&mut self) -> Option<bool> {
        match self.next()? {
            b'(' => Some(self.closes_with(b')', b"(")? && self.ends_target()?),
            quote @ (b'"' | b'\'') => self.quoted_title(quote),
            _ => Some(false),
        }
    }

    /// An escaped quote has lost its backslash to the JSON decoding, so a later one in its line may end the title.
    fn quoted_title(&mut self, quote: u8) -> Option<bool> {
        let mut barred: &[u8] = b"";
        for _ in 0..=MAX_INNER_QUOTES {
            if !self.closes_with(quote, barred)? {
                break;
            }
            let after_quote = self.at;
            if self.ends_target()? {
                return Some(true);
            }
            self.at = after_quote;
            barred = b"\n";
        }
        Some(false)
    }

    fn ends_target(&mut self) -> Option<bool> {
        self.spaces()?;
        self.take(b')')
    }
}
