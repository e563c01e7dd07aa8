//! The guardrails on a tonic server, called by a tonic client on loopback.
//!
//! `cargo run --example tonic_chat --features grpc` runs offline and ends by itself.

mod service;
#[path = "../support/mod.rs"]
mod support;

use http::uri::PathAndQuery;
use tonic::client::Grpc;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic::{Request, Status};
use tonic_prost::ProstCodec;
use tower::BoxError;
use tower_guardrails::{Dialect, GrpcMethod, GuardrailsLayer, Policy};

use self::service::{Chat, Turn};

const POLICY: &str = r#"
default_configuration = 1
configurations = [{ uid = 1, name = "chat" }]
term_lists = [{ name = "Brand", configurations = [1], forbidden = ["cheap"] }]
"#;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let dialect = Dialect::grpc(
        &service::descriptor_set()?,
        [
            GrpcMethod::screen("chat.Chat/Ask", ["text", "history.text"], ["text"]),
            GrpcMethod::screen("chat.Chat/Stream", ["text", "history.text"], ["text"]),
        ],
    )?;
    let guardrails = GuardrailsLayer::new(Policy::from_toml(POLICY)?).dialect(dialect);

    let incoming = TcpIncoming::bind("127.0.0.1:0".parse()?)?;
    let url = format!("http://{}", incoming.local_addr()?);
    tokio::spawn(
        Server::builder()
            .layer(guardrails)
            .add_service(Chat)
            .serve_with_incoming(incoming),
    );
    let mut client = Grpc::new(Channel::from_shared(url)?.connect().await?);

    for (what, method, prompt) in [
        (
            "A masked prompt",
            "/chat.Chat/Ask",
            format!("My key is {}", support::fake_key()),
        ),
        ("A block", "/chat.Chat/Ask", "So cheap.".to_owned()),
        (
            "A held stream that passes",
            "/chat.Chat/Stream",
            "Good morning.".to_owned(),
        ),
        (
            "A held stream that is blocked",
            "/chat.Chat/Stream",
            "All is well, and cheap.".to_owned(),
        ),
    ] {
        client.ready().await?;
        match call(&mut client, method, &prompt).await {
            Ok(messages) => println!("{what}: {messages:?}"),
            Err(status) => println!(
                "{what}: {:?}, with no message delivered. {}",
                status.code(),
                status.message()
            ),
        }
    }
    Ok(())
}

/// On the wire, a unary answer is a stream of one message.
async fn call(
    client: &mut Grpc<Channel>,
    method: &'static str,
    prompt: &str,
) -> Result<Vec<String>, Status> {
    let (request, path) = (
        Request::new(Turn::new(prompt)),
        PathAndQuery::from_static(method),
    );
    let mut answer = client
        .server_streaming(request, path, ProstCodec::<Turn, Turn>::default())
        .await?
        .into_inner();
    let mut messages = Vec::new();
    while let Some(turn) = answer.message().await? {
        messages.push(turn.text);
    }
    Ok(messages)
}
