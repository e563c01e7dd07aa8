//! One layer's part in one call.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::Response;
use http::request::Parts;

use super::admit::{Admission, admit, unreadable_request};
use super::call::Call;
use super::headers::body_changed;
use super::offload::offload;
use super::screen::screen;
use super::station::{Plan, Station};
use super::{hold, receipt};
use crate::audit::Outcome;
use crate::body::GuardBody;
use crate::finding::{Rank, strictest};
use crate::rejection::Rejection;
use crate::stream::Transcript;
use crate::verdict::Stage;
use crate::wire::Endpoint;

/// The inner service with its type erased, so that the engine is compiled once for each error type.
pub(crate) trait Provider<E>: Send {
    /// The guardrail layers further in.
    fn guardrail_layers(&self) -> Vec<Arc<Station>>;

    /// Waits until the service is ready, and calls it.
    fn ask(
        &mut self,
        request: Box<Parts>,
        body: GuardBody,
    ) -> BoxFuture<'_, Result<Response<GuardBody>, E>>;
}

/// The request's head is boxed because every layer's futures hold it, and small futures are much cheaper to allocate.
pub(crate) async fn run<E: Send + 'static>(
    station: Arc<Station>,
    mut provider: Box<dyn Provider<E>>,
    mut request: Box<Parts>,
    body: GuardBody,
) -> Result<Response<GuardBody>, E> {
    let (call, mut body) = match admit(&station, &mut request, body).await {
        Admission::Screen(call, body) => (call, body),
        Admission::Pass(body) => return provider.ask(request, body).await,
        Admission::Refuse(response) => return Ok(response),
    };
    if let Some(plan) = station
        .prompt
        .as_ref()
        .filter(|_| call.route.endpoint != Endpoint::Fetch)
    {
        body = match Box::pin(screen_prompt(
            &call,
            plan,
            &mut *provider,
            &mut request,
            body,
        ))
        .await
        {
            Ok(body) => body,
            Err(rejection) => return Ok(call.with_report(*rejection)),
        };
    }
    let Some(plan) = &station.answer else {
        return Ok(call.with_report(provider.ask(request, body.into()).await?));
    };
    let depth = call.join(&station, plan);
    #[cfg(feature = "cache")]
    if let Some(cache) = &station.cache
        && let Some(hit) = Box::pin(cache.look_up(&call, &station, &request, &body)).await
    {
        return Ok(call.with_report(receipt::issue(&call, depth, hit)));
    }
    let response = hold::answer(&call, depth, provider, request, body).await?;
    Ok(call.with_report(receipt::issue(&call, depth, response)))
}

/// The body to send on, or the response that stops the call.
async fn screen_prompt<E>(
    call: &Arc<Call>,
    plan: &Plan,
    inner: &mut dyn Provider<E>,
    request: &mut Parts,
    body: Bytes,
) -> Result<Bytes, Box<Response<GuardBody>>> {
    let shared = call.clone();
    let read = offload(call.route.work_size(&body), move || {
        shared
            .route
            .read_prompt(body, shared.limits().request_bytes)
            .map(Transcript::of)
    });
    let transcript = read
        .await
        .map_err(|fault| call.reject(unreadable_request(fault), &[]))?;
    let mut screened = screen(&call.scope, Stage::Prompt, plan, transcript).await;
    screened
        .redacted_by
        .iter()
        .for_each(|guardrail| call.audit(Stage::Prompt, guardrail, Outcome::Redacted, &[]));
    if let Some(review) = call.review.get() {
        review.lift(Stage::Prompt, &mut screened.findings);
        review
            .prompt
            .get_or_init(|| std::mem::take(&mut screened.view.texts));
    }
    if matches!(
        strictest(&screened.findings),
        Some(Rank::Approval | Rank::NotChecked)
    ) {
        for layer in inner.guardrail_layers() {
            if let Some(plan) = layer
                .prompt
                .as_ref()
                .filter(|_| layer.policy.is_same_handle(&call.policy))
            {
                let findings = std::mem::take(&mut screened.findings);
                screened = screen(&call.scope, Stage::Prompt, plan, screened.transcript).await;
                screened
                    .findings
                    .retain(|finding| !findings.contains(finding));
                screened.findings.splice(0..0, findings);
            }
        }
        call.review
            .get()
            .into_iter()
            .for_each(|review| review.lift(Stage::Prompt, &mut screened.findings));
    }
    if let Some(rejection) = Rejection::from_findings(Stage::Prompt, &screened.findings) {
        return Err(call
            .stop(rejection, &screened.findings, || None)
            .await
            .into());
    }
    call.pass(Stage::Prompt, &screened.findings);
    let edited = screened.transcript.is_edited();
    let body = offload(screened.transcript.size(), move || screened.render(&[])).await;
    if edited {
        body_changed(
            &mut request.headers,
            (!call.route.is_grpc()).then_some(body.len()),
        );
    }
    Ok(body)
}
