//! The layers. Each is a short description of its checks; the pipeline runs them.

#[cfg(feature = "cache")]
mod cache;
mod context;
mod guardrails;
mod input_screen;
mod judge;
mod output_screen;
mod service;
mod stream_hold;
mod term_list;

#[cfg(feature = "cache")]
pub use cache::CacheOptions;
pub use context::{ContextLayer, ContextService};
pub use guardrails::GuardrailsLayer;
pub use input_screen::InputScreenLayer;
pub use judge::JudgeLayer;
pub use output_screen::OutputScreenLayer;
pub use service::{Guardrails, ResponseFuture};
pub use stream_hold::StreamHoldLayer;
pub use term_list::TermListLayer;
