//! Folds text so that equal means equal bytes: one case, composed, one space for a run of white space.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use wide::u8x32;

use super::chars::{CharInfo, SYMBOL, UNSPACED, WORD, decomposed, han_and_kana_length, info};
use super::offsets::Offsets;
use super::resemblance::readings;

/// Plain ASCII is folded this many bytes at a time.
const WINDOW: usize = 32;
/// Room for a window, or for the padding of a search, past the end of the text.
const SLACK: usize = 64;
/// The ASCII characters that rendering may change.
pub(super) const MARKUP: [u8; 7] = *b"<&*~`\\[";
/// Marks past this many on one base are left in their order, as in Unicode's stream-safe format.
const MAX_JOINED: u8 = 30;
/// The search for look-alikes passes over marks, so for it no more than this many in a row are kept.
const MAX_MARKS: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// Takes everything.
    Delivered,
    /// Stops before the first character that rendering might change.
    UntilMarkup,
    /// Drops default-ignorable characters.
    Rendered,
}

#[derive(Default)]
pub(super) struct Folded {
    /// UTF-8.
    pub(super) text: Vec<u8>,
    /// The flags of `chars` for each byte of `text`.
    pub(super) kinds: Vec<u8>,
    pub(super) offsets: Offsets,
    /// How many characters in a row have joined the last base.
    joined: u8,
    /// The text is searched for look-alikes.
    pub(super) notes_look_alikes: bool,
    /// The letters that resemble others, as they were written, by their positions in `text`. Folding
    /// would lose that: a Greek `Ν` resembles `N`, and its small form `v`.
    look_alikes: Vec<(usize, char)>,
}

impl Folded {
    /// Appends `source`, which begins at `offset`, and returns how many of its bytes were taken.
    #[inline]
    pub(super) fn push(&mut self, source: &str, offset: usize, mode: Mode) -> usize {
        let taken = self.push_some(source, offset, mode);
        // A last `!` may begin an image. Taking it back costs prose less than stopping at every `!` would.
        if mode == Mode::UntilMarkup && source[..taken].ends_with('!') {
            self.truncate(self.text.len() - 1);
            return taken - 1;
        }
        taken
    }

    fn push_some(&mut self, source: &str, offset: usize, mode: Mode) -> usize {
        let bytes = source.as_bytes();
        let mut at = 0;
        self.text.reserve(bytes.len() + SLACK);
        self.kinds.reserve(bytes.len() + SLACK);
        loop {
            while self.is_plain(&bytes[at..]) {
                // Padding that is not ASCII ends the window where the text does.
                let mut padded = [0x80; WINDOW + 1];
                let rest = &bytes[at..];
                let window = rest.first_chunk().unwrap_or_else(|| {
                    padded[..rest.len()].copy_from_slice(rest);
                    &padded
                });
                let taken = self.push_window(window, offset + at, mode == Mode::UntilMarkup);
                at += taken;
                if taken < WINDOW {
                    break;
                }
            }
            at += self.push_han_and_kana(&bytes[at..], offset + at);
            let Some(c) = source[at..].chars().next() else {
                return at;
            };
            if mode == Mode::UntilMarkup && is_markup(c) && !is_plain_bracket(&bytes[at..]) {
                return at;
            }
            self.push_char(c, offset + at, mode);
            at += c.len_utf8();
        }
    }

    /// Whether `rest` begins with some ASCII that is kept, so that a window is worth it.
    #[inline]
    fn is_plain(&self, rest: &[u8]) -> bool {
        matches!(rest, [a, b, _, ..] if (a | b).is_ascii() && (*a > b' ' || self.text.last() != Some(&b' ')))
    }

    /// Folds the window up to its first byte that needs a closer look. The last byte is only looked at.
    #[inline]
    fn push_window(
        &mut self,
        window: &[u8; WINDOW + 1],
        offset: usize,
        until_markup: bool,
    ) -> usize {
        let [bytes, next] = [&window[..WINDOW], &window[1..]]
            .map(|it| u8x32::from_array(it.try_into().unwrap_or_default()));
        let splat = u8x32::splat;
        let is = |byte| bytes.simd_eq(splat(byte));
        let within =
            |bytes: u8x32, first, last| bytes.max(splat(first)).min(splat(last)).simd_eq(bytes);
        let is_space = |bytes: u8x32| bytes.simd_eq(splat(b' ')) | within(bytes, b'\t', b'\r');

        let letter = within(bytes | splat(0x20), b'a', b'z');
        let space = is_space(bytes);
        let word = letter | within(bytes, b'0', b'9');
        let text = ((bytes & !space) | ((letter | space) & splat(0x20))).to_array();
        let kinds = ((word & splat(WORD)) | (!(word | space) & splat(SYMBOL))).to_array();
        // Bytes beyond ASCII have their top bit set already.
        let mut odd = bytes | (space & is_space(next));
        if until_markup {
            for byte in MARKUP {
                odd |= is(byte);
            }
        }
        let taken = odd.to_bitmask().trailing_zeros() as usize;
        if taken > 0 {
            let length = self.text.len();
            self.offsets.note(length, offset);
            self.text.extend_from_slice(&text);
            self.kinds.extend_from_slice(&kinds);
            self.text.truncate(length + taken);
            self.kinds.truncate(length + taken);
            self.joined = 0;
        }
        taken
    }

    /// Takes a run of them in one piece, and returns its length.
    #[inline]
    fn push_han_and_kana(&mut self, bytes: &[u8], offset: usize) -> usize {
        const KINDS: [[u8; 3]; 16] = [[UNSPACED | SYMBOL, UNSPACED, UNSPACED]; 16];
        if bytes.first().is_none_or(|&first| first < 0xe3) || self.notes_look_alikes {
            return 0;
        }
        let taken = han_and_kana_length(bytes);
        if taken > 0 {
            self.offsets.note(self.text.len(), offset);
            self.text.extend_from_slice(&bytes[..taken]);
            while self.kinds.len() < self.text.len() {
                self.kinds.extend_from_slice(KINDS.as_flattened());
            }
            self.kinds.truncate(self.text.len());
            self.joined = 0;
        }
        taken
    }

    #[inline]
    fn push_char(&mut self, c: char, offset: usize, mode: Mode) {
        if c.is_ascii() {
            self.joined = 0;
            let (byte, kind) = fold_ascii(c as u8);
            if byte != b' ' || self.text.last() != Some(&b' ') {
                self.offsets.note(self.text.len(), offset);
                self.text.push(byte);
                self.kinds.push(kind);
            }
            return;
        }
        let about = info(c);
        if about.ignorable && mode == Mode::Rendered {
            return;
        }
        if self.notes_look_alikes && !self.note_look_alike(c, about) {
            return;
        }
        self.joined = if about.joins() {
            self.joined.saturating_add(1)
        } else {
            0
        };
        match about.folded {
            Some(folded) if !self.disturbed_by(about) => self.append(folded, about.kind, offset),
            _ => self.compose(c, offset),
        }
    }

    /// Notes the next character if it resembles another. False if it is one mark too many.
    #[inline(never)]
    fn note_look_alike(&mut self, c: char, about: CharInfo) -> bool {
        if is_combining_mark(c) {
            return !self.ends_in_many_marks();
        }
        if about.folded.is_some() && !about.joins() && !readings(c).is_empty() {
            self.look_alikes.push((self.text.len(), c));
        }
        true
    }

    fn ends_in_many_marks(&self) -> bool {
        let mut end = self.text.len();
        for _ in 0..MAX_MARKS {
            match self.char_before(end) {
                Some((start, c)) if is_combining_mark(c) => end = start,
                _ => return false,
            }
        }
        true
    }

    /// The letter at `at` as it was written, if it resembles another.
    pub(super) fn written_at(&self, at: usize) -> Option<char> {
        let found = self.look_alikes.binary_search_by_key(&at, |&(at, _)| at);
        Some(self.look_alikes[found.ok()?].1)
    }

    /// Whether the range has only ASCII, none of which stands for anything else.
    pub(super) fn has_one_reading(&self, range: Range<usize>) -> bool {
        let before = |end| self.look_alikes.partition_point(|&(at, _)| at < end);
        before(range.start) == before(range.end) && self.text[range].is_ascii()
    }

    /// Where the marks end that begin at `at`, or else `limit`.
    pub(super) fn skip_marks(&self, mut at: usize, limit: usize) -> usize {
        while at < limit && !self.text[at].is_ascii() {
            let end = self.end_of_char(at);
            match self.char_before(end) {
                Some((_, c)) if is_combining_mark(c) => at = end,
                _ => break,
            }
        }
        at
    }

    /// Where the character that starts at `at` ends.
    pub(super) fn end_of_char(&self, at: usize) -> usize {
        at + (self.text[at].leading_ones() as usize).max(1)
    }

    /// Whether the character must be composed with, or sorted among, those before it.
    #[inline]
    fn disturbed_by(&self, next: CharInfo) -> bool {
        (1..=MAX_JOINED).contains(&self.joined)
            && (next.composes
                || self
                    .char_before(self.text.len())
                    .is_some_and(|(_, last)| info(last).class > next.class))
    }

    #[cold]
    fn compose(&mut self, c: char, mut offset: usize) {
        let from = if self.joined == 0 {
            self.text.len()
        } else {
            self.stable_len()
        };
        let mut parts: Vec<char> = String::from_utf8_lossy(&self.text[from..])
            .chars()
            .collect();
        if !parts.is_empty() {
            offset = self.offsets.source_of(from);
        }
        decomposed(c, |part| parts.push(part));
        self.truncate(from);
        for part in parts.into_iter().nfc() {
            self.append(part, info(part).kind, offset);
        }
    }

    #[inline]
    fn append(&mut self, c: char, kind: u8, offset: usize) {
        if c == ' ' && self.text.last() == Some(&b' ') {
            return;
        }
        let start = self.text.len();
        let length = c.len_utf8();
        self.offsets.note(start, offset);
        // Writing four bytes and cutting back is faster than a copy of unknown length.
        let mut bytes = [0; 4];
        c.encode_utf8(&mut bytes);
        let first = if kind == WORD || c == ' ' {
            kind
        } else {
            kind | SYMBOL
        };
        self.text.extend_from_slice(&bytes);
        self.kinds.extend_from_slice(&[first, kind, kind, kind]);
        self.text.truncate(start + length);
        self.kinds.truncate(start + length);
    }

    /// How much of the buffer no later character can change.
    pub(super) fn stable_len(&self) -> usize {
        let mut end = self.text.len();
        if self.joined > MAX_JOINED {
            return end;
        }
        while let Some((start, c)) = self.char_before(end) {
            let about = info(c);
            if about.class == 0 {
                return if about.inert { end } else { start };
            }
            end = start;
        }
        0
    }

    /// Where the character that ends at `end` starts.
    pub(super) fn start_before(&self, end: usize) -> usize {
        self.text[..end]
            .iter()
            .rposition(|byte| byte & 0xc0 != 0x80)
            .unwrap_or(0)
    }

    fn char_before(&self, end: usize) -> Option<(usize, char)> {
        let start = self.start_before(end);
        if let [byte @ ..0x80] = self.text[start..end] {
            return Some((start, char::from(byte)));
        }
        let text = std::str::from_utf8(&self.text[start..end]).ok()?;
        Some((start, text.chars().next()?))
    }

    fn truncate(&mut self, length: usize) {
        self.text.truncate(length);
        self.kinds.truncate(length);
        self.offsets.truncate(length);
    }

    pub(super) fn drop_front(&mut self, count: usize) {
        self.text.drain(..count);
        self.kinds.drain(..count);
        self.offsets.drop_front(count);
        if self.notes_look_alikes {
            self.look_alikes.retain(|&(at, _)| at >= count);
            for (at, _) in &mut self.look_alikes {
                *at -= count;
            }
        }
    }

    pub(super) fn clear(&mut self) {
        self.copy_from(&Self::default());
    }

    /// Like `clone_from`, and keeps the allocations.
    pub(super) fn copy_from(&mut self, other: &Self) {
        self.text.clone_from(&other.text);
        self.kinds.clone_from(&other.kinds);
        self.offsets.copy_from(&other.offsets);
        self.joined = other.joined;
        self.notes_look_alikes = other.notes_look_alikes;
        self.look_alikes.clone_from(&other.look_alikes);
    }

    /// Whether the same further text would fold alike in both.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        self.text == other.text
            && self.joined == other.joined
            && self.look_alikes == other.look_alikes
    }
}

/// Whether rendering may change the character, or what follows it.
#[inline]
fn is_markup(c: char) -> bool {
    if c.is_ascii() {
        MARKUP.contains(&(c as u8))
    } else {
        info(c).ignorable
    }
}

/// Whether `rest` begins with brackets that are plainly no link, such as `[sic] `.
#[cold]
fn is_plain_bracket(rest: &[u8]) -> bool {
    let Some(inside) = rest.strip_prefix(b"[") else {
        return false;
    };
    let Some(end) = inside
        .iter()
        .position(|byte| *byte == b']' || MARKUP.contains(byte))
    else {
        return false;
    };
    matches!(&inside[end..], [b']', next, ..] if *next != b'(' && !MARKUP.contains(next))
}

/// `push_window` for one byte.
#[inline]
fn fold_ascii(byte: u8) -> (u8, u8) {
    match byte {
        b' ' | b'\t'..=b'\r' => (b' ', 0),
        _ if byte.is_ascii_alphanumeric() => (byte.to_ascii_lowercase(), WORD),
        _ => (byte, SYMBOL),
    }
}
