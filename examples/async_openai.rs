//! Guards an async-openai client.
//!
//! `cargo run --example async_openai --features async-openai` starts an echo provider on loopback, calls it, and ends
//! by itself.

mod support;

use async_openai::Client;
use async_openai::config::OpenAIConfig;
use async_openai::types::chat::{ChatCompletionRequestUserMessage, CreateChatCompletionRequest};
use futures_util::StreamExt;
use tower::BoxError;
use tower_guardrails::{
    CallScope, ClientGuard, GuardrailsLayer, Policy, ProviderCallContext, Rejection,
};

const POLICY: &str = r#"
default_configuration = 1
configurations = [{ uid = 1, name = "chat" }, { uid = 2, name = "legal" }]
filters = [{ name = "Customers", configurations = [1], find = ["email"], action = "placeholder" }]
term_lists = [
    { name = "Brand", configurations = [1], forbidden = ["cheap"], stream = "live" },
    { name = "Legal", configurations = [2], forbidden = ["refund"], action = "report" },
]
"#;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let base = support::start_provider().await?;
    let config = OpenAIConfig::new().with_api_base(base).with_api_key("none");
    let http = reqwest::Client::builder().no_proxy().build()?;

    let guard = ClientGuard::new(GuardrailsLayer::new(Policy::from_toml(POLICY)?));
    let client = Client::with_config(config).with_http_service(guard.async_openai_service(http));
    let chat = client.chat();

    // A key is masked for good. An address goes out as a placeholder, and comes back.
    let prompt = format!("Send {} to anna@example.com", support::fake_key());
    let answer = chat.create(request(&prompt)).await?;
    let text = answer.choices[0]
        .message
        .content
        .as_deref()
        .unwrap_or_default();
    assert_eq!(text, "Send sk-proj-*** to anna@example.com");
    println!("The answer is {text:?}");

    // A rejection is an error.
    let error = chat
        .create(request("So cheap!"))
        .await
        .expect_err("the list forbids the word");
    let rejection = Rejection::find(&error).expect("the error is a rejection");
    assert_eq!(rejection.terms(), ["cheap"]);
    println!("Rejected: {rejection}");

    // A live stream ends in one, before the word.
    let mut chunks = chat
        .create_stream(request("Our chairs are cheap and sturdy."))
        .await?;
    let mut text = String::new();
    let error = loop {
        match chunks.next().await.expect("the stream ends in an error") {
            Ok(chunk) => {
                text += chunk.choices[0]
                    .delta
                    .content
                    .as_deref()
                    .unwrap_or_default()
            }
            Err(error) => break error,
        }
    };
    let rejection = Rejection::find(&error).expect("the error is a rejection");
    assert_eq!(text, "Our chairs are ");
    println!("After {text:?}: {rejection}");

    // A scope gives a call its context, and gets its report.
    let scope = CallScope::new().with_context(ProviderCallContext::new().with_configuration(2));
    let (answer, report) = scope.run(chat.create(request("Ask for a refund."))).await;
    answer?;
    let hints = report.hints();
    assert_eq!(hints[0].list(), Some("Legal"));
    println!("Passed with a hint: {}", hints[0].message());
    Ok(())
}

fn request(prompt: &str) -> CreateChatCompletionRequest {
    CreateChatCompletionRequest {
        model: "echo".to_owned(),
        messages: vec![ChatCompletionRequestUserMessage::from(prompt).into()],
        ..Default::default()
    }
}
