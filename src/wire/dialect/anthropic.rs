//! Anthropic Messages.

use serde_json::json;

use super::api::{Api, Ending, Endpoint, Urls};
use super::chat;
use super::collector::SpanCollector;
use super::reply::{OpenChoice, Progress, Replier, Reply, new_id};
use crate::rejection::Rejection;
use crate::text::Role;
use crate::wire::event::{Close, LaneKey, LaneKind};
use crate::wire::json::{Type, Value};

pub(crate) const API: Api = Api {
    name: "anthropic",
    urls: Urls {
        screened: &[
            ("/messages", Endpoint::Generate),
            ("/messages/count_tokens", Endpoint::Count),
            ("/count-tokens:rawpredict", Endpoint::Count),
            (":rawpredict", Endpoint::Generate),
            (":streamrawpredict", Endpoint::Generate),
        ],
        is_client: |_, headers| headers.contains_key("anthropic-version"),
        ..Urls::NONE
    },
    prompt,
    answer,
    replier: Replier {
        whole: whole_reply,
        note,
        ending: reply_events,
    },

    error_body,
    error_events: |rejection, _| vec![error_body(rejection)],
    names_events: true,
    ending: Ending::Marker,
    ..chat::API
};

fn is_tool_call(block_type: &str) -> bool {
    matches!(block_type, "tool_use" | "server_tool_use" | "mcp_tool_use")
}

fn prompt(collector: &mut SpanCollector<'_>, root: Value<'_>) {
    for (key, value) in root.fields() {
        collector.signals.names_provider_state |= key == "container" && !value.is_empty();
        match &*key {
            "system" => {
                let lane = collector.turn(Role::System);
                collector.content(lane, value);
            }
            "messages" => {
                for message in value.each() {
                    turn(collector, message);
                }
            }
            _ => collector.other(LaneKey::SETTING, &key, value),
        }
    }
}

fn turn(collector: &mut SpanCollector<'_>, message: Value<'_>) {
    let lane = collector.turn_of(message);
    for (key, value) in collector.fields(lane, message) {
        if key == "content" {
            for block in value.each() {
                prompt_block(collector, lane, block);
            }
        } else {
            collector.other(lane, &key, value);
        }
    }
}

fn prompt_block(collector: &mut SpanCollector<'_>, lane: LaneKey, block: Value<'_>) {
    match &*block.tag("type") {
        block_type if is_tool_call(block_type) => {
            for (_, input) in block.entries().filter(|(key, _)| key == "input") {
                collector.earlier_call(lane, input);
            }
        }
        "thinking" | "compaction" if !block.tag("signature").is_empty() => {
            if let Some(thinking) = block.get("thinking") {
                collector.signed_reasoning(thinking);
            }
        }
        block_type if block_type.ends_with("_result") => {
            let lane = collector.turn(Role::Tool);
            for (key, value) in block.fields() {
                match &*key {
                    "content" => collector.content(lane, value),
                    _ => collector.other(lane, &key, value),
                }
            }
        }
        _ => collector.content_part(lane, block),
    }
}

fn answer(collector: &mut SpanCollector<'_>, root: Value<'_>) {
    let event_type = root.tag("type");
    if collector.whole || event_type == "message" {
        message(collector, LaneKey::ANSWER.single(), root);
        collector.signals.last = collector.signals.is_answer;
        return;
    }
    let lane = LaneKey::ANSWER.with_item(root.number("index").unwrap_or(u64::MAX));
    for (key, value) in root.fields() {
        match (&*event_type, &*key) {
            ("message_start", "message") => message(collector, LaneKey::ANSWER, value),
            ("message_delta", "delta") => message(collector, LaneKey::ANSWER.single(), value),
            ("content_block_start", "content_block") => block(collector, lane, value),
            ("content_block_delta", "delta") => delta(collector, lane, value),
            ("message_delta" | "message_stop", _) | (_, "error") => collector.envelope(&key, value),
            _ => collector.other(lane, &key, value),
        }
    }
    match &*event_type {
        "content_block_stop" => collector.close(Close::item(lane)),
        "message_delta" => {
            collector.signals.finishing = true;
            if root
                .get("delta")
                .is_some_and(|delta| delta.get("stop_reason").is_some())
            {
                collector.close(Close::choice(0));
            }
        }
        "message_stop" => collector.signals.last = true,
        _ => {}
    }
}

fn message(collector: &mut SpanCollector<'_>, lane: LaneKey, message: Value<'_>) {
    for (key, value) in collector.fields(lane, message) {
        match &*key {
            "content" => {
                collector.signals.is_answer = value.kind() == Type::Array;
                for (item, it) in (0..).zip(value.each()) {
                    block(collector, lane.with_item(item), it);
                }
            }
            "stop_reason" => {
                collector.signals.filtered |=
                    value.as_str().is_some_and(|reason| reason == "refusal")
            }
            "stop_sequence" | "stop_details" => collector.unknown(LaneKey::MASK_ONLY, value),
            _ => collector.envelope(&key, value),
        }
    }
}

fn block(collector: &mut SpanCollector<'_>, lane: LaneKey, block: Value<'_>) {
    let reasoning = lane.of_kind(LaneKind::Reasoning);
    match &*block.tag("type") {
        "text" => own_text(collector, lane.joining(), block, "text"),
        "thinking" | "incomplete_thinking" => own_text(collector, reasoning, block, "thinking"),
        "compaction" => own_text(collector, reasoning, block, "content"),
        block_type if is_tool_call(block_type) => {
            let tool = collector.tool(lane, &block.tag("name"), block_type != "tool_use");
            if let Some(input) = block.get("input") {
                collector.data(tool, input);
            }
            for (key, value) in block.fields() {
                if key != "input" && key != "name" {
                    collector.other(lane.auxiliary(), &key, value);
                }
            }
        }
        block_type if block_type.ends_with("_tool_result") => {
            collector.unknown(lane.auxiliary(), block)
        }
        _ => collector.unknown(lane, block),
    }
}

fn delta(collector: &mut SpanCollector<'_>, lane: LaneKey, delta: Value<'_>) {
    let reasoning = lane.of_kind(LaneKind::Reasoning);
    match &*delta.tag("type") {
        "text_delta" => own_text(collector, lane.joining(), delta, "text"),
        "thinking_delta" => own_text(collector, reasoning, delta, "thinking"),
        "compaction_delta" => own_text(collector, reasoning, delta, "content"),
        "input_json_delta" => {
            let tool = collector.tool(lane, "", false);
            own_text(collector, tool, delta, "partial_json");
        }
        "citations_delta" => collector.unknown(lane.auxiliary(), delta),
        _ => collector.unknown(lane, delta),
    }
}

/// An object whose text is under one key.
fn own_text(collector: &mut SpanCollector<'_>, lane: LaneKey, object: Value<'_>, text_key: &str) {
    for (key, value) in object.fields() {
        if key == text_key {
            collector.text(lane, value)
        } else {
            collector.other(lane.auxiliary(), &key, value)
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

fn whole_reply(reply: &Reply<'_>) -> serde_json::Value {
    let mut message = empty_message(reply);
    message["content"] = json!([{"type": "text", "text": reply.text}]);
    message["stop_reason"] = "refusal".into();
    message["guardrails"] = reply.details();
    message
}

fn note(progress: &mut Progress, event: Value<'_>) {
    let index = event.number("index").unwrap_or(0);
    match &*event.tag("type") {
        "message_start" => progress.has_begun = true,
        "content_block_start" => {
            progress.open(index, OpenChoice::default());
            progress.next_index = progress.next_index.max(index.saturating_add(1));
        }
        "content_block_stop" => progress.close(index),
        _ => {}
    }
    if let Some(piece) = event.get("delta").or(event.get("content_block")) {
        progress.has_text |= !piece.tag("text").is_empty();
    }
}

fn reply_events(reply: &Reply<'_>, progress: &Progress) -> Vec<serde_json::Value> {
    let mut events = Vec::new();
    if !progress.has_begun {
        events.push(json!({"type": "message_start", "message": empty_message(reply)}));
    }
    for index in progress.open_indices() {
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let index = progress.next_index;
    let delta = json!({"type": "text_delta", "text": reply.paragraph(progress.has_text)});
    events.extend([
        json!({"type": "content_block_start", "index": index, "content_block": {"type": "text", "text": ""}}),
        json!({"type": "content_block_delta", "index": index, "delta": delta}),
        json!({"type": "content_block_stop", "index": index}),
        json!({
            "type": "message_delta",
            "delta": {"stop_reason": "refusal", "stop_sequence": null},
            "usage": {"output_tokens": 0},
            "guardrails": reply.details(),
        }),
        json!({"type": "message_stop"}),
    ]);
    events
}

fn empty_message(reply: &Reply<'_>) -> serde_json::Value {
    json!({
        "id": new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": [],
        "stop_reason": null,
        "stop_sequence": null,
        "usage": {"input_tokens": 0, "output_tokens": 0},
    })
}
