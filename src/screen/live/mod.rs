//! Exact release: an event goes out as soon as no check can still change or forbid its text.
//!
//! The checks that edit read a text as it was written. What they have settled goes on, edited, to
//! the others. Adjacent blocks are read twice: each by itself, and joined.

mod adjacent;
mod lane_scanner;
mod queue;
mod scanners;
mod texts;

pub(crate) use queue::ReleaseQueue;
