//! From events to texts and back. A whole body is a stream of one event.
//!
//! A [`Transcript`] joins the spans of its events into lanes, and splices edits to a lane back into the events that
//! carried it. A held answer is a transcript that is screened once it is complete. A [`Live`] stream runs the
//! scanners on each lane as it grows, and lets an event go when every scanner has settled its text.

mod choices;
mod lane;
mod live;
mod tool;
mod transcript;
mod view;
mod watch;

pub(crate) use choices::{Choice, unfenced};
pub(crate) use live::{Live, LiveRules};
pub(crate) use transcript::Transcript;
pub(crate) use view::{View, is_searched};
