//! Wire formats: where text stands in a body, how a stream is cut into events, and how an error is worded.
//!
//! No check is known here. Everything is a synchronous state machine.

mod collector;
mod dialect;
mod dialects;
mod event;
mod framing;
#[cfg(feature = "grpc")]
mod grpc;
mod grpc_status;
mod json;
mod json_string;
mod keys;
mod paths;
mod reader;
mod reply;
mod resume;
mod route;
mod routing;
mod splice;

use std::fmt;

pub use dialect::{Dialect, DialectError};
pub(crate) use event::{Close, Continuity, Event, LaneKey, LaneKind, Piece, Slot, Span};
pub(crate) use framing::Framing;
#[cfg(feature = "grpc")]
pub use grpc::GrpcMethod;
pub(crate) use grpc_status::{add_grpc_hints, grpc_failed, rewrite_grpc_message};
pub(crate) use json::{Member, string_members};
#[cfg(feature = "cli")]
pub(crate) use json_string::to_json;
pub(crate) use reader::Reader;
pub(crate) use reply::Sent;
pub(crate) use route::{Endpoint, Route};
pub(crate) use routing::{RouteDecision, Routing};
pub(crate) use splice::{Edit, Rewrite, splice_text};

/// Why a body cannot be screened. It displays as a clause about "it", and never quotes the body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unreadable {
    NotUtf8,
    NotJson,
    /// More follows the first JSON value.
    Trailing,
    TooDeep,
    TooLarge,
    Ambiguous,
    TokenIds,
    Shape,
    NoPath,
    Encoded,
    Cut,
    Broken,
    Stalled,
    Resumed,
    Altered,
    #[cfg(feature = "grpc")]
    NotProtobuf,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotUtf8 => "it is not UTF-8",
            Self::NotJson | Self::Trailing => "it is not one JSON object",
            Self::TooDeep => "it nests deeper than 128 levels",
            Self::TooLarge => "it is larger than the policy's limits allow",
            Self::Ambiguous => {
                "a key is repeated, in another letter case or of the wrong type, so it reads in two ways"
            }
            Self::TokenIds => "it holds token ids in place of text",
            Self::Shape => "it does not have the shape of the dialect that its path stands for",
            Self::NoPath => "it has none of the JSON paths that its dialect names",
            Self::Encoded => "it has a content encoding that is not decoded here",
            Self::Cut => "it ended before it was complete",
            Self::Broken => "its connection or its compression broke",
            Self::Stalled => "it was silent for longer than the policy's idle_secs",
            Self::Resumed => "text followed the end of its choice",
            Self::Altered => "a layer between two guardrail layers changed its stream",
            #[cfg(feature = "grpc")]
            Self::NotProtobuf => "it is not one gRPC message of the method's type",
        })
    }
}
