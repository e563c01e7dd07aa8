//! Asks each side's judge about an answer, and joins what they find.

mod ask;
mod client;
mod prompt;
mod refused;
mod retry_after;
mod ruling;
mod sides;

pub(crate) use client::Client;

#[cfg(feature = "cli")]
pub(crate) use ruling::locate;
pub(crate) use sides::{judge, not_checked, subjects};
