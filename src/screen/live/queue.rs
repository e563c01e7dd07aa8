//! Decides which events of a live stream may go out.

use bytes::Bytes;

use super::scanners::Scanners;
use super::texts::Texts;
use crate::check::{Context, Withhold};
use crate::finding::{Finding, Rank, strictest};
use crate::io::offload::offload;
use crate::screen::plan::{CheckRef, Checks};
use crate::screen::whole::Screened;
use crate::transcript::{Lane, Transcript};
use crate::verdict::Hint;
use crate::wire::{Continuity, Event, LaneKind, Unreadable};

/// The most choices, blocks and tool calls that may be open at once.
const MAX_OPEN_LANES: usize = 1024;

pub(crate) struct ReleaseQueue {
    cx: Context,
    texts: Texts,
    /// The closing events wait for the end.
    holds_closing: bool,
    /// So do calls to tools that write.
    holds_writes: bool,
    /// No event says that it is a closing one, so the latest always might be.
    ends_unmarked: bool,
    /// The size of the released text that is kept for the end.
    kept: usize,
    /// Events are numbered as they come. These are the front's number, and that of the first closing one.
    front: usize,
    closing: Option<usize>,
    found_count: usize,
}

/// An event that may go out.
pub(crate) struct Released {
    pub(crate) bytes: Bytes,
    pub(crate) holds_json: bool,
}

impl ReleaseQueue {
    /// With `holds_closing`, the closing events wait for the end even if no check needs that.
    pub(crate) fn new(checks: &Checks, holds_closing: bool, ends_unmarked: bool) -> Self {
        let scanners = Scanners::start(checks);
        let modes = || scanners.0.iter().map(|running| running.mode);
        let keeps_text = modes().any(|mode| mode.at_end.is_some());
        let limit = checks.cx.policy.model().limits.answer_bytes;
        Self {
            cx: checks.cx.clone(),
            holds_closing: holds_closing || keeps_text || modes().any(|mode| mode.may_hint),
            holds_writes: modes().any(|mode| mode.at_end == Some(Withhold::Writes)),
            texts: Texts::new(Transcript::new(limit), scanners, keeps_text),
            ends_unmarked,
            kept: 0,
            front: 0,
            closing: None,
            found_count: 0,
        }
    }

    pub(crate) fn push(&mut self, event: Event) -> Result<(), Unreadable> {
        let signals = event.signals;
        let closes = event.closes.clone();
        let is_written = |kind| !matches!(kind, LaneKind::Auxiliary | LaneKind::MaskOnly);
        let mut spans = event.spans.iter().filter(|span| !span.text.is_empty());
        let has_text = spans.clone().any(|span| is_written(span.lane.kind));
        let repeats_answer = signals.last
            && spans
                .clone()
                .any(|span| span.lane.continuity == Continuity::Repeat);
        let answering = spans
            .find(|span| span.lane.kind == LaneKind::Prose)
            .map(|span| span.lane.choice);
        let may_hold_hints = signals.finishing || (self.ends_unmarked && event.hint_slot.is_some());
        let queued_before = self.transcript().queue.len();

        self.texts.transcript.push(event)?;
        if self.transcript().queue.len() == queued_before {
            return Ok(());
        }
        if may_hold_hints || (signals.last && self.closing.is_none()) {
            self.closing = Some(self.front + queued_before);
        } else if has_text {
            self.closing = None;
        }
        if repeats_answer {
            self.texts.finish();
            self.texts.forget_blocks();
        }
        self.texts.scanners.note(signals);
        self.texts.read_last_event();
        if let Some(choice) = answering.filter(|_| queued_before > 0) {
            self.texts.leave_reasoning(choice);
        }
        for close in closes {
            self.texts.close(close);
        }
        if signals.last {
            self.texts.finish();
        }
        if self.texts.open_count() > MAX_OPEN_LANES {
            return Err(Unreadable::TooLarge);
        }
        Ok(())
    }

    /// Says that no event will follow.
    pub(crate) fn finish(&mut self) {
        self.texts.finish();
    }

    /// Whether a check has found a reason to stop since this was last asked.
    pub(crate) fn must_stop(&mut self) -> bool {
        let found_count = self.texts.scanners.found_count();
        let has_news = found_count > self.found_count;
        self.found_count = found_count;
        has_news && strictest(&self.findings()) > Some(Rank::Hint)
    }

    /// What has been found so far.
    pub(crate) fn findings(&self) -> Vec<Finding> {
        self.texts.scanners.findings()
    }

    /// One for each check that has changed a text, for the audit.
    pub(crate) fn redactions(&self) -> Vec<Finding> {
        self.texts.scanners.redactions()
    }

    /// The checks that have seen nothing of a stream that ends early.
    pub(crate) fn checks_left_for_the_end(&self) -> impl Iterator<Item = &CheckRef> {
        let waiting = self
            .texts
            .scanners
            .0
            .iter()
            .filter(|running| running.scanner.is_none());
        waiting.map(|running| &running.check)
    }

    pub(crate) fn transcript(&self) -> &Transcript {
        &self.texts.transcript
    }

    /// The next event, if it is cleared. The caller must have asked `must_stop` first.
    pub(crate) fn release(&mut self) -> Option<Released> {
        let is_closing = self.closing.is_some_and(|closing| self.front >= closing);
        if (self.holds_closing && is_closing) || !self.is_cleared(0) {
            return None;
        }
        // Logprobs without text run ahead of the text that they spell.
        let queue = &self.transcript().queue;
        let front = &queue[0];
        if !front.event.token_copies.is_empty()
            && front.parts.is_empty()
            && !front.event.signals.finishing
        {
            let mut ahead = queue.iter().take(MAX_OPEN_LANES);
            let next = ahead.position(|it| !it.parts.is_empty() || it.event.signals.finishing)?;
            if !self.is_cleared(next) {
                return None;
            }
        }
        let queued = self.texts.transcript.pop()?;
        self.front += 1;
        for part in &queued.parts {
            self.texts.share_edits(part.lane);
        }
        let bytes = self.transcript().render_one(&queued, &[]);
        let limit = self.cx.policy.model().limits.answer_bytes;
        for part in &queued.parts {
            let is_first = part.range.start == 0;
            self.kept += part.range.len() + if is_first { size_of::<Lane>() } else { 0 };
            self.texts.keeps_text &= self.kept <= limit;
            self.texts.release(part.lane, part.range.end, limit);
        }
        Some(Released {
            bytes,
            holds_json: queued.event.hint_slot.is_some(),
        })
    }

    /// The memory that the stream takes now, roughly.
    pub(crate) fn size(&self) -> usize {
        self.transcript().size() + if self.texts.keeps_text { self.kept } else { 0 }
    }

    /// Runs the checks that waited for the whole answer, and gives the findings of all.
    pub(crate) async fn final_findings(&mut self) -> Vec<Finding> {
        self.share_all_edits();
        let mut findings = Vec::new();
        let mut at_end = Vec::new();
        for running in &self.texts.scanners.0 {
            if running.mode.at_end.is_some() && self.texts.keeps_text {
                at_end.push(running.check.clone());
                continue;
            }
            if let Some(scanner) = &running.scanner {
                findings.extend(scanner.findings());
            }
            if running.mode.at_end.is_some() {
                findings.push(
                    running
                        .check
                        .not_checked(&self.cx, "needs more text than the policy's limits allow"),
                );
            }
        }
        if at_end.is_empty() {
            return findings;
        }
        let mut whole = std::mem::replace(&mut self.texts.transcript, Transcript::new(0));
        whole.count_released(self.kept);
        let screened = offload(whole.size(), move || Screened::new(whole)).await;
        let screened = Screened {
            findings,
            ..screened
        }
        .run_all(&self.cx, &at_end)
        .await;
        self.texts.transcript = screened.transcript;
        screened.findings
    }

    /// All that is still withheld, once the answer has passed.
    pub(crate) fn release_rest(&self, hints: &[Hint]) -> Bytes {
        self.transcript().render(hints)
    }

    fn share_all_edits(&mut self) {
        let parts = self
            .transcript()
            .queue
            .iter()
            .flat_map(|queued| &queued.parts);
        for lane in parts.map(|part| part.lane).collect::<Vec<_>>() {
            self.texts.share_edits(lane);
        }
    }

    /// Whether there is a queued event at `position`, and all its text can go out.
    fn is_cleared(&mut self, position: usize) -> bool {
        let Some(queued) = self.transcript().queue.get(position) else {
            return false;
        };
        for number in 0..queued.parts.len() {
            let part = &self.transcript().queue[position].parts[number];
            let (id, end) = (part.lane, part.range.end);
            let tool = self.transcript().lanes[id].tool.as_ref();
            let awaits_the_end = self.holds_writes
                && tool.is_some_and(|tool| !self.cx.policy.only_reads(&tool.name));
            if awaits_the_end || !self.texts.is_cleared(id, end) {
                return false;
            }
        }
        true
    }
}
