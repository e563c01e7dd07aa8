//! Finds a stretch of text whose markup only wraps words, as in `**this**` or `<b>this</b>`.
//!
//! Rendering such a stretch leaves every word as it is. So the rendered view can find more than the delivered one only
//! where a term is under way at a piece of markup, as the first word of a phrase may be. That is rare, and everywhere
//! else one view is enough.

use wide::u8x16;

use super::chars::{WORD, han_and_kana_length, info};
use super::fold::MARKUP;

/// Should a term turn out to be under way, this much is searched again.
const MAX_STRETCH: usize = 2048;
/// A stretch ends where markup is further apart than this.
const MAX_GAP: usize = 128;
const MAX_TAG_NAME: usize = 16;

/// Whether simple markup can begin or end with the byte.
pub(super) fn is_edge(byte: u8) -> bool {
    is_emphasis(byte) || matches!(byte, b'<' | b'>')
}

pub(super) fn is_emphasis(byte: u8) -> bool {
    matches!(byte, b'*' | b'~' | b'`')
}

/// How many bytes at the start of `text` have no other markup. `after_word` is about what precedes `text`.
pub(super) fn length(text: &str, after_word: bool) -> usize {
    let bytes = text.as_bytes();
    let mut at = 0;
    let mut last_markup = 0;
    while at < MAX_STRETCH && at - last_markup < MAX_GAP {
        let Some(block) = bytes[at..].first_chunk() else {
            break;
        };
        let plain = plain_length(block);
        at += plain;
        if plain == block.len() {
            continue;
        }
        if !bytes[at].is_ascii() {
            match text[at..].chars().next() {
                Some(c) if !info(c).ignorable => at += c.len_utf8(),
                _ => break,
            }
            at += han_and_kana_length(&bytes[at..bytes.len().min(at + MAX_GAP)]);
            continue;
        }
        let end = at + markup_length(&bytes[at..]);
        if end == at && matches!(bytes[at..], [b'<' | b'&', b' ', ..]) {
            at += 1;
            continue;
        }
        let Some(next) = text[end..].chars().next() else {
            break;
        };
        let follows_word = text[..at]
            .chars()
            .next_back()
            .map_or(after_word, is_in_word);
        let joins_words = follows_word && is_in_word(next);
        if end == at || joins_words || (!next.is_ascii() && info(next).joins()) {
            break;
        }
        at = end;
        last_markup = end;
    }
    at
}

/// How many bytes are ASCII and no markup.
#[inline]
fn plain_length(block: &[u8; 16]) -> usize {
    let block = u8x16::from_array(*block);
    // Bytes beyond ASCII have their top bit set already.
    let mut odd = block;
    for byte in MARKUP {
        odd |= block.simd_eq(u8x16::splat(byte));
    }
    (odd.to_bitmask() | 1 << 16).trailing_zeros() as usize
}

/// The length of the emphasis and the tags without attributes with which `bytes` begins.
#[inline]
fn markup_length(bytes: &[u8]) -> usize {
    let mut at = 0;
    while at < MAX_GAP {
        match bytes.get(at) {
            Some(&byte) if is_emphasis(byte) => at += 1,
            Some(b'<') if let Some(length) = tag_length(&bytes[at..]) => at += length,
            _ => return at,
        }
    }
    // What follows so long a row is not known.
    0
}

fn tag_length(bytes: &[u8]) -> Option<usize> {
    let name_at = 1 + usize::from(bytes.get(1) == Some(&b'/'));
    if !bytes.get(name_at)?.is_ascii_alphabetic() {
        return None;
    }
    let mut name = bytes[name_at..].iter().take(MAX_TAG_NAME);
    let end = name_at + name.position(|byte| !byte.is_ascii_alphanumeric() && *byte != b'/')?;
    (bytes[end] == b'>').then_some(end + 1)
}

/// Whether the character may begin or end with part of a word once it is folded.
#[inline]
fn is_in_word(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_alphanumeric();
    }
    let about = info(c);
    about.kind == WORD || about.folded.is_none() || about.joins()
}
