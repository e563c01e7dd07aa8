//! Gemini's `generateContent`. Its keys are valid in camel case and in snake case.

use serde_json::json;

use super::api::{Api, Ending, Endpoint, Urls};
use super::chat;
use super::collector::SpanCollector;
use super::reply::{OpenChoice, Progress, Replier, Reply};
use crate::rejection::{Rejection, RejectionCode};
use crate::text::Role;
use crate::wire::event::{Close, LaneKey, LaneKind};
use crate::wire::framing::Framing;
use crate::wire::json::{Type, Value};

pub(crate) const API: Api = Api {
    name: "gemini",
    urls: Urls {
        screened: &[
            (":generatecontent", Endpoint::Generate),
            (":streamgeneratecontent", Endpoint::Generate),
            (":counttokens", Endpoint::Count),
            (":computetokens", Endpoint::Count),
        ],
        embeddings: &[":embedcontent", ":batchembedcontents"],
        is_client: |_, headers| headers.contains_key("x-goog-api-key"),
        stream_at,
        ..Urls::NONE
    },
    prompt,
    embedding,
    answer,
    replier: Replier {
        whole: |reply| last_chunk(reply, &Progress::default()),
        note,
        ending: |reply, progress| vec![last_chunk(reply, progress)],
    },

    error_body,
    error_events,
    // Older JavaScript SDKs drop an error that comes as an event.
    repeats_error_bare: true,
    keep_alive: "\n",
    ending: Ending::Finished,
    add_turn: super::extra_turn::to_gemini,
    ..chat::API
};

/// The one tool call of a choice whose arguments are arriving in pieces.
const PIECEMEAL_CALL: u64 = u64::MAX;

/// The ends of the finish reasons that stand for a content filter.
const FILTERS: [&str; 6] = [
    "SAFETY",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "RECITATION",
    "MODEL_ARMOR",
];

/// How the links to a grounded answer's sources begin.
const REDIRECT: &str = "https://vertexaisearch.cloud.google.com/";

fn stream_at(path: &str, query: &str) -> Option<Framing> {
    if !path.ends_with(":streamgeneratecontent") {
        return None;
    }
    if query.split('&').any(|parameter| parameter == "alt=sse") {
        Some(Framing::Sse)
    } else {
        Some(Framing::Array)
    }
}

/// A key as it reads in either spelling.
fn plain(key: &str) -> String {
    key.replace('_', "")
}

fn prompt(collector: &mut SpanCollector<'_>, root: Value<'_>) {
    for (key, value) in collector.fields(LaneKey::SETTING, root) {
        match &*plain(&key) {
            "contents" => {
                for content in value.each() {
                    let lane = collector.turn_of(content);
                    turn(collector, lane, content);
                }
            }
            "systeminstruction" => {
                let lane = collector.turn(Role::System);
                turn(collector, lane, value);
            }
            "generatecontentrequest" => prompt(collector, value),
            _ => collector.other(LaneKey::SETTING, &key, value),
        }
    }
}

fn embedding(collector: &mut SpanCollector<'_>, request: Value<'_>) {
    let lane = collector.turn(Role::User);
    for (key, value) in collector.fields(lane, request) {
        match &*key {
            "requests" => {
                for request in value.each() {
                    embedding(collector, request);
                }
            }
            "content" => turn(collector, lane, value),
            "title" => collector.text(lane, value),
            _ => collector.other(LaneKey::SETTING, &key, value),
        }
    }
}

fn turn(collector: &mut SpanCollector<'_>, lane: LaneKey, content: Value<'_>) {
    for (key, value) in collector.fields(lane, content) {
        if key == "parts" {
            for part in value.each() {
                prompt_part(collector, lane, part);
            }
        } else {
            collector.other(lane, &key, value);
        }
    }
}

fn prompt_part(collector: &mut SpanCollector<'_>, lane: LaneKey, part: Value<'_>) {
    let result = LaneKey {
        role: Role::Tool,
        ..lane
    };
    let is_signed = part
        .entries()
        .any(|(key, value)| plain(&key) == "thoughtsignature" && !value.is_empty());
    for (key, value) in collector.fields(lane, part) {
        match &*plain(&key) {
            "text" if is_signed && part.flag("thought") => {}
            "text" => collector.text(lane.joining(), value),
            "functioncall" | "toolcall" | "executablecode" => {
                for (_, arguments) in value
                    .entries()
                    .filter(|(key, _)| key == "args" || key == "code")
                {
                    collector.earlier_call(lane, arguments);
                }
            }
            "filedata" | "inlinedata" => display_name(collector, lane, value),
            "functionresponse" | "toolresponse" | "codeexecutionresult" => {
                for (key, value) in collector.fields(result, value) {
                    match &*key {
                        "response" => collector.data(result, value),
                        "name" | "outcome" => {}
                        _ => collector.other(result, &key, value),
                    }
                }
            }
            _ => collector.other(lane, &key, value),
        }
    }
}

fn answer(collector: &mut SpanCollector<'_>, root: Value<'_>) {
    for (key, value) in root.fields() {
        match &*plain(&key) {
            "candidates" => {
                collector.signals.is_answer = true;
                for (position, it) in value.each().enumerate() {
                    candidate(collector, it, position);
                }
            }
            "promptfeedback" => {
                if value
                    .entries()
                    .any(|(key, reason)| plain(&key) == "blockreason" && !reason.is_empty())
                {
                    collector.signals.is_answer = true;
                    collector.signals.finishing = true;
                    collector.signals.filtered = true;
                }
                collector.unknown(LaneKey::MASK_ONLY, value);
            }
            _ => collector.envelope(&key, value),
        }
    }
}

fn is_finish(reason: Value<'_>) -> bool {
    !reason.is_empty() && reason.as_str().unwrap_or_default() != "FINISH_REASON_UNSPECIFIED"
}

fn candidate(collector: &mut SpanCollector<'_>, candidate: Value<'_>, position: usize) {
    let lane = LaneKey::ANSWER.with_choice(collector.index(candidate, position));
    for (key, value) in collector.fields(lane, candidate) {
        match &*plain(&key) {
            "content" => {
                for (key, value) in collector.fields(lane, value) {
                    match &*key {
                        "parts" => {
                            for it in value.each() {
                                part(collector, lane, it);
                            }
                        }
                        _ => collector.other(lane.auxiliary(), &key, value),
                    }
                }
            }
            "finishreason" => {
                let reason = value.as_str().unwrap_or_default();
                if is_finish(value) {
                    collector.signals.filtered |=
                        FILTERS.iter().any(|filter| reason.ends_with(filter));
                    collector.signals.finishing = true;
                    collector.close(Close::choice(lane.choice));
                }
            }
            "groundingmetadata" => grounding(collector, lane.auxiliary(), value),
            _ => collector.other(lane.auxiliary(), &key, value),
        }
    }
}

/// What the provider adds of its own here is only masked: the search widget and its redirects.
fn grounding(collector: &mut SpanCollector<'_>, lane: LaneKey, value: Value<'_>) {
    match value.kind() {
        Type::Array => {
            for element in value.each() {
                grounding(collector, lane, element);
            }
        }
        Type::Object => {
            for (key, member) in value.entries() {
                match &*plain(&key) {
                    "groundingchunks" | "web" | "searchentrypoint" => {
                        grounding(collector, lane, member)
                    }
                    "renderedcontent" => collector.data(LaneKey::MASK_ONLY, member),
                    "uri" if member.as_str().is_some_and(|uri| uri.starts_with(REDIRECT)) => {
                        collector.data(LaneKey::MASK_ONLY, member)
                    }
                    "groundingsupports" => {
                        // These quote stretches of the text, perhaps only part of a secret.
                        collector.token_copy(member);
                        collector.other(lane, &key, member);
                    }
                    _ => collector.other(lane, &key, member),
                }
            }
        }
        _ => collector.unknown(lane, value),
    }
}

fn part(collector: &mut SpanCollector<'_>, lane: LaneKey, part: Value<'_>) {
    let written = lane.of_kind(if part.flag("thought") {
        LaneKind::Reasoning
    } else {
        LaneKind::Prose
    });
    for (key, value) in collector.fields(lane, part) {
        match &*plain(&key) {
            "text" => collector.text(written, value),
            "functioncall" if value.kind() == Type::Object => function_call(collector, lane, value),
            name @ ("toolcall" | "executablecode") => {
                let tool = collector.tool(lane.single(), name, true);
                for (key, argument) in value.entries() {
                    if key != "language" && key != "id" {
                        collector.data(tool, argument);
                    }
                }
            }
            "codeexecutionresult" | "toolresponse" | "functionresponse" => {
                collector.unknown(lane.auxiliary(), value)
            }
            "partmetadata" => collector.data(lane.auxiliary(), value),
            "filedata" | "inlinedata" => display_name(collector, lane.auxiliary(), value),
            "audiotranscription" => {
                for (key, value) in collector.fields(lane, value) {
                    match &*key {
                        "text" => collector.text(lane.with_part(1), value),
                        "words" => collector.token_copy(value),
                        _ => collector.other(lane.auxiliary(), &key, value),
                    }
                }
            }
            _ => collector.other(written, &key, value),
        }
    }
}

/// The only text in a media part.
fn display_name(collector: &mut SpanCollector<'_>, lane: LaneKey, media: Value<'_>) {
    for (key, value) in media.entries() {
        if plain(&key) == "displayname" {
            collector.data(lane, value);
        }
    }
}

fn function_call(collector: &mut SpanCollector<'_>, lane: LaneKey, call: Value<'_>) {
    let name = call.tag("name");
    let fields = call.fields();
    let continues = fields
        .iter()
        .any(|(key, value)| plain(key) == "willcontinue" && value.kind() == Type::True);
    let is_whole = !continues && !name.is_empty();
    let lane = if is_whole {
        lane.single()
    } else {
        lane.with_item(PIECEMEAL_CALL)
    };
    let tool = collector.tool(lane, &name, false);
    for (key, value) in fields {
        match &*plain(&key) {
            "name" | "id" => {}
            "partialargs" => {
                for argument in value.each() {
                    partial_argument(collector, tool, &name, argument);
                }
            }
            _ => collector.data(tool, value),
        }
    }
    if !continues && !is_whole {
        collector.close(Close {
            reusable: true,
            ..Close::item(tool)
        });
    }
}

fn partial_argument(
    collector: &mut SpanCollector<'_>,
    tool: LaneKey,
    name: &str,
    argument: Value<'_>,
) {
    let fields = argument.fields();
    let path = fields.iter().find(|(key, _)| plain(key) == "jsonpath");
    let path = path.and_then(|(_, path)| path.as_str()).unwrap_or_default();
    for (key, piece) in fields {
        if !matches!(&*plain(&key), "jsonpath" | "willcontinue") && !is_null(&key, piece) {
            collector.fragment(tool, name, &path, piece);
        }
    }
}

fn is_null(key: &str, value: Value<'_>) -> bool {
    plain(key) == "nullvalue" && value.written() == "\"NULL_VALUE\""
}

fn error_body(rejection: &Rejection) -> serde_json::Value {
    json!({"error": {
        "code": rejection.status().as_u16(),
        "message": rejection.message(),
        "status": if rejection.status().is_server_error() { "UNAVAILABLE" } else { "INVALID_ARGUMENT" },
        "guardrails": rejection,
    }})
}

/// Old SDKs ignore the error, but do show a finish reason.
fn error_events(rejection: &Rejection, _: usize) -> Vec<serde_json::Value> {
    let mut events = Vec::new();
    if rejection.code() == RejectionCode::Blocked {
        events.push(json!({"candidates": [{"finishReason": "BLOCKLIST", "index": 0}]}));
    }
    events.push(error_body(rejection));
    events
}

fn note(progress: &mut Progress, chunk: Value<'_>) {
    let Some(candidates) = chunk.get("candidates") else {
        return;
    };
    for (position, candidate) in (0..).zip(candidates.each()) {
        let index = candidate.number("index").unwrap_or(position);
        let is_prose = |part: Value<'_>| !part.flag("thought") && !part.tag("text").is_empty();
        let parts = candidate.get("content").and_then(|it| it.get("parts"));
        let has_text = parts.is_some_and(|parts| parts.each().any(is_prose));
        progress.open(
            index,
            OpenChoice {
                has_text,
                ..OpenChoice::default()
            },
        );
        if candidate
            .entries()
            .any(|(key, value)| plain(&key) == "finishreason" && is_finish(value))
        {
            progress.close(index);
        }
    }
}

/// A reply is one chunk, which is also a whole answer.
fn last_chunk(reply: &Reply<'_>, progress: &Progress) -> serde_json::Value {
    let mut candidates = Vec::new();
    for (index, choice) in progress.choices_to_end() {
        candidates.push(json!({
            "index": index,
            "content": {"role": "model", "parts": [{"text": reply.paragraph(choice.has_text)}]},
            "finishReason": "BLOCKLIST",
        }));
    }
    json!({"candidates": candidates, "modelVersion": reply.model, "guardrails": reply.details()})
}
