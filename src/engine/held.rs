//! Answers that are screened once they are complete: whole ones and held streams.

use std::sync::Arc;
use std::time::Instant;

use http::response::Parts;
use http::{HeaderMap, Response};

use super::answer::Streamed;
use super::call::Call;
use super::feed::{Failure, Feed};
use super::headers::body_changed;
use super::offload::offload;
use super::screen::screen;
use super::station::Plan;
use crate::approval::SavedAnswer;
use crate::audit::Outcome;
use crate::body::GuardBody;
use crate::finding::{Rank, strictest};
use crate::meter;
use crate::rejection::Rejection;
use crate::stream::Transcript;
use crate::verdict::Stage;
use crate::wire::{Sent, Unreadable, add_grpc_hints};

pub(super) enum Next {
    Deliver(Box<Response<GuardBody>>),
    Retry,
}

impl Next {
    pub(super) fn deliver(head: Parts, body: GuardBody) -> Self {
        Self::Deliver(Response::from_parts(head, body).into())
    }
}

/// Reads a stream to its end, so that its verdict equals that of the same answer unstreamed.
pub(super) async fn stream(
    call: &Arc<Call>,
    plan: &Plan,
    mut head: Parts,
    mut feed: Box<Feed>,
    may_retry: bool,
) -> Result<Next, Unreadable> {
    let start = Instant::now();
    let mut transcript = Box::new(Transcript::new(call.limits().answer_bytes));
    let read = loop {
        let ended = feed.fill().await?;
        let drained;
        (feed, transcript, drained) = offload(feed.next_len(), move || {
            let drained = drain(&mut feed, &mut transcript);
            (feed, transcript, drained)
        })
        .await;
        if ended || drained.is_err() {
            break drained;
        }
    };
    let (framing, trailers) = (feed.framing(), feed.take_trailers());
    drop(feed);
    head.extensions.insert(Streamed(framing));
    let next = match read {
        Ok(()) => conclude(call, plan, head, *transcript, trailers, may_retry).await,
        Err(failure) => {
            let (error, trailers) = failure.pass_on(call, Sent::nothing(framing))?;
            body_changed(&mut head.headers, None);
            Next::deliver(head, GuardBody::whole(error, trailers))
        }
    };
    meter::time(meter::HOLD_SECONDS, &[], start.elapsed());
    Ok(next)
}

fn drain(feed: &mut Feed, transcript: &mut Transcript) -> Result<(), Failure> {
    while let Some(event) = feed.next()? {
        transcript.push(event)?;
    }
    Ok(())
}

/// Screens a complete answer and acts on the verdict.
pub(super) async fn conclude(
    call: &Arc<Call>,
    plan: &Plan,
    mut head: Parts,
    transcript: Transcript,
    mut trailers: Option<HeaderMap>,
    may_retry: bool,
) -> Next {
    let mut screened = screen(&call.scope, Stage::Answer, plan, transcript).await;
    let mut findings = std::mem::take(&mut screened.findings);
    screened
        .redacted_by
        .iter()
        .for_each(|guardrail| call.audit(Stage::Answer, guardrail, Outcome::Redacted, &[]));
    call.review
        .get()
        .into_iter()
        .for_each(|review| review.lift(Stage::Answer, &mut findings));
    if !may_retry || call.state().retried {
        findings
            .iter_mut()
            .filter(|finding| finding.rank == Rank::Retry)
            .for_each(|finding| finding.rank = Rank::Deny);
    }
    if strictest(&findings) == Some(Rank::Retry) {
        call.state().retried = true;
        call.audit_findings(Stage::Answer, Outcome::Retried, &findings);
        return Next::Retry;
    }
    let is_grpc = call.route.is_grpc();
    if let Some(rejection) = Rejection::from_findings(Stage::Answer, &findings) {
        let answer = || {
            Some((
                screened.view.texts,
                SavedAnswer::new(&head.headers, &screened.transcript.render(&[]), is_grpc),
            ))
        };
        return Next::Deliver(call.stop(rejection, &findings, answer).await.into());
    }

    call.pass(Stage::Answer, &findings);
    let hints = call.report.hints();
    trailers
        .iter_mut()
        .filter(|_| is_grpc)
        .for_each(|trailers| add_grpc_hints(trailers, &hints));
    let changed = screened.transcript.is_edited() || !hints.is_empty();
    let complete = screened.transcript.is_complete();
    let body = offload(screened.transcript.size(), move || screened.render(&hints)).await;
    if changed {
        body_changed(&mut head.headers, trailers.is_none().then_some(body.len()));
    }
    if complete {
        call.store(&head, &body, trailers.as_ref(), &findings);
    }
    Next::deliver(head, GuardBody::whole(body, trailers))
}
