//! Plain text, which is cut between any two characters.

use bytes::BytesMut;

use super::framer::{Cutter, Frame, Framer, take};
use crate::wire::unreadable::Unreadable;

pub(super) struct Text;

impl Framer for Text {
    fn content_type(&self) -> &'static str {
        "text/plain; charset=utf-8"
    }

    fn cutter(&self) -> Box<dyn Cutter> {
        Box::new(Self)
    }
}

impl Cutter for Text {
    fn cut(&mut self, buffer: &mut BytesMut, _end: bool) -> Result<Option<Frame>, Unreadable> {
        let valid = match std::str::from_utf8(buffer) {
            Ok(text) => text.len(),
            Err(error) if error.error_len().is_none() => error.valid_up_to(),
            Err(_) => return Err(Unreadable::NotUtf8),
        };
        if valid == 0 {
            return Ok(None);
        }
        Ok(Some(Frame::unit(take(buffer, valid))))
    }
}
