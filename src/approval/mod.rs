//! Calls that wait for a person's decision, and where they are kept.

mod boxed;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod database;
#[cfg(feature = "cli")]
mod reviews;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod sql;
mod store;
mod suspended;

pub use boxed::BoxApprovalStore;
#[cfg(feature = "cli")]
pub(crate) use reviews::{Listing, MAX_NOTE, MAX_REVIEWER, Review, Signature};

#[cfg(feature = "cli")]
pub(crate) use sql::Damaged;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub use sql::SqlStore;
pub use store::ApprovalStore;
pub(crate) use store::DynStore;
pub use suspended::{Decision, SuspendedCall};
pub(crate) use suspended::{
    RequestDigest, SavedAnswer, SavedToolCall, SuspendedAnswer, Suspension,
};
