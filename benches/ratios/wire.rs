//! Chat Completions calls without a socket.

use std::convert::Infallible;

use bytes::Bytes;
use http::{Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use serde_json::{Value, json};
use tower::{Service, ServiceExt};
use tower_guardrails::GuardBody;

pub(crate) const PATH: &str = "/v1/chat/completions";
pub(crate) const DONE: Bytes = Bytes::from_static(b"data: [DONE]\n\n");

pub(crate) fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
}

pub(crate) fn prompt(text: &str) -> Bytes {
    json!({"model": "m", "messages": [{"role": "user", "content": text}]})
        .to_string()
        .into()
}

pub(crate) fn request(body: &Bytes) -> Request<GuardBody> {
    let request = Request::post(PATH)
        .header("content-type", "application/json")
        .header("authorization", "Bearer caller");
    request.body(body.clone().into()).unwrap()
}

pub(crate) fn whole(text: &str) -> Bytes {
    let choice = json!({"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"});
    json!({"id": "c1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}).to_string().into()
}

pub(crate) fn delta(text: &str) -> Bytes {
    chunk(&json!({"content": text}))
}

pub(crate) fn tool_delta(arguments: &str) -> Bytes {
    chunk(&json!({"tool_calls": [{"index": 0, "function": {"arguments": arguments}}]}))
}

fn chunk(delta: &Value) -> Bytes {
    let choice = json!({"index": 0, "delta": delta, "finish_reason": null});
    let chunk = json!({"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]});
    format!("data: {chunk}\n\n").into()
}

/// The text in deltas of `size` characters, and the closing event.
pub(crate) fn deltas(text: &str, size: usize) -> Vec<Bytes> {
    let chars: Vec<char> = text.chars().collect();
    chars
        .chunks(size)
        .map(|piece| delta(&String::from_iter(piece)))
        .chain([DONE])
        .collect()
}

pub(crate) fn stream(events: impl Iterator<Item = Bytes> + Send + 'static) -> Response<GuardBody> {
    let frames =
        futures_util::stream::iter(events.map(|event| Ok::<_, Infallible>(Frame::data(event))));
    Response::builder()
        .header("content-type", "text/event-stream")
        .body(GuardBody::new(StreamBody::new(frames)))
        .unwrap()
}

/// Makes a call and reads its answer to the end. It returns the last frame.
pub(crate) async fn call<S>(service: &mut S, request: Request<GuardBody>) -> Bytes
where
    S: Service<Request<GuardBody>, Response = Response<GuardBody>, Error = Infallible>,
{
    let Ok(response) = service.oneshot(request).await;
    assert_eq!(response.status(), 200);
    let (mut body, mut last) = (response.into_body(), Bytes::new());
    while let Some(frame) = body.frame().await {
        last = frame.unwrap().into_data().unwrap();
    }
    last
}
