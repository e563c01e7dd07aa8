//! Drives a live stream: reads the provider as the caller reads us, and ends in-band where it must.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::response::Parts;
use http::{HeaderMap, Response};
use http_body::Frame;

use super::body_writer::BodyWriter;
use super::cache;
use super::event_reader::EventReader;
use super::provider_error::{Failure, pass_in_band};
use super::respond::{Streamed, unreadable};

use crate::body::GuardBody;
use crate::call::Call;
use crate::finding::Finding;
use crate::io::headers::body_changed;
use crate::io::offload::{LARGE, offload};
use crate::memory::{Reservation, SCREENING_FACTOR};
use crate::meter;
use crate::rejection::Rejection;
use crate::screen::ReleaseQueue;
use crate::verdict::Stage;
use crate::wire::{Unreadable, add_grpc_hints};

pub(super) fn respond(
    call: &Arc<Call>,
    mut head: Parts,
    events: Box<EventReader>,
) -> Response<GuardBody> {
    let is_cached = cache::storable_bytes(call).is_some();
    // The prompt's hints go on a closing event, and an answer is stored before its last byte goes out.
    // async-openai drops the body at `[DONE]`, so the verdict must be on record by then.
    let may_be_dropped_at_marker = call.is_in_process && !events.ends_unmarked();
    let holds_closing = is_cached || may_be_dropped_at_marker || !call.report.hints().is_empty();
    body_changed(&mut head.headers, None);
    let framing = events.framing();
    head.extensions.insert(Streamed(framing));
    let driver = Box::new(LiveDriver {
        call: call.clone(),
        queue: ReleaseQueue::new(&call.answer_checks(), holds_closing, events.ends_unmarked()),
        room: call.room(),
        recording: is_cached.then(|| (head.clone(), Vec::new())),
        is_concluded: false,
        screening_time: Duration::ZERO,
    });

    let body = BodyWriter::body(call.clone(), framing, |writer| {
        deliver(driver, events, writer)
    });
    Response::from_parts(head, body)
}

/// Why no more is read.
enum Stop {
    Complete,
    Denied,
    Failed(Failure),
}

struct LiveDriver {
    call: Arc<Call>,
    queue: ReleaseQueue,
    room: Reservation,
    /// What has been delivered, for the cache.
    recording: Option<(Parts, Vec<u8>)>,
    /// The stream's end has been audited.
    is_concluded: bool,
    /// The time spent on its events so far, without the waits between them.
    screening_time: Duration,
}

/// The events that one read cleared, which go out in one frame.
#[derive(Default)]
struct Batch {
    events: Vec<Bytes>,
    documents: usize,
    bytes: usize,
    stop: Option<Stop>,
}

impl Batch {
    /// A long backlog, such as a tool call, goes out in several frames, so that other tasks get their turns.
    fn is_full(&self) -> bool {
        self.bytes >= LARGE
    }

    fn take_data(&mut self) -> Bytes {
        if self.events.len() == 1 {
            return self.events.remove(0);
        }
        self.events.concat().into()
    }
}

async fn deliver(
    mut driver: Box<LiveDriver>,
    mut events: Box<EventReader>,
    mut writer: BodyWriter,
) {
    writer.prepare_reply();
    let mut has_backlog = false;
    let stop = loop {
        if has_backlog {
            tokio::task::yield_now().await;
        } else if let Err(fault) = driver.wait_for_more(&mut events, &mut writer).await {
            break Stop::Failed(fault.into());
        }
        // Any event may settle all the withheld text.
        let size = events.work_size() + driver.queue.transcript().text_len();
        let mut batch;
        (driver, events, batch) = offload(size, move || {
            let batch = driver.next_batch(&mut events);
            (driver, events, batch)
        })
        .await;
        has_backlog = batch.is_full();
        writer.sent.framing = events.framing();
        writer.sent.events += batch.documents;
        let data = batch.take_data();
        driver.record(&data);
        writer.data(data).await;
        if let Some(stop) = batch.stop {
            break stop;
        }
    };
    let trailers = events.take_trailers();
    // This cancels the provider.
    drop(events);
    Box::pin(conclude(driver, writer, stop, trailers)).await;
}

async fn conclude(
    mut driver: Box<LiveDriver>,
    mut writer: BodyWriter,
    stop: Stop,
    trailers: Option<HeaderMap>,
) {
    let call = driver.call.clone();
    let ending = match stop {
        Stop::Complete => {
            let findings = writer.keeping_alive(driver.queue.final_findings()).await;
            driver.decide(&findings, trailers)
        }
        Stop::Denied => {
            let findings = driver.queue.findings();
            driver.decide(&findings, trailers)
        }
        Stop::Failed(failure) => pass_in_band(&call, failure, writer.sent).map_err(|fault| {
            driver.is_concluded = true;
            call.audit_early_end(&driver.queue);
            let rejection = unreadable(Stage::Answer, fault);
            call.audit_rejection(&rejection, &[]);
            rejection
        }),
    };
    drop(driver);
    match ending {
        Ok((data, trailers)) => {
            writer.data(data).await;
            if let Some(trailers) = trailers {
                writer.send(Ok(Frame::trailers(trailers))).await;
            }
        }
        Err(rejection) => writer.reject(rejection).await,
    }
}

impl LiveDriver {
    async fn wait_for_more(
        &mut self,
        events: &mut EventReader,
        writer: &mut BodyWriter,
    ) -> Result<(), Unreadable> {
        // What has gone out takes no room while the provider is silent.
        self.resize_room(events.buffered()).await?;
        if self.queue.transcript().queue.is_empty() {
            events.fill().await?;
        } else {
            writer.keeping_alive(events.fill()).await?;
        }
        // A turn on another thread costs far more than one small event.
        if self.queue.transcript().text_len() >= LARGE {
            events.top_up();
        }
        self.resize_room(events.buffered()).await
    }

    async fn resize_room(&mut self, unread: usize) -> Result<(), Unreadable> {
        let recorded = self
            .recording
            .as_ref()
            .map_or(0, |(_, body)| body.capacity());
        Ok(self
            .room
            .resize(SCREENING_FACTOR * (self.queue.size() + unread) + recorded)
            .await?)
    }

    /// Screens the events that have come, and collects those that may go out.
    fn next_batch(&mut self, events: &mut EventReader) -> Batch {
        let start = Instant::now();
        let mut batch = Batch::default();
        batch.stop = match self.fill_batch(events, &mut batch) {
            Ok(stop) => stop,
            Err(failure) => Some(Stop::Failed(failure)),
        };
        self.screening_time += start.elapsed();
        batch
    }

    fn fill_batch(
        &mut self,
        events: &mut EventReader,
        batch: &mut Batch,
    ) -> Result<Option<Stop>, Failure> {
        loop {
            while let Some(released) = self.queue.release() {
                batch.bytes += released.bytes.len();
                batch.documents += usize::from(released.holds_json);
                batch.events.push(released.bytes);
                if batch.is_full() {
                    return Ok(None);
                }
            }
            let Some(event) = events.next()? else { break };
            self.queue.push(event)?;
            if self.queue.must_stop() {
                return Ok(Some(Stop::Denied));
            }
        }
        if !events.has_ended() {
            return Ok(None);
        }
        self.queue.finish();
        Ok(Some(if self.queue.must_stop() {
            Stop::Denied
        } else {
            Stop::Complete
        }))
    }

    /// Audits the verdict. Gives the rest of a stream that passed, with its trailers.
    fn decide(
        &mut self,
        findings: &[Finding],
        mut trailers: Option<HeaderMap>,
    ) -> Result<(Bytes, Option<HeaderMap>), Rejection> {
        let call = self.call.clone();
        self.is_concluded = true;
        call.audit_redactions(Stage::Answer, &self.queue.redactions());
        if let Some(rejection) = Rejection::from_findings(Stage::Answer, findings) {
            call.state().usage = self.queue.transcript().usage();
            call.audit_rejection(&rejection, findings);
            return Err(rejection);
        }
        call.pass(Stage::Answer, findings);
        let hints = call.report.hints();
        if let Some(trailers) = trailers.as_mut().filter(|_| call.route.is_grpc()) {
            add_grpc_hints(trailers, &hints);
        }
        let rest = self.queue.release_rest(&hints);
        self.record(&rest);
        if let Some((head, body)) = &self.recording
            && self.queue.transcript().is_complete()
        {
            cache::store(&call, head, body, trailers.as_ref(), findings);
        }
        Ok((rest, trailers))
    }

    fn record(&mut self, delivered: &[u8]) {
        let Some((_, body)) = &mut self.recording else {
            return;
        };
        if body.len() + delivered.len() <= cache::storable_bytes(&self.call).unwrap_or(0) {
            body.extend_from_slice(delivered);
        } else {
            self.recording = None;
        }
    }
}

impl Drop for LiveDriver {
    fn drop(&mut self) {
        if !self.is_concluded {
            self.call.audit_abandoned(&self.queue);
        }
        let stage = Stage::Answer.as_str();
        meter::time(
            meter::SCREENING_SECONDS,
            &[("stage", stage.into())],
            self.screening_time,
        );
    }
}
