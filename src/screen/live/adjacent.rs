//! The adjacent blocks of one choice, read as the single text that a reader sees.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use super::scanners::Scanners;
use crate::check::TextId;
use crate::text::Role;
use crate::transcript::{About, LaneId, Transcript, share_of_edit};
use crate::wire::{Continuity, Edit, LaneKey, LaneKind};

/// The most blocks that are remembered. A copy of a later one is read as a further block.
const MAX_BLOCKS: usize = 1 << 16;

/// Text of one lane that the editing checks have not settled in the joined text.
struct Stretch {
    lane: LaneId,
    start_in_lane: usize,
    in_run: Range<usize>,
}

#[derive(Default)]
pub(super) struct Adjacent {
    /// The length of the current run as it was written, and how much of it is settled.
    written_len: usize,
    settled: usize,
    unsettled: VecDeque<Stretch>,
    /// The blocks that are still growing or waiting, in order.
    pub(super) members: Vec<LaneId>,
    /// The length of the edited text of all runs, and of those that have ended.
    pub(super) forwarded_len: usize,
    ended_len: usize,
    /// Each block so far by item and part, with the edits that only its neighbours explain. An
    /// event that repeats the block needs those too.
    blocks: BTreeMap<(u64, u64), Vec<Edit>>,
    /// The event that repeats the whole answer has come. Its blocks are joined among themselves.
    is_renumbered: bool,
}

fn about(choice: u64) -> About<'static> {
    About {
        role: Role::Assistant,
        kind: LaneKind::Prose,
        choice,
        tool: None,
        is_read_again: true,
    }
}

impl Adjacent {
    pub(super) fn add_block(&mut self, id: LaneId, key: &LaneKey) {
        self.members.push(id);
        if key.continuity != Continuity::Single && self.blocks.len() < MAX_BLOCKS {
            self.blocks.entry((key.item, key.part)).or_default();
        }
    }

    /// Whether a lane that repeats text has the numbers of an earlier block.
    pub(super) fn has_block(&self, key: &LaneKey) -> bool {
        !self.is_renumbered && self.blocks.contains_key(&(key.item, key.part))
    }

    /// The edits that a copy of this block shares.
    pub(super) fn edits_of_block(&self, key: &LaneKey) -> Option<&[Edit]> {
        self.blocks.get(&(key.item, key.part)).map(Vec::as_slice)
    }

    pub(super) fn forget_blocks(&mut self) {
        self.is_renumbered = true;
    }

    /// Gives the next `piece` of a lane's text to the checks that edit.
    pub(super) fn scan(
        &mut self,
        scanners: &mut Scanners,
        transcript: &mut Transcript,
        id: LaneId,
        piece: Range<usize>,
    ) {
        let lane = &transcript.lanes[id];
        let text = lane.written(piece.clone());
        let in_run = self.written_len..self.written_len + text.len();
        self.written_len = in_run.end;
        match self.unsettled.back_mut() {
            Some(last) if last.lane == id => last.in_run.end = in_run.end,
            _ => self.unsettled.push_back(Stretch {
                lane: id,
                start_in_lane: piece.start,
                in_run,
            }),
        }
        let choice = lane.key.choice;
        let (edits, settled) = scanners.edit(TextId::Joined(choice), &about(choice), text, false);
        self.settle(transcript, edits, settled);
    }

    /// Tells the checks that edit that the run is complete.
    pub(super) fn end_scanning(
        &mut self,
        scanners: &mut Scanners,
        transcript: &mut Transcript,
        choice: u64,
    ) {
        if self.written_len > 0 {
            let (edits, _) = scanners.edit(TextId::Joined(choice), &about(choice), "", true);
            self.settle(transcript, edits, usize::MAX);
        }
        self.written_len = 0;
        self.settled = 0;
    }

    /// Tells the other checks, once they have been given all of it.
    pub(super) fn end_reading(&mut self, scanners: &mut Scanners, choice: u64) {
        if self.forwarded_len > self.ended_len {
            scanners.read(TextId::Joined(choice), &about(choice), "", true);
        }
        self.ended_len = self.forwarded_len;
    }

    /// How much of a lane is settled in the joined text.
    pub(super) fn settled_in(&self, id: LaneId) -> usize {
        match self.unsettled.iter().find(|stretch| stretch.lane == id) {
            Some(first) => first.start_in_lane + self.settled.saturating_sub(first.in_run.start),
            None => usize::MAX,
        }
    }

    /// How much of the edited text of all runs can no longer stop the stream.
    pub(super) fn cleared(&self, scanners: &Scanners, choice: u64) -> usize {
        self.ended_len
            .saturating_add(scanners.cleared(TextId::Joined(choice)))
    }

    fn settle(&mut self, transcript: &mut Transcript, edits: Vec<Edit>, settled: usize) {
        for edit in edits {
            for stretch in &self.unsettled {
                let Some(mut share) = share_of_edit(&edit, stretch.in_run.clone()) else {
                    continue;
                };
                share.range = stretch.start_in_lane + share.range.start
                    ..stretch.start_in_lane + share.range.end;
                let lane = &transcript.lanes[stretch.lane];
                if !self.is_renumbered && !lane.has_edit(&share) {
                    self.blocks
                        .entry((lane.key.item, lane.key.part))
                        .or_default()
                        .push(share.clone());
                }
                transcript.edit_written(stretch.lane, share);
            }
        }
        self.settled = settled;
        while self
            .unsettled
            .pop_front_if(|stretch| stretch.in_run.end <= settled)
            .is_some()
        {}
    }
}
