//! Replies to blocked calls in Bedrock's Converse.

use serde_json::json;

use super::reply::{OpenChoice, Progress, Replier, Reply};
use crate::wire::json::Value;

pub(super) const REPLIER: Replier = Replier {
    whole,
    note,
    ending,
};

const STOP_REASON: &str = "guardrail_intervened";

fn whole(reply: &Reply<'_>) -> serde_json::Value {
    let mut answer = metadata();
    answer["output"] = json!({"message": {"role": "assistant", "content": [{"text": reply.text}]}});
    answer["stopReason"] = STOP_REASON.into();
    answer["guardrails"] = reply.details();
    answer
}

/// An event's members tell which it is.
fn note(progress: &mut Progress, event: Value<'_>) {
    progress.has_begun |= event.get("role").is_some();
    let Some(index) = event.number("contentBlockIndex") else {
        return;
    };
    progress.next_index = progress.next_index.max(index.saturating_add(1));
    let Some(piece) = event.get("delta").or(event.get("start")) else {
        return progress.close(index);
    };
    let news = OpenChoice {
        has_text: !piece.tag("text").is_empty(),
        ..OpenChoice::default()
    };
    progress.open(index, news);
}

fn ending(reply: &Reply<'_>, progress: &Progress) -> Vec<serde_json::Value> {
    let mut events = Vec::new();
    if !progress.has_begun {
        events.push(json!({"messageStart": {"role": "assistant"}}));
    }
    for index in progress.open_indices() {
        events.push(json!({"contentBlockStop": {"contentBlockIndex": index}}));
    }
    let index = progress.next_index;
    let text = reply.paragraph(progress.has_text);
    events.extend([
        json!({"contentBlockDelta": {"contentBlockIndex": index, "delta": {"text": text}}}),
        json!({"contentBlockStop": {"contentBlockIndex": index}}),
        json!({"messageStop": {"stopReason": STOP_REASON, "guardrails": reply.details()}}),
        json!({"metadata": metadata()}),
    ]);
    events
}

fn metadata() -> serde_json::Value {
    json!({
        "usage": {"inputTokens": 0, "outputTokens": 0, "totalTokens": 0},
        "metrics": {"latencyMs": 0},
    })
}
