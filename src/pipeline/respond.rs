//! The responses that the pipeline writes itself.

use http::{Response, StatusCode};

use crate::body::GuardBody;
use crate::call::{Call, Report};
use crate::finding::{Finding, id};
use crate::rejection::{Rejection, RejectionCode};
use crate::verdict::Stage;
use crate::wire::{Framing, Unreadable};

/// In the extensions of a response whose body is a screened stream.
#[derive(Clone, Copy)]
pub(super) struct Streamed(pub(super) Framing);

/// Adds the call's report, which takes in that of another policy's layers further in.
pub(super) fn with_report(call: &Call, mut response: Response<GuardBody>) -> Response<GuardBody> {
    if let Some(inner) = response.extensions().get::<Report>() {
        call.report.include(inner);
    }
    response.extensions_mut().insert(call.report.clone());
    response
}

/// Audits a rejection and words it. `findings` are what led to it, if any did.
pub(crate) fn reject(
    call: &Call,
    rejection: Rejection,
    findings: &[Finding],
) -> Response<GuardBody> {
    call.audit_rejection(&rejection, findings);
    worded(call, rejection)
}

/// The response for a rejection that is already on record.
pub(super) fn worded(call: &Call, rejection: Rejection) -> Response<GuardBody> {
    let mut response = match as_reply(call, &rejection) {
        Some(reply) => reply,
        None => call.route.reject(rejection).map(GuardBody::from),
    };
    let provider_headers = std::mem::take(&mut call.state().provider_headers);
    response.headers_mut().extend(provider_headers);
    response
}

/// A block as the provider would have answered, if the call's configuration wants that.
fn as_reply(call: &Call, rejection: &Rejection) -> Option<Response<GuardBody>> {
    let request = call.state().request_for_reply.clone()?;
    let reply = call.route.reply(&request, rejection.reply(), rejection)?;
    Some(reply.map(|body| GuardBody::whole(body, call.route.reply_trailers(rejection))))
}

pub(super) fn reject_unreadable(
    call: &Call,
    stage: Stage,
    fault: Unreadable,
) -> Response<GuardBody> {
    reject(call, unreadable(stage, fault), &[])
}

/// The rejection of a request or an answer that cannot be screened.
pub(crate) fn unreadable(stage: Stage, fault: Unreadable) -> Rejection {
    let status = match fault {
        Unreadable::NoRoom => {
            let message = format!(
                "The {} was not checked: {fault}. Try again shortly.",
                stage.as_str()
            );
            let status = StatusCode::SERVICE_UNAVAILABLE;
            return Rejection::plain(
                RejectionCode::NotChecked,
                status,
                stage,
                id::PIPELINE,
                message,
            )
            .transient();
        }
        _ if stage == Stage::Answer => return Rejection::bad_answer(fault),
        Unreadable::Stalled => {
            let message = "The request's body did not arrive within the policy's idle_secs.";
            return Rejection::bad_request(StatusCode::REQUEST_TIMEOUT, message);
        }
        Unreadable::TooLarge | Unreadable::TooDense => StatusCode::PAYLOAD_TOO_LARGE,
        Unreadable::Encoded => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        _ => StatusCode::BAD_REQUEST,
    };
    Rejection::bad_request(status, format!("The request cannot be screened: {fault}."))
}
