//! Wire formats: where text stands in a body, how a stream is cut into events, and how an error is
//! worded. No check is known here, and everything is a synchronous state machine.
//!
//! Each of these imports only from those after it:
//!
//! - `route` decides how one call is read, and puts a dialect and a framing to work.
//! - `dialect` locates text in a document, and words errors.
//! - `framing` cuts a stream into frames, and writes our own events.
//! - `splice`, `event`, `json` and `unreadable` are what they share.

mod dialect;
mod event;
mod framing;
mod given;
mod json;
mod query;
mod route;
mod splice;
mod tool_results;
mod unreadable;
mod usage;

pub use dialect::DialectError;
#[cfg(feature = "grpc")]
pub use dialect::GrpcMethod;
pub(crate) use dialect::{
    Endpoint, Envelope, MessageKind, add_grpc_hints, grpc_failed, rewrite_grpc_message,
};
pub(crate) use event::{Close, Continuity, Event, LaneKey, LaneKind, Piece, Signals, Slot, Span};
pub(crate) use framing::{Framing, Sent};
pub(crate) use json::{
    Leaf, LeafKind, Leaves, dotted_path, is_json, to_json, visit_scalars, visit_scalars_of_each,
};

pub use route::Dialect;
pub(crate) use route::{
    Begun, Message, MessageEvent, MessageEvents, Reader, Route, RouteDecision, Routing,
    join_messages, named_model,
};
pub(crate) use splice::{Edit, Rewrite, StringEditor, splice_text};
pub(crate) use tool_results::tool_results;
pub(crate) use unreadable::Unreadable;
pub(crate) use usage::add_usage;
