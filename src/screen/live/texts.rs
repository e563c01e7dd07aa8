//! Takes the lanes of a live stream through the checks, and knows how much of each is cleared.

use std::collections::{BTreeMap, BTreeSet};

use super::adjacent::Adjacent;
use super::lane_scanner::{InRun, LaneScanner};
use super::scanners::Scanners;
use crate::check::TextId;
use crate::transcript::{LaneId, Transcript};
use crate::wire::{Close, Continuity, LaneKind};

/// What is known about a lane.
#[derive(Default)]
struct State {
    /// `None` for a lane that the checks get in one piece, once it is complete.
    scanner: Option<Box<LaneScanner>>,
    /// It repeats one of the adjacent blocks.
    is_copy: bool,
    has_ended: bool,
    /// How many queued spans belong to it.
    queued: usize,
    /// It is reasoning, and the answer has not gone on since it last did.
    is_thinking: bool,
}

pub(super) struct Texts {
    pub(super) transcript: Box<Transcript>,
    pub(super) scanners: Scanners,
    /// Released text is kept, for a check at the end.
    pub(super) keeps_text: bool,
    states: BTreeMap<LaneId, State>,
    open: BTreeSet<LaneId>,
    adjacent: BTreeMap<u64, Adjacent>,
}

impl Texts {
    pub(super) fn new(transcript: Box<Transcript>, scanners: Scanners, keeps_text: bool) -> Self {
        Self {
            transcript,
            scanners,
            keeps_text,
            states: BTreeMap::new(),
            open: BTreeSet::new(),
            adjacent: BTreeMap::new(),
        }
    }

    pub(super) fn open_count(&self) -> usize {
        self.open.len()
    }

    /// Takes in the spans of the event that was queued last.
    pub(super) fn read_last_event(&mut self) {
        let at = self.transcript.queue.len() - 1;
        for number in 0..self.transcript.queue[at].parts.len() {
            let parts = &self.transcript.queue[at].parts;
            let (id, end) = (parts[number].lane, parts[number].range.end);
            let goes_on = parts.get(number + 1).is_some_and(|next| next.lane == id);
            self.add_span(id, end);
            if !goes_on {
                self.advance(id, !self.transcript.continues(id));
            }
        }
    }

    /// The choice has begun its answer, which the last word of its reasoning must not hold back.
    pub(super) fn leave_reasoning(&mut self, choice: u64) {
        for id in self.open_where(|lane_choice, _| lane_choice == choice) {
            let was_thinking = self
                .states
                .get_mut(&id)
                .is_some_and(|state| std::mem::take(&mut state.is_thinking));
            if was_thinking && self.scanners.let_words_go(TextId::Lane(id)) {
                self.advance(id, false);
            }
        }
    }

    pub(super) fn close(&mut self, close: Close) {
        let closed = self
            .open
            .iter()
            .filter(|&&id| close.covers(&self.transcript.lanes[id].key));
        for id in closed.copied().collect::<Vec<_>>() {
            self.advance(id, true);
        }
        if close.item.is_none() {
            self.end_run(close.choice);
        }
    }

    /// Ends every lane. Blocks that come later are read as a new text.
    pub(super) fn finish(&mut self) {
        for id in self.open.clone() {
            self.advance(id, true);
        }
        for choice in self.adjacent.keys().copied().collect::<Vec<_>>() {
            self.end_run(choice);
        }
    }

    /// Makes the blocks that follow count as new ones, whatever their numbers.
    pub(super) fn forget_blocks(&mut self) {
        self.adjacent.entry(0).or_default();
        for adjacent in self.adjacent.values_mut() {
            adjacent.forget_blocks();
        }
    }

    /// Whether a lane can go out up to `offset`.
    pub(super) fn is_cleared(&mut self, id: LaneId, offset: usize) -> bool {
        let Some(state) = self.states.get_mut(&id) else {
            return true;
        };
        let lane = &self.transcript.lanes[id];
        let Some(scanner) = &mut state.scanner else {
            return state.has_ended || !self.scanners.any_guards(&lane.about());
        };
        let joined = || match self.adjacent.get(&lane.key.choice) {
            Some(adjacent) if lane.key.joins => adjacent.cleared(&self.scanners, lane.key.choice),
            _ => usize::MAX,
        };
        scanner.cleared(&self.scanners, id, joined) >= offset
    }

    /// Gives a lane that repeats a block the edits of that block. They are final by the time that
    /// the copy goes out, since it is queued behind the block.
    pub(super) fn share_edits(&mut self, id: LaneId) {
        if !self.states.get(&id).is_some_and(|state| state.is_copy) {
            return;
        }
        let key = self.transcript.lanes[id].key;
        let edits = self
            .adjacent
            .get(&key.choice)
            .and_then(|adjacent| adjacent.edits_of_block(&key));
        for edit in edits.unwrap_or_default() {
            if self.transcript.lanes[id]
                .written_from(0)
                .get(edit.range.clone())
                .is_some()
            {
                self.transcript.edit_written(id, edit.clone());
            }
        }
    }

    /// Drops what a released span no longer needs, so that memory does not grow with the stream.
    pub(super) fn release(&mut self, id: LaneId, released: usize, limit: usize) {
        let Some(state) = self.states.get_mut(&id) else {
            return;
        };
        state.queued -= 1;
        let lane = &mut self.transcript.lanes[id];
        // A tool's arguments are read whole.
        let is_awaited = lane.tool.is_some()
            && self.scanners.any_reads(&lane.about())
            && lane.kept_len() <= limit;
        if !self.keeps_text && !is_awaited && !state.has_ended {
            lane.trim(released);
        }
        self.forget_if_done(id);
    }

    fn open_where(&self, wanted: impl Fn(u64, bool) -> bool) -> Vec<LaneId> {
        let is_wanted = |&id: &LaneId| {
            let key = &self.transcript.lanes[id].key;
            wanted(key.choice, key.joins)
        };
        self.open.iter().copied().filter(is_wanted).collect()
    }

    fn add_span(&mut self, id: LaneId, end: usize) {
        if !self.states.contains_key(&id) {
            self.begin(id);
        }
        let key = self.transcript.lanes[id].key;
        if let Some(state) = self.states.get_mut(&id) {
            state.queued += 1;
            state.is_thinking = key.kind == LaneKind::Reasoning;
            if let Some(scanner) = &mut state.scanner {
                scanner.add_span(end);
            }
        }
        // Reasoning or a tool call after a finished block ends the run of adjacent blocks.
        if matches!(key.kind, LaneKind::Tool | LaneKind::Reasoning)
            && self.adjacent.contains_key(&key.choice)
            && self
                .open_where(|choice, joins| joins && choice == key.choice)
                .is_empty()
        {
            self.end_run(key.choice);
        }
    }

    fn begin(&mut self, id: LaneId) {
        let lane = &self.transcript.lanes[id];
        let key = lane.key;
        let mut state = State::default();
        let mut grows =
            key.continuity == Continuity::Stream && lane.tool.is_none() && !lane.is_json;
        if key.joins {
            let adjacent = self.adjacent.entry(key.choice).or_default();
            state.is_copy = key.continuity == Continuity::Repeat && adjacent.has_block(&key);
            if !state.is_copy {
                adjacent.add_block(id, &key);
                grows = true;
            }
        }
        state.scanner = grows.then(Box::default);
        self.states.insert(id, state);
        self.open.insert(id);
    }

    fn advance(&mut self, id: LaneId, end: bool) {
        let Some(state) = self.states.get_mut(&id).filter(|state| !state.has_ended) else {
            return;
        };
        state.has_ended = end;
        let key = self.transcript.lanes[id].key;
        if let Some(scanner) = &mut state.scanner {
            let run = self.adjacent.get_mut(&key.choice).filter(|_| key.joins);
            let is_in_run = run.is_some();
            scanner.scan(&mut self.scanners, &mut self.transcript, id, run, end);
            if is_in_run {
                self.forward_run(key.choice);
            } else {
                scanner.forward(&mut self.scanners, &self.transcript.lanes[id], id, None);
            }
        } else if end {
            self.scanners.read_whole(&mut self.transcript, id);
        }
        if end {
            self.open.remove(&id);
            self.transcript.end_lane(id);
            self.forget_if_done(id);
        }
    }

    fn forward_run(&mut self, choice: u64) {
        let Some(adjacent) = self.adjacent.get_mut(&choice) else {
            return;
        };
        let mut members = std::mem::take(&mut adjacent.members);
        // The blocks behind one of which nothing is settled have nothing to hand on either.
        let mut is_waiting = false;
        members.retain(|&id| {
            if is_waiting {
                return true;
            }
            let Some(scanner) = self
                .states
                .get_mut(&id)
                .and_then(|state| state.scanner.as_mut())
            else {
                return false;
            };
            let run = InRun {
                settled: adjacent.settled_in(id),
                forwarded_len: &mut adjacent.forwarded_len,
            };
            is_waiting = run.settled == 0 && scanner.scanned > 0;
            scanner.forward(
                &mut self.scanners,
                &self.transcript.lanes[id],
                id,
                Some(run),
            );
            !scanner.is_finished
        });
        adjacent.members = members;
    }

    fn end_run(&mut self, choice: u64) {
        if let Some(adjacent) = self.adjacent.get_mut(&choice) {
            adjacent.end_scanning(&mut self.scanners, &mut self.transcript, choice);
        }
        self.forward_run(choice);
        if let Some(adjacent) = self.adjacent.get_mut(&choice) {
            adjacent.end_reading(&mut self.scanners, choice);
        }
    }

    fn forget_if_done(&mut self, id: LaneId) {
        if self
            .states
            .get(&id)
            .is_some_and(|state| state.has_ended && state.queued == 0)
        {
            self.states.remove(&id);
            if !self.keeps_text {
                self.transcript.remove_lane(id);
            }
        }
    }
}
