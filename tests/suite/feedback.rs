//! A retry that tells the model what was wrong.

use serde_json::{Value, json};
use tower_guardrails::{Policy, Verdict, sync_guardrail_fn};

use crate::support::*;

fn telling(keys: Value) -> World {
    let list = json!({"forbidden": ["cheap"], "action": "retry", "feedback": true});
    World::new(one_list(merged(list, keys)))
}

/// The two requests of a Chat call that is retried.
async fn requests(world: &World, first: impl Into<Said>) -> [String; 2] {
    world
        .provider
        .says([Chat.whole(first), Chat.whole("Fine.")]);
    assert_eq!(world.send(Chat.ask("Hello", false)).await.text(), "Fine.");
    [0, 1].map(|at| world.provider.calls()[at].body.clone())
}

#[tokio::test]
async fn each_dialect_gets_one_more_turn_of_the_user() {
    let world = telling(json!({"message": "Say \"affordable\"."}));
    for format in Format::ALL {
        for stream in [false, true] {
            world
                .provider
                .says(["So cheap", "Fine."].map(|said| format.answer(said, stream)));
            let reply = world
                .send(format.ask("Hello", stream).header("content-length", "1"))
                .await;
            assert_eq!(format.text(&reply), "Fine.");
            let [first, second] = &world.provider.calls()[..] else {
                panic!("{format:?} was not asked twice");
            };
            let (list, text) = match format {
                Format::Completions => {
                    assert_eq!(second.body, first.body);
                    continue;
                }
                Format::OllamaGenerate => ("", "/prompt"),
                Format::Responses => ("/input", "/input/1/content"),
                Format::Gemini | Format::GeminiArray => ("/contents", "/contents/1/parts/0/text"),
                _ => ("/messages", "/messages/1/content"),
            };
            let json = second.json();
            let told = json.pointer(text).unwrap().as_str().unwrap();
            assert!(
                told.contains("forbids: cheap. Say \"affordable\"."),
                "{told}"
            );
            assert!(list.is_empty() || json.pointer(list).unwrap()[1]["role"] == "user");
            assert!(second.body.contains("Hello"));
            assert_eq!(
                second.head.headers["content-length"],
                second.body.len().to_string()
            );
        }
    }
}

#[tokio::test]
async fn bedrock_gets_it_in_the_users_last_turn() {
    let world = telling(json!({}));
    world
        .provider
        .says(["So cheap", "Fine."].map(|text| bedrock::whole(json!([{"text": text}]), json!({}))));
    let body = json!({"messages": [{"role": "user", "content": [{"text": "Hello"}]}]});
    assert_eq!(
        world
            .send(post("/model/m/converse", body.to_string()))
            .await
            .status,
        200
    );
    let messages = world.provider.calls()[1].json()["messages"].take();
    assert_eq!(messages.as_array().unwrap().len(), 1);
    assert!(
        messages[0]["content"][1]["text"]
            .as_str()
            .unwrap()
            .contains("cheap")
    );
}

#[tokio::test]
async fn a_concealed_list_tells_no_term_and_a_plain_retry_nothing() {
    let [_, second] = requests(&telling(json!({"conceal": true})), "So cheap").await;
    assert!(second.contains("Brand") && !second.contains("cheap"));
    let [first, second] = requests(&telling(json!({"feedback": false})), "So cheap").await;
    assert_eq!(first, second);
}

#[tokio::test]
async fn every_kind_of_rule_and_a_verdict_can_give_it() {
    let rule = |keys| {
        json!([merged(
            json!({"name": "Rule", "configurations": [1], "action": "retry", "feedback": true}),
            keys
        )])
    };
    let mut cases = vec![
        (
            json!({"filters": rule(json!({"find": ["email"]}))}),
            Said::from("Ask ben@example.org"),
            "email",
        ),
        (
            json!({"tool_rules": rule(json!({}))}),
            Said::tool("", "erase", json!({})),
            "erase",
        ),
    ];
    if cfg!(feature = "links") {
        cases.push((
            json!({"link_rules": rule(json!({}))}),
            "See https://other.test/x".into(),
            "other.test",
        ));
    }
    for (keys, said, told) in cases {
        let [_, second] = requests(&World::new(policy(keys)), said).await;
        assert!(
            second.contains(told) && !second.contains("ben@"),
            "{second}"
        );
    }

    let brief = sync_guardrail_fn("brief", |answer| match answer.attempt() {
        1 => Verdict::retry("Too long.").with_feedback(format!("Be brief, and drop {}", key())),
        _ => Verdict::allow(),
    });
    let world = World::with(Policy::default(), |layer| layer.output_guardrail(brief));
    let [_, second] = requests(&world, "Long").await;
    assert!(second.contains("Be brief") && !leaks_key(&second) && !second.contains("Too long"));
}

#[test]
fn feedback_without_a_retry_draws_a_warning() {
    let warnings = telling(json!({"action": "block"})).policy.warnings();
    assert!(warnings[0].to_string().contains("remove `feedback`"));
}

#[tokio::test]
async fn a_list_sets_how_long_an_answer_must_be_for_its_required_terms() {
    for (min_words, code) in [(0, BLOCKED), (3, BLOCKED), (4, None)] {
        let world = World::new(one_list(
            json!({"required": ["advice"], "min_words": min_words}),
        ));
        assert_eq!(world.answered(Chat.whole("Buy it now")).await.code(), code);
    }
}
