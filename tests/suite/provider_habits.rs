//! What only some providers do.

use http_body_util::BodyExt;
use serde_json::{Value, json};

use crate::support::*;

const MODES: [&str; 2] = ["hold", "live"];

fn chat(deltas: impl IntoIterator<Item = Value>) -> Answer {
    sse(deltas.into_iter().map(chunk).chain(["[DONE]".into()]))
}

fn gemini(parts: impl IntoIterator<Item = Value>) -> Answer {
    let events = parts
        .into_iter()
        .map(|part| json!({"candidates": [{"content": {"parts": [part]}}]}));
    sse(events.chain([json!({"candidates": [{"finishReason": "STOP"}]})]))
}

#[tokio::test]
async fn a_resumed_stream_is_screened_from_its_start() {
    let key = key();
    let numbered = |deltas: [&str; 3]| {
        let deltas =
            deltas.map(|delta| json!({"type": "response.output_text.delta", "output_index": 0, "delta": delta}));
        let events = deltas
            .into_iter()
            .chain([json!({"type": "response.completed", "response": {"output": []}})]);
        sse(events
            .zip(0..)
            .map(|(event, number)| merged(event, json!({"sequence_number": number}))))
    };
    for mode in MODES {
        let world = World::new(bans_cheap(mode));
        let resumed = async |deltas| {
            world.provider.says([numbered(deltas)]);
            let request = http::Request::get("/v1/responses/r?starting_after=0&stream=true");
            world.send(request.body(Default::default()).unwrap()).await
        };
        let reply = resumed([&key[..8], &key[8..], " now"]).await;
        assert_eq!(
            world.provider.calls()[0].head.uri,
            "/v1/responses/r?stream=true"
        );
        assert_eq!(
            (
                Format::Responses.text(&reply).as_str(),
                reply.documents().len()
            ),
            ("*** now", 3)
        );
        assert_eq!(resumed(["so ch", "eap", " now"]).await.code(), BLOCKED);
    }
}

#[tokio::test]
async fn arguments_in_fragments_are_joined_by_their_path() {
    let call = |fragments: &[(&str, &str)]| {
        let piece = |(path, text): &(&str, &str)| json!({"functionCall": {"partialArgs": [{"jsonPath": path, "stringValue": text}], "willContinue": true}});
        let opening = json!({"functionCall": {"name": "save", "willContinue": true}});
        gemini(
            [opening]
                .into_iter()
                .chain(fragments.iter().map(piece))
                .chain([json!({"functionCall": {}})]),
        )
    };
    for mode in MODES {
        let world = World::new(bans_cheap(mode));
        for (fragments, code) in [
            (
                &[
                    ("$.title", "Offer"),
                    ("$.body", "che"),
                    ("$.title", "s"),
                    ("$.body", "ap"),
                ][..],
                BLOCKED,
            ),
            (&[("$.body", "a cheap"), ("$.body", "er one")], None),
            (&[("$.title", "che"), ("$.body", "ap")], None),
        ] {
            world.provider.says([call(fragments)]);
            assert_eq!(
                world.send(Format::Gemini.ask("Hi", true)).await.code(),
                code,
                "{fragments:?} {mode}"
            );
        }
    }
}

#[tokio::test]
async fn streamed_calls_without_an_index_are_kept_apart_if_each_is_whole() {
    let call = |name: &str, arguments: &str| json!({"tool_calls": [{"function": {"name": name, "arguments": arguments}}]});
    let world = World::new(bans_cheap("live"));
    for (calls, code) in [
        (
            [
                call("search", r#"{"q": "cheap"}"#),
                call("save", r#"{"a": "fine"}"#),
            ],
            None,
        ),
        (
            [
                call("search", r#"{"q": "fine"}"#),
                call("save", r#"{"a": "cheap"}"#),
            ],
            BLOCKED,
        ),
        (
            [call("save", r#"{"a": "che"#), call("save", r#"ap"}"#)],
            BLOCKED,
        ),
    ] {
        assert_eq!(
            world
                .answered_under(further(&[]).as_tool_step(["search"]), chat(calls))
                .await
                .code(),
            code
        );
    }
}

#[tokio::test]
async fn a_blank_tool_call_does_not_spare_the_answer_its_judge() {
    let world = World::new(policy(judges("block", "off")));
    world.judge.says([ruling(&[(1, "after dawn")])]);
    let blank = json!({"name": "", "arguments": ""});
    let whole = json!({"choices": [{"message": {"content": PROSE, "function_call": blank}}]});
    for answer in [
        Answer::json(whole),
        chat([json!({"content": PROSE, "tool_calls": [{"function": blank}]})]),
    ] {
        assert_eq!(world.answered(answer).await.code(), BLOCKED);
    }
}

#[tokio::test]
async fn what_is_not_the_answer_or_only_begins_a_word_is_not_blocked() {
    let completed =
        |output: Value| json!({"type": "response.completed", "response": {"output": [output]}});
    let stdout = |it| json!({"type": "response.shell_call_output_content.delta", "output_index": 0, "delta": {"stdout": it}});
    let compacted = json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": "cheap?"}]});
    let cases = [
        (
            Chat,
            chat([
                json!({"reasoning_text": "so cheap"}),
                json!({"content": "Fine."}),
            ]),
        ),
        (
            Format::Responses,
            sse([
                json!({"type": "response.reasoning.delta", "delta": "cheap"}),
                completed(compacted),
            ]),
        ),
        (
            Format::Responses,
            sse([
                stdout("cheap"),
                stdout("er"),
                completed(json!({"type": "message"})),
            ]),
        ),
        (
            Format::Anthropic,
            Answer::json(
                json!({"content": [{"type": "incomplete_thinking", "thinking": "cheap"}]}),
            ),
        ),
        (
            Format::Gemini,
            gemini(["cheap", "er"].map(|text| json!({"audioTranscription": {"text": text}}))),
        ),
    ];
    for ((format, answer), mode) in cases.iter().flat_map(|case| MODES.map(|mode| (case, mode))) {
        let world = World::new(bans_cheap(mode));
        world.provider.says([answer.clone()]);
        assert_eq!(world.send(format.ask("Hi", true)).await.body, answer.raw());
    }
}

#[tokio::test(start_paused = true)]
async fn the_last_word_of_reasoning_does_not_hold_back_the_answer() {
    let world = World::new(policy(json!({"redaction": {"pii": ["email"]}})));
    let detail = json!({"reasoning_details": [{"type": "reasoning.text", "text": "I answer.", "format": "unknown"}]});
    let deltas = [
        detail,
        json!({"content": "Hello "}),
        json!({"content": "there"}),
    ];
    world
        .provider
        .says([chat(deltas).after(2, Step::Pause(10))]);
    let first = world
        .open(Chat.ask("Hi", true))
        .await
        .frame()
        .await
        .unwrap()
        .unwrap()
        .into_data()
        .unwrap();
    assert!(String::from_utf8_lossy(&first).contains("Hello") && world.provider.frames_read() == 2);

    let deltas = [
        json!({"reasoning": "to anna@exa"}),
        json!({"content": "Hi "}),
        json!({"reasoning": "mple.org"}),
    ];
    assert!(!world.answered(chat(deltas)).await.body.contains("anna"));
}

#[tokio::test]
async fn on_bedrock_the_model_tells_the_dialect() {
    let world = World::new(bans_cheap("hold"));
    world.provider.says([Format::Anthropic.whole("cheap")]);
    for (model, code) in [("eu.anthropic.claude-v1%3A0", BLOCKED), ("meta.llama", BAD)] {
        assert_eq!(
            world
                .send(post(&format!("/model/{model}/invoke"), "{}"))
                .await
                .code(),
            code
        );
    }
}

#[tokio::test]
async fn chat_content_in_parts_is_searched_apart_and_joined_whole_or_streamed() {
    let key = key();
    let part = |text: &str| json!({"type": "text", "text": text});
    for (first, second, code) in [
        ("So cheap", "er today", BLOCKED),
        ("So che", "ap today", BLOCKED),
        (&key[..20], &key[20..], None),
    ] {
        let whole = json!({"choices": [{"message": {"content": [part(first), part(second)]}}]});
        let streamed = |contents: [Value; 2]| chat(contents.map(|it| json!({"content": it})));
        let mut answers = vec![streamed([json!([part(first)]), json!([part(second)])])];
        if first != "So cheap" {
            // Some providers go over from parts to strings in the middle of a text.
            answers.push(streamed([json!([part(first)]), second.into()]));
            answers.push(streamed([first.into(), json!([part(second)])]));
        }
        if code.is_some() {
            answers.push(Answer::json(whole));
        }
        for mode in MODES {
            for answer in &answers {
                let reply = World::new(bans_cheap(mode)).answered(answer.clone()).await;
                assert_eq!(reply.code(), code, "{mode} {}", answer.raw());
                assert!(!leaks_key(&reply.body) && !reply.body.contains("So che"));
            }
        }
    }
}
