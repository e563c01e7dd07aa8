//! Bodies, headers and connections within the policy's limits.

#[cfg(feature = "judge-client")]
pub(crate) mod https;
#[cfg(feature = "judge-client")]
mod tracked;
