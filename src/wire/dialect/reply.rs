//! What a dialect needs in order to answer a blocked call as its provider would.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde_json::json;

use crate::rejection::Rejection;
use crate::wire::json::Value;

/// The most open choices or blocks that are remembered.
const MAX_OPEN: usize = 4096;
/// The longest id or model name that is repeated.
const MAX_NAME_LEN: usize = 512;

/// How a built-in dialect writes a reply.
pub(crate) struct Replier {
    pub(crate) whole: fn(&Reply<'_>) -> serde_json::Value,
    /// Notes an event that the caller has got.
    pub(crate) note: fn(&mut Progress, Value<'_>),
    /// The events that end a stream with the reply. If nothing was noted, they are the whole stream.
    pub(crate) ending: fn(&Reply<'_>, &Progress) -> Vec<serde_json::Value>,
}

/// The answer that stands in for a blocked one.
pub(crate) struct Reply<'a> {
    pub(crate) text: &'a str,
    pub(crate) rejection: &'a Rejection,
    pub(crate) model: &'a str,
    /// The request has one prompt in place of messages, as in legacy Completions.
    pub(crate) is_completion: bool,
}

impl Reply<'_> {
    /// The value of the member `guardrails`.
    pub(crate) fn details(&self) -> serde_json::Value {
        json!({"rejection": self.rejection})
    }

    /// The text, as a paragraph of its own if it follows other text.
    pub(crate) fn paragraph(&self, follows_text: bool) -> String {
        let gap = if follows_text { "\n\n" } else { "" };
        format!("{gap}{}", self.text)
    }
}

/// How far a stream has come for its caller. It holds none of the text.
#[derive(Default)]
pub(crate) struct Progress {
    /// The event that opens the answer has gone out.
    pub(super) has_begun: bool,
    /// Some prose has gone out.
    pub(crate) has_text: bool,
    /// The answer's id, as the provider gave it.
    pub(super) id: Option<String>,
    /// The model, as the provider named it.
    pub(super) model: Option<String>,
    /// When the provider began, in seconds since 1970.
    pub(super) created: Option<u64>,
    /// The indices of the choices or blocks that have not ended.
    open: BTreeMap<u64, OpenChoice>,
    /// The index that the next block or item gets.
    pub(super) next_index: u64,
    /// The number that the next event gets.
    pub(super) next_number: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct OpenChoice {
    pub(super) has_role: bool,
    pub(super) has_text: bool,
}

impl Progress {
    /// Remembers the first id, model and time that the provider names.
    pub(super) fn note_head(&mut self, object: Value<'_>, created_key: &str) {
        self.has_begun = true;
        if self.id.is_none() {
            self.id = short_name(&object.tag("id"));
            self.model = short_name(&object.tag("model"));
            self.created = object.number(created_key);
        }
    }

    /// Notes that a choice or a block has begun or goes on.
    pub(super) fn open(&mut self, index: u64, news: OpenChoice) {
        self.has_text |= news.has_text;
        if self.open.len() < MAX_OPEN || self.open.contains_key(&index) {
            let choice = self.open.entry(index).or_default();
            choice.has_role |= news.has_role;
            choice.has_text |= news.has_text;
        }
    }

    pub(super) fn close(&mut self, index: u64) {
        self.open.remove(&index);
    }

    pub(super) fn open_indices(&self) -> impl Iterator<Item = u64> {
        self.open.keys().copied()
    }

    /// The choices that get the reply: those that are open, or else the first.
    pub(super) fn choices_to_end(&self) -> BTreeMap<u64, OpenChoice> {
        if !self.open.is_empty() {
            return self.open.clone();
        }
        let first = OpenChoice {
            has_role: self.has_text,
            has_text: self.has_text,
        };
        BTreeMap::from([(0, first)])
    }

    pub(super) fn id_or_new(&self, prefix: &str) -> String {
        self.id.clone().unwrap_or_else(|| new_id(prefix))
    }

    pub(super) fn model_or<'a>(&'a self, requested: &'a str) -> &'a str {
        self.model.as_deref().unwrap_or(requested)
    }

    pub(super) fn created_or_now(&self) -> u64 {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        self.created.unwrap_or(now.as_secs())
    }
}

pub(super) fn new_id(prefix: &str) -> String {
    let unique = crate::random::token().unwrap_or_else(|_| crate::random::serial().to_string());
    format!("{prefix}{unique}")
}

/// The name, unless it is empty or too long to repeat.
pub(crate) fn short_name(name: &str) -> Option<String> {
    if name.is_empty() || name.len() > MAX_NAME_LEN {
        return None;
    }
    Some(name.to_owned())
}
