//! Framings: how a stream is cut into frames, and how events of our own are written into one.
//!
//! A new framing is one file with a `Framer`, a variant of `Framing`, and one line in `table.rs`.

pub(super) mod aws;
mod framer;
mod grpc;
mod json_values;
mod kind;
mod sent;
pub(super) mod sse;
mod table;
mod text;

pub(super) use framer::{Cutter, Frame, OwnEvent, take_blank};
pub(super) use kind::BOM;
pub(crate) use kind::Framing;
pub(crate) use sent::Sent;
