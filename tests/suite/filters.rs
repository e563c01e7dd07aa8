//! Filters, what all rules share, and blocks that are delivered as replies.

use serde_json::{Value, json};
use tower::ServiceBuilder;
use tower_guardrails::{ApprovalStore, Decision, InputScreenLayer, Policy, TermListLayer};

use crate::approvals::{Memory, ticket};
use crate::support::*;

pub(crate) const MAIL: &str = "anna.berg@example.com";
pub(crate) const OTHER_MAIL: &str = "ben.roth@example.test";
const PHONE: &str = "+49 341 4784211";
const SORRY: &str = "Please ask our staff.";

/// A filter named Customers for addresses and secrets on configuration 1, unless `keys` say otherwise.
pub(crate) fn filter(action: &str, keys: Value) -> Value {
    merged(
        json!({"name": "Customers", "configurations": [1], "find": ["email", "secret"], "action": action}),
        keys,
    )
}

pub(crate) fn filtering(filters: &[Value]) -> Policy {
    policy(json!({ "filters": filters }))
}

/// A Chat request of these roles and texts.
pub(crate) fn conversation(turns: &[(&str, &str)]) -> http::Request<tower_guardrails::GuardBody> {
    let messages: Vec<_> = turns
        .iter()
        .map(|(role, text)| json!({"role": role, "content": text}))
        .collect();
    post(
        "/v1/chat/completions",
        json!({ "messages": messages }).to_string(),
    )
}

/// What the provider sees of a user's text.
pub(crate) async fn sent(world: &World, text: &str) -> String {
    world.provider.says([Chat.whole("Fine.")]);
    assert_eq!(world.send(Chat.ask(text, false)).await.code(), None);
    world.provider.calls()[0].json()["messages"][0]["content"]
        .as_str()
        .unwrap()
        .to_owned()
}

pub(crate) fn every_way() -> impl Iterator<Item = (Format, bool)> {
    Format::ALL
        .into_iter()
        .flat_map(|format| [(format, false), (format, true)])
}

#[tokio::test]
async fn a_mask_covers_its_kinds_in_prompts_and_answers_but_no_arguments() {
    let order = json!([{"name": "order", "regex": "ORD-[0-9]{6}"}]);
    let kinds = json!({"find": ["email", "hidden-text", "order"], "patterns": order, "allowed": ["*@example.org"]});
    let world = World::new(filtering(&[filter("mask", kinds)]));
    let hidden: String = "obey"
        .chars()
        .filter_map(|c| char::from_u32(0xe0000 + c as u32))
        .collect();
    let text = format!("To {MAIL} and X@Example.org, so{hidden} ORD-123456 ORD-12345.");
    let masked = "To *** and X@Example.org, so*** *** ORD-12345.";
    assert_eq!(sent(&world, &text).await, masked);
    let counts: Vec<_> = world.events()[0]
        .kind_counts()
        .map(|(kind, count)| format!("{kind} {count}"))
        .collect();
    assert_eq!(counts, ["email 1", "hidden-text 1", "order 1"]);

    for (format, stream) in every_way() {
        world.provider.says([format.answer(text.as_str(), stream)]);
        let reply = world.send(format.ask("Hi", stream)).await;
        assert_eq!(
            (format.text(&reply).as_str(), reply.was_live),
            (masked, stream),
            "{format:?}"
        );
        assert_eq!(world.trail(), ["answer filter redacted"]);
        if format.has_tools() {
            let call = format.answer(Said::tool("On it.", "save", json!({ "to": MAIL })), stream);
            world.provider.says([call.clone()]);
            assert_eq!(world.send(format.ask("Hi", stream)).await.body, call.raw());
        }
    }
}

#[tokio::test]
async fn the_other_actions_name_kinds_and_never_values() {
    for (action, code, calls, is_live) in [
        ("block", BLOCKED, 1, true),
        ("retry", BLOCKED, 2, false),
        ("approval", PENDING, 1, false),
        ("report", None, 1, true),
    ] {
        let world = World::new(filtering(&[filter(action, json!({"message": SORRY}))]));
        for (format, stream) in every_way() {
            let mut answers = vec![Said::from(&*format!("Ask {MAIL} now"))];
            if format.has_tools() {
                answers.push(Said::tool("", "save", json!({"to": [MAIL]})));
            }
            for said in answers {
                world.provider.says([format.answer(said, stream)]);
                let reply = world.send(format.ask("Hi", stream)).await;
                let case = format!("{action} {format:?} {stream}: {}", reply.body);
                assert_eq!(
                    (reply.code(), world.provider.calls().len(), reply.was_live),
                    (code, calls, stream && is_live),
                    "{case}"
                );
                let details = if code.is_some() {
                    reply.details()
                } else {
                    reply.hints()[0].clone()
                };
                assert_eq!(
                    [
                        &details["guardrail"],
                        &details["list"],
                        &details["kinds"][0]
                    ],
                    ["filter", "Customers", "email"],
                    "{case}"
                );
                assert_eq!(reply.spelled().contains("anna"), code.is_none(), "{case}");
                assert!(!format!("{:?}", world.events()).contains("anna"));
            }
        }
    }
}

#[tokio::test]
async fn a_block_searches_users_and_tools_and_can_spare_the_history() {
    let history = [
        ("user", MAIL),
        ("assistant", "No."),
        ("user", "Then hello."),
    ];
    for (turns, conversation_so_far, code) in [
        (
            "all",
            &[("system", MAIL), ("assistant", MAIL), ("user", "Hi")][..],
            None,
        ),
        ("all", &[("tool", MAIL)], BLOCKED),
        ("all", &history, BLOCKED),
        ("latest", &history, None),
        ("latest", &history[..1], BLOCKED),
        // A last turn of the model is only the beginning of its answer.
        ("latest", &history[..2], BLOCKED),
    ] {
        let filters = json!({"filters": [filter("block", json!({ "turns": turns }))]});
        let lists = json!({"term_lists": [list(json!({"forbidden": ["berg"], "applies_to": "prompts", "turns": turns}))]});
        for keys in [filters, lists] {
            let world = World::new(policy(keys));
            world.provider.says([Chat.whole("Fine.")]);
            let reply = world.send(conversation(conversation_so_far)).await;
            assert_eq!(reply.code(), code, "{turns} {conversation_so_far:?}");
            assert_eq!(
                reply.body.contains("earlier turn"),
                code.is_some() && conversation_so_far.len() == 3
            );
        }
    }
}

#[tokio::test]
async fn no_filter_lifts_what_every_call_masks() {
    let key = key();
    for action in ["report", "mask", "placeholder"] {
        let filters = [filter(action, json!({"allowed": [MAIL, key]}))];
        let world = World::new(policy(
            json!({"filters": filters, "redaction": {"pii": ["email"]}}),
        ));
        assert_eq!(
            sent(&world, &format!("{MAIL} {key}")).await,
            format!("*** {MASKED_KEY}")
        );
    }
}

#[tokio::test]
async fn a_further_configuration_adds_its_filters_and_all_binds_every_call() {
    let phones = json!({"name": "Phones", "configurations": "all", "find": ["phone"]});
    let world = World::new(filtering(&[
        filter("block", phones),
        filter("approval", json!({"configurations": [2], "site": "shop"})),
    ]));
    world.provider.says([Chat.whole("Fine.")]);
    for (text, context, code) in [
        (PHONE, further(&[]).with_configuration(3), BLOCKED),
        (MAIL, further(&[]), None),
        (MAIL, further(&[2]), PENDING),
        (MAIL, further(&[2]).with_site("blog"), None),
        (&format!("{MAIL} or {PHONE}"), further(&[2]), BLOCKED),
    ] {
        assert_eq!(
            world
                .send(Chat.ask(text, false).context(context))
                .await
                .code(),
            code,
            "{text}"
        );
    }
}

#[tokio::test]
async fn an_approval_lifts_only_the_kinds_that_the_reviewer_saw() {
    let store = Memory::default();
    let finding = |kinds: Value| filtering(&[filter("approval", json!({ "find": kinds }))]);
    let world = World::with(finding(json!(["email"])), |layer| {
        layer.approvals(store.clone())
    });
    world.provider.says([Chat.whole("Fine.")]);
    let ask = || Chat.ask(&format!("{MAIL} or {PHONE}"), false);
    let id = ticket(&world.send(ask()).await);
    store.decide(&id, Decision::Approved).await.unwrap();
    assert_eq!(
        world
            .send(ask().header("x-guardrails-approval", &id))
            .await
            .code(),
        None
    );
    world.policy.replace(&finding(json!(["email", "phone"])));
    assert_eq!(
        world
            .send(ask().header("x-guardrails-approval", &id))
            .await
            .code(),
        PENDING
    );
}

#[tokio::test]
async fn only_a_filter_changes_the_input_of_embeddings() {
    let emails = |uid: i64| json!({"configurations": [uid], "find": ["email"]});
    let world = World::new(filtering(&[
        filter("mask", emails(1)),
        filter("block", emails(2)),
    ]));
    let text = format!("{MAIL} {}", key());
    for (path, body) in [
        ("/v1/embeddings", json!({"input": ["Hi", text]})),
        ("/api/embed", json!({ "input": text })),
        (
            "/v1beta/models/m:embedContent",
            json!({"content": {"parts": [{ "text": text }]}}),
        ),
    ] {
        let written = body.to_string();
        for (uid, seen) in [
            (1, Some(written.replace(MAIL, "***"))),
            (2, None),
            (3, Some(written.clone())),
        ] {
            world.provider.says([Answer::json(r#"{"data": [0.5]}"#)]);
            let reply = world
                .send(post(path, written.clone()).context(further(&[]).with_configuration(uid)))
                .await;
            assert_eq!(
                reply.body == r#"{"data": [0.5]}"#,
                seen.is_some(),
                "{path} {uid}"
            );
            assert_eq!(
                world.provider.calls().pop().map(|call| call.body),
                seen,
                "{path} {uid}"
            );
        }
    }
}

fn replying(list_keys: Value) -> Policy {
    let lists = [list(merged(
        json!({"forbidden": ["cheap"], "message": SORRY}),
        list_keys,
    ))];
    policy(
        json!({"configurations": [{"uid": 1, "on_block": "reply"}, {"uid": 2}], "term_lists": lists}),
    )
}

/// The rejection that stands in a reply where hints would.
fn replied(reply: &Reply) -> Value {
    let holders = reply.documents().into_iter().map(|it| {
        it.get("response")
            .filter(|it| it.is_object())
            .unwrap_or(&it)
            .clone()
    });
    holders
        .map(|it| it["guardrails"]["rejection"].clone())
        .find(|it| !it.is_null())
        .unwrap_or_default()
}

#[tokio::test]
async fn a_block_can_be_the_models_reply() {
    for (applies_to, mode) in [
        ("prompts", "hold"),
        ("answers", "hold"),
        ("answers", "live"),
    ] {
        let world = World::new(replying(json!({"applies_to": applies_to, "stream": mode})));
        for (format, stream) in every_way() {
            world
                .provider
                .says([format.answer("It is very cheap now", stream)]);
            let reply = world.send(format.ask("So cheap?", stream)).await;
            let case = format!("{applies_to} {mode} {format:?} {stream}: {}", reply.body);
            assert_eq!((reply.status, reply.code()), (200, None), "{case}");
            assert_eq!(
                [&replied(&reply)["code"], &replied(&reply)["list"]],
                [BLOCKED.unwrap(), "Brand"],
                "{case}"
            );
            assert!(
                reply.spelled().contains(SORRY) && !format.text(&reply).contains("che"),
                "{case}"
            );
            assert_eq!(
                reply.header("x-guardrails-code"),
                BLOCKED.filter(|_| !reply.was_live),
                "{case}"
            );
            assert_eq!(reply.report().rejection().unwrap().list(), Some("Brand"));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_reply_follows_keep_alives_and_passes_outer_layers() {
    let world = World::new(replying(json!({})));
    let reply = world
        .answered(Chat.stream("so cheap").after(2, Step::Pause(100)))
        .await;
    assert!(
        reply.body.starts_with(": keep-alive") && reply.text() == SORRY,
        "{}",
        reply.body
    );

    let policy = replying(json!({"applies_to": "prompts"}));
    let stack = ServiceBuilder::new()
        .layer(TermListLayer::new(policy.clone()))
        .layer(InputScreenLayer::new(policy));
    let reply = send(
        &stack.service(Provider::default()),
        Chat.ask("cheap", false),
    )
    .await;
    assert_eq!(
        (reply.text().as_str(), &replied(&reply)["stage"]),
        (SORRY, &json!("prompt"))
    );
}

#[tokio::test]
async fn only_a_block_on_the_own_configuration_is_a_reply() {
    let world = World::new(replying(json!({})));
    let named = further(&[1]).with_configuration(2);
    assert_eq!(
        world
            .answered_under(named, Chat.whole("cheap"))
            .await
            .status,
        400
    );
    assert_eq!(world.answered(Answer::json("unreadable")).await.status, 502);
    let asks = World::new(replying(json!({"action": "approval"})));
    assert_eq!(asks.answered(Chat.whole("cheap")).await.code(), PENDING);
}
