//! OpenAI Responses. Its streams repeat each text up to four times, and every copy is screened.

use http::HeaderMap;
use serde_json::json;

use super::api::{Api, Ending, Endpoint, Urls};

use super::collector::{SpanCollector, hash};
use super::{chat, responses_reply};
use crate::rejection::{Rejection, RejectionCode};
use crate::text::Role;
use crate::wire::event::{Close, Continuity, LaneKey, LaneKind};
use crate::wire::json::{Type, Value};

pub(crate) const API: Api = Api {
    name: "openai_responses",
    urls: Urls {
        screened: &[
            ("/responses", Endpoint::Generate),
            ("/responses/compact", Endpoint::Generate),
            ("/responses/input_tokens", Endpoint::Count),
        ],
        compacting: &["/responses/compact"],
        stored: &["/responses"],
        can_resume: true,
        ..Urls::NONE
    },
    prompt,
    answer,
    replier: responses_reply::REPLIER,

    error_events,
    after_error: failed_event,
    names_events: true,
    needs_keep_alive_events: is_codex,
    ending: Ending::Marker,
    add_turn: super::extra_turn::to_responses,
    ..chat::API
};

/// Keeps a reasoning item's summary parts apart from its content parts.
const SUMMARY: u64 = 1 << 32;

fn is_codex(headers: &HeaderMap) -> bool {
    headers
        .get("originator")
        .is_some_and(|name| name.as_bytes().starts_with(b"codex"))
}

/// If the item type is a tool call, whether the provider runs the tool itself.
fn is_hosted(item_type: &str) -> Option<bool> {
    match item_type {
        "function_call"
        | "custom_tool_call"
        | "mcp_approval_request"
        | "shell_call"
        | "local_shell_call"
        | "apply_patch_call"
        | "computer_call" => Some(false),
        "mcp_call"
        | "code_interpreter_call"
        | "file_search_call"
        | "web_search_call"
        | "tool_search_call"
        | "image_generation_call"
        | "program" => Some(true),
        _ => None,
    }
}

fn is_argument(key: &str) -> bool {
    matches!(
        key,
        "arguments" | "input" | "action" | "actions" | "operation" | "code" | "queries" | "command"
    )
}

/// A call's members that are neither its arguments nor text.
fn is_call_detail(item_type: &str, key: &str) -> bool {
    key == "name" || (item_type == "image_generation_call" && key == "result")
}

fn prompt(collector: &mut SpanCollector<'_>, root: Value<'_>) {
    for (key, value) in root.fields() {
        note_provider_state(collector, &key, value);
        let role = match &*key {
            "input" => {
                for item in value.each() {
                    input_item(collector, item);
                }
                continue;
            }
            "instructions" => Role::System,
            "prompt" => Role::User,
            _ => Role::Other,
        };
        let lane = collector.turn(role);
        if let Some(variables) = value.get("variables").filter(|_| key == "prompt") {
            for (_, variable) in variables.entries() {
                // The template puts them apart.
                let own_turn = collector.turn(lane.role);
                collector.content(own_turn, variable);
            }
        } else {
            collector.other(lane, &key, value);
        }
    }
}

fn note_provider_state(collector: &mut SpanCollector<'_>, key: &str, value: Value<'_>) {
    if key == "conversation" && !value.is_empty() {
        collector.signals.names_provider_state = true;
        collector.signals.is_stored_by_provider = true;
    } else if key == "tools" && value.each().any(reuses_container) {
        collector.signals.names_provider_state = true;
    }
}

/// Whether a tool names a container by its id. An object there asks for a new one.
fn reuses_container(tool: Value<'_>) -> bool {
    tool.entries()
        .any(|(key, value)| key == "container" && value.kind() == Type::String)
}

fn input_item(collector: &mut SpanCollector<'_>, item: Value<'_>) {
    let item_type = item.tag("type");
    let is_call = is_hosted(&item_type).is_some();
    if is_hosted(&item_type) == Some(false) {
        // Calling a tool is a turn of the model, though the item's texts are the tool's.
        collector.turn(Role::Assistant);
    }
    let lane = match &*item_type {
        "reasoning" | "compaction" => collector.turn(Role::Assistant),
        "mcp_list_tools" | "additional_tools" | "tool_search_output" | "configuration_update" => {
            LaneKey::SETTING
        }
        _ if is_call || item_type.ends_with("_output") => collector.turn(Role::Tool),
        _ => collector.turn_of(item),
    };
    for (key, value) in collector.fields(lane, item) {
        match &*key {
            "content" | "output" => collector.content(lane, value),
            _ if is_call && is_argument(&key) => collector.earlier_call(lane, value),
            _ if is_call && is_call_detail(&item_type, &key) => {}
            _ => collector.other(lane, &key, value),
        }
    }
}

fn answer(collector: &mut SpanCollector<'_>, root: Value<'_>) {
    let event_type = root.tag("type");
    if event_type.is_empty() || collector.whole {
        response(collector, root, Continuity::Single);
        collector.signals.last = collector.signals.is_answer;
        return;
    }
    let name = event_type.strip_prefix("response.").unwrap_or(&event_type);
    let (subject, step) = name.rsplit_once('.').unwrap_or((name, ""));
    let lane = event_lane(root, step);
    for (key, value) in root.fields() {
        match (&*key, subject) {
            (_, "error") if key != "type" => {
                collector.signals.failed = true;
                collector.data(LaneKey::MASK_ONLY, value);
            }
            ("response", _) => {
                collector.hints_in(value);
                response(collector, value, Continuity::Repeat);
                // A failed response is a normal end, with its error inside.
                collector.signals.unfinished |= std::mem::take(&mut collector.signals.failed);
            }
            ("error", _) => collector.envelope(&key, value),
            ("item", _) => output_item(collector, lane, value),
            ("part", _) if lane.part & SUMMARY == 0 => part(collector, lane, value),
            ("part", _) => part(collector, lane.of_kind(LaneKind::Reasoning), value),
            ("annotation", _) => collector.unknown(lane.auxiliary(), value),
            ("delta" | "text", "output_text") => collector.text(lane.joining(), value),
            ("delta" | "refusal", "refusal") => {
                collector.text(lane.of_kind(LaneKind::Refusal), value)
            }
            ("delta" | "text", "reasoning" | "reasoning_text" | "reasoning_summary_text") => {
                collector.text(lane.of_kind(LaneKind::Reasoning), value)
            }
            ("delta", "audio.transcript") => collector.text(lane, value),
            ("delta", "audio") | ("name", _)
                if subject == "audio" || subject.ends_with("_arguments") => {}
            (
                _,
                "function_call_arguments"
                | "mcp_call_arguments"
                | "custom_tool_call_input"
                | "code_interpreter_call_code",
            ) if key == "delta" || is_argument(&key) => {
                let tool = collector.tool(lane, "", false);
                collector.arguments(tool, value);
            }
            ("delta" | "command", "shell_call_command") => {
                let tool = collector.tool(lane, "", false);
                let index = root.number("command_index").unwrap_or(0);
                collector.fragment(tool, "", &format!("$.commands[{index}]"), value);
            }
            ("delta", "shell_call_output_content") => {
                for (pipe, text) in collector.fields(lane, value) {
                    let part = hash((root.number("command_index"), pipe));
                    collector.text(lane.of_kind(LaneKind::Auxiliary).with_part(part), text);
                }
            }
            (_, "shell_call_output_content" | "image_generation_call") => {
                collector.other(lane.of_kind(LaneKind::Auxiliary), &key, value)
            }
            _ => collector.other(lane.with_part(hash(subject)), &key, value),
        }
    }
    match (subject, step) {
        ("output_item", "done") => collector.close(Close::item(lane)),
        (
            "output_text" | "refusal" | "reasoning" | "reasoning_text" | "reasoning_summary_text",
            "done",
        ) => {
            collector.close(Close {
                part: Some(lane.part),
                ..Close::item(lane)
            });
        }
        ("completed" | "incomplete" | "failed", "") => {
            collector.signals.finishing = true;
            collector.signals.last = true;
        }
        _ => {}
    }
}

/// The lane of the item and the part that an event is about.
fn event_lane(event: Value<'_>, step: &str) -> LaneKey {
    let item = match event.number("output_index") {
        Some(index) => index,
        None => hash(item_id(event).and_then(Value::as_str)),
    };
    let content_index = event.number("content_index");
    let part = match event.number("summary_index") {
        Some(index) => index | SUMMARY,
        None => content_index.unwrap_or(0),
    };
    let continuity = if step == "done" {
        Continuity::Repeat
    } else {
        Continuity::Stream
    };
    LaneKey {
        item,
        part,
        continuity,
        ..LaneKey::ANSWER
    }
}

fn item_id(event: Value<'_>) -> Option<Value<'_>> {
    if let Some(id) = event.get("item_id") {
        return Some(id);
    }
    let item = event.get("item")?;
    item.get("id").or_else(|| item.get("call_id"))
}

fn response(collector: &mut SpanCollector<'_>, response: Value<'_>, continuity: Continuity) {
    for (key, value) in collector.fields(LaneKey::ANSWER, response) {
        match &*key {
            "output" => {
                collector.signals.is_answer = value.kind() == Type::Array;
                let lane = LaneKey {
                    continuity,
                    ..LaneKey::ANSWER
                };
                for item in value.each() {
                    output_item(collector, lane, item);
                }
            }
            "status" => {
                collector.signals.unfinished = value
                    .as_str()
                    .is_some_and(|it| it != "completed" && it != "incomplete")
            }
            "incomplete_details" => {
                collector.signals.filtered |= value.tag("reason") == "content_filter"
            }
            "error" => {
                let code = value.tag("code");
                collector.signals.filtered |=
                    code.contains("policy") || code == "invalid_prompt" || code == "content_filter";
                collector.envelope(&key, value);
            }
            // The request, repeated. Its instructions may well name what is banned.
            "instructions"
            | "input"
            | "prompt"
            | "tools"
            | "tool_choice"
            | "metadata"
            | "text"
            | "reasoning"
            | "user"
            | "truncation"
            | "billing"
            | "safety_identifier"
            | "prompt_cache_key"
            | "prompt_cache_retention" => {
                collector.other(LaneKey::MASK_ONLY, &key, value);
            }
            _ if chat::is_boilerplate(&key) => collector.other(LaneKey::MASK_ONLY, &key, value),
            _ => collector.envelope(&key, value),
        }
    }
}

fn output_item(collector: &mut SpanCollector<'_>, lane: LaneKey, item: Value<'_>) {
    let item_type = item.tag("type");
    if let Some(hosted) = is_hosted(&item_type) {
        return tool_call(collector, lane, item, hosted);
    }
    let lane = match &*item_type {
        "message" if is_callers_turn(item) => return collector.unknown(LaneKey::MASK_ONLY, item),
        "message" => lane,
        "reasoning" | "compaction" => lane.of_kind(LaneKind::Reasoning),
        "mcp_list_tools" | "additional_tools" | "tool_search_output" | "configuration_update" => {
            return collector.unknown(LaneKey::MASK_ONLY, item);
        }
        _ if item_type.ends_with("_call_output") || item_type == "program_output" => {
            return collector.unknown(lane.auxiliary(), item);
        }
        _ => return collector.unknown(lane.single(), item),
    };
    for (key, value) in item.fields() {
        let first = match &*key {
            "content" => 0,
            "summary" => SUMMARY,
            _ => {
                collector.other(lane.auxiliary(), &key, value);
                continue;
            }
        };
        for (number, it) in (first..).zip(value.each()) {
            part(collector, lane.with_part(number), it);
        }
    }
}

/// Compacting returns the caller's own turns.
fn is_callers_turn(message: Value<'_>) -> bool {
    let Some(parts) = message.get("content") else {
        return false;
    };
    parts.each().all(|it| it.tag("type").starts_with("input_"))
        && matches!(&*message.tag("role"), "user" | "system" | "developer")
}

fn tool_call(collector: &mut SpanCollector<'_>, lane: LaneKey, item: Value<'_>, hosted: bool) {
    let item_type = item.tag("type");
    let name = item.tag("name");
    let name = if name.is_empty() { &item_type } else { &name };
    let tool = collector.tool(lane, name, hosted);
    // A call's spans must follow each other, so the other members come afterwards.
    let fields = item.fields();
    for (key, value) in &fields {
        if is_argument(key) {
            collector.arguments(tool, *value);
        }
    }
    for (key, value) in fields {
        if !is_argument(&key) && !is_call_detail(&item_type, &key) {
            collector.other(lane.auxiliary(), &key, value);
        }
    }
}

fn part(collector: &mut SpanCollector<'_>, lane: LaneKey, part: Value<'_>) {
    let lane = match &*part.tag("type") {
        "reasoning_text" | "summary_text" => lane.of_kind(LaneKind::Reasoning),
        "refusal" => lane.of_kind(LaneKind::Refusal),
        "output_text" | "text" if lane.kind == LaneKind::Prose => lane.joining(),
        _ => return collector.unknown(lane.single(), part),
    };
    for (key, value) in part.fields() {
        match &*key {
            "text" | "refusal" => collector.text(lane, value),
            _ => collector.other(lane.auxiliary(), &key, value),
        }
    }
}

/// The typed event is flat, but the SDK raises only on a nested `error`, so this has both shapes.
fn error_events(rejection: &Rejection, sent: usize) -> Vec<serde_json::Value> {
    let mut event = chat::error_body(rejection);
    event["type"] = "error".into();
    event["code"] = rejection.code().as_str().into();
    event["message"] = rejection.message().into();
    event["param"] = serde_json::Value::Null;
    event["sequence_number"] = sent.into();
    vec![event]
}

/// Codex skips an `error` event and asks again. It stops at `response.failed` with the code `invalid_prompt`.
fn failed_event(event: &serde_json::Value, number: usize) -> Option<serde_json::Value> {
    let error = event
        .get("error")
        .filter(|it| it.is_object())
        .unwrap_or(event);
    let verdicts = [RejectionCode::Blocked, RejectionCode::ApprovalRequired];
    let code = match error["code"].as_str() {
        Some(code) if verdicts.iter().any(|it| it.as_str() == code) => "invalid_prompt",
        Some(code) if !code.starts_with("guardrail_") => code,
        _ => "server_error",
    };
    let message = error["message"].as_str().or(event["error"].as_str());
    let number = event["sequence_number"].as_u64().unwrap_or(number as u64);
    Some(json!({
        "type": "response.failed",
        "sequence_number": number.saturating_add(1),
        "response": {
            "object": "response",
            "status": "failed",
            "output": [],
            "error": {"code": code, "message": message.unwrap_or_default()},
        },
    }))
}
