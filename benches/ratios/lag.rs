//! How many further deltas must arrive before a delta is released.

use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use http_body_util::BodyExt;
use tower::{Layer, ServiceExt, service_fn};
use tower_guardrails::GuardrailsLayer;

use crate::measure::{Target, percentile, report};
use crate::{corpus, wire};

pub(crate) fn run() {
    let (english, german) = (corpus::english(), corpus::german());
    let all_pii = ["email", "iban", "card", "phone"];
    for (name, text, words, pii) in [
        (
            "English",
            &english,
            corpus::english_words(10_000, &english),
            &[][..],
        ),
        (
            "German",
            &german,
            corpus::german_words(10_000, &german),
            &[],
        ),
        (
            "English, with all personal data too",
            &english,
            corpus::english_words(10_000, &english),
            &all_pii,
        ),
    ] {
        let mut policy = corpus::policy_json(&words, "live");
        policy["redaction"] = serde_json::json!({ "pii": pii });
        let lags = wire::runtime().block_on(lags(
            serde_json::from_value(policy).unwrap(),
            &text[..text.floor_char_boundary(200_000)],
        ));
        report(
            &format!("{name}: median lag in deltas of 4 characters"),
            percentile(lags.clone(), 0.5),
            Target::AtMost(2.0),
        );
        report(
            &format!("{name}: 99th percentile"),
            percentile(lags, 0.99),
            Target::AtMost(6.0),
        );
    }
}

async fn lags(policy: tower_guardrails::Policy, text: &str) -> Vec<f64> {
    let (deltas, read) = (wire::deltas(text, 4), Arc::new(AtomicUsize::new(0)));
    let (total, counter) = (deltas.len(), read.clone());
    let provider = service_fn(move |_| {
        let counter = counter.clone();
        let counted = deltas
            .clone()
            .into_iter()
            .inspect(move |_| _ = counter.fetch_add(1, Ordering::Relaxed));
        ready(Ok::<_, std::convert::Infallible>(wire::stream(counted)))
    });
    let Ok(response) = GuardrailsLayer::new(policy)
        .layer(provider)
        .oneshot(wire::request(&wire::prompt("Hi")))
        .await;
    let (mut body, mut lags) = (response.into_body(), Vec::new());
    while let Some(frame) = body.frame().await {
        for _ in memchr::memmem::find_iter(frame.unwrap().data_ref().unwrap(), b"\n\n") {
            lags.push((read.load(Ordering::Relaxed) - lags.len() - 1) as f64);
        }
    }
    assert_eq!(lags.len(), total, "the stream was blocked");
    lags
}
