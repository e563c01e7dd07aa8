//! What the layers share about one call: data and its audit trail, but no flow.

mod approval_state;
mod audit_trail;
#[cfg(feature = "cache")]
mod cache;
mod layer_config;
mod receipt;
mod report;
mod state;

pub(crate) use approval_state::{ApprovalState, RequestText};
#[cfg(feature = "cache")]
pub(crate) use cache::{Cache, CacheEntry, CacheSlot};
pub(crate) use layer_config::LayerConfig;
pub(crate) use receipt::{InTransit, Receipt, Released};
pub(crate) use report::OpenStream;
pub use report::Report;
#[cfg(feature = "reqwest")]
pub(crate) use state::InProcess;
pub(crate) use state::{Call, Ending};
