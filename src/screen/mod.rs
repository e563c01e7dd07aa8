//! Runs checks on a prompt, an answer or a stream. It alone knows their order and time limits.

mod live;
mod plan;
mod text;
mod whole;

pub(crate) use live::ReleaseQueue;
#[cfg(feature = "cli")]
pub(crate) use plan::describe;
pub(crate) use plan::{Checks, Plan};

pub(crate) use whole::{Screened, mask_for_reviewer, mask_only, run_at_once, screen};
