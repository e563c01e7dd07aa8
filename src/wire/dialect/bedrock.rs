//! Bedrock's Converse and ConverseStream. A block has no `type`: its only key names it.

use super::api::{Api, Ending, Urls};
use super::collector::SpanCollector;
use super::{bedrock_errors, bedrock_reply, chat};
use crate::text::Role;
use crate::wire::event::{Close, LaneKey, LaneKind};
use crate::wire::framing::Framing;
use crate::wire::json::{Type, Value};
use crate::wire::unreadable::Unreadable;

pub(crate) const API: Api = Api {
    name: "bedrock",
    urls: Urls {
        generates_at: |path| is_at(path, "/converse") || is_at(path, "/converse-stream"),
        stream_at: |path, _| is_at(path, "/converse-stream").then_some(Framing::Aws),
        ..Urls::NONE
    },
    prompt,
    answer,
    replier: bedrock_reply::REPLIER,
    error_body: bedrock_errors::body,
    error_header: bedrock_errors::header,
    error_events: |rejection, _| vec![bedrock_errors::body(rejection)],
    framing: Framing::Aws,
    ending: Ending::Finished,
    add_turn: super::extra_turn::to_bedrock,
    ..chat::API
};

fn is_at(path: &str, verb: &str) -> bool {
    path.ends_with(verb) && path.contains("/model/")
}

fn prompt(collector: &mut SpanCollector<'_>, root: Value<'_>) {
    for (key, value) in root.fields() {
        match &*key {
            "system" => {
                let lane = collector.turn(Role::System);
                content(collector, lane.joining(), value);
            }
            "messages" => {
                for message in value.each() {
                    turn(collector, message);
                }
            }
            "promptvariables" => {
                let lane = collector.turn(Role::User);
                collector.data(lane, value);
            }
            "additionalmodelrequestfields" | "requestmetadata" => {
                collector.data(LaneKey::SETTING, value)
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
                prompt_block(collector, lane.joining(), block);
            }
        } else {
            collector.other(lane, &key, value);
        }
    }
}

fn prompt_block(collector: &mut SpanCollector<'_>, lane: LaneKey, block: Value<'_>) {
    for (key, value) in collector.fields(lane, block) {
        match &*key {
            "tooluse" => {
                for (_, input) in value.entries().filter(|(key, _)| key == "input") {
                    collector.earlier_call(lane, input);
                }
            }
            "toolresult" => {
                let lane = collector.turn(Role::Tool);
                content(collector, lane.joining(), value);
            }
            "reasoningcontent" => match signed_text(value) {
                Some(text) => collector.signed_reasoning(text),
                None => content(collector, lane.apart(), value),
            },
            _ => member(collector, lane, &key, value),
        }
    }
}

fn signed_text(reasoning: Value<'_>) -> Option<Value<'_>> {
    let reasoning = reasoning.get("reasoningText")?;
    if reasoning.tag("signature").is_empty() {
        return None;
    }
    reasoning.get("text")
}

/// Blocks, or what stands in one. All that is under `text` goes into the lane.
fn content(collector: &mut SpanCollector<'_>, lane: LaneKey, value: Value<'_>) {
    for element in value.each() {
        if element.kind() != Type::Object {
            collector.text(lane, element);
        }
        for (key, value) in element.fields() {
            member(collector, lane, &key, value);
        }
    }
}

fn member(collector: &mut SpanCollector<'_>, lane: LaneKey, key: &str, value: Value<'_>) {
    match key {
        "bytes" | "s3location" | "tooluseid" | "redactedcontent" | "cachepoint" | "qualifiers" => {}
        "json" => collector.data(lane, value),
        "source" if value.kind() == Type::String => collector.other(lane, key, value),
        "text" | "content" | "source" | "guardcontent" | "document" | "image" | "video"
        | "audio" | "searchresult" | "citationscontent" | "citations" | "sourcecontent"
        | "reasoningtext" => content(collector, lane, value),
        _ => collector.other(lane, key, value),
    }
}

fn answer(collector: &mut SpanCollector<'_>, root: Value<'_>) {
    // Only the binary framing names the events.
    if !collector.whole {
        return collector.refuse(Unreadable::Shape);
    }
    let lane = LaneKey::ANSWER.single();
    for (key, value) in root.fields() {
        if key != "output" {
            envelope(collector, &key, value);
            continue;
        }
        for (key, value) in collector.fields(lane, value) {
            match &*key {
                "message" => message(collector, lane, value),
                _ => collector.other(lane, &key, value),
            }
        }
    }
}

fn message(collector: &mut SpanCollector<'_>, lane: LaneKey, message: Value<'_>) {
    for (key, value) in collector.fields(lane, message) {
        if key == "content" {
            collector.signals.is_answer = value.kind() == Type::Array;
            for (item, it) in (0..).zip(value.each()) {
                block(collector, lane.with_item(item), it);
            }
        } else {
            collector.other(lane.auxiliary(), &key, value);
        }
    }
}

/// Locates the text of a stream's event of this name.
pub(crate) fn event(collector: &mut SpanCollector<'_>, name: &str, root: Value<'_>) {
    let lane = LaneKey::ANSWER.with_item(root.number("contentBlockIndex").unwrap_or(0));
    for (key, value) in collector.fields(lane, root) {
        match (name, &*key) {
            // Padding
            (_, "p") => {}
            ("contentBlockStart", "start") | ("contentBlockDelta", "delta") => {
                block(collector, lane, value)
            }
            ("messageStop" | "metadata", _) => envelope(collector, &key, value),
            _ => collector.other(lane, &key, value),
        }
    }
    match name {
        "contentBlockStop" => collector.close(Close::item(lane)),
        "messageStop" => {
            collector.signals.finishing = true;
            collector.close(Close::choice(0));
        }
        "metadata" => collector.signals.last = true,
        _ => {}
    }
}

/// A whole block of an answer, its start, or a piece of it.
fn block(collector: &mut SpanCollector<'_>, lane: LaneKey, block: Value<'_>) {
    for (key, value) in collector.fields(lane, block) {
        match &*key {
            "text" => collector.text(lane.joining(), value),
            "tooluse" => tool_use(collector, lane, value),
            "reasoningcontent" => content(collector, lane.of_kind(LaneKind::Reasoning), value),
            "citationscontent" => {
                for (key, value) in collector.fields(lane, value) {
                    match &*key {
                        "content" => content(collector, lane.joining(), value),
                        _ => member(collector, lane.auxiliary(), &key, value),
                    }
                }
            }
            "citation" | "image" => content(collector, lane.auxiliary(), value),
            "toolresult" => content(collector, lane.of_kind(LaneKind::Auxiliary), value),
            _ => member(collector, lane, &key, value),
        }
    }
}

fn tool_use(collector: &mut SpanCollector<'_>, lane: LaneKey, call: Value<'_>) {
    let is_hosted = call.tag("type") == "server_tool_use";
    let tool = collector.tool(lane, &call.tag("name"), is_hosted);
    match call.get("input") {
        Some(input) if collector.whole => collector.data(tool, input),
        Some(piece) => collector.arguments(tool, piece),
        None => {}
    }
    for (key, value) in collector.fields(lane, call) {
        if key != "input" && key != "name" {
            member(collector, lane.auxiliary(), &key, value);
        }
    }
}

/// A member beside an answer's content.
fn envelope(collector: &mut SpanCollector<'_>, key: &str, value: Value<'_>) {
    match key {
        "stopreason" => {
            let reason = value.as_str().unwrap_or_default();
            collector.signals.filtered |=
                matches!(&*reason, "guardrail_intervened" | "content_filtered");
        }
        "performanceconfig" | "servicetier" => collector.unknown(LaneKey::MASK_ONLY, value),
        "trace" => trace(collector, value),
        "additionalmodelresponsefields" => {
            let lane = LaneKey::ANSWER.auxiliary();
            for (key, value) in collector.fields(lane, value) {
                match &*key {
                    "stop_sequence" => collector.data(LaneKey::MASK_ONLY, value),
                    _ => collector.data(lane, value),
                }
            }
        }
        _ => collector.envelope(key, value),
    }
}

/// The report of Bedrock's own guardrail. Only its copies of the answer are the model's words.
fn trace(collector: &mut SpanCollector<'_>, value: Value<'_>) {
    for element in value.each() {
        if element.kind() != Type::Object {
            collector.data(LaneKey::MASK_ONLY, element);
        }
        for (key, value) in element.entries() {
            match &*key {
                "modeloutput" | "match" => collector.data(LaneKey::ANSWER.auxiliary(), value),
                "inputassessment" => collector.data(LaneKey::MASK_ONLY, value),
                "invokedmodelid" => {}
                _ => trace(collector, value),
            }
        }
    }
}
