//! The answer cache.

use std::time::Duration;

use http::Request;
use http_body_util::BodyExt;
use serde_json::json;
use tower::Layer;
use tower_guardrails::{
    ApprovalStore, CacheOptions, Decision, Dialect, GuardBody, GuardrailsLayer, Policy, Verdict,
    guardrail_fn,
};

use crate::approvals::{Memory, ticket};
use crate::support::*;

pub(crate) fn cached(policy: Policy) -> World {
    World::with(policy, |layer| {
        layer.cache(1 << 20, Duration::from_secs(600))
    })
}

pub(crate) async fn is_hit(world: &World, request: Request<GuardBody>) -> bool {
    let before = world.provider.calls().len();
    let hit = world.send(request).await.header("x-guardrails-cache") == Some("hit");
    assert_eq!(hit, world.provider.calls().len() == before);
    hit
}

#[tokio::test]
async fn the_key_covers_what_decides_an_answer() {
    let world = cached(one_list(
        json!({"configurations": [3], "forbidden": ["cheap"]}),
    ));
    world.provider.says([Chat.whole("so cheap")]);
    let ask = || Chat.ask("Hi", false);
    let anonymous = || {
        let mut request = ask();
        request.headers_mut().remove("authorization");
        request
    };
    for (number, (request, hit)) in [
        (ask().context(further(&[2, 8])), false),
        (ask().context(further(&[8, 2, 2])), true),
        (ask(), false),
        (ask(), true),
        (ask().header("cache-control", "max-age=0, No-Cache"), false),
        (ask().header("authorization", "Bearer other"), false),
        (ask().header("anthropic-beta", "new"), false),
        (ask().context(further(&[]).with_configuration(2)), false),
        (
            ask().context(further(&[]).with_metadata("tenant", "a")),
            false,
        ),
        (ask().context(further(&[3])), false),
        (ask().context(further(&[3])), false),
        (Chat.ask("Other", false), false),
        (anonymous(), false),
        (anonymous(), false),
        (
            anonymous().context(further(&[]).with_caller_id("anna")),
            false,
        ),
        (
            anonymous().context(further(&[]).with_caller_id("anna")),
            true,
        ),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(is_hit(&world, request).await, hit, "call {number}");
    }
    world.policy.replace(&bans_cheap("hold"));
    assert_eq!(world.send(ask()).await.code(), BLOCKED);
}

#[tokio::test]
async fn an_answer_is_stored_with_its_hints_before_its_last_byte() {
    for (stream, mode) in [(false, "hold"), (true, "hold"), (true, "live")] {
        let world = cached(policy(merged(
            judges("report", "off"),
            json!({"term_lists": [list(json!({"forbidden": ["cheap"], "stream": mode}))]}),
        )));
        world
            .provider
            .says([Chat.answer(&*format!("{PROSE} {}", key()), stream)]);
        world
            .judge
            .says([Answer::json("{}"), ruling(&[(1, "after dawn")])]);
        assert_eq!(
            world.send(Chat.ask("Hi", stream)).await.hints()[0]["kind"],
            "not_checked"
        );

        let (mut body, mut first) = (
            world.open(Chat.ask("Hi", stream)).await.into_body(),
            String::new(),
        );
        while !first.contains("hints") {
            first += std::str::from_utf8(body.frame().await.unwrap().unwrap().data_ref().unwrap())
                .unwrap();
        }
        let hit = world.send(Chat.ask("Hi", stream)).await;
        assert_eq!((&hit.body, hit.report().hints().len()), (&first, 1));
        assert_eq!(
            (world.provider.calls().len(), world.judge.calls().len()),
            (2, 2)
        );
    }
}

#[tokio::test]
async fn only_complete_and_successful_answers_that_fit_are_stored() {
    let world = cached(bans_cheap("live"));
    let queued = Answer::json(json!({"status": "queued", "output": []}));
    for (format, answer) in [
        (Chat, Chat.whole("ok").status(201)),
        (Chat, Answer::json("{}").status(500)),
        (Chat, Answer::json(json!({"error": {"message": "busy"}}))),
        (Chat, Chat.stream("ok").cut_off_after(3)),
        (Chat, Chat.stream("cheap")),
        (
            Chat,
            Answer::json(
                json!({"choices": [{"message": {"content": "Half"}, "finish_reason": "error"}]}),
            ),
        ),
        (Chat, Chat.whole([&*"a ".repeat(600_000)])),
        (Format::Responses, queued),
        (
            Format::Responses,
            sse([
                json!({"type": "response.failed", "response": {"output": [], "error": {"code": "server_error"}}}),
            ]),
        ),
    ] {
        world.provider.says([answer]);
        assert!(
            !is_hit(&world, format.ask("Hi", true)).await
                && !is_hit(&world, format.ask("Hi", true)).await
        );
    }
    world.provider.says([Chat.stream("ok")]);
    assert!(
        !is_hit(&world, Chat.ask("Hi", true)).await && is_hit(&world, Chat.ask("Hi", true)).await
    );
}

#[tokio::test]
async fn an_answer_released_by_an_approval_is_not_stored() {
    let store = Memory::default();
    let policy = one_list(json!({"forbidden": ["refund"], "action": "approval"}));
    let world = World::with(policy, |layer| {
        layer.approvals(store.clone()).cache(1 << 20, Duration::MAX)
    });
    let id = ticket(&world.answered(Chat.whole("refund")).await);
    store.decide(&id, Decision::Approved).await.unwrap();
    assert_eq!(
        world
            .send(
                Chat.ask("Hello", false)
                    .header("x-guardrails-approval", &id)
            )
            .await
            .code(),
        None
    );
    assert_eq!(world.send(Chat.ask("Hello", false)).await.code(), PENDING);
    world.provider.says([Chat.whole("fine")]);
    assert!(
        !is_hit(&world, Chat.ask("Hello", false)).await
            && is_hit(&world, Chat.ask("Hello", false)).await
    );
}

#[tokio::test]
async fn clones_of_a_layer_share_no_answers_once_their_checks_differ() {
    let base = GuardrailsLayer::new(bans_cheap("hold")).cache(1 << 20, Duration::from_secs(600));
    let at = |path| base.clone().dialect(Dialect::json(["q"], [path]).unwrap());
    let deciding = |verdict: Verdict| {
        at("x").output_guardrail(guardrail_fn("same-id", move |_| {
            std::future::ready(Ok(verdict.clone()))
        }))
    };
    for (lenient, strict) in [
        (at("x"), at("y")),
        (deciding(Verdict::allow()), deciding(Verdict::deny("No."))),
    ] {
        let provider = Provider::default().says([Answer::json(json!({"x": "ok", "y": "cheap"}))]);
        let (lenient, strict) = (lenient.layer(provider.clone()), strict.layer(provider));
        assert_eq!(send(&lenient, post("/ask", "{}")).await.code(), None);
        assert_eq!(
            send(&lenient, post("/ask", "{}"))
                .await
                .header("x-guardrails-cache"),
            Some("hit")
        );
        assert_eq!(send(&strict, post("/ask", "{}")).await.code(), BLOCKED);
    }

    let base = GuardrailsLayer::new(policy(judges("block", "off")))
        .cache(1 << 20, Duration::from_secs(600));
    let provider = Provider::default().says([Chat.whole(PROSE)]);
    for (answer, code) in [(ruling(&[]), None), (ruling(&[(1, "after dawn")]), BLOCKED)] {
        let service = base
            .clone()
            .judge_client(Provider::default().says([answer]))
            .layer(provider.clone());
        assert_eq!(send(&service, Chat.ask("Hi", false)).await.code(), code);
    }
}

#[tokio::test]
async fn options_add_a_header_to_the_key_and_bound_one_answer() {
    let options = CacheOptions::new(1 << 20, Duration::from_secs(600))
        .max_answer_bytes(2000)
        .vary(http::HeaderName::from_static("x-tenant"));
    let world = World::with(bans_cheap("live"), |layer| layer.cache_with(options));
    for stream in [false, true] {
        world.provider.says([Chat.answer("Short", stream)]);
        let ask = |tenant| Chat.ask("Hi", stream).header("x-tenant", tenant);
        assert!(!is_hit(&world, ask("a")).await);
        assert!(!is_hit(&world, ask("b")).await);
        assert!(!is_hit(&world, Chat.ask("Hi", stream)).await);
        assert!(is_hit(&world, ask("a").header("x-other", "1")).await);
        assert!(is_hit(&world, ask("b")).await);

        world
            .provider
            .says([Chat.answer(PROSE.repeat(12).as_str(), stream)]);
        assert!(!is_hit(&world, ask("c")).await);
        assert!(!is_hit(&world, ask("c")).await);
    }
}
