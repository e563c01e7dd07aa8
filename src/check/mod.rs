//! The checks. Each says what it finds and edits; `screen` decides when it runs and what follows.

mod content_filter;
mod custom;
mod interface;
pub(crate) mod judge;
mod live;
mod redaction;
mod searched;
mod terms;

pub(crate) use custom::Custom;
pub(crate) use interface::{Check, Checked, Context, LiveMode, Phase, Streaming, Withhold, Work};
pub(crate) use live::{LiveCheck, TextId};

/// Every built-in check. Those of one phase run in this order.
pub(crate) const BUILT_IN: &[&dyn Check] = &[
    &redaction::Redaction,
    &content_filter::ContentFilter,
    &terms::TermLists,
    &judge::Judges,
];
