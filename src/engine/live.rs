//! Drives a live stream: reads the provider as the caller reads us, and ends in-band where it must.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::Response;
use http::response::Parts;
use http_body::Frame;

use super::answer::Streamed;
use super::call::Call;
use super::feed::{Failure, Feed};
use super::headers::body_changed;
use super::offload::{LARGE, offload};
use super::outlet::Outlet;
use super::screen::{content_filter, judged};
use super::station::Plan;
use super::term_check;
use crate::audit::Outcome;
use crate::body::GuardBody;
use crate::check::judge;
use crate::finding::{Finding, Rank, id, strictest};
use crate::meter;
use crate::policy::{Action, Mode};
use crate::rejection::Rejection;
use crate::stream::{Live, LiveRules};
use crate::verdict::Stage;
use crate::wire::add_grpc_hints;

pub(super) fn respond(
    call: &Arc<Call>,
    plan: Plan,
    mut head: Parts,
    feed: Box<Feed>,
) -> Response<GuardBody> {
    let scope = &call.scope;
    let judge = plan.judge_mode(scope);
    let lists = || scope.lists(Stage::Answer).filter(|_| plan.terms);
    let may_hint = judge != Mode::Off
        || lists().any(|list| list.settings.action == Action::Report)
        || !call.report.hints().is_empty();
    let rules = LiveRules {
        terms: lists().next().is_some(),
        keep_text: judge != Mode::Off || lists().any(|list| list.checks_required),
        hold_writes: judge == Mode::Block,
        hold_closing: may_hint || call.storable_bytes().is_some(),
        ends_unmarked: feed.ends_unmarked(),
    };
    body_changed(&mut head.headers, None);
    let framing = feed.framing();
    let pump = Box::new(Pump {
        live: Live::new(scope.clone(), rules),
        recording: call.storable_bytes().map(|_| (head.clone(), Vec::new())),
        call: call.clone(),
        plan,
        feed: Some(feed),
        terms_seen: 0,
        audited_redaction: false,
        concluded: false,
        screening: Duration::ZERO,
    });
    head.extensions.insert(Streamed(framing));
    Response::from_parts(
        head,
        Outlet::body(call.clone(), framing, |outlet| deliver(pump, outlet)),
    )
}

/// Why no more is read.
enum Stop {
    Complete,
    Denied,
    Failed(Failure),
}

struct Pump {
    call: Arc<Call>,
    plan: Plan,
    /// Dropped to cancel the provider.
    feed: Option<Box<Feed>>,
    live: Live,
    /// What has been delivered, for the cache.
    recording: Option<(Parts, Vec<u8>)>,
    terms_seen: usize,
    audited_redaction: bool,
    concluded: bool,
    /// The time spent on its events so far, without the waits between them.
    screening: Duration,
}

/// The events that one read cleared, which go out in one frame.
#[derive(Default)]
struct Cleared {
    events: Vec<Bytes>,
    documents: usize,
    bytes: usize,
}

impl Cleared {
    /// A long backlog, such as a tool call, goes out in several frames, so that other tasks get their turns.
    fn is_full(&self) -> bool {
        self.bytes >= LARGE
    }
}

async fn deliver(mut pump: Box<Pump>, mut outlet: Outlet) {
    let (mut ended, mut has_backlog) = (false, false);
    let stop = loop {
        let Some(feed) = &mut pump.feed else { return };
        if has_backlog {
            tokio::task::yield_now().await;
        } else {
            let filled = if pump.live.is_withholding() {
                outlet.keeping_alive(feed.fill()).await
            } else {
                feed.fill().await
            };
            match filled {
                Ok(is_over) => ended = is_over,
                Err(fault) => break Stop::Failed(fault.into()),
            }
        }
        // Any event may settle all the withheld text. A turn on another thread costs far more than one small event.
        let withheld = pump.live.transcript().text_len();
        if withheld >= LARGE && !has_backlog {
            feed.top_up();
        }
        let (cleared, stop);
        (pump, cleared, stop) = offload(feed.next_len() + withheld, move || {
            let (mut cleared, start) = (Cleared::default(), Instant::now());
            let stop = pump
                .drain(ended, &mut cleared)
                .unwrap_or_else(|failure| Some(Stop::Failed(failure)));
            pump.screening += start.elapsed();
            (pump, cleared, stop)
        })
        .await;
        outlet.sent.framing = pump
            .feed
            .as_ref()
            .map_or(outlet.sent.framing, |feed| feed.framing());
        outlet.sent.events += cleared.documents;
        has_backlog = cleared.is_full();
        let data = match <[Bytes; 1]>::try_from(cleared.events) {
            Ok([only]) => only,
            Err(several) => several.concat().into(),
        };
        pump.note_delivered(&data);
        outlet.data(data).await;
        if let Some(stop) = stop {
            break stop;
        }
    };
    Box::pin(conclude(pump, outlet, stop)).await;
}

async fn conclude(mut pump: Box<Pump>, mut outlet: Outlet, stop: Stop) {
    let call = pump.call.clone();
    let mut trailers = pump.feed.take().and_then(|mut feed| feed.take_trailers());
    let (data, findings) = match stop {
        Stop::Failed(failure) => match failure.pass_on(&call, outlet.sent) {
            Ok((error, status)) => {
                trailers = status;
                (error, None)
            }
            Err(fault) => {
                pump.abandon(false);
                return outlet.fail(fault).await;
            }
        },
        Stop::Denied => (Bytes::new(), Some(pump.findings())),
        Stop::Complete => (
            Bytes::new(),
            Some(outlet.keeping_alive(pump.final_findings()).await),
        ),
    };
    let data = if let Some(findings) = findings {
        pump.concluded = true;
        if let Some(rejection) = Rejection::from_findings(Stage::Answer, &findings) {
            call.record(&rejection, &findings);
            return outlet.reject(rejection).await;
        }
        call.pass(Stage::Answer, &findings);
        let hints = call.report.hints();
        trailers
            .iter_mut()
            .filter(|_| call.route.is_grpc())
            .for_each(|trailers| add_grpc_hints(trailers, &hints));
        let rest = pump.live.release_rest(&hints);
        pump.note_delivered(&rest);
        if let Some((head, body)) = pump
            .recording
            .as_ref()
            .filter(|_| pump.live.transcript().is_complete())
        {
            call.store(head, body, trailers.as_ref(), &findings);
        }
        rest
    } else {
        data
    };
    drop(pump);
    outlet.data(data).await;
    if let Some(trailers) = trailers {
        outlet.send(Ok(Frame::trailers(trailers))).await;
    }
}

impl Pump {
    /// Screens the events that have come, and collects those that may go out.
    fn drain(&mut self, ended: bool, cleared: &mut Cleared) -> Result<Option<Stop>, Failure> {
        loop {
            while let Some((event, is_document)) = self.live.release() {
                cleared.bytes += event.len();
                cleared.documents += usize::from(is_document);
                cleared.events.push(event);
                if cleared.is_full() {
                    return Ok(None);
                }
            }
            let Some(event) = self.feed.as_mut().map_or(Ok(None), |feed| feed.next())? else {
                break;
            };
            self.live.push(event)?;
            if self.is_denied() {
                return Ok(Some(Stop::Denied));
            }
        }
        if !ended {
            return Ok(None);
        }
        self.live.finish();
        Ok(Some(if self.is_denied() {
            Stop::Denied
        } else {
            Stop::Complete
        }))
    }

    /// Also audits the stream's redaction, once.
    fn is_denied(&mut self) -> bool {
        let transcript = self.live.transcript();
        if transcript.is_edited() && !std::mem::replace(&mut self.audited_redaction, true) {
            self.call
                .audit(Stage::Answer, id::REDACTION, Outcome::Redacted, &[]);
        }
        let has_news =
            std::mem::replace(&mut self.terms_seen, self.live.found().len()) < self.terms_seen;
        (has_news || transcript.is_filtered()) && strictest(&self.findings()) > Some(Rank::Hint)
    }

    /// What has been found so far.
    fn findings(&self) -> Vec<Finding> {
        let scope = &self.call.scope;
        let terms = self
            .plan
            .terms
            .then(|| term_check::findings(scope, Stage::Answer, self.live.found()));
        content_filter(scope, self.live.transcript())
            .into_iter()
            .chain(terms.into_iter().flatten())
            .collect()
    }

    /// The findings of the checks that need the whole text too.
    async fn final_findings(&mut self) -> Vec<Finding> {
        let scope = self.call.scope.clone();
        let checks_required =
            self.plan.terms && scope.lists(Stage::Answer).any(|list| list.checks_required);
        let Some(mut texts) = self.live.texts() else {
            let mut findings = self.findings();
            const WHY: &str = "it is larger than the policy's limits allow";
            findings.extend(checks_required.then(|| term_check::required_not_checked(WHY)));
            findings.extend(
                (self.plan.judge_mode(&scope) != Mode::Off)
                    .then(|| judge::not_checked(&scope, WHY)),
            );
            return findings;
        };
        let mut findings = self.findings();
        if checks_required {
            let (size, shared) = (
                texts.iter().map(|text| text.as_str().len()).sum(),
                scope.clone(),
            );
            (findings, texts) = offload(size, move || {
                (term_check::check(&shared, Stage::Answer, &texts), texts)
            })
            .await;
        }
        findings.extend(judged(&scope, &self.plan, texts).await);
        findings
    }

    fn note_delivered(&mut self, data: &[u8]) {
        let limit = self.call.storable_bytes().unwrap_or(0);
        self.recording
            .take_if(|(_, body)| body.len() + data.len() > limit);
        self.recording
            .iter_mut()
            .for_each(|(_, body)| body.extend_from_slice(data));
    }

    /// Audits a stream that ends early. What it delivered has not been judged, and may hold reported terms.
    fn abandon(&mut self, audit_judge: bool) {
        if !std::mem::replace(&mut self.concluded, true) {
            self.call.audit_hints(Stage::Answer, &self.findings());
            if audit_judge && self.plan.judge_mode(&self.call.scope) != Mode::Off {
                self.call
                    .audit(Stage::Answer, id::JUDGE, Outcome::NotChecked, &[]);
            }
        }
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        self.abandon(true);
        meter::time(
            meter::SCREENING_SECONDS,
            &[("stage", Stage::Answer.as_str().into())],
            self.screening,
        );
    }
}
