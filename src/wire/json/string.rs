//! JSON strings as they are written: finding their end, decoding them, and writing our own.

use serde::Serialize;
use wide::u8x16;

/// Validates a string from just inside its opening quote. Gives the offset after it, and whether it has escapes.
pub(crate) fn scan(bytes: &[u8], mut at: usize) -> Option<(usize, bool)> {
    let mut escaped = false;
    loop {
        at += plain_run(&bytes[at..]);
        match *bytes.get(at)? {
            b'"' => return Some((at + 1, escaped)),
            b'\\' => {
                escaped = true;
                at += match bytes.get(at + 1)? {
                    b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => 2,
                    _ => code_unit(&bytes[at..]).map(|_| 6)?,
                };
            }
            ..b' ' => return None,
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

/// Decodes the inside of a valid string. Half of a surrogate pair becomes U+FFFD.
pub(crate) fn decode(mut written: &str) -> String {
    let mut text = String::with_capacity(written.len());
    while let Some(at) = memchr::memchr(b'\\', written.as_bytes()) {
        let Some((c, length)) = escape(&written.as_bytes()[at..]) else {
            break;
        };
        text.push_str(&written[..at]);
        text.push(c);
        written = &written[at + length..];
    }
    text + written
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
fn escape(bytes: &[u8]) -> Option<(char, usize)> {
    let c = match bytes {
        [b'\\', b'n', ..] => '\n',
        [b'\\', b'r', ..] => '\r',
        [b'\\', b't', ..] => '\t',
        [b'\\', b'b', ..] => '\u{8}',
        [b'\\', b'f', ..] => '\u{c}',
        [b'\\', byte @ (b'"' | b'\\' | b'/'), ..] => char::from(*byte),
        _ => {
            let units = [Some(code_unit(bytes)?), code_unit(&bytes[6..])];
            let c = char::decode_utf16(units.into_iter().flatten())
                .next()?
                .unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((c, 6 * c.len_utf16()));
        }
    };
    Some((c, 2))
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
