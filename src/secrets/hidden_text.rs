//! Text that a model reads and a person does not see.

use std::ops::Range;

use super::candidate::Candidate;

/// A run of invisible characters, in UTF-8.
pub(super) const PATTERN: &str = concat!(
    // Tags, and the variation selectors from 17 on
    r"(?:\xF3\xA0[\x80\x81\x84-\x87][\x80-\xBF]",
    // Zero-width spaces and joiners, the marks of direction, and invisible operators
    r"|\xE2\x80[\x8B-\x8F\xAA-\xAE]|\xE2\x81[\xA0-\xA4\xA6-\xA9]",
    // The first variation selectors, the byte order mark, the Mongolian separator and the grapheme joiner
    r"|\xEF\xB8[\x80-\x8F]|\xEF\xBB\xBF|\xE1\xA0\x8E|\xCD\x8F)+",
);

/// Emoji and several scripts use a few of these characters in a row.
const MIN_RUN: usize = 8;
const BLACK_FLAG: &str = "\u{1F3F4}";
const CANCEL_TAG: char = '\u{E007F}';

pub(super) fn confirm(candidate: &Candidate<'_>) -> Option<Range<usize>> {
    let body = candidate.body;
    let start = if candidate.before.ends_with(BLACK_FLAG.as_bytes()) {
        flag_length(body)
    } else {
        0
    };
    let rest = &body[start..];
    let has_tag = rest.contains(|c| ('\u{E0000}'..=CANCEL_TAG).contains(&c));
    (has_tag || rest.chars().count() >= MIN_RUN).then_some(start..body.len())
}

/// How many bytes spell a region such as `gbsct`, which makes the black flag that region's.
fn flag_length(tags: &str) -> usize {
    let Some((region, _)) = tags.split_once(CANCEL_TAG) else {
        return 0;
    };
    let is_letter_or_digit = |c| matches!(c, '\u{E0030}'..='\u{E0039}' | '\u{E0061}'..='\u{E007A}');
    let is_region =
        (3..=6).contains(&region.chars().count()) && region.chars().all(is_letter_or_digit);
    if is_region {
        region.len() + CANCEL_TAG.len_utf8()
    } else {
        0
    }
}
