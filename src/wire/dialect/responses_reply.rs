//! The reply to a blocked call in OpenAI Responses.

use serde_json::json;

use super::reply::{Progress, Replier, Reply, new_id};
use crate::wire::json::Value;

pub(super) const REPLIER: Replier = Replier {
    whole,
    note,
    ending,
};

fn whole(reply: &Reply<'_>) -> serde_json::Value {
    let message = message(&new_id("msg_"), "incomplete", &[text_part(reply.text)]);
    filtered(begun_response(reply, &Progress::default()), reply, message)
}

fn note(progress: &mut Progress, event: Value<'_>) {
    match &*event.tag("type") {
        "keepalive" => return,
        "response.output_item.added" => progress.next_index += 1,
        "response.output_text.delta" => progress.has_text |= !event.tag("delta").is_empty(),
        _ => {}
    }
    if let Some(response) = event.get("response") {
        progress.note_head(response, "created_at");
    }
    let number = event
        .number("sequence_number")
        .unwrap_or(progress.next_number);
    progress.next_number = number.saturating_add(1);
}

/// The reply is a message of its own. Open items get no `done` event, on which an agent would run a call that was cut.
fn ending(reply: &Reply<'_>, progress: &Progress) -> Vec<serde_json::Value> {
    let response = begun_response(reply, progress);
    let id = new_id("msg_");
    let text = reply.paragraph(progress.has_text);
    let finished = message(&id, "incomplete", &[text_part(&text)]);
    let about_item = |name: &str, item: &serde_json::Value| json!({"type": name, "output_index": progress.next_index, "item": item});
    let about_part = |name: &str, mut event: serde_json::Value| {
        event["type"] = name.into();
        event["item_id"] = id.as_str().into();
        event["output_index"] = progress.next_index.into();
        event["content_index"] = 0.into();
        event
    };

    let mut events = Vec::new();
    if !progress.has_begun {
        events.push(json!({"type": "response.created", "response": response}));
        events.push(json!({"type": "response.in_progress", "response": response}));
    }
    events.extend([
        about_item(
            "response.output_item.added",
            &message(&id, "in_progress", &[]),
        ),
        about_part(
            "response.content_part.added",
            json!({"part": text_part("")}),
        ),
        about_part(
            "response.output_text.delta",
            json!({"delta": text, "logprobs": []}),
        ),
        about_part(
            "response.output_text.done",
            json!({"text": text, "logprobs": []}),
        ),
        about_part(
            "response.content_part.done",
            json!({"part": text_part(&text)}),
        ),
        about_item("response.output_item.done", &finished),
    ]);
    let response = filtered(response, reply, finished);
    events.push(json!({"type": "response.incomplete", "response": response}));
    for (at, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = progress.next_number.saturating_add(at as u64).into();
    }
    events
}

fn begun_response(reply: &Reply<'_>, progress: &Progress) -> serde_json::Value {
    json!({
        "id": progress.id_or_new("resp_"),
        "object": "response",
        "created_at": progress.created_or_now(),
        "model": progress.model_or(reply.model),
        "status": "in_progress",
        "error": null,
        "incomplete_details": null,
        "output": [],
        "parallel_tool_calls": true,
        "tool_choice": "auto",
        "tools": [],
    })
}

/// The response as it ends, with this message.
fn filtered(
    mut response: serde_json::Value,
    reply: &Reply<'_>,
    message: serde_json::Value,
) -> serde_json::Value {
    response["status"] = "incomplete".into();
    response["incomplete_details"] = json!({"reason": "content_filter"});
    response["output"] = json!([message]);
    response["guardrails"] = reply.details();
    response
}

fn message(id: &str, status: &str, parts: &[serde_json::Value]) -> serde_json::Value {
    json!({"id": id, "type": "message", "role": "assistant", "status": status, "content": parts})
}

fn text_part(text: &str) -> serde_json::Value {
    json!({"type": "output_text", "text": text, "annotations": []})
}
