//! Callers' keys, providers' keys, routes, CORS and correlation ids in `guardrails serve`.

use http::{Method, Request};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tower_guardrails::GuardBody;

use crate::command::guardrails;
use crate::gateway_process::*;
use crate::support::*;

const PLACES: [&str; 5] = [
    "authorization",
    "x-api-key",
    "api-key",
    "x-goog-api-key",
    "?key=",
];
const CHAT: &str = "/v1/chat/completions";

/// The key of a caller or a provider. It has no known format, so nothing masks it by chance.
pub(crate) fn key_of(name: &str) -> String {
    token(40, name.bytes().map(u64::from).sum())
}

fn digest(key: &str) -> String {
    Sha256::digest(key)
        .iter()
        .map(|it| format!("{it:02x}"))
        .collect()
}

pub(crate) fn caller(name: &str, keys: &str) -> String {
    format!(
        "[[callers]]\nname = '{name}'\nkey_sha256 = '{}'\n{keys}\n",
        digest(&key_of(name))
    )
}

/// The request with this key in one place, and no other credential.
fn keyed(mut request: Request<GuardBody>, place: &'static str, key: &str) -> Request<GuardBody> {
    request.headers_mut().remove("authorization");
    match place {
        "authorization" => request.header(place, &format!("Bearer {key}")),
        "?key=" => {
            let joint = if request.uri().query().is_some() {
                '&'
            } else {
                '?'
            };
            *request.uri_mut() = format!("{}{joint}key={key}", request.uri())
                .parse()
                .unwrap();
            request
        }
        _ => request.header(place, key),
    }
}

pub(crate) fn from(name: &str, request: Request<GuardBody>) -> Request<GuardBody> {
    keyed(request, "authorization", &key_of(name))
}

fn hello() -> Request<GuardBody> {
    Chat.ask("Hello", false)
}

/// The credentials of a provider's latest call.
fn credentials(provider: &Provider) -> Vec<String> {
    let mut found = Vec::new();
    for (name, value) in &provider.calls().pop().unwrap().head.headers {
        if PLACES.contains(&name.as_str()) {
            found.push(format!("{name}: {}", value.to_str().unwrap()));
        }
    }
    found
}

struct Teams {
    gateway: Gateway,
    main: Provider,
    routed: Provider,
    /// The policy without its callers and rules.
    base: String,
}

/// `support` runs on configuration 1, which routes `big-*`. `sales` runs on 2, whose provider has no key.
async fn start(flags: &str, more: &str) -> Teams {
    let main = Provider::default().says([Chat.whole("Fine.")]);
    let routed = Provider::default().says([Chat.whole("Routed.")]);
    let (at_main, at_routed) = (on_loopback(&main).await, on_loopback(&routed).await);
    let base = format!(
        "pass_through = ['/v1/files', '/v1beta/files']
        configurations = [
            {{ uid = 1, provider = 'main', routes = [{{ models = ['big-*'], provider = 'routed' }}] }},
            {{ uid = 2, provider = 'open' }}, {{ uid = 3, provider = 'routed' }},
        ]
        [providers]
        main = {{ url = 'http://{at_main}', api_key_env = 'MAIN_KEY' }}
        routed = {{ url = 'http://{at_routed}', api_key_env = 'ROUTED_KEY', key_header = 'api-key' }}
        open = {{ url = 'http://{at_main}' }}
        unused = {{ url = 'http://{at_main}', api_key_env = 'UNSET_KEY' }}\n"
    );
    let support = caller("support", "configuration = 1\nsite = 'shop'");
    let policy = [&base, &support, &caller("sales", "configuration = 2"), more].concat();
    let variables = [
        ("MAIN_KEY", &*(key_of("main") + "\n")),
        ("ROUTED_KEY", &*key_of("routed")),
        ("RUST_LOG", "trace"),
    ];
    let folder = tempfile::tempdir().unwrap();
    let gateway = Gateway::start_with(folder, &policy, flags, Stderr::Read, &variables);
    Teams {
        gateway,
        main,
        routed,
        base,
    }
}

#[test]
fn a_new_key_comes_with_its_digest_and_is_masked_in_a_prompt() {
    let (status, out, _) = guardrails(&["key"], b"");
    let (key, printed) = out.trim_end().split_once('\n').unwrap();
    assert_eq!((status, printed), (0, &*digest(key)));
    assert_ne!(guardrails(&["key"], b"").1, out);
    let prompt = format!("Why is {key} refused?");
    assert!(!shows(
        &key[9..],
        &tower_guardrails::Policy::default().mask(&prompt)
    ));
}

#[tokio::test]
async fn a_key_counts_in_each_place_and_goes_no_further() {
    let Teams { gateway, main, .. } = start("", "").await;
    let body = json!({"messages": [{"role": "user", "content": "Hello"}]}).to_string();
    for place in PLACES {
        for path in ["/v1/chat/completions?monkey=1", "/v1/files?monkey=1"] {
            let request = || post(path, body.clone());
            let sent = main.calls().len();
            for wrong in ["", &key_of("main"), &digest(&key_of("support"))] {
                let reply = gateway.send(keyed(request(), place, wrong)).await;
                assert_eq!((reply.status, reply.code()), (401, BAD), "{place}");
            }
            assert_eq!(main.calls().len(), sent);
            let reply = gateway
                .send(keyed(request(), place, &key_of("support")))
                .await;
            assert_eq!(reply.text(), "Fine.", "{place}");
            let call = main.calls().pop().unwrap();
            assert_eq!((&*call.head.uri.to_string(), &call.body), (path, &body));
            assert!(!shows(&key_of("support"), &format!("{:?}", call.head)));
        }
    }
    let beside_dummy = hello().header("x-api-key", &key_of("support"));
    assert_eq!(gateway.send(beside_dummy).await.status, 200);
    let of_two = from("sales", hello()).header("x-api-key", &key_of("support"));
    assert_eq!(gateway.send(of_two).await.status, 401);
    let counted = gateway.metric(r#"guardrails_calls_total{outcome="bad_request"}"#);
    assert_eq!(counted.await, 31);
    assert!(!shows(&key_of("support"), &gateway.log()) && !shows(&key_of("main"), &gateway.log()));
}

#[tokio::test]
async fn a_provider_gets_its_own_key_where_it_expects_it() {
    let Teams { gateway, main, .. } = start("", "").await;
    let listing = || get("/v1/models");
    for (request, place, expected) in [
        (hello(), "x-api-key", "authorization: Bearer"),
        (
            Format::Anthropic.ask("Hello", false),
            "authorization",
            "x-api-key:",
        ),
        (
            Format::Gemini.ask("Hello", false),
            "?key=",
            "x-goog-api-key:",
        ),
        (listing(), "authorization", "authorization: Bearer"),
        (
            listing().header("anthropic-version", "1"),
            "x-api-key",
            "x-api-key:",
        ),
        (listing(), "x-goog-api-key", "x-goog-api-key:"),
        (get("/v1beta/files"), "?key=", "x-goog-api-key:"),
    ] {
        main.says([Answer::json("{}").status(429)]);
        gateway
            .send(keyed(request, place, &key_of("support")))
            .await;
        assert_eq!(
            credentials(&main),
            [format!("{expected} {}", key_of("main"))]
        );
    }
    gateway.send(from("sales", hello())).await;
    assert!(credentials(&main).is_empty());
}

#[tokio::test]
async fn an_error_that_quotes_the_providers_key_does_not_show_it() {
    let Teams { gateway, main, .. } = start("", "").await;
    let key = key_of("main");
    let error = Answer::json(json!({"error": {"message": format!("Unknown: {key}, {key}.")}}));
    let error = error.status(401).header("x-seen", &key);
    for answer in [error.clone(), error.reframed(|| 7)] {
        main.says([answer]);
        for request in [hello(), get("/v1/models")] {
            let reply = gateway.send(from("support", request)).await;
            assert_eq!((reply.status, reply.header("x-seen")), (401, Some("***")));
            assert_eq!(
                reply.error_document()["error"]["message"],
                "Unknown: ***, ***."
            );
        }
    }
}

#[tokio::test]
async fn routes_choose_the_provider_of_screened_and_passed_calls() {
    let Teams {
        gateway,
        main,
        routed,
        ..
    } = start("", "").await;
    let chat = |model| json!({"model": model, "messages": []});
    let embedding = |model, words| json!({"input": "word ".repeat(words), "model": model});
    for (path, body, is_routed) in [
        (CHAT, chat("big-1"), true),
        (CHAT, chat("not-big-1"), false),
        ("/v1/embeddings", embedding("big-1", 1), true),
        ("/v1/embeddings", embedding("big-1", 100_000), true),
        ("/v1/embeddings", embedding("small", 100_000), false),
        ("/v1beta/models/big-1:embedContent", json!({}), true),
    ] {
        main.says([Chat.whole("Fine.")]);
        routed.says([Chat.whole("Routed.")]);
        gateway
            .send(from("support", post(path, body.to_string())))
            .await;
        let (asked, other) = if is_routed {
            (&routed, &main)
        } else {
            (&main, &routed)
        };
        assert!(
            asked.calls()[0].json() == body && other.calls().is_empty(),
            "{path}"
        );
    }
    assert_eq!(
        credentials(&routed),
        [format!("api-key: {}", key_of("routed"))]
    );
}

#[tokio::test]
async fn trusted_headers_add_bans_and_lift_none() {
    let lists = "
        [[term_lists]]\nname = 'Own'\nconfigurations = [1]\nsite = 'shop'\nforbidden = ['alpha']
        [[term_lists]]\nname = 'Blog'\nconfigurations = [1]\nsite = 'blog'\nforbidden = ['beta']
        [[term_lists]]\nname = 'Third'\nconfigurations = [3]\nforbidden = ['gamma']";
    let Teams {
        gateway,
        main,
        routed,
        ..
    } = start("--trust-headers", lists).await;
    for (header, value, expected) in [
        ("x-other", "", &["alpha"][..]),
        ("x-guardrails-configuration", "3", &["alpha", "gamma"]),
        ("x-guardrails-configuration", "77", &["alpha"]),
        (
            "x-guardrails-further-configurations",
            "3",
            &["alpha", "gamma"],
        ),
        ("x-guardrails-site", "blog", &["alpha", "beta"]),
        ("x-guardrails-language", "fr", &["alpha"]),
        ("x-guardrails-read-tools", "search", &["alpha"]),
    ] {
        let mut banned = Vec::new();
        for word in ["alpha", "beta", "gamma"] {
            main.says([Chat.whole(word)]);
            let reply = gateway
                .send(from("support", hello()).header(header, value))
                .await;
            if reply.code() == BLOCKED {
                banned.push(word);
            }
        }
        assert_eq!(banned, expected, "{header}");
    }
    assert!(routed.calls().is_empty());
}

#[tokio::test]
async fn callers_share_no_answer_and_no_approval() {
    let review = "[[term_lists]]\nname = 'R'\nconfigurations = [2]\nforbidden = ['refund']\naction = 'approval'";
    let more = caller("shipping", "configuration = 2") + review;
    let Teams { gateway, main, .. } = start("--cache-secs 60 --store sqlite:calls.db", &more).await;
    main.says(["First", "Second", "A refund"].map(|text| Chat.whole(text)));
    for (name, text) in [
        ("sales", "First"),
        ("shipping", "Second"),
        ("sales", "First"),
    ] {
        assert_eq!(gateway.send(from(name, hello())).await.text(), text);
    }
    let again = || Chat.ask("And?", false);
    let details = gateway.send(from("sales", again())).await.details();
    let ticket = details["approval_id"].as_str().unwrap();
    for (name, code) in [("shipping", BAD), ("sales", PENDING)] {
        let repeat = from(name, again()).header("x-guardrails-approval", ticket);
        assert_eq!(gateway.send(repeat).await.code(), code);
    }
}

#[tokio::test]
async fn a_reload_revokes_a_key_unless_a_providers_key_is_missing() {
    let Teams {
        gateway,
        main,
        base,
        ..
    } = start("", "").await;
    let status = async |name| gateway.send(from(name, hello())).await.status;
    let without_sales = base.clone() + &caller("support", "configuration = 1");
    let unservable = without_sales.replace("MAIN_KEY", "GONE_KEY");
    gateway.write_policy(&unservable);
    eventually(async || gateway.log().contains("GONE_KEY is not set")).await;
    assert_eq!([status("support").await, status("sales").await], [200, 200]);

    gateway.write_policy(&without_sales);
    eventually(async || status("sales").await == 401).await;
    assert_eq!(status("support").await, 200);

    gateway.write_policy(&format!("default_configuration = 1\n{base}"));
    eventually(async || gateway.log().contains("no callers any more")).await;
    assert_eq!(gateway.send(hello()).await.status, 200);
    assert_eq!(credentials(&main), ["authorization: Bearer caller"]);

    gateway.write_policy(&unservable);
    let file = gateway.path("policy.toml");
    let (exit, _, said) = guardrails(
        &[
            "serve",
            "--policy",
            file.to_str().unwrap(),
            "--listen",
            &gateway.address,
        ],
        b"",
    );
    assert!(
        exit == 2 && said.contains("policy.toml:") && said.contains("_KEY is not set"),
        "{said}"
    );
}

#[tokio::test]
async fn only_an_allowed_origin_may_read_and_a_preflight_needs_no_key() {
    const PAGE: &str = "https://app.example.com";
    const ALLOWED: &str = "access-control-allow-origin";
    let preflight = || {
        let mut request = get(CHAT)
            .header("origin", PAGE)
            .header("access-control-request-method", "POST");
        *request.method_mut() = Method::OPTIONS;
        request.header("access-control-request-headers", "x-api-key")
    };
    let Teams { gateway, main, .. } =
        start("--allow-origin https://App.example.com:443/", "").await;
    main.says([Chat.whole("Fine.").header(ALLOWED, "*")]);
    let reply = gateway.send(preflight()).await;
    assert_eq!(
        reply.header("access-control-allow-headers"),
        Some("x-api-key")
    );
    assert!(reply.header(ALLOWED) == Some(PAGE) && reply.header("x-guardrails-id").is_some());
    for (name, page, expected) in [
        ("support", PAGE, Some(PAGE)),
        ("nobody", PAGE, Some(PAGE)),
        ("support", "https://other.test", None),
    ] {
        let reply = gateway
            .send(from(name, hello()).header("origin", page))
            .await;
        assert_eq!(reply.header(ALLOWED), expected);
    }

    let Teams { gateway, main, .. } = start("", "").await;
    let reply = gateway.send(preflight()).await;
    assert_eq!(
        (reply.status, reply.header(ALLOWED), main.calls().len()),
        (204, None, 0)
    );
    for wrong in ["app.example.com", "https://a.test/page", "https://*.a.test"] {
        let (exit, _, said) = guardrails(&["serve", "--policy", "p", "--allow-origin", wrong], b"");
        assert!(exit == 2 && said.contains("write one origin"), "{said}");
    }
}

#[tokio::test]
async fn the_correlation_id_is_in_the_response_the_audit_and_the_json_log() {
    const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
    let list = "[[term_lists]]\nname = 'B'\nconfigurations = [1]\nforbidden = ['fine']";
    let Teams { gateway, .. } = start("--audit-log audit.jsonl --log-format json", list).await;
    let parent = format!("00-{TRACE}-00f067aa0ba902b7-01");
    let mut ids = Vec::new();
    for (request_id, traceparent, expected) in [
        (r#"order-"17"\"#, &*parent, Some(r#"order-"17"\"#)),
        ("two words", &parent, Some(TRACE)),
        (&"x".repeat(129), &parent, Some(TRACE)),
        ("", &parent.replace(TRACE, &"0".repeat(32)), None),
        ("", &parent.replacen("00", "ff", 1), None),
        ("", &parent[..40], None),
    ] {
        let request = hello()
            .header("x-request-id", request_id)
            .header("traceparent", traceparent);
        let reply = gateway.send(from("support", request)).await;
        let id = reply.header("x-guardrails-id").unwrap().to_owned();
        match expected {
            Some(expected) => assert_eq!(id, expected),
            None => assert!(id.len() == 24 && !ids.contains(&id), "{id}"),
        }
        ids.push(id);
    }
    eventually(async || gateway.read("audit.jsonl").matches('\n').count() == ids.len()).await;
    for (line, id) in gateway.read("audit.jsonl").lines().zip(&ids) {
        let event: Value = serde_json::from_str(line).unwrap();
        assert!(event["correlation_id"] == **id && event["caller"] == "support");
    }
    eventually(async || gateway.log().contains(&ids[5])).await;
    let (_, _, failure) = guardrails(
        &["serve", "--policy", "gone.toml", "--log-format", "json"],
        b"",
    );
    assert!(failure.contains("gone.toml"));
    for line in (gateway.log() + &failure).lines() {
        assert!(serde_json::from_str::<Value>(line).unwrap()["level"].is_string());
    }
}
