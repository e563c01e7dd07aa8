//! Exact release: an event goes out as soon as none of its text can still be part of a secret or a forbidden term.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;

use super::transcript::{LaneId, Transcript};
use super::view::is_searched;
use super::watch::{Joined, Terms, Watch};
use crate::policy::{Action, CallPolicy};
use crate::terms::{Hit, Scanner, Term, Use};
use crate::text::Text;
use crate::verdict::{Hint, Stage};
use crate::wire::{Continuity, Event, LaneKind, Unreadable};

/// The most choices, blocks and tool calls that may be open at once.
const MAX_OPEN_LANES: usize = 1024;

/// What the call's plan asks of a live stream.
#[derive(Clone, Copy)]
pub(crate) struct LiveRules {
    /// Search the call's lists.
    pub(crate) terms: bool,
    /// Keep all text, for a check at the end.
    pub(crate) keep_text: bool,
    /// Withhold writing tool calls until the end, for a judge that can block.
    pub(crate) hold_writes: bool,
    /// Withhold the closing events until the end.
    pub(crate) hold_closing: bool,
    /// No event says that it is a closing one, so the latest always might be.
    pub(crate) ends_unmarked: bool,
}

/// What is known about a lane.
#[derive(Default)]
struct State {
    /// `None` for a tool call, and for a text that came whole.
    watch: Option<Box<Watch>>,
    ended: bool,
    /// How many queued spans belong to it.
    queued: usize,
    /// It is reasoning, and the answer has not gone on since it last did.
    thinking: bool,
}

pub(crate) struct Live {
    scope: Arc<CallPolicy>,
    rules: LiveRules,
    /// A term that is found stops the stream.
    terms_block: bool,
    transcript: Transcript,
    states: BTreeMap<LaneId, State>,
    open: BTreeSet<LaneId>,
    joined: BTreeMap<u64, Joined>,
    found: BTreeSet<Term>,
    /// Bytes of released text that are kept for the end, or `None` if the text outgrew the limit.
    kept: Option<usize>,
    /// Events are numbered as they come. These are the front's number, and that of the first closing event.
    front: usize,
    closing: Option<usize>,
}

impl Live {
    pub(crate) fn new(scope: Arc<CallPolicy>, rules: LiveRules) -> Self {
        Self {
            terms_block: rules.terms
                && scope
                    .lists(Stage::Answer)
                    .any(|list| list.settings.action != Action::Report),
            transcript: Transcript::new(scope.model().limits.answer_bytes),
            scope,
            rules,
            states: BTreeMap::new(),
            open: BTreeSet::new(),
            joined: BTreeMap::new(),
            found: BTreeSet::new(),
            kept: rules.keep_text.then_some(0),
            front: 0,
            closing: None,
        }
    }

    pub(crate) fn push(&mut self, event: Event) -> Result<(), Unreadable> {
        let (signals, closes) = (event.signals, event.closes.clone());
        let writes = |kind| {
            matches!(
                kind,
                LaneKind::Prose | LaneKind::Refusal | LaneKind::Reasoning | LaneKind::Tool
            )
        };
        let has_text = event
            .spans
            .iter()
            .any(|span| writes(span.lane.kind) && !span.text.is_empty());
        let answering = event
            .spans
            .iter()
            .find(|span| span.lane.kind == LaneKind::Prose && !span.text.is_empty());
        let answering = answering
            .map(|span| span.lane.choice)
            .filter(|_| self.is_withholding());
        let may_hold_hints =
            signals.finishing || (self.rules.ends_unmarked && event.hint_slot.is_some());
        let number = self.front + self.transcript.queue.len();
        let is_resumed = |key| {
            self.transcript
                .continuing
                .get(key)
                .is_some_and(|id| !self.open.contains(id))
        };
        if event
            .spans
            .iter()
            .any(|span| !span.text.is_empty() && is_resumed(&span.lane))
        {
            // A client would join this to text that has been cleared as ended.
            return Err(Unreadable::Resumed);
        }
        let mut ending: Vec<LaneId> = closes
            .iter()
            .flat_map(|&it| self.transcript.closed_by(it))
            .map(|(_, id)| id)
            .collect();
        self.transcript.push(event)?;
        if may_hold_hints || (signals.last && self.closing.is_none()) {
            self.closing = Some(number);
        } else if has_text {
            self.closing = None;
        }

        let parts = self
            .transcript
            .queue
            .back()
            .into_iter()
            .flat_map(|queued| &queued.parts);
        let mut touched: Vec<LaneId> = Vec::new();
        for (id, end) in parts
            .map(|part| (part.lane, part.range.end))
            .collect::<Vec<_>>()
        {
            self.note_span(id, end);
            touched.extend((touched.last() != Some(&id)).then_some(id));
        }
        touched.extend(
            answering
                .into_iter()
                .flat_map(|choice| self.leave_reasoning(choice)),
        );
        for id in touched {
            self.advance(id, false);
        }
        ending.extend(
            closes
                .iter()
                .flat_map(|&it| self.transcript.closed_by(it))
                .map(|(_, id)| id),
        );
        ending.into_iter().for_each(|id| self.advance(id, true));
        closes
            .iter()
            .filter(|close| close.item.is_none())
            .for_each(|close| self.finish_joined(close.choice));
        if signals.last {
            self.finish();
        }
        if self.open.len() > MAX_OPEN_LANES {
            Err(Unreadable::TooLarge)
        } else {
            Ok(())
        }
    }

    /// Ends every lane.
    pub(crate) fn finish(&mut self) {
        self.open
            .clone()
            .into_iter()
            .for_each(|id| self.advance(id, true));
        self.joined
            .keys()
            .copied()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|choice| self.finish_joined(choice));
    }

    /// The forbidden terms found so far.
    pub(crate) fn found(&self) -> &BTreeSet<Term> {
        &self.found
    }

    pub(crate) fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    /// Whether an event is waiting.
    pub(crate) fn is_withholding(&self) -> bool {
        !self.transcript.queue.is_empty()
    }

    /// The whole answer, unless it was not to be kept or outgrew the limit.
    pub(crate) fn texts(&self) -> Option<Vec<Text>> {
        self.kept.map(|_| self.transcript.view().texts)
    }

    /// The next event if it is cleared, and whether it holds JSON. The caller must have looked at `found` first.
    pub(crate) fn release(&mut self) -> Option<(Bytes, bool)> {
        if (self.rules.hold_closing && self.closing.is_some_and(|closing| self.front >= closing))
            || !self.is_cleared(0)?
        {
            return None;
        }
        // Logprobs without text run ahead of the text that they spell.
        let front = self.transcript.queue.front()?;
        if !front.event.token_copies.is_empty()
            && front.parts.is_empty()
            && !front.event.signals.finishing
        {
            let next = self
                .transcript
                .queue
                .iter()
                .take(MAX_OPEN_LANES)
                .position(|it| !it.parts.is_empty() || it.event.signals.finishing);
            if !self.is_cleared(next?)? {
                return None;
            }
        }
        let queued = self.transcript.pop()?;
        self.front += 1;
        let bytes = self.transcript.render_one(&queued, &[]);
        self.kept = self.kept.map(|kept| {
            kept + queued
                .parts
                .iter()
                .map(|part| part.range.len().max(1))
                .sum::<usize>()
        });
        self.kept = self.kept.filter(|&kept| kept <= self.transcript.limit);
        queued
            .parts
            .iter()
            .for_each(|part| self.forget(part.lane, part.range.end));
        Some((bytes, queued.event.hint_slot.is_some()))
    }

    /// All that is still withheld, once the answer has passed.
    pub(crate) fn release_rest(&self, hints: &[Hint]) -> Bytes {
        self.transcript.render(hints)
    }

    fn note_span(&mut self, id: LaneId, end: usize) {
        let Some(lane) = self.transcript.lanes.get(&id) else {
            return;
        };
        let state = self.states.entry(id).or_insert_with(|| {
            self.open.insert(id);
            State {
                watch: (lane.key.continuity == Continuity::Stream && !lane.is_tool())
                    .then(Box::default),
                ..State::default()
            }
        });
        state.queued += 1;
        state.thinking = lane.key.kind == LaneKind::Reasoning;
        state.watch.iter_mut().for_each(|watch| watch.add_span(end));
        // Reasoning or a tool call after a finished block ends the run of adjacent blocks.
        let choice = lane.key.choice;
        let is_block = |id| {
            self.transcript
                .lanes
                .get(id)
                .is_some_and(|lane| lane.key.joins && lane.key.choice == choice)
        };
        if matches!(lane.key.kind, LaneKind::Tool | LaneKind::Reasoning)
            && !self.open.iter().any(is_block)
        {
            self.finish_joined(choice);
        }
    }

    /// The choice has begun its answer, which the last word of its reasoning must not hold back. Returns those lanes.
    fn leave_reasoning(&mut self, choice: u64) -> Vec<LaneId> {
        let mut lets_go = |id: &LaneId| {
            let (Some(state), Some(lane)) =
                (self.states.get_mut(id), self.transcript.lanes.get(id))
            else {
                return false;
            };
            lane.key.choice == choice
                && std::mem::take(&mut state.thinking)
                && state
                    .watch
                    .as_mut()
                    .is_some_and(|watch| watch.let_words_go(&self.scope.snapshot.detector))
        };
        self.open.iter().copied().filter(&mut lets_go).collect()
    }

    fn advance(&mut self, id: LaneId, end: bool) {
        let (Some(lane), Some(state)) =
            (self.transcript.lanes.get_mut(&id), self.states.get_mut(&id))
        else {
            return;
        };
        // A lane that no later event can reach is complete.
        let end = end || self.transcript.continuing.get(&lane.key) != Some(&id);
        if state.ended {
            return;
        }
        let (scope, found) = (&*self.scope, &mut self.found);
        let (search, detector) = (scope.search(Stage::Answer), &scope.snapshot.detector);
        let hit =
            &mut |hit: Hit| found.extend((hit.term.usage == Use::Forbidden).then_some(hit.term));
        if let Some(watch) = &mut state.watch {
            let searched = self.rules.terms
                && !scope.is_tool_step()
                && !matches!(lane.key.kind, LaneKind::Reasoning | LaneKind::MaskOnly);
            let joined = (searched && lane.key.joins)
                .then(|| self.joined.entry(lane.key.choice).or_default());
            watch.advance(
                lane,
                detector,
                searched.then_some(Terms {
                    search,
                    joined,
                    hit,
                }),
                end,
            );
        } else if end {
            lane.mask_whole(detector);
            let mut scanner = Scanner::default();
            for text in lane
                .texts(0)
                .iter()
                .filter(|text| self.rules.terms && is_searched(scope, Stage::Answer, text))
            {
                scanner.push(search, text.as_str(), hit);
                scanner.finish(search, hit);
            }
        }
        self.transcript.edited |= !lane.edits.is_empty();
        if end {
            state.ended = true;
            self.open.remove(&id);
            self.forget_if_done(id);
        }
    }

    fn finish_joined(&mut self, choice: u64) {
        if let Some(joined) = self.joined.get_mut(&choice) {
            let hit = &mut |hit: Hit| {
                self.found
                    .extend((hit.term.usage == Use::Forbidden).then_some(hit.term))
            };
            joined.finish(self.scope.search(Stage::Answer), hit);
        }
    }

    /// Whether all text of the queued event at `position` can go out.
    fn is_cleared(&mut self, position: usize) -> Option<bool> {
        let search = self.terms_block.then(|| self.scope.search(Stage::Answer));
        Some(
            self.transcript
                .queue
                .get(position)?
                .parts
                .iter()
                .all(|part| {
                    let (Some(lane), Some(state)) = (
                        self.transcript.lanes.get(&part.lane),
                        self.states.get_mut(&part.lane),
                    ) else {
                        return true;
                    };
                    match &mut state.watch {
                        Some(watch) => {
                            watch.cleared(
                                search,
                                self.joined.get(&lane.key.choice).filter(|_| lane.key.joins),
                            ) >= part.range.end
                        }
                        None if !lane.is_tool() || self.scope.only_reads(&lane.tool.name) => true,
                        None => !self.rules.hold_writes && (state.ended || !self.terms_block),
                    }
                }),
        )
    }

    /// Drops what a released span no longer needs, so that memory does not grow with the stream.
    fn forget(&mut self, id: LaneId, released: usize) {
        self.states.entry(id).and_modify(|state| state.queued -= 1);
        if let Some(lane) = self
            .transcript
            .lanes
            .get_mut(&id)
            .filter(|_| self.kept.is_none())
        {
            // A tool's arguments are searched whole.
            if !(lane.is_tool() && self.rules.terms && lane.text.len() <= self.transcript.limit) {
                lane.trim(released);
                lane.tool.forget_arguments();
            }
        }
        self.forget_if_done(id);
    }

    fn forget_if_done(&mut self, id: LaneId) {
        if self
            .states
            .get(&id)
            .is_some_and(|state| state.ended && state.queued == 0)
        {
            self.states.remove(&id);
            if self.kept.is_none()
                || self
                    .transcript
                    .lanes
                    .get(&id)
                    .is_some_and(|lane| lane.key.kind == LaneKind::MaskOnly)
            {
                self.transcript.lanes.remove(&id);
            }
        }
    }
}
