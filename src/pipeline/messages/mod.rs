//! Answers that consist of messages, each of which is screened whole and by itself.
//!
//! Nothing is held beyond one message, and a refused one does not end its stream.

mod answer;
mod screener;
mod server;
mod stream;

pub(super) use answer::screen_answer;
pub(super) use server::{Server, answer_refused_responses};
