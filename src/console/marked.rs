//! A text with its matches marked in place.

use std::collections::BTreeSet;
use std::ops::Range;

use super::words::visible;
use crate::screening::Place;

/// Further matches of one text are left unmarked.
pub(super) const MAX_MARKS: usize = 1000;
/// The most letters by which a mark grows to the end of its word.
const MAX_ENDING: usize = 40;

pub(super) struct Mark {
    /// In bytes, between characters.
    pub(super) range: Range<usize>,
    /// That of the finding, in the list beside the text.
    pub(super) number: usize,
    pub(super) why: String,
}

/// `marked` in `parts.html` shows a list of these.
pub(super) struct Piece {
    pub(super) text: String,
    /// Empty if the piece is not marked.
    pub(super) why: String,
    /// The numbers of the marks that end with it.
    pub(super) numbers: String,
}

/// A term that ends in `*` is marked to the end of its word, in scripts that have letter case and so spaces.
pub(super) fn range_of(place: &Place, text: &str) -> Range<usize> {
    let mut range = place.range.clone();
    if place.term.as_ref().is_some_and(|term| term.ends_with('*')) {
        let rest = text[range.end..].chars().take(MAX_ENDING);
        let ending = rest.take_while(|c| c.is_lowercase() || c.is_uppercase());
        range.end += ending.map(char::len_utf8).sum::<usize>();
    }
    range
}

/// Cuts the text wherever a mark begins or ends, since marks may overlap.
pub(super) fn pieces(text: &str, marks: &[Mark]) -> Vec<Piece> {
    let marks = &marks[..marks.len().min(MAX_MARKS)];
    let mut ends = BTreeSet::from([text.len()]);
    for mark in marks {
        ends.extend([mark.range.start, mark.range.end]);
    }
    let mut pieces = Vec::new();
    let mut start = 0;
    for end in ends.into_iter().filter(|&end| end > 0) {
        let mut reasons = BTreeSet::new();
        let mut numbers = BTreeSet::new();
        for mark in marks.iter().filter(|mark| mark.range.contains(&start)) {
            reasons.insert(mark.why.as_str());
            if mark.range.end == end {
                numbers.insert(mark.number);
            }
        }
        let numbers: Vec<_> = numbers.iter().map(usize::to_string).collect();
        pieces.push(Piece {
            text: visible(&text[start..end]),
            why: Vec::from_iter(reasons).join("; "),
            numbers: numbers.join(", "),
        });
        start = end;
    }
    pieces
}
