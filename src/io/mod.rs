//! Bodies, headers and connections within the policy's limits.

pub(crate) mod body_reader;
pub(crate) mod deadline_timer;
#[cfg(all(feature = "judge-client", not(feature = "cli")))]
mod direct;
#[cfg(feature = "cli")]
mod egress;
pub(crate) mod fingerprint;
pub(crate) mod headers;
#[cfg(feature = "judge-client")]
pub(crate) mod https;
pub(crate) mod offload;
#[cfg(feature = "judge-client")]
mod tracked;
pub(crate) mod written_body;

#[cfg(all(feature = "judge-client", not(feature = "cli")))]
use direct as egress;
