//! Suspending and resuming calls. The scenarios take any store; here they run on one in memory.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tower::BoxError;
use tower_guardrails::{ApprovalStore, BoxApprovalStore, Decision, Stage, SuspendedCall};

use crate::support::*;

const TICKET: &str = "x-guardrails-approval";

/// Keeps each call as JSON, as an application's own store might.
#[derive(Clone, Default)]
pub(crate) struct Memory(Arc<Mutex<Vec<Value>>>);

impl ApprovalStore for Memory {
    async fn insert(&self, call: SuspendedCall) -> Result<(), BoxError> {
        self.0.lock().unwrap().push(json!(call));
        Ok(())
    }

    async fn get(&self, id: &str) -> Result<Option<SuspendedCall>, BoxError> {
        Ok(self
            .0
            .lock()
            .unwrap()
            .iter()
            .find(|call| call["id"] == id)
            .cloned()
            .map(serde_json::from_value)
            .transpose()?)
    }

    async fn pending(&self, limit: usize) -> Result<Vec<SuspendedCall>, BoxError> {
        let calls: Vec<SuspendedCall> = serde_json::from_value(json!(*self.0.lock().unwrap()))?;
        Ok(calls
            .into_iter()
            .filter(|call| call.decision().is_none() && call.expires_at() > SystemTime::now())
            .take(limit)
            .collect())
    }

    async fn decide(&self, id: &str, decision: Decision) -> Result<bool, BoxError> {
        let mut calls = self.0.lock().unwrap();
        let Some(call) = calls
            .iter_mut()
            .find(|call| call["id"] == id && call["decision"].is_null())
        else {
            return Ok(false);
        };
        *call =
            json!(serde_json::from_value::<SuspendedCall>(call.take())?.with_decision(decision));
        Ok(true)
    }
}

/// A replica on which "refund" needs approval, with further lists.
pub(crate) fn replica(store: &(impl ApprovalStore + Clone), more: &[Value]) -> World {
    let review = list(
        json!({"name": "Review", "forbidden": ["refund"], "action": "approval", "applies_to": "both"}),
    );
    World::with(
        policy(json!({"term_lists": ([&[review], more].concat())})),
        |layer| layer.approvals(store.clone()),
    )
}

pub(crate) fn ticket(reply: &Reply) -> String {
    assert_eq!(reply.code(), PENDING, "{}", reply.body);
    reply.details()["approval_id"].as_str().unwrap().to_owned()
}

async fn approve(store: &impl ApprovalStore, id: &str) {
    assert!(store.decide(id, Decision::Approved).await.unwrap());
}

/// Every scenario, with two handles to the same store.
pub(crate) async fn scenarios<S: ApprovalStore + Clone>(first: &S, second: &S) {
    resumed_by_another_replica(first, second).await;
    suspended_twice(first).await;
    an_approval_is_for_one_request_and_its_findings(first).await;
    two_reviewers_give_one_decision(first, second).await;
}

async fn resumed_by_another_replica<S: ApprovalStore + Clone>(first: &S, second: &S) {
    let (here, there) = (replica(first, &[]), replica(second, &[]));
    for (format, stream) in Format::ALL
        .into_iter()
        .flat_map(|format| [(format, false), (format, true)])
    {
        here.provider
            .says([format.answer(&*format!("A refund,\0 {}", key()), stream)]);
        let id = ticket(&here.send(format.ask(&key(), stream)).await);
        let repeat = || format.ask(&key(), stream).header(TICKET, &id);
        assert_eq!(ticket(&there.send(repeat()).await), id);

        let call = second
            .pending(usize::MAX)
            .await
            .unwrap()
            .into_iter()
            .find(|call| call.id() == id)
            .unwrap();
        let answer = format!("A refund,\0 {MASKED_KEY}");
        assert_eq!(
            (
                call.stage(),
                call.prompt()[0].as_str(),
                call.answer()[0].as_str()
            ),
            (Stage::Answer, MASKED_KEY, &*answer)
        );
        assert!(
            !leaks_key(&json!(call).to_string()) && !json!(call).to_string().contains("Bearer")
        );
        let saved = BASE64_STANDARD
            .decode(json!(call)["saved_answer"]["body"].as_str().unwrap())
            .unwrap();
        let saved = Reply::read(http::Response::new(saved.into())).await;
        assert!(
            format.text(&saved) == answer && !leaks_key(&saved.spelled()),
            "{format:?}"
        );
        approve(second, &id).await;
        for _ in 0..2 {
            assert_eq!(
                format.text(&there.send(repeat()).await),
                answer,
                "{format:?}"
            );
        }
        assert_eq!(
            (here.provider.calls().len(), there.provider.calls().len()),
            (1, 0)
        );
    }
}

async fn suspended_twice(store: &(impl ApprovalStore + Clone)) {
    let world = replica(
        store,
        &[list(
            json!({"name": "Chat", "configurations": [2], "forbidden": ["cheap"]}),
        )],
    );
    world
        .provider
        .says([Chat.whole("so cheap"), Chat.whole("a refund, yes")]);
    let first = ticket(
        &world
            .send(Chat.ask("a refund?", false).context(further(&[2])))
            .await,
    );
    assert!(world.provider.calls().is_empty());
    approve(store, &first).await;
    let repeat = |id: &str| world.send(Chat.ask("a refund?", false).header(TICKET, id));
    assert_eq!(repeat(&first).await.details()["list"], "Chat");

    let second = ticket(&repeat(&first).await);
    assert_ne!(first, second);
    approve(store, &second).await;
    assert_eq!(
        (
            repeat(&second).await.text().as_str(),
            world.provider.calls().len()
        ),
        ("a refund, yes", 2)
    );
    assert!(
        world
            .provider
            .calls()
            .iter()
            .all(|call| !call.head.headers.contains_key(TICKET))
    );
}

async fn an_approval_is_for_one_request_and_its_findings(store: &(impl ApprovalStore + Clone)) {
    let world = replica(
        store,
        &[list(
            json!({"name": "Chat", "configurations": [2], "forbidden": ["cheap"]}),
        )],
    );
    let [id, denied] = [
        ticket(&world.answered(Chat.whole("a cheap refund")).await),
        ticket(&world.answered(Chat.whole("refund")).await),
    ];
    approve(store, &id).await;
    assert!(store.decide(&denied, Decision::Denied).await.unwrap());
    let repeat = || Chat.ask("Hello", false).header(TICKET, &id);
    let mut with_query = repeat();
    *with_query.uri_mut() = "/v1/chat/completions?a=1".parse().unwrap();
    for (request, code) in [
        (repeat(), None),
        (repeat().header(TICKET, &denied), BLOCKED),
        (
            repeat().context(further(&[]).with_configuration(2)),
            BLOCKED,
        ),
        (repeat().header(TICKET, "' or 1=1 --"), BAD),
        (repeat().header(TICKET, "unknown"), BAD),
        (repeat().header("authorization", "Bearer other"), BAD),
        (repeat().context(further(&[]).with_caller_id("other")), BAD),
        (Chat.ask("Other", false).header(TICKET, &id), BAD),
        (with_query, BAD),
    ] {
        assert_eq!(world.send(request).await.code(), code);
    }
    for (action, code) in [
        ("block", BLOCKED),
        ("retry", BLOCKED),
        ("approval", PENDING),
        ("report", None),
    ] {
        let stricter = replica(
            store,
            &[list(json!({"forbidden": ["cheap"], "action": action}))],
        );
        assert_eq!(stricter.send(repeat()).await.code(), code, "{action}");
    }
}

async fn two_reviewers_give_one_decision<S: ApprovalStore + Clone>(first: &S, second: &S) {
    let id = ticket(&replica(first, &[]).answered(Chat.whole("refund")).await);
    let (approved, denied) = tokio::join!(
        first.decide(&id, Decision::Approved),
        second.decide(&id, Decision::Denied)
    );
    let approved = approved.unwrap();
    assert_ne!(approved, denied.unwrap());
    assert_eq!(
        second.get(&id).await.unwrap().unwrap().decision(),
        Some(if approved {
            Decision::Approved
        } else {
            Decision::Denied
        })
    );
}

#[tokio::test]
async fn an_applications_own_store() {
    let store = Memory::default();
    scenarios(&store, &store).await;
}

#[tokio::test]
async fn an_expired_approval_is_refused_even_if_the_store_keeps_it() {
    let store = Memory::default();
    let world = replica(&store, &[]);
    let id = ticket(&world.answered(Chat.whole("refund")).await);
    approve(&store, &id).await;
    let created = store.0.lock().unwrap()[0]["created"].as_u64().unwrap();
    for (age, code) in [(86_000, None), (86_401, BAD)] {
        store.0.lock().unwrap()[0]["created"] = json!(created - age);
        assert_eq!(
            world
                .send(Chat.ask("Hello", false).header(TICKET, &id))
                .await
                .code(),
            code
        );
    }
}

#[tokio::test]
async fn a_boxed_store_does_all_that_the_store_does() {
    let store = BoxApprovalStore::new(Memory::default());
    scenarios(&store, &store.clone()).await;
}

/// It panics before it has made a future, or inside one.
#[derive(Clone)]
struct Panicking;

impl ApprovalStore for Panicking {
    fn insert(&self, call: SuspendedCall) -> impl Future<Output = Result<(), BoxError>> + Send {
        assert!(call.id().is_empty(), "Marzipan");
        std::future::ready(Ok(()))
    }

    async fn get(&self, _: &str) -> Result<Option<SuspendedCall>, BoxError> {
        panic!("Marzipan")
    }

    async fn pending(&self, _: usize) -> Result<Vec<SuspendedCall>, BoxError> {
        panic!("Marzipan")
    }

    async fn decide(&self, _: &str, _: Decision) -> Result<bool, BoxError> {
        panic!("Marzipan")
    }
}

#[tokio::test]
async fn a_panic_in_a_store_is_a_failed_check() {
    let world = replica(&Panicking, &[]);
    let suspended = world.answered(Chat.whole("refund")).await;
    let repeated = world
        .send(Chat.ask("Hello", false).header(TICKET, "abc"))
        .await;
    for reply in [suspended, repeated] {
        assert!(reply.code() == NOT_CHECKED && !reply.body.contains("Marzipan"));
    }
    assert_eq!(world.answered(Chat.whole("fine")).await.status, 200);
    let boxed = BoxApprovalStore::new(Panicking);
    assert!(
        boxed.pending(1).await.is_err() && boxed.decide("abc", Decision::Denied).await.is_err()
    );
}
