//! What every framing can do.

use bytes::{Bytes, BytesMut};

use super::sent::Sent;
use crate::wire::json::is_blank;
use crate::wire::unreadable::Unreadable;

pub(crate) trait Framer {
    fn content_type(&self) -> &'static str;

    /// The state for reading one stream.
    fn cutter(&self) -> Box<dyn Cutter>;

    /// Bytes that clients skip, if there are any. `filler` is the dialect's choice for server-sent events.
    fn keep_alive(&self, _filler: &'static str) -> Option<&'static str> {
        None
    }

    /// Ends a stream with these events, unless the framing has no place for them.
    fn end_with(&self, _sent: Sent, _events: &[OwnEvent]) -> Option<String> {
        None
    }
}

/// Cuts one stream into frames, which together are its exact bytes. No byte is looked at twice.
pub(crate) trait Cutter: Send + Sync {
    /// Takes the first frame off a buffer that is not empty, if it is complete. With `end`, nothing more will come.
    fn cut(&mut self, buffer: &mut BytesMut, end: bool) -> Result<Option<Frame>, Unreadable>;

    /// The size that the frame under way has, or has announced.
    fn pending_len(&self, buffer: &[u8]) -> usize {
        buffer.len()
    }
}

pub(crate) enum Frame {
    /// White space.
    Blank(Bytes),
    /// A server-sent event, a piece of text, a gRPC message or a JSON value.
    Unit {
        raw: Bytes,
        /// Where a JSON value begins, after a bracket or a comma.
        start: usize,
    },
    /// An array's closing bracket.
    End(Bytes),
}

impl Frame {
    pub(super) fn unit(raw: Bytes) -> Self {
        Self::Unit { raw, start: 0 }
    }
}

/// An event that we write ourselves.
pub(crate) struct OwnEvent {
    /// For the `event:` line of a server-sent event.
    pub(crate) name: Option<String>,
    /// JSON on one line. In a server-sent event it may be any text.
    pub(crate) data: String,
}

/// Takes bytes off the buffer's front.
pub(super) fn take(buffer: &mut BytesMut, length: usize) -> Bytes {
    // Taking the whole allocation leaves an idle stream with no buffer.
    if length == buffer.len() {
        return std::mem::take(buffer).freeze();
    }
    buffer.split_to(length).freeze()
}

/// Takes the white space off the buffer's front, if there is any.
pub(crate) fn take_blank(buffer: &mut BytesMut) -> Option<Frame> {
    let length = buffer.iter().take_while(|byte| is_blank(byte)).count();
    if length == 0 {
        return None;
    }
    Some(Frame::Blank(take(buffer, length)))
}
