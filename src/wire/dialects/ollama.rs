//! Ollama's `/api/chat` and `/api/generate`.

use serde_json::json;

use super::{Api, Ending, chat};
use crate::rejection::Rejection;
use crate::text::Role;
use crate::wire::Unreadable;
use crate::wire::collector::SpanCollector;
use crate::wire::event::{LaneKey, LaneKind};
use crate::wire::framing::Framing;
use crate::wire::json::{Type, Value};

pub(in crate::wire) const API: Api = Api {
    name: "ollama",
    prompt,
    answer,
    error_body,
    error_events: |rejection, _| vec![error_body(rejection)],
    framing: Framing::Lines,
    ending: Ending::Marker,
    ..chat::API
};

fn prompt(collector: &mut SpanCollector<'_>, root: Value<'_>) {
    for (key, value) in root.fields() {
        match &*key {
            "messages" => value
                .each()
                .for_each(|message| chat::turn(collector, message)),
            "context" if !value.is_empty() => collector.refuse(Unreadable::TokenIds),
            "prompt" | "suffix" | "system" | "template" => {
                let lane = collector.turn(if key == "prompt" || key == "suffix" {
                    Role::User
                } else {
                    Role::System
                });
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
                (
                    collector.signals.is_answer,
                    collector.signals.finishing,
                    collector.signals.last,
                ) = (true, true, true);
            }
            _ if written(collector, LaneKey { item: 1, ..lane }, &key, value) => {}
            _ => collector.envelope(&key, value),
        }
    }
}

/// Locates what the model wrote, in a chat's message or at the top of a generation. False for any other key.
fn written(collector: &mut SpanCollector<'_>, lane: LaneKey, key: &str, value: Value<'_>) -> bool {
    match key {
        "content" => collector.text(lane, value),
        "response" => collector.text(LaneKey { part: 1, ..lane }, value),
        "thinking" => collector.text(lane.of_kind(LaneKind::Reasoning), value),
        "tool_calls" => value
            .each()
            .for_each(|call| chat::tool_call(collector, lane.single(), call)),
        _ => return false,
    }
    true
}

fn error_body(rejection: &Rejection) -> serde_json::Value {
    json!({"error": rejection.message(), "guardrails": rejection})
}
