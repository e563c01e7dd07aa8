//! What any check reports to the pipeline, and the one ranking that holds across all of them.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt;
use std::sync::Arc;

use tower::BoxError;

use crate::verdict::{Hint, HintKind};

/// The ids of the built-in guardrails.
pub(crate) mod id {
    pub(crate) const REDACTION: &str = "secret-redaction";
    pub(crate) const TERM_LIST: &str = "term-list";
    pub(crate) const FILTER: &str = "filter";
    pub(crate) const TOOL_RULE: &str = "tool-rule";
    #[cfg(feature = "links")]
    pub(crate) const LINK_RULE: &str = "link-rule";
    pub(crate) const JUDGE: &str = "rule-set-judge";
    pub(crate) const CONTENT_FILTER: &str = "provider-content-filter";
    pub(crate) const APPROVAL: &str = "approval";
    /// Stands for all of them when a request or an answer cannot be read.
    pub(crate) const PIPELINE: &str = "pipeline";

    pub(crate) const MANDATORY: [&str; 3] = [REDACTION, TERM_LIST, JUDGE];
}

/// The most terms that a rejection, a hint or an audit event names.
pub(crate) const NAMED_TERMS: usize = 20;
/// The same for hosts.
pub(crate) const NAMED_HOSTS: usize = 20;

/// From mild to strict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    Hint,
    Approval,
    Retry,
    NotChecked,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Finding {
    pub(crate) rank: Rank,
    /// In full, as a reviewer sees it.
    pub(crate) detail: Hint,
    /// Callers are not told the terms.
    pub(crate) conceal: bool,
    pub(crate) error: Option<GuardrailError>,
    /// How often each of the detail's kinds was found.
    pub(crate) counts: BTreeMap<String, usize>,
    /// The rule's own message, for a block that is delivered as a reply.
    pub(crate) reply: Option<String>,
    /// What a retry tells the model.
    pub(crate) feedback: Option<Feedback>,
    /// What a rejection names in place of the detail's hosts.
    pub(crate) restored_hosts: Option<RestoredHosts>,
}

/// Hosts with the values of their placeholders. Only the caller may see those, so its `Debug` output is empty.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct RestoredHosts(pub(crate) Vec<String>);

impl fmt::Debug for RestoredHosts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// A custom guardrail's could quote the text, so its `Debug` output is empty.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Feedback(pub(crate) String);

impl fmt::Debug for Feedback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// A custom guardrail's own error. It could quote the text, so its `Debug` output is empty.
#[derive(Clone)]
pub(crate) struct GuardrailError(pub(crate) Arc<dyn Error + Send + Sync>);

impl From<BoxError> for GuardrailError {
    fn from(error: BoxError) -> Self {
        Self(error.into())
    }
}

impl PartialEq for GuardrailError {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for GuardrailError {}

impl fmt::Debug for GuardrailError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Finding {
    pub(crate) fn new(rank: Rank, guardrail: &str, message: impl Into<String>) -> Self {
        let detail = Hint {
            guardrail: guardrail.to_owned(),
            kind: if rank == Rank::NotChecked {
                HintKind::NotChecked
            } else {
                HintKind::Violation
            },
            message: message.into(),
            list: None,
            terms: Vec::new(),
            missing: Vec::new(),
            kinds: Vec::new(),
            tool: None,
            hosts: Vec::new(),
            violation: None,
        };
        Self {
            rank,
            detail,
            conceal: false,
            error: None,
            counts: BTreeMap::new(),
            reply: None,
            feedback: None,
            restored_hosts: None,
        }
    }

    /// With a rule's `feedback = true`, the model is told what the caller would be.
    pub(crate) fn with_feedback(mut self, is_wanted: bool) -> Self {
        if is_wanted && self.rank == Rank::Retry {
            self.feedback = Some(Feedback(self.detail.message.clone()));
        }
        self
    }

    pub(crate) fn for_caller(&self) -> Hint {
        let named = if self.conceal { 0 } else { NAMED_TERMS };
        let mut hint = self.detail.clone();
        hint.terms.truncate(named);
        hint.missing.truncate(named);
        hint.hosts.truncate(NAMED_HOSTS);
        hint
    }
}

pub(crate) fn strictest(findings: &[Finding]) -> Option<Rank> {
    findings.iter().map(|finding| finding.rank).max()
}

/// The turn that tells the model why it is asked again, if any of the findings wants that.
pub(crate) fn feedback_turn(findings: &[Finding]) -> Option<String> {
    let mut lines: Vec<&str> = Vec::new();
    for finding in findings {
        if let Some(Feedback(text)) = &finding.feedback
            && !lines.contains(&text.as_str())
        {
            lines.push(text);
        }
    }
    if lines.is_empty() {
        return None;
    }
    Some(format!(
        "Your first answer to this was withheld. Answer again, without mentioning this note, and heed it:\n{}",
        lines.join("\n")
    ))
}
