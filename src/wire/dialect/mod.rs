//! The dialects. Each only locates text and words errors.
//!
//! A new built-in dialect is one file with an `Api`, and one line in `table.rs`.

pub(super) mod anthropic;
mod api;
pub(super) mod bedrock;
pub(super) mod bedrock_errors;
mod bedrock_invoke;
mod bedrock_reply;
pub(super) mod chat;
mod codec;
mod collector;
mod error;
mod extra_turn;
pub(super) mod gemini;
#[cfg(feature = "grpc")]
mod grpc;
mod grpc_status;
mod keys;
pub(super) mod mcp;
mod messaging;
pub(super) mod ollama;
mod paths;
#[cfg(feature = "grpc")]
mod protobuf;
mod reply;
pub(super) mod responses;
mod responses_reply;
mod table;

pub(crate) use api::Endpoint;
pub(super) use api::{Api, Ending};
pub(super) use codec::Codec;
pub(super) use collector::{SpanCollector, hash};
pub use error::DialectError;
#[cfg(feature = "grpc")]
pub use grpc::GrpcMethod;
#[cfg(feature = "grpc")]
pub(super) use grpc::Methods as GrpcMethods;
pub(crate) use grpc_status::{add_grpc_hints, grpc_failed, rewrite_grpc_message};
pub(super) use grpc_status::{rejection_metadata, reply_trailers};
pub(crate) use messaging::{Envelope, MessageKind};
pub(super) use messaging::{Messaging, Versions};
pub(super) use paths::Paths;
pub(super) use reply::{Progress, Reply, short_name};
pub(super) use table::APIS;
