//! Audit events.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Serialize, Serializer};

use crate::verdict::Stage;

/// What a guardrail did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It changed the text.
    Redacted,
    /// It denied the call.
    Blocked,
    /// It had the provider asked again.
    Retried,
    /// It stopped the call for a person to decide.
    ApprovalRequired,
    /// It added a hint, or released a call that a reviewer had approved.
    Reported,
    /// It could not run.
    NotChecked,
}

impl Outcome {
    /// The outcome as in the audit log and in metric labels, such as `approval_required`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Redacted => "redacted",
            Self::Blocked => "blocked",
            Self::Retried => "retried",
            Self::ApprovalRequired => "approval_required",
            Self::Reported => "reported",
            Self::NotChecked => "not_checked",
        }
    }
}

/// One thing that a guardrail did. It names rules and never holds a prompt, an answer, a passage or a secret.
///
/// It serialises to a line of the gateway's audit log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct AuditEvent {
    #[serde(serialize_with = "rfc3339")]
    pub(crate) time: SystemTime,
    pub(crate) correlation_id: String,
    pub(crate) configuration: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) caller: Option<String>,
    pub(crate) stage: Stage,
    pub(crate) guardrail: String,
    pub(crate) outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) list: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) terms: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) missing: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) rules: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) kinds: BTreeMap<String, usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) hosts: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) approval_id: Option<String>,
    /// The provider's token counts and its id for an answer that was stopped.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) usage: BTreeMap<String, u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) provider_request_id: Option<String>,
}

impl AuditEvent {
    /// When it happened.
    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// The id from the call's context.
    pub fn correlation_id(&self) -> &str {
        &self.correlation_id
    }

    /// The call's own configuration.
    pub fn configuration(&self) -> Option<i64> {
        self.configuration
    }

    /// The caller id from the call's context.
    pub fn caller_id(&self) -> Option<&str> {
        self.caller.as_deref()
    }

    /// Whether it concerns the prompt or the answer.
    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// The id of the guardrail.
    pub fn guardrail(&self) -> &str {
        &self.guardrail
    }

    /// What the guardrail did.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// The name of the term list, filter, tool rule or link rule.
    pub fn list(&self) -> Option<&str> {
        self.list.as_deref()
    }

    /// The forbidden terms that were found, 20 at most, even if the list conceals them from callers.
    pub fn terms(&self) -> &[String] {
        &self.terms
    }

    /// The required terms that were not found, 20 at most.
    pub fn missing(&self) -> &[String] {
        &self.missing
    }

    /// How often each kind, such as `secret` or `email`, was masked or found.
    pub fn kind_counts(&self) -> impl Iterator<Item = (&str, usize)> {
        self.kinds
            .iter()
            .map(|(kind, count)| (kind.as_str(), *count))
    }

    /// The tool whose call a tool rule fired on. The model wrote this name, so it is cut to 128 characters.
    pub fn tool(&self) -> Option<&str> {
        self.tool.as_deref()
    }

    /// The hosts that a link rule refused, 20 at most. A placeholder in one stays a placeholder.
    pub fn hosts(&self) -> &[String] {
        &self.hosts
    }

    /// The text of each rule that a judge found broken.
    pub fn rules(&self) -> &[String] {
        &self.rules
    }

    pub(crate) fn trace(&self) {
        tracing::info!(
            target: "tower_guardrails::audit",
            correlation_id = self.correlation_id.as_str(),
            configuration = self.configuration,
            caller = self.caller.as_deref(),
            stage = self.stage.as_str(),
            guardrail = self.guardrail.as_str(),
            outcome = self.outcome.as_str(),
            list = self.list.as_deref(),
            terms = (!self.terms.is_empty()).then_some(tracing::field::debug(&self.terms)),
            missing = (!self.missing.is_empty()).then_some(tracing::field::debug(&self.missing)),
            rules = (!self.rules.is_empty()).then_some(tracing::field::debug(&self.rules)),
            kinds = (!self.kinds.is_empty()).then_some(tracing::field::debug(&self.kinds)),
            tool = self.tool.as_deref(),
            hosts = (!self.hosts.is_empty()).then_some(tracing::field::debug(&self.hosts)),
            approval_id = self.approval_id.as_deref(),
            usage = (!self.usage.is_empty()).then_some(tracing::field::debug(&self.usage)),
            provider_request_id = self.provider_request_id.as_deref(),
        );
    }
}

fn rfc3339<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&humantime::format_rfc3339_millis(*time))
}
