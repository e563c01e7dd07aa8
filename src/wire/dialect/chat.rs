//! OpenAI Chat Completions and legacy Completions.

use serde_json::json;

use super::api::{Api, Ending, Endpoint, Urls};
use super::collector::{SpanCollector, hash};
use super::reply::{OpenChoice, Progress, Replier, Reply};
use crate::rejection::Rejection;
use crate::text::Role;
use crate::wire::event::{Close, LaneKey, LaneKind};
use crate::wire::framing::Framing;
use crate::wire::json::{Document, Type, Value};
use crate::wire::unreadable::Unreadable;

pub(crate) const API: Api = Api {
    name: "openai_chat",
    urls: Urls {
        screened: &[("/completions", Endpoint::Generate)],
        stored: &["/chat/completions"],
        embeddings: &["/embeddings"],
        listings: &["/models"],
        ..Urls::NONE
    },
    prompt,
    embedding,
    answer,
    messaging: None,
    add_turn: super::extra_turn::to_messages,
    replier: Replier {
        whole: whole_reply,
        note,
        ending: reply_events,
    },
    streams_by_default: false,
    error_body,
    error_header: |_| None,
    error_events: |rejection, _| vec![error_body(rejection)],
    after_error: |_, _| None,
    repeats_error_bare: false,
    names_events: false,
    keep_alive: ": keep-alive\n\n",
    needs_keep_alive_events: |_| false,
    framing: Framing::Sse,
    ending: Ending::Done,
};

/// Members of OpenAI's answers that hold words which no model wrote.
pub(super) fn is_boilerplate(key: &str) -> bool {
    matches!(
        key,
        "prompt_cache_options" | "access_programs" | "moderation"
    )
}

fn prompt(collector: &mut SpanCollector<'_>, root: Value<'_>) {
    for (key, value) in root.fields() {
        match &*key {
            "messages" => {
                for message in value.each() {
                    turn(collector, message);
                }
            }
            "prompt" if value.contains(Type::Number) => collector.refuse(Unreadable::TokenIds),
            "prompt_token_ids" | "input_ids" | "prompt_embeds" if !value.is_empty() => {
                collector.refuse(Unreadable::TokenIds)
            }
            "prompt" | "suffix" => {
                let lane = collector.turn(Role::User);
                collector.data(lane, value);
            }
            "documents" => {
                let lane = collector.turn(Role::Tool);
                collector.data(lane, value);
            }
            _ => collector.other(LaneKey::SETTING, &key, value),
        }
    }
}

/// Ollama's requests have the same shape. The older of its two paths says `prompt`.
fn embedding(collector: &mut SpanCollector<'_>, root: Value<'_>) {
    for (key, value) in root.fields() {
        if !matches!(&*key, "input" | "prompt" | "messages") {
            collector.other(LaneKey::SETTING, &key, value);
            continue;
        }
        for input in value.each() {
            if input.kind() != Type::Object && input.contains(Type::Number) {
                return collector.refuse(Unreadable::TokenIds);
            }
            let lane = collector.turn(Role::User);
            if input.kind() == Type::Object {
                collector.unknown(lane, input);
            } else {
                collector.content(lane, input);
            }
        }
    }
}

/// One message of a prompt. Ollama's have the same shape.
pub(crate) fn turn(collector: &mut SpanCollector<'_>, message: Value<'_>) {
    let lane = collector.turn_of(message);
    for (key, value) in collector.fields(lane, message) {
        match &*key {
            "content" => collector.content(lane, value),
            "tool_calls" | "function_call" => earlier_calls(collector, lane, value),
            "reasoning_details" | "thinking_blocks" => {
                for detail in value.each() {
                    if detail.tag("signature").is_empty() {
                        collector.unknown(lane, detail);
                    } else if let Some(thinking) = detail.get("thinking") {
                        collector.signed_reasoning(thinking);
                    }
                }
            }
            _ => collector.other(lane, &key, value),
        }
    }
}

/// `calls` is a list of tool calls, one of them, or the function in one.
fn earlier_calls(collector: &mut SpanCollector<'_>, lane: LaneKey, calls: Value<'_>) {
    for (key, value) in calls.each().flat_map(Value::entries) {
        match &*key {
            "function" | "custom" => earlier_calls(collector, lane, value),
            "arguments" | "input" => collector.earlier_call(lane, value),
            _ => {}
        }
    }
}

fn answer(collector: &mut SpanCollector<'_>, root: Value<'_>) {
    for (key, value) in root.fields() {
        match &*key {
            "choices" => {
                collector.signals.is_answer = value.kind() == Type::Array;
                for (position, it) in value.each().enumerate() {
                    choice(collector, it, position);
                }
            }
            "metadata" => collector.data(LaneKey::MASK_ONLY, value),
            // llama.cpp's debugging output repeats the prompt and the answer.
            "__verbose" => {
                collector.token_copy(value);
                collector.data(LaneKey::MASK_ONLY, value);
            }
            _ if is_boilerplate(&key) => collector.other(LaneKey::MASK_ONLY, &key, value),
            _ => collector.envelope(&key, value),
        }
    }
}

fn choice(collector: &mut SpanCollector<'_>, choice: Value<'_>, position: usize) {
    let lane = LaneKey::ANSWER.with_choice(collector.index(choice, position));
    for (key, value) in collector.fields(lane, choice) {
        match &*key {
            "delta" => message(collector, lane, value),
            "message" => {
                // A client reads this or the deltas, never both joined.
                message(collector, lane.with_item(1), value);
                collector.signals.last |= choice.get("delta").is_none();
            }
            "text" => collector.text(lane.with_part(1), value),
            "finish_reason" if !value.is_empty() => {
                collector.signals.finishing = true;
                let reason = value.as_str().unwrap_or_default();
                collector.signals.filtered |= reason == "content_filter";
                collector.signals.unfinished |= reason == "error";
                collector.close(Close::choice(lane.choice));
            }
            _ => collector.other(lane.auxiliary(), &key, value),
        }
    }
}

fn message(collector: &mut SpanCollector<'_>, lane: LaneKey, message: Value<'_>) {
    for (key, value) in collector.fields(lane, message) {
        let reasoning = || lane.of_kind(LaneKind::Reasoning).with_part(hash(&key));
        match &*key {
            "content" => {
                for it in value.each() {
                    part(collector, lane, it);
                }
            }
            "refusal" => collector.text(lane.of_kind(LaneKind::Refusal), value),
            "reasoning_content" | "reasoning" | "reasoning_text" => {
                collector.text(reasoning(), value)
            }
            "reasoning_details" | "thinking_blocks" => collector.unknown(reasoning(), value),
            "function_call" if !value.is_empty() => {
                function(collector, lane.with_item(u64::MAX), value)
            }
            "tool_calls" => {
                for (position, call) in value.each().enumerate() {
                    let mut lane =
                        lane.with_item(hash((lane.item, collector.index(call, position))));
                    if !collector.whole && is_unnumbered_whole(call) {
                        lane = lane.single();
                    }
                    tool_call(collector, lane, call);
                }
            }
            "audio" => {
                if let Some(transcript) = value.get("transcript") {
                    collector.text(lane.with_part(2), transcript);
                }
            }
            "annotations" => collector.unknown(lane.auxiliary(), value),
            _ => collector.other(lane.of_kind(LaneKind::Auxiliary), &key, value),
        }
    }
}

/// Gemini's endpoint streams each call whole and without an index, so the next chunk does not continue it.
fn is_unnumbered_whole(call: Value<'_>) -> bool {
    let is_whole = |function: Value<'_>| {
        let arguments = function.tag("arguments");
        !function.tag("name").is_empty()
            && arguments.starts_with('{')
            && Document::parse(&arguments, 0..arguments.len()).is_ok()
    };
    call.entries()
        .all(|(key, value)| key != "index" || value.is_empty())
        && call.get("function").is_some_and(is_whole)
}

/// `content` is a string, or with some vendors a list of parts.
fn part(collector: &mut SpanCollector<'_>, lane: LaneKey, part: Value<'_>) {
    if part.kind() == Type::String {
        return collector.text(lane, part);
    }
    match &*part.tag("type") {
        "text" => {
            for (key, value) in part.fields() {
                if key == "text" {
                    part_text(collector, lane, value)
                } else {
                    collector.other(lane.auxiliary(), &key, value)
                }
            }
        }
        "thinking" => collector.unknown(lane.of_kind(LaneKind::Reasoning), part),
        _ => collector.unknown(lane, part),
    }
}

/// A text part is a block of its own, which is searched apart and joined.
fn part_text(collector: &mut SpanCollector<'_>, lane: LaneKey, text: Value<'_>) {
    if collector.whole {
        return collector.text(lane.single().joining(), text);
    }
    // One stream may have both parts and strings. Only the strings' own lane joins the two.
    collector.text(lane, text);
    collector.text(lane.auxiliary(), text);
}

/// Ollama's tool calls have the same shape.
pub(crate) fn tool_call(collector: &mut SpanCollector<'_>, lane: LaneKey, call: Value<'_>) {
    for (key, value) in collector.fields(lane, call) {
        match &*key {
            "function" | "custom" if !value.is_empty() => function(collector, lane, value),
            _ => collector.other(lane.auxiliary(), &key, value),
        }
    }
}

fn function(collector: &mut SpanCollector<'_>, lane: LaneKey, function: Value<'_>) {
    let fields = collector.fields(lane, function);
    let tool = collector.tool(lane, &function.tag("name"), false);
    for (key, value) in fields {
        if key != "name" {
            collector.arguments(tool, value);
        }
    }
}

pub(crate) fn error_body(rejection: &Rejection) -> serde_json::Value {
    json!({"error": {
        "message": rejection.message(),
        "type": if rejection.status().is_server_error() { "server_error" } else { "invalid_request_error" },
        "param": null,
        "code": rejection.code().as_str(),
        "guardrails": rejection,
    }})
}

fn whole_reply(reply: &Reply<'_>) -> serde_json::Value {
    let mut answer = reply_head(reply, &Progress::default(), "chat.completion");
    let mut choice = json!({"index": 0, "logprobs": null, "finish_reason": "content_filter"});
    if reply.is_completion {
        choice["text"] = reply.text.into();
    } else {
        choice["message"] = json!({"role": "assistant", "content": reply.text, "refusal": null});
    }
    answer["choices"] = json!([choice]);
    answer["usage"] = json!({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0});
    answer["guardrails"] = reply.details();
    answer
}

fn note(progress: &mut Progress, chunk: Value<'_>) {
    progress.note_head(chunk, "created");
    let Some(choices) = chunk.get("choices") else {
        return;
    };
    for (position, choice) in (0..).zip(choices.each()) {
        let index = choice.number("index").unwrap_or(position);
        let delta = choice.get("delta").unwrap_or(choice);
        let text = delta.get("content").or(choice.get("text"));
        let news = OpenChoice {
            has_role: delta.get("role").is_some(),
            has_text: text.is_some_and(|it| !it.is_empty()),
        };
        progress.open(index, news);
        if !choice.tag("finish_reason").is_empty() {
            progress.close(index);
        }
    }
}

fn reply_events(reply: &Reply<'_>, progress: &Progress) -> Vec<serde_json::Value> {
    let head = reply_head(reply, progress, "chat.completion.chunk");
    let mut events = Vec::new();
    let mut endings = Vec::new();
    for (index, choice) in progress.choices_to_end() {
        let mut piece = json!({"index": index, "logprobs": null, "finish_reason": null});
        let mut ending =
            json!({"index": index, "logprobs": null, "finish_reason": "content_filter"});
        let text = reply.paragraph(choice.has_text);
        if reply.is_completion {
            piece["text"] = text.into();
            ending["text"] = "".into();
        } else {
            piece["delta"] = json!({"content": text});
            // A second role would be appended to the first.
            if !choice.has_role {
                piece["delta"]["role"] = "assistant".into();
            }
            ending["delta"] = json!({});
        }
        let mut event = head.clone();
        event["choices"] = json!([piece]);
        events.push(event);
        endings.push(ending);
    }
    let mut last = head;
    last["choices"] = endings.into();
    last["guardrails"] = reply.details();
    events.push(last);
    events
}

fn reply_head(reply: &Reply<'_>, progress: &Progress, chat_object: &str) -> serde_json::Value {
    json!({
        "id": progress.id_or_new(if reply.is_completion { "cmpl-" } else { "chatcmpl-" }),
        "object": if reply.is_completion { "text_completion" } else { chat_object },
        "created": progress.created_or_now(),
        "model": progress.model_or(reply.model),
    })
}
