//! LiteLLM's generic guardrail protocol. Nothing in its body chooses the rules, since its callers can set some of that.

use std::collections::HashMap;

use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::io::offload::offload;
use crate::rejection::Rejection;
use crate::screening::Scan;
use crate::text::{Role, Text};
use crate::verdict::Stage;
use crate::wire::to_json;

/// What is unset is null.
#[derive(Deserialize)]
struct Hook {
    input_type: InputType,
    texts: Option<Vec<String>>,
    /// As in Chat Completions, like the next.
    tool_calls: Option<Vec<Value>>,
    /// Repeats the texts, with their roles.
    structured_messages: Option<Vec<Value>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum InputType {
    Request,
    Response,
}

#[derive(Default, Serialize)]
struct Ruling {
    action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    blocked_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    texts: Option<Vec<String>>,

    /// For each text, how many of its last characters a stream must not send yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_holdback_chars: Option<Vec<usize>>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Action {
    #[default]
    None,
    GuardrailIntervened,
    Blocked,
}

/// As JSON.
pub(super) async fn verdict(scan: Scan, document: Value) -> Result<String, Rejection> {
    let hook: Hook = serde_json::from_value(document).map_err(|_| not_the_protocol())?;
    let stage = match hook.input_type {
        InputType::Request => Stage::Prompt,
        InputType::Response => Stage::Answer,
    };
    let texts = hook.texts.unwrap_or_default();
    let tool_calls = hook.tool_calls.unwrap_or_default();
    let messages = hook.structured_messages.unwrap_or_default();
    let mut asked = with_roles(stage, &texts, &messages);
    for call in &tool_calls {
        asked.push(tool_call(call).ok_or_else(not_the_protocol)?);
    }

    let scanned = scan.texts(stage, asked).await;
    let mut ruling = Ruling::default();
    if let Some(rejection) = scanned.rejection {
        ruling.action = Action::Blocked;
        ruling.blocked_reason = Some(rejection.message().to_owned());
        return Ok(to_json(&ruling));
    }
    let mut masked = scanned.texts;
    // The rest are the tools' arguments, which no mask changes.
    masked.truncate(texts.len());
    let size = texts.iter().map(String::len).sum();
    let finish = move || {
        // Nothing tells a whole answer from a stream so far. LiteLLM ignores this at the end.
        if stage == Stage::Answer {
            ruling.stream_holdback_chars = Some(unsettled_chars(&scan, &texts, &masked));
        }
        if masked != texts {
            ruling.action = Action::GuardrailIntervened;
            ruling.texts = Some(masked);
        }
        to_json(&ruling)
    };
    Ok(offload(size, finish).await)
}

/// A prompt's text counts as the user's, unless the messages show that it is somebody else's alone.
fn with_roles(stage: Stage, texts: &[String], messages: &[Value]) -> Vec<Text> {
    if stage == Stage::Answer {
        return texts
            .iter()
            .map(|it| Text::new(Role::Assistant, it))
            .collect();
    }
    let mut roles = HashMap::new();
    for message in messages {
        let role = match message["role"].as_str() {
            Some("system" | "developer") => Role::System,
            Some("assistant") => Role::Assistant,
            Some("tool" | "function") => Role::Tool,
            _ => Role::User,
        };
        for text in texts_of(&message["content"]) {
            let known = roles.entry(text).or_insert(role);
            if *known != role {
                *known = Role::User;
            }
        }
    }
    let role_of = |text: &str| roles.get(text).copied().unwrap_or(Role::User);
    texts.iter().map(|it| Text::new(role_of(it), it)).collect()
}

fn texts_of(content: &Value) -> Vec<&str> {
    match content {
        Value::String(text) => vec![text],
        Value::Array(parts) => parts.iter().filter_map(|it| it["text"].as_str()).collect(),
        _ => Vec::new(),
    }
}

/// `None` for a call of an unknown shape, which no tool rule could check.
fn tool_call(call: &Value) -> Option<Text> {
    let (tool, arguments) = if call["function"].is_object() {
        (&call["function"], &call["function"]["arguments"])
    } else if call["custom"].is_object() {
        (&call["custom"], &call["custom"]["input"])
    } else {
        return None;
    };
    let arguments = match arguments {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        parsed => parsed.to_string(),
    };
    let name = tool["name"].as_str().unwrap_or_default();
    Some(Text::new(Role::Assistant, arguments).with_tool_name(name))
}

fn unsettled_chars(scan: &Scan, texts: &[String], masked: &[String]) -> Vec<usize> {
    let mut counts = Vec::new();
    for (text, masked) in texts.iter().zip(masked) {
        let settled = masked.floor_char_boundary(scan.settled_len(text));
        counts.push(masked[settled..].chars().count());
    }
    counts
}

fn not_the_protocol() -> Rejection {
    Rejection::bad_request(
        StatusCode::BAD_REQUEST,
        "The body is not of LiteLLM's generic guardrail protocol: it needs an `input_type` of `request` or `response`, `texts` that are strings, and `tool_calls` as in Chat Completions.",
    )
}
