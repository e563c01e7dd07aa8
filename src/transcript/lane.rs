//! One text of a body or a stream, and the edits to it.

use std::borrow::Cow;
use std::ops::{Index, IndexMut, Range};

use super::edits;
use super::tool::Tool;
use crate::place::Place;
use crate::wire::{Edit, LaneKey, LaneKind, splice_text};

pub(crate) type LaneId = u32;

pub(crate) struct Lane {
    pub(crate) key: LaneKey,
    /// The text as it was written, from offset `base` on.
    text: String,
    base: usize,
    /// In order and without overlaps. Their ranges count in the text as it was written.
    edits: Vec<Edit>,
    /// What the edits make of a complete text.
    edited: Option<Box<str>>,
    /// The text is JSON that a user or a tool wrote. Checks read the values in it.
    pub(crate) is_json: bool,
    pub(crate) tool: Option<Box<Tool>>,
    /// The first of two or more adjacent blocks that this is one of.
    pub(super) run: Option<LaneId>,
    /// The lane that this one repeats. Checks read only that, and both are edited alike.
    pub(super) copy_of: Option<LaneId>,
    /// Another lane holds some of the same spans. Both are edited, so no edit may carry clean text.
    pub(super) shares_spans: bool,
    /// The first half of a surrogate pair whose second half may open the next span.
    pub(super) high_surrogate: Option<u16>,
}

impl Lane {
    pub(super) fn new(key: LaneKey) -> Self {
        Self {
            key,
            text: String::new(),
            base: 0,
            edits: Vec::new(),
            edited: None,
            is_json: false,
            tool: matches!(key.kind, LaneKind::Tool | LaneKind::EarlierCall).then(Box::default),
            run: None,
            copy_of: None,
            shares_spans: false,
            high_surrogate: None,
        }
    }

    /// The length of all that was written.
    pub(crate) fn end(&self) -> usize {
        self.base + self.text.len()
    }

    /// What was written from `offset` on.
    pub(crate) fn written_from(&self, offset: usize) -> &str {
        &self.text[offset - self.base..]
    }

    /// What was written in `range`.
    pub(crate) fn written(&self, range: Range<usize>) -> &str {
        &self.text[range.start - self.base..range.end - self.base]
    }

    /// The size of what is still kept of the text.
    pub(crate) fn kept_len(&self) -> usize {
        self.text.len()
    }

    pub(super) fn append(&mut self, text: String) {
        if self.text.is_empty() {
            self.text = text;
        } else {
            self.text.push_str(&text);
        }
    }

    /// The complete text as the checks so far have left it.
    pub(crate) fn current(&self) -> &str {
        self.edited.as_deref().unwrap_or(&self.text)
    }

    pub(crate) fn is_edited(&self) -> bool {
        !self.edits.is_empty()
    }

    /// Whether the lane has this very edit already.
    pub(crate) fn has_edit(&self, wanted: &Edit) -> bool {
        let at = self
            .edits
            .partition_point(|edit| edit.range.start < wanted.range.start);
        self.edits.get(at) == Some(wanted)
    }

    /// Adds an edit whose range counts in the text as it was written.
    pub(super) fn edit_written(&mut self, edit: Edit) {
        let first = self
            .edits
            .partition_point(|it| it.range.end <= edit.range.start);
        let mut rest = self.edits.split_off(first);
        rest.push(edit);
        edits::join_overlaps(&mut rest);
        self.edits.append(&mut rest);
        self.edited = None;
    }

    /// Makes one of the edits in `range` that are near each other. No further edit may reach into it.
    pub(crate) fn join_near_edits(&mut self, range: Range<usize>) {
        if self.shares_spans {
            return;
        }
        let first = self
            .edits
            .partition_point(|edit| edit.range.start < range.start);
        let mut rest = self.edits.split_off(first);
        rest.dedup_by(|next, last| {
            next.range.end <= range.end && edits::join_if_near(last, next, &self.text, self.base)
        });
        self.edits.append(&mut rest);
    }

    /// Adds edits to a complete text. Their ranges count in the `current` text.
    pub(super) fn edit_current(&mut self, mut later: Vec<Edit>) {
        edits::join_overlaps(&mut later);
        self.edits = match self.edited.take() {
            Some(edited) => edits::compose(std::mem::take(&mut self.edits), &edited, later),
            None => later,
        };
        self.complete();
    }

    /// Makes the edits so far part of the `current` text.
    pub(super) fn complete(&mut self) {
        if self.is_edited() && self.edited.is_none() {
            self.edited = Some(splice_text(&self.text, &self.edits).into());
        }
    }

    /// Moves places in the `current` text to the text as it was written.
    pub(crate) fn move_to_written(&self, places: &mut [Place]) {
        let origins = edits::Origins::new(&self.edits);
        for place in places {
            place.range = origins.of(&place.range);
        }
    }

    /// The edits inside `range`, relative to it.
    pub(super) fn edits_in(&self, range: Range<usize>) -> Vec<Edit> {
        let ends_text = range.end == self.end();
        edits::inside(&self.edits, range, ends_text)
    }

    /// A stretch of the text as it will be delivered.
    pub(crate) fn delivered(&self, range: Range<usize>) -> Cow<'_, str> {
        let written = self.written(range.clone());
        if self.edits.is_empty() {
            return written.into();
        }
        splice_text(written, &self.edits_in(range)).into()
    }

    /// Forgets what lies before `offset`.
    pub(crate) fn trim(&mut self, offset: usize) {
        // Waiting until half of the text can go keeps the copying linear.
        if offset - self.base > self.text.len() / 2 {
            self.edits.retain(|edit| edit.range.end > offset);
            self.text.drain(..offset - self.base);
            self.base = offset;
        }
    }
}

/// The lanes by their ids, which are in the order of the body unless some were removed.
#[derive(Default)]
pub(crate) struct Lanes {
    lanes: Vec<Lane>,
    free: Vec<LaneId>,
}

impl Lanes {
    pub(super) fn reserve(&mut self, more: usize) {
        self.lanes.reserve_exact(more);
    }

    pub(super) fn add(&mut self, lane: Lane) -> LaneId {
        if let Some(id) = self.free.pop() {
            self[id] = lane;
            return id;
        }
        self.lanes.push(lane);
        (self.lanes.len() - 1) as LaneId
    }

    /// Frees a lane's text, and lets a later lane have its id.
    pub(super) fn remove(&mut self, id: LaneId) {
        self[id] = Lane::new(self[id].key);
        self.free.push(id);
    }

    pub(super) fn len(&self) -> usize {
        self.lanes.len() - self.free.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (LaneId, &Lane)> {
        (0..).zip(&self.lanes)
    }

    pub(super) fn ids(&self) -> Range<LaneId> {
        0..self.lanes.len() as LaneId
    }
}

impl Index<LaneId> for Lanes {
    type Output = Lane;

    fn index(&self, id: LaneId) -> &Lane {
        &self.lanes[id as usize]
    }
}

impl IndexMut<LaneId> for Lanes {
    fn index_mut(&mut self, id: LaneId) -> &mut Lane {
        &mut self.lanes[id as usize]
    }
}
