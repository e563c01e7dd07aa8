//! Where the text of a message stands.
//!
//! The methods share their blocks and their keys, and a result may be nested in another. So one
//! walker goes by keys alone, which also covers extensions and responses to unknown requests.

use std::borrow::Cow;

use super::rpc::calls_tool;
use crate::text::Role;
use crate::wire::dialect::collector::SpanCollector;
use crate::wire::event::{LaneKey, LaneKind};
use crate::wire::json::{Type, Value};
use crate::wire::unreadable::Unreadable;

/// One message, or a batch of them.
pub(super) fn from_client(collector: &mut SpanCollector<'_>, root: Value<'_>) {
    collector.signals.names_provider_state = true;
    for message in root.each() {
        if message.kind() != Type::Object {
            return collector.refuse(Unreadable::Shape);
        }
        collector.signals.holds_arguments |= holds_arguments(message);
        let lane = collector.turn(Role::User);
        let is_tool_call = calls_tool(message);
        for (key, value) in fields(message) {
            match &*key {
                "method" if value.kind() != Type::String => collector.refuse(Unreadable::Shape),
                "params" if is_tool_call => tool_call(collector, lane, value),
                _ => member(collector, lane, message, &key, value),
            }
        }
    }
}

pub(super) fn from_server(collector: &mut SpanCollector<'_>, message: Value<'_>) {
    collector.signals.is_answer = true;
    for (key, value) in fields(message) {
        member(collector, LaneKey::ANSWER.single(), message, &key, value);
    }
    // Some clients refuse a message that has members of its own.
    collector.hints_under(message.get("result").or(message.get("params")), "_meta");
}

/// Whether a request's texts are all for the server to work with. A tool's arguments are told by
/// their lane too, so the replies that come beside them can be masked like any prompt.
fn holds_arguments(message: Value<'_>) -> bool {
    if message.get("method").is_none() || message.get("id").is_none() {
        return false;
    }
    let replies = message
        .get("params")
        .and_then(|params| params.get("inputResponses"));
    replies.is_none() || !(calls_tool(message) || message.tag("method") == "tasks/update")
}

fn tool_call(collector: &mut SpanCollector<'_>, lane: LaneKey, params: Value<'_>) {
    let Some(name) = params.get("name").and_then(Value::as_str) else {
        return collector.refuse(Unreadable::Shape);
    };
    let tool = collector.tool(lane, &name, false);
    if let Some(arguments) = params.get("arguments") {
        collector.arguments(tool, arguments);
    }
    for (key, value) in fields(params) {
        if key != "name" && key != "arguments" {
            member(collector, lane, params, &key, value);
        }
    }
}

fn walk(collector: &mut SpanCollector<'_>, lane: LaneKey, value: Value<'_>) {
    match value.kind() {
        Type::Object => {
            for (key, inner) in fields(value) {
                member(collector, lane, value, &key, inner);
            }
        }
        Type::Array if value.contains(Type::Object) => {
            for element in value.each() {
                walk(collector, lane, element);
            }
        }
        _ => collector.data(lane, value),
    }
}

/// `lane` joins its neighbours if `object` is one of several blocks.
fn member(
    collector: &mut SpanCollector<'_>,
    lane: LaneKey,
    object: Value<'_>,
    key: &str,
    value: Value<'_>,
) {
    let kind = value.kind();
    let apart = lane.apart();
    // At the prompt stage only the role counts.
    let beside = match lane.role {
        Role::Assistant => apart.of_kind(LaneKind::Auxiliary),
        _ => apart,
    };
    match key {
        "_meta" => {}
        _ if is_opaque(key) && !value.contains(Type::Object) => {}
        "data" if kind == Type::String && is_media(object) => {}
        "text" => collector.text(lane, value),
        // What a person has typed into a form.
        "content" if object.get("action").is_some() => collector.data(apart, value),
        "content" if kind == Type::Array => walk(collector, lane.joining(), value),
        "resource" => walk(collector, lane, value),
        "arguments" if kind == Type::Array => walk(collector, apart, value),
        "arguments" | "structuredcontent" | "input" | "data" | "metadata" => {
            collector.data(apart, value)
        }
        _ if key.ends_with("schema") => collector.data(beside, value),
        // Their keys are the server's own.
        "inputrequests" | "inputresponses" if kind == Type::Object => {
            for (_, entry) in value.pairs() {
                walk(collector, apart, entry);
            }
        }
        "uri" if object.tag("type") == "resource_link" => walk(collector, apart, value),
        "name" | "uri" | "uritemplate" | "serverinfo" | "capabilities" => {
            walk(collector, beside, value)
        }
        _ => walk(collector, apart, value),
    }
}

/// The value is no text for a model or a reader, or must reach the other side as it is.
#[rustfmt::skip]
fn is_opaque(key: &str) -> bool {
    matches!(key,
        // Identifiers and state
        "id" | "requestid" | "taskid" | "tooluseid" | "elicitationid" | "progresstoken" | "cursor" | "nextcursor"
        | "requeststate"
        // Enumerations and times
        | "jsonrpc" | "method" | "type" | "role" | "resulttype" | "protocolversion" | "supportedversions" | "cachescope"
        | "mode" | "action" | "level" | "status" | "stopreason" | "model" | "includecontext" | "audience" | "tasksupport"
        | "createdat" | "lastupdatedat" | "lastmodified"
        // Media
        | "mimetype" | "blob" | "src" | "sizes" | "theme"
    )
}

fn is_media(block: Value<'_>) -> bool {
    matches!(&*block.tag("type"), "image" | "audio")
}

/// An object with a repeated key is refused, so it is not worth a look at each repeat's neighbours.
fn fields(object: Value<'_>) -> Vec<(Cow<'_, str>, Value<'_>)> {
    let fields = object.fields();
    if object.has_fault() {
        return Vec::new();
    }
    fields
}
