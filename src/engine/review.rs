//! Suspends a call that needs approval, and resumes one that has it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use bytes::Bytes;
use http::StatusCode;
use http::request::Parts;
use tower::BoxError;

use super::call::Call;
use super::headers::{Fingerprint, Ticket, has_credential};
use super::offload::offload;
use crate::approval::{Decision, DynStore, SavedAnswer, SuspendedCall, Suspension};
use crate::context::ProviderCallContext;
use crate::finding::{Finding, Rank, id};
use crate::policy::Snapshot;
use crate::random;
use crate::rejection::{Rejection, RejectionCode};
use crate::text::{Text, TextKind};
use crate::verdict::Stage;

/// A store that takes longer is down.
const STORE_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Review {
    store: Arc<dyn DynStore>,
    fingerprint: String,
    /// The approved call that this one resumes.
    pub(super) resumed: Option<SuspendedCall>,
    /// Masked, for a suspension at the answer.
    pub(super) prompt: OnceLock<Vec<Text>>,
}

impl Review {
    /// Fingerprints the request and, if it has a ticket, loads the call that it resumes.
    pub(super) async fn begin(
        store: &Arc<dyn DynStore>,
        request: &mut Parts,
        body: &Bytes,
    ) -> Result<Self, Rejection> {
        let caller = request
            .extensions
            .get::<ProviderCallContext>()
            .and_then(ProviderCallContext::caller_id);
        // Cookies rotate, so they count only where nothing else tells callers apart.
        let by_cookie = caller.is_none() && !has_credential(&request.headers);
        let (fingerprint, body) = (
            Fingerprint::of(request, by_cookie).field(caller.unwrap_or_default()),
            body.clone(),
        );
        let fingerprint = offload(body.len(), move || {
            STANDARD_NO_PAD.encode(fingerprint.field(body).finish())
        })
        .await;
        let mut review = Self {
            store: store.clone(),
            fingerprint,
            resumed: None,
            prompt: OnceLock::new(),
        };
        if let Some(Ticket(ticket)) = request.extensions.remove() {
            review.resumed = Some(
                review
                    .approved(ticket.to_str().unwrap_or_default().trim())
                    .await?,
            );
        }
        Ok(review)
    }

    async fn approved(&self, id: &str) -> Result<SuspendedCall, Rejection> {
        let is_id =
            (1..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let saved = if is_id {
            reach(Stage::Prompt, self.store.load(id)).await?
        } else {
            None
        };
        let Some(saved) = saved.filter(|saved| saved.is_for(&self.fingerprint)) else {
            let message = "The approval is unknown, expired, or for another request or caller.";
            return Err(Rejection::plain(
                RejectionCode::BadRequest,
                StatusCode::BAD_REQUEST,
                Stage::Prompt,
                id::APPROVAL,
                message,
            ));
        };
        match saved.decision() {
            None => Err(saved.rejection()),
            Some(Decision::Approved) => Ok(saved),
            Some(Decision::Denied) => {
                let message = "A reviewer denied this call.";
                Err(Rejection::plain(
                    RejectionCode::Blocked,
                    StatusCode::BAD_REQUEST,
                    saved.stage(),
                    id::APPROVAL,
                    message,
                ))
            }
        }
    }

    /// The saved context, joined by the configurations of the repeat.
    pub(super) fn resumed_context(
        &self,
        snapshot: &Snapshot,
        request: &Parts,
    ) -> Option<ProviderCallContext> {
        let saved = self.resumed.as_ref()?.context().clone();
        let repeat: ProviderCallContext = request.extensions.get().cloned().unwrap_or_default();
        let own = snapshot
            .model()
            .own_uid(&repeat)
            .filter(|&uid| Some(uid) != saved.configuration());
        Some(saved.with_guardrail_configurations(
            own.into_iter().chain(repeat.guardrail_configurations()),
        ))
    }

    /// Drops the wishes for approval that a reviewer has granted.
    pub(super) fn lift(&self, stage: Stage, findings: &mut Vec<Finding>) {
        if let Some(resumed) = &self.resumed {
            findings.retain(|finding| {
                finding.rank != Rank::Approval || !resumed.lifts(stage, &finding.detail)
            });
        }
    }

    /// Saves the call, and returns its id once it is durable.
    pub(super) async fn suspend(
        &self,
        call: &Call,
        findings: &[Finding],
        answer: Option<(Vec<Text>, SavedAnswer)>,
    ) -> Result<String, Rejection> {
        let stage = if answer.is_some() {
            Stage::Answer
        } else {
            Stage::Prompt
        };
        let wishes: Vec<_> = findings
            .iter()
            .filter(|finding| finding.rank == Rank::Approval)
            .collect();
        let (Some(&first), Ok(id)) = (wishes.first(), random::token()) else {
            return Err(store_is_down(stage));
        };
        let masked = |(mut texts, saved): (Vec<Text>, _)| {
            for argument in texts
                .iter_mut()
                .filter(|text| text.kind == TextKind::ToolArgument)
            {
                argument.text = call
                    .scope
                    .snapshot
                    .detector
                    .mask_member(&argument.name, &argument.text)
                    .into_owned();
            }
            (texts, saved)
        };
        // The site or the default may lead elsewhere by the time that the call resumes.
        let context = call
            .scope
            .own()
            .into_iter()
            .fold(call.scope.context.clone(), |it, own| {
                it.with_configuration(own.uid)
            });
        let suspension = Suspension {
            stage,
            context,
            fingerprint: &self.fingerprint,
            prompt: self.prompt.get().cloned().unwrap_or_default(),
            answer: answer.map(masked),
            findings: (
                first,
                wishes
                    .iter()
                    .map(|finding| finding.detail.clone())
                    .collect(),
            ),
            resumed: self.resumed.as_ref(),
        };
        reach(
            stage,
            self.store.save(SuspendedCall::new(id.clone(), suspension)),
        )
        .await
        .map(|()| id)
    }
}

async fn reach<T>(
    stage: Stage,
    operation: impl Future<Output = Result<T, BoxError>>,
) -> Result<T, Rejection> {
    let result = tokio::time::timeout(STORE_TIMEOUT, operation)
        .await
        .unwrap_or_else(|late| Err(late.into()));
    result.map_err(|error| {
        tracing::error!(error = ?error.to_string(), "the approval store failed");
        store_is_down(stage)
    })
}

fn store_is_down(stage: Stage) -> Rejection {
    let message = "The call was not checked: the approval store cannot be reached.";
    Rejection::plain(
        RejectionCode::NotChecked,
        StatusCode::SERVICE_UNAVAILABLE,
        stage,
        id::APPROVAL,
        message,
    )
}

impl Call {
    /// The response to findings that stop the call. One that needs approval is saved first, with its `answer`.
    pub(super) async fn stop(
        &self,
        rejection: Rejection,
        findings: &[Finding],
        answer: impl FnOnce() -> Option<(Vec<Text>, SavedAnswer)>,
    ) -> http::Response<crate::body::GuardBody> {
        let Some(review) = self
            .review
            .get()
            .filter(|_| rejection.code() == RejectionCode::ApprovalRequired)
        else {
            return self.reject(rejection, findings);
        };
        match Box::pin(review.suspend(self, findings, answer())).await {
            Ok(id) => self.reject(rejection.with_approval_id(&id), findings),
            Err(down) => self.reject(down, &[]),
        }
    }
}
