//! One table of cases over every dialect and every way of delivery, and real captures.

use serde_json::{Value, json};

use crate::support::*;

/// Each format whole, held and live: the format, whether it streams, and the list's `stream` key.
fn ways() -> impl Iterator<Item = (Format, bool, &'static str)> {
    Format::ALL.into_iter().flat_map(|format| {
        [
            (format, false, "hold"),
            (format, true, "hold"),
            (format, true, "live"),
        ]
    })
}

enum Expect {
    Unchanged,
    Text(String),
    /// By this guardrail, with no more released than this.
    Blocked(&'static str, &'static str),
}

#[tokio::test]
async fn every_case_in_every_dialect_and_way() {
    let (plain, step) = (further(&[]), further(&[]).as_tool_step(["search"]));
    let thinks = |text: &str| Said {
        reasoning: pieces(text, 3),
        ..Said::from("Done.")
    };
    let write = json!({"a": "Marzipan", "b": ["so\ncheap"]});
    let cases = [
        (
            &plain,
            Said::from(&*format!("Grüße 😀 {PROSE}")),
            Expect::Unchanged,
        ),
        (
            &plain,
            Said::from(&*format!("Use {} now", key())),
            Expect::Text(format!("Use {MASKED_KEY} now")),
        ),
        (
            &plain,
            Said::from("It is cheap now"),
            Expect::Blocked("term-list", "It is "),
        ),
        (
            &plain,
            Said {
                filtered: true,
                .."Well".into()
            },
            Expect::Blocked("provider-content-filter", "Well"),
        ),
        (&plain, thinks("cheap, is it"), Expect::Unchanged),
        (
            &plain,
            thinks(&format!("hm {}", key())),
            Expect::Text("Done.".into()),
        ),
        (
            &plain,
            Said::tool("On it.", "save", json!({"cheap": key()})),
            Expect::Unchanged,
        ),
        (
            &plain,
            Said::tool("On it.", "search", write.clone()),
            Expect::Blocked("term-list", "On it."),
        ),
        (
            &step,
            Said::tool("Is it cheap?", "search", write.clone()),
            Expect::Unchanged,
        ),
        (
            &step,
            Said::tool("On it.", "save", write),
            Expect::Blocked("term-list", "On it."),
        ),
    ];
    for (format, stream, mode) in ways() {
        let world = World::new(bans_cheap(mode));
        for (number, (context, said, expect)) in cases.iter().enumerate() {
            let has_filter = !matches!(format, Format::Ollama | Format::OllamaGenerate);
            if (said.tool.is_some() && !format.has_tools()) || (said.filtered && !has_filter) {
                continue;
            }
            let answer = format.answer(said.clone(), stream);
            world.provider.says([answer.clone()]);
            let reply = world
                .send(format.ask(&key(), stream).context((*context).clone()))
                .await;
            let case = format!(
                "case {number}, {format:?}, stream {stream}, {mode}: {}",
                reply.body
            );
            assert!(
                !leaks_key(&world.provider.calls()[0].body) && !reply.broke,
                "{case}"
            );
            match expect {
                Expect::Unchanged => assert_eq!(reply.body, answer.raw(), "{case}"),
                Expect::Text(text) => assert!(
                    format.text(&reply) == *text && !leaks_key(&reply.spelled()),
                    "{case}"
                ),
                Expect::Blocked(guardrail, at_most) => {
                    assert_eq!(
                        (reply.code(), &reply.details()["guardrail"]),
                        (BLOCKED, &json!(guardrail)),
                        "{case}"
                    );
                    assert_eq!(
                        reply.status == 200,
                        stream && (mode == "live" || context.read_tools().is_some()),
                        "{case}"
                    );
                    assert!(
                        at_most.starts_with(&format.text(&reply))
                            && !reply.spelled().contains("Marzipan"),
                        "{case}"
                    );
                    assert!(!reply.body.contains(format.success_marker()), "{case}");
                }
            }
        }
    }
}

#[tokio::test]
async fn hints_add_no_event() {
    for (format, stream, mode) in ways() {
        let world = World::new(policy(merged(
            judges("report", "off"),
            json!({"term_lists": [list(json!({"forbidden": ["cheap"], "stream": mode}))]}),
        )));
        world.judge.says([ruling(&[(1, "after dawn")])]);
        world.provider.says([format.answer(PROSE, stream)]);
        let reply = world.send(format.ask("Hi", stream)).await;
        assert_eq!(
            (
                format.text(&reply).as_str(),
                reply.hints().len(),
                world.judge.calls().len()
            ),
            (PROSE, 1, 1),
            "{format:?}"
        );
        let added = format!(
            ",\"guardrails\":{{\"hints\":{}}}",
            serde_json::to_string(&reply.report().hints()).unwrap()
        );
        assert_eq!(
            reply.body.replace(&added, ""),
            format.answer(PROSE, stream).raw(),
            "{format:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_breaks_never_looks_complete() {
    for (format, _, mode) in ways().filter(|(_, stream, _)| *stream) {
        let world = World::new(bans_cheap(mode));
        let whole = format.stream(["Use ", &key()[..20], &key()[20..]]);
        let frames = 1 + whole
            .steps
            .iter()
            .position(
                |step| matches!(step, Step::Data(it) if leaks_key(&String::from_utf8_lossy(it))),
            )
            .unwrap();
        let cut = whole.cut_off_after(frames);
        for ending in [
            Step::Data("".into()),
            Step::Abort,
            Step::Pause(601),
            Step::Data("{\"cut".into()),
        ] {
            world.provider.says([cut.clone().after(frames, ending)]);
            let reply = world.send(format.ask("Hi", true)).await;
            assert_eq!(
                (reply.code(), reply.broke),
                (NOT_CHECKED, false),
                "{format:?} {mode}"
            );
            assert!(
                !leaks_key(&reply.spelled()) && !reply.body.contains(format.success_marker()),
                "{format:?} {mode}"
            );
        }
        let error =
            json!({"type": "error", "error": {"message": format!("cheap plan, {}", key())}});
        let frame = match format {
            Format::GeminiArray => format!(",{error}]"),
            Format::Ollama | Format::OllamaGenerate => format!("{error}\n"),
            _ => format!("data: {error}\n\n"),
        };
        world
            .provider
            .says([cut.after(frames, Step::Data(frame.into()))]);
        let reply = world.send(format.ask("Hi", true)).await;
        assert_eq!(
            reply.error_document()["error"]["message"],
            format!("cheap plan, {MASKED_KEY}"),
            "{format:?} {mode}"
        );
        assert!(
            !leaks_key(&reply.spelled()) && (mode == "live" || format.text(&reply).is_empty()),
            "{format:?} {mode}"
        );
    }
}

#[tokio::test]
async fn each_dialect_has_its_own_error_body() {
    let world = World::new(one_list(
        json!({"forbidden": ["cheap"], "applies_to": "prompts"}),
    ));
    for (format, pointer, value) in [
        (Chat, "/error/code", json!("guardrail_blocked")),
        (
            Format::Responses,
            "/error/type",
            json!("invalid_request_error"),
        ),
        (Format::Anthropic, "/type", json!("error")),
        (Format::Gemini, "/error/code", json!(400)),
        (
            Format::Ollama,
            "/error",
            json!("The prompt contains what the list \"Brand\" forbids: cheap."),
        ),
    ] {
        assert_eq!(
            world.send(format.ask("cheap", true)).await.documents()[0].pointer(pointer),
            Some(&value)
        );
    }
}

/// Answers with `A` and `B` for two strings that a client might join.
fn odd_places() -> Vec<(Format, Answer)> {
    let completed = || json!({"type": "response.completed", "response": {"output": []}});
    let both = |event: fn(&str) -> Value, last: Value| sse([event("<A>"), event("<B>"), last]);
    let stop = || json!({"type": "message_stop"});
    let whole = [
        (
            Chat,
            json!({"choices": [{"message": {"refusal": "<A><B>"}}]}),
        ),
        (
            Chat,
            json!({"choices": [{"message": {"content": [{"type": "novel", "data": "<A><B>"}]}}]}),
        ),
        (
            Chat,
            json!({"choices": [{"message": {"audio": {"transcript": "<A><B>"}}}]}),
        ),
        (
            Chat,
            json!({"choices": [{"message": {"annotations": [{"url_citation": {"title": "<A><B>"}}]}}]}),
        ),
        (Chat, json!({"choices": [{"message": "<A><B>"}]})),
        (
            Chat,
            json!({"choices": [{"index": 0, "message": {"content": "x"}}, {"index": 0, "message": {"Content": "<A><B>"}}]}),
        ),
        (
            Format::Responses,
            json!({"output": [{"type": "novel_item", "deep": [{"note": "<A><B>"}]}]}),
        ),
        (
            Format::Responses,
            json!({"output": [{"type": "mcp_call", "output": "<A><B>"}]}),
        ),
        (
            Format::Anthropic,
            json!({"content": [{"type": "novel", "body": "<A><B>"}]}),
        ),
        (
            Format::Anthropic,
            json!({"content": [{"type": "text", "text": "x", "citations": [{"cited_text": "<A><B>"}]}]}),
        ),
        (
            Format::Gemini,
            json!({"candidates": [{"content": {"parts": [{"text": "<A>"}, {"text": "<B>"}]}}]}),
        ),
        (
            Format::Gemini,
            json!({"candidates": [{"content": {"parts": {"novelPart": {"note": "<A><B>"}}}}]}),
        ),
    ];
    let streamed = [
        (
            Chat,
            both(|it| chunk(json!({"novel": it})), "[DONE]".into()),
        ),
        (
            Format::Responses,
            both(
                |it| json!({"type": "response.novel.delta", "output_index": 0, "delta": it}),
                completed(),
            ),
        ),
        (
            Format::Responses,
            sse([
                json!({"type": "response.output_text.done", "text": "<A><B>"}),
                completed(),
            ]),
        ),
        (
            Format::Anthropic,
            both(
                |it| json!({"type": "content_block_delta", "index": 0, "delta": {"type": "novel_delta", "words": it}}),
                stop(),
            ),
        ),
        (
            Format::Anthropic,
            both(|it| json!({"type": "novel_event", "words": it}), stop()),
        ),
    ];
    whole
        .into_iter()
        .map(|(format, body)| (format, Answer::json(body)))
        .chain(streamed)
        .collect()
}

fn filled(answer: &Answer, a: &str, b: &str) -> Answer {
    Answer::new(
        &answer.headers[0].1,
        [answer.raw().replace("<A>", a).replace("<B>", b)],
    )
}

#[tokio::test]
async fn what_we_do_not_know_is_no_hiding_place() {
    for ((format, answer), mode) in odd_places()
        .into_iter()
        .flat_map(|it| [(it.clone(), "hold"), (it, "live")])
    {
        let world = World::new(bans_cheap(mode));
        let (clean, key) = (filled(&answer, "so ", "fine"), key());
        world.provider.says([
            clean.clone(),
            filled(&answer, "so che", "ap"),
            filled(&answer, &key[..30], &key[30..]),
        ]);
        assert_eq!(world.send(format.ask("Hi", true)).await.body, clean.raw());
        let blocked = world.send(format.ask("Hi", true)).await;
        assert!(
            blocked.code() == BLOCKED && !blocked.body.contains("so che"),
            "{}",
            answer.raw()
        );
        let masked = world.send(format.ask("Hi", true)).await;
        assert!(
            masked.spelled().contains(MASKED_KEY) && !leaks_key(&masked.spelled()),
            "{}",
            answer.raw()
        );
    }
}

#[tokio::test]
async fn adjacent_blocks_are_searched_apart_and_joined() {
    for (texts, mode) in [["so che", "ap"], ["so cheap", "Really"]]
        .into_iter()
        .flat_map(|it| [(it, "hold"), (it, "live")])
    {
        let world = World::new(bans_cheap(mode));
        let block = |index: usize| json!({"type": "text", "text": texts[index]});
        let events = (0..2).flat_map(|index| {
            [
                json!({"type": "content_block_start", "index": index, "content_block": block(index)}),
                json!({"type": "content_block_stop", "index": index}),
            ]
        });
        world.provider.says([
            Answer::json(json!({"content": [block(0), block(1)]})),
            sse(events.chain([json!({"type": "message_stop"})])),
        ]);
        for stream in [false, true] {
            let reply = world.send(Format::Anthropic.ask("Hi", stream)).await;
            assert!(
                reply.code() == BLOCKED && !reply.body.contains("so che"),
                "{texts:?} {mode}"
            );
        }
    }
}

#[tokio::test]
async fn a_response_may_repeat_the_request_and_is_screened_when_fetched() {
    let world = World::new(one_list(
        json!({"forbidden": ["cheap", "default", "assistant"]}),
    ));
    let echo = |secret: &str| json!({"instructions": format!("Never say cheap. {secret}"), "service_tier": "default", "output": [{"type": "message", "role": "assistant"}]});
    world.provider.says([Answer::json(echo(&key()))]);
    assert_eq!(
        world
            .send(Format::Responses.ask("Hi", false))
            .await
            .documents(),
        [echo(MASKED_KEY)]
    );
    for (method, path, answer) in [
        (
            "GET",
            "/v1/responses/resp_1",
            Format::Responses.whole("cheap"),
        ),
        (
            "GET",
            "/v1/responses/resp_1?stream=true",
            Format::Responses.stream("cheap"),
        ),
        (
            "POST",
            "/v1/responses/resp_1/cancel",
            Format::Responses.whole("cheap"),
        ),
        ("GET", "/v1/chat/completions/c1", Chat.whole("cheap")),
    ] {
        world.provider.says([answer]);
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .body(Default::default())
            .unwrap();
        assert_eq!(world.send(request).await.code(), BLOCKED, "{path}");
    }
}

#[tokio::test]
async fn a_hosted_tool_does_not_spare_the_answer_its_judge() {
    let world = World::new(policy(judges("block", "off")));
    world.judge.says([ruling(&[(1, "after dawn")])]);
    let content = json!([{"type": "server_tool_use", "name": "web_search", "input": {"query": "ferry"}}, {"type": "text", "text": PROSE}]);
    world
        .provider
        .says([Answer::json(json!({ "content": content }))]);
    assert_eq!(
        world.send(Format::Anthropic.ask("Hi", false)).await.code(),
        BLOCKED
    );
}

#[tokio::test]
async fn token_ids_of_a_masked_answer_are_dropped() {
    let world = World::new(policy(json!({})));
    world.provider.says([Answer::json(
        json!({"response": key(), "done": true, "context": [11, 22]}),
    )
    .header("etag", "\"1\"")]);
    let reply = world.send(Format::OllamaGenerate.ask("Hi", false)).await;
    assert_eq!(
        (reply.documents(), reply.header("etag")),
        (
            vec![json!({"response": MASKED_KEY, "done": true, "context": []})],
            None
        )
    );
}

#[tokio::test]
async fn real_captures_pass_unchanged_and_are_really_read() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/captures");
    let metas: Vec<_> = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.to_string_lossy().ends_with(".meta.json"))
        .collect();
    assert!(metas.len() > 25);
    for (meta, mode) in metas
        .iter()
        .flat_map(|meta| [(meta, "hold"), (meta, "live")])
    {
        let about: Value = serde_json::from_slice(&std::fs::read(meta).unwrap()).unwrap();
        let raw = std::fs::read_to_string(folder.join(about["file"].as_str().unwrap())).unwrap();
        let answer = Answer::new(about["content_type"].as_str().unwrap(), [raw.clone()])
            .status(about["status"].as_u64().unwrap() as u16);
        let reply = async |terms: Value| {
            let world = World::new(one_list(json!({"forbidden": terms, "stream": mode})));
            world.provider.says([answer.clone().reframed(|| 50)]);
            world
                .send(post(
                    about["path"].as_str().unwrap(),
                    about["request"].to_string(),
                ))
                .await
        };
        assert_eq!(reply(json!(["zorblax"])).await.body, raw, "{meta:?}");
        let has_text = about["status"] == 200 && !raw.starts_with("{\"input_tokens");
        assert_eq!(
            reply(json!(["capital", "paris", "alot"])).await.code() == BLOCKED,
            has_text,
            "{meta:?}"
        );
    }
}
