//! Why a call did not pass.

use std::fmt;

use http::StatusCode;
use serde::de::{Deserialize, Deserializer, Error as _};
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::finding::{Feedback, Finding, GuardrailError, Rank, RestoredHosts, id, strictest};
use crate::verdict::{Hint, Stage, Violation};

/// The kind of a [`Rejection`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RejectionCode {
    /// A guardrail denied the call.
    Blocked,
    /// A person must decide.
    ApprovalRequired,
    /// A check could not run.
    NotChecked,
    /// The request or its context is unusable.
    BadRequest,
}

impl RejectionCode {
    const ALL: [Self; 4] = [
        Self::Blocked,
        Self::ApprovalRequired,
        Self::NotChecked,
        Self::BadRequest,
    ];
    /// The code as on the wire, such as `guardrail_blocked`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Blocked => "guardrail_blocked",
            Self::ApprovalRequired => "guardrail_approval_required",
            Self::NotChecked => "guardrail_not_checked",
            Self::BadRequest => "guardrail_bad_request",
        }
    }
}

/// Why a call did not pass, in the same shape for prompts and answers.
///
/// A rejection is an HTTP response with this value in its extensions. One that comes after a stream's headers is in
/// the [`Report`](crate::Report). It serialises to the details that remote callers find under `error.guardrails`,
/// and deserialises from them. Those lack the status and the message, so it then has the usual ones of its code.
///
/// If a custom guardrail failed, [`Error::source`](std::error::Error::source) is its error. That is neither sent nor
/// logged, since it could quote the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    code: RejectionCode,
    status: StatusCode,
    stage: Stage,
    cause: Hint,
    violations: Vec<Violation>,
    approval_id: Option<String>,
    error: Option<GuardrailError>,
    /// The rule's own message.
    reply: Option<String>,
    restored_hosts: Option<RestoredHosts>,
    /// Trying again can help.
    is_transient: bool,
    asks_for_retry: bool,
    feedback: Option<Feedback>,
}

impl Rejection {
    /// What kind of rejection this is.
    pub fn code(&self) -> RejectionCode {
        self.0.code
    }

    /// The HTTP status that it has when the headers are not yet out.
    pub fn status(&self) -> StatusCode {
        self.0.status
    }

    /// Whether the prompt or the answer was rejected.
    pub fn stage(&self) -> Stage {
        self.0.stage
    }

    /// The id of the guardrail: `term-list`, `filter`, `tool-rule`, `link-rule`, `rule-set-judge`,
    /// `provider-content-filter`, `approval`, a custom one, or `pipeline` if the request or the answer could not be read.
    pub fn guardrail(&self) -> &str {
        &self.0.cause.guardrail
    }

    /// A sentence for people. It holds no passage and no other generated text, so it can be stored.
    pub fn message(&self) -> &str {
        &self.0.cause.message
    }

    /// The name of the first term list, filter, tool rule or link rule that matched.
    pub fn list(&self) -> Option<&str> {
        self.0.cause.list()
    }

    /// That list's forbidden terms that were found: 20 at most, and none if the list conceals them.
    pub fn terms(&self) -> &[String] {
        &self.0.cause.terms
    }

    /// That list's required terms that were not found, under the same limits.
    pub fn missing(&self) -> &[String] {
        &self.0.cause.missing
    }

    /// The kinds that the filter found, such as `email`.
    pub fn kinds(&self) -> &[String] {
        &self.0.cause.kinds
    }

    /// The tool whose call a tool rule fired on. The model wrote this name, so it is cut to 128 characters.
    pub fn tool(&self) -> Option<&str> {
        self.0.cause.tool()
    }

    /// The hosts that the link rule refused, 20 at most. In a block they hold the values of
    /// placeholders, so log those of the [`AuditEvent`](crate::AuditEvent) instead.
    pub fn hosts(&self) -> &[String] {
        match &self.0.restored_hosts {
            Some(restored) => &restored.0,
            None => &self.0.cause.hosts,
        }
    }

    /// What the judges found.
    pub fn violations(&self) -> &[Violation] {
        &self.0.violations
    }

    /// The id under which the call was saved, if it needs approval and a store is mounted.
    pub fn approval_id(&self) -> Option<&str> {
        self.audited_approval_id()
            .filter(|_| self.code() == RejectionCode::ApprovalRequired)
    }

    /// Whether a [`Screening`](crate::Screening) wants another answer, which it does once for a call.
    /// The layers ask the provider again themselves, so their rejections never do.
    pub fn asks_for_retry(&self) -> bool {
        self.0.asks_for_retry
    }

    /// If it asks for a retry with feedback, the user's turn to add to the prompt.
    pub fn feedback(&self) -> Option<&str> {
        Some(&self.0.feedback.as_ref()?.0)
    }

    pub(crate) fn asking_for_retry(mut self, feedback: Option<String>) -> Self {
        self.0.asks_for_retry = true;
        self.0.feedback = feedback.map(Feedback);
        self
    }

    /// The same as `approval_id`, also for a call that a reviewer has denied.
    pub(crate) fn audited_approval_id(&self) -> Option<&str> {
        self.0.approval_id.as_deref()
    }

    /// The rejection by the first of the strictest findings, unless all are hints. A retry counts as a denial.
    pub(crate) fn from_findings(stage: Stage, findings: &[Finding]) -> Option<Self> {
        let rank = strictest(findings)?;
        let (code, status) = match rank {
            Rank::Hint => return None,
            Rank::Approval => (RejectionCode::ApprovalRequired, StatusCode::BAD_REQUEST),
            Rank::NotChecked => (RejectionCode::NotChecked, StatusCode::SERVICE_UNAVAILABLE),
            Rank::Retry | Rank::Deny => (RejectionCode::Blocked, StatusCode::BAD_REQUEST),
        };
        let decisive = findings.iter().filter(|finding| finding.rank == rank);
        let first = decisive.clone().next()?;
        let mut rejection = Self::new(code, status, stage, first.for_caller());
        rejection.0.violations = decisive
            .filter_map(|finding| finding.detail.violation.clone())
            .collect();
        rejection.0.error.clone_from(&first.error);
        rejection.0.reply.clone_from(&first.reply);
        rejection.0.restored_hosts.clone_from(&first.restored_hosts);
        Some(rejection)
    }

    pub(crate) fn bad_request(status: StatusCode, message: impl Into<String>) -> Self {
        Self::plain(
            RejectionCode::BadRequest,
            status,
            Stage::Prompt,
            id::PIPELINE,
            message,
        )
    }

    /// The provider's answer cannot be screened. `reason` finishes the sentence "The answer was not checked: ".
    pub(crate) fn bad_answer(reason: impl fmt::Display) -> Self {
        let message = format!("The answer was not checked: {reason}.");
        Self::plain(
            RejectionCode::NotChecked,
            StatusCode::BAD_GATEWAY,
            Stage::Answer,
            id::PIPELINE,
            message,
        )
    }

    pub(crate) fn plain(
        code: RejectionCode,
        status: StatusCode,
        stage: Stage,
        guardrail: &str,
        message: impl Into<String>,
    ) -> Self {
        Self::new(
            code,
            status,
            stage,
            Finding::new(Rank::Deny, guardrail, message).detail,
        )
    }

    pub(crate) fn new(
        code: RejectionCode,
        status: StatusCode,
        stage: Stage,
        mut cause: Hint,
    ) -> Self {
        if code == RejectionCode::ApprovalRequired {
            cause.message += " A person must review and approve this call.";
        }
        Self(Box::new(Details {
            code,
            status,
            stage,
            cause,
            violations: Vec::new(),
            approval_id: None,
            error: None,
            reply: None,
            restored_hosts: None,
            is_transient: false,
            asks_for_retry: false,
            feedback: None,
        }))
    }

    /// What the caller's user reads if the block is delivered as a reply.
    pub(crate) fn reply(&self) -> &str {
        let own = self
            .0
            .reply
            .as_deref()
            .filter(|text| !text.trim().is_empty());
        own.unwrap_or("Sorry, I cannot help with that.")
    }

    /// Completes a deserialised one with what its details lack.
    #[cfg(feature = "async-openai")]
    pub(crate) fn with_wire(mut self, status: StatusCode, message: &str) -> Self {
        self.0.status = status;
        message.clone_into(&mut self.0.cause.message);
        self
    }

    /// Tells clients that trying again can help.
    pub(crate) fn transient(mut self) -> Self {
        self.0.is_transient = true;
        self
    }

    pub(crate) fn is_transient(&self) -> bool {
        self.0.is_transient
    }

    pub(crate) fn with_approval_id(mut self, id: &str) -> Self {
        self.0.approval_id = Some(id.to_owned());
        self
    }
}

impl Serialize for Rejection {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("code", self.code().as_str())?;
        map.serialize_entry("guardrail", self.guardrail())?;
        map.serialize_entry("stage", &self.stage())?;
        for (key, value) in [
            ("list", self.list()),
            ("tool", self.tool()),
            ("approval_id", self.approval_id()),
        ] {
            if let Some(value) = value {
                map.serialize_entry(key, value)?;
            }
        }
        for (key, terms) in [
            ("terms", self.terms()),
            ("missing", self.missing()),
            ("kinds", self.kinds()),
            ("hosts", self.hosts()),
        ] {
            if !terms.is_empty() {
                map.serialize_entry(key, terms)?;
            }
        }
        if !self.violations().is_empty() {
            map.serialize_entry("violations", self.violations())?;
        }
        map.end()
    }
}

/// A rejection as it is serialised.
#[derive(serde::Deserialize)]
struct Written {
    code: String,
    guardrail: String,
    stage: Stage,
    list: Option<String>,
    tool: Option<String>,
    approval_id: Option<String>,
    #[serde(default)]
    terms: Vec<String>,
    #[serde(default)]
    missing: Vec<String>,
    #[serde(default)]
    kinds: Vec<String>,
    #[serde(default)]
    hosts: Vec<String>,
    #[serde(default)]
    violations: Vec<Violation>,
}

impl<'de> Deserialize<'de> for Rejection {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = Written::deserialize(deserializer)?;
        let mut codes = RejectionCode::ALL.into_iter();
        let Some(code) = codes.find(|code| code.as_str() == written.code) else {
            let message = format!("{:?} is no code of a rejection", written.code);
            return Err(D::Error::custom(message));
        };
        let (status, outcome) = match code {
            RejectionCode::Blocked => (StatusCode::BAD_REQUEST, "was blocked"),
            RejectionCode::ApprovalRequired => (StatusCode::BAD_REQUEST, "was stopped"),
            RejectionCode::NotChecked => (StatusCode::SERVICE_UNAVAILABLE, "was not checked"),
            RejectionCode::BadRequest => (StatusCode::BAD_REQUEST, "cannot be used"),
        };
        let message = format!("The {} {outcome}.", written.stage.as_str());
        let mut rejection = Self::plain(code, status, written.stage, &written.guardrail, message);
        let details = &mut *rejection.0;
        details.cause.list = written.list;
        details.cause.tool = written.tool;
        details.cause.terms = written.terms;
        details.cause.missing = written.missing;
        details.cause.kinds = written.kinds;
        details.cause.hosts = written.hosts;
        details.violations = written.violations;
        details.approval_id = written.approval_id;
        Ok(rejection)
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Rejection {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.0.error.as_ref()?.0)
    }
}
