//! What a dialect adds if both sides send whole messages, each of which is screened by itself.

use http::HeaderMap;

use crate::rejection::Rejection;
use crate::wire::json::Value;

pub(crate) struct Messaging {
    /// The suffix of its endpoints' paths.
    pub(crate) suffix: &'static str,
    /// Whether a `GET` asks for its stream, and not for a page.
    pub(crate) asks_for_stream: fn(&HeaderMap) -> bool,
    /// Whether the caller's revision lets one body hold an array of messages.
    pub(crate) allows_batches: fn(&HeaderMap) -> bool,
    /// `None` for a value that is no message.
    pub(crate) envelope: fn(Value<'_>) -> Option<Envelope>,
    /// The response that tells the caller of a rejection. Without a request it answers none.
    pub(crate) refusal: fn(Option<&Envelope>, &Rejection) -> String,
    /// The response that tells the server of a rejection.
    pub(crate) refusal_for_server: fn(&Envelope, &Rejection) -> String,
    /// Whether a request's header repeats a value of its body.
    pub(crate) is_mirror: fn(name: &str) -> bool,
    /// What such a header must be once the body is screened. `None` if it repeats nothing of the body.
    pub(crate) mirror: fn(name: &str, value: &str, Versions<'_>) -> Option<String>,
}

/// A message as it came and as it goes on. They differ only in their strings and numbers.
#[derive(Clone, Copy)]
pub(crate) struct Versions<'a> {
    pub(crate) written: Value<'a>,
    pub(crate) screened: Value<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MessageKind {
    /// Its sender waits for a response with the same id.
    Request,
    Response,
    Notification,
}

/// What is known of a message besides its text.
#[derive(Clone)]
pub(crate) struct Envelope {
    pub(crate) kind: MessageKind,
    /// As it is written in JSON.
    pub(super) id: Option<String>,
    /// It calls a tool, or is a tool's result.
    pub(super) is_for_tool: bool,
    /// It asks for a stream that lasts for as long as the caller likes.
    pub(crate) subscribes: bool,
}

impl Envelope {
    /// Whether this is the response to `request`. The two sides may escape an id differently.
    pub(crate) fn answers(&self, request: &Self) -> bool {
        let (MessageKind::Response, Some(id), Some(asked)) = (self.kind, &self.id, &request.id)
        else {
            return false;
        };
        let text = |id| serde_json::from_str::<String>(id).ok();
        id == asked || text(id).is_some_and(|id| Some(id) == text(asked))
    }
}
