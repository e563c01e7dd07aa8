//! Which requests are screened, passed and refused.

use serde_json::json;
use tower_guardrails::Dialect;

use crate::support::*;

fn request(method: &str, path: &str, body: &str) -> http::Request<tower_guardrails::GuardBody> {
    let mut request = post(path, body.to_owned());
    *request.method_mut() = method.parse().unwrap();
    request
}

/// Everything under `/v1` is passed through, and `/v1/ask` has a dialect of its own.
fn passing_world() -> World {
    let keys =
        json!({"pass_through": ["/v1"], "term_lists": [list(json!({"forbidden": ["cheap"]}))]});
    let dialect = Dialect::json(["input"], ["choices"]).unwrap().at("/ask");
    World::with(policy(keys), |layer| layer.dialect(dialect))
}

const CLAIMED: [&str; 7] = [
    "/v1/chat/completions",
    "/v1/chat/completions/c1",
    "/v1/responses",
    "/v1/responses/r1",
    "/v1/responses/r1/cancel",
    "/v1/messages/count_tokens",
    "/v1/ask",
];

#[tokio::test]
async fn a_body_on_a_claimed_path_is_never_passed() {
    let world = passing_world();
    let body = json!({"input": key()}).to_string();
    for path in CLAIMED {
        for method in [
            "POST", "GET", "HEAD", "OPTIONS", "DELETE", "PUT", "CONNECT", "QUERY",
        ] {
            for upgrade in [None, Some("h2c"), Some("websocket"), Some("anything")] {
                world.provider.says([Chat.whole(key().as_str())]);
                let mut request = request(method, path, &body);
                if let Some(protocol) = upgrade {
                    request = request.header("upgrade", protocol);
                }
                let reply = world.send(request).await;
                let calls = world.provider.calls();
                let case = format!("{method} {path} {upgrade:?}");
                assert!(!calls.iter().any(|call| leaks_key(&call.body)), "{case}");
                assert!(!leaks_key(&reply.body), "{case}");
                let stays_in_http = method != "CONNECT" && upgrade.is_none_or(|it| it == "h2c");
                assert_eq!(calls.len(), usize::from(stays_in_http), "{case}");
            }
        }
    }
}

#[tokio::test]
async fn a_websocket_gets_426_on_a_claimed_path_and_passes_only_where_it_is_allowed() {
    let world = passing_world();
    let others = [
        ("/v1/realtime", 200),
        ("/realtime", 404),
        ("/responses", 426),
    ];
    for (path, status) in CLAIMED.map(|path| (path, 426)).into_iter().chain(others) {
        for method in ["GET", "HEAD", "OPTIONS", "CONNECT"] {
            world.provider.says([Answer::json("{}")]);
            let reply = world
                .send(request(method, path, "").header("upgrade", "websocket"))
                .await;
            assert_eq!(reply.status, status, "{method} {path}");
            assert_eq!(world.provider.calls().len(), usize::from(status == 200));
        }
    }
}

#[tokio::test]
async fn what_holds_no_prompt_still_passes() {
    let world = passing_world();
    for (method, path, body, status) in [
        ("OPTIONS", "/chat/completions", "", 200),
        ("OPTIONS", "/ask", "", 200),
        ("DELETE", "/v1/responses/r1", "", 200),
        ("DELETE", "/responses/r1", "", 404),
        ("POST", "/api/show", r#"{"model": "m"}"#, 200),
        ("PUT", "/api/show", r#"{"model": "m"}"#, 404),
        ("POST", "/api/create", r#"{"model": "m"}"#, 404),
        ("POST", "/", "{}", 404),
    ] {
        world.provider.says([Answer::json("{}")]);
        let reply = world.send(request(method, path, body)).await;
        assert_eq!(reply.status, status, "{method} {path}");
    }
}
