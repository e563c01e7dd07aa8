//! Exact release: an event goes out as soon as no check can still change or forbid its text.
//!
//! The first check that edits reads a text as it was written. What it has settled goes on, edited,
//! to the next, and at last to the others. Adjacent blocks are read twice: each by itself, and joined.

mod adjacent;
mod lane_scanner;
mod queue;
mod relay;
mod scanners;
mod texts;

pub(crate) use queue::ReleaseQueue;
