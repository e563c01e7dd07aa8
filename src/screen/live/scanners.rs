//! The live checks of one stream.

use std::collections::BTreeMap;

use super::relay::Relay;
use crate::check::{LiveCheck, LiveMode, Phase, Streaming, TextId};
use crate::finding::Finding;
use crate::screen::plan::{CheckRef, Checks};
use crate::transcript::{About, Edits, LaneId, Transcript};
use crate::wire::{Edit, Signals};

pub(super) struct Running {
    pub(super) check: CheckRef,
    pub(super) mode: LiveMode,
    /// It may edit the text. Any other reads the result.
    edits: bool,
    /// For each growing text that an earlier check may edit too.
    relays: BTreeMap<TextId, Relay>,
    pub(super) scanner: Option<Box<dyn LiveCheck>>,
}

pub(super) struct Scanners(pub(super) Vec<Running>);

impl Scanners {
    /// None of the checks may be one that holds the stream.
    pub(super) fn start(checks: &Checks) -> Self {
        let mut all = Vec::with_capacity(checks.list.len());
        for check in &checks.list {
            let Streaming::Live(mode) = check.streaming(&checks.cx) else {
                unreachable!("a stream that {} holds is not live", check.id());
            };
            all.push(Running {
                check: check.clone(),
                mode,
                edits: check.phase() == Phase::Mask,
                relays: BTreeMap::new(),
                scanner: check.scanner(&checks.cx),
            });
        }
        Self(all)
    }

    /// Gives written text to the checks that edit. Returns their edits, and how much is settled.
    pub(super) fn edit(
        &mut self,
        id: TextId,
        about: &About<'_>,
        text: &str,
        end: bool,
    ) -> (Vec<Edit>, usize) {
        let mut edits = Vec::new();
        let mut settled = usize::MAX;
        let mut is_first = true;
        for running in self.0.iter_mut().filter(|running| running.edits) {
            let Some(scanner) = running.scanner.as_mut().filter(|it| it.reads(about)) else {
                continue;
            };
            if is_first {
                edits = scanner.push(id, about, text, end);
                settled = scanner.settled(id);
                is_first = false;
                continue;
            }
            let relay = running.relays.entry(id).or_default();
            let edited = relay.pass_on(text, &edits, settled);
            for edit in scanner.push(id, about, &edited, end) {
                edits.push(relay.written_edit(edit));
            }
            if end {
                running.relays.remove(&id);
            } else {
                settled = relay.settle(scanner.settled(id));
            }
        }
        (edits, settled)
    }

    /// Gives settled and edited text to the other checks.
    pub(super) fn read(&mut self, id: TextId, about: &About<'_>, text: &str, end: bool) {
        for running in self.0.iter_mut().filter(|running| !running.edits) {
            if let Some(scanner) = running
                .scanner
                .as_mut()
                .filter(|scanner| scanner.reads(about))
            {
                scanner.push(id, about, text, end);
            }
        }
    }

    /// How much of what `read` was given can no longer stop the stream.
    pub(super) fn cleared(&self, id: TextId) -> usize {
        let stoppers = self
            .0
            .iter()
            .filter(|running| !running.edits && running.mode.may_stop);
        let scanners = stoppers.filter_map(|running| running.scanner.as_ref());
        scanners
            .map(|scanner| scanner.settled(id))
            .min()
            .unwrap_or(usize::MAX)
    }

    /// Runs every check on a lane that is complete.
    pub(super) fn read_whole(&mut self, transcript: &mut Transcript, id: LaneId) {
        for running in &mut self.0 {
            let Some(scanner) = &mut running.scanner else {
                continue;
            };
            let lane = &transcript.lanes[id];
            if !scanner.reads(&lane.about()) {
                continue;
            }
            let mut edits = Edits::default();
            for text in lane.texts(id) {
                if scanner.reads(&text.about) {
                    scanner.read_whole(&text, &mut edits);
                }
            }
            if let Some(call) = lane.tool_call() {
                scanner.read_call(&call);
            }
            transcript.apply(edits);
        }
    }

    /// Whether any check reads such a text.
    pub(super) fn any_reads(&self, about: &About<'_>) -> bool {
        self.scanners().any(|scanner| scanner.reads(about))
    }

    /// Whether a check that reads such a text may stop the stream or edit it.
    pub(super) fn any_guards(&self, about: &About<'_>) -> bool {
        let stoppers = self.0.iter().filter(|running| running.mode.may_stop);
        stoppers
            .filter_map(|running| running.scanner.as_ref())
            .any(|scanner| scanner.guards(about))
    }

    pub(super) fn let_words_go(&mut self, id: TextId) -> bool {
        let mut any = false;
        for scanner in self
            .0
            .iter_mut()
            .filter_map(|running| running.scanner.as_mut())
        {
            any |= scanner.let_words_go(id);
        }
        any
    }

    pub(super) fn note(&mut self, signals: Signals) {
        for scanner in self
            .0
            .iter_mut()
            .filter_map(|running| running.scanner.as_mut())
        {
            scanner.note(signals);
        }
    }

    pub(super) fn found_count(&self) -> usize {
        self.scanners().map(|scanner| scanner.found_count()).sum()
    }

    pub(super) fn findings(&self) -> Vec<Finding> {
        self.scanners()
            .flat_map(|scanner| scanner.findings())
            .collect()
    }

    pub(super) fn redactions(&self) -> Vec<Finding> {
        self.scanners()
            .flat_map(|scanner| scanner.redactions())
            .collect()
    }

    fn scanners(&self) -> impl Iterator<Item = &dyn LiveCheck> {
        self.0
            .iter()
            .filter_map(|running| running.scanner.as_deref())
    }
}
