//! The gateway's memory for open streams, and whether a large body stalls other calls.

use std::convert::Infallible;
use std::future::ready;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use http::Response;
use http_body_util::{BodyExt, Full};
use tower::{Layer, service_fn};
use tower_guardrails::GuardrailsLayer;

use crate::measure::{Target, report};
use crate::server::{self, Proxy};
use crate::{corpus, wire};

const STREAMS: usize = 5000;

pub(crate) fn run() {
    let english = corpus::english();
    let words = corpus::english_words(10_000, &english);
    wire::runtime().block_on(stall(&english, &words));
    wire::runtime().block_on(open_streams(&english, &words));
}

/// Small calls go on beside a 30 MB one on a runtime with a single thread.
async fn stall(english: &str, words: &[String]) {
    let answer = wire::whole("Fine.");
    let provider = service_fn(move |_| ready(Ok(Response::new(Full::new(answer.clone())))));
    let mut service = GuardrailsLayer::new(corpus::policy(words, "hold")).layer(provider);
    let (large, small, mut other) = (
        wire::prompt(&english.repeat(30)),
        wire::prompt("Hi"),
        service.clone(),
    );
    let start = Instant::now();
    let large = tokio::spawn(async move { wire::call(&mut other, wire::request(&large)).await });
    let mut longest = Duration::ZERO;
    while !large.is_finished() {
        let turn = Instant::now();
        tokio::task::yield_now().await;
        wire::call(&mut service, wire::request(&small)).await;
        longest = longest.max(turn.elapsed());
    }
    large.await.unwrap();
    let name = format!(
        "Longest small call beside a 30 MB one of {} ms, in ms",
        start.elapsed().as_millis()
    );
    report(&name, longest.as_secs_f64() * 1e3, Target::None);
}

/// Each stream has had a 4 KB prompt and 2 KB of text, and then stays open. This needs `ulimit -n` above 10,100.
async fn open_streams(english: &str, words: &[String]) {
    let mut deltas = wire::deltas(&english[4000..6000], 4);
    deltas.pop();
    deltas.push(wire::delta(" ¶ "));
    let handler = move || {
        let events = stream::iter(deltas.clone())
            .map(Ok::<_, Infallible>)
            .chain(stream::pending());
        ready((
            [("content-type", "text/event-stream")],
            axum::body::Body::from_stream(events),
        ))
    };
    let gateway = Proxy::gateway(server::provider(handler).await, words).await;
    let prompt = wire::prompt(&english[..4000]);
    let open = async |_| {
        let mut body = gateway.ask(wire::PATH, &prompt).await;
        while memchr::memmem::find(
            body.frame().await.unwrap().unwrap().data_ref().unwrap(),
            "¶".as_bytes(),
        )
        .is_none()
        {}
        body
    };
    let before = gateway.resident_bytes();
    let bodies: Vec<_> = stream::iter(0..STREAMS)
        .map(open)
        .buffer_unordered(50)
        .collect()
        .await;
    let each = (gateway.resident_bytes() - before) / bodies.len() as f64;
    report(
        "Resident memory for each of 5,000 open live streams, KB",
        each / 1e3,
        Target::AtMost(64.0),
    );
}
