//! Screens the server's messages one by one, and decides what the caller gets for each.

use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};

use super::server::Server;
use crate::call::Call;
use crate::finding::Finding;
use crate::io::offload::offload;
use crate::pipeline::approval::suspend;
use crate::pipeline::respond::unreadable;
use crate::rejection::{Rejection, RejectionCode};
use crate::screen::screen;
use crate::transcript::Transcript;
use crate::verdict::Stage;
use crate::wire::{Envelope, Event, Message, MessageKind, Unreadable, join_messages};

pub(super) struct Screener<E> {
    pub(super) call: Arc<Call>,
    server: Server<E>,
    /// The caller's requests that have no response yet.
    pub(super) unanswered: Vec<Envelope>,
    /// The server has asked the caller something, and a person may take long over that.
    pub(super) server_has_asked: bool,
    /// Why the latest message was refused, if any was.
    pub(super) rejection: Option<Rejection>,
}

impl<E> Screener<E> {
    pub(super) fn new(call: &Arc<Call>, server: Server<E>) -> Self {
        let requests = call.route.exchange.of_kind(MessageKind::Request);
        Self {
            call: call.clone(),
            server,
            unanswered: requests.cloned().collect(),
            server_has_asked: false,
            rejection: None,
        }
    }

    /// What the caller gets for a message or a batch: the very same bytes if nothing changes, and
    /// `None` if nothing is left.
    pub(super) async fn screen_json(&mut self, json: Bytes) -> Result<Option<Bytes>, Unreadable> {
        let (call, written) = (self.call.clone(), json.clone());
        let messages = offload(json.len(), move || call.route.read_messages(written)).await?;
        let mut delivered = Vec::new();
        let mut is_changed = false;
        for message in messages.list {
            let written = message.json.clone();
            let screened = self.screen_message(message).await;
            is_changed |= !is_same(screened.as_ref(), &written);
            if let Some(screened) = screened {
                delivered.push(screened);
            }
        }
        if !is_changed {
            return Ok(Some(json));
        }
        Ok(join_messages(delivered, messages.is_batch))
    }

    async fn screen_message(&mut self, message: Message) -> Option<Bytes> {
        let Message { envelope, json } = message;
        let answered = self.unanswered.iter().position(|it| envelope.answers(it));
        let request = answered.map(|at| self.unanswered.remove(at));
        let call = self.call.clone();
        let verdict = match offload(json.len(), move || call.route.read_whole(json)).await {
            Ok(event) => screen_event(&self.call, event, request.is_some()).await,
            Err(fault) => Err(not_checked(&self.call, fault)),
        };
        let rejection = match verdict {
            Ok(screened) => {
                self.server_has_asked |= envelope.kind == MessageKind::Request;
                return Some(screened);
            }
            Err(rejection) => self.rejection.insert(rejection),
        };
        match envelope.kind {
            MessageKind::Response => {
                let request = request.as_ref().unwrap_or(&envelope);
                self.call.route.refusal(request, rejection)
            }
            MessageKind::Request => {
                self.server.refuse(&self.call, &envelope, rejection).await;
                None
            }
            MessageKind::Notification => None,
        }
    }
}

/// Whether screening gave back the bytes that it got.
pub(super) fn is_same(screened: Option<&Bytes>, written: &Bytes) -> bool {
    screened.is_some_and(|screened| std::ptr::eq(&screened[..], &written[..]))
}

/// The event as it is delivered, or its rejection. Either is on record. `is_response` says that it
/// answers a request of this call.
pub(super) async fn screen_event(
    call: &Arc<Call>,
    event: Event,
    is_response: bool,
) -> Result<Bytes, Rejection> {
    let transcript = offload(event.raw.len(), move || Transcript::of(event)).await;
    let mut screened = screen(&call.answer_checks(), transcript).await;
    call.audit_redactions(Stage::Answer, &screened.redactions);
    let mut findings = std::mem::take(&mut screened.findings);
    // Repeating the request can bring back only its one response.
    let can_be_resumed = is_response && !call.route.exchange.is_batch();
    let approval = call.approval.get().filter(|_| can_be_resumed);
    if let Some(approval) = approval {
        approval.remove_approved(Stage::Answer, &mut findings);
    }
    let Some(mut rejection) = Rejection::from_findings(Stage::Answer, &findings) else {
        let mut hints = Vec::new();
        if is_response {
            hints.clone_from(&call.report.entries().prompt_hints);
        }
        hints.extend(findings.iter().map(Finding::for_caller));
        call.pass_message(&findings);
        return Ok(offload(screened.transcript.size(), move || screened.render(&hints)).await);
    };
    if let Some(approval) = approval
        && rejection.code() == RejectionCode::ApprovalRequired
    {
        let json = (CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let answer = Some((HeaderMap::from_iter([json]), screened.transcript));
        rejection = match Box::pin(suspend(call, approval, &findings, answer)).await {
            Ok(id) => rejection.with_approval_id(&id),
            Err(down) => {
                findings.clear();
                down
            }
        };
    }
    call.audit_rejection(&rejection, &findings);
    Err(rejection)
}

/// Puts on record that something could not be read.
pub(super) fn not_checked(call: &Call, fault: Unreadable) -> Rejection {
    let rejection = unreadable(Stage::Answer, fault);
    call.audit_rejection(&rejection, &[]);
    rejection
}
