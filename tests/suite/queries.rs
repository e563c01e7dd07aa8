//! The query of an application's own route is part of its prompt.

use http::Request;
use serde_json::json;
use tower_guardrails::{ApprovalStore, Decision, Dialect, GuardBody};

use crate::approvals::{Memory, ticket};
use crate::support::*;

fn worlds(store: &Memory) -> [World; 2] {
    let lists = [
        list(json!({"forbidden": ["best price"], "applies_to": "prompts"})),
        list(
            json!({"name": "Review", "forbidden": ["refund"], "applies_to": "prompts", "action": "approval"}),
        ),
    ];
    [
        Dialect::json(["question"], ["reply"]).unwrap(),
        Dialect::plain_text(),
    ]
    .map(|dialect| {
        let world = World::with(policy(json!({"term_lists": lists})), |layer| {
            layer.dialect(dialect).approvals(store.clone())
        });
        world.provider.says([Answer::json(json!({"reply": "ok"}))]);
        world
    })
}

fn requests(query: &str) -> [Request<GuardBody>; 2] {
    let target = format!("/ask?{query}");
    let get = Request::get(&target).body(GuardBody::default()).unwrap();
    [get, post(&target, r#"{"question":"Hi"}"#)]
}

#[tokio::test]
async fn values_are_masked_or_blocked_and_clean_ones_stay_as_written() {
    let clean = "q=caf%c3%A9+au%20lait&flag&&bad=%zz%ff&empty=";
    let cases = [
        (clean.to_owned(), Some(clean.to_owned())),
        (
            format!("{clean}&k={}&z=%41", key()),
            Some(format!("{clean}&k={MASKED_KEY}&z=%41")),
        ),
        (
            format!("k=%73{}", &key()[1..]),
            Some(format!("k={MASKED_KEY}")),
        ),
        ("q=best+price".to_owned(), None),
        ("q=fine&q=b%65st%20price".to_owned(), None),
        ("best+price".to_owned(), None),
    ];
    for world in worlds(&Memory::default()) {
        for (query, expected) in &cases {
            for request in requests(query) {
                let (has_body, before) = (request.method() == "POST", world.provider.calls().len());
                let reply = world.send(request).await;
                let calls = world.provider.calls().split_off(before);
                let Some(expected) = expected else {
                    assert_eq!((reply.code(), calls.len()), (BLOCKED, 0), "{query}");
                    continue;
                };
                let sent = calls[0].head.uri.query().unwrap().replace("%2A", "*");
                assert_eq!((&sent, !calls[0].body.is_empty()), (expected, has_body));
            }
        }
    }
}

#[tokio::test]
async fn the_reviewer_sees_the_masked_query_and_the_call_resumes() {
    let store = Memory::default();
    let query = format!("q=a+refund&k={}", key());
    for world in worlds(&store) {
        for (request, repeat) in requests(&query).into_iter().zip(requests(&query)) {
            let id = ticket(&world.send(request).await);
            let call = store.get(&id).await.unwrap().unwrap();
            let texts: Vec<_> = call.prompt().iter().map(|text| text.as_str()).collect();
            assert!(texts.ends_with(&["a refund", MASKED_KEY]), "{texts:?}");
            assert!(store.decide(&id, Decision::Approved).await.unwrap());
            let reply = world
                .send(repeat.header("x-guardrails-approval", &id))
                .await;
            assert_eq!(reply.status, 200);
            assert!(!leaks_key(
                &world.provider.calls().pop().unwrap().head.uri.to_string()
            ));
        }
    }
}
