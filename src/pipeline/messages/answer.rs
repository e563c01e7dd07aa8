//! Sorts a successful response into a stream of messages or one body of them, and screens the latter.

use std::sync::Arc;

use bytes::Bytes;
use http::response::Parts;
use http::{HeaderValue, Response, StatusCode};

use super::screener::{Screener, is_same};
use super::server::Server;
use super::stream;
use crate::body::GuardBody;
use crate::call::Call;
use crate::io::body_reader::BodyReader;
use crate::io::headers::{body_changed, is_encoded, kept_on_rejection};
use crate::io::offload::offload;
use crate::memory::SCREENING_FACTOR;
use crate::pipeline::provider_error::masked;
use crate::pipeline::respond::{reject_unreadable, worded};
use crate::verdict::Stage;
use crate::wire::{Framing, Route, Unreadable};

pub(crate) async fn screen_answer<E: Send + 'static>(
    call: &Arc<Call>,
    response: Response<GuardBody>,
    server: Server<E>,
) -> Response<GuardBody> {
    let (head, body) = response.into_parts();
    call.state().provider_headers = kept_on_rejection(&head.headers);
    let reader = BodyReader::new(body, call.limits().idle());
    match sort(Screener::new(call, server), head, reader).await {
        Ok(response) => response,
        Err(fault) => reject_unreadable(call, Stage::Answer, fault),
    }
}

async fn sort<E: Send + 'static>(
    screener: Screener<E>,
    head: Parts,
    mut reader: BodyReader,
) -> Result<Response<GuardBody>, Unreadable> {
    if is_encoded(&head.headers) {
        return Err(Unreadable::Encoded);
    }
    let route = &screener.call.route;
    if route.label(&head.headers, false) == Some(Framing::Sse)
        || route.unlabelled(reader.peek().await?) == Some(Framing::Sse)
    {
        return Ok(stream::respond(screener, head, reader));
    }
    screen_body(screener, head, reader).await
}

async fn screen_body<E>(
    mut screener: Screener<E>,
    mut head: Parts,
    mut reader: BodyReader,
) -> Result<Response<GuardBody>, Unreadable> {
    let call = screener.call.clone();
    let written = reader
        .collect(call.limits().answer_bytes, call.room())
        .await?;
    let mut room = call.room();
    room.resize(SCREENING_FACTOR * written.len()).await?;
    let is_receipt = written.trim_ascii().is_empty()
        || (!call.route.exchange.awaits_messages() && !may_be_messages(&call, &written).await);
    let screened = if is_receipt {
        call.pass_message(&[]);
        let (call, written) = (call.clone(), written.clone());
        let mask = move |written| masked(&call, Route::read_for_masking(written));
        Some(offload(written.len(), move || mask(written)).await)
    } else {
        screener.screen_json(written.clone()).await?
    };
    if is_same(screened.as_ref(), &written) || written.is_empty() {
        let body = GuardBody::whole(written, reader.trailers);
        return Ok(Response::from_parts(head, body));
    }
    let Some(body) = screened else {
        let rejection = screener.rejection.ok_or(Unreadable::Shape)?;
        return Ok(worded(&call, rejection));
    };
    // In a batch, other messages may have passed.
    if let Some(rejection) = screener.rejection.filter(|_| !is_batch(&body)) {
        let code = HeaderValue::from_static(rejection.code().as_str());
        head.status = StatusCode::OK;
        head.headers.insert("x-guardrails-code", code);
        head.extensions.insert(rejection);
    }
    body_changed(&mut head.headers, Some(body.len()));
    Ok(Response::from_parts(head, room.attach(body).into()))
}

/// Servers acknowledge a notification or the end of a session with anything, such as `Accepted`.
async fn may_be_messages(call: &Arc<Call>, body: &Bytes) -> bool {
    let (call, body) = (call.clone(), body.clone());
    offload(body.len(), move || call.route.read_messages(body).is_ok()).await
}

fn is_batch(json: &[u8]) -> bool {
    json.starts_with(b"[")
}
