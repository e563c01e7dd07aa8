//! The names of the framings.

use crate::wire::json::is_blank;

/// The byte-order mark of UTF-8.
pub(crate) const BOM: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Framing {
    /// Server-sent events.
    Sse,
    /// JSON objects, one a line.
    Lines,
    /// One JSON array, sent piecemeal.
    Array,
    /// Text, cut anywhere.
    Text,
    /// Messages with a flag and a length.
    Grpc,
    /// Amazon's binary event stream.
    Aws,
}

impl Framing {
    /// Tells by the first bytes, which clients go by too. `None` while they are only white space.
    pub(crate) fn sniff(start: &[u8]) -> Option<Self> {
        if BOM.starts_with(start) {
            return None;
        }
        let start = start.strip_prefix(BOM).unwrap_or(start);
        match start.iter().find(|byte| !is_blank(byte))? {
            b'{' => Some(Self::Lines),
            b'[' => Some(Self::Array),
            _ => Some(Self::Sse),
        }
    }
}
