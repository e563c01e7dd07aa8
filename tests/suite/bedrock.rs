//! Bedrock's Converse, Anthropic's dialect on Bedrock, and the binary stream of both.

use serde_json::json;
use tower_guardrails::{ApprovalStore, Decision};

use crate::approvals::{Memory, replica};
use crate::support::bedrock::*;
use crate::support::*;

const WHOLE: &str = "/model/arn%3Aaws%3Abedrock%3Aeu-west-1%3A1%3Ainference-profile%2Fm/converse";
const WAYS: [(&str, &str); 4] = [
    (CONVERSE, "hold"),
    (CONVERSE, "live"),
    (INVOKE, "hold"),
    (INVOKE, "live"),
];

async fn read(world: &World, path: &str, answer: Answer) -> Read {
    world.provider.says([answer]);
    let request =
        json!({"messages": [{"role": "user", "content": [{"text": "I am anna@example.org"}]}]});
    Read::of(world, post(path, request.to_string())).await
}

#[tokio::test]
async fn clean_frames_pass_untouched_and_edited_ones_are_sealed_anew() {
    for (path, mode) in WAYS {
        let world = World::new(bans_cheap(mode));
        for size in [1, 7, 4096] {
            let got = read(&world, path, stream(path, "Grüße, all").reframed(|| size)).await;
            assert_eq!(got.bytes, frames_of(path, "Grüße, all").concat());
        }
        let text = format!("Use {} now", key());
        let got = read(&world, path, stream(path, &text)).await;
        assert_eq!(got.text(), format!("Use {MASKED_KEY} now"));
        assert!(got.bytes.starts_with(&frames_of(path, &text)[..2].concat()));
    }
}

#[tokio::test]
async fn a_block_is_an_exception() {
    for (path, mode) in WAYS {
        let world = World::new(bans_cheap(mode));
        let got = read(&world, path, stream(path, "It is so cheap now")).await;
        assert_eq!(got.code(), BLOCKED);
        assert!("It is so ".starts_with(&got.text()));
        assert_eq!(
            got.count("validationException"),
            usize::from(mode == "live")
        );
        assert!(got.joined("/message").contains("cheap"));
    }
    let world = World::new(bans_cheap("hold"));
    world.provider.says([stream(CONVERSE, "cheap")]);
    let reply = world.send(post(CONVERSE, "{}")).await;
    assert_eq!(
        reply.header("x-amzn-errortype"),
        Some("ValidationException")
    );
    assert!(
        json!(world.events())
            .to_string()
            .contains(r#""outputTokens":5"#)
    );
}

#[tokio::test]
async fn every_kind_of_block_is_read_whole_and_streamed() {
    let call = |input| json!({"toolUse": {"toolUseId": "cheap", "name": "save", "input": input}});
    let reasoning = |text: &str| json!({"reasoningContent": {"reasoningText": {"text": text, "signature": "cheap"}}});
    let trace = |guardrail| json!({"trace": {"guardrail": guardrail}});
    let world = World::new(bans_cheap("live"));
    for (content, more, code) in [
        (json!([{"text": "che"}, {"text": "ap"}]), json!({}), BLOCKED),
        (json!([call(json!({"a": ["cheap"]}))]), json!({}), BLOCKED),
        (
            json!([call(json!({"a": 1})), reasoning("cheap")]),
            json!({}),
            None,
        ),
        (
            json!([{"citationsContent": {"content": [{"text": "cheap"}]}}]),
            json!({}),
            BLOCKED,
        ),
        (
            json!([{"citationsContent": {"citations": [{"title": "cheap"}]}}]),
            json!({}),
            BLOCKED,
        ),
        (json!([{"novel": {"words": "cheap"}}]), json!({}), BLOCKED),
        (
            json!([{"image": {"source": {"bytes": "cheap"}}}]),
            json!({}),
            None,
        ),
        (json!([]), trace(json!({"modelOutput": ["cheap"]})), BLOCKED),
        (
            json!([]),
            trace(json!({"inputAssessment": {"g": [{"match": "cheap"}]}})),
            None,
        ),
        (
            json!([]),
            json!({"stopReason": "content_filtered"}),
            BLOCKED,
        ),
        (json!([]), json!({"output": 1}), NOT_CHECKED),
    ] {
        let got = read(&world, WHOLE, whole(content.clone(), more.clone())).await;
        assert_eq!(got.code(), code, "{content} {more}");
    }
    let got = read(
        &world,
        WHOLE,
        whole(json!([reasoning(&key())]), trace(json!({"x": key()}))),
    )
    .await;
    assert!(got.code().is_none() && !leaks_key(&String::from_utf8_lossy(&got.bytes)));

    let input = |piece| json!({"toolUse": {"input": piece}});
    let thought = |text| json!({"reasoningContent": {"text": text}});
    let result = |text| json!({"toolResult": [{"text": text}]});
    for (deltas, stop, code) in [
        (
            [input(r#"{"a":"ch\u00"#), input(r#"65ap"}"#)],
            "tool_use",
            BLOCKED,
        ),
        ([thought("che"), thought("ap")], "end_turn", None),
        ([result("che"), result("ap")], "end_turn", BLOCKED),
        (
            [thought("a"), thought("b")],
            "guardrail_intervened",
            BLOCKED,
        ),
    ] {
        let got = read(
            &world,
            CONVERSE,
            Answer::new(FRAMES, converse(deltas, stop)),
        )
        .await;
        assert_eq!(got.code(), code);
        assert_eq!(got.joined("/delta/toolUse/input"), "");
    }
}

#[tokio::test]
async fn a_prompt_is_masked_but_for_media_signed_reasoning_and_calls() {
    let prompt = |text: &str| {
        json!({
            "system": [{"text": text}],
            "messages": [
                {"role": "user", "content": [
                    {"text": text},
                    {"guardContent": {"text": {"text": text}}},
                    {"document": {"context": text, "source": {"content": [{"text": text}]}}},
                    {"image": {"source": {"bytes": key()}}},
                ]},
                {"role": "assistant", "content": [
                    {"reasoningContent": {"reasoningText": {"text": key(), "signature": "c2ln"}}},
                    {"toolUse": {"toolUseId": "t", "name": "f", "input": {"a": key()}}},
                ]},
                {"role": "user", "content": [{"toolResult": {"toolUseId": "t", "content": [
                    {"json": {"id": text}},
                    {"searchResult": {"source": text, "title": text, "content": [{"text": text}]}},
                ]}}]},
            ],
            "promptVariables": {"id": {"text": text}},
            "requestMetadata": {"id": text},
            "toolConfig": {"tools": [{"toolSpec": {"description": text, "inputSchema": {"json": {"id": text}}}}]},
        })
    };
    let world = World::new(policy(json!({})));
    world.provider.says([whole(json!([]), json!({}))]);
    world
        .send(post(WHOLE, prompt(&format!("a {} b", key())).to_string()))
        .await;
    assert_eq!(
        world.provider.calls()[0].json(),
        prompt(&format!("a {MASKED_KEY} b"))
    );
}

#[tokio::test]
async fn a_damaged_stream_is_not_checked() {
    for (path, mode) in WAYS {
        let world = World::new(bans_cheap(mode));
        let frames = frames_of(path, "Hi");
        let name = header(":event-type", "novel");
        let mut damaged = vec![
            prelude(u32::MAX as usize, 0),
            prelude(15, 0),
            prelude(20, 5),
            prelude(1 << 20, 1 << 18),
            frame(&name[..name.len() - 1], "{}"),
            frame(b"\x01a\x0a", "{}"),
            frame(&name.repeat(2), "{}"),
            frame(&name, "cheap"),
        ];
        if path == INVOKE {
            damaged.push(event("chunk", json!({"bytes": "?"})));
            damaged.push(event("chunk", json!({"bytes": "e30=", "more": "cheap"})));
        }
        for at in 0..frames[1].len() {
            let mut flipped = frames[1].clone();
            flipped[at] ^= 0x10;
            damaged.push(flipped);
        }
        for bad in damaged {
            let answer = stream(path, "Hi").after(1, Step::Data(bad.into()));
            assert_eq!(read(&world, path, answer).await.code(), NOT_CHECKED);
        }
        for end in [frames[..3].concat(), frames.concat()[..50].to_vec()] {
            let got = read(&world, path, Answer::new(FRAMES, [end])).await;
            assert_eq!(got.code(), NOT_CHECKED);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_providers_errors_are_masked_and_make_clients_raise() {
    let message = format!("No {}", key());
    let body = json!({"message": message});
    let exception = [
        header(":exception-type", "throttlingException"),
        header(":message-type", "exception"),
    ];
    let error = [
        header(":error-code", "Oops"),
        header(":error-message", &message),
        header(":message-type", "error"),
    ];
    for (path, mode) in WAYS {
        let world = World::new(bans_cheap(mode));
        let failing = |frame: Vec<u8>| stream(path, "Hi").after(1, Step::Data(frame.into()));
        let mut cases = vec![
            (
                failing(frame(&exception.concat(), &body.to_string())),
                "throttlingException",
            ),
            (failing(frame(&error.concat(), "")), "Oops"),
        ];
        if path == INVOKE {
            let chunk = in_chunk(json!({"type": "error", "error": body}));
            cases.push((failing(chunk), "modelStreamErrorException"));
        }
        if mode == "hold" {
            cases.push((
                Answer::json(&body).status(429).delayed(100),
                "modelStreamErrorException",
            ));
        }
        for (answer, name) in cases {
            let got = read(&world, path, answer).await;
            let last = format!("{:?}", got.events.last().unwrap());
            assert!(last.contains(name) && last.contains(MASKED_KEY), "{last}");
            assert!(!leaks_key(&format!("{:?}", got.events)));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_held_stream_is_kept_alive_and_gets_its_hints() {
    for path in [CONVERSE, INVOKE] {
        let hinting = list(json!({"name": "Hint", "forbidden": ["ferry"], "action": "report"}));
        let world = World::new(policy(
            json!({"term_lists": [list(json!({"forbidden": ["cheap"]})), hinting]}),
        ));
        let got = read(&world, path, stream(path, PROSE).after(3, Step::Pause(100))).await;
        assert!(got.count("keepAlive") > 1);
        assert_eq!(got.text(), PROSE);
        assert_eq!(got.joined("/guardrails/hints/0/list"), "Hint");
    }
}

#[tokio::test]
async fn a_reply_ends_the_stream_as_the_provider_would() {
    for (path, mode) in WAYS {
        let world = World::new(policy(json!({
            "configurations": [{"uid": 1, "on_block": "reply"}],
            "term_lists": [list(json!({"forbidden": ["cheap"], "stream": mode}))],
        })));
        let got = read(&world, path, stream(path, "It is so cheap now")).await;
        assert_eq!(got.joined("/guardrails/rejection/code"), BLOCKED.unwrap());
        assert_eq!(got.text().contains("\n\n"), mode == "live");
        let names = match path {
            CONVERSE => ["messageStart", "messageStop", "contentBlockStop"],
            _ => ["message_start", "message_stop", "content_block_stop"],
        };
        assert_eq!(
            names.map(|it| got.count(it)),
            [1, 1, 1 + usize::from(mode == "live")]
        );

        let got = read(&world, WHOLE, whole(json!([{"text": "cheap"}]), json!({}))).await;
        assert_eq!(got.joined("/stopReason"), "guardrail_intervened");
        assert_ne!(got.joined("/output/message/content/0/text"), "");
    }
}

#[tokio::test]
async fn placeholders_are_restored_and_stand_in_earlier_calls() {
    let filter =
        json!({"name": "Mail", "configurations": [1], "find": ["email"], "action": "placeholder"});
    let world = World::new(policy(json!({"filters": [filter]})));
    let request = json!({"system": "To anna@example.org", "messages": [
        {"role": "user", "content": [{"text": "anna@example.org"}]},
    ]});
    for path in [CONVERSE, INVOKE] {
        world.provider.answers(move |call| {
            assert!(!call.body.contains("anna"));
            let text = call.json()["messages"][0]["content"][0]["text"].take();
            stream(path, &format!("Dear {}!", text.as_str().unwrap()))
        });
        let got = Read::of(&world, post(path, request.to_string())).await;
        assert_eq!(got.text(), "Dear anna@example.org!");
    }
    let call = json!({"toolUse": {"name": "mail", "input": {"to": "anna@example.org"}}});
    let request =
        json!({"messages": [request["messages"][0], {"role": "assistant", "content": [call]}]});
    world.provider.says([whole(json!([]), json!({}))]);
    world.send(post(WHOLE, request.to_string())).await;
    assert!(!world.provider.calls()[0].body.contains("anna"));
}

#[tokio::test]
async fn an_approved_stream_is_released_as_it_came() {
    for path in [CONVERSE, INVOKE] {
        let store = Memory::default();
        let world = replica(&store, &[]);
        world.provider.says([stream(path, "A refund")]);
        let id = Read::of(&world, post(path, "{}"))
            .await
            .joined("/guardrails/approval_id");
        assert!(store.decide(&id, Decision::Approved).await.unwrap());
        let got = Read::of(
            &world,
            post(path, "{}").header("x-guardrails-approval", &id),
        )
        .await;
        assert_eq!(got.bytes, frames_of(path, "A refund").concat());
        assert_eq!(world.provider.calls().len(), 1);
    }
}

#[cfg(feature = "cache")]
#[tokio::test]
async fn a_stream_is_cached() {
    for (path, mode) in WAYS {
        let lifetime = std::time::Duration::from_secs(60);
        let world = World::with(bans_cheap(mode), |layer| layer.cache(1 << 20, lifetime));
        for answer in ["First", "Second"] {
            let got = read(&world, path, stream(path, answer)).await;
            assert_eq!(got.bytes, frames_of(path, "First").concat());
        }
    }
}
