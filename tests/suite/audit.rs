//! Audit events, and what must never be in them.

use serde_json::json;
use tower_guardrails::{Verdict, guardrail_fn};

use crate::support::*;

#[tokio::test]
async fn each_thing_that_a_guardrail_does_is_one_event() {
    let lists = ["report", "approval", "retry", "block"].map(|action| {
        list(json!({"name": action, "forbidden": [action], "action": action, "conceal": true}))
    });
    let world = World::new(policy(merged(
        judges("block", "off"),
        json!({ "term_lists": lists }),
    )));
    let key = key();
    for (text, judge, trail) in [
        ("fine", ruling(&[]), &[][..]),
        (
            &format!("{key} {key} report"),
            ruling(&[]),
            &[
                "answer secret-redaction redacted",
                "answer term-list reported",
            ],
        ),
        (
            "approval",
            ruling(&[]),
            &["answer term-list approval_required"],
        ),
        (
            "retry",
            ruling(&[]),
            &["answer term-list retried", "answer term-list blocked"],
        ),
        (
            PROSE,
            ruling(&[(1, "dawn"), (1, "an hour")]),
            &["answer rule-set-judge blocked"],
        ),
        (
            PROSE,
            Answer::json("{}"),
            &["answer rule-set-judge not_checked"],
        ),
    ] {
        for stream in [false, true] {
            world.judge.says([judge.clone()]);
            world.answered(Chat.answer(text, stream)).await;
            assert_eq!(world.trail(), trail, "{text}");
        }
    }
    world
        .answered_under(further(&[]).with_correlation_id("c-1"), Chat.whole("block"))
        .await;
    let mut event = json!(world.events()[0]);
    assert!(humantime::parse_rfc3339(event["time"].take().as_str().unwrap()).is_ok());
    let expected = json!({"time": null, "correlation_id": "c-1", "configuration": 1, "stage": "answer", "guardrail": "term-list", "outcome": "blocked", "list": "block", "terms": ["block"]});
    assert_eq!(event, expected);
}

#[tokio::test]
async fn a_live_stream_is_audited_once() {
    let world = World::new(one_list(json!({"forbidden": ["rare"], "action": "report"})));
    world
        .provider
        .says([Chat.stream(&*format!("{0} rare {0} rare", key()))]);
    world.send(Chat.ask(&key(), true)).await;
    assert_eq!(
        world.trail(),
        [
            "prompt secret-redaction redacted",
            "answer secret-redaction redacted",
            "answer term-list reported"
        ]
    );
}

#[tokio::test]
async fn no_event_or_debug_output_holds_text() {
    let spy = guardrail_fn("spy", |content| async move {
        Ok(Verdict::hint(format!(
            "{content:?} {:?}",
            content.redact(|it| it.as_str().repeat(2))
        )))
    });
    let world = World::with(policy(judges("report", "off")), |layer| {
        layer.input_guardrail(spy)
    });
    world.provider.says([Chat.whole(PROSE)]);
    world.judge.says([ruling(&[(1, "after dawn")])]);
    let reply = world
        .send(
            Chat.ask("Nougat", false)
                .context(further(&[]).with_caller_id("anna")),
        )
        .await;
    let events = world.events();
    assert_eq!(
        (events[1].rules(), reply.hints().len()),
        (&["Name no time of day.".to_owned()][..], 2)
    );
    let written = format!(
        "{events:?} {} {:?} {:?}",
        json!(events),
        reply.report(),
        world.policy
    );
    assert!(
        !written.contains("Nougat") && !written.contains("dawn"),
        "{written}"
    );
    // Events name the caller, but a context's `Debug` output does not.
    assert_eq!(events[0].caller_id(), Some("anna"));
    assert!(!format!("{:?}", reply.report()).contains("anna"));
}
