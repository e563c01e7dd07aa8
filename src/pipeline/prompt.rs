//! Screens a request before the provider is called.

use std::sync::Arc;

use bytes::Bytes;
use http::Response;
use http::request::Parts;

use super::approval::stop;
use super::inner_service::InnerService;
use super::respond::reject_unreadable;
use crate::body::GuardBody;
use crate::call::Call;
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
    if call.route.endpoint == Endpoint::Fetch {
        return Ok(body);
    }
    let refuse = |fault| Box::new(reject_unreadable(call, Stage::Prompt, fault));
    let mut room = call.room();
    let size = call.route.work_size(&body).min(call.limits().request_bytes);
    room.resize(SCREENING_FACTOR * size)
        .await
        .map_err(|_| refuse(Unreadable::NoRoom))?;
    let transcript = read(call, body).await.map_err(refuse)?;

    let mut screened = screen_with(call, plan, transcript).await;
    if matches!(
        strictest(&screened.findings),
        Some(Rank::Approval | Rank::NotChecked)
    ) {
        // The call stops here, so the prompt layers further in would never have their say.
        for layer in inner.guardrail_layers() {
            if let Some(plan) = &layer.prompt
                && layer.policy.is_same_handle(&call.handle)
            {
                screened = Box::pin(screen_further(call, plan, screened)).await;
            }
        }
    }
    let findings = std::mem::take(&mut screened.findings);
    let is_edited = screened.transcript.is_edited();
    let mut body = offload(screened.transcript.size(), move || screened.render(&[])).await;
    if is_edited {
        body = room.attach(body);
        body_changed(
            &mut request.headers,
            (!call.route.is_grpc()).then_some(body.len()),
        );
    }
    if let Some(approval) = call.approval.get() {
        approval.prompt.get_or_init(|| body.clone());
    }
    if let Some(rejection) = Rejection::from_findings(Stage::Prompt, &findings) {
        return Err(stop(call, rejection, &findings, None).await.into());
    }
    call.pass(Stage::Prompt, &findings);
    Ok(body)
}

async fn read(call: &Arc<Call>, body: Bytes) -> Result<Box<Transcript>, Unreadable> {
    let call = call.clone();
    offload(call.route.work_size(&body), move || {
        let event = call.route.read_prompt(body, call.limits().request_bytes)?;
        Ok(Transcript::of(event))
    })
    .await
}

async fn screen_with(call: &Call, plan: &Plan, transcript: Box<Transcript>) -> Screened {
    let mut screened = screen(&plan.checks(&call.policy, Stage::Prompt), transcript).await;
    call.audit_redactions(Stage::Prompt, &screened.redactions);
    if let Some(approval) = call.approval.get() {
        approval.remove_approved(Stage::Prompt, &mut screened.findings);
    }
    screened
}

/// Adds the findings of another layer's plan.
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
