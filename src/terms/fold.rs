//! Folds text so that equal means equal bytes: one case, composed, one space for a run of white space.

use unicode_normalization::UnicodeNormalization;

use super::chars::{CharInfo, SYMBOL, WORD, decomposed, info};
use super::offsets::Offsets;

/// Plain ASCII is folded this many bytes at a time, in a loop that the compiler vectorises.
const WINDOW: usize = 32;
/// Marks past this many on one base are left in their order, as in Unicode's stream-safe format.
const MAX_JOINED: u8 = 30;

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
}

impl Folded {
    /// Appends `source`, which begins at `offset`, and returns how many of its bytes were taken.
    pub(super) fn push(&mut self, source: &str, offset: usize, mode: Mode) -> usize {
        let bytes = source.as_bytes();
        let mut at = 0;
        loop {
            while let Some(window) = bytes[at..].first_chunk().filter(|window| is_plain(window[0])) {
                let taken = self.push_window(window, offset + at, mode == Mode::UntilMarkup);
                at += taken;
                if taken < WINDOW {
                    break;
                }
            }
            for c in source[at..].chars() {
                if mode == Mode::UntilMarkup && (if c.is_ascii() { is_markup(c as u8) } else { info(c).ignorable }) {
                    return at;
                }
                self.push_char(c, offset + at, mode);
                at += c.len_utf8();
                if bytes.len() - at > WINDOW && is_plain(bytes[at]) {
                    break;
                }
            }
            if at == bytes.len() {
                return at;
            }
        }
    }

    /// Folds the window up to its first byte that needs a closer look. The last byte is only looked at.
    #[inline]
    fn push_window(&mut self, window: &[u8; WINDOW + 1], offset: usize, until_markup: bool) -> usize {
        let (mut text, mut kinds, mut odd) = ([0; WINDOW], [0; WINDOW], [0; WINDOW]);
        for i in 0..WINDOW {
            let byte = window[i];
            (text[i], kinds[i]) = fold_ascii(byte);
            let spaces = is_space(byte) & is_space(window[i + 1]);
            odd[i] = u8::from(!byte.is_ascii() | spaces | (until_markup & is_markup(byte)));
        }
        let mut taken = 0;
        for &flags in odd.as_chunks::<16>().0 {
            let plain = u128::from_le_bytes(flags).trailing_zeros() as usize / 8;
            taken += plain;
            if plain < 16 {
                break;
            }
        }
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

    #[inline]
    pub(super) fn push_char(&mut self, c: char, offset: usize, mode: Mode) {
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
        self.joined = if about.joins() { self.joined.saturating_add(1) } else { 0 };
        match about.folded {
            Some(folded) if !self.disturbed_by(about) => self.append(folded, about.kind, offset),
            _ => self.compose(c, offset),
        }
    }

    /// Whether the character must be composed with, or sorted among, those before it.
    #[inline]
    fn disturbed_by(&self, next: CharInfo) -> bool {
        (1..=MAX_JOINED).contains(&self.joined)
            && (next.composes
                || self.char_before(self.text.len()).is_some_and(|(_, last)| info(last).class > next.class))
    }

    #[cold]
    fn compose(&mut self, c: char, mut offset: usize) {
        let from = if self.joined == 0 { self.text.len() } else { self.stable_len() };
        let mut parts: Vec<char> = String::from_utf8_lossy(&self.text[from..]).chars().collect();
        if !parts.is_empty() {
            offset = self.offsets.source_of(from);
        }
        decomposed(c, |part| parts.push(part));
        self.text.truncate(from);
        self.kinds.truncate(from);
        self.offsets.truncate(from);
        for part in parts.into_iter().nfc() {
            self.append(part, info(part).kind, offset);
        }
    }

    #[inline]
    fn append(&mut self, c: char, kind: u8, offset: usize) {
        if c == ' ' && self.text.last() == Some(&b' ') {
            return;
        }
        let (start, length) = (self.text.len(), c.len_utf8());
        self.offsets.note(start, offset);
        // Writing four bytes and cutting back is faster than a copy of unknown length.
        let mut bytes = [0; 4];
        c.encode_utf8(&mut bytes);
        let first = if kind == WORD || c == ' ' { kind } else { kind | SYMBOL };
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
        self.text[..end].iter().rposition(|byte| byte & 0xc0 != 0x80).unwrap_or(0)
    }

    fn char_before(&self, end: usize) -> Option<(usize, char)> {
        let start = self.start_before(end);
        Some((start, std::str::from_utf8(&self.text[start..end]).ok()?.chars().next()?))
    }

    pub(super) fn drop_front(&mut self, count: usize) {
        self.text.drain(..count);
        self.kinds.drain(..count);
        self.offsets.drop_front(count);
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
    }

    /// Whether the same further text would fold alike in both.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        self.text == other.text && self.joined == other.joined
    }
}

#[inline(always)]
fn fold_ascii(byte: u8) -> (u8, u8) {
    let letter = (byte | 0x20).wrapping_sub(b'a') < 26;
    let word = letter | (byte.wrapping_sub(b'0') < 10);
    let space = is_space(byte);
    let folded = if space { b' ' } else { byte | (u8::from(letter) * 0x20) };
    (folded, (u8::from(word) * WORD) | (u8::from(!word & !space) * SYMBOL))
}

#[inline(always)]
fn is_space(byte: u8) -> bool {
    (byte == b' ') | (byte.wrapping_sub(b'\t') < 5)
}

/// Whether a window may begin with this byte.
#[inline(always)]
fn is_plain(byte: u8) -> bool {
    byte.is_ascii() && !is_space(byte)
}

#[inline(always)]
fn is_markup(byte: u8) -> bool {
    (byte == b'<') | (byte == b'&') | (byte == b'*') | (byte == b'~') | (byte == b'`') | (byte == b'\\')
}
