//! Ollama's `/api/chat` and `/api/generate`.

use std::time::SystemTime;

use serde_json::json;

use super::api::{Api, Ending, Endpoint, Urls};
use super::chat;
use super::collector::SpanCollector;
use super::reply::{Progress, Replier, Reply};
use crate::rejection::Rejection;
use crate::text::Role;
use crate::wire::event::{LaneKey, LaneKind};
use crate::wire::framing::Framing;
use crate::wire::json::{Type, Value};
use crate::wire::unreadable::Unreadable;

pub(crate) const API: Api = Api {
    name: "ollama",
    urls: Urls {
        screened: &[
            ("/api/chat", Endpoint::Generate),
            ("/api/generate", Endpoint::Generate),
        ],
        embeddings: &["/api/embed", "/api/embeddings"],
        listings: &["/api/tags", "/api/ps", "/api/version"],
        posted_listings: &["/api/show"],
        is_client: |path, _| path.starts_with("/api/") && !path.contains("/v1"),
        ..Urls::NONE
    },
    prompt,
    answer,
    replier: Replier {
        whole: |reply| last_line(reply, reply.text),
        note,
        ending: reply_events,
    },
    streams_by_default: true,
    error_body,
    error_events: |rejection, _| vec![error_body(rejection)],
    framing: Framing::Lines,
    ending: Ending::Marker,
    add_turn: super::extra_turn::to_ollama,
    ..chat::API
};

fn prompt(collector: &mut SpanCollector<'_>, root: Value<'_>) {
    for (key, value) in root.fields() {
        match &*key {
            "messages" => {
                for message in value.each() {
                    chat::turn(collector, message);
                }
            }
            "context" if !value.is_empty() => collector.refuse(Unreadable::TokenIds),
            "prompt" | "suffix" => {
                let lane = collector.turn(Role::User);
                collector.text(lane, value);
            }
            "system" | "template" => {
                let lane = collector.turn(Role::System);
                collector.text(lane, value);
            }
            _ => collector.other(LaneKey::SETTING, &key, value),
        }
    }
}

fn answer(collector: &mut SpanCollector<'_>, root: Value<'_>) {
    let lane = LaneKey::ANSWER;
    for (key, value) in root.fields() {
        match &*key {
            "message" => {
                for (key, value) in collector.fields(lane, value) {
                    if !written(collector, lane, &key, value) {
                        collector.other(lane.of_kind(LaneKind::Auxiliary), &key, value);
                    }
                }
            }
            "context" => collector.token_copy(value),
            "image" => {}
            "done" if value.kind() == Type::True => {
                collector.signals.is_answer = true;
                collector.signals.finishing = true;
                collector.signals.last = true;
            }
            _ if written(collector, lane.with_item(1), &key, value) => {}
            _ => collector.envelope(&key, value),
        }
    }
}

/// Locates what the model wrote, in a chat's message or at the top of a generation. False for any other key.
fn written(collector: &mut SpanCollector<'_>, lane: LaneKey, key: &str, value: Value<'_>) -> bool {
    match key {
        "content" => collector.text(lane, value),
        "response" => collector.text(lane.with_part(1), value),
        "thinking" => collector.text(lane.of_kind(LaneKind::Reasoning), value),
        "tool_calls" => {
            for call in value.each() {
                chat::tool_call(collector, lane.single(), call);
            }
        }
        _ => return false,
    }
    true
}

fn error_body(rejection: &Rejection) -> serde_json::Value {
    json!({"error": rejection.message(), "guardrails": rejection})
}

fn note(progress: &mut Progress, line: Value<'_>) {
    let text = match line.get("message") {
        Some(message) => message.tag("content"),
        None => line.tag("response"),
    };
    progress.has_text |= !text.is_empty();
}

fn reply_events(reply: &Reply<'_>, progress: &Progress) -> Vec<serde_json::Value> {
    vec![
        line(reply, &reply.paragraph(progress.has_text)),
        last_line(reply, ""),
    ]
}

fn line(reply: &Reply<'_>, text: &str) -> serde_json::Value {
    let now = humantime::format_rfc3339(SystemTime::now().max(SystemTime::UNIX_EPOCH)).to_string();
    let mut line = json!({"model": reply.model, "created_at": now, "done": false});
    if reply.is_completion {
        line["response"] = text.into();
    } else {
        line["message"] = json!({"role": "assistant", "content": text});
    }
    line
}

fn last_line(reply: &Reply<'_>, text: &str) -> serde_json::Value {
    let mut line = line(reply, text);
    line["done"] = true.into();
    // Ollama has no reason for filtered content.
    line["done_reason"] = "stop".into();
    line["guardrails"] = reply.details();
    line
}
