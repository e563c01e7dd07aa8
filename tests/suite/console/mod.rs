//! `guardrails console`, as a client without a browser meets it.

mod activity;
mod approvals;
pub(crate) mod process;
mod rules;
mod sign_in;
