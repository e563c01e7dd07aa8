//! What has gone out of a stream.

use bytes::Bytes;

use super::kind::{BOM, Framing};

/// What a stream has sent so far, as far as the next bytes depend on it.
#[derive(Clone, Copy)]
pub(crate) struct Sent {
    pub(crate) framing: Framing,
    /// Events that hold JSON, which some dialects number.
    pub(crate) events: usize,
    /// Something has gone out, if only a keep-alive.
    started: bool,
    /// More than white space has gone out.
    pub(super) has_content: bool,
    /// The last line has no end yet. Keep-alives may follow such a line.
    pub(super) open_line: bool,
    /// The last bytes.
    pub(super) tail: [u8; 3],
}

impl Sent {
    pub(crate) fn nothing(framing: Framing) -> Self {
        Self {
            framing,
            events: 0,
            started: false,
            has_content: false,
            open_line: false,
            tail: [b'\n'; 3],
        }
    }

    pub(crate) fn note(&mut self, bytes: &[u8]) {
        self.started = true;
        self.has_content = self.has_content || !bytes.trim_ascii().is_empty();
        if let Some(&last) = bytes.iter().rfind(|&&byte| byte != b' ') {
            self.open_line = last != b'\n';
        }
        for &byte in &bytes[bytes.len().saturating_sub(3)..] {
            self.tail = [self.tail[1], self.tail[2], byte];
        }
    }

    /// The first bytes of the answer itself. After keep-alives, a byte-order mark would no longer be one.
    pub(crate) fn opening(self, bytes: Bytes) -> Bytes {
        if self.started && bytes.starts_with(BOM) {
            bytes.slice(BOM.len()..)
        } else {
            bytes
        }
    }
}
