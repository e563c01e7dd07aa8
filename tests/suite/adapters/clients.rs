//! A provider on loopback, and one way to ask it through each client.

use std::net::SocketAddr;

use async_openai::config::OpenAIConfig;
use async_openai::traits::RequestOptionsBuilder;
use futures_util::TryStreamExt;
use serde_json::{Value, json};
use tower::BoxError;
use tower_guardrails::{ClientGuard, GuardrailsLayer, Policy, Rejection};

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Reqwest,
    Middleware,
    OpenAi,
}

impl Kind {
    pub(super) const ALL: [Self; 3] = [Self::Reqwest, Self::Middleware, Self::OpenAi];
}

/// Each client, for a whole answer and for a stream.
pub(super) fn ways() -> impl Iterator<Item = (Kind, bool)> {
    Kind::ALL
        .into_iter()
        .flat_map(|kind| [(kind, false), (kind, true)])
}

pub(super) fn guard(policy: Policy) -> ClientGuard {
    ClientGuard::new(GuardrailsLayer::new(policy))
}

pub(super) fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

pub(super) fn chat(prompt: &str, stream: bool) -> Value {
    json!({"model": "m", "stream": stream, "messages": [{"role": "user", "content": prompt}]})
}

/// A Chat answer with all the fields that async-openai requires.
pub(super) fn answer(text: &str, stream: bool) -> Answer {
    let with = |choice: Value| json!({"id": "c", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice]});
    if !stream {
        let message = json!({"role": "assistant", "content": text});
        return Answer::json(with(
            json!({"index": 0, "message": message, "finish_reason": "stop"}),
        ));
    }
    let mut events = Vec::new();
    for piece in pieces(text, 4) {
        events.push(with(json!({"index": 0, "delta": {"content": piece}})));
    }
    events.push(with(
        json!({"index": 0, "delta": {}, "finish_reason": "stop"}),
    ));
    events.push("[DONE]".into());
    sse(events)
}

pub(super) fn rejection_of(result: Result<String, BoxError>) -> Rejection {
    let error = result.unwrap_err();
    Rejection::find(&*error).unwrap_or_else(|| panic!("no rejection: {error}"))
}

pub(super) struct Site {
    pub(super) provider: Provider,
    pub(super) address: SocketAddr,
}

impl Site {
    pub(super) async fn echoing() -> Self {
        let provider = Provider::default().answers(|call| {
            let request = call.json();
            let prompt = request["messages"][0]["content"].as_str().unwrap();
            answer(prompt, request["stream"] == true)
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let app = axum::Router::new().fallback_service(provider.clone());
        tokio::spawn(axum::serve(listener, app).into_future());
        Self { provider, address }
    }

    pub(super) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub(super) fn openai(&self) -> async_openai::Client<OpenAIConfig> {
        let config = OpenAIConfig::new()
            .with_api_base(self.url("/v1"))
            .with_api_key("caller");
        async_openai::Client::with_config(config)
    }

    pub(super) fn client(&self, kind: Kind, guard: ClientGuard) -> Client {
        let url = self.url("/v1/chat/completions?tag=a%2Fb");
        match kind {
            Kind::Reqwest => Client::Reqwest(guard, url),
            Kind::Middleware => {
                let client = reqwest_middleware::ClientBuilder::new(http()).with(guard);
                Client::Middleware(client.build(), url)
            }
            Kind::OpenAi => {
                let client = self
                    .openai()
                    .with_http_service(guard.async_openai_service(http()));
                Client::OpenAi(Box::new(client))
            }
        }
    }
}

pub(super) enum Client {
    Reqwest(ClientGuard, String),
    Middleware(reqwest_middleware::ClientWithMiddleware, String),
    OpenAi(Box<async_openai::Client<OpenAIConfig>>),
}

impl Client {
    /// The answer's text, or the client's own error.
    pub(super) async fn ask(&self, prompt: &str, stream: bool) -> Result<String, BoxError> {
        let body = chat(prompt, stream);
        // The length that the caller states is wrong once the prompt is masked.
        let request = |url| {
            let request = http().post(url).bearer_auth("caller").json(&body);
            request.header("content-length", body.to_string().len())
        };
        let response = match self {
            Self::Reqwest(guard, url) => guard.send(request(url)).await?,
            Self::Middleware(client, url) => client.execute(request(url).build()?).await?,
            Self::OpenAi(client) => return ask_openai(client, body).await,
        };
        let response = http::Response::<reqwest::Body>::from(response);
        Ok(Reply::read(response.map(tower_guardrails::GuardBody::new))
            .await
            .text())
    }
}

async fn ask_openai(
    client: &async_openai::Client<OpenAIConfig>,
    body: Value,
) -> Result<String, BoxError> {
    let chat = client.chat().query(&[("tag", "a/b")])?;
    if body["stream"] != true {
        let mut answer = chat.create(serde_json::from_value(body)?).await?;
        return Ok(answer.choices.remove(0).message.content.unwrap());
    }
    let mut chunks = chat.create_stream(serde_json::from_value(body)?).await?;
    let mut text = String::new();
    while let Some(chunk) = chunks.try_next().await? {
        text += chunk.choices[0]
            .delta
            .content
            .as_deref()
            .unwrap_or_default();
    }
    Ok(text)
}
