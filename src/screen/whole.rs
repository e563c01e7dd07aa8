//! Runs checks on a complete prompt or answer.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use tower::BoxError;

use super::plan::{CheckRef, Checks};
use crate::check::{Checked, Context, Pending, Phase, Placeholders, Work};
use crate::finding::{Finding, Rank, strictest};
use crate::io::offload::{LARGE, offload};
use crate::meter;
use crate::place::Place;
use crate::transcript::Transcript;
use crate::verdict::Hint;
use crate::wire::{Event, Route};

pub(crate) struct Screened {
    /// With the checks' edits.
    pub(crate) transcript: Box<Transcript>,
    pub(crate) findings: Vec<Finding>,
    /// One for each check that changed a text, for the audit.
    pub(crate) redactions: Vec<Finding>,
    /// The call's placeholders, if a check has added to them.
    pub(crate) placeholders: Option<Arc<Placeholders>>,
    /// In the text as it was written. Only with `Context::locates`.
    pub(crate) places: Vec<Place>,
    /// A check has failed to hide what it should.
    pub(crate) is_unmasked: bool,
}

pub(crate) async fn screen(checks: &Checks, transcript: Box<Transcript>) -> Screened {
    let start = Instant::now();
    let unfinished = if transcript.is_finished() {
        0
    } else {
        transcript.size()
    };
    let mut screened = offload(unfinished, move || Screened::new(transcript)).await;
    // The time that judges take is measured on its own.
    let (early, judges) = checks.list.split_at(
        checks
            .list
            .partition_point(|check| check.phase() < Phase::Judge),
    );
    screened = screened.run_all(&checks.cx, early).await;
    let stage = checks.cx.stage.as_str();
    meter::time(
        meter::SCREENING_SECONDS,
        &[("stage", stage.into())],
        start.elapsed(),
    );
    screened.run_all(&checks.cx, judges).await
}

/// Masks what holds no answer, such as a provider's error.
pub(crate) fn mask_only(checks: &Checks, event: Event) -> Screened {
    run_at_once(checks, &[Phase::Mask], Transcript::of(event))
}

/// Runs the checks of some phases whose work is done at once, so that it needs no runtime.
pub(crate) fn run_at_once(
    checks: &Checks,
    phases: &[Phase],
    transcript: Box<Transcript>,
) -> Screened {
    let mut screened = Screened::new(transcript);
    for check in checks
        .list
        .iter()
        .filter(|check| phases.contains(&check.phase()))
    {
        if let Work::Done(checked) = check.run(&checks.cx, &screened.transcript) {
            screened.accept(&checks.cx, check, Ok(checked));
        }
    }
    screened
}

/// A tool's arguments as they would be masked in an error: JSON by its values, or else as a text.
pub(crate) fn mask_for_reviewer(checks: &Checks, arguments: &str) -> String {
    let event = Route::read_for_masking(Bytes::copy_from_slice(arguments.as_bytes()));
    String::from_utf8_lossy(&mask_only(checks, event).render(&[])).into_owned()
}

impl Screened {
    pub(super) fn new(mut transcript: Box<Transcript>) -> Self {
        transcript.finish();
        Self {
            transcript,
            findings: Vec::new(),
            redactions: Vec::new(),
            placeholders: None,
            places: Vec::new(),
            is_unmasked: false,
        }
    }

    /// The body to deliver. It takes all of `self`, so that a large one is also freed where this runs.
    pub(crate) fn render(self, hints: &[Hint]) -> Bytes {
        self.transcript.render(hints)
    }

    pub(super) async fn run_all(mut self, cx: &Context, mut checks: &[CheckRef]) -> Self {
        while !checks.is_empty() {
            let size = self.transcript.size();
            let waiting;
            if size < LARGE {
                waiting = self.run_until_one_waits(cx, checks);
            } else {
                let (cx, checks) = (cx.clone(), checks.to_vec());
                (self, waiting) = Box::pin(offload(size, move || {
                    let waiting = self.run_until_one_waits(&cx, &checks);
                    (self, waiting)
                }))
                .await;
            }
            let Some((position, pending)) = waiting else {
                break;
            };
            self = Box::pin(self.wait_for(cx, &checks[position], pending)).await;
            checks = &checks[position + 1..];
        }
        self
    }

    /// Gives the position and the work of the first check that is not done at once.
    fn run_until_one_waits(
        &mut self,
        cx: &Context,
        checks: &[CheckRef],
    ) -> Option<(usize, Pending)> {
        for (position, check) in checks.iter().enumerate() {
            if self.skips(cx, check.phase()) {
                continue;
            }
            let mut cx = Cow::Borrowed(cx);
            if self.placeholders.is_some() {
                cx.to_mut().placeholders.clone_from(&self.placeholders);
            }
            match check.run(&cx, &self.transcript) {
                Work::Done(checked) => self.accept(&cx, check, Ok(checked)),
                Work::Pending(pending) => return Some((position, pending)),
            }
        }
        None
    }

    /// Whether a phase can no longer change the outcome, or would show a model what should have been hidden.
    fn skips(&self, cx: &Context, phase: Phase) -> bool {
        if self.is_unmasked && matches!(phase, Phase::Detect | Phase::Judge) {
            return true;
        }
        match strictest(&self.findings) {
            Some(Rank::Deny) if !cx.locates => phase > Phase::Rules,
            Some(Rank::Deny | Rank::Retry) => phase == Phase::Judge,
            _ => false,
        }
    }

    async fn wait_for(mut self, cx: &Context, check: &CheckRef, pending: Pending) -> Self {
        let result = match check.time_limit(cx) {
            Some(limit) => tokio::time::timeout(limit, pending)
                .await
                .unwrap_or_else(|late| Err(late.into())),
            None => pending.await,
        };
        let (cx, check) = (cx.clone(), check.clone());
        offload(self.transcript.size(), move || {
            let checked = result.and_then(|finish| finish(&self.transcript));
            self.accept(&cx, &check, checked);
            self
        })
        .await
    }

    fn accept(&mut self, cx: &Context, check: &CheckRef, result: Result<Checked, BoxError>) {
        let mut checked = match result {
            Ok(checked) => checked,
            Err(error) => {
                let finding = check.not_checked(cx, "failed");
                return self.findings.push(Finding {
                    error: Some(error.into()),
                    ..finding
                });
            }
        };
        if !checked.places.is_empty() {
            self.transcript.lanes[0].move_to_written(&mut checked.places);
            self.places.append(&mut checked.places);
        }
        self.is_unmasked |= checked.leaves_unmasked;
        if checked.edits.are_too_many(self.transcript.size()) {
            self.is_unmasked = true;
            return self
                .findings
                .push(check.not_checked(cx, "would change too many places"));
        }
        for finding in &mut checked.findings {
            if finding.rank == Rank::Retry && cx.policy.has_messages {
                finding.rank = Rank::Deny;
            }
        }
        self.findings.append(&mut checked.findings);
        if self.transcript.apply(checked.edits) && checked.redactions.is_empty() {
            checked
                .redactions
                .push(Finding::new(Rank::Hint, check.id(), ""));
        }
        self.redactions.append(&mut checked.redactions);
        if checked.placeholders.is_some() {
            self.placeholders = checked.placeholders;
        }
    }
}
