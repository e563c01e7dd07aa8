//! Sends a job's texts to a detector service, in windows and batches that it can take.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, StatusCode};

use super::apis::{self, Api};
use super::job::{Job, Unread};
use super::windows::windows;
use crate::check::interface::Context;
use crate::check::judge::client::{Client, read_body};
use crate::detection::Detection;
use crate::policy::{CompiledDetector, DetectorApi};

/// The most requests of one job that are under way at once.
const CONCURRENT: usize = 8;
/// The most text in one request.
const BATCH_BYTES: usize = 32 << 10;
/// If a service refuses a window this short, its length is not the cause.
const SHORTEST_WINDOW: usize = 64;

/// For a stack that has no layer with judges, whose client would be used.
static DEFAULT_CLIENT: LazyLock<Arc<Client>> = LazyLock::new(Arc::default);

#[derive(Clone)]
struct Window {
    /// The text's position in the job.
    text: usize,
    range: Range<usize>,
}

struct Service<'a> {
    client: &'a Client,
    url: &'a str,
    authorization: Option<HeaderValue>,
    api: Api<'a>,
}

enum Failure {
    TooLong,
    Other(String),
}

pub(super) async fn read(cx: &Context, job: &mut Job) -> Result<(), String> {
    let settings = &cx.policy.model().detectors[job.detector];
    let detector = &cx.policy.snapshot.detectors[job.detector];
    let (url, authorization) = cx.policy.detector_target(settings)?;
    let service = Service {
        client: cx.client.as_ref().unwrap_or_else(|| &DEFAULT_CLIENT),
        url,
        authorization,
        api: Api::new(settings, detector, cx.stage).ok_or("it has no `api`")?,
    };
    if settings.api == Some(DetectorApi::Presidio) {
        service.check_entities(detector).await?;
    }
    let texts = std::mem::take(&mut job.unread);
    // For each text: what has been found so far, and how many of its windows are left.
    let mut progress = vec![(Vec::new(), 0); texts.len()];
    let mut waiting = service.batches(&texts);
    for window in waiting.iter().flatten() {
        progress[window.text].1 += 1;
    }
    let mut running = FuturesUnordered::new();
    loop {
        while running.len() < CONCURRENT
            && let Some(batch) = waiting.pop()
        {
            running.push(service.ask(&texts, batch));
        }
        let Some((batch, answer)) = running.next().await else {
            return Ok(());
        };
        let by_window = match answer {
            Ok(by_window) => by_window,
            Err(Failure::Other(why)) => return Err(why),
            Err(Failure::TooLong) => {
                let parts = smaller(&texts, &batch).ok_or("it refuses even a short text")?;
                if let [window] = &batch[..] {
                    progress[window.text].1 += parts.len() - 1;
                }
                waiting.extend(parts);
                continue;
            }
        };
        for (window, detections) in batch.iter().zip(by_window) {
            let (found, left) = &mut progress[window.text];
            for mut detection in detections {
                let start = window.range.start;
                detection.span = detection.span.map(|it| start + it.start..start + it.end);
                found.push(detection);
            }
            *left -= 1;
            if *left == 0 {
                job.finish(cx, &texts[window.text], &std::mem::take(found));
            }
        }
    }
}

/// What to send in place of a batch that was too much: its halves, or shorter windows.
fn smaller(texts: &[Unread], batch: &[Window]) -> Option<Vec<Vec<Window>>> {
    let [Window { text, range }] = batch else {
        let (first, second) = batch.split_at(batch.len() / 2);
        return Some(vec![first.to_vec(), second.to_vec()]);
    };
    if range.len() <= SHORTEST_WINDOW {
        return None;
    }
    let mut batches = Vec::new();
    for range in windows(&texts[*text].text, range.clone(), range.len() / 2) {
        batches.push(vec![Window { text: *text, range }]);
    }
    Some(batches)
}

impl Service<'_> {
    fn batches(&self, texts: &[Unread]) -> Vec<Vec<Window>> {
        let (window_bytes, most_windows) = self.api.sizes();
        let mut batches: Vec<Vec<Window>> = Vec::new();
        let mut bytes = 0;
        for (text, unread) in texts.iter().enumerate() {
            for range in windows(&unread.text, 0..unread.text.len(), window_bytes) {
                bytes += range.len();
                match batches.last_mut() {
                    Some(batch) if batch.len() < most_windows && bytes <= BATCH_BYTES => {
                        batch.push(Window { text, range });
                    }
                    _ => {
                        bytes = range.len();
                        batches.push(vec![Window { text, range }]);
                    }
                }
            }
        }
        batches
    }

    /// Gives the batch back, with the detections in each of its windows.
    async fn ask(
        &self,
        texts: &[Unread],
        batch: Vec<Window>,
    ) -> (Vec<Window>, Result<Vec<Vec<Detection>>, Failure>) {
        let mut inputs = Vec::new();
        for window in &batch {
            inputs.push(&texts[window.text].text[window.range.clone()]);
        }
        let (url, body) = self.api.request(self.url, &inputs);
        let answer = match self.send(Method::POST, url, body.to_string()).await {
            Ok((status, body)) if status.is_success() => {
                let read = self.api.read_answer(&inputs, &body);
                read.map_err(|fault| Failure::Other(format!("its answer {fault}")))
            }
            Ok((status, _)) if self.api.means_too_long(status) => Err(Failure::TooLong),
            Ok((status, _)) => Err(Failure::Other(format!(
                "it answered with status {}",
                status.as_u16()
            ))),
            Err(why) => Err(Failure::Other(why.to_owned())),
        };
        (batch, answer)
    }

    /// Presidio passes over an entity that it does not know, so a misspelt label would find nothing, silently.
    async fn check_entities(&self, detector: &CompiledDetector) -> Result<(), String> {
        if detector.labels_are_known.load(Relaxed) {
            return Ok(());
        }
        let url = self.api.entities_url(self.url);
        let (status, body) = self.send(Method::GET, url, String::new()).await?;
        if status.is_success()
            && let Some(unknown) = apis::unknown_entity(detector, &body)
        {
            return Err(format!("it does not know the label {unknown:?}"));
        }
        // A proxy before it may offer `/analyze` alone.
        if status.is_success() || status == StatusCode::NOT_FOUND {
            detector.labels_are_known.store(true, Relaxed);
        }
        Ok(())
    }

    async fn send(
        &self,
        method: Method,
        url: String,
        body: String,
    ) -> Result<(StatusCode, Bytes), &'static str> {
        let mut request = Request::builder()
            .method(method)
            .uri(url)
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT_ENCODING, "identity");
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let request = request.body(body.into());
        let request = request.map_err(|_| "its request cannot be built")?;
        let response = self.client.send(request).await?;
        Ok((response.status(), read_body(response).await?))
    }
}
