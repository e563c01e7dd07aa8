//! Who gets in, and which requests count.

use tower_guardrails::ApprovalStore;

use super::process::*;
use crate::support::*;

const PAGES: [&str; 5] = [
    "/try",
    "/approvals",
    "/approvals/decided",
    "/activity",
    "/policy",
];

#[tokio::test]
async fn no_page_opens_without_a_session() {
    let console = Console::start(POLICY).await;
    let id = console.suspend("Nougat", Chat.whole("a refund")).await;
    let call = format!("/approvals/{id}");
    let visitor = console.by_link().await;
    let signed_out = console.by_link().await;
    assert_eq!(signed_out.post("/sign-out", &[]).await.status, 303);
    let mut guesser = visitor.clone();
    guesser.cookie.pop();
    for path in PAGES
        .into_iter()
        .chain([&*call, "/policy/terms?list=0&group=Forbidden"])
    {
        assert_eq!(visitor.get(path).await.status, 200, "{path}");
        for stranger in [&console.stranger(), &guesser, &signed_out] {
            let reply = stranger.get(path).await;
            assert!(
                reply.status == 401
                    && !text_of(&reply).contains("Brand")
                    && !reply.body.contains("Nougat")
            );
        }
    }
    assert_eq!(
        signed_out
            .post(&call, &[("decision", "approve")])
            .await
            .status,
        401
    );
    assert_eq!(console.store.pending(9).await.unwrap().len(), 1);
    for link in [&console.link[..console.link.len() - 1], "/sign-in?token="] {
        assert_eq!(
            console.stranger().get(link).await.header("set-cookie"),
            None
        );
    }
}

#[tokio::test]
async fn a_session_lasts_while_the_policy_has_its_key() {
    let console = Console::start(POLICY).await;
    let by_link = console.by_link().await;
    console.write("policy.toml", &with_reviewers(&["legal", "brand"]));
    assert_eq!(by_link.get("/try").await.status, 401);
    assert_eq!(console.stranger().get(&console.link).await.status, 401);
    for key in ["", &key_of("nobody")] {
        let reply = console.stranger().post("/sign-in", &[("key", key)]).await;
        assert_eq!((reply.status, reply.header("set-cookie")), (401, None));
    }
    let (legal, brand) = (console.by_key("legal").await, console.by_key("brand").await);
    console.write("policy.toml", &with_reviewers(&["brand"]));
    assert_eq!(legal.get("/try").await.status, 401);
    assert_says(&brand.read("/try").await, &["brand Sign out"]);
    // A policy that no longer loads leaves the reviewers as they were.
    console.write("policy.toml", "");
    assert_says(&brand.read("/policy").await, &["has a fault", "Brand"]);
}

#[tokio::test]
async fn signing_in_leads_to_the_wanted_page_of_this_site_alone() {
    let console = Console::start(&with_reviewers(&["legal"])).await;
    assert_eq!(console.link, "");
    for (next, location) in [
        ("/activity?id=7", "/activity?id=7"),
        ("//other.test", "/"),
        ("/\\other.test", "/"),
        ("/\t/other.test", "/"),
        ("http://other.test", "/"),
    ] {
        let fields = [("key", &*key_of("legal")), ("next", next)];
        let reply = console.stranger().post("/sign-in", &fields).await;
        assert_eq!(reply.header("location"), Some(location));
        assert_says(
            reply.header("set-cookie").unwrap(),
            &["HttpOnly", "SameSite=Lax"],
        );
    }
}

#[tokio::test]
async fn a_form_counts_only_from_the_visitors_own_page() {
    let console = Console::start(POLICY).await;
    let call = format!(
        "/approvals/{}",
        console.suspend("Hi", Chat.whole("refund")).await
    );
    let visitor = console.by_link().await;
    let approval = |visitor: &Visitor| visitor.form(&call, &[("decision", "approve")]);
    let mut with_anothers_token = visitor.clone();
    with_anothers_token.form_token = console.by_link().await.form_token;
    let mut without_token = visitor.clone();
    without_token.form_token.clear();
    for request in [
        approval(&with_anothers_token),
        approval(&without_token),
        approval(&visitor).header("origin", "http://127.0.0.1:1"),
        approval(&visitor).header("origin", "null"),
        approval(&visitor).header("sec-fetch-site", "same-site"),
    ] {
        assert_eq!(fetch(request).await.status, 403);
    }
    assert_eq!(console.store.pending(9).await.unwrap().len(), 1);
    assert_eq!(fetch(approval(&visitor)).await.status, 303);
}

#[tokio::test]
async fn only_its_own_host_names_are_answered() {
    let console = Console::with_flags(POLICY, "--public-url https://Rules.test/").await;
    let cookie = console.stranger().get(&console.link).await;
    assert_says(cookie.header("set-cookie").unwrap(), &["__Host-", "Secure"]);
    let visitor = console.by_link().await;
    for (host, status) in [
        ("localhost:9", 200),
        ("[::1]:9", 200),
        ("rules.test", 200),
        ("other.test", 403),
        ("localhost.other.test", 403),
        ("192.0.2.1", 403),
    ] {
        let reply = fetch(visitor.request("/policy").header("host", host)).await;
        assert_eq!(reply.status, status, "{host}");
        assert_says(
            reply.header("content-security-policy").unwrap(),
            &["default-src 'none'", "frame-ancestors 'none'"],
        );
        assert_eq!(reply.header("cache-control"), Some("no-store"));
    }
    let proxied = visitor
        .form("/try", &[("text", "Hi")])
        .header("origin", "https://rules.test");
    assert_eq!(fetch(proxied).await.status, 200);
}

#[test]
fn bad_flags_stop_the_start() {
    let policy = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/policy.toml");
    for (flags, words) in [
        (["--listen", "127.0.0.1"], "--listen"),
        (["--store", "sqlite:no/such.db"], "there is no store"),
        (["--audit-log", env!("CARGO_MANIFEST_DIR")], "no plain file"),
        (
            [
                "--public-url=https://rules.test/console",
                "--listen=127.0.0.1:0",
            ],
            "no path",
        ),
    ] {
        let arguments = [&["console", "--policy", policy][..], &flags].concat();
        let (status, _, said) = crate::command::guardrails(&arguments, b"");
        assert!(status == 2 && said.contains(words), "{said}");
    }
}
