//! Answers that are screened once they are complete: whole ones and held streams.

use std::sync::Arc;
use std::time::Instant;

use http::response::Parts;
use http::{HeaderMap, Response};

use super::approval::stop;
use super::cache;
use super::event_reader::EventReader;
use super::provider_error::{Failure, pass_in_band};
use super::respond::Streamed;
use crate::body::GuardBody;
use crate::call::Call;
use crate::finding::feedback_turn;
use crate::io::headers::body_changed;
use crate::io::offload::offload;
use crate::memory::{Reservation, SCREENING_FACTOR};
use crate::meter;
use crate::rejection::Rejection;
use crate::screen::screen;
use crate::transcript::Transcript;
use crate::verdict::Stage;
use crate::wire::{Sent, Unreadable, add_grpc_hints};

pub(super) enum Next {
    Deliver(Box<Response<GuardBody>>),
    /// With what to tell the model, if anything.
    Retry(Option<String>),
}

impl Next {
    pub(super) fn deliver(head: Parts, body: GuardBody) -> Self {
        Self::Deliver(Response::from_parts(head, body).into())
    }
}

/// A complete answer that has not been screened.
pub(super) struct Answer {
    pub(super) head: Parts,
    pub(super) transcript: Box<Transcript>,
    pub(super) trailers: Option<HeaderMap>,
    pub(super) room: Reservation,
}

/// Reads a stream to its end, so that its verdict equals that of the same answer unstreamed.
pub(super) async fn hold_stream(
    call: &Arc<Call>,
    mut head: Parts,
    mut events: Box<EventReader>,
    may_retry: bool,
) -> Result<Next, Unreadable> {
    let start = Instant::now();
    let mut transcript = Transcript::new(call.limits().answer_bytes);
    let mut room = call.room();
    let mut read = Ok(());
    while read.is_ok() && !events.has_ended() {
        events.fill().await?;
        room.resize(SCREENING_FACTOR * (transcript.size() + events.buffered()))
            .await?;
        (events, transcript, read) = offload(events.work_size(), move || {
            let read = take_events(&mut events, &mut transcript);
            (events, transcript, read)
        })
        .await;
    }
    let framing = events.framing();
    let trailers = events.take_trailers();
    drop(events);
    head.extensions.insert(Streamed(framing));
    let next = match read {
        Ok(()) => {
            conclude(
                call,
                Answer {
                    head,
                    transcript,
                    trailers,
                    room,
                },
                may_retry,
            )
            .await
        }
        Err(failure) => {
            let (error, trailers) = pass_in_band(call, failure, Sent::nothing(framing))?;
            body_changed(&mut head.headers, None);
            Next::deliver(head, GuardBody::whole(error, trailers))
        }
    };
    meter::time(meter::HOLD_SECONDS, &[], start.elapsed());
    Ok(next)
}

fn take_events(events: &mut EventReader, transcript: &mut Transcript) -> Result<(), Failure> {
    while let Some(event) = events.next()? {
        transcript.push(event)?;
    }
    Ok(())
}

/// Screens a complete answer and acts on the verdict.
pub(super) async fn conclude(call: &Arc<Call>, answer: Answer, may_retry: bool) -> Next {
    let Answer {
        mut head,
        transcript,
        mut trailers,
        room,
    } = answer;
    let mut screened = screen(&call.answer_checks(), transcript).await;
    call.audit_redactions(Stage::Answer, &screened.redactions);
    let mut findings = std::mem::take(&mut screened.findings);
    if let Some(approval) = call.approval.get() {
        approval.remove_approved(Stage::Answer, &mut findings);
    }
    let retries = call.takes_retry(&mut findings, may_retry);
    if let Some(rejection) = Rejection::from_findings(Stage::Answer, &findings) {
        call.state().usage = screened.transcript.usage();
        if retries {
            call.audit_retry(&findings);
            return Next::Retry(feedback_turn(&findings));
        }
        let answer = Some((head.headers, screened.transcript));
        return Next::Deliver(stop(call, rejection, &findings, answer).await.into());
    }

    call.pass(Stage::Answer, &findings);
    let hints = call.report.hints();
    if let Some(trailers) = trailers.as_mut().filter(|_| call.route.is_grpc()) {
        add_grpc_hints(trailers, &hints);
    }
    let is_changed = screened.transcript.is_edited() || !hints.is_empty();
    let is_copied = is_changed || screened.transcript.queue.len() > 1;
    let is_complete = screened.transcript.is_complete();
    let mut body = offload(screened.transcript.size(), move || screened.render(&hints)).await;
    if is_copied {
        body = room.attach(body);
    }
    if is_changed {
        body_changed(&mut head.headers, trailers.is_none().then_some(body.len()));
    }
    if is_complete {
        cache::store(call, &head, &body, trailers.as_ref(), &findings);
    }
    Next::deliver(head, GuardBody::whole(body, trailers))
}
