//! Screening without HTTP: a worker takes questions from a queue, and asks a model in the same process.
//!
//! `cargo run --example no_http` runs offline and ends by itself.

use tower::BoxError;
use tower_guardrails::{GuardrailsLayer, Policy, ProviderCallContext, Rejection, Screening};

const POLICY: &str = r#"
default_configuration = 1
configurations = [{ uid = 1, name = "chat" }, { uid = 2, name = "newsletter" }]

[[filters]]
name = "Customers"
configurations = "all"
find = ["email"]
action = "placeholder"

[[term_lists]]
name = "Rivals"
configurations = [1]
forbidden = ["Acme"]
stream = "live"

[[term_lists]]
name = "Brand"
configurations = [2]
forbidden = ["cheap"]
action = "retry"
feedback = true
"#;

/// Stands in for a model. It repeats the first line of its prompt, and heeds any that follow.
fn echo_model(prompt: &str) -> String {
    println!("  the model gets: {prompt:?}");
    assert!(!prompt.contains('@'), "an address has reached the model");
    match prompt.split_once('\n') {
        Some((question, _feedback)) => question.replace("cheap", "affordable"),
        None => prompt.to_owned(),
    }
}

/// A whole answer, asked for once more if a rule wants that.
async fn ask(call: &Screening, question: &str) -> Result<String, Rejection> {
    let mut prompt = call.screen_prompt(question).await?;
    loop {
        match call.screen_answer(&echo_model(&prompt)).await {
            Err(rejection) if rejection.asks_for_retry() => {
                if let Some(feedback) = rejection.feedback() {
                    prompt = format!("{prompt}\n{feedback}");
                }
            }
            outcome => return outcome,
        }
    }
}

/// An answer that comes in deltas. `shown` is what a WebSocket would send on.
async fn stream(call: &Screening, question: &str, shown: &mut String) -> Result<(), Rejection> {
    let prompt = call.screen_prompt(question).await?;
    let mut answer = call.answer_stream();
    for c in echo_model(&prompt).chars() {
        *shown += &answer.push(&c.to_string())?;
    }
    *shown += &answer.finish().await?;
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let guardrails = GuardrailsLayer::new(Policy::from_toml(POLICY)?);

    println!("A retry with feedback:");
    let call = guardrails.screening(ProviderCallContext::new().with_configuration(2))?;
    let answer = ask(&call, "Tell anna@example.com of our cheap flights").await?;
    println!("  the caller gets: {answer:?}");
    assert_eq!(answer, "Tell anna@example.com of our affordable flights");

    println!("A stream:");
    let mut shown = String::new();
    let call = guardrails.screening(ProviderCallContext::new())?;
    stream(&call, "Write to anna@example.com today", &mut shown).await?;
    println!("  the caller gets: {shown:?}");
    assert_eq!(shown, "Write to anna@example.com today");

    println!("A stream that is stopped:");
    let mut shown = String::new();
    let call = guardrails.screening(ProviderCallContext::new())?;
    let Err(rejection) = stream(&call, "Better buy from Acme today", &mut shown).await else {
        return Err("the list did not stop the stream".into());
    };
    println!("  the caller gets: {shown:?}, and then: {rejection}");
    assert_eq!(shown, "Better buy from ");
    Ok(())
}
