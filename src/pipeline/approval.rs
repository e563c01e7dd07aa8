//! Suspends a call that needs approval, and resumes one that has it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Response, StatusCode};
use tower::BoxError;

use super::request_text;
use super::respond::reject;
use crate::approval::{
    Decision, DynStore, RequestDigest, SavedAnswer, SavedToolCall, SuspendedAnswer, SuspendedCall,
    Suspension,
};
use crate::body::GuardBody;
use crate::call::{ApprovalState, Call, RequestText};
use crate::context::ProviderCallContext;
use crate::finding::{Finding, Rank, id};
use crate::io::fingerprint::{Fingerprint, has_credential};
use crate::io::headers::Ticket;
use crate::io::offload::offload;
use crate::policy::Snapshot;
use crate::random;
use crate::rejection::{Rejection, RejectionCode};
use crate::screen::{mask_for_reviewer, mask_only};
use crate::text::Text;
use crate::transcript::{ToolCallRef, Transcript};
use crate::verdict::Stage;
use crate::wire::Unreadable;

/// A store that takes longer is down.
const STORE_TIMEOUT: Duration = Duration::from_secs(10);

/// Fingerprints the request and, if it has a ticket, loads the call that it resumes.
pub(super) async fn begin(
    store: &Arc<dyn DynStore>,
    request: &mut Parts,
    body: &Bytes,
) -> Result<ApprovalState, Rejection> {
    let digest = digest(request, body.clone()).await;
    let mut resumed = None;
    if let Some(Ticket(ticket)) = request.extensions.remove() {
        resumed = Some(
            load_approved(
                &**store,
                ticket.to_str().unwrap_or_default().trim(),
                &digest,
            )
            .await?,
        );
    }
    Ok(ApprovalState {
        store: store.clone(),
        request: digest,
        resumed,
        prompt: OnceLock::new(),
    })
}

async fn digest(request: &Parts, body: Bytes) -> RequestDigest {
    let caller = request
        .extensions
        .get()
        .and_then(ProviderCallContext::caller_id);
    // Cookies rotate, so they count only where nothing else tells callers apart.
    let by_cookie = caller.is_none() && !has_credential(&request.headers);
    let mut fingerprint = Fingerprint::of(request, by_cookie);
    fingerprint.add(caller.unwrap_or_default());
    let mut account = Fingerprint::default();
    account.add_account(&request.headers);
    offload(body.len(), move || {
        fingerprint.add(body);
        RequestDigest {
            fingerprint: STANDARD_NO_PAD.encode(fingerprint.digest()),
            account: STANDARD_NO_PAD.encode(account.digest()),
        }
    })
    .await
}

async fn load_approved(
    store: &dyn DynStore,
    id: &str,
    request: &RequestDigest,
) -> Result<SuspendedCall, Rejection> {
    let refuse = |code, stage, message| {
        Rejection::plain(code, StatusCode::BAD_REQUEST, stage, id::APPROVAL, message)
    };
    let is_id = (1..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let saved = if is_id {
        within_time(Stage::Prompt, store.load(id)).await?
    } else {
        None
    };
    let Some(saved) = saved.filter(|saved| saved.is_for(request)) else {
        let message = "The approval is unknown, expired, or for another request or caller.";
        return Err(refuse(RejectionCode::BadRequest, Stage::Prompt, message));
    };
    match saved.decision() {
        None => Err(saved.rejection()),
        Some(Decision::Approved) => Ok(saved),
        Some(Decision::Denied) => Err(refuse(
            RejectionCode::Blocked,
            saved.stage(),
            "A reviewer denied this call.",
        )
        .with_approval_id(id)),
    }
}

/// The saved context, joined by the configurations of the repeat.
pub(super) fn resumed_context(
    resumed: &SuspendedCall,
    snapshot: &Snapshot,
    request: &Parts,
) -> ProviderCallContext {
    let mut context = resumed.context().clone();
    let repeat: ProviderCallContext = request.extensions.get().cloned().unwrap_or_default();
    let own = snapshot.model().own_uid(&repeat);
    if own != context.configuration() {
        context = context.with_guardrail_configurations(own);
    }
    context.with_guardrail_configurations(repeat.guardrail_configurations())
}

/// The response to findings that stop the call. One that needs approval is saved first, with the
/// headers and the transcript of its `answer`.
pub(super) async fn stop(
    call: &Arc<Call>,
    rejection: Rejection,
    findings: &[Finding],
    answer: Option<(HeaderMap, Box<Transcript>)>,
) -> Response<GuardBody> {
    let needs_approval = rejection.code() == RejectionCode::ApprovalRequired;
    let Some(state) = call.approval.get().filter(|_| needs_approval) else {
        return reject(call, rejection, findings);
    };
    match Box::pin(suspend(call, state, findings, answer)).await {
        Ok(id) => reject(call, rejection.with_approval_id(&id), findings),
        Err(down) => reject(call, down, &[]),
    }
}

/// Saves the call, and returns its id once it is durable.
pub(super) async fn suspend(
    call: &Arc<Call>,
    state: &ApprovalState,
    findings: &[Finding],
    answer: Option<(HeaderMap, Box<Transcript>)>,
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
    let (Some(first), Ok(id)) = (wishes.first(), random::token()) else {
        return Err(store_is_down(stage));
    };
    let prompt = state.prompt.get().cloned().unwrap_or_default();
    let size = prompt.body().len()
        + answer
            .as_ref()
            .map_or(0, |(_, transcript)| transcript.size());
    let shared = call.clone();
    let (prompt, requested_calls, answer) = offload(size, move || {
        let answer =
            answer.map(|(headers, transcript)| suspended_answer(&shared, &headers, &transcript));
        match masked_prompt(&shared, prompt) {
            Ok(prompt) => (
                for_reviewer(&shared, &prompt),
                saved_calls(&shared, &prompt),
                answer,
            ),
            Err(_) => (Vec::new(), Vec::new(), answer),
        }
    })
    .await;
    let mut context = call.policy.context.clone();
    // The site or the default may lead elsewhere by the time that the call resumes.
    if let Some(own) = call.policy.own() {
        context = context.with_configuration(own.uid);
    }
    let suspension = Suspension {
        stage,
        context,
        request: &state.request,
        prompt,
        requested_calls,
        answer,
        findings: wishes
            .iter()
            .map(|finding| finding.detail.clone())
            .collect(),
        told: first.for_caller(),
        resumed: state.resumed.as_ref(),
    };
    within_time(
        stage,
        state.store.save(SuspendedCall::new(id.clone(), suspension)),
    )
    .await?;
    Ok(id)
}

/// The arguments in a message go to the server with their secrets, so those are masked only now.
fn masked_prompt(call: &Call, prompt: RequestText) -> Result<Box<Transcript>, Unreadable> {
    if !call.route.has_messages() {
        return request_text::read(call, prompt);
    }
    let (body, limit) = (prompt.body.unwrap_or_default(), call.limits().request_bytes);
    let event = call.route.read_prompt(body, limit, false)?;
    Ok(mask_only(&call.answer_checks(), event).transcript)
}

fn suspended_answer(call: &Call, headers: &HeaderMap, transcript: &Transcript) -> SuspendedAnswer {
    SuspendedAnswer {
        texts: for_reviewer(call, transcript),
        tool_calls: saved_calls(call, transcript),
        saved: SavedAnswer::new(headers, &transcript.render(&[]), call.route.is_grpc()),
    }
}

/// A tool gets its arguments unmasked, but a reviewer does not.
fn for_reviewer(call: &Call, transcript: &Transcript) -> Vec<Text> {
    transcript.to_review(|key, argument| call.policy.snapshot.detector.mask_member(key, argument))
}

fn saved_calls(call: &Call, transcript: &Transcript) -> Vec<SavedToolCall> {
    let checks = call.answer_checks();
    let mut saved = Vec::new();
    for ToolCallRef {
        tool, arguments, ..
    } in transcript.tool_calls()
    {
        let mut arguments = mask_for_reviewer(&checks, arguments);
        if let Some(path) = &tool.path {
            arguments = format!("{path} = {arguments}");
        }
        saved.push(SavedToolCall {
            name: tool.name.clone(),
            arguments,
        });
    }
    saved
}

async fn within_time<T>(
    stage: Stage,
    operation: impl Future<Output = Result<T, BoxError>>,
) -> Result<T, Rejection> {
    let error = match tokio::time::timeout(STORE_TIMEOUT, operation).await {
        Ok(Ok(result)) => return Ok(result),
        Ok(Err(error)) => error,
        Err(late) => late.into(),
    };
    tracing::error!(error = ?error.to_string(), "the approval store failed");
    Err(store_is_down(stage))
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
