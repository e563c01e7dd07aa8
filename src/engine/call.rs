//! What all layers share about one call, and its audit trail.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::SystemTime;

use http::{Response, Uri};

use super::receipt::Receipt;
use super::report::{Report, lock};
use super::review::Review;
use super::station::{Plan, Station};
use crate::audit::{AuditEvent, Outcome};
use crate::body::GuardBody;
use crate::context::ProviderCallContext;
use crate::finding::{Finding, NAMED_TERMS, Rank, strictest};
use crate::meter;
use crate::policy::{CallPolicy, Limits, Policy};
use crate::rejection::{Rejection, RejectionCode};
use crate::verdict::{HintKind, Stage};
use crate::wire::{Route, Unreadable};

pub(crate) struct Call {
    pub(super) number: u64,
    pub(super) policy: Policy,
    pub(crate) scope: Arc<CallPolicy>,
    pub(super) route: Route,
    /// As the first layer saw them.
    pub(super) uri: Uri,
    pub(super) given_context: Option<ProviderCallContext>,
    /// The call of a layer further out that has another policy or dialect.
    pub(super) outer: Option<Arc<Call>>,
    pub(super) report: Report,
    pub(super) review: OnceLock<Review>,
    #[cfg(feature = "cache")]
    pub(super) shelf: OnceLock<super::cache::Shelf>,
    state: Mutex<State>,
}

pub(super) struct State {
    /// The answer layers, outermost first, and the sum of their plans.
    pub(super) stations: Vec<Arc<Station>>,
    pub(super) plan: Plan,
    pub(super) retried: bool,
    pub(super) receipt: Option<Receipt>,
    /// The label under which the call is counted when it ends.
    pub(super) ending: &'static str,
}

impl Call {
    pub(super) fn new(
        policy: &Policy,
        scope: CallPolicy,
        route: Route,
        request: &http::request::Parts,
    ) -> Self {
        static NUMBERS: AtomicU64 = AtomicU64::new(0);
        let state = State {
            stations: Vec::new(),
            plan: Plan::default(),
            retried: false,
            receipt: None,
            ending: "cancelled",
        };
        Self {
            number: NUMBERS.fetch_add(1, Ordering::Relaxed),
            policy: policy.clone(),
            scope: Arc::new(scope),
            route,
            uri: request.uri.clone(),
            given_context: request.extensions.get().cloned(),
            outer: request.extensions.get().cloned(),
            report: Report::default(),
            review: OnceLock::new(),
            #[cfg(feature = "cache")]
            shelf: OnceLock::new(),
            state: Mutex::new(state),
        }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn limits(&self) -> Limits {
        self.scope.model().limits
    }

    /// Adds an answer layer's checks, and returns how many such layers are further out.
    pub(super) fn join(&self, station: &Arc<Station>, plan: &Plan) -> usize {
        let mut state = self.state();
        state.receipt = None;
        // A foreign layer that retries passes through the inner ones again.
        state
            .stations
            .iter()
            .position(|known| Arc::ptr_eq(known, station))
            .unwrap_or_else(|| {
                state.plan.add(plan);
                state.stations.push(station.clone());
                state.stations.len() - 1
            })
    }

    /// Audits the hints of a stage that passed, and puts them in the report.
    pub(super) fn pass(&self, stage: Stage, findings: &[Finding]) {
        let mut entries = self.report.entries();
        entries.rejection = None;
        let mut new = findings.to_vec();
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
        self.state().ending = "passed";
    }

    /// Audits the hints among the findings. They are on record even if something else stops the call.
    pub(super) fn audit_hints(&self, stage: Stage, findings: &[Finding]) {
        for finding in findings.iter().filter(|finding| finding.rank == Rank::Hint) {
            let outcome = if finding.detail.kind == HintKind::NotChecked {
                Outcome::NotChecked
            } else {
                Outcome::Reported
            };
            self.audit(stage, &finding.detail.guardrail, outcome, &[finding]);
        }
    }

    /// Audits what the strictest findings brought about.
    pub(super) fn audit_findings(&self, stage: Stage, outcome: Outcome, findings: &[Finding]) {
        self.audit_hints(stage, findings);
        let rank = strictest(findings);
        let decisive: Vec<_> = findings
            .iter()
            .filter(|finding| Some(finding.rank) == rank)
            .collect();
        if let Some(first) = decisive.first() {
            self.audit(stage, &first.detail.guardrail, outcome, &decisive);
        }
    }

    /// Puts a rejection on record. `findings` are what led to it, if any did.
    pub(super) fn record(&self, rejection: &Rejection, findings: &[Finding]) {
        let outcome = match rejection.code() {
            RejectionCode::Blocked => Some(Outcome::Blocked),
            RejectionCode::ApprovalRequired => Some(Outcome::ApprovalRequired),
            RejectionCode::NotChecked => Some(Outcome::NotChecked),
            RejectionCode::BadRequest => None,
        };
        match outcome {
            Some(outcome) if findings.is_empty() => {
                self.audit(rejection.stage(), rejection.guardrail(), outcome, &[])
            }
            Some(outcome) => self.audit_findings(rejection.stage(), outcome, findings),
            None => {}
        }
        self.note(rejection);
    }

    /// Makes a rejection the call's outcome, without an audit event.
    pub(super) fn note(&self, rejection: &Rejection) {
        self.report.entries().rejection = Some(rejection.clone());
        self.state().ending = ending(rejection);
    }

    /// Adds the report, which takes in that of another policy's layers further in.
    pub(super) fn with_report(&self, mut response: Response<GuardBody>) -> Response<GuardBody> {
        self.report.include(response.extensions().get());
        response.extensions_mut().insert(self.report.clone());
        response
    }

    /// Puts a rejection on record and words it.
    pub(crate) fn reject(&self, rejection: Rejection, findings: &[Finding]) -> Response<GuardBody> {
        self.record(&rejection, findings);
        self.route.reject(rejection).map(GuardBody::from)
    }

    pub(super) fn reject_answer(&self, fault: Unreadable) -> Response<GuardBody> {
        self.reject(Rejection::bad_answer(fault), &[])
    }

    pub(super) fn audit(
        &self,
        stage: Stage,
        guardrail: &str,
        outcome: Outcome,
        findings: &[&Finding],
    ) {
        let first = findings.first().map(|finding| &finding.detail);
        let named = |terms: Option<&Vec<String>>| {
            terms
                .into_iter()
                .flatten()
                .take(NAMED_TERMS)
                .cloned()
                .collect()
        };
        let mut rules: Vec<String> = Vec::new();
        for violation in findings
            .iter()
            .filter_map(|finding| finding.detail.violation())
        {
            rules.extend((!rules.contains(&violation.rule)).then(|| violation.rule.clone()));
        }
        self.policy.publish(&AuditEvent {
            time: SystemTime::now(),
            correlation_id: self.scope.context.correlation_id().to_owned(),
            configuration: self.scope.own().map(|own| own.uid),
            stage,
            guardrail: guardrail.to_owned(),
            outcome,
            list: first.and_then(|detail| detail.list.clone()),
            terms: named(first.map(|detail| &detail.terms)),
            missing: named(first.map(|detail| &detail.missing)),
            rules,
        });
    }
}

/// Without a cache, no answer is stored.
#[cfg(not(feature = "cache"))]
impl Call {
    pub(super) fn storable_bytes(&self) -> Option<usize> {
        None
    }

    pub(super) fn store(
        &self,
        _: &http::response::Parts,
        _: &[u8],
        _: Option<&http::HeaderMap>,
        _: &[Finding],
    ) {
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        count(self.state().ending);
    }
}

pub(super) fn ending(rejection: &Rejection) -> &'static str {
    rejection.code().as_str().trim_start_matches("guardrail_")
}

pub(super) fn count(ending: &'static str) {
    meter::count(meter::CALLS, &[("outcome", ending.into())], 1);
}
