//! What is saved of a call that needs approval. This is a stored format: fields may be added, never changed.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use serde::{Deserialize, Serialize};

use crate::body::GuardBody;
use crate::context::ProviderCallContext;

use crate::rejection::{Rejection, RejectionCode};
use crate::text::Text;
use crate::tool_call::ToolCall;
use crate::verdict::{Hint, Stage};

const LIFETIME_SECS: u32 = 24 * 60 * 60;
/// All that is needed to read a saved answer again. Other headers could be credentials.
const SAVED_HEADERS: [&str; 2] = ["content-type", "grpc-encoding"];

/// A reviewer's decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// The findings that the reviewer saw no longer stop the call.
    Approved,
    /// The call is blocked.
    Denied,
}

/// A call that needs approval: its context, its masked texts and its findings, but no credential.
///
/// The caller resumes it by repeating the request with the header `x-guardrails-approval: ID`. Its serde form is
/// what a store saves, and later releases keep reading it. Its `Debug` output leaves the texts out.
#[derive(Clone, Serialize, Deserialize)]
pub struct SuspendedCall {
    id: String,
    /// Seconds since 1970.
    created: u32,
    decision: Option<Decision>,
    stage: Stage,
    context: ProviderCallContext,
    /// A digest of the request and its credentials.
    fingerprint: String,
    /// A digest of its account headers. Calls that the first release saved have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    account: Option<String>,
    prompt: Vec<Text>,
    answer: Vec<Text>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<SavedToolCall>,
    findings: Vec<Hint>,
    /// What the caller was told.
    told: Hint,
    /// The findings of earlier suspensions of the same call, all approved.
    lifted: Vec<(Stage, Hint)>,
    saved_answer: Option<SavedAnswer>,
}

/// The provider's answer, masked.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SavedAnswer {
    headers: Vec<(String, String)>,
    /// In base64.
    body: String,
    grpc: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SavedToolCall {
    pub(crate) name: String,
    /// As the model wrote them, with secrets masked.
    pub(crate) arguments: String,
}

/// Tells whether a request is the one that was suspended.
pub(crate) struct RequestDigest {
    pub(crate) fingerprint: String,
    pub(crate) account: String,
}

/// An answer that awaits approval: as the reviewer sees it, and as it will be released.
pub(crate) struct SuspendedAnswer {
    pub(crate) texts: Vec<Text>,
    pub(crate) tool_calls: Vec<SavedToolCall>,
    pub(crate) saved: SavedAnswer,
}

/// What a call brings to its suspension.
pub(crate) struct Suspension<'a> {
    pub(crate) stage: Stage,
    pub(crate) context: ProviderCallContext,
    pub(crate) request: &'a RequestDigest,
    pub(crate) prompt: Vec<Text>,
    /// The calls that the request itself makes, as one to a server of tools does.
    pub(crate) requested_calls: Vec<SavedToolCall>,
    pub(crate) answer: Option<SuspendedAnswer>,
    pub(crate) findings: Vec<Hint>,
    /// The first finding, as the caller is told it.
    pub(crate) told: Hint,
    /// The approved call that this one resumed.
    pub(crate) resumed: Option<&'a SuspendedCall>,
}

impl SuspendedCall {
    /// The unguessable id, of letters and digits.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// When the call was suspended.
    pub fn created_at(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(self.created.into())
    }

    /// When it can no longer be decided or resumed: 24 hours later.
    pub fn expires_at(&self) -> SystemTime {
        self.created_at() + Duration::from_secs(LIFETIME_SECS.into())
    }

    /// The decision, or `None` while the call is pending.
    pub fn decision(&self) -> Option<Decision> {
        self.decision
    }

    /// The same call with a decision, for a store's own use.
    #[must_use]
    pub fn with_decision(self, decision: Decision) -> Self {
        Self {
            decision: Some(decision),
            ..self
        }
    }

    /// Whether the prompt or the answer needs approval.
    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// The context under which the call resumes.
    pub fn context(&self) -> &ProviderCallContext {
        &self.context
    }

    /// The prompt's texts, masked.
    pub fn prompt(&self) -> &[Text] {
        &self.prompt
    }

    /// The answer's texts, masked, and joined if they were streamed. None if the provider has not been asked.
    pub fn answer(&self) -> &[Text] {
        &self.answer
    }

    /// All that an approval lifts, with every term, even those concealed from the caller.
    pub fn findings(&self) -> &[Hint] {
        &self.findings
    }

    /// Each call to a tool that waits, whole, with the secrets in its arguments masked.
    pub fn tool_calls(&self) -> impl Iterator<Item = ToolCall<'_>> {
        self.tool_calls.iter().map(|call| ToolCall {
            name: &call.name,
            arguments: &call.arguments,
        })
    }

    pub(crate) fn new(id: String, suspension: Suspension<'_>) -> Self {
        let mut call = Self {
            id,
            created: unix_secs(SystemTime::now()),
            decision: None,
            stage: suspension.stage,
            context: suspension.context,
            fingerprint: suspension.request.fingerprint.clone(),
            account: Some(suspension.request.account.clone()),
            prompt: suspension.prompt,
            answer: Vec::new(),
            tool_calls: Vec::new(),
            findings: suspension.findings,
            told: suspension.told,
            lifted: Vec::new(),
            saved_answer: None,
        };
        if let Some(resumed) = suspension.resumed {
            call.lifted = resumed
                .seen()
                .map(|(stage, hint)| (stage, hint.clone()))
                .collect();
            // An approval of an answer must not carry over to another answer, so a saved one stays.
            call.answer.clone_from(&resumed.answer);
            call.tool_calls.clone_from(&resumed.tool_calls);
            call.saved_answer.clone_from(&resumed.saved_answer);
        }
        if !suspension.requested_calls.is_empty() {
            call.tool_calls = suspension.requested_calls;
        }
        if let Some(answer) = suspension.answer {
            call.answer = answer.texts;
            // A tool's result has no calls, and is shown with the one that it answers.
            if !answer.tool_calls.is_empty() {
                call.tool_calls = answer.tool_calls;
            }
            call.saved_answer = Some(answer.saved);
        }
        call
    }

    pub(crate) fn is_for(&self, request: &RequestDigest) -> bool {
        self.fingerprint == request.fingerprint
            && self
                .account
                .as_ref()
                .is_none_or(|account| *account == request.account)
            && SystemTime::now() < self.expires_at()
    }

    pub(crate) fn rejection(&self) -> Rejection {
        Rejection::new(
            RejectionCode::ApprovalRequired,
            StatusCode::BAD_REQUEST,
            self.stage,
            self.told.clone(),
        )
        .with_approval_id(&self.id)
    }

    /// Whether the reviewers saw all of this finding.
    pub(crate) fn lifts(&self, stage: Stage, finding: &Hint) -> bool {
        let mut seen = Vec::new();
        for (at, hint) in self.seen() {
            if at == stage && hint.guardrail == finding.guardrail && hint.list == finding.list {
                seen.push(hint);
            }
        }
        if finding.list.is_none() {
            return seen.iter().any(|hint| hint.message == finding.message);
        }
        seen.iter().any(|hint| hint.tool == finding.tool)
            && finding
                .hosts
                .iter()
                .all(|host| seen.iter().any(|hint| hint.hosts.contains(host)))
            && finding
                .kinds
                .iter()
                .all(|kind| seen.iter().any(|hint| hint.kinds.contains(kind)))
            && finding
                .terms
                .iter()
                .all(|term| seen.iter().any(|hint| hint.terms.contains(term)))
            && finding
                .missing
                .iter()
                .all(|term| seen.iter().any(|hint| hint.missing.contains(term)))
    }

    pub(crate) fn saved_answer(&self) -> Option<Response<GuardBody>> {
        let saved = self.saved_answer.as_ref()?;
        let success = (HeaderName::from_static("grpc-status"), HeaderValue::from(0));
        let trailers = saved.grpc.then(|| HeaderMap::from_iter([success]));
        // A damaged body is then refused as unreadable, and the provider is not asked in its place.
        let body = STANDARD.decode(&saved.body).unwrap_or_default();
        let mut response = Response::new(GuardBody::whole(body.into(), trailers));
        for (name, value) in &saved.headers {
            if let (Ok(name), Ok(value)) = (name.parse::<HeaderName>(), value.parse()) {
                response.headers_mut().append(name, value);
            }
        }
        Some(response)
    }

    fn seen(&self) -> impl Iterator<Item = (Stage, &Hint)> {
        self.lifted
            .iter()
            .map(|(stage, hint)| (*stage, hint))
            .chain(self.findings.iter().map(|hint| (self.stage, hint)))
    }
}

impl SavedAnswer {
    pub(crate) fn new(headers: &HeaderMap, body: &Bytes, grpc: bool) -> Self {
        let mut kept = Vec::new();
        for name in SAVED_HEADERS {
            if let Some(Ok(value)) = headers.get(name).map(HeaderValue::to_str) {
                kept.push((name.to_owned(), value.to_owned()));
            }
        }
        Self {
            headers: kept,
            body: STANDARD.encode(body),
            grpc,
        }
    }
}

pub(super) fn unix_secs(time: SystemTime) -> u32 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| {
        u32::try_from(since.as_secs()).unwrap_or(u32::MAX)
    })
}

impl fmt::Debug for SuspendedCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SuspendedCall")
            .field("stage", &self.stage)
            .field("decision", &self.decision)
            .field("context", &self.context)
            .field("findings", &self.findings)
            .finish_non_exhaustive()
    }
}
