//! JSON strings as they are written: finding their end, decoding them, and writing our own.

use serde::Serialize;
use wide::u8x16;

/// Validates a string from just inside its opening quote. Gives the offset after it, and whether it has escapes.
pub(super) fn scan(bytes: &[u8], mut at: usize) -> Option<(usize, bool)> {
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
        let (block, splat) = (u8x16::from_array(block), u8x16::splat);
        let special = block.simd_eq(splat(b'"'))
            | block.simd_eq(splat(b'\\'))
            | block.min(splat(0x1f)).simd_eq(block);
        match special.to_bitmask() {
            0 => plain += 16,
            special => return plain + special.trailing_zeros() as usize,
        }
    }
    plain
}

/// Decodes the inside of a valid string. Half of a surrogate pair becomes U+FFFD.
pub(super) fn decode(mut written: &str) -> String {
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
pub(super) struct Cursor<'a> {
    written: &'a [u8],
    at: usize,
    decoded: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(written: &'a [u8]) -> Self {
        Self {
            written,
            at: 0,
            decoded: 0,
        }
    }

    /// Where the decoded `offset` is written. Offsets must not decrease.
    pub(super) fn seek(&mut self, offset: usize) -> usize {
        while self.decoded < offset && self.at < self.written.len() {
            let (decoded, written) = escape(&self.written[self.at..])
                .map_or((1, 1), |(c, length)| (c.len_utf8(), length));
            self.decoded += decoded;
            self.at += written;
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
pub(super) fn code_unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| {
        Some(unit << 4 | char::from(digit).to_digit(16)? as u16)
    })
}

/// JSON on one line, also for readers that split lines at Unicode's separators.
pub(crate) fn to_json(value: &impl Serialize) -> String {
    escaped_json(value, |c| {
        matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}')
    })
}

/// JSON in which the characters that `must_escape` picks are written as escapes.
pub(super) fn escaped_json(value: &impl Serialize, must_escape: fn(char) -> bool) -> String {
    let json = serde_json::to_string(value).unwrap_or_default();
    json.chars()
        .fold(String::with_capacity(json.len()), |mut escaped, c| {
            if must_escape(c) {
                escaped.extend(
                    c.encode_utf16(&mut [0; 2])
                        .iter()
                        .map(|unit| format!("\\u{unit:04x}")),
                );
            } else {
                escaped.push(c);
            }
            escaped
        })
}
