//! An answer that comes in pieces, without HTTP.

use std::fmt;

use super::steps::Steps;
use crate::call::OpenStream;
use crate::rejection::Rejection;
use crate::screen::ReleaseQueue;
use crate::text::{Role, Text};
use crate::verdict::Stage;
use crate::wire::{Event, Unreadable};

/// Screens an answer delta by delta. [`Screening::answer_stream`](crate::Screening::answer_stream) begins one.
///
/// It is live or held as the same stream would be in the layer. A held one gives all of its text at the end.
///
/// ```
/// # use tower_guardrails::{Rejection, Screening};
/// # async fn show(call: Screening, deltas: Vec<String>) -> Result<(), Rejection> {
/// let mut stream = call.answer_stream();
/// for delta in deltas {
///     print!("{}", stream.push(&delta)?);
/// }
/// println!("{}", stream.finish().await?);
/// # Ok(()) }
/// ```
#[must_use = "the last of the text comes from `finish`"]
pub struct AnswerStream {
    steps: Steps,
    state: State,
    /// `None` once it has been rejected.
    open: Option<OpenStream>,
}

enum State {
    Held(String),
    Live(Box<Live>),
    Stopped(Rejection),
}

struct Live {
    steps: Steps,
    screening: ReleaseQueue,
    /// Reads what `screening` lets go, if the prompt has placeholders.
    restoring: Option<ReleaseQueue>,
    /// Its end is on record.
    is_concluded: bool,
}

impl AnswerStream {
    pub(super) fn new(steps: Steps) -> Self {
        if let Err(rejection) = steps.prompt_has_passed() {
            let state = State::Stopped(rejection);
            return Self {
                steps,
                state,
                open: None,
            };
        }
        let checks = steps.call.answer_checks();
        let open = Some(steps.call.report.open_stream());
        if checks.holds_stream() {
            let state = State::Held(String::new());
            return Self { steps, state, open };
        }
        let restoring = steps.restoring();
        let state = State::Live(Box::new(Live {
            steps: steps.clone(),
            screening: ReleaseQueue::new(&checks, false, false),
            restoring: restoring.map(|checks| ReleaseQueue::new(&checks, false, false)),
            is_concluded: false,
        }));
        Self { steps, state, open }
    }

    /// Takes the next delta, and gives the text that may now be shown. That is often empty.
    ///
    /// # Errors
    ///
    /// The rejection that stops the answer. Every later call repeats it.
    pub fn push(&mut self, delta: &str) -> Result<String, Rejection> {
        let pushed = match &mut self.state {
            State::Stopped(rejection) => return Err(rejection.clone()),
            State::Live(live) => live.push(delta),
            State::Held(text)
                if text.len() + delta.len() > self.steps.call.limits().answer_bytes =>
            {
                let rejection = Rejection::bad_answer(Unreadable::TooLarge);
                Err(self.steps.refuse(rejection))
            }
            State::Held(text) => {
                text.push_str(delta);
                Ok(String::new())
            }
        };
        if let Err(rejection) = &pushed {
            self.state = State::Stopped(rejection.clone());
            if let Some(mut open) = self.open.take() {
                open.has_verdict = true;
            }
        }
        pushed
    }

    /// Says that the model has finished, runs the checks that need all of the answer, and gives the rest of it.
    ///
    /// If the model fails instead, drop the stream: what was undecided is then never shown.
    ///
    /// # Errors
    ///
    /// The rejection that stops the answer, or for a held one, one that [asks for a retry](Rejection::asks_for_retry).
    pub async fn finish(self) -> Result<String, Rejection> {
        let rest = match self.state {
            State::Stopped(rejection) => Err(rejection),
            State::Live(mut live) => live.finish().await,
            State::Held(text) => {
                let texts = vec![Text::new(Role::Assistant, text)];
                let screened = self.steps.run(Stage::Answer, texts).await;
                screened.map(|mut texts| texts.remove(0))
            }
        };
        if let Some(mut open) = self.open {
            open.has_verdict = true;
        }
        rest
    }
}

impl Live {
    fn push(&mut self, delta: &str) -> Result<String, Rejection> {
        if let Err(fault) = push_delta(&mut self.screening, delta) {
            return Err(self.fail(fault));
        }
        self.stop_if_denied()?;
        let cleared = released(&mut self.screening);
        self.restored(cleared, false)
    }

    async fn finish(&mut self) -> Result<String, Rejection> {
        self.screening.finish();
        self.stop_if_denied()?;
        let mut findings = self.screening.final_findings().await;
        self.conclude(&mut findings)?;
        let rest = String::from_utf8_lossy(&self.screening.release_rest(&[])).into_owned();
        self.restored(rest, true)
    }

    fn stop_if_denied(&mut self) -> Result<(), Rejection> {
        if !self.screening.must_stop() {
            return Ok(());
        }
        self.conclude(&mut self.screening.findings())
    }

    fn conclude(&mut self, findings: &mut [crate::finding::Finding]) -> Result<(), Rejection> {
        self.is_concluded = true;
        let redactions = self.screening.redactions();
        self.steps
            .conclude(Stage::Answer, findings, &redactions, false)
    }

    fn restored(&mut self, text: String, is_end: bool) -> Result<String, Rejection> {
        let Some(restoring) = &mut self.restoring else {
            return Ok(text);
        };
        if let Err(fault) = push_delta(restoring, &text) {
            return Err(self.fail(fault));
        }
        if is_end {
            restoring.finish();
        }
        Ok(released(restoring))
    }

    fn fail(&mut self, fault: Unreadable) -> Rejection {
        if !std::mem::replace(&mut self.is_concluded, true) {
            self.steps.call.audit_early_end(&self.screening);
        }
        self.steps.refuse(Rejection::bad_answer(fault))
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        if !self.is_concluded {
            self.steps.call.audit_abandoned(&self.screening);
        }
    }
}

pub(super) fn push_delta(queue: &mut ReleaseQueue, delta: &str) -> Result<(), Unreadable> {
    if delta.is_empty() {
        return Ok(());
    }
    queue.push(Event::of_delta(delta))
}

pub(super) fn released(queue: &mut ReleaseQueue) -> String {
    let mut text = String::new();
    while let Some(event) = queue.release() {
        text.push_str(&String::from_utf8_lossy(&event.bytes));
    }
    text
}

impl fmt::Debug for AnswerStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AnswerStream").finish_non_exhaustive()
    }
}
