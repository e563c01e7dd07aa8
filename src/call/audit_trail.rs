//! Puts what happens to a call on record: in audit events, in its report and in its metric.

use std::time::SystemTime;

use super::state::{Call, Ending};
use crate::audit::{AuditEvent, Outcome};
use crate::finding::{Finding, NAMED_HOSTS, NAMED_TERMS, Rank, id, strictest};
use crate::io::headers::request_id;
use crate::rejection::{Rejection, RejectionCode};
use crate::screen::ReleaseQueue;
use crate::verdict::{HintKind, Stage};

/// The most hints that the report keeps of a stream of messages, which may never end.
const MAX_MESSAGE_HINTS: usize = 64;

impl Call {
    /// Audits the hints of a stage that passed, and puts them in the report.
    pub(crate) fn pass(&self, stage: Stage, findings: &[Finding]) {
        let mut new = findings.to_vec();
        let mut entries = self.report.entries();
        entries.rejection = None;
        if stage == Stage::Prompt {
            // Each prompt layer adds to what those further out have found.
            new.retain(|finding| !entries.prompt_hints.contains(&finding.for_caller()));
            entries
                .prompt_hints
                .extend(new.iter().map(Finding::for_caller));
        } else {
            entries.answer_hints = new.iter().map(Finding::for_caller).collect();
        }
        drop(entries);
        self.audit_hints(stage, &new);
        self.state().ending = Ending::Passed;
    }

    /// The same for one of an answer's messages. What became of the others stays on record.
    pub(crate) fn pass_message(&self, findings: &[Finding]) {
        let mut entries = self.report.entries();
        for hint in findings.iter().map(Finding::for_caller) {
            let hints = &mut entries.answer_hints;
            if hints.len() < MAX_MESSAGE_HINTS && !hints.contains(&hint) {
                hints.push(hint);
            }
        }
        let has_passed = entries.rejection.is_none();
        drop(entries);
        self.audit_hints(Stage::Answer, findings);
        if has_passed {
            self.state().ending = Ending::Passed;
        }
    }

    /// Makes a rejection the call's outcome, and audits it. `findings` are what led to it, if any did.
    pub(crate) fn audit_rejection(&self, rejection: &Rejection, findings: &[Finding]) {
        self.set_rejection(rejection);
        let outcome = match rejection.code() {
            RejectionCode::Blocked => Outcome::Blocked,
            RejectionCode::ApprovalRequired => Outcome::ApprovalRequired,
            RejectionCode::NotChecked => Outcome::NotChecked,
            RejectionCode::BadRequest => return,
        };
        let stage = rejection.stage();
        self.audit_hints(stage, findings);
        let mut event = self.stopping_event(stage, rejection.guardrail(), outcome, findings);
        event.approval_id = rejection.audited_approval_id().map(str::to_owned);
        self.handle.publish(&event);
    }

    /// Makes a rejection the call's outcome, without an audit event.
    pub(crate) fn set_rejection(&self, rejection: &Rejection) {
        self.report.entries().rejection = Some(rejection.clone());
        self.state().ending = Ending::Rejected(rejection.code());
    }

    /// Audits that an answer was dropped, and the provider is asked again.
    pub(crate) fn audit_retry(&self, findings: &[Finding]) {
        self.audit_hints(Stage::Answer, findings);
        if let Some(first) = findings.iter().find(|finding| finding.rank == Rank::Retry) {
            let event = self.stopping_event(
                Stage::Answer,
                &first.detail.guardrail,
                Outcome::Retried,
                findings,
            );
            self.handle.publish(&event);
        }
    }

    /// Audits that a call goes on since a reviewer approved it.
    pub(crate) fn audit_release(&self, stage: Stage, approval_id: &str) {
        let mut event = self.event(stage, id::APPROVAL, Outcome::Reported, &[]);
        event.approval_id = Some(approval_id.to_owned());
        self.handle.publish(&event);
    }

    /// Audits the hints among the findings. They are on record even if something else stops the call.
    pub(crate) fn audit_hints(&self, stage: Stage, findings: &[Finding]) {
        for finding in findings.iter().filter(|finding| finding.rank == Rank::Hint) {
            let outcome = match finding.detail.kind {
                HintKind::NotChecked => Outcome::NotChecked,
                HintKind::Violation => Outcome::Reported,
            };
            self.handle
                .publish(&self.event(stage, &finding.detail.guardrail, outcome, &[finding]));
        }
    }

    pub(crate) fn audit_redactions(&self, stage: Stage, redactions: &[Finding]) {
        for redaction in redactions {
            self.handle.publish(&self.event(
                stage,
                &redaction.detail.guardrail,
                Outcome::Redacted,
                &[redaction],
            ));
        }
    }

    /// What a live stream that ends early has delivered may have been masked, and may hold reported terms.
    pub(crate) fn audit_early_end(&self, queue: &ReleaseQueue) {
        self.audit_redactions(Stage::Answer, &queue.redactions());
        self.audit_hints(Stage::Answer, &queue.findings());
    }

    /// The same for one that its reader has left, so that the checks of its end never run.
    pub(crate) fn audit_abandoned(&self, queue: &ReleaseQueue) {
        self.audit_early_end(queue);
        for check in queue.checks_left_for_the_end() {
            self.audit(Stage::Answer, check.id(), Outcome::NotChecked);
        }
    }

    pub(crate) fn audit(&self, stage: Stage, guardrail: &str, outcome: Outcome) {
        self.handle
            .publish(&self.event(stage, guardrail, outcome, &[]));
    }

    /// The event of the strictest findings. That of an answer says what the provider was paid for.
    fn stopping_event(
        &self,
        stage: Stage,
        guardrail: &str,
        outcome: Outcome,
        findings: &[Finding],
    ) -> AuditEvent {
        let rank = strictest(findings);
        let decisive: Vec<_> = findings
            .iter()
            .filter(|finding| Some(finding.rank) == rank)
            .collect();
        let mut event = self.event(stage, guardrail, outcome, &decisive);
        if stage == Stage::Answer {
            let mut state = self.state();
            event.usage = std::mem::take(&mut state.usage);
            event.provider_request_id = request_id(&state.provider_headers).map(str::to_owned);
        }
        event
    }

    fn event(
        &self,
        stage: Stage,
        guardrail: &str,
        outcome: Outcome,
        findings: &[&Finding],
    ) -> AuditEvent {
        let mut event = AuditEvent {
            time: SystemTime::now(),
            correlation_id: self.policy.context.correlation_id().to_owned(),
            configuration: self.policy.own().map(|own| own.uid),
            caller: self.policy.context.caller_id().map(str::to_owned),
            stage,
            guardrail: guardrail.to_owned(),
            outcome,
            list: None,
            terms: Vec::new(),
            missing: Vec::new(),
            rules: Vec::new(),
            kinds: Default::default(),
            tool: None,
            hosts: Vec::new(),
            approval_id: None,
            usage: Default::default(),
            provider_request_id: None,
        };
        if let Some(first) = findings.first() {
            event.list.clone_from(&first.detail.list);
            event.kinds.clone_from(&first.counts);
            event.tool.clone_from(&first.detail.tool);
            event
                .hosts
                .extend(first.detail.hosts.iter().take(NAMED_HOSTS).cloned());
            event
                .terms
                .extend(first.detail.terms.iter().take(NAMED_TERMS).cloned());
            event
                .missing
                .extend(first.detail.missing.iter().take(NAMED_TERMS).cloned());
        }
        for violation in findings
            .iter()
            .filter_map(|finding| finding.detail.violation())
        {
            if !event.rules.contains(&violation.rule) {
                event.rules.push(violation.rule.clone());
            }
        }
        event
    }
}
