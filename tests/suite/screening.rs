//! Screening without HTTP, against the same call through the layer.

use serde_json::{Value, json};
use tower_guardrails::{
    GuardrailsLayer, ProviderCallContext, Rejection, RejectionCode, Role, Screening, Stage, Text,
};

use crate::support::*;

const MAIL: &str = "anna.berg@example.org";

fn begin(world: &World) -> Screening {
    let layer = GuardrailsLayer::new(world.policy.clone()).judge_client(world.judge.clone());
    layer.screening(ProviderCallContext::new()).unwrap()
}

/// What was shown, and how the stream ended.
async fn streamed(call: &Screening, deltas: &[String]) -> (String, Option<Rejection>) {
    let mut stream = call.answer_stream();
    let mut shown = String::new();
    for delta in deltas {
        match stream.push(delta) {
            Ok(text) => shown += &text,
            Err(rejection) => {
                assert_eq!(stream.push("more"), Err(rejection.clone()));
                return (shown, Some(rejection));
            }
        }
    }
    match stream.finish().await {
        Ok(rest) => (shown + &rest, None),
        Err(rejection) => (shown, Some(rejection)),
    }
}

fn hiding_mail() -> Value {
    json!([{"name": "Mail", "configurations": [1], "find": ["email"], "action": "placeholder"}])
}

#[tokio::test]
async fn outcome_text_hints_and_audit_are_those_of_the_layer() {
    let mut random = fastrand::Rng::with_seed(16);
    let (key, hidden) = (key(), "{}".to_owned());
    let words = [
        "so",
        "cheap",
        "ch**ea**p",
        "rare",
        "Grüße",
        "割引",
        &key,
        &hidden,
        MAIL,
        "refund",
    ];
    for stream in ["live", "hold"] {
        let mut lists = vec![
            list(json!({"forbidden": ["cheap"], "stream": stream})),
            list(json!({"name": "Watch", "forbidden": ["rare"], "action": "report"})),
        ];
        if stream == "hold" {
            lists.push(list(
                json!({"name": "Review", "forbidden": ["refund"], "action": "approval"}),
            ));
        }
        let world = World::new(policy(
            json!({"term_lists": lists, "filters": hiding_mail()}),
        ));
        for _ in 0..60 {
            let question = format!("I am {MAIL} with {key}");
            let call = begin(&world);
            let prompt = call.screen_prompt(&question).await.unwrap();
            let placeholder = prompt.split(' ').nth(2).unwrap();
            let chosen: Vec<_> = (0..random.usize(1..6))
                .map(|_| *random.choice(&words).unwrap())
                .collect();
            let said = chosen.join(" ").replace("{}", placeholder);
            let whole = call.screen_answer(&said).await;
            let own_trail = world.trail();

            world.provider.says([Chat.whole(said.as_str())]);
            let reply = world.send(Chat.ask(&question, false)).await;
            assert_eq!(
                world.provider.calls()[0].json()["messages"][0]["content"],
                prompt
            );
            assert_eq!(world.trail(), own_trail, "{said}");
            let expected = reply
                .report()
                .rejection()
                .map_or_else(|| Ok(reply.text()), Err);
            assert_eq!(whole, expected, "{said}");
            assert_eq!(call.report().hints(), reply.report().hints());

            let call = begin(&world);
            call.screen_prompt(&question).await.unwrap();
            let (shown, rejection) = streamed(&call, &pieces(&said, random.usize(1..8))).await;
            assert!(!leaks_key(&shown), "{said}");
            match expected {
                Ok(text) => assert_eq!((shown, rejection), (text, None)),
                Err(expected) => {
                    assert_eq!(rejection.unwrap().code(), expected.code());
                    assert!(
                        !shown.contains("ch") && (stream == "live" || shown.is_empty()),
                        "{shown}"
                    );
                }
            }
            world.trail();
        }
    }
}

#[tokio::test]
async fn a_live_stream_releases_text_before_its_end() {
    for (stream, early) in [("live", "Good morning, "), ("hold", "")] {
        let mut answer = begin(&World::new(bans_cheap(stream))).answer_stream();
        let shown = ["Good ", "morning, ", "che"].map(|delta| answer.push(delta).unwrap());
        assert_eq!(shown.concat(), early);
        assert_eq!(
            shown.concat() + &answer.finish().await.unwrap(),
            "Good morning, che"
        );
    }
}

#[tokio::test]
async fn judges_decide_on_whole_answers_and_streams() {
    for (mode, is_blocked) in [("block", true), ("report", false)] {
        let world = World::new(policy(judges(mode, "off")));
        world.judge.says([ruling(&[(1, "after dawn")])]);
        let call = begin(&world);
        assert_eq!(call.screen_answer(PROSE).await.is_err(), is_blocked);
        let call = begin(&world);
        let (shown, rejection) = streamed(&call, &pieces(PROSE, 5)).await;
        assert_eq!(
            (shown.is_empty(), rejection.is_some()),
            (is_blocked, is_blocked)
        );
        assert_eq!(call.report().hints().len(), usize::from(!is_blocked));
        assert_eq!(world.judge.calls().len(), 2);
    }
}

#[tokio::test]
async fn a_stream_that_is_dropped_is_audited_as_not_judged() {
    let world = World::new(policy(judges("report", "off")));
    let mut stream = begin(&world).answer_stream();
    stream.push(PROSE).unwrap();
    drop(stream);
    assert_eq!(world.trail(), ["answer rule-set-judge not_checked"]);
}

#[tokio::test]
async fn the_first_retry_is_asked_for_and_the_second_is_a_denial() {
    let world = World::new(one_list(
        json!({"forbidden": ["cheap"], "action": "retry", "feedback": true}),
    ));
    let call = begin(&world);
    let first = call.screen_answer("So cheap").await.unwrap_err();
    assert!(first.asks_for_retry() && first.feedback().unwrap().contains("cheap"));
    let second = streamed(&call, &pieces("Still cheap", 2)).await.1.unwrap();
    assert_eq!(
        (second.asks_for_retry(), second.feedback(), second.code()),
        (false, None, RejectionCode::Blocked)
    );
    assert_eq!(
        world.trail(),
        ["answer term-list retried", "answer term-list blocked"]
    );

    let call = begin(&world);
    call.screen_answer("So cheap").await.unwrap_err();
    assert_eq!(
        (
            call.screen_answer("Fine").await.as_deref(),
            call.report().rejection()
        ),
        (Ok("Fine"), None)
    );
}

#[tokio::test]
async fn turns_have_their_roles_and_a_tool_call_is_ruled_and_restored() {
    let world = World::new(policy(json!({
        "filters": hiding_mail(),
        "term_lists": [list(json!({"forbidden": ["rival"], "applies_to": "prompts", "turns": "latest"}))],
        "tool_rules": [{"name": "Mail", "configurations": [1], "argument": "to", "unless": "@example[.]org$"}],
    })));
    let call = begin(&world);
    let turns = |last: Text| {
        [
            Text::new(Role::System, "Name no rival."),
            Text::new(Role::User, "A rival?"),
            Text::new(Role::Assistant, json!({"to": MAIL}).to_string()).with_tool_name("send"),
            Text::new(Role::User, ""),
            last,
        ]
    };
    let result = Text::new(Role::Tool, "the rival wrote").with_result_of("read");
    assert_eq!(
        call.screen_texts(Stage::Prompt, turns(result))
            .await
            .unwrap_err()
            .list(),
        Some("Brand")
    );
    let sent = call
        .screen_texts(Stage::Prompt, turns(Text::new(Role::User, MAIL)))
        .await
        .unwrap();
    let arguments = json!({"to": sent[4]}).to_string();
    assert!(sent[4].starts_with("EMAIL_"));
    assert_eq!(sent[..4], ["Name no rival.", "A rival?", &arguments, ""]);

    let calling = |arguments: &str| {
        [
            Text::new(Role::Assistant, "On it."),
            Text::new(Role::Assistant, arguments).with_tool_name("send"),
        ]
    };
    let restored = call
        .screen_texts(Stage::Answer, calling(&arguments))
        .await
        .unwrap();
    assert_eq!(
        restored,
        ["On it.".to_owned(), json!({"to": MAIL}).to_string()]
    );
    let refused = call
        .screen_texts(Stage::Answer, calling(r#"{"to": "eve@other.test"}"#))
        .await;
    assert_eq!(refused.unwrap_err().tool(), Some("send"));
}

#[tokio::test]
async fn limits_and_an_unknown_configuration_refuse() {
    let mut keys = json!({"limits": {"request_bytes": 200, "answer_bytes": 200}});
    keys["term_lists"] = json!([list(json!({"forbidden": ["cheap"]}))]);
    let world = World::new(policy(keys));
    let (call, long) = (begin(&world), "word ".repeat(50));
    assert_eq!(call.screen_prompt(&long).await.unwrap_err().status(), 413);
    // That call's answers now get its prompt's rejection.
    let call = begin(&world);
    assert_eq!(
        call.screen_answer(&long).await.unwrap_err().code(),
        RejectionCode::NotChecked
    );
    let (shown, rejection) = streamed(&call, &pieces(&long, 5)).await;
    assert_eq!(
        (shown.as_str(), rejection.unwrap().code()),
        ("", RejectionCode::NotChecked)
    );

    let unknown = GuardrailsLayer::new(world.policy)
        .screening(ProviderCallContext::new().with_configuration(7));
    assert_eq!(unknown.unwrap_err().code(), RejectionCode::BadRequest);
}

#[tokio::test]
async fn a_rejection_is_read_back_from_its_details() {
    let world = World::new(bans_cheap("hold"));
    let reply = world.answered(Chat.whole("So cheap")).await;
    let read: Rejection = serde_json::from_value(reply.details()).unwrap();
    assert_eq!(
        (read.code(), read.stage(), read.list()),
        (RejectionCode::Blocked, Stage::Answer, Some("Brand"))
    );
    assert_eq!(json!(read), reply.details());
    let foreign = merged(reply.details(), json!({"code": "rate_limit"}));
    assert!(serde_json::from_value::<Rejection>(foreign).is_err());
}

#[tokio::test]
async fn no_answer_passes_until_the_prompt_has() {
    let call = begin(&World::new(one_list(
        json!({"forbidden": ["rival"], "applies_to": "prompts"}),
    )));
    let rejection = call.screen_prompt("A rival?").await.unwrap_err();
    assert_eq!(call.screen_answer("Fine").await, Err(rejection.clone()));
    assert_eq!(call.answer_stream().push("Fine. "), Err(rejection));
    call.screen_prompt("A friend?").await.unwrap();
    assert_eq!(call.screen_answer("Fine").await.as_deref(), Ok("Fine"));
}
