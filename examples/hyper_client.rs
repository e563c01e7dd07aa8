//! The stack around an outgoing client, so that an application guards its own calls to a provider.
//!
//! `cargo run --example hyper_client` starts an unguarded provider on loopback, calls it, and ends by itself.

mod support;

use axum::Router;
use axum::routing::post;
use http::Request;
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tower::{BoxError, ServiceBuilder, ServiceExt};
use tower_guardrails::{GuardrailsLayer, Policy, ProviderCallContext, Rejection};

const POLICY: &str = r#"
configurations = [{ uid = 1, name = "newsletter" }]
term_lists = [{ name = "Brand", configurations = [1], forbidden = ["cheap"] }]
"#;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/v1/chat/completions", listener.local_addr()?);
    tokio::spawn(
        axum::serve(
            listener,
            Router::new().route("/v1/chat/completions", post(support::echo)),
        )
        .into_future(),
    );

    let client = ServiceBuilder::new()
        .layer(GuardrailsLayer::new(Policy::from_toml(POLICY)?))
        .service(Client::builder(TokioExecutor::new()).build_http());

    for prompt in [
        format!("Why does {} fail?", support::fake_key()),
        "Our chairs are cheap.".to_owned(),
    ] {
        let request = Request::post(&url)
            .header("content-type", "application/json")
            .extension(ProviderCallContext::new().with_configuration(1))
            .body(support::chat(&prompt).to_string())?;
        let response = client.clone().oneshot(request).await?;
        if let Some(rejection) = response.extensions().get::<Rejection>() {
            println!("{}: {rejection}", rejection.code().as_str());
            continue;
        }
        let answer: serde_json::Value =
            serde_json::from_slice(&response.into_body().collect().await?.to_bytes())?;
        println!(
            "The provider saw and echoed: {}",
            answer["choices"][0]["message"]["content"]
        );
    }
    Ok(())
}
