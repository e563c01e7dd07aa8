//! OpenAI Chat Completions and legacy Completions.

use serde_json::json;

use super::{Api, Ending};
use crate::rejection::Rejection;
use crate::text::Role;
use crate::wire::Unreadable;
use crate::wire::event::{Close, Kind, LaneKey};
use crate::wire::finder::{Finder, hash};
use crate::wire::framing::Framing;
use crate::wire::json::{Document, Type, Value};

pub(in crate::wire) const API: Api = Api {
    name: "openai_chat",
    prompt,
    answer,
    error_body,
    error_events: |rejection, _| vec![error_body(rejection)],
    names_events: false,
    keep_alive: ": keep-alive\n\n",
    framing: Framing::Sse,
    ending: Ending::Done,
};

fn prompt(finder: &mut Finder<'_>, root: Value<'_>) {
    for (key, value) in root.fields() {
        match &*key {
            "messages" => value.each().for_each(|message| turn(finder, message)),
            "prompt" if value.contains(Type::Number) => finder.refuse(Unreadable::TokenIds),
            "prompt_token_ids" | "input_ids" | "prompt_embeds" if !value.is_empty() => {
                finder.refuse(Unreadable::TokenIds)
            }
            "prompt" | "suffix" => {
                let lane = finder.turn(Role::User);
                finder.data(lane, value);
            }
            "documents" => {
                let lane = finder.turn(Role::Tool);
                finder.data(lane, value);
            }
            _ => finder.other(LaneKey::SETTING, &key, value),
        }
    }
}

/// One message of a prompt. Ollama's have the same shape.
pub(super) fn turn(finder: &mut Finder<'_>, message: Value<'_>) {
    let lane = finder.turn_of(message);
    for (key, value) in finder.fields(lane, message) {
        match &*key {
            "content" => finder.content(lane, value),
            "tool_calls" | "function_call" => {}
            "reasoning_details" | "thinking_blocks" => {
                let unsigned = value
                    .each()
                    .filter(|detail| detail.tag("signature").is_empty());
                unsigned.for_each(|detail| finder.unknown(lane, detail));
            }
            _ => finder.other(lane, &key, value),
        }
    }
}

fn answer(finder: &mut Finder<'_>, root: Value<'_>) {
    for (key, value) in root.fields() {
        match &*key {
            "choices" => {
                finder.signals.shaped = value.kind() == Type::Array;
                value
                    .each()
                    .enumerate()
                    .for_each(|(position, it)| choice(finder, it, position));
            }
            "metadata" => finder.data(LaneKey::ECHO, value),
            // llama.cpp's debugging output repeats the prompt and the answer.
            "__verbose" => {
                finder.spelled(value);
                finder.data(LaneKey::ECHO, value);
            }
            _ => finder.envelope(&key, value),
        }
    }
}

fn choice(finder: &mut Finder<'_>, choice: Value<'_>, position: usize) {
    let lane = LaneKey {
        choice: finder.index(choice, position),
        ..LaneKey::ANSWER
    };
    for (key, value) in finder.fields(lane, choice) {
        match &*key {
            "delta" => message(finder, lane, value),
            "message" => {
                // A client reads this or the deltas, never both joined.
                message(finder, LaneKey { item: 1, ..lane }, value);
                finder.signals.last |= choice.get("delta").is_none();
            }
            "text" => finder.text(LaneKey { part: 1, ..lane }, value),
            "finish_reason" if !value.is_empty() => {
                finder.signals.finishing = true;
                finder.signals.filtered |= value
                    .as_str()
                    .is_some_and(|reason| reason == "content_filter");
                finder.signals.unfinished |= value.as_str().is_some_and(|reason| reason == "error");
                finder.close(Close::choice(lane.choice));
            }
            _ => finder.other(lane.aside(), &key, value),
        }
    }
}

fn message(finder: &mut Finder<'_>, lane: LaneKey, message: Value<'_>) {
    for (key, value) in finder.fields(lane, message) {
        let reasoning = || LaneKey {
            part: hash(&key),
            ..lane.of_kind(Kind::Reasoning)
        };
        match &*key {
            "content" => value.each().for_each(|it| part(finder, lane, it)),
            "refusal" => finder.text(lane.of_kind(Kind::Refusal), value),
            "reasoning_content" | "reasoning" | "reasoning_text" => finder.text(reasoning(), value),
            "reasoning_details" | "thinking_blocks" => finder.unknown(reasoning(), value),
            "function_call" if !value.is_empty() => function(
                finder,
                LaneKey {
                    item: u64::MAX,
                    ..lane
                },
                value,
            ),
            "tool_calls" => {
                for (position, call) in value.each().enumerate() {
                    let lane = LaneKey {
                        item: hash((lane.item, finder.index(call, position))),
                        ..lane
                    };
                    tool_call(
                        finder,
                        if !finder.whole && is_unnumbered_whole(call) {
                            lane.single()
                        } else {
                            lane
                        },
                        call,
                    );
                }
            }
            "audio" => value
                .get("transcript")
                .into_iter()
                .for_each(|it| finder.text(LaneKey { part: 2, ..lane }, it)),
            "annotations" => finder.unknown(lane.aside(), value),
            _ => finder.other(lane.of_kind(Kind::Aside), &key, value),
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
fn part(finder: &mut Finder<'_>, lane: LaneKey, part: Value<'_>) {
    match &*part.tag("type") {
        _ if part.kind() == Type::String => finder.text(lane, part),
        "text" => {
            let block = if finder.whole {
                lane.single().joining()
            } else {
                lane
            };
            for (key, value) in part.fields() {
                if key == "text" {
                    finder.text(block, value)
                } else {
                    finder.other(lane.aside(), &key, value)
                }
            }
        }
        "thinking" => finder.unknown(lane.of_kind(Kind::Reasoning), part),
        _ => finder.unknown(lane, part),
    }
}

/// Ollama's tool calls have the same shape.
pub(super) fn tool_call(finder: &mut Finder<'_>, lane: LaneKey, call: Value<'_>) {
    for (key, value) in finder.fields(lane, call) {
        match &*key {
            "function" | "custom" if !value.is_empty() => function(finder, lane, value),
            _ => finder.other(lane.aside(), &key, value),
        }
    }
}

fn function(finder: &mut Finder<'_>, lane: LaneKey, function: Value<'_>) {
    let fields = finder.fields(lane, function);
    let tool = finder.tool(lane, &function.tag("name"), false);
    fields
        .into_iter()
        .filter(|(key, _)| key != "name")
        .for_each(|(_, value)| finder.arguments(tool, value));
}

pub(in crate::wire) fn error_body(rejection: &Rejection) -> serde_json::Value {
    json!({"error": {
        "message": rejection.message(),
        "type": if rejection.status().is_server_error() { "server_error" } else { "invalid_request_error" },
        "param": null,
        "code": rejection.code().as_str(),
        "guardrails": rejection,
    }})
}
