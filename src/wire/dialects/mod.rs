//! The built-in dialects. Each only locates text and words errors.

pub(super) mod anthropic;
pub(super) mod chat;
pub(super) mod gemini;
pub(super) mod ollama;
pub(super) mod responses;

use super::collector::SpanCollector;
use super::framing::Framing;
use super::json::Value;
use crate::rejection::Rejection;

pub(super) struct Api {
    pub(super) name: &'static str,
    pub(super) prompt: fn(&mut SpanCollector<'_>, Value<'_>),
    /// Reads a whole answer and a stream's event alike.
    pub(super) answer: fn(&mut SpanCollector<'_>, Value<'_>),
    pub(super) error_body: fn(&Rejection) -> serde_json::Value,
    /// The documents that carry an error in-band, given the number of events sent before.
    pub(super) error_events: fn(&Rejection, usize) -> Vec<serde_json::Value>,
    /// Its server-sent events have an `event:` line.
    pub(super) names_events: bool,
    /// What its SDK skips between server-sent events.
    pub(super) keep_alive: &'static str,
    pub(super) framing: Framing,
    pub(super) ending: Ending,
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

impl PartialEq for Api {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl std::hash::Hash for Api {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
