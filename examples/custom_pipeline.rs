//! A pipeline of one's own: a custom input and a custom output guardrail, with only two of the layers.
//!
//! `cargo run --example custom_pipeline` runs offline and ends by itself.

mod support;

use axum::Router;
use axum::routing::post;
use http::Request;
use http_body_util::BodyExt;
use tower::{BoxError, ServiceBuilder, ServiceExt};
use tower_guardrails::{
    Content, InputScreenLayer, OutputGuardrail, OutputScreenLayer, Policy, Report, Verdict,
    guardrail_fn,
};

/// Denies an answer that links to another site, and remarks on shouting.
struct HouseStyle {
    own_site: &'static str,
}

impl OutputGuardrail for HouseStyle {
    fn id(&self) -> &str {
        "house-style"
    }

    async fn check_answer(&self, answer: Content) -> Result<Verdict, BoxError> {
        let words = || {
            answer
                .texts()
                .iter()
                .flat_map(|text| text.as_str().split_whitespace())
        };
        Ok(
            if words().any(|word| word.contains("://") && !word.starts_with(self.own_site)) {
                Verdict::deny("The answer links to another site.")
            } else if words().any(|word| word.ends_with("!!")) {
                Verdict::hint("The answer shouts.")
            } else {
                Verdict::allow()
            },
        )
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    // No lists and no judges. Secrets are masked all the same.
    let policy = Policy::default();
    let codenames = guardrail_fn("codenames", |prompt| async move {
        Ok(prompt.redact(|text| text.as_str().replace("Bluejay", "the project")))
    });
    let app = Router::new()
        .route("/v1/chat/completions", post(support::echo))
        .layer(
            ServiceBuilder::new()
                .layer(InputScreenLayer::new(policy.clone()).guardrail(codenames))
                .layer(OutputScreenLayer::new(policy).guardrail(HouseStyle {
                    own_site: "https://shop.example/",
                })),
        );

    for prompt in [
        "When does Bluejay start?",
        "Order at https://shop.example/chairs now!!",
        "See https://elsewhere.example/",
    ] {
        let request =
            Request::post("/v1/chat/completions").header("content-type", "application/json");
        let response = app
            .clone()
            .oneshot(request.body(support::chat(prompt).to_string())?)
            .await?;
        let report = response
            .extensions()
            .get::<Report>()
            .cloned()
            .unwrap_or_default();
        let body: serde_json::Value =
            serde_json::from_slice(&response.into_body().collect().await?.to_bytes())?;

        println!("> {prompt}");
        match report.rejection() {
            Some(rejection) => println!("  rejected by {}: {rejection}", rejection.guardrail()),
            None => println!("  answer: {}", body["choices"][0]["message"]["content"]),
        }
        report
            .hints()
            .iter()
            .for_each(|hint| println!("  hint from {}: {}", hint.guardrail(), hint.message()));
    }
    Ok(())
}
