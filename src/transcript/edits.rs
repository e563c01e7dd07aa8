//! Arithmetic on the lists of edits to one text.

use std::ops::Range;

use crate::wire::{Edit, splice_text};

/// Edits that are this near to each other may become one, up to this length.
const NEAR: usize = 128;
const LONGEST_JOINED: usize = 8 << 10;

/// Makes `next` a part of `last` if it follows closely, at the price that the text between them is
/// escaped anew. `text` is what both edit, from offset `base` on.
pub(super) fn join_if_near(last: &mut Edit, next: &Edit, text: &str, base: usize) -> bool {
    let is_near = (last.range.end..last.range.end + NEAR).contains(&next.range.start);
    if !is_near || last.with.len() >= LONGEST_JOINED {
        last.with.shrink_to_fit();
        return false;
    }
    last.with
        .push_str(&text[last.range.end - base..next.range.start - base]);
    last.with.push_str(&next.with);
    last.range.end = next.range.end;
    true
}

/// Sorts edits, and makes one of those that overlap. The result does not depend on their order.
pub(crate) fn join_overlaps(edits: &mut Vec<Edit>) {
    edits.sort_by(|a, b| (a.range.start, &a.with).cmp(&(b.range.start, &b.with)));
    edits.dedup_by(|later, earlier| {
        let overlaps = later.range.start < earlier.range.end;
        if overlaps {
            earlier.range.end = earlier.range.end.max(later.range.end);
        }
        overlaps
    });
}

/// The one edit that turns `old` into `new`: all between what they share at both ends.
pub(super) fn difference(old: &str, new: &str) -> Edit {
    let start = shared_len(old.chars(), new.chars());
    let tail = shared_len(old[start..].chars().rev(), new[start..].chars().rev());
    Edit {
        range: start..old.len() - tail,
        with: new[start..new.len() - tail].to_owned(),
    }
}

fn shared_len(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    let shared = a.zip(b).take_while(|(a, b)| a == b);
    shared.map(|(c, _)| c.len_utf8()).sum()
}

/// The edits to an original text that do what `earlier` and then `later` do.
///
/// `edited` is what `earlier` made of the original, and the ranges of `later` count in it. Edits
/// that touch become one.
pub(super) fn compose(earlier: Vec<Edit>, edited: &str, later: Vec<Edit>) -> Vec<Edit> {
    let mut earlier = earlier.into_iter().peekable();
    let mut later = later.into_iter().peekable();
    let mut composed = Vec::new();
    // A place in the original and the same place in the edited text, after the last earlier edit.
    let (mut original_at, mut edited_at) = (0, 0);
    loop {
        let next_earlier = earlier
            .peek()
            .map(|it| it.range.start - original_at + edited_at);
        let next_later = later.peek().map(|it| it.range.start);
        let Some(start) = next_earlier.into_iter().chain(next_later).min() else {
            return composed;
        };
        let original_start = start - edited_at + original_at;
        let mut end = start;
        let mut inside = Vec::new();
        loop {
            if let Some(edit) =
                earlier.next_if(|it| it.range.start - original_at + edited_at <= end)
            {
                edited_at += edit.range.start - original_at + edit.with.len();
                original_at = edit.range.end;
                end = end.max(edited_at);
            } else if let Some(edit) = later.next_if(|it| it.range.start <= end) {
                end = end.max(edit.range.end);
                let range = edit.range.start - start..edit.range.end - start;
                inside.push(Edit { range, ..edit });
            } else {
                break;
            }
        }
        composed.push(Edit {
            range: original_start..end - edited_at + original_at,
            with: splice_text(&edited[start..end], &inside),
        });
    }
}

/// The share of sorted `edits` that lies in `range`, relative to it.
///
/// A replacement belongs to the range in which its edit starts. What is added at the very end
/// belongs to the range that `ends_text`.
pub(super) fn inside(edits: &[Edit], range: Range<usize>, ends_text: bool) -> Vec<Edit> {
    let first = edits.partition_point(|edit| edit.range.end < range.start);
    let mut share = Vec::new();
    for edit in &edits[first..] {
        let Range { start, end } = edit.range;
        if start > range.end {
            break;
        }
        let is_appended = start == range.end && ends_text && !range.is_empty();
        let with = if range.contains(&start) || is_appended {
            edit.with.clone()
        } else if start < range.start && end > range.start {
            String::new()
        } else {
            continue;
        };
        let range = start.max(range.start) - range.start..end.min(range.end) - range.start;
        share.push(Edit { range, with });
    }
    share
}

/// Turns ranges of an edited text into those of its original. One that reaches into a replacement
/// covers all that was replaced.
pub(super) struct Origins<'a> {
    /// Each edit, with the place of its replacement in the edited text.
    edits: Vec<(&'a Edit, Range<usize>)>,
}

impl<'a> Origins<'a> {
    pub(super) fn new(sorted: &'a [Edit]) -> Self {
        let mut edits = Vec::new();
        let (mut original_at, mut edited_at) = (0, 0);
        for edit in sorted {
            let start = edited_at + edit.range.start - original_at;
            original_at = edit.range.end;
            edited_at = start + edit.with.len();
            edits.push((edit, start..edited_at));
        }
        Self { edits }
    }

    pub(super) fn of(&self, range: &Range<usize>) -> Range<usize> {
        let begun = self.edits.partition_point(|it| it.1.start <= range.start);
        let start = match self.edits[..begun].last() {
            Some((edit, with)) if range.start < with.end => edit.range.start,
            Some((edit, with)) => edit.range.end + range.start - with.end,
            None => range.start,
        };
        let begun = self.edits.partition_point(|it| it.1.start < range.end);
        let end = match self.edits[..begun].last() {
            Some((edit, with)) => edit.range.end + range.end.saturating_sub(with.end),
            None => range.end,
        };
        start..end
    }
}

/// The share of one edit that lies in `range`, relative to it.
pub(crate) fn share_of_edit(edit: &Edit, range: Range<usize>) -> Option<Edit> {
    inside(std::slice::from_ref(edit), range, false).pop()
}
