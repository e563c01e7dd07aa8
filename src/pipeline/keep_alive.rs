//! Waits for a screened answer, and decides when a held stream's headers go out ahead of it.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::CONTENT_TYPE;
use http::{Response, request, response};
use http_body_util::BodyExt;
use tokio::time::Instant;

use super::answer::{PendingHead, call_with_retry};
use super::body_writer::BodyWriter;
use super::inner_service::InnerService;
use super::respond::Streamed;
use crate::body::GuardBody;
use crate::call::Call;
use crate::io::deadline_timer::DeadlineTimer;
use crate::io::headers::body_changed;
use crate::lock::lock;
use crate::rejection::Rejection;
use crate::wire::{Framing, Sent, Unreadable};

/// `depth` is the number of answer layers further out.
pub(super) async fn await_answer<E: Send + 'static>(
    call: &Arc<Call>,
    depth: usize,
    inner: Box<dyn InnerService<E>>,
    request: Box<request::Parts>,
    body: Bytes,
) -> Result<Response<GuardBody>, E> {
    let mut wait = Wait {
        call,
        depth,
        request_body: body.clone(),
        pending_head: PendingHead::default(),
        timer: DeadlineTimer::default(),
        since: None,
        is_overdue: false,
        asked_for_stream: None,
    };
    let mut work: BoxFuture<'static, _> = Box::pin(call_with_retry(
        call.clone(),
        inner,
        request,
        body,
        wait.pending_head.clone(),
    ));
    let mut done = None;
    let early_head = poll_fn(|cx| {
        if let Poll::Ready(result) = work.as_mut().poll(cx) {
            done = Some(result);
        }
        wait.poll_early_head(cx, done.is_some())
    })
    .await;
    let result = async move {
        match done {
            Some(result) => result,
            None => work.await,
        }
    };
    let Some((mut head, framing)) = early_head else {
        return result.await;
    };

    body_changed(&mut head.headers, None);
    head.extensions.insert(Streamed(framing));
    let is_overdue = wait.is_overdue;
    let body = BodyWriter::body(call.clone(), framing, move |mut writer| async move {
        if is_overdue {
            writer.keep_alive().await;
        }
        match writer.keeping_alive(result).await.ok() {
            Some(response) => write_as_rest(writer, response).await,
            None => writer.fail(Unreadable::Broken).await,
        }
    });
    Ok(Response::from_parts(head, body))
}

/// One timer covers provider, judge and retry.
struct Wait<'a> {
    call: &'a Call,
    depth: usize,
    request_body: Bytes,
    pending_head: PendingHead,
    timer: DeadlineTimer,
    since: Option<Instant>,
    is_overdue: bool,
    asked_for_stream: Option<bool>,
}

impl Wait<'_> {
    /// The head to send ahead of the answer, or `None` if the answer is done and needs none.
    fn poll_early_head(
        &mut self,
        cx: &mut Context<'_>,
        is_done: bool,
    ) -> Poll<Option<(response::Parts, Framing)>> {
        let call = self.call;
        if call.is_in_process {
            return if is_done {
                Poll::Ready(None)
            } else {
                Poll::Pending
            };
        }
        let known_framing = lock(&self.pending_head)
            .as_ref()
            .map(|(_, framing)| *framing);
        if known_framing.is_some() && !call.state().plan.hold_headers {
            return Poll::Ready(lock(&self.pending_head).take());
        }
        if is_done {
            return Poll::Ready(None);
        }
        let Some(interval) = call.limits().keep_alive() else {
            return Poll::Pending;
        };
        // The timer is the innermost layer's, which knows the whole plan.
        let is_innermost = self.depth + 1 == call.state().layers.len();
        if known_framing.is_none() && !(is_innermost && call.answer_checks().holds_stream()) {
            return Poll::Pending;
        }
        let deadline = *self.since.get_or_insert_with(Instant::now) + interval;
        self.is_overdue = self.is_overdue || self.timer.poll(cx, deadline).is_ready();
        let framing = known_framing.unwrap_or(call.route.framing);
        if !self.is_overdue || call.route.keep_alive(Sent::nothing(framing)).is_none() {
            return Poll::Pending;
        }
        if known_framing.is_some() {
            return Poll::Ready(lock(&self.pending_head).take());
        }
        if !*self
            .asked_for_stream
            .get_or_insert_with(|| call.route.asks_for_stream(&self.request_body))
        {
            return Poll::Pending;
        }
        let (mut head, ()) = Response::new(()).into_parts();
        head.headers.insert(CONTENT_TYPE, framing.content_type());
        Poll::Ready(Some((head, framing)))
    }
}

/// Delivers a response as the rest of a stream whose headers are out.
async fn write_as_rest(mut writer: BodyWriter, response: Response<GuardBody>) {
    let (mut head, mut body) = response.into_parts();
    if let Some(rejection) = head.extensions.remove::<Rejection>() {
        writer.prepare_reply();
        return writer.reject(rejection).await;
    }
    if head
        .extensions
        .get()
        .is_some_and(|&Streamed(framing)| framing == writer.sent.framing)
    {
        let mut is_first = true;
        while let Some(mut frame) = body.frame().await {
            if is_first {
                frame = frame.map(|first| first.map_data(|data| writer.sent.opening(data)));
            }
            is_first = false;
            writer.send(frame).await;
        }
        return;
    }
    let error = body
        .as_whole()
        .and_then(|error| writer.call.route.error_in_band(writer.sent, error));
    match error {
        Some(error) => writer.data(error).await,
        None if head.status.is_success() => {
            writer.fail("it is not the stream that was asked for").await
        }
        None => {
            writer
                .fail(format!(
                    "the provider answered with status {}",
                    head.status.as_u16()
                ))
                .await
        }
    }
}
