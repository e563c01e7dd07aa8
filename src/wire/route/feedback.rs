//! The request of a retry that tells the model what was wrong.

use bytes::Bytes;

use super::model::Route;
use crate::wire::dialect::Codec;
use crate::wire::json::Document;
use crate::wire::splice::splice_text;

impl Route {
    /// The request with one more turn of the user. `None` if it has no turns that we know.
    pub(crate) fn with_turn(&self, body: &[u8], text: &str) -> Option<Bytes> {
        let Codec::Api(api) = self.codec else {
            return None;
        };
        let body = std::str::from_utf8(body).ok()?;
        let document = Document::parse(body, 0..body.len()).ok()?;
        let edit = (api.add_turn)(document.root(), text)?;
        Some(splice_text(body, &[edit]).into())
    }
}
