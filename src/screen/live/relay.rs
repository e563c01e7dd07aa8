//! Lets a check that edits read a growing text as the checks before it have left it.

use std::collections::VecDeque;
use std::ops::Range;

use crate::transcript::{join_overlaps, share_of_edit};
use crate::wire::Edit;

/// One change of the earlier checks, by its place in both texts.
struct Change {
    written: Range<usize>,
    edited: Range<usize>,
}

#[derive(Default)]
pub(super) struct Relay {
    /// The written text that the earlier checks have not settled, and their edits that reach into it.
    waiting: String,
    edits: Vec<Edit>,
    /// How much has been passed on: as it was written, and edited.
    written_len: usize,
    edited_len: usize,
    /// The changes in what the check has not settled, and the last one before that.
    changes: VecDeque<Change>,
}

impl Relay {
    /// Takes more written text with what the earlier checks say of it. Returns the newly settled text, edited.
    pub(super) fn pass_on(&mut self, text: &str, edits: &[Edit], settled: usize) -> String {
        self.waiting.push_str(text);
        if !edits.is_empty() {
            self.edits.extend_from_slice(edits);
            join_overlaps(&mut self.edits);
        }
        let start = self.written_len;
        let length = self
            .waiting
            .floor_char_boundary(settled.saturating_sub(start));
        let mut edited = String::new();
        if length == 0 {
            return edited;
        }
        let mut copied = 0;
        for edit in &self.edits {
            let Some(Edit { range, with }) = share_of_edit(edit, start..start + length) else {
                continue;
            };
            edited.push_str(&self.waiting[copied..range.start]);
            let edited_start = self.edited_len + edited.len();
            edited.push_str(&with);
            copied = range.end;
            self.changes.push_back(Change {
                written: start + range.start..start + range.end,
                edited: edited_start..edited_start + with.len(),
            });
        }
        edited.push_str(&self.waiting[copied..length]);
        self.waiting.drain(..length);
        self.written_len += length;
        self.edited_len += edited.len();
        self.edits.retain(|edit| edit.range.end > start + length);
        edited
    }

    /// The check's edit as one to the written text. It takes in the earlier edits that it cuts.
    pub(super) fn written_edit(&self, edit: Edit) -> Edit {
        Edit {
            range: self.written_start(edit.range.start)..self.written_end(edit.range.end),
            ..edit
        }
    }

    /// Takes how much the check has settled, and returns that in the written text.
    pub(super) fn settle(&mut self, settled: usize) -> usize {
        let settled = settled.min(self.edited_len);
        while self
            .changes
            .get(1)
            .is_some_and(|next| next.edited.end < settled)
        {
            self.changes.pop_front();
        }
        self.written_start(settled)
    }

    fn written_start(&self, offset: usize) -> usize {
        let after = self.changes.partition_point(|it| it.edited.start <= offset);
        match self.changes.range(..after).next_back() {
            Some(change) if offset < change.edited.end => change.written.start,
            Some(change) => change.written.end + (offset - change.edited.end),
            None => offset,
        }
    }

    fn written_end(&self, offset: usize) -> usize {
        let after = self.changes.partition_point(|it| it.edited.start < offset);
        match self.changes.range(..after).next_back() {
            Some(change) => change.written.end + offset.saturating_sub(change.edited.end),
            None => offset,
        }
    }
}
