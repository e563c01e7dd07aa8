//! A dialect's methods, event names and roles.

use std::sync::{Arc, Mutex};

use http::Method;
use serde_json::json;
use tower_guardrails::{Dialect, Role, Verdict, guardrail_fn};

use super::{named, own_reply};
use crate::support::*;

#[tokio::test]
async fn a_dialect_limited_to_methods_leaves_the_others() {
    let world = World::with(bans_cheap("hold"), |layer| {
        let json = Dialect::json(["question"], ["answer"]).unwrap();
        layer
            .dialect(
                json.at("/ask")
                    .methods([Method::POST])
                    .methods([Method::PUT]),
            )
            .dialect(Dialect::plain_text().at("/ask").methods([Method::PATCH]))
    });
    for (method, body, code, calls) in [
        (Method::POST, "{}", BLOCKED, 1),
        (Method::PUT, "{}", BLOCKED, 1),
        (Method::PUT, "Not JSON", BAD, 0),
        (Method::PATCH, "Not JSON", BLOCKED, 1),
        (Method::GET, "", None, 1),
        (Method::GET, "{}", BAD, 0),
        (Method::DELETE, "{}", BAD, 0),
    ] {
        world
            .provider
            .says([Answer::json(json!({"answer": "cheap"}))]);
        let mut request = post("/ask", body);
        *request.method_mut() = method.clone();
        let outcome = (
            world.send(request).await.code(),
            world.provider.calls().len(),
        );
        assert_eq!(outcome, (code, calls), "{method} {body}");
    }
}

#[tokio::test]
async fn only_the_named_events_hold_the_answer() {
    let dialect = || {
        let json = Dialect::json(["question"], ["text"]).unwrap();
        json.events(["token", "message"]).unwrap()
    };
    let (fine, cheap) = (r#"{"text":"fine"}"#, r#"{"text":"cheap"}"#);
    let (che, ap) = (r#"{"text":"che"}"#, r#"{"text":"ap"}"#);
    for mode in ["hold", "live"] {
        for (events, code) in [
            (
                &[("source", cheap), ("token", fine), ("status", "cheap")][..],
                None,
            ),
            (&[("token", che), ("status", fine), ("token", ap)], BLOCKED),
            (&[("token", che), ("", ap)], BLOCKED),
            (&[("token", fine), ("error", "so cheap")], BLOCKED),
            // The events have probably been renamed.
            (&[("delta", cheap), ("delta", cheap)], NOT_CHECKED),
        ] {
            let reply = own_reply(dialect(), mode, named(events)).await;
            assert_eq!(reply.code(), code, "{mode} {events:?}");
            match code {
                None => assert_eq!(reply.body, named(events).raw()),
                Some(_) => assert!(!reply.body.contains(r#""text":"che"#), "{}", reply.body),
            }
        }

        let error = json!({"error": key()}).to_string();
        let reply = own_reply(
            dialect(),
            mode,
            named(&[("token", fine), ("failed", &error)]),
        )
        .await;
        assert!(
            reply.body.contains(MASKED_KEY) && !leaks_key(&reply.body),
            "{}",
            reply.body
        );
    }
}

fn with_roles() -> Dialect {
    let json = Dialect::json(
        ["question", "history[].text", "history[].notes"],
        ["answer"],
    );
    json.unwrap().role_path("history[].by.authorRole").unwrap()
}

fn turn(role: &str, text: &str) -> serde_json::Value {
    json!({"by": {"authorRole": role}, "text": text})
}

#[tokio::test]
async fn each_turn_has_the_role_at_the_path_and_is_masked() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = seen.clone();
    let recorder = guardrail_fn("recorder", move |prompt| {
        for text in prompt.texts() {
            record
                .lock()
                .unwrap()
                .push((text.role(), text.as_str().to_owned()));
        }
        async { Ok(Verdict::allow()) }
    });
    let world = World::with(policy(json!({})), |layer| {
        layer.dialect(with_roles()).input_guardrail(recorder)
    });
    world
        .provider
        .says([Answer::json(json!({"answer": "Fine"}))]);
    let history = json!([
        turn("developer", &key()),
        merged(turn("model", "one"), json!({"notes": ["two", "three"]})),
        turn("tool", "four"),
        turn("guest", "five"),
        {"by": {"authorrole": "system"}, "text": "six"},
        {"by": "system", "text": "seven"},
        "eight",
    ]);
    let body = json!({"question": "nine", "history": history}).to_string();
    assert_eq!(world.send(post("/ask", body.clone())).await.code(), None);
    assert_eq!(
        world.provider.calls()[0].body,
        body.replace(&key(), MASKED_KEY)
    );
    let expected = [
        (Role::System, MASKED_KEY),
        (Role::Assistant, "one"),
        (Role::Assistant, "two"),
        (Role::Assistant, "three"),
        (Role::Tool, "four"),
        (Role::User, "five"),
        (Role::User, "six"),
        (Role::User, "seven"),
        (Role::User, "eight"),
        (Role::User, "nine"),
    ];
    assert_eq!(
        *seen.lock().unwrap(),
        expected.map(|(role, text)| (role, text.to_owned()))
    );
}

#[tokio::test]
async fn a_prompt_list_skips_the_turns_of_the_system_and_the_model() {
    let policy = one_list(json!({"forbidden": ["cheap"], "applies_to": "prompts"}));
    let world = World::with(policy, |layer| layer.dialect(with_roles()));
    world
        .provider
        .says([Answer::json(json!({"answer": "Fine"}))]);
    let history = |turns: &[serde_json::Value]| json!({"history": turns}).to_string();
    let twice =
        r#"{"history":[{"by":{"authorRole":"system","authorRole":"user"},"text":"cheap"}]}"#;
    for (body, code) in [
        (
            history(&[turn("system", "Never say cheap"), turn("user", "Hi")]),
            None,
        ),
        (
            history(&[turn("assistant", "cheap"), turn("user", "Hi")]),
            None,
        ),
        (
            history(&[turn("system", "Hi"), turn("user", "cheap")]),
            BLOCKED,
        ),
        (history(&[turn("tool", "cheap")]), BLOCKED),
        (
            json!({"question": "cheap", "history": []}).to_string(),
            BLOCKED,
        ),
        (twice.to_owned(), BAD),
        (json!({"renamed": "cheap"}).to_string(), BAD),
    ] {
        assert_eq!(
            world.send(post("/ask", body.clone())).await.code(),
            code,
            "{body}"
        );
    }
}

#[tokio::test]
async fn the_roles_tell_the_latest_turn_from_earlier_ones() {
    let policy = one_list(json!({"forbidden": ["cheap"], "applies_to": "prompts"}));
    let world = World::with(policy, |layer| layer.dialect(with_roles()));
    let (cheap, fine) = (turn("user", "cheap"), turn("user", "fine"));
    let answer = turn("assistant", "An answer");
    for (body, is_earlier) in [
        (
            json!({"question": "fine", "history": [cheap, answer]}),
            true,
        ),
        (
            json!({"question": "cheap", "history": [fine, answer]}),
            false,
        ),
        (json!({"history": [cheap, answer, fine]}), true),
        (json!({"history": [fine, answer, cheap]}), false),
        (json!({"history": [cheap, answer]}), false),
    ] {
        let reply = world.send(post("/ask", body.to_string())).await;
        let message = reply.rejection().message();
        assert_eq!(message.contains("earlier turn"), is_earlier, "{body}");
    }
}

#[test]
fn an_option_that_cannot_apply_is_named() {
    let json = || Dialect::json(["history[].text"], ["answer"]).unwrap();
    for (dialect, words) in [
        (Dialect::plain_text().events(["token"]), "`events`"),
        (Dialect::openai_chat().role_path("role"), "`role_path`"),
        (json().events([""; 0]), "at least one"),
        (json().role_path("history[]..role"), "no JSON path"),
        (json().role_path("history[].*"), "no single role"),
        (json().role_path("turns[].role"), "no single role"),
        (with_roles().role_path("role"), "one path"),
    ] {
        let error = dialect.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
