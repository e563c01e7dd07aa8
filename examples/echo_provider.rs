//! An OpenAI-compatible provider that echoes the last user message, behind the four layers.
//!
//! `cargo run --example echo_provider [ADDR]` needs no key and no network, and prints curl commands to try.
//!
//! Its judge is a stand-in that looks for two fixed phrases. Set `JUDGE_URL` to have a real OpenAI-compatible server
//! judge instead, and `JUDGE_MODEL` if that server wants a model's name.

mod support;

use std::net::SocketAddr;

use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tower::{BoxError, ServiceBuilder};
use tower_guardrails::{
    ContextLayer, InputScreenLayer, JudgeLayer, Policy, StreamHoldLayer, TermListLayer,
};

const POLICY: &str = r#"
default_configuration = 1

[[configurations]]
uid = 1
name = "chat"
judge = { mode = "report", tags = ["promises"], configuration = 9, min_words = 5 }

[[configurations]]
uid = 2
name = "legal"
judge = { mode = "block", tags = ["promises"], configuration = 9, min_words = 5 }

[[term_lists]]
name = "Brand"
configurations = [1]
forbidden = ["cheap", "discount*"]
message = "Please rephrase."

[[term_lists]]
name = "Legal"
configurations = [2]
forbidden = ["refund*"]

[[rule_sets]]
name = "Promises"
tags = ["promises"]
rules = ["Never promise or guarantee a result."]
"#;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let address = std::env::args()
        .nth(1)
        .unwrap_or_else(|| "127.0.0.1:3000".to_owned());
    let judge_url = std::env::var("JUDGE_URL").ok();
    let judge_model = std::env::var("JUDGE_MODEL").unwrap_or_else(|_| "judge".to_owned());
    let policy = Policy::from_toml(&format!(
        "{POLICY}
        [[configurations]]
        uid = 9
        provider = 'judge'
        model = {}

        [providers.judge]
        url = {}
        trust_zone = 'local'",
        json!(judge_model),
        json!(judge_url.as_deref().unwrap_or("http://stand-in.invalid")),
    ))?;

    let mut judge = JudgeLayer::new(policy.clone());
    if judge_url.is_none() {
        judge = judge.client(Router::new().fallback(stand_in_judge));
    }
    let app = Router::new()
        .route("/v1/chat/completions", post(support::echo))
        .layer(
            ServiceBuilder::new()
                // Only so that curl can name a configuration. An application sets the context itself.
                .layer(ContextLayer::from_headers())
                .layer(InputScreenLayer::new(policy.clone()))
                .layer(TermListLayer::new(policy.clone()))
                .layer(judge)
                .layer(StreamHoldLayer::new(policy)),
        );

    let listener = tokio::net::TcpListener::bind(&address).await.map_err(|error| {
        format!("cannot listen on {address} ({error}); give another address: cargo run --example echo_provider 127.0.0.1:3001")
    })?;
    print_tour(listener.local_addr()?, judge_url.as_deref());
    Ok(axum::serve(listener, app).await?)
}

/// Not a model: it reports the rule broken wherever it finds one of two phrases.
async fn stand_in_judge(Json(request): Json<Value>) -> Json<Value> {
    let text = request["messages"][1]["content"]
        .as_str()
        .unwrap_or_default()
        .to_lowercase();
    let found = ["we guarantee", "i promise"]
        .into_iter()
        .filter(|phrase| text.contains(phrase));
    let violations: Vec<_> = found
        .map(|passage| json!({"passage": passage, "reason": "a promise", "rule": 1}))
        .collect();
    Json(support::completion(
        &json!({ "violations": violations }).to_string(),
    ))
}

fn print_tour(address: SocketAddr, judge_url: Option<&str>) {
    const LEGAL: &str = " -H 'x-guardrails-further-configurations: 2'";
    const PROMISE: &str = "Buy today and we guarantee twice the return.";
    println!("The echo provider listens on http://{address}");
    match judge_url {
        Some(url) => println!("Its judge is the server at {url}."),
        None => println!(
            "Its judge is an in-process stand-in, not a model. Set JUDGE_URL to use a real server."
        ),
    }
    let key = format!("My key is {}", support::fake_key());
    for (what, header, prompt, stream) in [
        (
            "A key is masked before the provider sees it (200, sk-proj-***)",
            "",
            key.as_str(),
            false,
        ),
        (
            "A forbidden term is blocked, markup or not (400, guardrail_blocked)",
            "",
            "So ch**ea**p!",
            false,
        ),
        (
            "The chat's own configuration allows this word (200)",
            "",
            "Ask for a refund.",
            false,
        ),
        (
            "A further configuration adds its ban (400, guardrail_blocked)",
            LEGAL,
            "Ask for a refund.",
            false,
        ),
        (
            "A clean stream is held, then replayed (200, [DONE])",
            "",
            "Good morning!",
            true,
        ),
        (
            "A held stream delivers nothing of a blocked answer (400, guardrail_blocked)",
            "",
            "All is well, and cheap.",
            true,
        ),
        (
            "A judge in report mode adds a hint (200, hints)",
            "",
            PROMISE,
            false,
        ),
        (
            "With a further judge in block mode, the same is blocked (400, guardrail_blocked)",
            LEGAL,
            PROMISE,
            false,
        ),
    ] {
        let mut body = support::chat(prompt);
        if stream {
            body["stream"] = true.into();
        }
        println!("\n# {what}");
        println!(
            "curl -sS -w '\\n%{{http_code}}\\n' http://{address}/v1/chat/completions -H 'content-type: application/json'{header} -d '{body}'"
        );
    }
}
