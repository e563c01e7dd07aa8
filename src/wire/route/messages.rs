//! Reads and refuses the messages of a dialect that has them.

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method};

use super::exchange::{Details, Exchange};
use super::model::Route;
use super::read::utf8;
use crate::rejection::Rejection;
use crate::wire::dialect::{Envelope, MessageKind, Messaging, Versions};
use crate::wire::json::{Document, Type};
use crate::wire::unreadable::Unreadable;

/// The most messages in one batch. Each may cost a call to a judge.
const MAX_BATCH: usize = 256;
/// The most headers that repeat the body. Each costs a look at all arguments.
const MAX_MIRRORS: usize = 64;

pub(crate) struct Message {
    pub(crate) envelope: Envelope,
    pub(crate) json: Bytes,
}

/// What a body or an event holds: one message, or a batch.
pub(crate) struct Messages {
    pub(crate) list: Vec<Message>,
    pub(crate) is_batch: bool,
}

/// What a request's head says about the messages in its body.
#[derive(Clone, Copy)]
pub(crate) struct Opening {
    is_get: bool,
    allows_batches: bool,
}

impl Route {
    /// Whether both sides send whole messages, each of which is screened by itself.
    pub(crate) fn has_messages(&self) -> bool {
        self.messaging().is_some()
    }

    /// `None` if the dialect has no messages.
    pub(crate) fn opening(&self, request: &Parts) -> Option<Opening> {
        let messaging = self.messaging()?;
        Some(Opening {
            is_get: request.method == Method::GET,
            allows_batches: (messaging.allows_batches)(&request.headers),
        })
    }

    /// What the caller has sent. A request that only fetches has no messages.
    pub(crate) fn read_exchange(
        &self,
        opening: Opening,
        body: Option<Bytes>,
    ) -> Result<Exchange, Unreadable> {
        let mut details = Details {
            listens: opening.is_get,
            ..Details::default()
        };
        if let Some(body) = body {
            let messages = self.read_messages(body)?;
            if messages.is_batch && !opening.allows_batches {
                return Err(Unreadable::Batch);
            }
            details.is_batch = messages.is_batch;
            for message in messages.list {
                details.listens |= message.envelope.subscribes;
                details.messages.push(message.envelope);
            }
        }
        Ok(Exchange::new(details))
    }

    pub(crate) fn read_messages(&self, json: Bytes) -> Result<Messages, Unreadable> {
        let messaging = self.messaging().ok_or(Unreadable::Shape)?;
        let document = parse(&json)?;
        let is_batch = document.root().kind() == Type::Array;
        let mut list = Vec::new();
        for value in document.root().each() {
            if list.len() == MAX_BATCH {
                return Err(Unreadable::TooLarge);
            }
            let range = if is_batch {
                value.range()
            } else {
                0..json.len()
            };
            list.push(Message {
                envelope: (messaging.envelope)(value).ok_or(Unreadable::Shape)?,
                json: json.slice(range),
            });
        }
        if list.is_empty() {
            return Err(Unreadable::Shape);
        }
        Ok(Messages { list, is_batch })
    }

    /// The response that the caller gets in place of the one to `request`.
    pub(crate) fn refusal(&self, request: &Envelope, rejection: &Rejection) -> Option<Bytes> {
        Some((self.messaging()?.refusal)(Some(request), rejection).into())
    }

    /// The response that the server gets to a `request` of its own.
    pub(crate) fn refusal_for_server(
        &self,
        request: &Envelope,
        rejection: &Rejection,
    ) -> Option<Bytes> {
        Some((self.messaging()?.refusal_for_server)(request, rejection).into())
    }

    /// The refusal of all that the caller has sent, if it has sent any message.
    pub(super) fn refuse_exchange(&self, rejection: &Rejection) -> Option<Bytes> {
        let refusal = self.messaging()?.refusal;
        if self.exchange.messages().is_empty() {
            return None;
        }
        let mut refusals = Vec::new();
        for request in self.exchange.of_kind(MessageKind::Request) {
            refusals.push(refusal(Some(request), rejection).into());
        }
        let joined = join_messages(refusals, self.exchange.is_batch());
        Some(joined.unwrap_or_else(|| refusal(None, rejection).into()))
    }

    /// Makes the headers that repeat the body say what the `screened` body says. One that did not
    /// agree with the body as it was `written` is removed, since no check has read it.
    pub(crate) fn mirror_body(&self, headers: &mut HeaderMap, written: &[u8], screened: &[u8]) {
        let Some(messaging) = self.messaging() else {
            return;
        };
        let mut mirrors = Vec::new();
        for (name, value) in headers.iter() {
            if (messaging.is_mirror)(name.as_str()) {
                mirrors.push((name.clone(), value.clone()));
            }
        }
        if mirrors.is_empty() {
            return;
        }
        for (name, _) in &mirrors {
            headers.remove(name);
        }
        let (Ok(written), Ok(screened)) = (parse(written), parse(screened)) else {
            return;
        };
        let versions = Versions {
            written: written.root(),
            screened: screened.root(),
        };
        for (name, value) in mirrors.into_iter().take(MAX_MIRRORS) {
            if let Ok(value) = value.to_str()
                && let Some(value) = (messaging.mirror)(name.as_str(), value, versions)
                && let Ok(value) = HeaderValue::try_from(value)
            {
                headers.append(name, value);
            }
        }
    }

    fn messaging(&self) -> Option<&'static Messaging> {
        self.codec.api().messaging
    }
}

/// The JSON that carries these messages, unless there are none.
pub(crate) fn join_messages(mut messages: Vec<Bytes>, is_batch: bool) -> Option<Bytes> {
    if !is_batch || messages.is_empty() {
        return messages.pop();
    }
    let elements = messages.join(&b',');
    Some([b"[", &elements[..], b"]"].concat().into())
}

fn parse(json: &[u8]) -> Result<Document<'_>, Unreadable> {
    Document::parse(utf8(json)?, 0..json.len())
}
