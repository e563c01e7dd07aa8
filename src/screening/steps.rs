//! The steps that whole texts, streams and scans share.

use std::sync::Arc;

use crate::call::{Call, LayerConfig};
use crate::check::judge::conversation;
use crate::check::{Phase, content_of};
use crate::content::{Background, Lazy};
use crate::finding::{Finding, feedback_turn};
use crate::io::offload::offload;
use crate::memory::SCREENING_FACTOR;
use crate::pipeline::unreadable;
use crate::policy::CallPolicy;
use crate::rejection::Rejection;
use crate::screen::{Checks, Screened, run_at_once, screen};
use crate::text::Text;
use crate::transcript::Transcript;
use crate::verdict::Stage;
use crate::wire::Unreadable;

/// One call under one layer's checks.
#[derive(Clone)]
pub(super) struct Steps {
    pub(super) call: Arc<Call>,
    layer: Arc<LayerConfig>,
}

impl Steps {
    pub(super) fn begin(layer: &Arc<LayerConfig>, policy: Arc<CallPolicy>) -> Self {
        let call = Arc::new(Call::without_request(&layer.policy, policy));
        if let Some(plan) = &layer.answer {
            call.join(layer, plan);
        }
        let layer = layer.clone();
        Self { call, layer }
    }

    pub(super) fn checks(&self, stage: Stage) -> Checks {
        if stage == Stage::Answer {
            return Checks::clone(&self.call.answer_checks());
        }
        let mut plan = self.layer.prompt.clone().unwrap_or_default();
        plan.judge.clone_from(&self.call.state().plan.judge);
        let mut checks = plan.checks(&self.call.policy, stage);
        checks.cx.placeholders = self.call.placeholders();
        checks
    }

    /// Runs the checks, and keeps of a prompt what the answer's checks will need. Nothing is audited.
    pub(super) async fn screen(
        &self,
        checks: &Checks,
        texts: Vec<Text>,
    ) -> Result<Screened, Rejection> {
        let (call, stage) = (&self.call, checks.cx.stage);
        let size: usize = texts.iter().map(|text| text.as_str().len()).sum();
        let limit = match stage {
            Stage::Prompt => call.limits().request_bytes,
            Stage::Answer => call.limits().answer_bytes,
        };
        if size > limit {
            return Err(unreadable(stage, Unreadable::TooLarge));
        }
        let mut room = call.room();
        if room.resize(SCREENING_FACTOR * size).await.is_err() {
            return Err(unreadable(stage, Unreadable::NoRoom));
        }
        let mut screened = screen(checks, Transcript::of_texts(stage, texts)).await;
        if stage == Stage::Answer {
            return Ok(screened);
        }
        if let Some(placeholders) = screened.placeholders.take() {
            call.set_placeholders(placeholders);
        }
        if call.policy.a_judge_sees_prompt() {
            call.set_conversation(conversation(&call.policy, &screened.transcript));
        }
        if call.has_output_guardrails() {
            let prompt = content_of(&checks.cx, &screened.transcript);
            call.set_background(Background {
                prompt: Some(Lazy::new(move || Some(prompt))),
                ..Background::default()
            });
        }
        Ok(screened)
    }

    /// Puts a stage's outcome on record.
    pub(super) fn conclude(
        &self,
        stage: Stage,
        findings: &mut [Finding],
        redactions: &[Finding],
        may_retry: bool,
    ) -> Result<(), Rejection> {
        let call = &self.call;
        call.audit_redactions(stage, redactions);
        let retries = call.takes_retry(findings, may_retry);
        let Some(rejection) = Rejection::from_findings(stage, findings) else {
            call.pass(stage, findings);
            return Ok(());
        };
        if !retries {
            call.audit_rejection(&rejection, findings);
            return Err(rejection);
        }
        call.audit_retry(findings);
        let rejection = rejection.asking_for_retry(feedback_turn(findings));
        call.set_rejection(&rejection);
        Err(rejection)
    }

    /// No answer passes while the call's prompt stands rejected.
    pub(super) fn prompt_has_passed(&self) -> Result<(), Rejection> {
        match self.call.report.rejection() {
            Some(rejection) if rejection.stage() == Stage::Prompt => Err(rejection),
            _ => Ok(()),
        }
    }

    /// Puts on record that texts could not be screened.
    pub(super) fn refuse(&self, rejection: Rejection) -> Rejection {
        self.call.audit_rejection(&rejection, &[]);
        rejection
    }

    /// The pass that gives an answer the values of the prompt's placeholders, if that has any.
    pub(super) fn restoring(&self) -> Option<Checks> {
        let placeholders = self.call.placeholders()?;
        Some(Checks::restoring(&self.call.policy, placeholders))
    }

    /// All steps for complete texts.
    pub(super) async fn run(
        &self,
        stage: Stage,
        texts: Vec<Text>,
    ) -> Result<Vec<String>, Rejection> {
        if stage == Stage::Answer {
            self.prompt_has_passed()?;
        }
        let count = texts.len();
        let screened = self.screen(&self.checks(stage), texts).await;
        let mut screened = screened.map_err(|rejection| self.refuse(rejection))?;
        self.conclude(stage, &mut screened.findings, &screened.redactions, true)?;
        let mut transcript = screened.transcript;
        if stage == Stage::Answer
            && let Some(checks) = self.restoring()
        {
            let size = transcript.size();
            let restored = offload(size, move || {
                run_at_once(&checks, &[Phase::Mask], transcript)
            });
            transcript = restored.await.transcript;
        }
        Ok(transcript.edited_texts(count))
    }
}
