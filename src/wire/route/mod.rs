//! Routes: which dialect and framing a call has, and reading and writing its bodies with them.

mod aws_events;
mod begun;
mod built_in;
mod exchange;
mod facts;
mod feedback;
#[cfg(feature = "cli")]
mod key_header;
mod message_events;
mod messages;
mod model;
mod named_model;
mod own_events;
mod path;
mod public;
mod read;
mod reader;
mod reject;
mod reply;
mod resume;
mod routing;

pub(crate) use begun::Begun;
pub(crate) use message_events::{MessageEvent, MessageEvents};
pub(crate) use messages::{Message, join_messages};
pub(crate) use model::Route;
pub(crate) use named_model::named_model;
pub use public::Dialect;
pub(crate) use reader::Reader;
pub(crate) use routing::{RouteDecision, Routing};
