//! Ollama's `/api/chat` and `/api/generate`.

use serde_json::json;

use super::{Api, Ending, chat};
use crate::rejection::Rejection;
use crate::text::Role;
use crate::wire::Unreadable;
use crate::wire::event::{Kind, LaneKey};
use crate::wire::finder::Finder;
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

fn prompt(finder: &mut Finder<'_>, root: Value<'_>) {
    for (key, value) in root.fields() {
        match &*key {
            "messages" => value.each().for_each(|message| chat::turn(finder, message)),
            "context" if !value.is_empty() => finder.refuse(Unreadable::TokenIds),
            "prompt" | "suffix" | "system" | "template" => {
                let lane = finder.turn(if key == "prompt" || key == "suffix" {
                    Role::User
                } else {
                    Role::System
                });
                finder.text(lane, value);
            }
            _ => finder.other(LaneKey::SETTING, &key, value),
        }
    }
}

fn answer(finder: &mut Finder<'_>, root: Value<'_>) {
    let lane = LaneKey::ANSWER;
    for (key, value) in root.fields() {
        match &*key {
            "message" => {
                for (key, value) in finder.fields(lane, value) {
                    if !written(finder, lane, &key, value) {
                        finder.other(lane.of_kind(Kind::Aside), &key, value);
                    }
                }
            }
            "context" => finder.spelled(value),
            "image" => {}
            "done" if value.kind() == Type::True => {
                (
                    finder.signals.shaped,
                    finder.signals.finishing,
                    finder.signals.last,
                ) = (true, true, true);
            }
            _ if written(finder, LaneKey { item: 1, ..lane }, &key, value) => {}
            _ => finder.envelope(&key, value),
        }
    }
}

/// Locates what the model wrote, in a chat's message or at the top of a generation. False for any other key.
fn written(finder: &mut Finder<'_>, lane: LaneKey, key: &str, value: Value<'_>) -> bool {
    match key {
        "content" => finder.text(lane, value),
        "response" => finder.text(LaneKey { part: 1, ..lane }, value),
        "thinking" => finder.text(lane.of_kind(Kind::Reasoning), value),
        "tool_calls" => value
            .each()
            .for_each(|call| chat::tool_call(finder, lane.single(), call)),
        _ => return false,
    }
    true
}

fn error_body(rejection: &Rejection) -> serde_json::Value {
    json!({"error": rejection.message(), "guardrails": rejection})
}
