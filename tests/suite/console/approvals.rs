//! The Approvals pages.

use serde_json::json;
use tower_guardrails::{ApprovalStore, Decision};

use super::process::*;
use crate::support::*;

#[tokio::test]
async fn a_reviewer_sees_what_was_found_and_where() {
    let console = Console::start(POLICY).await;
    let said = Said::tool(
        "A **Re**fund\u{202e} is due.",
        "pay",
        json!({"euros": 9500.25, "auth": key()}),
    );
    let id = console
        .suspend(&format!("Use {}", key()), Chat.whole(said))
        .await;
    let visitor = console.by_link().await;
    assert_says(
        &visitor.read("/approvals").await,
        &["Waiting 1", "Review", "Answer · chat #1"],
    );
    let page = visitor.get(&format!("/approvals/{id}")).await;
    assert_says(&page.body, &["data-numbers=\"1\">Re**fund"]);
    let texts = [
        "Found refund",
        "User Use sk-proj-***",
        "[U+202E]",
        "Call to pay",
        "9500.25",
    ];
    assert_says(&text_of(&page), &texts);
    assert!(!leaks_key(&page.body));

    let old = crate::review::saved_by_the_first_release();
    console.store.insert(old.clone()).await.unwrap();
    assert_says(
        &visitor.read(&format!("/approvals/{}", old.id())).await,
        &["Argument to pay refund"],
    );
    for unknown in ["abc", "a%00b"] {
        assert_eq!(
            visitor.get(&format!("/approvals/{unknown}")).await.status,
            404
        );
    }
}

#[tokio::test]
async fn of_two_at_once_the_second_is_told_who_was_first() {
    let console = Console::start(&with_reviewers(&["legal", "brand"])).await;
    let id = console.suspend("Hi", Chat.whole("refund")).await;
    let call = format!("/approvals/{id}");
    let (legal, brand) = (console.by_key("legal").await, console.by_key("brand").await);
    for fields in [
        [("decision", "perhaps"), ("note", "Kept")],
        [("decision", "deny"), ("note", "Kept\0")],
    ] {
        let reply = legal.post(&call, &fields).await;
        assert!(reply.status == 400 && reply.body.contains("Kept"));
    }
    let (approval, denial) = tokio::join!(
        legal.post(
            &call,
            &[
                ("decision", "approve"),
                ("note", "By legal"),
                ("name", "forged")
            ]
        ),
        brand.post(
            &call,
            &[
                ("decision", "deny"),
                ("note", "By brand"),
                ("name", "forged")
            ]
        ),
    );
    let (first, second, sentence, note) =
        match console.store.get(&id).await.unwrap().unwrap().decision() {
            Some(Decision::Approved) => (approval, denial, "Approved by legal on", "By legal"),
            _ => (denial, approval, "Denied by brand on", "By brand"),
        };
    assert_eq!((first.status, second.status), (303, 409));
    assert_says(
        &text_of(&second),
        &["Your decision was not recorded", sentence, note],
    );
    assert_says(
        &legal.read("/approvals/decided").await,
        &["Decided 1", note],
    );
    assert_says(&legal.read("/approvals").await, &["Nothing is waiting"]);
}

#[tokio::test]
async fn a_long_list_is_paged_and_a_damaged_call_hides_no_other() {
    let console = Console::start(POLICY).await;
    let mut ids = Vec::new();
    for _ in 0..23 {
        ids.push(console.suspend("Hi", Chat.whole("refund")).await);
    }
    let url = format!("sqlite:{}", console.path("calls.db").display());
    let damage = sqlx::query("UPDATE guardrails_suspended_calls SET record = '{' WHERE id = $1");
    damage
        .bind(&ids[0])
        .execute(&sqlx::AnyPool::connect(&url).await.unwrap())
        .await
        .unwrap();
    let visitor = console.by_link().await;
    let (first, last) = (
        visitor.get("/approvals").await,
        visitor.get("/approvals?page=99").await,
    );
    assert_says(&first.body, &["1 to 20 of 23", "/approvals?page=2"]);
    assert_says(&last.body, &["21 to 23 of 23"]);
    let both = first.body + &last.body;
    assert!(
        ids.iter().all(|id| both.matches(id.as_str()).count() == 1) && both.contains("Damaged")
    );
}

#[tokio::test]
async fn pages_without_their_source_say_what_to_do() {
    let console = Console::with_flags("[redaction]\npii = ['email']", "").await;
    let visitor = console.by_link().await;
    assert_says(&visitor.read("/approvals").await, &["--store"]);
    assert_says(&visitor.read("/activity").await, &["--audit-log"]);
    assert_says(
        &visitor.read("/policy").await,
        &["Every call", "email addresses"],
    );
}
