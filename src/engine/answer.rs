//! Asks the provider, sorts its response, and asks once more if a check wants that.

use std::sync::Arc;

use bytes::Bytes;
use http::{Response, StatusCode, request, response};
use http_body::Body;

use super::call::Call;
use super::feed::Feed;
use super::headers::{body_changed, is_encoded, mask_values};
use super::held::{self, Next};
use super::hold::Opening;
use super::offload::offload;
use super::report::lock;
use super::run::Provider;
use super::source::Source;
use super::{live, receipt};
use crate::audit::Outcome;
use crate::body::GuardBody;
use crate::finding::id;
use crate::stream::Transcript;
use crate::verdict::Stage;
use crate::wire::{Endpoint, Framing, Route, Unreadable, grpc_failed, rewrite_grpc_message};

/// In the extensions of a response whose body is a screened stream.
#[derive(Clone, Copy)]
pub(super) struct Streamed(pub(super) Framing);

pub(super) async fn obtain<E>(
    call: Arc<Call>,
    mut provider: Box<dyn Provider<E>>,
    mut head: Box<request::Parts>,
    body: Bytes,
    opening: Opening,
) -> Result<Response<GuardBody>, E> {
    call.route.ask_from_start(&mut head.uri);
    let mut saved = call
        .review
        .get()
        .and_then(|review| review.resumed.as_ref()?.saved_answer());
    let may_retry = saved.is_none() && call.state().plan.may_retry(&call.scope);
    let mut again = may_retry.then(|| head.clone());
    loop {
        call.state().ending = "cancelled";
        let response = match saved.take() {
            Some(saved) => saved,
            None => provider
                .ask(head, body.clone().into())
                .await
                .inspect_err(|_| call.state().ending = "provider_error")?,
        };
        if receipt::is_sealed(&call, &response) {
            return Ok(response);
        }
        let response = match Box::pin(receipt::check(&call, response)).await {
            Ok(screened) => return Ok(screened),
            Err(unscreened) => unscreened,
        };
        match (
            Box::pin(screen(&call, *response, again.is_some(), &opening)).await,
            again.take(),
        ) {
            (Ok(Next::Deliver(response)), _) => return Ok(*response),
            (Ok(Next::Retry), Some(again)) => head = again,
            (Ok(Next::Retry), None) => return Ok(call.reject_answer(Unreadable::Cut)),
            (Err(fault), _) => return Ok(call.reject_answer(fault)),
        }
    }
}

async fn screen(
    call: &Arc<Call>,
    response: Response<GuardBody>,
    may_retry: bool,
    opening: &Opening,
) -> Result<Next, Unreadable> {
    let (head, body) = response.into_parts();
    let (route, limits) = (&call.route, call.limits());
    if matches!(
        head.status,
        StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED
    ) {
        call.pass(Stage::Answer, &[]);
        return Ok(Next::deliver(head, GuardBody::default()));
    }
    if is_encoded(&head.headers) {
        return Err(Unreadable::Encoded);
    }
    let mut framing = route.label(&head.headers, body.size_hint().exact().is_some());
    let mut source = Source::new(body, limits.idle());
    let is_only_status = route.is_grpc() && grpc_failed(&head.headers) == Some(true);
    if !head.status.is_success() || route.endpoint == Endpoint::Count || is_only_status {
        return masked(call, head, source).await;
    }
    if route.is_grpc() && grpc_failed(&head.headers).is_some() {
        // A stream of no messages has its status in the headers.
        source.trailers = Some(head.headers.clone());
    }
    if framing.is_none() {
        framing = route.unlabelled(source.peek().await?);
    }
    let plan = call.state().plan.clone();
    let Some(framing) = framing else {
        let (body, shared) = (source.collect(limits.answer_bytes).await?, call.clone());
        source.unread(body.clone());
        return match offload(body.len(), move || {
            shared.route.read_whole(body).map(Transcript::of)
        })
        .await
        {
            // NDJSON under another name.
            Err(Unreadable::Trailing) => {
                held::stream(
                    call,
                    &plan,
                    head,
                    Feed::new(call, source, Framing::Lines),
                    may_retry,
                )
                .await
            }
            whole => {
                Ok(held::conclude(call, &plan, head, whole?, source.trailers, may_retry).await)
            }
        };
    };
    let feed = Feed::new(call, source, framing);
    if !route.is_unary() {
        if !plan.holds(&call.scope) {
            return Ok(Next::Deliver(live::respond(call, plan, head, feed).into()));
        }
        lock(opening).get_or_insert_with(|| (head.clone(), framing));
    }
    held::stream(call, &plan, head, feed, may_retry).await
}

/// Passes a response that holds no answer, with its secrets masked.
async fn masked(
    call: &Arc<Call>,
    mut head: response::Parts,
    mut source: Source,
) -> Result<Next, Unreadable> {
    let (body, scope) = (
        source.collect(call.limits().answer_bytes).await?,
        call.scope.clone(),
    );
    let (body, edited) = offload(body.len(), move || {
        let mut transcript = Transcript::of(Route::read_for_masking(body));
        transcript.mask(&scope.snapshot.detector);
        (transcript.render(&[]), transcript.is_edited())
    })
    .await;
    if edited {
        body_changed(&mut head.headers, Some(body.len()));
    }
    let is_error = head.status.is_client_error() || head.status.is_server_error();
    if edited | (is_error && mask_values(&mut head.headers, &call.scope.snapshot.detector)) {
        call.audit(Stage::Answer, id::REDACTION, Outcome::Redacted, &[]);
    }
    mask_status(call, &mut head.headers);
    match head.extensions.get() {
        Some(rejection) => call.note(rejection),
        None if call.route.endpoint == Endpoint::Count && head.status.is_success() => {
            call.pass(Stage::Answer, &[])
        }
        None => call.state().ending = "provider_error",
    }
    Ok(Next::deliver(head, GuardBody::whole(body, source.trailers)))
}

/// Masks the message of a gRPC status.
pub(super) fn mask_status(call: &Call, metadata: &mut http::HeaderMap) {
    if rewrite_grpc_message(metadata, |message| {
        call.scope.snapshot.detector.mask(message).into_owned()
    }) {
        call.audit(Stage::Answer, id::REDACTION, Outcome::Redacted, &[]);
    }
}
