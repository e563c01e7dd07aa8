//! Waits for a screened answer, and decides when a held stream's headers go out ahead of it.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::CONTENT_TYPE;
use http::{Response, request, response};
use http_body_util::BodyExt;
use tokio::time::Instant;

use super::alarm::Alarm;
use super::answer::{Streamed, obtain};
use super::call::Call;
use super::headers::body_changed;
use super::outlet::Outlet;
use super::report::lock;
use super::run::Provider;
use crate::body::GuardBody;
use crate::rejection::Rejection;
use crate::wire::{Framing, Unreadable};

/// The head of a held stream, as soon as the provider has sent it.
pub(super) type Opening = Arc<Mutex<Option<(response::Parts, Framing)>>>;

pub(super) async fn answer<E: Send + 'static>(
    call: &Arc<Call>,
    depth: usize,
    provider: Box<dyn Provider<E>>,
    request: Box<request::Parts>,
    body: Bytes,
) -> Result<Response<GuardBody>, E> {
    let opening = Opening::default();
    let mut work: BoxFuture<'static, _> = Box::pin(obtain(
        call.clone(),
        provider,
        request,
        body.clone(),
        opening.clone(),
    ));
    let (mut alarm, mut waiting_since, mut overdue) = (Alarm::default(), None, false);
    let mut asked_for_stream = None;
    let mut done = None;
    let early = poll_fn(|cx| {
        if let Poll::Ready(result) = work.as_mut().poll(cx) {
            done = Some(result);
        }
        let mut opening = lock(&opening);
        let state = call.state();
        if opening.is_some() && !state.plan.hold_headers {
            return Poll::Ready(opening.take());
        }
        if done.is_some() {
            return Poll::Ready(None);
        }
        // One timer covers provider, judge and retry. It is the innermost layer's, which knows the whole plan.
        let is_responsible = opening.is_some()
            || (depth + 1 == state.stations.len() && state.plan.holds(&call.scope));
        drop(state);
        let Some(interval) = call.limits().keep_alive().filter(|_| is_responsible) else {
            return Poll::Pending;
        };
        overdue = overdue
            || alarm
                .poll(
                    cx,
                    *waiting_since.get_or_insert_with(Instant::now) + interval,
                )
                .is_ready();
        let has_keep_alives = |framing| {
            overdue
                && call
                    .route
                    .keep_alive(crate::wire::Sent::nothing(framing))
                    .is_some()
        };
        match &*opening {
            Some((_, framing)) if has_keep_alives(*framing) => Poll::Ready(opening.take()),
            None if has_keep_alives(call.route.framing)
                && *asked_for_stream.get_or_insert_with(|| call.route.asks_for_stream(&body)) =>
            {
                let (mut head, ()) = Response::new(()).into_parts();
                head.headers
                    .insert(CONTENT_TYPE, call.route.framing.content_type());
                Poll::Ready(Some((head, call.route.framing)))
            }
            _ => Poll::Pending,
        }
    })
    .await;

    let result = async move {
        match done {
            Some(result) => result,
            None => work.await,
        }
    };
    let Some((mut head, framing)) = early else {
        return result.await;
    };
    body_changed(&mut head.headers, None);
    head.extensions.insert(Streamed(framing));
    let shared = call.clone();
    let body = Outlet::body(call.clone(), framing, move |mut outlet| async move {
        if overdue {
            outlet.keep_alive().await;
        }
        let response = outlet.keeping_alive(result).await.ok();
        follow(&shared, outlet, response).await;
    });
    Ok(Response::from_parts(head, body))
}

/// Delivers a response, or the inner service's failure, as the rest of a stream whose headers are out.
async fn follow(call: &Call, mut outlet: Outlet, response: Option<Response<GuardBody>>) {
    let Some((mut head, mut body)) = response.map(Response::into_parts) else {
        return outlet.fail(Unreadable::Broken).await;
    };
    if let Some(rejection) = head.extensions.remove::<Rejection>() {
        return outlet.reject(rejection).await;
    }
    if head
        .extensions
        .get()
        .is_some_and(|&Streamed(framing)| framing == outlet.sent.framing)
    {
        let mut frame = body
            .frame()
            .await
            .map(|first| Ok(first?.map_data(|data| outlet.sent.opening(data))));
        while let Some(next) = frame {
            outlet.send(next).await;
            frame = body.frame().await;
        }
        return;
    }
    match body
        .as_whole()
        .and_then(|error| call.route.error_in_band(outlet.sent, error))
    {
        Some(error) => outlet.data(error).await,
        None if head.status.is_success() => {
            outlet.fail("it is not the stream that was asked for").await
        }
        None => {
            outlet
                .fail(format!(
                    "the provider answered with status {}",
                    head.status.as_u16()
                ))
                .await
        }
    }
}
