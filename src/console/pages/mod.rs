//! A file for each page, which fills the template of the same name, and for the larger parts of pages.

pub(super) mod activity;
pub(super) mod approvals;
pub(super) mod call;
mod chart;
mod conversation;
pub(super) mod policy;
mod rules;
pub(super) mod terms;
pub(super) mod trial;
