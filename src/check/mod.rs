//! The checks. Each says what it finds and edits; `screen` decides when it runs and what follows.

mod content_filter;
mod custom;
mod detectors;
mod interface;
pub(crate) mod judge;
#[cfg(feature = "links")]
mod links;
mod live;
mod patterns;
mod placeholders;
mod searched;
mod terms;
mod tools;

pub(crate) use custom::{Custom, content_of};
pub(crate) use interface::{
    Check, Checked, Context, LiveMode, Pending, Phase, Streaming, Withhold, Work,
};
pub(crate) use live::{LiveCheck, TextId};

pub(crate) use placeholders::restore::Restore;
pub(crate) use placeholders::table::Placeholders;

/// Every built-in check. Those of one phase run in this order.
pub(crate) const BUILT_IN: &[&dyn Check] = &[
    &patterns::Patterns,
    #[cfg(feature = "links")]
    &links::LinkRules,
    &content_filter::ContentFilter,
    &tools::ToolRules,
    &detectors::Detectors,
    &terms::TermLists,
    &judge::Judges,
];
