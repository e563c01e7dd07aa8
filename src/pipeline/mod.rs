//! A call's flow over HTTP. Begin with [`run()`], which is one layer's part in one call.
//!
//! On the way in, every layer joins the [`Call`](crate::call::Call) in the request's extensions.
//! The first one to receive an unscreened answer runs the checks of all of them, and leaves a
//! receipt for those further out. That is why the order of the layers does not matter, and why they
//! share one ranking and one retry.

mod admit;
mod answer;
mod approval;
mod background;
mod body_writer;
mod buffered;
#[cfg(feature = "cache")]
mod cache;
mod event_reader;
mod inner_layers;
mod inner_service;
mod keep_alive;
mod live;
mod messages;
#[cfg(not(feature = "cache"))]
mod no_cache;
mod prompt;
mod prompt_plan;
mod provider_error;
mod receipt;
mod request_text;
mod respond;
mod restore;
mod run;

#[cfg(not(feature = "cache"))]
use no_cache as cache;

pub(crate) use inner_layers::note_cloned;
pub(crate) use inner_service::ReadyService;

#[cfg(feature = "cli")]
pub(crate) use respond::reject;
pub(crate) use respond::unreadable;
pub(crate) use run::run;
