//! Screens a request before the provider is called.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use http::Response;
use http::request::Parts;

use super::approval::stop;
use super::background;
use super::inner_service::InnerService;
use super::prompt_plan;
use super::request_text;
use super::respond::reject_unreadable;
use crate::body::GuardBody;
use crate::call::Call;
use crate::check::judge::conversation;
use crate::finding::{Rank, strictest};
use crate::io::headers::body_changed;
use crate::io::offload::offload;
use crate::memory::SCREENING_FACTOR;
use crate::rejection::Rejection;
use crate::screen::{Plan, Screened, screen};
use crate::transcript::Transcript;
use crate::verdict::Stage;
use crate::wire::{Endpoint, Unreadable};

/// The body to send on, or the response that stops the call.
pub(super) async fn screen_request<E>(
    call: &Arc<Call>,
    plan: &Plan,
    inner: &mut dyn InnerService<E>,
    request: &mut Parts,
    body: Bytes,
) -> Result<Bytes, Box<Response<GuardBody>>> {
    let text = request_text::of(call, &request.uri, body.clone());
    if text.body.is_none() && text.query.is_none() {
        call.route.mirror_body(&mut request.headers, &body, &body);
        return Ok(body);
    }
    let already_run = prompt_plan::already_run(call, &text);
    let mut plan = Cow::Borrowed(plan);
    if let Some(done) = &already_run {
        let Some(rest) = plan.after(done) else {
            return Ok(body);
        };
        plan = Cow::Owned(rest);
    }
    let refuse = |fault| Box::new(reject_unreadable(call, Stage::Prompt, fault));
    let mut room = call.room();
    let size = call.route.work_size(&body).min(call.limits().request_bytes);
    room.resize(SCREENING_FACTOR * size)
        .await
        .map_err(|_| refuse(Unreadable::NoRoom))?;
    let shared = call.clone();
    let transcript = offload(size, move || request_text::read(&shared, text))
        .await
        .map_err(refuse)?;
    call.state().prompt_signals = Some(transcript.queue[0].event.signals);
    // Only headers that repeat the body need it as it was written.
    let written = Some(body).filter(|_| call.route.has_messages());

    let mut screened = screen_with(call, &plan, transcript).await;
    if matches!(
        strictest(&screened.findings),
        Some(Rank::Approval | Rank::NotChecked)
    ) {
        // The call stops here, so the prompt layers further in would never have their say.
        if let Some(further) = prompt_plan::further_in(call, inner).after(&plan) {
            screened = Box::pin(screen_further(call, &further, screened)).await;
        }
    }
    let findings = std::mem::take(&mut screened.findings);
    let is_edited = screened.transcript.is_edited();
    let shared = call.clone();
    let keeps_conversation = call.policy.a_judge_sees_prompt();
    // Otherwise the transcript is only freed, which is far quicker than reading it.
    let work = if is_edited || keeps_conversation {
        size
    } else {
        size / 16
    };
    let mut text = offload(work, move || {
        if keeps_conversation {
            shared.set_conversation(conversation(&shared.policy, &screened.transcript));
        }
        request_text::write(&shared, screened.transcript)
    })
    .await;
    if is_edited {
        if let Some(body) = text.body.take() {
            body_changed(
                &mut request.headers,
                (!call.route.is_grpc()).then_some(body.len()),
            );
            text.body = Some(room.attach(body));
        }
        if let Some(query) = &text.query {
            request.uri = request_text::with_query(&request.uri, query)
                .ok_or_else(|| refuse(Unreadable::TooLarge))?;
        }
    }
    if let Some(approval) = call.approval.get() {
        approval.prompt.get_or_init(|| text.clone());
    }
    if let Some(rejection) = Rejection::from_findings(Stage::Prompt, &findings) {
        return Err(stop(call, rejection, &findings, None).await.into());
    }
    call.pass(Stage::Prompt, &findings);
    prompt_plan::note_passed(call, &text, &plan, already_run);
    let body = text.body.unwrap_or_default();
    if call.has_output_guardrails() {
        // Their layer is further out, and has only the request as the caller wrote it.
        call.set_background(background::of_answer(call, &body));
    }
    if let Some(written) = written {
        Box::pin(mirror_body(call, request, written, body.clone())).await;
    }
    Ok(body)
}

async fn mirror_body(call: &Arc<Call>, request: &mut Parts, written: Bytes, screened: Bytes) {
    let (call, mut headers) = (call.clone(), std::mem::take(&mut request.headers));
    request.headers = offload(written.len(), move || {
        call.route.mirror_body(&mut headers, &written, &screened);
        headers
    })
    .await;
}

async fn screen_with(call: &Call, plan: &Plan, transcript: Box<Transcript>) -> Screened {
    let is_embedding = call.route.endpoint == Endpoint::Embed;
    let mut checks = if is_embedding {
        Plan::default().checks(&call.policy, Stage::Prompt)
    } else {
        plan.checks(&call.policy, Stage::Prompt)
    };
    if checks.cx.client.is_none() {
        checks.cx.client.clone_from(&plan.detector_client);
    }
    checks.cx.only_filters = is_embedding || transcript.queue[0].event.signals.holds_arguments;
    checks.cx.placeholders = call.placeholders();
    if checks.has_custom() {
        checks.cx.background = background::of_prompt(call, &transcript.queue[0].event.raw);
    }
    let mut screened = screen(&checks, transcript).await;
    if let Some(placeholders) = screened.placeholders.take() {
        call.set_placeholders(placeholders);
    }
    call.audit_redactions(Stage::Prompt, &screened.redactions);
    if let Some(approval) = call.approval.get() {
        approval.remove_approved(Stage::Prompt, &mut screened.findings);
    }
    screened
}

/// Adds the findings of other layers' checks.
async fn screen_further(call: &Call, plan: &Plan, earlier: Screened) -> Screened {
    let mut findings = earlier.findings;
    let further = screen_with(call, plan, earlier.transcript).await;
    for finding in further.findings {
        if !findings.contains(&finding) {
            findings.push(finding);
        }
    }
    Screened {
        findings,
        ..further
    }
}
