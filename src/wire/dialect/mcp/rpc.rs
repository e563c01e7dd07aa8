//! JSON-RPC: what kind a message is, and the responses that refuse one.

use serde_json::json;

use crate::rejection::{Rejection, RejectionCode};
use crate::wire::dialect::messaging::{Envelope, MessageKind};
use crate::wire::json::{Type, Value};

pub(super) fn envelope(message: Value<'_>) -> Option<Envelope> {
    let id = message
        .get("id")
        .filter(|id| matches!(id.kind(), Type::String | Type::Number));
    let mut envelope = Envelope {
        kind: MessageKind::Response,
        id: id.map(|id| id.written().to_owned()),
        is_for_tool: false,
        subscribes: false,
    };
    if message.get("method").is_some() {
        envelope.kind = match id {
            Some(_) => MessageKind::Request,
            None => MessageKind::Notification,
        };
        envelope.is_for_tool = calls_tool(message);
        envelope.subscribes = message.tag("method") == "subscriptions/listen";
        return Some(envelope);
    }
    // On a resumed stream, only its shape tells that a result is a tool's.
    if let Some(result) = message.get("result") {
        envelope.is_for_tool = result.get("content").is_some();
    }
    let mut keys = message.entries().map(|(key, _)| key);
    keys.any(|key| key == "result" || key == "error")
        .then_some(envelope)
}

pub(super) fn calls_tool(message: Value<'_>) -> bool {
    message.tag("method").eq_ignore_ascii_case("tools/call")
}

/// Clients show a tool's failure to the model, but need not show it an error.
pub(super) fn refusal(request: Option<&Envelope>, rejection: &Rejection) -> String {
    let Some(request) = request else {
        return error_body(rejection).to_string();
    };
    if !request.is_for_tool {
        return response(request, "error", &error(rejection));
    }
    let result = json!({
        "resultType": "complete",
        "isError": true,
        "content": [{"type": "text", "text": rejection.message()}],
        "_meta": {"guardrails": rejection},
    });
    response(request, "result", &result)
}

/// The server learns nothing of the rules, nor of the text that was kept from it.
pub(super) fn refusal_for_server(request: &Envelope, rejection: &Rejection) -> String {
    let error = json!({
        "code": error_code(rejection),
        "message": "The guardrails refused this exchange.",
        "data": {"guardrails": {"code": rejection.code().as_str()}},
    });
    response(request, "error", &error)
}

pub(super) fn error_body(rejection: &Rejection) -> serde_json::Value {
    json!({"jsonrpc": "2.0", "id": null, "error": error(rejection)})
}

/// The id goes back as it was written, since a parser might round a number.
fn response(request: &Envelope, key: &str, value: &serde_json::Value) -> String {
    let id = request.id.as_deref().unwrap_or("null");
    format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":{value}}}"#)
}

fn error(rejection: &Rejection) -> serde_json::Value {
    json!({
        "code": error_code(rejection),
        "message": rejection.message(),
        "data": {"guardrails": rejection},
    })
}

/// Outside the range that JSON-RPC reserves.
fn error_code(rejection: &Rejection) -> u16 {
    match rejection.code() {
        RejectionCode::BadRequest => 4000,
        RejectionCode::Blocked => 4003,
        RejectionCode::ApprovalRequired => 4028,
        RejectionCode::NotChecked => 5003,
    }
}
