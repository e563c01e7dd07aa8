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
use crate::finding::Finding;
use crate::rejection::{Rejection, RejectionCode};
use crate::text::Text;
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
    prompt: Vec<Text>,
    answer: Vec<Text>,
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

/// What a call brings to its suspension.
pub(crate) struct Suspension<'a> {
    pub(crate) stage: Stage,
    pub(crate) context: ProviderCallContext,
    pub(crate) fingerprint: &'a str,
    pub(crate) prompt: Vec<Text>,
    pub(crate) answer: Option<(Vec<Text>, SavedAnswer)>,
    /// The first is the one that the caller is told.
    pub(crate) findings: (&'a Finding, Vec<Hint>),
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

    pub(crate) fn new(id: String, suspension: Suspension<'_>) -> Self {
        let Suspension {
            stage,
            context,
            fingerprint,
            prompt,
            answer,
            findings: (first, findings),
            resumed,
        } = suspension;
        // An approval of an answer must not carry over to another answer, so a saved one stays with the call.
        let inherited =
            || resumed.and_then(|it| Some((it.answer.clone(), it.saved_answer.clone()?)));
        let (answer, saved_answer) = answer.or_else(inherited).unzip();
        Self {
            id,
            created: unix_secs(SystemTime::now()),
            decision: None,
            stage,
            context,
            fingerprint: fingerprint.to_owned(),
            prompt,
            answer: answer.unwrap_or_default(),
            findings,
            told: first.for_caller(),
            lifted: resumed
                .into_iter()
                .flat_map(Self::seen)
                .map(|(stage, hint)| (stage, hint.clone()))
                .collect(),
            saved_answer,
        }
    }

    pub(crate) fn is_for(&self, fingerprint: &str) -> bool {
        self.fingerprint == fingerprint && SystemTime::now() < self.expires_at()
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
        let seen = || {
            let alike = self.seen().filter(|(at, it)| {
                (*at, &it.guardrail, &it.list) == (stage, &finding.guardrail, &finding.list)
            });
            alike.map(|(_, it)| it)
        };
        if finding.list.is_none() {
            return seen().any(|it| it.message == finding.message);
        }
        finding
            .terms
            .iter()
            .all(|term| seen().any(|it| it.terms.contains(term)))
            && finding
                .missing
                .iter()
                .all(|term| seen().any(|it| it.missing.contains(term)))
    }

    pub(crate) fn saved_answer(&self) -> Option<Response<GuardBody>> {
        let SavedAnswer {
            headers,
            body,
            grpc,
        } = self.saved_answer.as_ref()?;
        let trailers = grpc.then(|| {
            HeaderMap::from_iter([(HeaderName::from_static("grpc-status"), HeaderValue::from(0))])
        });
        // A damaged body is then refused as unreadable, and the provider is not asked in its place.
        let mut response = Response::new(GuardBody::whole(
            STANDARD.decode(body).unwrap_or_default().into(),
            trailers,
        ));
        let headers = headers.iter().filter_map(|(name, value)| {
            Some((
                name.parse::<HeaderName>().ok()?,
                value.parse::<HeaderValue>().ok()?,
            ))
        });
        response.headers_mut().extend(headers);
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
        let kept = SAVED_HEADERS.iter().filter_map(|&name| {
            Some((
                name.to_owned(),
                headers.get(name)?.to_str().ok()?.to_owned(),
            ))
        });
        Self {
            headers: kept.collect(),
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
