//! What the examples share: a provider that needs no model, and a key that is none.
#![allow(dead_code, reason = "each example uses a part")]

use axum::Json;
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

/// An OpenAI-compatible handler that answers with the last user message, whole or a word at a time.
pub(crate) async fn echo(Json(request): Json<Value>) -> Response {
    let mut messages = request["messages"].as_array().into_iter().flatten();
    let content = messages
        .rfind(|message| message["role"] == "user")
        .map_or(&Value::Null, |message| &message["content"]);
    let parts = content
        .as_array()
        .into_iter()
        .flatten()
        .map(|part| &part["text"]);
    let text: String = parts.chain([content]).filter_map(Value::as_str).collect();
    if request["stream"] != true {
        return Json(completion(&text)).into_response();
    }
    let chunk = |delta: Value, finish: Value| {
        envelope(
            "chat.completion.chunk",
            json!({"index": 0, "delta": delta, "finish_reason": finish}),
        )
        .to_string()
    };
    let mut events = vec![chunk(json!({"role": "assistant"}), Value::Null)];
    events.extend(
        text.split_inclusive(' ')
            .map(|word| chunk(json!({"content": word}), Value::Null)),
    );
    events.extend([chunk(json!({}), "stop".into()), "[DONE]".to_owned()]);
    let events = events
        .into_iter()
        .map(|data| Ok::<_, std::convert::Infallible>(Event::default().data(data)));
    Sse::new(futures_util::stream::iter(events)).into_response()
}

/// Starts the echo provider on loopback, with no guardrails, and gives its base URL.
pub(crate) async fn start_provider() -> std::io::Result<String> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let base = format!("http://{}/v1", listener.local_addr()?);
    let app = axum::Router::new().route("/v1/chat/completions", axum::routing::post(echo));
    tokio::spawn(axum::serve(listener, app).into_future());
    Ok(base)
}

/// A whole Chat Completions answer.
pub(crate) fn completion(text: &str) -> Value {
    envelope(
        "chat.completion",
        json!({"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}),
    )
}

fn envelope(object: &str, choice: Value) -> Value {
    json!({"id": "echo", "object": object, "created": 0, "model": "echo", "choices": [choice]})
}

/// A Chat Completions request with one user message.
pub(crate) fn chat(prompt: &str) -> Value {
    json!({"model": "echo", "messages": [{"role": "user", "content": prompt}]})
}

/// Put together at run time, so that no scanner takes the source for a leak.
pub(crate) fn fake_key() -> String {
    format!("sk-{}-{}", "proj", "Ex4mple0".repeat(5))
}
