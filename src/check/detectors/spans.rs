//! From what a model says to what filters act on: labels of the policy, over the threshold, in whole words.

use std::ops::Range;

use crate::detection::Detection;
use crate::policy::{CompiledDetector, Found};
use crate::terms::has_words;

/// A span grows by at most this many bytes on each side. A longer run of letters is no word.
const LONGEST_WORD: usize = 256;

/// Those of one kind that overlap are one.
pub(super) fn found_in(
    text: &str,
    detections: &[Detection],
    detector: &CompiledDetector,
    threshold: f32,
) -> Vec<Found> {
    let mut found = Vec::new();
    for detection in detections.iter().filter(|it| it.score >= threshold) {
        let range = match &detection.span {
            Some(span) => whole_words(text, span),
            None => 0..text.len(),
        };
        if let Some(label) = detector.label_index(&detection.label)
            && !range.is_empty()
        {
            found.push(Found { label, range });
        }
    }
    let kind = |found: &Found| &detector.labels[found.label].1;
    found.sort_by_key(|found| (kind(found), found.range.start));
    found.dedup_by(|later, earlier| {
        let overlaps = kind(later) == kind(earlier) && later.range.start < earlier.range.end;
        if overlaps {
            earlier.range.end = earlier.range.end.max(later.range.end);
        }
        overlaps
    });
    found
}

fn whole_words(text: &str, span: &Range<usize>) -> Range<usize> {
    let mut start = text.floor_char_boundary(span.start);
    let inside = &text[start..text.ceil_char_boundary(span.end).max(start)];
    start += inside.len() - inside.trim_start().len();
    let inside = inside.trim();
    let mut end = start + inside.len();
    if inside.starts_with(is_in_word) {
        let before = &text[text.ceil_char_boundary(start.saturating_sub(LONGEST_WORD))..start];
        start -= before.len() - before.trim_end_matches(is_in_word).len();
    }
    if inside.ends_with(is_in_word) {
        let after = &text[end..text.floor_char_boundary(end + LONGEST_WORD)];
        end += after.len() - after.trim_start_matches(is_in_word).len();
    }
    // JSON inside the text must stay JSON, so no escape is cut: `\nAnna` keeps its `n`.
    if ends_in_open_escape(&text[..start]) {
        match text.as_bytes()[start..end] {
            [b'n' | b'r' | b't', ..] => start += 1,
            [b'u' | b'"' | b'\\', ..] => start -= 1,
            _ => {}
        }
    }
    if start < end && ends_in_open_escape(&text[start..end]) {
        end -= 1;
    }
    start..end
}

fn ends_in_open_escape(text: &str) -> bool {
    (text.len() - text.trim_end_matches('\\').len()) % 2 == 1
}

/// A letter, mark or digit of a script that is written with spaces. In the others, a model's own boundaries hold.
fn is_in_word(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_alphanumeric();
    }
    has_words(c.encode_utf8(&mut [0; 4]), 1)
}
