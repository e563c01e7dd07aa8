//! The service of `chat.proto`, written out so that it needs neither protoc nor a build script. It echoes.

use std::convert::Infallible;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use tonic::codec::CompressionEncoding;
use tonic::server::{Grpc, NamedService};
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;
use tower::{BoxError, Service, service_fn};

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Turn {
    #[prost(string, tag = "1")]
    pub(crate) text: String,
    #[prost(message, repeated, tag = "2")]
    pub(crate) history: Vec<Turn>,
    /// Newer than `chat.proto`, so the guardrails do not know this field.
    #[prost(uint32, tag = "15")]
    pub(crate) revision: u32,
}

impl Turn {
    pub(crate) fn new(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            ..Self::default()
        }
    }
}

/// An application would embed what its build writes with `file_descriptor_set_path`.
pub(crate) fn descriptor_set() -> Result<Vec<u8>, BoxError> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/tonic_chat");
    Ok(protox::Compiler::new([folder])?
        .open_file("chat.proto")?
        .encode_file_descriptor_set())
}

/// `Stream` answers three characters at a time, and fails at a `!`. The other methods answer with the request.
#[derive(Clone)]
pub(crate) struct Chat;

impl NamedService for Chat {
    const NAME: &str = "chat.Chat";
}

impl Service<http::Request<tonic::body::Body>> for Chat {
    type Response = http::Response<tonic::body::Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<tonic::body::Body>) -> Self::Future {
        let grpc = Grpc::new(ProstCodec::<Turn, Turn>::default());
        let mut grpc = grpc
            .accept_compressed(CompressionEncoding::Gzip)
            .send_compressed(CompressionEncoding::Gzip);
        Box::pin(async move {
            Ok(match request.uri().path() {
                "/chat.Chat/Stream" => grpc.server_streaming(service_fn(stream), request).await,
                _ => grpc.unary(service_fn(ask), request).await,
            })
        })
    }
}

async fn ask(request: Request<Turn>) -> Result<Response<Turn>, Status> {
    Ok(Response::new(request.into_inner()))
}

async fn stream(
    request: Request<Turn>,
) -> Result<Response<impl futures_util::Stream<Item = Result<Turn, Status>>>, Status> {
    let text = request.into_inner().text;
    let chars: Vec<char> = text.chars().collect();
    let piece = |piece: &[char]| match piece.contains(&'!') {
        true => Err(Status::internal(format!("cannot say: {text}"))),
        false => Ok(Turn::new(&String::from_iter(piece))),
    };
    Ok(Response::new(futures_util::stream::iter(
        chars.chunks(3).map(piece).collect::<Vec<_>>(),
    )))
}
