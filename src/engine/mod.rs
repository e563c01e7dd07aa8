//! Runs a call: admits it, screens its prompt, and runs its plan on the answer.
//!
//! Each layer is a [`Station`]. On the way in, every station joins the [`Call`] in the request's extensions. The first
//! one to receive an unscreened answer runs the checks of all of them, and leaves a receipt for those further out.
//! That is why the order of the layers does not matter, and why they share one ranking and one retry.

mod admit;
mod alarm;
mod answer;
#[cfg(feature = "cache")]
mod cache;
mod call;
mod feed;
mod headers;
mod held;
mod hold;
mod inner_layers;
mod live;
mod offload;
mod outlet;
mod receipt;
mod report;
mod review;
mod run;
mod screen;
mod source;
mod station;
mod term_check;

#[cfg(feature = "cache")]
pub(crate) use cache::Cache;
pub(crate) use call::Call;
#[cfg(feature = "cli")]
pub(crate) use headers::drop_validators;
pub(crate) use headers::strip_private;
pub(crate) use inner_layers::{find_layers_in, note_cloned};
pub use report::Report;
pub(crate) use run::{Provider, run};
#[cfg(feature = "cli")]
pub(crate) use screen::{Screened, screen};
pub(crate) use station::{Plan, Station};
