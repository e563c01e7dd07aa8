//! Calls through the public API, for the fuzz targets.

use std::convert::Infallible;
use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use serde_json::{Value, json};
use tower::{Layer, ServiceExt, service_fn};
use tower_guardrails::{GuardBody, GuardrailsLayer, Policy, RejectionCode, Report};

/// A policy whose list holds streams or not.
pub fn policy(stream: &str) -> Policy {
    let forbidden = ["ab", "ab cd", "xy*", "c#", "_a", "é", "割引", "ガ", "a&b"];
    let list = json!({"name": "a", "configurations": [1], "forbidden": forbidden, "allowed": ["ab cd e"], "stream": stream});
    let redaction = json!({"pii": ["email", "iban", "card", "phone"], "patterns": [{"name": "a", "regex": r"\bT-\w+?;|q.?q"}]});
    let policy = json!({"default_configuration": 1, "configurations": [{"uid": 1}], "term_lists": [list], "redaction": redaction});
    serde_json::from_value(policy).unwrap()
}

pub static HELD: LazyLock<GuardrailsLayer> = LazyLock::new(|| GuardrailsLayer::new(policy("hold")));
pub static LIVE: LazyLock<GuardrailsLayer> = LazyLock::new(|| GuardrailsLayer::new(policy("live")));

pub struct Outcome {
    /// The request as the provider got it.
    pub forwarded: Option<Bytes>,
    pub body: Vec<u8>,
    pub code: Option<RejectionCode>,
}

/// One call, which the provider answers with `frames`.
pub fn call(
    layer: &GuardrailsLayer,
    path: &str,
    request: &[u8],
    content_type: &'static str,
    frames: Vec<Bytes>,
) -> Outcome {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
        tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .unwrap()
    });
    let forwarded = Arc::new(OnceLock::new());
    let record = forwarded.clone();
    let provider = service_fn(move |request: Request<GuardBody>| {
        let (record, frames) = (record.clone(), frames.clone());
        async move {
            record
                .set(request.into_body().collect().await.unwrap().to_bytes())
                .unwrap();
            let trailers = HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())]);
            let frames = frames
                .into_iter()
                .map(Frame::data)
                .chain([Frame::trailers(trailers)])
                .map(Ok::<_, Infallible>);
            Response::builder()
                .header("content-type", content_type)
                .body(StreamBody::new(futures_util::stream::iter(frames)))
        }
    });
    let request = Request::post(path)
        .body(GuardBody::from(Bytes::copy_from_slice(request)))
        .unwrap();
    RUNTIME.block_on(async {
        let (head, body) = layer
            .layer(provider)
            .oneshot(request)
            .await
            .unwrap()
            .into_parts();
        let body = body.collect().await.unwrap().to_bytes().to_vec();
        let code = head
            .extensions
            .get::<Report>()
            .unwrap()
            .rejection()
            .map(|rejection| rejection.code());
        Outcome {
            forwarded: forwarded.get().cloned(),
            body,
            code,
        }
    })
}

/// A layer whose policy has one rule under `key`, and lets streams stay live.
pub fn with_rule(key: &str, mut rule: Value) -> GuardrailsLayer {
    rule["name"] = json!("a");
    rule["configurations"] = json!([1]);
    let policy = json!({"default_configuration": 1, "configurations": [{"uid": 1}], key: [rule]});
    GuardrailsLayer::new(serde_json::from_value(policy).unwrap())
}

/// The pieces of an input between its bytes `0xff`, which no UTF-8 holds. Each `0xfe` stands for `word`.
pub fn pieces(input: &[u8], word: &str) -> Vec<String> {
    let text = |piece: &[u8]| {
        let parts: Vec<_> = piece
            .split(|&byte| byte == 0xfe)
            .map(String::from_utf8_lossy)
            .collect();
        parts.join(word)
    };
    input.split(|&byte| byte == 0xff).map(text).collect()
}

pub fn characters(text: &str) -> Vec<String> {
    text.chars().map(String::from).collect()
}

fn chat_request(prompt: &str) -> Vec<u8> {
    let request = json!({"messages": [{"role": "user", "content": prompt}]});
    request.to_string().into_bytes()
}

/// What the provider gets of a Chat prompt.
pub fn forwarded(layer: &GuardrailsLayer, prompt: &str) -> String {
    let outcome = call(
        layer,
        "/completions",
        &chat_request(prompt),
        "application/json",
        vec!["{}".into()],
    );
    let request: Value = serde_json::from_slice(&outcome.forwarded.unwrap()).unwrap();
    request["messages"][0]["content"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// The text of a Chat answer that comes in one body, and its rejection.
pub fn whole(layer: &GuardrailsLayer, prompt: &str, text: &str) -> (String, Option<RejectionCode>) {
    let answer = json!({"choices": [{"message": {"content": text}}]}).to_string();
    let outcome = call(
        layer,
        "/completions",
        &chat_request(prompt),
        "application/json",
        vec![answer.into()],
    );
    let body: Value = serde_json::from_slice(&outcome.body).unwrap();
    let text = body["choices"][0]["message"]["content"].as_str();
    (text.unwrap_or_default().to_owned(), outcome.code)
}

/// The text of a Chat answer that is streamed in these deltas, and its rejection.
pub fn streamed(
    layer: &GuardrailsLayer,
    prompt: &str,
    deltas: &[String],
) -> (String, Option<RejectionCode>) {
    let events = deltas.iter().map(|delta| {
        format!(
            "data: {}\n\n",
            json!({"choices": [{"delta": {"content": delta}}]})
        )
        .into()
    });
    let outcome = call(
        layer,
        "/completions",
        &chat_request(prompt),
        "text/event-stream",
        events.chain(["data: [DONE]\n\n".into()]).collect(),
    );
    let lines = outcome
        .body
        .split(|&byte| byte == b'\n')
        .filter_map(|line| line.strip_prefix(b"data: "));
    let events = lines.filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    (
        events
            .filter_map(|event| {
                event["choices"][0]["delta"]["content"]
                    .as_str()
                    .map(str::to_owned)
            })
            .collect(),
        outcome.code,
    )
}
