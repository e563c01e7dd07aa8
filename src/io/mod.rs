//! Bodies, headers and connections within the policy's limits.

pub(crate) mod body_reader;
pub(crate) mod deadline_timer;
#[cfg(feature = "judge-client")]
mod egress;
pub(crate) mod fingerprint;
pub(crate) mod headers;
#[cfg(feature = "judge-client")]
pub(crate) mod https;
pub(crate) mod offload;
#[cfg(feature = "judge-client")]
mod tracked;
pub(crate) mod written_body;
