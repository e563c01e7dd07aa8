//! What a built-in dialect consists of.

use std::hash::{Hash, Hasher};

use http::HeaderMap;

use super::collector::SpanCollector;
use super::extra_turn::AddTurn;
use super::messaging::Messaging;
use super::reply::Replier;
use crate::rejection::Rejection;
use crate::wire::framing::Framing;
use crate::wire::json::Value;

/// One provider's API.
pub(crate) struct Api {
    /// Identifies it, also in the cache's key.
    pub(crate) name: &'static str,
    pub(crate) urls: Urls,
    /// Locates the text of a request.
    pub(crate) prompt: fn(&mut SpanCollector<'_>, Value<'_>),
    /// Locates the text of a request for embeddings.
    pub(crate) embedding: fn(&mut SpanCollector<'_>, Value<'_>),
    /// Locates the text of a whole answer and of a stream's event alike.
    pub(crate) answer: fn(&mut SpanCollector<'_>, Value<'_>),
    /// Set if both sides send whole messages. `answer` then locates the text of one of them.
    pub(crate) messaging: Option<&'static Messaging>,
    /// For a retry with feedback.
    pub(crate) add_turn: AddTurn,
    pub(crate) replier: Replier,
    pub(crate) error_body: fn(&Rejection) -> serde_json::Value,
    /// The name and the value of a header by which its clients tell an error's kind.
    pub(crate) error_header: fn(&Rejection) -> Option<(&'static str, &'static str)>,
    /// The documents that carry an error in-band, given the number of events sent before.
    pub(crate) error_events: fn(&Rejection, usize) -> Vec<serde_json::Value>,
    /// The document that some of its clients need after any in-band error, given the error and its number.
    pub(crate) after_error: fn(&serde_json::Value, usize) -> Option<serde_json::Value>,
    /// After its server-sent events, an in-band error is repeated as bare JSON.
    pub(crate) repeats_error_bare: bool,
    /// Its server-sent events have an `event:` line with their `type`.
    pub(crate) names_events: bool,
    /// What its SDK skips between server-sent events.
    pub(crate) keep_alive: &'static str,
    /// Whether the caller takes no notice of `keep_alive`, and needs a `keepalive` event instead.
    pub(crate) needs_keep_alive_events: fn(&HeaderMap) -> bool,
    /// A request without `stream` asks for a stream.
    pub(crate) streams_by_default: bool,
    /// That of its streams, unless the URL asks for another.
    pub(crate) framing: Framing,
    pub(crate) ending: Ending,
}

/// Where an API is served. Paths are in lower case, and the lists hold suffixes of them.
pub(crate) struct Urls {
    /// The paths that take a prompt. Of two that fit, the longer counts.
    pub(crate) screened: &'static [(&'static str, Endpoint)],
    /// Whether a path that no suffix describes takes a prompt and gives an answer.
    pub(crate) generates_at: fn(path: &str) -> bool,
    /// The screened paths whose answer replaces the caller's history.
    pub(crate) compacting: &'static [&'static str],
    /// The collections from which an answer can be fetched again by its id.
    pub(crate) stored: &'static [&'static str],
    /// A stored stream can be fetched from the middle, with `starting_after`.
    pub(crate) can_resume: bool,
    pub(crate) embeddings: &'static [&'static str],
    /// The paths whose `GET` tells about models.
    pub(crate) listings: &'static [&'static str],
    /// The paths whose `POST` tells about a model.
    pub(crate) posted_listings: &'static [&'static str],
    /// The framing, if the URL alone asks for a stream.
    pub(crate) stream_at: fn(path: &str, query: &str) -> Option<Framing>,
    /// Whether a request on an unknown path seems to come from one of its clients.
    pub(crate) is_client: fn(path: &str, &HeaderMap) -> bool,
}

impl Urls {
    pub(super) const NONE: Self = Self {
        screened: &[],
        generates_at: |_| false,
        compacting: &[],
        stored: &[],
        can_resume: false,
        embeddings: &[],
        listings: &[],
        posted_listings: &[],
        stream_at: |_, _| None,
        is_client: |_, _| false,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Endpoint {
    /// A prompt goes in and an answer comes out.
    Generate,
    /// A prompt goes in and a number comes out.
    Count,
    /// A stored answer comes out.
    Fetch,
    /// Texts go in and vectors come out.
    Embed,
}

/// What makes a stream complete.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    /// An event that says so.
    Marker,
    /// `data: [DONE]`
    Done,
    /// The end of the body, once every choice has finished.
    Finished,
    /// The end of the body.
    Unmarked,
}

impl Api {
    /// The name of the server-sent event that carries this document.
    pub(crate) fn event_name(&self, document: &serde_json::Value) -> Option<String> {
        if !self.names_events {
            return None;
        }
        document["type"].as_str().map(str::to_owned)
    }
}

impl PartialEq for Api {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Hash for Api {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
