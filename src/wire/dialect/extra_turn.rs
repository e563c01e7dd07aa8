//! One more turn of the user at the end of a request, in each dialect's words.

use serde_json::json;

use crate::wire::json::{Type, Value, to_json};
use crate::wire::splice::Edit;

/// The edit that adds it to a request's body, if that has turns.
pub(crate) type AddTurn = fn(root: Value<'_>, text: &str) -> Option<Edit>;

/// Chat and Anthropic. A legacy completion continues its prompt, and has no turns.
pub(super) fn to_messages(root: Value<'_>, text: &str) -> Option<Edit> {
    append(root.get("messages")?, &user_turn(text))
}

pub(super) fn to_ollama(root: Value<'_>, text: &str) -> Option<Edit> {
    if let Some(edit) = to_messages(root, text) {
        return Some(edit);
    }
    let is_completion = root.flag("raw") || !root.tag("suffix").is_empty();
    let prompt = root.get("prompt").filter(|_| !is_completion)?;
    let with = to_json(&format!("{}\n\n{text}", prompt.as_str()?));
    let range = prompt.range();
    Some(Edit { range, with })
}

pub(super) fn to_responses(root: Value<'_>, text: &str) -> Option<Edit> {
    let input = root.get("input")?;
    if input.kind() != Type::String {
        return append(input, &user_turn(text));
    }
    let (first, second) = (input.written(), user_turn(text));
    Some(Edit {
        range: input.range(),
        with: format!(r#"[{{"role":"user","content":{first}}},{second}]"#),
    })
}

pub(super) fn to_gemini(root: Value<'_>, text: &str) -> Option<Edit> {
    let turn = json!({"role": "user", "parts": [{"text": text}]});
    append(root.get("contents")?, &turn)
}

/// Roles must alternate there, so a last turn of the user gets one more block instead.
pub(super) fn to_bedrock(root: Value<'_>, text: &str) -> Option<Edit> {
    let messages = root.get("messages")?;
    let last = messages.each().last()?;
    if last.tag("role") == "user" {
        return append(last.get("content")?, &json!({"text": text}));
    }
    let turn = json!({"role": "user", "content": [{"text": text}]});
    append(messages, &turn)
}

fn user_turn(text: &str) -> serde_json::Value {
    json!({"role": "user", "content": text})
}

/// Gemini takes a lone value for a list of one.
fn append(list: Value<'_>, element: &serde_json::Value) -> Option<Edit> {
    let end = list.range().end - 1;
    let (range, with) = match list.kind() {
        Type::Array if list.is_empty() => (end..end, element.to_string()),
        Type::Array => (end..end, format!(",{element}")),
        Type::Object => (list.range(), format!("[{},{element}]", list.written())),
        _ => return None,
    };
    Some(Edit { range, with })
}
