//! Bedrock's answers, and its binary frames as a provider writes them and a client reads them.

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::BodyExt;
use serde_json::{Value, json};

use crate::support::{Answer, World, merged};

pub(crate) const CONVERSE: &str = "/model/m/converse-stream";
pub(crate) const INVOKE: &str = "/model/eu.anthropic.m-v1%3A0/invoke-with-response-stream";
pub(crate) const FRAMES: &str = "application/vnd.amazon.eventstream";

fn sealed(data: &[u8]) -> Vec<u8> {
    [data, &crc32fast::hash(data).to_be_bytes()].concat()
}

pub(crate) fn prelude(frame_len: usize, headers_len: usize) -> Vec<u8> {
    sealed(
        &[frame_len, headers_len]
            .map(|it| (it as u32).to_be_bytes())
            .concat(),
    )
}

pub(crate) fn header(name: &str, value: &str) -> Vec<u8> {
    let length = (value.len() as u16).to_be_bytes();
    [
        &[name.len() as u8],
        name.as_bytes(),
        &[7],
        &length,
        value.as_bytes(),
    ]
    .concat()
}

pub(crate) fn frame(headers: &[u8], payload: &str) -> Vec<u8> {
    let prelude = prelude(16 + headers.len() + payload.len(), headers.len());
    sealed(&[&prelude, headers, payload.as_bytes()].concat())
}

pub(crate) fn event(name: &str, payload: Value) -> Vec<u8> {
    // The last is a timestamp.
    let headers = [
        header(":event-type", name),
        header(":message-type", "event"),
        b"\x01t\x0812345678".to_vec(),
    ];
    frame(
        &headers.concat(),
        &merged(payload, json!({"p": "cheap"})).to_string(),
    )
}

pub(crate) fn in_chunk(document: Value) -> Vec<u8> {
    event(
        "chunk",
        json!({"bytes": BASE64_STANDARD.encode(document.to_string())}),
    )
}

pub(crate) fn converse(deltas: impl IntoIterator<Item = Value>, stop: &str) -> Vec<Vec<u8>> {
    let mut frames = vec![event("messageStart", json!({"role": "assistant"}))];
    for delta in deltas {
        frames.push(event(
            "contentBlockDelta",
            json!({"contentBlockIndex": 0, "delta": delta}),
        ));
    }
    frames.extend([
        event("contentBlockStop", json!({"contentBlockIndex": 0})),
        event("messageStop", json!({"stopReason": stop})),
        event(
            "metadata",
            json!({"usage": {"inputTokens": 3, "outputTokens": 5}}),
        ),
    ]);
    frames
}

/// The text as a stream for this path, three characters at a time.
pub(crate) fn frames_of(path: &str, text: &str) -> Vec<Vec<u8>> {
    let chars: Vec<char> = text.chars().collect();
    let pieces = chars.chunks(3).map(String::from_iter);
    if path == CONVERSE {
        return converse(pieces.map(|it| json!({"text": it})), "end_turn");
    }
    let mut events = vec![
        json!({"type": "message_start", "message": {"role": "assistant", "content": []}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
    ];
    for piece in pieces {
        events.push(json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": piece}}));
    }
    events.extend([
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 5}}),
        json!({"type": "message_stop"}),
    ]);
    events.into_iter().map(in_chunk).collect()
}

pub(crate) fn stream(path: &str, text: &str) -> Answer {
    Answer::new(FRAMES, frames_of(path, text))
}

pub(crate) fn whole(content: Value, more: Value) -> Answer {
    let message = json!({"role": "assistant", "content": content});
    Answer::json(merged(
        json!({"output": {"message": message}, "stopReason": "end_turn"}),
        more,
    ))
}

/// A response as a client reads it, which fails on a wrong checksum.
pub(crate) struct Read {
    pub(crate) bytes: Vec<u8>,
    /// Each frame's headers as text, and its document. A JSON body is one document.
    pub(crate) events: Vec<(String, Value)>,
}

impl Read {
    pub(crate) async fn of(
        world: &World,
        request: http::Request<tower_guardrails::GuardBody>,
    ) -> Self {
        let (head, body) = world.open(request).await.into_parts();
        let bytes = body.collect().await.unwrap().to_bytes().to_vec();
        if head.headers["content-type"] != FRAMES {
            let events = vec![(String::new(), serde_json::from_slice(&bytes).unwrap())];
            return Self { bytes, events };
        }
        let mut events = Vec::new();
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let length =
                |at: usize| u32::from_be_bytes(rest[at..at + 4].try_into().unwrap()) as usize;
            let (headers, payload) = rest[12..length(0) - 4].split_at(length(4));
            let payload = std::str::from_utf8(payload).unwrap();
            assert_eq!(rest[..length(0)], frame(headers, payload));
            let mut document: Value = serde_json::from_str(payload).unwrap_or_default();
            if let Some(encoded) = document["bytes"].as_str() {
                document =
                    serde_json::from_slice(&BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
            }
            events.push((String::from_utf8_lossy(headers).into_owned(), document));
            rest = &rest[length(0)..];
        }
        Self { bytes, events }
    }

    pub(crate) fn joined(&self, pointer: &str) -> String {
        self.events
            .iter()
            .filter_map(|(_, it)| it.pointer(pointer)?.as_str())
            .collect()
    }

    pub(crate) fn text(&self) -> String {
        self.joined("/delta/text")
    }

    pub(crate) fn code(&self) -> Option<&str> {
        self.events.last()?.1["guardrails"]["code"].as_str()
    }

    pub(crate) fn count(&self, name: &str) -> usize {
        let is_named =
            |(headers, it): &&(String, Value)| headers.contains(name) || it["type"] == name;
        self.events.iter().filter(is_named).count()
    }
}
