//! JSON strings as they are written: finding their end, decoding them, and writing our own.

use serde::Serialize;
use wide::{u8x16, u8x32};

/// Backslashes are found for this many bytes at a time.
const WINDOW: usize = 64;
/// Most lines of code are shorter than this.
const COPIED: usize = 80;

/// What the letter after a backslash stands for, or 0 if it is `u` or no escape.
const SHORT_ESCAPES: [u8; 256] = {
    let mut meanings = [0; 256];
    meanings[b'"' as usize] = b'"';
    meanings[b'\\' as usize] = b'\\';
    meanings[b'/' as usize] = b'/';
    meanings[b'b' as usize] = 0x08;
    meanings[b'f' as usize] = 0x0c;
    meanings[b'n' as usize] = b'\n';
    meanings[b'r' as usize] = b'\r';
    meanings[b't' as usize] = b'\t';
    meanings
};

/// Validates a string from just inside its opening quote. Gives the offset after it, and whether it has escapes.
pub(crate) fn scan(bytes: &[u8], mut at: usize) -> Option<(usize, bool)> {
    let mut escaped = false;
    at += plain_run(&bytes[at..]);
    loop {
        match *bytes.get(at)? {
            b'"' => return Some((at + 1, escaped)),
            b'\\' => {
                escaped = true;
                at += match SHORT_ESCAPES[usize::from(*bytes.get(at + 1)?)] {
                    0 => code_unit(&bytes[at..]).map(|_| 6)?,
                    _ => 2,
                };
            }
            ..b' ' => return None,
            _ if escaped => at += run_with_common_escapes(&bytes[at..]).max(1),
            _ => at += 1,
        }
    }
}

/// How many bytes need no attention. It leaves the last few to its caller.
#[inline]
fn plain_run(bytes: &[u8]) -> usize {
    let mut plain = 0;
    for &block in bytes.as_chunks().0 {
        let block = u8x16::from_array(block);
        let special = block.simd_eq(u8x16::splat(b'"'))
            | block.simd_eq(u8x16::splat(b'\\'))
            | block.min(u8x16::splat(0x1f)).simd_eq(block);
        match special.to_bitmask() {
            0 => plain += 16,
            special => return plain + special.trailing_zeros() as usize,
        }
    }
    plain
}

/// Like `plain_run`, and it passes over `\n`, `\t` and `\"`, of which source code has one in every line.
fn run_with_common_escapes(bytes: &[u8]) -> usize {
    let mut passed = 0;
    while let Some(window) = bytes[passed..].first_chunk::<33>() {
        let block = load(&window[..32]);
        let next = load(&window[1..]);
        let backslash = block.simd_eq(u8x32::splat(b'\\'));
        let special = backslash
            | block.simd_eq(u8x32::splat(b'"'))
            | block.min(u8x32::splat(0x1f)).simd_eq(block);
        let is_common = next.simd_eq(u8x32::splat(b'n'))
            | next.simd_eq(u8x32::splat(b't'))
            | next.simd_eq(u8x32::splat(b'"'));
        // An escape that ends in the next block is left to the caller.
        let escapes = (backslash & is_common).to_bitmask() & (u32::MAX >> 1);
        match special.to_bitmask() & !(escapes | escapes << 1) {
            0 => passed += 32,
            special => return passed + special.trailing_zeros() as usize,
        }
    }
    passed
}

#[inline]
fn load(bytes: &[u8]) -> u8x32 {
    u8x32::from_array(bytes.try_into().unwrap_or_default())
}

/// Decodes the inside of a valid string. Half of a surrogate pair becomes U+FFFD.
pub(crate) fn decode(written: &str) -> String {
    let mut text = String::with_capacity(written.len());
    // What precedes this offset is decoded.
    let mut from = 0;
    for (number, block) in written.as_bytes().chunks(WINDOW).enumerate() {
        let mut backslashes = backslashes_in(block);
        while backslashes != 0 {
            let at = number * WINDOW + backslashes.trailing_zeros() as usize;
            backslashes &= backslashes - 1;
            if at < from {
                continue;
            }
            let Some((c, length)) = escape(&written.as_bytes()[at..]) else {
                return text + &written[from..];
            };
            push_start(&mut text, &written[from..], at - from);
            text.push(c);
            from = at + length;
        }
    }
    text + &written[from..]
}

/// One bit for each byte of a block of at most `WINDOW`.
#[inline]
fn backslashes_in(block: &[u8]) -> u64 {
    let mut padded = [0; WINDOW];
    let block = block.first_chunk().unwrap_or_else(|| {
        padded[..block.len()].copy_from_slice(block);
        &padded
    });
    let bits = |half| u64::from(load(half).simd_eq(u8x32::splat(b'\\')).to_bitmask());
    bits(&block[..32]) | bits(&block[32..]) << 32
}

/// Appends the first `length` bytes of `source`.
#[inline]
fn push_start(text: &mut String, source: &str, length: usize) {
    // Copying too much and cutting back is faster than a copy of unknown length.
    match source.get(..COPIED) {
        Some(window) if length <= COPIED => {
            let end = text.len() + length;
            text.push_str(window);
            text.truncate(end);
        }
        _ => text.push_str(&source[..length]),
    }
}

/// Walks a written string and its decoded text in step.
pub(crate) struct Cursor<'a> {
    written: &'a [u8],
    /// The offset in `written`.
    at: usize,
    /// The same place in the decoded text.
    decoded: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(written: &'a [u8]) -> Self {
        Self {
            written,
            at: 0,
            decoded: 0,
        }
    }

    /// Where the decoded `offset` is written. Offsets must not decrease.
    pub(crate) fn seek(&mut self, offset: usize) -> usize {
        while self.decoded < offset && self.at < self.written.len() {
            if let Some((c, length)) = escape(&self.written[self.at..]) {
                self.decoded += c.len_utf8();
                self.at += length;
            } else {
                self.decoded += 1;
                self.at += 1;
            }
        }
        self.at
    }
}

/// The character that an escape at the start of `bytes` stands for, and the escape's length.
#[inline(always)]
fn escape(bytes: &[u8]) -> Option<(char, usize)> {
    let [b'\\', letter, ..] = bytes else {
        return None;
    };
    match SHORT_ESCAPES[usize::from(*letter)] {
        0 => unicode_escape(bytes),
        meaning => Some((char::from(meaning), 2)),
    }
}

fn unicode_escape(bytes: &[u8]) -> Option<(char, usize)> {
    let unit = code_unit(bytes)?;
    if let Some(c) = char::from_u32(u32::from(unit)) {
        return Some((c, 6));
    }
    let pair = [unit, code_unit(&bytes[6..]).unwrap_or(0)];
    match char::decode_utf16(pair).next()? {
        Ok(c) => Some((c, 12)),
        Err(_) => Some((char::REPLACEMENT_CHARACTER, 6)),
    }
}

/// The value of a `\uXXXX` at the start of `bytes`.
pub(crate) fn code_unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.strip_prefix(b"\\u")?.get(..4)?;
    let mut unit = 0;
    for &digit in digits {
        unit = unit << 4 | char::from(digit).to_digit(16)? as u16;
    }
    Some(unit)
}

/// JSON on one line, also for readers that split lines at Unicode's separators.
pub(crate) fn to_json(value: &impl Serialize) -> String {
    escaped_json(value, |c| {
        matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}')
    })
}

/// JSON in which the characters that `must_escape` picks are written as escapes.
pub(crate) fn escaped_json(value: &impl Serialize, must_escape: fn(char) -> bool) -> String {
    let json = serde_json::to_string(value).unwrap_or_default();
    if !json.contains(must_escape) {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if !must_escape(c) {
            escaped.push(c);
            continue;
        }
        for unit in c.encode_utf16(&mut [0; 2]) {
            escaped.push_str(&format!("\\u{unit:04x}"));
        }
    }
    escaped
}
