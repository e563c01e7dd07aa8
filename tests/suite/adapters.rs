//! What holds alike for reqwest, reqwest-middleware and async-openai, each calling a provider on loopback.

mod clients;
mod particular;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use tower_guardrails::{
    ApprovalStore, CallScope, ClientGuard, ContextLayer, Decision, GuardrailsLayer,
    InputScreenLayer, ProviderCallContext, Rejection, RejectionCode, SqlStore, Stage,
    TermListLayer, guardrail_fn,
};

use self::clients::{Kind, Site, answer, guard, rejection_of, ways};
use crate::support::*;

#[tokio::test]
async fn a_prompt_is_masked_and_its_url_and_length_stay_right() {
    let site = Site::echoing().await;
    for (kind, stream) in ways() {
        let client = site.client(kind, guard(bans_cheap("live")));
        let text = client.ask(&format!("Use {} now", key()), stream).await;
        assert_eq!(text.unwrap(), format!("Use {MASKED_KEY} now"), "{kind:?}");

        let call = site.provider.calls().pop().unwrap();
        assert!(!leaks_key(&call.body));
        assert_eq!(call.head.uri, "/v1/chat/completions?tag=a%2Fb");
        assert_eq!(call.head.headers["host"], site.address.to_string());
        assert_eq!(call.head.headers["authorization"], "Bearer caller");
        assert_eq!(
            call.head.headers["content-length"],
            call.body.len().to_string()
        );
    }
}

#[tokio::test]
async fn placeholders_go_out_and_values_come_back() {
    let site = Site::echoing().await;
    let filter =
        json!({"name": "Mail", "configurations": [1], "find": ["email"], "action": "placeholder"});
    for (kind, stream) in ways() {
        let client = site.client(kind, guard(policy(json!({"filters": [filter]}))));
        let prompt = "Write to anna@example.com today";
        let (text, report) = CallScope::new().run(client.ask(prompt, stream)).await;
        assert_eq!(text.unwrap(), prompt, "{kind:?}");
        assert!(
            report.is_complete() && report.rejection().is_none(),
            "{kind:?}"
        );
        let sent = site.provider.calls().pop().unwrap().body;
        assert!(sent.contains("EMAIL_") && !sent.contains("anna"), "{sent}");
    }
}

#[tokio::test]
async fn a_block_is_a_typed_error_and_is_in_the_report() {
    let site = Site::echoing().await;
    for (kind, stream) in ways() {
        let client = site.client(kind, guard(bans_cheap("hold")));
        let (text, report) = CallScope::new().run(client.ask("So cheap", stream)).await;
        let rejection = rejection_of(text);
        assert_eq!(rejection.code(), RejectionCode::Blocked);
        assert_eq!(rejection.terms(), ["cheap"]);
        assert_eq!(report.rejection(), Some(rejection));
        assert!(report.is_complete());
    }
}

#[tokio::test]
async fn a_live_stream_is_rejected_in_band() {
    let site = Site::echoing().await;
    for kind in Kind::ALL {
        let client = site.client(kind, guard(bans_cheap("live")));
        let (text, report) = CallScope::new()
            .run(client.ask("All is well and cheap too", true))
            .await;
        let rejection = report.rejection().unwrap();
        assert_eq!(rejection.list(), Some("Brand"));
        if kind == Kind::OpenAi {
            assert_eq!(rejection_of(text), rejection);
        } else {
            let text = text.unwrap();
            assert!(
                text.starts_with("All is") && !text.contains("che"),
                "{text}"
            );
            assert!(report.is_complete());
        }
    }
}

#[tokio::test]
async fn a_suspended_call_resumes_once_it_is_approved() {
    let site = Site::echoing().await;
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite://{}", folder.path().join("calls.db").display());
    let store = SqlStore::connect(&url).await.unwrap();
    let policy = one_list(json!({"forbidden": ["refund"], "action": "approval"}));
    for (kind, stream) in ways() {
        let layer = GuardrailsLayer::new(policy.clone()).approvals(store.clone());
        let client = site.client(kind, ClientGuard::new(layer));
        let calls_before = site.provider.calls().len();
        let suspended = rejection_of(client.ask("A refund", stream).await);
        let id = suspended.approval_id().unwrap();
        let repeat = async |prompt| {
            let scope = CallScope::new().with_approval_id(id);
            scope.run(client.ask(prompt, stream)).await.0
        };

        assert_eq!(
            rejection_of(repeat("A refund").await).approval_id(),
            Some(id)
        );
        assert!(store.decide(id, Decision::Approved).await.unwrap());
        assert_eq!(repeat("A refund").await.unwrap(), "A refund", "{kind:?}");
        assert_eq!(
            rejection_of(repeat("Two refunds").await).code(),
            RejectionCode::BadRequest
        );
        assert_eq!(site.provider.calls().len(), calls_before + 1);
    }
}

#[tokio::test]
async fn calls_at_the_same_time_each_have_their_own_context_and_report() {
    let site = Site::echoing().await;
    let lists = [
        list(json!({"configurations": [2], "forbidden": ["cheap"]})),
        list(
            json!({"name": "Noted", "configurations": [3], "forbidden": ["cheap"], "action": "report"}),
        ),
    ];
    for (kind, stream) in ways() {
        let client = site.client(kind, guard(policy(json!({"term_lists": lists}))));
        let under = |uid| {
            let context = ProviderCallContext::new().with_configuration(uid);
            CallScope::new()
                .with_context(context)
                .run(client.ask("So cheap", stream))
        };
        let (free, banned, noted) = tokio::join!(under(1), under(2), under(3));
        assert_eq!(free.0.unwrap(), "So cheap");
        assert!(
            free.1.hints().is_empty() && free.1.is_complete(),
            "{kind:?}"
        );
        assert_eq!(rejection_of(banned.0).list(), Some("Brand"));
        assert_eq!(noted.0.unwrap(), "So cheap");
        assert_eq!(noted.1.hints()[0].list(), Some("Noted"));
    }
}

#[tokio::test]
async fn no_ban_is_lost_where_contexts_meet() {
    let site = Site::echoing().await;
    let policy = one_list(json!({"configurations": [2], "forbidden": ["cheap"]}));
    let on = |uid| ProviderCallContext::new().with_configuration(uid);
    for kind in Kind::ALL {
        for (outer, inner, layer, is_banned) in [
            (2, 1, 3, true),
            (1, 2, 3, true),
            (1, 3, 2, true),
            (1, 3, 1, false),
        ] {
            let stack = (
                ContextLayer::new(on(layer)),
                GuardrailsLayer::new(policy.clone()),
            );
            let client = site.client(kind, ClientGuard::new(stack));
            let call = CallScope::new()
                .with_context(on(inner))
                .run(client.ask("So cheap", false));
            let ((text, _), report) = CallScope::new().with_context(on(outer)).run(call).await;
            assert_eq!(text.is_err(), is_banned, "{kind:?} {outer} {inner} {layer}");
            assert_eq!(report.rejection().is_some(), is_banned);
        }
    }
}

#[tokio::test]
async fn a_rejection_with_a_server_status_is_not_repeated() {
    let site = Site::echoing().await;
    for kind in Kind::ALL {
        let checks = Arc::new(AtomicUsize::new(0));
        let counted = checks.clone();
        let broken = guardrail_fn("broken", move |_| {
            counted.fetch_add(1, Ordering::Relaxed);
            async { Err("it is down".into()) }
        });
        let layer = GuardrailsLayer::new(policy(json!({}))).output_guardrail(broken);
        let rejection = rejection_of(
            site.client(kind, ClientGuard::new(layer))
                .ask("Hi", false)
                .await,
        );
        assert_eq!(
            (rejection.status().as_u16(), rejection.stage()),
            (503, Stage::Answer)
        );
        assert_eq!(checks.load(Ordering::Relaxed), 1, "{kind:?}");
    }
}

#[tokio::test]
async fn the_parts_of_the_stack_can_ask_the_provider_again() {
    let site = Site::echoing().await;
    let policy = one_list(json!({"forbidden": ["cheap"], "action": "retry"}));
    for (kind, stream) in ways() {
        site.provider
            .says([answer("So cheap", stream), answer("So fair", stream)]);
        // Without a `StreamHoldLayer`, a server would get the headers before the second request.
        let stack = tower::ServiceBuilder::new()
            .concurrency_limit(1)
            .layer(InputScreenLayer::new(policy.clone()))
            .layer(TermListLayer::new(policy.clone()));
        let text = site
            .client(kind, ClientGuard::new(stack))
            .ask("Hi", stream)
            .await;
        assert_eq!(text.unwrap(), "So fair", "{kind:?}");
        assert_eq!(site.provider.calls().len(), 2);
    }
}

#[tokio::test]
async fn a_block_that_is_worded_as_a_reply_stays_an_answer() {
    let site = Site::echoing().await;
    let keys = json!({
        "configurations": [{"uid": 1, "on_block": "reply"}],
        "term_lists": [list(json!({"forbidden": ["cheap"], "message": "Not that."}))],
    });
    for (kind, stream) in ways() {
        let client = site.client(kind, guard(policy(keys.clone())));
        let (text, report) = CallScope::new().run(client.ask("So cheap", stream)).await;
        assert_eq!(text.unwrap(), "Not that.", "{kind:?}");
        assert_eq!(report.rejection().unwrap().code(), RejectionCode::Blocked);
    }
}

#[tokio::test]
async fn an_error_that_is_no_rejection_is_not_taken_for_one() {
    let site = Site::echoing().await;
    for kind in Kind::ALL {
        let client = site.client(kind, guard(policy(json!({}))));
        let scope = CallScope::new().with_approval_id("line\nbreak");
        let (answer, report) = scope.run(client.ask("Hi", false)).await;
        assert!(!report.is_complete(), "{kind:?}");
        let error = answer.unwrap_err();
        assert!(error.to_string().contains("approval's id"), "{error}");
        assert_eq!(Rejection::find(&*error), None);
    }
    assert_eq!(site.provider.calls().len(), 0);
}

#[tokio::test]
async fn a_scope_loses_no_ban_and_no_outcome() {
    let site = Site::echoing().await;
    let list = list(json!({"forbidden": ["cheap"], "configurations": [2]}));
    let client = site.client(Kind::ALL[0], guard(policy(json!({"term_lists": [list]}))));
    let scope = CallScope::new()
        .with_context(further(&[]).with_configuration(2))
        .with_context(further(&[]).with_site("blog"));
    let (error, report) = scope
        .run(async {
            let error = client.ask("So cheap", false).await.unwrap_err();
            CallScope::new().run(async {}).await;
            error
        })
        .await;
    assert_eq!(report.rejection().unwrap().code(), RejectionCode::Blocked);
    assert_eq!(
        Rejection::find(&std::io::Error::other(error)),
        report.rejection()
    );

    let given_up =
        async { futures_util::FutureExt::now_or_never(client.ask("Hi", false)).is_none() };
    let (was_waiting, report) = CallScope::new().run(given_up).await;
    assert!(was_waiting && !report.is_complete());
    let ((), of_no_call) = CallScope::new().run(async {}).await;
    assert!(!of_no_call.is_complete());

    let unsendable = clients::http().post("no address");
    let (sent, report) = CallScope::new()
        .run(async {
            client.ask("Hi", false).await.unwrap();
            guard(policy(json!({}))).send(unsendable).await
        })
        .await;
    assert!(sent.is_err() && !report.is_complete());
}
