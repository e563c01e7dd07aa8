//! Cuts a text that is too long for a service into pieces that overlap.

use std::ops::Range;

/// Longer phrases than this need not lie whole in any window.
const LONGEST_OVERLAP: usize = 1024;

/// Covers `range` of the text with windows of at most `size` bytes, which is 16 or more. Each
/// shares about a quarter with the one before, and ends at white space where some is near.
pub(super) fn windows(text: &str, range: Range<usize>, size: usize) -> Vec<Range<usize>> {
    let overlap = (size / 4).min(LONGEST_OVERLAP);
    let mut windows = Vec::new();
    let mut start = range.start;
    while range.end - start > size {
        let end = cut_before(text, start + size, overlap / 2);
        windows.push(start..end);
        start = cut_before(text, end - overlap, overlap / 2);
    }
    windows.push(start..range.end);
    windows.retain(|window| !text[window.clone()].trim().is_empty());
    windows
}

/// The last white space within `reach` before `offset`, or else the last boundary of a character.
fn cut_before(text: &str, offset: usize, reach: usize) -> usize {
    let end = text.floor_char_boundary(offset);
    let from = text.ceil_char_boundary(end.saturating_sub(reach));
    text[from..end]
        .rfind(char::is_whitespace)
        .map_or(end, |at| from + at)
}
