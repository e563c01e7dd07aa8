//! A tool loop that runs on a site's configuration and names the chat's as a further one.
//!
//! A write needs approval, so the run is saved. It is resumed from the saved state alone, and the chat's ban still
//! stops the next write. `cargo run --example agent_loop --features sqlite` runs offline and ends by itself.

use axum::routing::post;
use axum::{Json, Router};
use http::Request;
use http_body_util::BodyExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tower::{BoxError, ServiceExt};
use tower_guardrails::{
    ApprovalStore, Decision, GuardrailsLayer, Policy, ProviderCallContext, Rejection, SqlStore,
};

const POLICY: &str = r#"
sites = { shop = 2 }
configurations = [{ uid = 1, name = "chat" }, { uid = 2, name = "shop" }]
term_lists = [
    { name = "Chat's bans", configurations = [1], forbidden = ["cheap"] },
    { name = "Shop's reviews", configurations = [2], forbidden = ["refund*"], action = "approval" },
]
"#;

/// All that the application keeps of a run.
#[derive(Serialize, Deserialize)]
struct Run {
    context: ProviderCallContext,
    messages: Vec<Value>,
    approval: Option<String>,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let store = format!("sqlite:{}", folder.path().join("approvals.db").display());

    let mut run = Run {
        context: ProviderCallContext::new()
            .with_site("shop")
            .with_guardrail_configurations([1])
            .as_tool_step(["search"]),
        messages: vec![json!({"role": "user", "content": "Update our chair pages."})],
        approval: None,
    };
    let rejection = run.until_stopped(&start(&store).await?).await?;
    run.approval = rejection.approval_id().map(str::to_owned);
    let saved = serde_json::to_string(&run)?;
    println!("The run is suspended and saved. {rejection}");
    drop(run);

    let reviewer = SqlStore::connect(&store).await?;
    for call in reviewer.pending(10).await? {
        println!(
            "A reviewer approves {:?}.",
            call.answer()
                .iter()
                .map(|text| text.as_str())
                .collect::<Vec<_>>()
        );
        reviewer.decide(call.id(), Decision::Approved).await?;
    }

    let mut run: Run = serde_json::from_str(&saved)?;
    println!(
        "The run resumes from its saved state, with the further configurations {:?}.",
        run.context.guardrail_configurations()
    );
    let rejection = run.until_stopped(&start(&store).await?).await?;
    println!("The run is stopped. {rejection}");
    Ok(())
}

impl Run {
    /// Asks the model and runs its tool calls, until a guardrail objects.
    async fn until_stopped(&mut self, app: &Router) -> Result<Rejection, BoxError> {
        loop {
            let mut request =
                Request::post("/v1/chat/completions").header("content-type", "application/json");
            if let Some(id) = self.approval.take() {
                request = request.header("x-guardrails-approval", id);
            }
            let request = request
                .extension(self.context.clone())
                .body(json!({"messages": self.messages}).to_string())?;
            let response = app.clone().oneshot(request).await?;
            if let Some(rejection) = response.extensions().get::<Rejection>() {
                return Ok(rejection.clone());
            }
            let answer: Value =
                serde_json::from_slice(&response.into_body().collect().await?.to_bytes())?;
            let message = &answer["choices"][0]["message"];
            let call = &message["tool_calls"][0];
            let (Some(tool), Some(arguments)) = (
                call["function"]["name"].as_str(),
                call["function"]["arguments"].as_str(),
            ) else {
                return Err("the model finished without being stopped".into());
            };
            println!("  runs {tool}({arguments})");
            self.messages.extend([
                message.clone(),
                json!({"role": "tool", "tool_call_id": call["id"], "content": "done"}),
            ]);
        }
    }
}

/// A fresh application, as after a restart.
async fn start(store: &str) -> Result<Router, BoxError> {
    let guardrails =
        GuardrailsLayer::new(Policy::from_toml(POLICY)?).approvals(SqlStore::connect(store).await?);
    Ok(Router::new()
        .route("/v1/chat/completions", post(scripted_model))
        .layer(guardrails))
}

/// Stands in for a model. Its search may use a banned word, since a read publishes nothing.
async fn scripted_model(Json(request): Json<Value>) -> Json<Value> {
    let step = request["messages"].as_array().map_or(0, Vec::len) / 2;
    let (name, arguments) = match step {
        0 => ("search", json!({"query": "cheap chairs"})),
        1 => (
            "save_page",
            json!({"text": "Every chair comes with a full refund."}),
        ),
        _ => ("save_page", json!({"text": "Our chairs are cheap."})),
    };
    let call = json!({"id": format!("call_{step}"), "type": "function", "function": {"name": name, "arguments": arguments.to_string()}});
    Json(
        json!({"choices": [{"index": 0, "message": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"}]}),
    )
}
