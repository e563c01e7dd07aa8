//! Rule sets on prompts, and the conversation as context for an answer's judge.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use http::Request;
use serde_json::{Value, json};
use tower::{Layer, ServiceBuilder};
use tower_guardrails::{
    ApprovalStore, Decision, GuardBody, InputScreenLayer, JudgeLayer, Policy, ProviderCallContext,
    Verdict, guardrail_fn,
};

use crate::approvals::{Memory, ticket};
use crate::support::*;

/// The own judge in this mode, with further keys for its rule set.
fn keys(mode: &str, set: Value) -> Value {
    let mut keys = judges(mode, "off");
    keys["rule_sets"][0] = merged(keys["rule_sets"][0].take(), set);
    keys
}

fn on_prompts(mode: &str) -> Value {
    keys(mode, json!({"applies_to": "prompts"}))
}

/// Makes the judge find "at nine" wherever that stands, and forgets its calls.
fn objects(judge: &Provider) -> Provider {
    judge.answers(|call| {
        if call.body.contains("at nine") {
            ruling(&[(1, "at nine")])
        } else {
            ruling(&[])
        }
    })
}

fn ready(world: World) -> World {
    objects(&world.judge);
    world.provider.says([Chat.whole(PROSE)]);
    world
}

fn chat(turns: &[(&str, &str)]) -> Request<GuardBody> {
    let message = |(role, text): &(&str, &str)| json!({"role": role, "content": text});
    let messages: Vec<_> = turns.iter().map(message).collect();
    post(
        "/v1/chat/completions",
        json!({"messages": messages}).to_string(),
    )
}

#[tokio::test]
async fn a_prompt_is_judged_masked_and_before_the_provider() {
    let world = ready(World::new(policy(on_prompts("block"))));
    for format in Format::ALL {
        let prompt = format!("Come at nine, {}", key());
        let reply = world.send(format.ask(&prompt, true)).await;
        assert_eq!((reply.status, reply.code()), (400, BLOCKED));
        assert_eq!(reply.details()["stage"], "prompt");
        assert_eq!(reply.rejection().violations()[0].passage(), "at nine");
    }
    assert!(world.provider.calls().is_empty());
    assert!(!world.judge.calls().iter().any(|it| leaks_key(&it.body)));
}

#[tokio::test]
async fn user_turns_and_tool_results_are_judged() {
    let world = ready(World::new(policy(on_prompts("block"))));
    for (role, code) in [
        ("system", None),
        ("assistant", None),
        ("user", BLOCKED),
        ("tool", BLOCKED),
    ] {
        let reply = world
            .send(chat(&[("user", "Hi"), (role, "Open at nine")]))
            .await;
        assert_eq!(reply.code(), code, "{role}");
        assert!(!reply.body.contains("earlier turn"));
    }
    let history = chat(&[
        ("user", "Open at nine"),
        ("assistant", "No."),
        ("user", "Hi"),
    ]);
    assert!(world.send(history).await.body.contains("earlier turn"));

    for result in [r#"{"hours": "at \u006eine"}"#, r#"{"at nine": true}"#] {
        let part = format!(r#"{{"functionResponse": {{"name": "f", "response": {result}}}}}"#);
        let body = format!(r#"{{"contents": [{{"role": "user", "parts": [{part}]}}]}}"#);
        let reply = world
            .send(post("/v1beta/models/m:generateContent", body))
            .await;
        assert_eq!(reply.code(), BLOCKED, "{result}");
    }
}

#[tokio::test]
async fn rules_for_prompts_leave_the_answer_alone() {
    for (applies_to, calls, is_live) in [
        ("prompts", 1, true),
        ("answers", 1, false),
        ("both", 2, false),
    ] {
        let world = ready(World::new(policy(keys(
            "block",
            json!({"applies_to": applies_to}),
        ))));
        let reply = world.answered(Chat.stream(PROSE)).await;
        assert_eq!(reply.body, Chat.stream(PROSE).raw());
        assert_eq!(
            (world.judge.calls().len(), reply.was_live),
            (calls, is_live)
        );
    }
}

#[tokio::test]
async fn modes_verification_and_trust_are_those_of_answers() {
    for (zone, prompt, code, kind) in [
        ("local", "Come at nine", BLOCKED, "violation"),
        ("local", "Come later", NOT_CHECKED, "not_checked"),
        ("external-eu", "Come at nine", NOT_CHECKED, "not_checked"),
    ] {
        for mode in ["block", "report"] {
            let mut keys = on_prompts(mode);
            keys["providers"]["main"]["trust_zone"] = json!("local");
            keys["providers"]["own"]["trust_zone"] = json!(zone);
            let world = World::new(policy(keys));
            world.judge.says([ruling(&[(1, "at nine")])]);
            world.provider.says([Chat.stream("Fine.")]);
            let reply = world.send(Chat.ask(prompt, true)).await;
            assert_eq!(world.judge.calls().len(), usize::from(zone == "local"));
            if mode == "block" {
                assert_eq!(reply.code(), code);
            } else {
                assert_eq!(
                    (reply.code(), &reply.hints()[0]["kind"]),
                    (None, &json!(kind))
                );
            }
        }
    }
}

#[tokio::test]
async fn only_what_has_passed_under_the_same_rules_is_left_out() {
    let world = ready(World::new(policy(on_prompts("block"))));
    let first = || chat(&[("user", "Marzipan")]);
    let asked = || world.judge.calls().len();

    world.judge.says([Answer::json("{}").status(500)]);
    assert_eq!(world.send(first()).await.code(), NOT_CHECKED);
    objects(&world.judge);
    world.send(first()).await;
    world.send(first()).await;
    assert_eq!(asked(), 1);

    world
        .send(chat(&[
            ("user", "Marzipan"),
            ("assistant", "Yes?"),
            ("user", "Nougat"),
        ]))
        .await;
    let sent = world.judge.calls().pop().unwrap().body;
    assert!(sent.contains("Nougat") && !sent.contains("Marzipan"));

    world
        .send(first().context(ProviderCallContext::new().with_caller_id("jo")))
        .await;
    assert_eq!(asked(), 3);

    let changed = json!({"applies_to": "prompts", "rules": ["Name no sweet."]});
    world.policy.replace(&policy(keys("block", changed)));
    world.send(first()).await;
    assert_eq!(asked(), 4);
}

#[tokio::test]
async fn many_turns_share_few_calls_and_none_is_lost() {
    let world = ready(World::new(policy(on_prompts("block"))));
    let mut texts: Vec<_> = (0..500).map(|n| format!("{n}: {PROSE}")).collect();
    texts.push("Come at nine".to_owned());
    let turns: Vec<_> = texts.iter().map(|text| ("user", text.as_str())).collect();
    assert_eq!(world.send(chat(&turns)).await.code(), BLOCKED);
    let calls = world.judge.calls();
    let sent: usize = calls
        .iter()
        .map(|it| it.body.matches("ferry").count())
        .sum();
    assert!(sent == 500 && (3..=4).contains(&calls.len()));
}

#[tokio::test]
async fn a_judge_may_see_the_conversation_but_must_quote_the_answer() {
    for sees in [false, true] {
        let world = ready(World::new(policy(keys(
            "block",
            json!({"sees_prompt": sees}),
        ))));
        world
            .judge
            .says([ruling(&[(1, "after dawn")]), ruling(&[(1, "on Sundays")])]);
        for code in [BLOCKED, NOT_CHECKED] {
            let turns = [
                ("system", "Be brief."),
                ("user", &*key()),
                ("tool", "Closed on Sundays"),
            ];
            assert_eq!(world.send(chat(&turns)).await.code(), code);
        }
        let sent = world.judge.calls().remove(0).body;
        assert_eq!(
            [sent.contains("Be brief."), sent.contains("Sundays")],
            [sees; 2]
        );
        assert!(!leaks_key(&sent));
    }
}

/// Sends the prompt through both layers, and gives the reply and how often the application's guardrail ran.
async fn stacked(
    policy: &Policy,
    judge: &Provider,
    judge_is_outside: bool,
    prompt: &str,
) -> (Reply, usize) {
    let runs = Arc::new(AtomicUsize::new(0));
    let counter = runs.clone();
    let input = InputScreenLayer::new(policy.clone()).guardrail(guardrail_fn("count", move |_| {
        counter.fetch_add(1, Ordering::Relaxed);
        async { Ok(Verdict::allow()) }
    }));
    let judging = JudgeLayer::new(policy.clone()).client(judge.clone());
    let provider = Provider::default().says([Chat.whole(PROSE)]);
    let request = Chat.ask(prompt, false);
    let reply = if judge_is_outside {
        send(&judging.layer(input.layer(provider)), request).await
    } else {
        send(&input.layer(judging.layer(provider)), request).await
    };
    (reply, runs.load(Ordering::Relaxed))
}

#[tokio::test]
async fn the_order_of_the_layers_does_not_matter() {
    let lists = json!({"term_lists": [
        list(json!({"forbidden": ["cheap"], "applies_to": "prompts"})),
        list(json!({"name": "Review", "forbidden": ["refund"], "applies_to": "prompts", "action": "approval"})),
    ]});
    let set = json!({"applies_to": "both", "sees_prompt": true});
    let policy = policy(merged(keys("block", set), lists));
    for (prompt, code, guardrail, calls) in [
        ("Hi", None, None, 2),
        ("At noon or at nine", BLOCKED, Some("rule-set-judge"), 1),
        ("So cheap at nine", BLOCKED, Some("term-list"), 0),
        ("A refund", PENDING, Some("term-list"), 1),
        ("A refund at nine", BLOCKED, Some("rule-set-judge"), 1),
    ] {
        for judge_is_outside in [false, true] {
            let judge = objects(&Provider::default());
            let prompt = format!("{prompt} {}", key());
            let (reply, runs) = stacked(&policy, &judge, judge_is_outside, &prompt).await;
            assert_eq!((reply.code(), runs), (code, 1), "{prompt}");
            assert_eq!(reply.details()["guardrail"].as_str(), guardrail);
            assert_eq!(judge.calls().len(), calls, "{prompt}");
            assert!(judge.calls().iter().all(|it| it.body.contains(MASKED_KEY)));
        }
    }
}

#[tokio::test]
async fn text_that_is_added_between_the_layers_is_masked_and_judged() {
    let policy = policy(on_prompts("block"));
    let judge = objects(&Provider::default());
    let service = ServiceBuilder::new()
        .layer(InputScreenLayer::new(policy.clone()))
        .map_request(|request: Request<GuardBody>| {
            request.map(|_| Chat.ask(&format!("at nine {}", key()), false).into_body())
        })
        .layer(JudgeLayer::new(policy).client(judge.clone()))
        .service(Provider::default());
    assert_eq!(send(&service, Chat.ask("Hi", false)).await.code(), BLOCKED);
    assert!(!leaks_key(&judge.calls()[0].body));
}

#[tokio::test]
async fn a_lone_judge_layer_reads_the_prompt_only_for_a_judge() {
    for (set, is_read) in [
        (json!({}), false),
        (json!({"applies_to": "prompts"}), true),
        (json!({"sees_prompt": true}), true),
    ] {
        let judge = objects(&Provider::default());
        let provider = Provider::default().says([Chat.whole(PROSE)]);
        let layer = JudgeLayer::new(policy(keys("block", set))).client(judge.clone());
        send(&layer.layer(provider.clone()), Chat.ask(&key(), false)).await;
        assert_eq!(judge.calls()[0].body.contains(MASKED_KEY), is_read);
        assert_eq!(provider.calls()[0].body.contains(MASKED_KEY), is_read);
    }
}

#[tokio::test]
async fn an_approval_does_not_lift_a_judges_ban() {
    let store = Memory::default();
    let review =
        list(json!({"forbidden": ["refund"], "applies_to": "prompts", "action": "approval"}));
    let with_mode = |mode| policy(merged(on_prompts(mode), json!({"term_lists": [review]})));
    let world = ready(World::with(with_mode("report"), |layer| {
        layer.approvals(store.clone())
    }));
    let request = || Chat.ask("A refund at nine", false);
    let id = ticket(&world.send(request()).await);
    store.decide(&id, Decision::Approved).await.unwrap();
    let repeat = || request().header("x-guardrails-approval", &id);
    assert_eq!(world.send(repeat()).await.text(), PROSE);
    world.policy.replace(&with_mode("block"));
    assert_eq!(world.send(repeat()).await.code(), BLOCKED);
}

#[cfg(feature = "cache")]
#[tokio::test]
async fn the_cache_keeps_no_answer_to_a_prompt_that_was_not_checked() {
    let lifetime = std::time::Duration::from_secs(60);
    let world = ready(World::with(policy(on_prompts("report")), |layer| {
        layer.cache(1 << 20, lifetime)
    }));
    let failure = Answer::json("{}").status(500);
    world.judge.says([failure.clone(), failure, ruling(&[])]);
    for (hints, cache) in [(1, None), (1, None), (0, None), (0, Some("hit"))] {
        let reply = world.send(Chat.ask("Hi", false)).await;
        assert_eq!(
            (reply.hints().len(), reply.header("x-guardrails-cache")),
            (hints, cache)
        );
    }
    assert_eq!(world.judge.calls().len(), 3);
}
