//! Holding, live release, keep-alives, failures and cancellation.

use std::time::Duration;

use http::Response;
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tower_guardrails::GuardBody;

use crate::support::*;

/// What comes before the stream goes quiet. The clock must be paused.
async fn available(response: &mut Response<GuardBody>) -> String {
    let mut seen = Vec::new();
    while let Ok(Some(frame)) =
        tokio::time::timeout(Duration::from_millis(10), response.body_mut().frame()).await
    {
        seen.extend(frame.unwrap().into_data().unwrap());
    }
    String::from_utf8(seen).unwrap()
}

fn finish(index: u32) -> Value {
    json!({"choices": [{"index": index, "delta": {}, "finish_reason": "stop"}]})
}

#[tokio::test(start_paused = true)]
async fn only_what_may_still_match_is_held_back() {
    let lists = [
        list(json!({"forbidden": ["cheap", "best price", "割引"], "stream": "live"})),
        list(json!({"name": "Other", "configurations": [2], "forbidden": ["good morning"]})),
    ];
    let world = World::new(policy(json!({ "term_lists": lists })));
    let key = key();
    for (deltas, released) in [
        (vec!["We ", "ship ", "today. "], 3),
        (vec!["A ", "che"], 1),
        // A word waits until it is complete, since it may be a key without a prefix.
        (vec!["A ", "che", "ss"], 1),
        (vec!["A ", "che", "ss "], 3),
        (vec!["A ", "cheap"], 1),
        (vec!["A ", "cheap", "er "], 3),
        (vec!["The ", "best", " ", "\n", "pri"], 1),
        (vec!["The ", "best", " ", "of "], 4),
        (vec!["good ", "morn "], 2),
        (vec!["本日", "の", "割"], 2),
        (vec!["本日", "割", "合"], 3),
        (vec!["a ", "<b", " c"], 1),
        (vec!["a ", "< b "], 2),
        (vec!["A ", "password", " is ", "a token "], 4),
        (vec!["Use ", &key[..8], &key[8..20]], 1),
        (vec!["Use ", &key, " "], 3),
    ] {
        let said: Vec<String> = deltas.iter().map(|&delta| delta.to_owned()).collect();
        world
            .provider
            .says([Chat.stream(said).after(1 + deltas.len(), Step::Pause(5))]);
        let seen = available(&mut world.open(Chat.ask("Hi", true)).await).await;
        assert_eq!(seen.matches("data: ").count() - 1, released, "{deltas:?}");
    }
}

#[tokio::test]
async fn what_holds_a_stream() {
    let (plain, step) = (further(&[]), further(&[]).as_tool_step(["search"]));
    let live = |keys| {
        list(merged(
            json!({"forbidden": ["rare"], "stream": "live"}),
            keys,
        ))
    };
    let with = |list| json!({"term_lists": [list]});
    for (keys, context, held) in [
        (json!({}), &plain, false),
        (with(live(json!({}))), &plain, false),
        (with(live(json!({"stream": "hold"}))), &plain, true),
        (
            with(live(json!({"stream": "hold", "applies_to": "prompts"}))),
            &plain,
            false,
        ),
        (
            with(live(
                json!({"stream": "hold", "action": "report", "required": ["a"]}),
            )),
            &plain,
            false,
        ),
        (with(live(json!({"required": ["a"]}))), &plain, true),
        (with(live(json!({"action": "retry"}))), &plain, true),
        (with(live(json!({"action": "approval"}))), &step, true),
        (
            with(live(json!({"stream": "hold", "required": ["a"]}))),
            &step,
            false,
        ),
        (judges("report", "block"), &plain, false),
        (judges("block", "off"), &plain, true),
        (judges("block", "off"), &step, false),
    ] {
        let reply = World::new(policy(keys.clone()))
            .answered_under(context.clone(), Chat.stream(["Hi. "]).cut_off_after(2))
            .await;
        assert_eq!(
            (reply.status, reply.text().as_str()),
            if held { (502, "") } else { (200, "Hi. ") },
            "{keys}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn one_timer_covers_provider_judge_and_retry() {
    let lists = [list(json!({"forbidden": ["cheap"], "action": "retry"}))];
    let world = World::new(policy(merged(
        judges("block", "off"),
        json!({ "term_lists": lists }),
    )));
    world.provider.says([
        Chat.stream("cheap").delayed(8),
        Chat.stream(PROSE).after(3, Step::Pause(8)),
    ]);
    world.judge.says([ruling(&[]).delayed(19)]);
    let start = tokio::time::Instant::now();
    let response = world.open(Chat.ask("Hi", true)).await;
    assert_eq!(start.elapsed().as_secs(), 30);
    assert_eq!(
        Reply::read(response).await.body,
        format!(": keep-alive\n\n{}", Chat.stream(PROSE).raw())
    );
}

#[tokio::test(start_paused = true)]
async fn after_keep_alives_every_ending_comes_in_band() {
    let world = World::new(bans_cheap("hold"));
    for format in Format::ALL {
        let error = json!({"error": {"code": 429, "message": format!("slow down, {}", key())}});
        let answers = [
            format.stream("Fine."),
            format.stream("Marzipan is cheap"),
            Answer::json(error).status(429),
            Answer::json("<p>").status(503),
        ];
        world
            .provider
            .says(answers.clone().map(|answer| answer.delayed(70)));
        let mut replies = Vec::new();
        for _ in 0..4 {
            replies.push(world.send(format.ask("Hi", true)).await);
        }
        assert!(
            replies.iter().all(|reply| reply.status == 200
                && !reply.broke
                && !reply.body.contains("Marzipan")),
            "{format:?}"
        );
        let keep_alives = replies[0].body.strip_suffix(&answers[0].raw()).unwrap();
        assert!(
            [": keep-alive\n\n", "\n", " "]
                .iter()
                .any(|one| keep_alives == one.repeat(2)),
            "{format:?}: {keep_alives:?}"
        );
        assert_eq!(
            [replies[1].code(), replies[3].code()],
            [BLOCKED, NOT_CHECKED],
            "{format:?}"
        );
        assert_eq!(replies[1].report().rejection().unwrap().terms(), ["cheap"]);
        assert_eq!(
            replies[2].documents()[0]["error"]["message"],
            format!("slow down, {MASKED_KEY}")
        );
    }
}

#[tokio::test(start_paused = true)]
async fn there_are_no_keep_alives_for_a_whole_answer_or_when_they_are_off() {
    for (seconds, stream) in [(30, false), (0, true)] {
        let world = World::new(policy(
            json!({"term_lists": [list(json!({"forbidden": ["cheap"]}))], "limits": {"keep_alive_secs": seconds}}),
        ));
        assert_eq!(
            world
                .answered(Chat.answer("cheap", stream).delayed(100))
                .await
                .status,
            400
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_reporting_judge_delays_only_the_closing_events() {
    let world = World::new(policy(merged(
        judges("report", "off"),
        json!({"limits": {"keep_alive_secs": 4}}),
    )));
    world.provider.says([Chat.stream(PROSE)]);
    world.judge.says([ruling(&[(1, "after dawn")]).delayed(5)]);
    let mut response = world.open(Chat.ask("Hi", true)).await;
    assert_eq!(
        available(&mut response).await,
        Chat.stream(PROSE)
            .cut_off_after(1 + pieces(PROSE, 3).len())
            .raw()
    );
    let rest = Reply::read(response).await;
    assert!(rest.body.starts_with(": keep-alive") && rest.body.ends_with("[DONE]\n\n"));
    assert_eq!(
        rest.documents()[0]["guardrails"]["hints"][0]["passage"],
        "after dawn"
    );
    assert_eq!(
        rest.report().hints()[0].violation().unwrap().passage(),
        "after dawn"
    );
}

#[tokio::test]
async fn a_live_stream_may_outgrow_the_limit_but_is_then_not_judged() {
    let lists = [list(json!({"required": ["imprint"], "action": "report"}))];
    let world = World::new(policy(merged(
        judges("report", "off"),
        json!({"limits": {"answer_bytes": 1000}, "term_lists": lists}),
    )));
    world.judge.says([ruling(&[])]);
    let reply = world
        .answered(Chat.stream(pieces(&PROSE.repeat(6), 50)))
        .await;
    assert_eq!(
        (reply.text(), world.judge.calls().len()),
        (PROSE.repeat(6), 0)
    );
    assert_eq!(
        world.trail(),
        [
            "answer term-list not_checked",
            "answer rule-set-judge not_checked"
        ]
    );
    assert_eq!(
        world.answered(Chat.stream(pieces(PROSE, 50))).await.hints()[0]["missing"],
        json!(["imprint"])
    );
}

#[tokio::test(start_paused = true)]
async fn a_slow_caller_slows_the_provider_and_one_that_leaves_cancels_all() {
    let world = World::new(policy(judges("report", "off")));
    world
        .provider
        .says([Chat.stream(vec!["Word. ".to_owned(); 500])]);
    world.judge.says([ruling(&[]).delayed(10)]);
    let mut response = world.open(Chat.ask("Hi", true)).await;
    response.body_mut().frame().await;
    tokio::time::sleep(Duration::from_secs(3600)).await;
    response.body_mut().frame().await;
    assert_eq!(
        (world.provider.frames_read(), world.provider.under_way()),
        (2, 1)
    );
    drop(response);
    assert_eq!(
        (world.provider.under_way(), world.trail()),
        (0, vec!["answer rule-set-judge not_checked".to_owned()])
    );

    let mut response = world.open(Chat.ask("Hi", true)).await;
    available(&mut response).await;
    assert_eq!(world.judge.under_way(), 1);
    drop(response);
    assert_eq!((world.judge.under_way(), world.trail().len()), (0, 1));
}

#[tokio::test]
async fn a_live_block_stops_reading_and_a_held_one_reads_on() {
    for (mode, terms) in [
        ("live", json!(["cheap"])),
        ("hold", json!(["cheap", "rare"])),
    ] {
        let world = World::new(one_list(
            json!({"forbidden": ["cheap", "rare"], "stream": mode}),
        ));
        assert_eq!(
            world
                .answered(Chat.stream(["cheap. ", "and ", "rare"]))
                .await
                .details()["terms"],
            terms
        );
        assert_eq!(
            (world.provider.frames_read(), world.provider.under_way()),
            (if mode == "live" { 2 } else { 7 }, 0)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_backlog_goes_out_whole_and_what_follows_it_is_still_screened() {
    const DELTAS: usize = 3000;
    let world = World::new(bans_cheap("live"));
    let other_choice = |text| json!({"choices": [{"index": 1, "delta": {"content": text}}]});
    // The events alone are large in the first case, and their text too in the second.
    for padding in [0, 200] {
        let function = json!({"arguments": format!("word {}", "x".repeat(padding))});
        let delta = chunk(json!({"tool_calls": [{"index": 0, "function": function}]}));
        let ending_in =
            |rest: &[Value]| sse([&vec![delta.clone(); DELTAS][..], &[finish(0)], rest].concat());

        let clean = ending_in(&[other_choice("Fine."), finish(1), json!("[DONE]")]);
        for answer in [
            clean.clone().reframed(|| usize::MAX),
            clean.clone().after(DELTAS + 4, Step::Abort),
        ] {
            assert!(
                world.answered(answer).await.body == clean.raw(),
                "{padding}"
            );
        }
        for (answer, code, released) in [
            (
                ending_in(&[other_choice("cheap "), finish(1)]),
                BLOCKED,
                DELTAS,
            ),
            (clean.clone().after(DELTAS - 1, Step::Abort), NOT_CHECKED, 0),
        ] {
            let reply = world.answered(answer).await;
            assert_eq!(
                (reply.code(), reply.body.matches("word ").count()),
                (code, released),
                "{padding}"
            );
            assert!(!reply.body.contains("cheap "));
        }

        world
            .provider
            .says([ending_in(&[]).after(DELTAS + 1, Step::Pause(5))]);
        let seen = available(&mut world.open(Chat.ask("Hi", true)).await).await;
        assert_eq!(
            seen.matches("word ").count(),
            DELTAS,
            "the backlog must not wait for the provider"
        );
    }
}

#[tokio::test]
async fn lanes_interleave_without_mixing_or_leaking() {
    let world = World::new(bans_cheap("live"));
    let key = key();
    let of = |index: u32, delta| json!({"choices": [{"index": index, "delta": delta}]});
    let events = [
        of(0, json!({"content": "che"})),
        of(1, json!({"content": "ap ", "reasoning": &key[..20]})),
        of(0, json!({"content": "ss"})),
        of(1, json!({"content": "and "})),
        finish(0),
        of(1, json!({"reasoning": &key[20..]})),
        finish(1),
        "[DONE]".into(),
    ];
    let reply = world.answered(sse(events)).await;
    assert!(
        reply.code().is_none()
            && reply.spelled().contains(MASKED_KEY)
            && !leaks_key(&reply.spelled())
    );

    let resumed = world
        .answered(sse([
            chunk(json!({"content": "che"})),
            finish(0),
            chunk(json!({"content": "ap"})),
            "[DONE]".into(),
        ]))
        .await;
    assert_eq!(
        (resumed.code(), resumed.text().as_str()),
        (NOT_CHECKED, "che")
    );
}

#[tokio::test]
async fn a_character_cut_between_its_surrogates_is_still_one() {
    let event = |content: &str| {
        Value::from(format!(
            r#"{{"choices":[{{"index":0,"delta":{{"content":"{content}"}}}}]}}"#
        ))
    };
    for mode in ["hold", "live"] {
        let world = World::new(bans_cheap(mode));
        let answer = |second: &str| {
            sse([
                event(r"so \ud835"),
                event(second),
                finish(0),
                "[DONE]".into(),
            ])
        };
        assert!(
            world
                .answered(answer(r"\udc1cheap"))
                .await
                .body
                .contains("guardrail_blocked")
        );
        let reply = world
            .answered(answer(&format!(r"\udc1c {} ok", key())))
            .await;
        assert_eq!(
            reply.body,
            answer(&format!(r"\udc1c {MASKED_KEY} ok")).raw()
        );
    }
}

#[tokio::test]
async fn logprobs_never_spell_out_what_was_masked_or_blocked() {
    let logprobs = |token: &str| json!({"choices": [{"index": 0, "delta": {}, "logprobs": {"content": [{"token": token, "bytes": token.as_bytes()}]}}]});
    // Each token's logprobs come an event ahead of its text.
    let answer = |text: &str| {
        sse(pieces(text, 3)
            .iter()
            .flat_map(|it| [logprobs(it), chunk(json!({"content": it}))])
            .chain([finish(0), "[DONE]".into()]))
    };
    for mode in ["hold", "live"] {
        let world = World::new(bans_cheap(mode));
        assert_eq!(
            world.answered(answer("Fine. ")).await.body,
            answer("Fine. ").raw()
        );
        let masked = world.answered(answer(&format!("Use {} now", key()))).await;
        assert!(masked.text().ends_with("*** now") && !leaks_key(&masked.spelled()));
        assert!(
            !world
                .answered(answer("It is cheap"))
                .await
                .body
                .contains("\"token\":\"che")
        );
    }
}

#[tokio::test]
async fn any_valid_event_framing_is_read_and_kept() {
    let world = World::new(one_list(
        json!({"forbidden": ["günstig"], "stream": "live"}),
    ));
    let stream = |text: &str| {
        format!(
            "\u{feff}: hello\nretry: 5\n\n\nid: 1\ndata:{{\"choices\": [{{\"index\": 0,\n: between\ndata: \"delta\": {{\"content\": \"{text}\"}}}}]}}\n\ndata\n\ndata: [DONE]"
        )
    };
    for (newline, size) in ["\n", "\r\n", "\r"]
        .into_iter()
        .flat_map(|newline| [1, 7, 1000].map(|size| (newline, size)))
    {
        let raw = |text: &str| stream(text).replace('\n', newline);
        let body = async |text: &str| {
            world
                .answered(
                    Answer::new("Text/Event-Stream; charset=utf-8", [raw(text)]).reframed(|| size),
                )
                .await
                .body
        };
        assert_eq!(body("Grüße 😀").await, raw("Grüße 😀"));
        assert_eq!(body(&key()).await, raw(MASKED_KEY));
        let blocked = body("GÜNSTIG").await;
        assert!(blocked.contains("guardrail_blocked") && !blocked.contains("GÜNSTIG"));
    }
}

#[tokio::test(start_paused = true)]
async fn what_follows_the_closing_event_cannot_spoil_it() {
    for mode in ["hold", "live"] {
        let (world, answer) = (World::new(bans_cheap(mode)), Chat.stream("Fine."));
        for step in [Step::Abort, Step::Pause(500)] {
            assert_eq!(
                world
                    .answered(answer.clone().after(answer.steps.len(), step))
                    .await
                    .body,
                answer.raw()
            );
        }
        let trailers = http::HeaderMap::from_iter([("x-cost".parse().unwrap(), 3.into())]);
        assert_eq!(
            world
                .answered(
                    answer
                        .clone()
                        .after(answer.steps.len(), Step::Trailers(trailers.clone()))
                )
                .await
                .trailers,
            Some(trailers)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_keeps_its_policy_until_its_stream_ends() {
    let world = World::new(bans_cheap("live"));
    world.provider.says([Chat.stream(["It is ", "cheap"])]);
    let response = world.open(Chat.ask("Hi", true)).await;
    world.policy.replace(&policy(json!({})));
    assert_eq!(Reply::read(response).await.code(), BLOCKED);
    assert_eq!(world.send(Chat.ask("Hi", true)).await.code(), None);
}
