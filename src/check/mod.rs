//! The checks.

pub(crate) mod judge;
