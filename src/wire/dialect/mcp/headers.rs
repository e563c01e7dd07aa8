//! What a request's headers say, and those of them that repeat its body.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::HeaderMap;
use http::header::ACCEPT;

use crate::wire::dialect::messaging::Versions;
use crate::wire::json::{Type, Value};

const VERSION: &str = "mcp-protocol-version";
const PARAMETER: &str = "mcp-param-";
const BASE64_START: &str = "=?base64?";
const BASE64_END: &str = "?=";

pub(super) fn asks_for_stream(headers: &HeaderMap) -> bool {
    let mut accepted = headers.get_all(ACCEPT).iter();
    accepted.any(|types| {
        let types = String::from_utf8_lossy(types.as_bytes()).to_ascii_lowercase();
        types.contains("text/event-stream")
    }) || [VERSION, "mcp-session-id", "last-event-id"]
        .iter()
        .any(|&name| headers.contains_key(name))
}

/// Only the revision 2025-03-26 has them, and its clients need not name it.
pub(super) fn allows_batches(headers: &HeaderMap) -> bool {
    headers.get_all(VERSION).iter().all(|it| it == "2025-03-26")
}

pub(super) fn is_mirror(name: &str) -> bool {
    name == "mcp-method" || name == "mcp-name" || name.starts_with(PARAMETER)
}

/// Only a tool's schema tells which argument a header stands for, so it is found by its value.
pub(super) fn mirror(name: &str, value: &str, message: Versions<'_>) -> Option<String> {
    let text = decode(value)?;
    let written = mirrored_values(name, message.written);
    let screened = mirrored_values(name, message.screened);
    let mut is_in_body = false;
    for (written, screened) in written.into_iter().zip(screened) {
        if !spells(&text, written) {
            continue;
        }
        if written.written() != screened.written() {
            return Some(encode(&screened.as_str()?));
        }
        is_in_body = true;
    }
    is_in_body.then(|| value.to_owned())
}

/// The values that a header may repeat.
fn mirrored_values<'a>(name: &str, message: Value<'a>) -> Vec<Value<'a>> {
    if name == "mcp-method" {
        return Vec::from_iter(message.get("method"));
    }
    let Some(params) = message.get("params") else {
        return Vec::new();
    };
    if name == "mcp-name" {
        let keys: &[&str] = match &*message.tag("method") {
            "tools/call" | "prompts/get" => &["name"],
            "resources/read" => &["uri"],
            _ => &["name", "uri", "taskId"],
        };
        return keys.iter().filter_map(|key| params.get(key)).collect();
    }
    let mut values = Vec::new();
    if let Some(arguments) = params.get("arguments") {
        add_members(arguments, &mut values);
    }
    values
}

/// A header may stand for a member of a nested object, but not for an element of an array.
fn add_members<'a>(object: Value<'a>, values: &mut Vec<Value<'a>>) {
    for (_, member) in object.pairs() {
        match member.kind() {
            Type::Object => add_members(member, values),
            Type::Array | Type::Null => {}
            _ => values.push(member),
        }
    }
}

fn spells(text: &str, value: Value<'_>) -> bool {
    if let Some(string) = value.as_str() {
        return string == text;
    }
    let written = value.written();
    // JSON may write the integer 42 as 42.0.
    written == text || written.strip_suffix(".0") == Some(text)
}

fn decode(value: &str) -> Option<Cow<'_, str>> {
    let inside = value.strip_prefix(BASE64_START);
    let Some(encoded) = inside.and_then(|rest| rest.strip_suffix(BASE64_END)) else {
        return Some(value.into());
    };
    let bytes = STANDARD.decode(encoded).ok()?;
    String::from_utf8(bytes).ok().map(Cow::Owned)
}

fn encode(text: &str) -> String {
    let is_printable = text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    if is_printable && text.trim() == text && !text.starts_with(BASE64_START) {
        return text.to_owned();
    }
    format!("{BASE64_START}{}{BASE64_END}", STANDARD.encode(text))
}
