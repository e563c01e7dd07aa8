//! Gemini's `generateContent`. Its keys are valid in camel case and in snake case.

use serde_json::json;

use super::{Api, Ending, chat};
use crate::rejection::{Rejection, RejectionCode};
use crate::text::Role;
use crate::wire::event::{Close, Kind, LaneKey};
use crate::wire::finder::Finder;
use crate::wire::json::{Type, Value};

pub(in crate::wire) const API: Api = Api {
    name: "gemini",
    prompt,
    answer,
    error_body,
    error_events,
    keep_alive: "\n",
    ending: Ending::Finished,
    ..chat::API
};

/// The one tool call of a choice whose arguments are arriving in pieces.
const PIECEMEAL_CALL: u64 = u64::MAX;

/// A key as it reads in either spelling.
fn plain(key: &str) -> String {
    key.replace('_', "")
}

fn prompt(finder: &mut Finder<'_>, root: Value<'_>) {
    for (key, value) in finder.fields(LaneKey::SETTING, root) {
        match &*plain(&key) {
            "contents" => {
                for content in value.each() {
                    let lane = finder.turn_of(content);
                    turn(finder, lane, content);
                }
            }
            "systeminstruction" => {
                let lane = finder.turn(Role::System);
                turn(finder, lane, value);
            }
            "generatecontentrequest" => prompt(finder, value),
            _ => finder.other(LaneKey::SETTING, &key, value),
        }
    }
}

fn turn(finder: &mut Finder<'_>, lane: LaneKey, content: Value<'_>) {
    for (key, value) in finder.fields(lane, content) {
        if key == "parts" {
            value
                .each()
                .for_each(|part| prompt_part(finder, lane, part));
        } else {
            finder.other(lane, &key, value);
        }
    }
}

fn prompt_part(finder: &mut Finder<'_>, lane: LaneKey, part: Value<'_>) {
    let result = LaneKey {
        role: Role::Tool,
        ..lane
    };
    let is_signed = part
        .entries()
        .any(|(key, value)| plain(&key) == "thoughtsignature" && !value.is_empty());
    for (key, value) in finder.fields(lane, part) {
        match &*plain(&key) {
            "text" if is_signed && part.flag("thought") => {}
            "text" => finder.text(lane.joining(), value),
            "functioncall" | "toolcall" | "executablecode" => {}
            "filedata" | "inlinedata" => display_name(finder, lane, value),
            "functionresponse" | "toolresponse" | "codeexecutionresult" => {
                for (key, value) in finder.fields(result, value) {
                    match &*key {
                        "response" => finder.data(result, value),
                        "name" | "outcome" => {}
                        _ => finder.other(result, &key, value),
                    }
                }
            }
            _ => finder.other(lane, &key, value),
        }
    }
}

fn answer(finder: &mut Finder<'_>, root: Value<'_>) {
    for (key, value) in root.fields() {
        match &*plain(&key) {
            "candidates" => {
                finder.signals.shaped = true;
                value
                    .each()
                    .enumerate()
                    .for_each(|(position, it)| candidate(finder, it, position));
            }
            "promptfeedback" => {
                if value
                    .entries()
                    .any(|(key, reason)| plain(&key) == "blockreason" && !reason.is_empty())
                {
                    (
                        finder.signals.shaped,
                        finder.signals.finishing,
                        finder.signals.filtered,
                    ) = (true, true, true);
                }
                finder.unknown(LaneKey::ECHO, value);
            }
            _ => finder.envelope(&key, value),
        }
    }
}

fn candidate(finder: &mut Finder<'_>, candidate: Value<'_>, position: usize) {
    let lane = LaneKey {
        choice: finder.index(candidate, position),
        ..LaneKey::ANSWER
    };
    for (key, value) in finder.fields(lane, candidate) {
        match &*plain(&key) {
            "content" => {
                for (key, value) in finder.fields(lane, value) {
                    match &*key {
                        "parts" => value.each().for_each(|it| part(finder, lane, it)),
                        _ => finder.other(lane.aside(), &key, value),
                    }
                }
            }
            "finishreason" => {
                let reason = value.as_str().unwrap_or_default();
                if !value.is_empty() && reason != "FINISH_REASON_UNSPECIFIED" {
                    let filters = [
                        "SAFETY",
                        "BLOCKLIST",
                        "PROHIBITED_CONTENT",
                        "SPII",
                        "RECITATION",
                        "MODEL_ARMOR",
                    ];
                    finder.signals.filtered |=
                        filters.iter().any(|filter| reason.ends_with(filter));
                    finder.signals.finishing = true;
                    finder.close(Close::choice(lane.choice));
                }
            }
            "groundingmetadata" => {
                // These quote stretches of the text, perhaps only part of a secret.
                let supports = value
                    .entries()
                    .filter(|(key, _)| plain(key) == "groundingsupports");
                supports.for_each(|(_, supports)| finder.spelled(supports));
                finder.unknown(lane.aside(), value);
            }
            _ => finder.other(lane.aside(), &key, value),
        }
    }
}

fn part(finder: &mut Finder<'_>, lane: LaneKey, part: Value<'_>) {
    let written = lane.of_kind(if part.flag("thought") {
        Kind::Reasoning
    } else {
        Kind::Prose
    });
    for (key, value) in finder.fields(lane, part) {
        match &*plain(&key) {
            "text" => finder.text(written, value),
            "functioncall" if value.kind() == Type::Object => function_call(finder, lane, value),
            name @ ("toolcall" | "executablecode") => {
                let tool = finder.tool(lane.single(), name, true);
                let arguments = value
                    .entries()
                    .filter(|(key, _)| key != "language" && key != "id");
                arguments.for_each(|(_, argument)| finder.data(tool, argument));
            }
            "codeexecutionresult" | "toolresponse" | "functionresponse" => {
                finder.unknown(lane.aside(), value)
            }
            "partmetadata" => finder.data(lane.aside(), value),
            "filedata" | "inlinedata" => display_name(finder, lane.aside(), value),
            "audiotranscription" => {
                for (key, value) in finder.fields(lane, value) {
                    match &*key {
                        "text" => finder.text(LaneKey { part: 1, ..lane }, value),
                        "words" => finder.spelled(value),
                        _ => finder.other(lane.aside(), &key, value),
                    }
                }
            }
            _ => finder.other(written, &key, value),
        }
    }
}

/// The only text in a media part.
fn display_name(finder: &mut Finder<'_>, lane: LaneKey, media: Value<'_>) {
    media
        .entries()
        .filter(|(key, _)| plain(key) == "displayname")
        .for_each(|(_, name)| finder.data(lane, name));
}

fn function_call(finder: &mut Finder<'_>, lane: LaneKey, call: Value<'_>) {
    let (name, fields) = (call.tag("name"), call.fields());
    let continues = fields
        .iter()
        .any(|(key, value)| plain(key) == "willcontinue" && value.kind() == Type::True);
    let is_whole = !continues && !name.is_empty();
    let tool = finder.tool(
        if is_whole {
            lane.single()
        } else {
            LaneKey {
                item: PIECEMEAL_CALL,
                ..lane
            }
        },
        &name,
        false,
    );
    for (key, value) in fields {
        match &*plain(&key) {
            "name" | "id" => {}
            "partialargs" => {
                for argument in value.each() {
                    let (path, pieces): (Vec<_>, Vec<_>) = argument
                        .fields()
                        .into_iter()
                        .partition(|(key, _)| plain(key) == "jsonpath");
                    let path = path
                        .first()
                        .and_then(|(_, path)| path.as_str())
                        .unwrap_or_default();
                    pieces
                        .into_iter()
                        .for_each(|(_, piece)| finder.fragment(tool, &path, piece));
                }
            }
            _ => finder.data(tool, value),
        }
    }
    if !continues && !is_whole {
        finder.close(Close {
            reusable: true,
            ..Close::item(tool)
        });
    }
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
    let blocked = rejection.code() == RejectionCode::Blocked;
    let finish =
        blocked.then(|| json!({"candidates": [{"finishReason": "BLOCKLIST", "index": 0}]}));
    finish.into_iter().chain([error_body(rejection)]).collect()
}
