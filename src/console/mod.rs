//! Web pages for the people who own the rules: Try, Approvals, Activity and Policy.
//!
//! They are rendered from `templates`, which escape every value, and have no scripts.

mod fields;
mod followed_policy;
mod frame;
mod log;
mod marked;
mod origin;
mod pager;
mod pages;
mod routes;
mod server;
mod session;
mod sign_in;
mod state;
mod words;

pub(crate) use server::{Server, Settings};
