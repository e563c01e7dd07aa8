//! What providers keep between calls: signatures, conversations, containers and accounts.

use http::Request;
use serde_json::{Value, json};
use tower_guardrails::{ApprovalStore, Decision, GuardBody};

use crate::approvals::{Memory, replica, ticket};
use crate::support::*;

const ACCOUNTS: [&str; 5] = [
    "openai-organization",
    "openai-project",
    "anthropic-workspace-id",
    "anthropic-user-profile-id",
    "x-goog-user-project",
];

fn request(format: Format, members: Value) -> Request<GuardBody> {
    let (path, body) = match format {
        Format::Anthropic => (
            "/v1/messages",
            json!({"messages": [{"role": "user", "content": "Go on"}]}),
        ),
        _ => ("/v1/responses", json!({"input": "Go on"})),
    };
    post(path, merged(body, members).to_string())
}

#[tokio::test]
async fn masked_thinking_goes_back_empty_with_its_signature() {
    let world = World::new(policy(json!({})));
    let turns = |thinking: &str| {
        let block = json!({"type": "thinking", "thinking": thinking, "signature": "c2ln"});
        json!({"messages": [{"role": "assistant", "content": [block]}, {"role": "user", "content": "Go on"}]})
    };
    for (thinking, expected) in [
        ("It is sk-***.\n", ""),
        ("Nothing * here", "Nothing * here"),
    ] {
        world.provider.says([Format::Anthropic.whole("ok")]);
        world
            .send(request(Format::Anthropic, turns(thinking)))
            .await;
        assert_eq!(world.provider.calls()[0].body, turns(expected).to_string());
    }
}

#[tokio::test]
async fn a_turn_of_a_stored_conversation_is_not_sent_twice() {
    let world = World::new(one_list(json!({"forbidden": ["cheap"], "action": "retry"})));
    for (members, code, calls) in [
        (json!({"conversation": "conv_1"}), BLOCKED, 1),
        (json!({"conversation": {"id": "conv_1"}}), BLOCKED, 1),
        (
            json!({"conversation": null, "previous_response_id": "r"}),
            None,
            2,
        ),
    ] {
        world
            .provider
            .says(["cheap", "fine"].map(|it| Format::Responses.whole(it)));
        let reply = world.send(request(Format::Responses, members)).await;
        assert_eq!((reply.code(), world.provider.calls().len()), (code, calls));
    }
}

#[cfg(feature = "cache")]
#[tokio::test]
async fn the_cache_is_bypassed_for_state_that_changes() {
    use crate::cache::{cached, is_hit};

    let tool = |container| json!({"tools": [{"type": "code_interpreter", "container": container}]});
    for (format, members, is_cached) in [
        (Format::Responses, json!({"conversation": "conv_1"}), false),
        (Format::Responses, tool(json!("cntr_1")), false),
        (Format::Anthropic, json!({"container": "c_1"}), false),
        (
            Format::Responses,
            json!({"previous_response_id": "r"}),
            true,
        ),
        (Format::Anthropic, json!({"container": null}), true),
    ] {
        let world = cached(policy(json!({})));
        world.provider.says([format.whole("ok")]);
        for expected in [false, is_cached] {
            assert_eq!(
                is_hit(&world, request(format, members.clone())).await,
                expected,
                "{members}"
            );
        }
    }
}

#[cfg(feature = "cache")]
#[tokio::test]
async fn the_cache_tells_accounts_apart_and_honours_vary() {
    use crate::cache::{cached, is_hit};

    let mut cases = vec![
        ("x-tenant", "Accept, X-Tenant", [false, true, false, true]),
        ("x-tenant", "accept", [false, true, true, true]),
        ("x-tenant", "accept, *", [false; 4]),
    ];
    cases.extend(ACCOUNTS.map(|name| (name, "accept", [false, true, false, true])));
    for (name, vary, hits) in cases {
        let world = cached(policy(json!({})));
        world.provider.says([Chat.whole("ok").header("vary", vary)]);
        for (value, expected) in ["a", "a", "b", "b"].into_iter().zip(hits) {
            let request = Chat.ask("Hi", false).header(name, value);
            assert_eq!(is_hit(&world, request).await, expected, "{name} {vary}");
        }
    }
}

#[tokio::test]
async fn an_approval_is_for_one_account() {
    let store = Memory::default();
    let world = replica(&store, &[]);
    world.provider.says([Chat.whole("ok")]);
    for name in ACCOUNTS {
        let id = ticket(
            &world
                .send(Chat.ask("refund", false).header(name, "a"))
                .await,
        );
        assert!(store.decide(&id, Decision::Approved).await.unwrap());
        let repeat = || {
            Chat.ask("refund", false)
                .header("x-guardrails-approval", &id)
        };
        assert_eq!(world.send(repeat()).await.code(), BAD);
        assert_eq!(world.send(repeat().header(name, "b")).await.code(), BAD);
        assert_eq!(world.send(repeat().header(name, "a")).await.code(), None);
    }
}

#[tokio::test]
async fn an_approval_that_the_first_release_saved_for_an_account_resumes() {
    let store = Memory::default();
    let call = crate::review::saved_by_the_first_release();
    let id = call.id().to_owned();
    store.insert(call).await.unwrap();
    assert!(store.decide(&id, Decision::Approved).await.unwrap());
    let body = r#"{"messages":[{"role":"user","content":"Hello"}]}"#;
    let repeat = post("/v1/chat/completions", body)
        .header("openai-organization", "org-north")
        .header("x-guardrails-approval", &id);
    assert_eq!(replica(&store, &[]).send(repeat).await.text(), "On it.");
}
