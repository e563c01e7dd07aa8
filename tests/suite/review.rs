//! What callers, reviewers and the audit log learn of a call that is stopped.

use std::time::UNIX_EPOCH;

use serde_json::{Value, json};
use tower_guardrails::{ApprovalStore, Decision, SuspendedCall};

use crate::approvals::{Memory, replica, ticket};
use crate::support::*;

/// An answer with a tool call, as if it had been saved just now.
pub(crate) fn saved_by_the_first_release() -> SuspendedCall {
    let record = include_str!("../fixtures/approval-v1-account.json");
    let mut record: Value = serde_json::from_str(record).unwrap();
    record["created"] = json!(UNIX_EPOCH.elapsed().unwrap().as_secs());
    serde_json::from_value(record).unwrap()
}

fn payment(key: &str) -> Value {
    json!({"kind": "refund", "euros": 9500.25, "final": true, "auth": [key]})
}

#[tokio::test]
async fn the_reviewer_gets_each_tool_call_whole_and_masked() {
    let store = Memory::default();
    let world = replica(&store, &[]);
    for format in Format::ALL.into_iter().filter(|it| it.has_tools()) {
        for stream in [false, true] {
            let said = Said::tool("On it.", "pay", payment(&key()));
            world.provider.says([format.answer(said, stream)]);
            let id = ticket(&world.send(format.ask("Hi", stream)).await);
            let call = store.get(&id).await.unwrap().unwrap();
            let calls: Vec<(&str, Value)> = call
                .tool_calls()
                .map(|it| (it.name(), serde_json::from_str(it.arguments()).unwrap()))
                .collect();
            assert_eq!(calls, [("pay", payment(MASKED_KEY))], "{format:?} {stream}");
            assert!(!leaks_key(&json!(call.answer()).to_string()));
        }
    }
}

#[tokio::test]
async fn very_many_texts_are_saved_joined_and_none_is_lost() {
    let store = Memory::default();
    let world = replica(&store, &[]);
    let mut rows: Vec<String> = (0..20_000).map(|n| format!("row {n}")).collect();
    let said = Said::tool("refund", "put", json!([rows, key()]));
    let id = ticket(&world.answered(Chat.whole(said)).await);
    let call = store.get(&id).await.unwrap().unwrap();
    assert!(call.answer().len() < 10_000);
    rows.push(MASKED_KEY.to_owned());
    assert!(
        call.answer()[1..]
            .iter()
            .flat_map(|it| it.as_str().lines())
            .eq(&rows)
    );
}

#[cfg(feature = "cli")]
#[tokio::test]
async fn show_prints_whole_calls_and_the_single_arguments_of_older_records() {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite:{}", folder.path().join("calls.db").display());
    let store = tower_guardrails::SqlStore::connect(&url).await.unwrap();
    let answer = Chat.whole(Said::tool("On it.", "pay", payment(&key())));
    let new = ticket(&replica(&store, &[]).answered(answer).await);
    let old = saved_by_the_first_release();
    store.insert(old.clone()).await.unwrap();
    let whole = format!(
        "\nTool calls\n  call to pay:\n  | {}\n",
        payment(MASKED_KEY)
    );
    for (id, end) in [
        (&*new, &*whole),
        (old.id(), "  argument to pay:\n  | refund\n"),
    ] {
        let (_, out, _) =
            crate::command::guardrails(&["approvals", "--store", &url, "show", id], b"");
        assert!(out.ends_with(&format!("  | On it.\n{end}")), "{out}");
    }
}

#[tokio::test]
async fn a_suspension_its_denial_and_its_release_are_audited_with_its_id() {
    let store = Memory::default();
    let world = replica(&store, &[]);
    for (decision, outcome) in [
        (Decision::Approved, "reported"),
        (Decision::Denied, "blocked"),
    ] {
        let reply = world.answered(Chat.whole("refund")).await;
        let id = ticket(&reply);
        let repeat = || {
            world.send(
                Chat.ask("Hello", false)
                    .header("x-guardrails-approval", &id),
            )
        };
        for reply in [reply, repeat().await] {
            assert_eq!(
                reply.rejection().message().matches("must review").count(),
                1
            );
        }
        assert!(store.decide(&id, decision).await.unwrap());
        repeat().await;
        let events = json!(world.events());
        let facts =
            |event: &Value| json!([event["guardrail"], event["outcome"], event["approval_id"]]);
        assert_eq!(
            events
                .as_array()
                .unwrap()
                .iter()
                .map(facts)
                .collect::<Value>(),
            json!([
                ["term-list", "approval_required", id],
                ["approval", outcome, id]
            ])
        );
    }
}

#[tokio::test]
async fn a_blocked_prompt_says_so_if_only_an_earlier_turn_is_the_cause() {
    let world = World::new(one_list(
        json!({"forbidden": ["cheap"], "applies_to": "prompts"}),
    ));
    let user = |text| json!({"role": "user", "content": text});
    let model = || json!({"role": "assistant", "content": "Well"});
    let tool_step = json!({"role": "assistant", "content": null, "tool_calls": []});
    for (messages, is_earlier) in [
        (json!([user("cheap"), model(), user("fine")]), true),
        (
            json!([user("cheap"), tool_step, {"role": "tool", "content": "fine"}]),
            true,
        ),
        (json!([user("cheap"), model(), user("cheap")]), false),
        (json!([user("cheap"), user("fine")]), false),
        (json!([user("cheap"), model()]), false),
    ] {
        let body = json!({"messages": messages}).to_string();
        let reply = world.send(post("/v1/chat/completions", body)).await;
        assert_eq!(
            reply.rejection().message().contains("earlier turn"),
            is_earlier,
            "{messages}"
        );
    }
}

#[tokio::test]
async fn a_stopped_answer_keeps_its_cors_headers_request_id_and_usage() {
    let usage = json!({"usage": {"total_tokens": 8}});
    let whole = merged(
        json!({"choices": [{"message": {"content": "cheap"}}]}),
        usage,
    );
    for action in ["block", "approval", "retry"] {
        let world = World::new(one_list(json!({"forbidden": ["cheap"], "action": action})));
        for answer in [Answer::json(&whole), Chat.stream("cheap")] {
            let kept = [
                ("access-control-allow-origin", "https://app.test"),
                ("x-request-id", "req_1"),
            ];
            let mut answer = answer.header("etag", "\"1\"").header("x-echo", "cheap");
            for (name, value) in kept {
                answer = answer.header(name, value);
            }
            let reply = world.answered(answer).await;
            assert_eq!(
                (reply.status, reply.header("etag"), reply.header("x-echo")),
                (400, None, None)
            );
            for (name, value) in kept {
                assert_eq!(reply.header(name), Some(value));
            }
            let events = world.events();
            assert_eq!(events.len(), world.provider.calls().len());
            for event in events {
                let event = json!(event);
                assert_eq!(event["usage"], json!({"total_tokens": 8}), "{event}");
                assert_eq!(event["provider_request_id"], "req_1");
            }
        }
    }
}
