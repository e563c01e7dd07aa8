//! From events to texts and back. A whole body is a stream of one event.
//!
//! A [`Transcript`] joins the spans of its events into lanes, one for each text that a client
//! would put together. Checks read those as [`TextRef`]s and propose [`Edits`], which are spliced
//! back into the events that carried the text. No check is known here.

mod choices;
mod copies;
mod edits;
mod given;
mod lane;
mod queue;
mod reading;
mod text_ref;
mod tool;
mod tool_call;
mod tool_use;
mod turns;

pub(crate) use choices::{Choice, unfenced};
pub(crate) use edits::{join_overlaps, share_of_edit};
pub(crate) use lane::{Lane, LaneId};
pub(crate) use queue::Transcript;
pub(crate) use text_ref::{About, Edits, TextRef};
pub(crate) use tool_call::ToolCallRef;
pub(crate) use turns::Turn;
