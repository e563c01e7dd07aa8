//! The layer on an MCP server made with `rmcp`.
//!
//! `cargo run --example mcp_server` serves a tool on loopback, calls it, and ends by itself.

mod support;

use std::sync::Arc;

use axum::Router;
use http::Request;
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ServerCapabilities,
    ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tower::BoxError;
use tower_guardrails::{GuardrailsLayer, Policy};

const POLICY: &str = r#"
default_configuration = 1
configurations = [{ uid = 1, name = "wiki" }]

[[term_lists]]
name = "Projects"
configurations = [1]
forbidden = ["Nightjar"]
applies_to = "both"
message = "That project is confidential."
"#;

/// A server with one tool, which reads a page.
struct Wiki;

impl ServerHandler for Wiki {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default();
        let text = match arguments.get("page").and_then(Value::as_str) {
            Some("deploy") => format!("Deploy with {}.", support::fake_key()),
            Some("roadmap") => "Nightjar ships in May.".to_owned(),
            _ => "The canteen opens at noon.".to_owned(),
        };
        Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into())
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let wiki = StreamableHttpService::new(
        || Ok(Wiki),
        Arc::new(LocalSessionManager::default()),
        StreamableHttpServerConfig::default(),
    );
    // The path tells the dialect. For another one, add `.dialect(Dialect::mcp())`.
    let app = Router::new()
        .route_service("/mcp", wiki)
        .layer(GuardrailsLayer::new(Policy::from_toml(POLICY)?));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, app).into_future());

    let mut session = Session { url, id: None };
    let hello = json!({
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "example", "version": "1"},
    });
    session
        .send(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}))
        .await?;
    session
        .send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))
        .await?;
    for (id, page) in (1..).zip(["canteen", "deploy", "roadmap", "Nightjar"]) {
        let params = json!({"name": "read", "arguments": {"page": page}});
        let response = session
            .send(json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}))
            .await?;
        let result = &response["result"];
        let text = result["content"][0]["text"].as_str().ok_or("no result")?;
        match result["_meta"]["guardrails"]["stage"].as_str() {
            Some(stage) => println!("{page}: refused at the {stage}. {text}"),
            None => println!("{page}: {text}"),
        }
    }
    Ok(())
}

/// As much of an MCP client as the example needs.
struct Session {
    url: String,
    id: Option<http::HeaderValue>,
}

impl Session {
    /// Sends a message, and returns the last one that comes back as JSON or as an event.
    async fn send(&mut self, message: Value) -> Result<Value, BoxError> {
        let mut request = Request::post(&self.url)
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream");
        if let Some(id) = &self.id {
            request = request.header("mcp-session-id", id);
        }
        let client = Client::builder(TokioExecutor::new()).build_http();
        let response = client.request(request.body(message.to_string())?).await?;
        if !response.status().is_success() {
            return Err(format!("the server answered {}", response.status()).into());
        }
        if let Some(id) = response.headers().get("mcp-session-id") {
            self.id = Some(id.clone());
        }
        let body = response.into_body().collect().await?.to_bytes();
        let mut last = Value::Null;
        for line in std::str::from_utf8(&body)?.lines() {
            if let Ok(message) = serde_json::from_str(line.trim_start_matches("data:")) {
                last = message;
            }
        }
        Ok(last)
    }
}
