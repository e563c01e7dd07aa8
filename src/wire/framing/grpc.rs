//! gRPC messages, each after a flag and its length. Errors go in the trailers.

use bytes::BytesMut;

use super::framer::{Cutter, Frame, Framer, take};
use crate::wire::unreadable::Unreadable;

const PREFIX_LEN: usize = 5;

pub(super) struct Grpc;

impl Framer for Grpc {
    fn content_type(&self) -> &'static str {
        "application/grpc"
    }

    fn cutter(&self) -> Box<dyn Cutter> {
        Box::new(Self)
    }
}

impl Cutter for Grpc {
    fn cut(&mut self, buffer: &mut BytesMut, _end: bool) -> Result<Option<Frame>, Unreadable> {
        match announced_len(buffer) {
            Some(length) if length <= buffer.len() => Ok(Some(Frame::unit(take(buffer, length)))),
            _ => Ok(None),
        }
    }

    fn pending_len(&self, buffer: &[u8]) -> usize {
        announced_len(buffer).unwrap_or(0).max(buffer.len())
    }
}

/// The size of the first message with its prefix.
fn announced_len(buffer: &[u8]) -> Option<usize> {
    let [_flag, length @ ..] = *buffer.first_chunk::<PREFIX_LEN>()?;
    Some((u32::from_be_bytes(length) as usize).saturating_add(PREFIX_LEN))
}
