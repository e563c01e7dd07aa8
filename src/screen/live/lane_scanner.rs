//! How far one growing lane has got through the checks.

use std::collections::VecDeque;

use super::adjacent::Adjacent;
use super::scanners::Scanners;
use crate::check::TextId;
use crate::transcript::{Lane, LaneId, Transcript};

/// A long text is scanned in pieces of this size, so that its edits are never all apart at once.
const PIECE: usize = 64 << 10;

/// The end of a span: in the lane, in its edited text, and in its choice's joined text.
struct Mark {
    written: usize,
    edited: usize,
    joined: usize,
}

#[derive(Default)]
pub(super) struct LaneScanner {
    /// How much of the lane the editing checks have been given, and have settled.
    pub(super) scanned: usize,
    settled: usize,
    /// How much of the lane has gone on to the other checks, and how long that was once edited.
    forwarded: usize,
    forwarded_len: usize,
    /// The ends of the spans that have not gone on yet.
    span_ends: VecDeque<usize>,
    marks: VecDeque<Mark>,
    cleared: usize,
    has_all_text: bool,
    /// Every check has been told that the text is complete.
    pub(super) is_finished: bool,
}

/// A lane's part in a run of adjacent blocks.
pub(super) struct InRun<'a> {
    /// How much of the lane is settled in the joined text too.
    pub(super) settled: usize,
    /// The length of the edited text of the choice's runs so far.
    pub(super) forwarded_len: &'a mut usize,
}

impl LaneScanner {
    pub(super) fn add_span(&mut self, end: usize) {
        self.span_ends.push_back(end);
    }

    /// Gives what the lane has gained to the checks that edit: by itself, and as a part of its `run`.
    /// With `end`, it will gain no more.
    pub(super) fn scan(
        &mut self,
        scanners: &mut Scanners,
        transcript: &mut Transcript,
        id: LaneId,
        mut run: Option<&mut Adjacent>,
        end: bool,
    ) {
        self.has_all_text = end;
        let mut joined_to = self.scanned;
        loop {
            let lane = &transcript.lanes[id];
            let rest = lane.written_from(self.scanned);
            let text = &rest[..rest.floor_char_boundary(PIECE)];
            let is_last = text.len() == rest.len();
            let piece = self.scanned..self.scanned + text.len();
            let (edits, mut settled) =
                scanners.edit(TextId::Lane(id), &lane.about(), text, end && is_last);
            self.scanned = piece.end;
            self.settled = settled;
            for edit in edits {
                transcript.edit_written(id, edit);
            }
            if let Some(run) = &mut run {
                run.scan(scanners, transcript, id, piece);
            }
            if is_last {
                return;
            }
            if let Some(run) = &run {
                settled = settled.min(run.settled_in(id));
            }
            settled = settled.clamp(joined_to, self.scanned);
            transcript.lanes[id].join_near_edits(joined_to..settled);
            joined_to = settled;
        }
    }

    /// Gives what is settled to the other checks, edited, as they would get it in a whole answer.
    pub(super) fn forward(
        &mut self,
        scanners: &mut Scanners,
        lane: &Lane,
        id: LaneId,
        mut run: Option<InRun<'_>>,
    ) {
        let about = lane.about();
        let settled = run
            .as_ref()
            .map_or(self.settled, |run| run.settled.min(self.settled));
        while let Some(&span_end) = self.span_ends.front() {
            let to = span_end.min(settled);
            if to > self.forwarded {
                let text = lane.delivered(self.forwarded..to);
                scanners.read(TextId::Lane(id), &about, &text, false);
                if let Some(run) = &mut run {
                    scanners.read(TextId::Joined(about.choice), &about, &text, false);
                    *run.forwarded_len += text.len();
                }
                self.forwarded = to;
                self.forwarded_len += text.len();
            }
            if to < span_end {
                return;
            }
            let joined = run.as_ref().map_or(0, |run| *run.forwarded_len);
            self.marks.push_back(Mark {
                written: to,
                edited: self.forwarded_len,
                joined,
            });
            self.span_ends.pop_front();
        }
        if self.has_all_text && !self.is_finished {
            scanners.read(TextId::Lane(id), &about, "", true);
            self.is_finished = true;
        }
    }

    /// The offset up to which the lane can go out, given how much of the joined text can.
    pub(super) fn cleared(
        &mut self,
        scanners: &Scanners,
        id: LaneId,
        joined: impl FnOnce() -> usize,
    ) -> usize {
        if self.marks.is_empty() {
            return self.cleared;
        }
        let edited = scanners.cleared(TextId::Lane(id));
        let joined = joined();
        while let Some(mark) = self
            .marks
            .pop_front_if(|mark| mark.edited <= edited && mark.joined <= joined)
        {
            self.cleared = mark.written;
        }
        self.cleared
    }
}
