//! Guards the calls of a reqwest client, directly and as a middleware.
//!
//! `cargo run --example reqwest_client --features reqwest-middleware` starts an echo provider on loopback, calls it,
//! and ends by itself.

mod support;

use serde_json::Value;
use tower::BoxError;
use tower_guardrails::{
    CallScope, ClientError, ClientGuard, GuardrailsLayer, Policy, ProviderCallContext, Rejection,
};

const POLICY: &str = r#"
default_configuration = 1
configurations = [{ uid = 1, name = "chat" }, { uid = 2, name = "legal" }]
term_lists = [
    { name = "Brand", configurations = [1], forbidden = ["cheap"], stream = "live" },
    { name = "Legal", configurations = [2], forbidden = ["refund"] },
]
"#;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let url = support::start_provider().await? + "/chat/completions";
    let http = reqwest::Client::builder().no_proxy().build()?;
    let guard = ClientGuard::new(GuardrailsLayer::new(Policy::from_toml(POLICY)?));

    // A key is masked.
    let prompt = support::chat(&format!("Why does {} fail?", support::fake_key()));
    let answer: Value = guard
        .send(http.post(&url).json(&prompt))
        .await?
        .json()
        .await?;
    let text = &answer["choices"][0]["message"]["content"];
    assert_eq!(text, "Why does sk-proj-*** fail?");
    println!("The provider echoed {text}");

    // A rejection is an error.
    let request = http
        .post(&url)
        .json(&support::chat("Our chairs are cheap."));
    let Err(ClientError::Rejected(rejection)) = guard.send(request).await else {
        panic!("the list forbids the word");
    };
    assert_eq!(rejection.terms(), ["cheap"]);
    println!("Rejected: {rejection}");

    // A live stream has its headers before its verdict, so the report tells how it ended.
    let mut prompt = support::chat("Our chairs are cheap and sturdy.");
    prompt["stream"] = true.into();
    let (response, report) = CallScope::new()
        .run(guard.send(http.post(&url).json(&prompt)))
        .await;
    assert!(!report.is_complete());
    let events = response?.text().await?;
    assert!(events.contains("chairs") && !events.contains("sturdy"));
    let rejection = report.rejection().expect("the list forbids the word");
    println!("The stream was cut: {rejection}");

    // As a middleware it guards every request, and each can carry a context.
    let client = reqwest_middleware::ClientBuilder::new(http)
        .with(guard)
        .build();
    let request = || {
        let body = support::chat("Ask for a refund.").to_string();
        client
            .post(&url)
            .header("content-type", "application/json")
            .body(body)
    };
    assert_eq!(request().send().await?.status(), 200);
    let legal = ProviderCallContext::new().with_guardrail_configurations([2]);
    let error = request()
        .with_extension(legal)
        .send()
        .await
        .expect_err("configuration 2 adds its ban");
    let rejection = Rejection::find(&error).expect("the error is a rejection");
    assert_eq!(rejection.list(), Some("Legal"));
    println!("Rejected under a further configuration: {rejection}");
    Ok(())
}
