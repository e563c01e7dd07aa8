//! What replaces a secret, and the JSON escapes that a mask must not cut.

use std::ops::Range;

pub(crate) const MASK: &str = "***";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mask {
    pub(crate) range: Range<usize>,
    pub(crate) with: &'static str,
}

/// Sorts masks, and makes one of those that overlap.
pub(super) fn join_overlaps(masks: &mut Vec<Mask>) {
    masks.sort_unstable_by_key(|mask| (mask.range.start, mask.range.end));
    masks.dedup_by(|later, earlier| {
        let overlaps = later.range.start < earlier.range.end;
        if overlaps {
            earlier.range.end = earlier.range.end.max(later.range.end);
        }
        overlaps
    });
}

/// Whether the last letter or digit belongs to a JSON escape such as `\n`, and so to no word.
#[inline]
pub(super) fn ends_with_escape(text: &[u8]) -> bool {
    match text {
        [.., b'\\', b'n' | b'r' | b't'] => true,
        [.., b'\\', b'u', a, b, c, d] => [a, b, c, d].iter().all(|digit| digit.is_ascii_hexdigit()),
        _ => false,
    }
}

/// How many bytes of `body` finish a JSON escape that began before it. Masking them would break the JSON.
///
/// The backslash counts even if it is escaped, since that is how JSON inside a JSON string looks.
pub(super) fn escape_rest(before: &[u8], body: &str) -> usize {
    let Some(slash) = before.iter().rposition(|&byte| byte == b'\\') else {
        return 0;
    };
    let mut escape = before[slash + 1..].iter().chain(body.as_bytes());
    let length = match escape.next() {
        Some(b'n' | b'r' | b't') => 1,
        Some(b'u')
            if escape
                .take(4)
                .filter(|digit| digit.is_ascii_hexdigit())
                .count()
                == 4 =>
        {
            5
        }
        _ => 0,
    };
    (slash + 1 + length).saturating_sub(before.len())
}
