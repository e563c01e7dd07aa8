//! Finds the links in a text that comes piece by piece.
//!
//! Every possible link is followed by itself, so that none can hide another.

use std::ops::Range;

use super::address::{Address, End};
use super::candidate::{Candidate, Link, Step};
use super::escapes::{Decoder, Symbol};
use super::markup::Markup;

/// The most possible links that may lie inside one another. With one more, the outermost is refused.
const MAX_OPEN: usize = 16;

/// How a bare address begins. A browser reads a backslash as a slash, and needs only one.
const BEGINNINGS: [&str; 5] = ["http:/", "https:/", "http:\\", "https:\\", "www."];
/// After one of these, a bare address ends where another begins. After `=` or `/` it does not.
const SEPARATORS: &str = ",;*~'([{";

#[derive(Default)]
pub(super) struct Scanner {
    decoder: Decoder,
    finder: Finder,
}

impl Scanner {
    /// Takes text that stands at `offset`.
    pub(super) fn push(&mut self, text: &str, offset: usize) {
        let mut at = 0;
        loop {
            if self.decoder.open_from().is_none() && self.finder.is_idle() {
                // The character before the next that matters is read too, as its neighbour.
                let plain = plain_len(&text.as_bytes()[at..]);
                at = text.floor_char_boundary(at + plain.saturating_sub(1));
            }
            let Some(c) = text[at..].chars().next() else {
                return;
            };
            self.push_char(c, offset + at..offset + at + c.len_utf8());
            at += c.len_utf8();
        }
    }

    /// Takes a character that `range` of the text stands for.
    pub(super) fn push_char(&mut self, c: char, range: Range<usize>) {
        self.decoder
            .push(c, range, &mut |symbol| self.finder.push(symbol));
    }

    pub(super) fn finish(&mut self) {
        self.decoder.finish(&mut |symbol| self.finder.push(symbol));
        for candidate in self.finder.open.drain(..) {
            self.finder.found.extend(candidate.link_at_the_end());
        }
    }

    /// The links that have ended since this was last asked. They may overlap.
    pub(super) fn take_links(&mut self) -> Vec<Link> {
        std::mem::take(&mut self.finder.found)
    }

    /// Where the first possible link begins that has not ended.
    pub(super) fn open_from(&self) -> Option<usize> {
        let finder = &self.finder;
        let candidates = finder.open.iter().filter_map(|it| it.address.start());
        candidates
            .chain(finder.beginning.address.start())
            .chain(self.decoder.open_from())
            .min()
    }
}

/// The length of the text in which nothing can begin.
fn plain_len(text: &[u8]) -> usize {
    const BLOCK: usize = 32;
    let mut start = 0;
    while let Some(block) = text[start..].first_chunk::<{ BLOCK + 1 }>() {
        let mut matters = false;
        for at in 0..BLOCK {
            matters |= may_begin(block[at], block[at + 1]);
        }
        if matters {
            break;
        }
        start += BLOCK;
    }
    for at in start..text.len() {
        // A byte that is still to come may be anything, like one that is escaped.
        let next = text.get(at + 1).copied().unwrap_or(b'\\');
        if may_begin(text[at], next) {
            return at;
        }
    }
    text.len()
}

/// It has no branches, so that the compiler can test a block of bytes at once.
fn may_begin(byte: u8, next: u8) -> bool {
    let is_markup = (byte == b'[') | (byte == b']') | (byte == b'<');
    let is_break = (byte == b'\n') | (byte == b'\r');
    let is_escape = |byte| (byte == b'&') | (byte == b'\\');
    let is_pair =
        |first, second| ((byte | 0x20) == first) & (((next | 0x20) == second) | is_escape(next));
    is_markup | is_break | is_escape(byte) | is_pair(b'h', b't') | is_pair(b'w', b'w')
}

/// What may become one of `BEGINNINGS`.
#[derive(Default)]
struct Beginning {
    /// Decoded, and in lower case.
    letters: String,
    address: Address,
    /// Where the bare address ends that this would follow.
    end_of_earlier: Option<End>,
}

#[derive(Default)]
struct Finder {
    markup: Markup,
    beginning: Beginning,
    previous: char,
    open: Vec<Candidate>,
    found: Vec<Link>,
}

impl Finder {
    fn is_idle(&self) -> bool {
        self.open.is_empty() && self.beginning.letters.is_empty() && self.markup.is_idle()
    }

    fn push(&mut self, symbol: &Symbol<'_>) {
        let has_begun = self.read_beginning(symbol);
        self.advance(symbol);
        if has_begun {
            self.begin_bare();
        }
        if let Some(announced) = self.markup.push(symbol) {
            self.add(Candidate::announced(announced));
        }
        self.previous = symbol.char;
    }

    fn advance(&mut self, symbol: &Symbol<'_>) {
        let mut paused = Vec::new();
        self.open.retain_mut(|candidate| {
            match candidate.step(symbol) {
                Step::Skip => return true,
                Step::Take => {
                    candidate.address.push(symbol);
                    return true;
                }
                Step::Pause => {
                    self.found.extend(candidate.link());
                    paused.extend(candidate.successor());
                    if let Some(mut extended) = candidate.extended(candidate.address.end) {
                        extended.address.push(symbol);
                        paused.push(extended);
                    }
                }
                Step::End => self.found.extend(candidate.link()),
                Step::Drop => {}
            }
            false
        });
        for candidate in paused {
            self.add(candidate);
        }
    }

    fn add(&mut self, candidate: Candidate) {
        if self.open.len() == MAX_OPEN {
            // Extended readings that are open together end in the same host, so one can go.
            let extending = self.open.iter().filter(|it| it.is_extending()).count();
            match self.open.iter().position(Candidate::is_extending) {
                Some(at) if extending > 1 => drop(self.open.remove(at)),
                _ => self.found.extend(self.open.remove(0).unreadable()),
            }
        }
        self.open.push(candidate);
    }

    /// Says whether the symbol completes the beginning of a bare address.
    fn read_beginning(&mut self, symbol: &Symbol<'_>) -> bool {
        let c = symbol.char.to_ascii_lowercase();
        let beginning = &mut self.beginning;
        if !beginning.letters.is_empty() {
            beginning.letters.push(c);
            let letters = beginning.letters.as_str();
            if BEGINNINGS.iter().any(|it| it.starts_with(letters)) {
                beginning.address.push(symbol);
                return BEGINNINGS.contains(&letters);
            }
            beginning.letters.clear();
            beginning.address.reset("");
        }
        let implied = match c {
            'h' => "",
            'w' if !self.previous.is_ascii_alphanumeric() && self.previous != '@' => "http://",
            _ => return false,
        };
        let earlier = self.open.iter().find(|it| it.is_bare());
        if earlier.is_none() || SEPARATORS.contains(self.previous) {
            beginning.end_of_earlier = earlier.map(|it| it.address.end_before_punctuation);
            beginning.letters.push(c);
            beginning.address.reset(implied);
            beginning.address.push(symbol);
        }
        false
    }

    fn begin_bare(&mut self) {
        let beginning = std::mem::take(&mut self.beginning);
        if let Some(end) = beginning.end_of_earlier
            && let Some(at) = self.open.iter().position(Candidate::is_bare)
        {
            let mut earlier = self.open.remove(at);
            if let Some(extended) = earlier.extended(end) {
                self.add(extended);
            }
            earlier.address.end_before_punctuation = end;
            self.found.extend(earlier.link());
        }
        self.add(Candidate::bare(beginning.address));
    }
}
