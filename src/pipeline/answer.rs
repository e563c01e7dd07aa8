//! Asks the provider, sorts its response, and asks once more if a check wants that.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::{Response, StatusCode, request, response};
use http_body::Body;

use super::buffered::{self, Next};
use super::event_reader::EventReader;
use super::inner_service::InnerService;
use super::messages::{self, Server};
use super::receipt::{self, Receipted};
use super::respond::reject_unreadable;
use super::{background, live, provider_error};
use crate::body::GuardBody;
use crate::call::{Call, Ending, Report};
use crate::io::body_reader::BodyReader;
use crate::io::headers::{body_changed, is_encoded, kept_on_rejection};
use crate::io::offload::offload;
use crate::lock::lock;
use crate::memory::SCREENING_FACTOR;
use crate::rejection::Rejection;
use crate::transcript::Transcript;
use crate::verdict::Stage;
use crate::wire::{Endpoint, Framing, Unreadable, grpc_failed};

/// The head of a held stream, as soon as the provider has sent it.
pub(super) type PendingHead = Arc<Mutex<Option<(response::Parts, Framing)>>>;

pub(super) async fn call_with_retry<E: Send + 'static>(
    call: Arc<Call>,
    mut inner: Box<dyn InnerService<E>>,
    mut request: Box<request::Parts>,
    mut body: Bytes,
    pending_head: PendingHead,
) -> Result<Response<GuardBody>, E> {
    call.route.ask_from_start(&mut request.uri);
    let resumed = call.approval.get().and_then(|state| state.resumed.as_ref());
    let mut saved = resumed.and_then(|resumed| resumed.saved_answer());
    let mut request_for_retry = None;
    let mut request_for_refusals = None;
    if call.route.has_messages() {
        request_for_refusals = Some(request.clone());
    } else if saved.is_none()
        && call.answer_checks().may_retry()
        && !Box::pin(is_stored_by_provider(&call, &body)).await
    {
        request_for_retry = Some(request.clone());
    }
    loop {
        call.state().ending = Ending::Cancelled;
        let response = match saved.take() {
            Some(saved) => saved,
            None => match inner.call(request, body.clone().into()).await {
                Ok(response) => response,
                Err(error) => {
                    call.state().ending = Ending::ProviderError;
                    return Err(error);
                }
            },
        };
        if receipt::is_sealed(&call, &response) {
            return Ok(response);
        }
        if let Some(report) = response.extensions().get::<Report>() {
            call.report.include(report);
        }
        let response = match Box::pin(receipt::check(&call, response)).await {
            Receipted::Screened(response) => return Ok(response),
            Receipted::Unscreened(response) => response,
        };
        if call.has_output_guardrails() && !call.has_background() {
            call.set_background(background::of_answer(&call, &body));
        }
        if let Some(request) = request_for_refusals.take()
            && response.status().is_success()
            && response.extensions().get::<Rejection>().is_none()
        {
            let server = Server::new(inner, request);
            return Ok(Box::pin(messages::screen_answer(&call, response, server)).await);
        }
        let may_retry = request_for_retry.is_some();
        let next = Box::pin(screen_response(&call, response, may_retry, &pending_head)).await;
        match (next, request_for_retry.take()) {
            (Ok(Next::Deliver(response)), _) => return Ok(*response),
            (Ok(Next::Retry(feedback)), Some(again)) => {
                request = again;
                if let Some(turn) = feedback {
                    body = Box::pin(with_turn(&call, &mut request, body, turn)).await;
                }
            }
            (Ok(Next::Retry(_)), None) => {
                return Ok(reject_unreadable(&call, Stage::Answer, Unreadable::Cut));
            }
            (Err(fault), _) => return Ok(reject_unreadable(&call, Stage::Answer, fault)),
        }
    }
}

/// The body with one more turn, or as it is if it has none.
async fn with_turn(call: &Call, request: &mut request::Parts, body: Bytes, turn: String) -> Bytes {
    let (route, first) = (call.route.clone(), body.clone());
    let Some(longer) = offload(body.len(), move || route.with_turn(&first, &turn)).await else {
        return body;
    };
    body_changed(&mut request.headers, Some(longer.len()));
    longer
}

/// Asking again would then add the turn to the provider's conversation twice.
async fn is_stored_by_provider(call: &Arc<Call>, body: &Bytes) -> bool {
    if let Some(signals) = call.state().prompt_signals {
        return signals.is_stored_by_provider;
    }
    // No layer has read the prompt.
    let (shared, body) = (call.clone(), body.clone());
    let signals = offload(call.route.work_size(&body), move || {
        let prompt = shared
            .route
            .read_prompt(body, shared.limits().request_bytes, false);
        prompt.map(|event| event.signals).unwrap_or_default()
    })
    .await;
    call.state().prompt_signals = Some(signals);
    signals.is_stored_by_provider
}

/// Reads the response as what it is: an error, a whole answer, a held stream or a live one.
async fn screen_response(
    call: &Arc<Call>,
    response: Response<GuardBody>,
    may_retry: bool,
    pending_head: &PendingHead,
) -> Result<Next, Unreadable> {
    let (head, body) = response.into_parts();
    let route = &call.route;
    call.state().provider_headers = kept_on_rejection(&head.headers);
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
    let mut reader = BodyReader::new(body, call.limits().idle());
    // A gRPC call without messages has its status in the headers.
    let grpc_has_failed = if route.is_grpc() {
        grpc_failed(&head.headers)
    } else {
        None
    };
    // A block that a layer further in words as a reply has the status of an answer.
    let is_rejection = head.extensions.get::<Rejection>().is_some();
    if !head.status.is_success()
        || is_rejection
        || route.endpoint == Endpoint::Count
        || grpc_has_failed == Some(true)
    {
        return Ok(Next::Deliver(
            provider_error::pass_masked(call, head, reader)
                .await?
                .into(),
        ));
    }
    if grpc_has_failed.is_some() {
        reader.trailers = Some(head.headers.clone());
    }
    if framing.is_none() {
        framing = route.unlabelled(reader.peek().await?);
    }
    let Some(framing) = framing else {
        return screen_whole(call, head, reader, may_retry).await;
    };
    let events = EventReader::new(call, reader, framing);
    if !route.is_unary() {
        if !call.answer_checks().holds_stream() {
            return Ok(Next::Deliver(live::respond(call, head, events).into()));
        }
        lock(pending_head).get_or_insert_with(|| (head.clone(), framing));
    }
    buffered::hold_stream(call, head, events, may_retry).await
}

async fn screen_whole(
    call: &Arc<Call>,
    head: response::Parts,
    mut reader: BodyReader,
    may_retry: bool,
) -> Result<Next, Unreadable> {
    let body = reader
        .collect(call.limits().answer_bytes, call.room())
        .await?;
    let mut room = call.room();
    room.resize(SCREENING_FACTOR * body.len()).await?;
    let (shared, whole) = (call.clone(), body.clone());
    match offload(body.len(), move || {
        shared.route.read_whole(whole).map(Transcript::of)
    })
    .await
    {
        Ok(transcript) => {
            let answer = buffered::Answer {
                head,
                transcript,
                trailers: reader.trailers,
                room,
            };
            Ok(buffered::conclude(call, answer, may_retry).await)
        }
        // NDJSON under another name.
        Err(Unreadable::Trailing) => {
            drop(room);
            reader.unread(body);
            buffered::hold_stream(
                call,
                head,
                EventReader::new(call, reader, Framing::Lines),
                may_retry,
            )
            .await
        }
        Err(fault) => Err(fault),
    }
}
