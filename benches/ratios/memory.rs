//! The gateway's peak memory: for one body of each of the worst shapes, and for many large calls at once.
//!
//! `MEGABYTES=2,16` sets the sizes, and `SHAPES=text,text` picks the shapes whose names hold such a text.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use axum::extract::Request;
use bytes::Bytes;
use futures_util::future::join_all;
use http::StatusCode;
use http_body_util::BodyExt;

use crate::measure::{Target, report};
use crate::server::{self, Proxy};
use crate::shapes::{self, Place, Shape};
use crate::wire;

const MB: f64 = 1e6;
const CALLS: usize = 200;
const CHAT: &str = "/v1/chat/completions";

pub(crate) fn run() {
    let sizes = std::env::var("MEGABYTES").unwrap_or("2,16".to_owned());
    let wanted = std::env::var("SHAPES").unwrap_or_default();
    println!(
        "Each figure is the growth of the peak in MB. The target is 8 times the body, plus 16."
    );
    for megabytes in sizes.split(',') {
        let size = megabytes.parse::<usize>().unwrap() * 1_000_000;
        for shape in shapes::all() {
            if wanted.split(',').any(|text| shape.title().contains(text)) {
                wire::runtime().block_on(one_body(&shape, size));
            }
        }
    }
}

async fn one_body(shape: &Shape, size: usize) {
    let body = shape.body(size);
    let (prompt, answer) = match shape.place {
        Place::Request => (body.clone(), wire::whole("Fine.")),
        _ => (wire::prompt("Hi"), body.clone()),
    };
    let provider = provider(shape.place, answer, Duration::ZERO).await;
    let gateway = gateway(provider, shape.place == Place::Live, "").await;
    let before = gateway.peak_bytes();
    let start = Instant::now();
    let (status, end) = gateway.outcome(shape.path, &prompt).await.unwrap();
    let outcome = if end.contains("approval_id") {
        "suspended"
    } else if end.contains("guardrail_") {
        "REFUSED"
    } else {
        assert_eq!(status, shape.place.status().as_u16());
        "served"
    };
    let size = body.len() as f64 / MB;
    let seconds = start.elapsed().as_secs_f64();
    report(
        &format!(
            "{}, {size:.1} MB: {outcome} in {seconds:.1} s",
            shape.title()
        ),
        (gateway.peak_bytes() - before) / MB,
        Target::AtMost((8.0 * size + 16.0).floor()),
    );
}

/// Each call has a prompt and an answer of 1 MB, and the provider takes a second.
pub(crate) fn crowd() {
    let prose = shapes::PROSE.repeat(1_000_000 / shapes::PROSE.len());
    for limits in ["", "memory_bytes = 67108864"] {
        wire::runtime().block_on(async {
            let delay = Duration::from_secs(1);
            let provider = provider(Place::Whole, wire::whole(&prose), delay).await;
            let limits = format!("limits = {{{limits}}}");
            let gateway = gateway(provider, false, &limits).await;
            let before = gateway.peak_bytes();
            let prompt = wire::prompt(&prose);
            let start = Instant::now();
            let outcomes = join_all((0..CALLS).map(|_| gateway.outcome(CHAT, &prompt))).await;
            let count = |wanted| {
                let statuses = outcomes.iter().flatten().map(|(status, _)| *status);
                statuses.filter(|&status| status == wanted).count()
            };
            let name = format!(
                "{CALLS} calls, {limits}: {} served, {} got 503, {} s; MB",
                count(200),
                count(503),
                start.elapsed().as_secs()
            );
            report(&name, (gateway.peak_bytes() - before) / MB, Target::None);
        });
    }
}

/// It gives `answer` to all but the call that warms the gateway up.
async fn provider(place: Place, answer: Bytes, delay: Duration) -> SocketAddr {
    server::provider(move |request: Request| async move {
        let is_warm_up = request.uri().query().is_some();
        request.into_body().collect().await.unwrap();
        if is_warm_up {
            let content_type = [("content-type", "application/json")];
            return (StatusCode::OK, content_type, wire::whole("Fine."));
        }
        tokio::time::sleep(delay).await;
        let content_type = [("content-type", place.content_type())];
        (place.status(), content_type, answer)
    })
    .await
}

/// With term lists, personal data, a store and the cache, once it has served a small call.
async fn gateway(provider: SocketAddr, is_live: bool, limits: &str) -> Proxy {
    let review = if is_live { "prompts" } else { "both" };
    let keys = format!(
        "{limits}
         redaction.pii = ['email', 'iban', 'card', 'phone']
         term_lists = [
             {{name = 'a', configurations = [1], applies_to = 'both', stream = 'live', forbidden = ['cheap']}},
             {{name = 'b', configurations = [1], applies_to = '{review}', action = 'approval', forbidden = ['refund']}},
         ]"
    );
    let flags = ["--store", "sqlite:calls.db", "--cache-secs", "600"];
    let gateway = Proxy::gateway_with(provider, &keys, &flags).await;
    let path = format!("{CHAT}?warm-up");
    let (status, _) = gateway.outcome(&path, &wire::prompt("Hi")).await.unwrap();
    assert_eq!(status, 200);
    gateway
}
