//! The policy: what its owner wrote, its compiled form, and the handle that layers share.

mod call_policy;
mod clashes;
mod error;
mod handle;
mod model;
mod snapshot;
#[cfg(feature = "term-files")]
mod term_file;
#[cfg(feature = "toml")]
mod toml_file;
mod trust;
mod validate;

pub(crate) use call_policy::{CallPolicy, List};
pub use error::PolicyError;
#[cfg(feature = "cli")]
pub(crate) use error::printable;
pub use handle::Policy;
pub(crate) use model::{Action, Judge, Limits, Mode, min_words};
pub(crate) use snapshot::Snapshot;
#[cfg(feature = "cli")]
pub(crate) use term_file::{decode, read_text};
pub(crate) use trust::JudgeTarget;
