//! The messages that a caller has sent in one request, which refusals must answer by their ids.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::wire::dialect::{Envelope, MessageKind};

#[derive(Default)]
pub(super) struct Details {
    pub(super) messages: Vec<Envelope>,
    pub(super) is_batch: bool,
    /// It opens a stream on which the server may send whenever it likes.
    pub(super) listens: bool,
}

/// Empty for a dialect without messages, and until the body is read.
#[derive(Clone, Default)]
pub(crate) struct Exchange(Option<Arc<Details>>);

impl Exchange {
    pub(super) fn new(details: Details) -> Self {
        Self(Some(Arc::new(details)))
    }

    pub(crate) fn of_kind(&self, kind: MessageKind) -> impl Iterator<Item = &Envelope> {
        self.messages().iter().filter(move |it| it.kind == kind)
    }

    pub(super) fn messages(&self) -> &[Envelope] {
        self.0.as_ref().map_or(&[], |details| &details.messages)
    }

    pub(crate) fn is_batch(&self) -> bool {
        self.0.as_ref().is_some_and(|details| details.is_batch)
    }

    pub(crate) fn listens(&self) -> bool {
        self.0.as_ref().is_some_and(|details| details.listens)
    }

    /// Whether the caller will read the answer's body.
    pub(crate) fn awaits_messages(&self) -> bool {
        self.listens() || self.of_kind(MessageKind::Request).next().is_some()
    }
}

/// It has no say in how bodies are read, so it tells no two routes apart.
impl PartialEq for Exchange {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Hash for Exchange {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
