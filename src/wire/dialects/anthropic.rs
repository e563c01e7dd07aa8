//! Anthropic Messages.

use serde_json::json;

use super::{Api, Ending, chat};
use crate::rejection::Rejection;
use crate::text::Role;
use crate::wire::event::{Close, Kind, LaneKey};
use crate::wire::finder::Finder;
use crate::wire::json::{Type, Value};

pub(in crate::wire) const API: Api = Api {
    name: "anthropic",
    prompt,
    answer,
    error_body,
    error_events: |rejection, _| vec![error_body(rejection)],
    names_events: true,
    ending: Ending::Marker,
    ..chat::API
};

fn is_tool_call(block_type: &str) -> bool {
    matches!(block_type, "tool_use" | "server_tool_use" | "mcp_tool_use")
}

fn prompt(finder: &mut Finder<'_>, root: Value<'_>) {
    for (key, value) in root.fields() {
        match &*key {
            "system" => {
                let lane = finder.turn(Role::System);
                finder.content(lane, value);
            }
            "messages" => value.each().for_each(|message| turn(finder, message)),
            _ => finder.other(LaneKey::SETTING, &key, value),
        }
    }
}

fn turn(finder: &mut Finder<'_>, message: Value<'_>) {
    let lane = finder.turn_of(message);
    for (key, value) in finder.fields(lane, message) {
        if key == "content" {
            value
                .each()
                .for_each(|block| prompt_block(finder, lane, block));
        } else {
            finder.other(lane, &key, value);
        }
    }
}

fn prompt_block(finder: &mut Finder<'_>, lane: LaneKey, block: Value<'_>) {
    match &*block.tag("type") {
        block_type if is_tool_call(block_type) => {}
        "thinking" | "compaction" if !block.tag("signature").is_empty() => {}
        block_type if block_type.ends_with("_result") => {
            let lane = finder.turn(Role::Tool);
            for (key, value) in block.fields() {
                match &*key {
                    "content" => finder.content(lane, value),
                    _ => finder.other(lane, &key, value),
                }
            }
        }
        _ => finder.content_part(lane, block),
    }
}

fn answer(finder: &mut Finder<'_>, root: Value<'_>) {
    let event_type = root.tag("type");
    if finder.whole || event_type == "message" {
        message(finder, LaneKey::ANSWER.single(), root);
        finder.signals.last = finder.signals.shaped;
        return;
    }
    let lane = LaneKey {
        item: root.number("index").unwrap_or(u64::MAX),
        ..LaneKey::ANSWER
    };
    for (key, value) in root.fields() {
        match (&*event_type, &*key) {
            ("message_start", "message") => message(finder, LaneKey::ANSWER, value),
            ("message_delta", "delta") => message(finder, LaneKey::ANSWER.single(), value),
            ("content_block_start", "content_block") => block(finder, lane, value),
            ("content_block_delta", "delta") => delta(finder, lane, value),
            ("message_delta" | "message_stop", _) | (_, "error") => finder.envelope(&key, value),
            _ => finder.other(lane, &key, value),
        }
    }
    match &*event_type {
        "content_block_stop" => finder.close(Close::item(lane)),
        "message_delta" => {
            finder.signals.finishing = true;
            if root
                .get("delta")
                .is_some_and(|delta| delta.get("stop_reason").is_some())
            {
                finder.close(Close::choice(0));
            }
        }
        "message_stop" => finder.signals.last = true,
        _ => {}
    }
}

fn message(finder: &mut Finder<'_>, lane: LaneKey, message: Value<'_>) {
    for (key, value) in finder.fields(lane, message) {
        match &*key {
            "content" => {
                finder.signals.shaped = value.kind() == Type::Array;
                (0..)
                    .zip(value.each())
                    .for_each(|(item, it)| block(finder, LaneKey { item, ..lane }, it));
            }
            "stop_reason" => {
                finder.signals.filtered |= value.as_str().is_some_and(|reason| reason == "refusal")
            }
            "stop_sequence" | "stop_details" => finder.unknown(LaneKey::ECHO, value),
            _ => finder.envelope(&key, value),
        }
    }
}

fn block(finder: &mut Finder<'_>, lane: LaneKey, block: Value<'_>) {
    match &*block.tag("type") {
        "text" => own_text(finder, lane.joining(), block, "text"),
        "thinking" | "incomplete_thinking" => {
            own_text(finder, lane.of_kind(Kind::Reasoning), block, "thinking")
        }
        "compaction" => own_text(finder, lane.of_kind(Kind::Reasoning), block, "content"),
        block_type if is_tool_call(block_type) => {
            let tool = finder.tool(lane, &block.tag("name"), block_type != "tool_use");
            block
                .get("input")
                .into_iter()
                .for_each(|input| finder.data(tool, input));
            for (key, value) in block
                .fields()
                .into_iter()
                .filter(|(key, _)| key != "input" && key != "name")
            {
                finder.other(lane.aside(), &key, value);
            }
        }
        block_type if block_type.ends_with("_tool_result") => finder.unknown(lane.aside(), block),
        _ => finder.unknown(lane, block),
    }
}

fn delta(finder: &mut Finder<'_>, lane: LaneKey, delta: Value<'_>) {
    match &*delta.tag("type") {
        "text_delta" => own_text(finder, lane.joining(), delta, "text"),
        "thinking_delta" => own_text(finder, lane.of_kind(Kind::Reasoning), delta, "thinking"),
        "compaction_delta" => own_text(finder, lane.of_kind(Kind::Reasoning), delta, "content"),
        "input_json_delta" => {
            let tool = finder.tool(lane, "", false);
            own_text(finder, tool, delta, "partial_json");
        }
        "citations_delta" => finder.unknown(lane.aside(), delta),
        _ => finder.unknown(lane, delta),
    }
}

/// An object whose text is under one key.
fn own_text(finder: &mut Finder<'_>, lane: LaneKey, object: Value<'_>, text_key: &str) {
    for (key, value) in object.fields() {
        if key == text_key {
            finder.text(lane, value)
        } else {
            finder.other(lane.aside(), &key, value)
        }
    }
}

fn error_body(rejection: &Rejection) -> serde_json::Value {
    json!({"type": "error", "error": {
        "type": if rejection.status().is_server_error() { "api_error" } else { "invalid_request_error" },
        "message": rejection.message(),
        "guardrails": rejection,
    }})
}
