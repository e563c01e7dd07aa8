//! The error of building a dialect.

use std::fmt;

/// Why a [`Dialect`](crate::Dialect) could not be built.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DialectError(pub(super) String);

impl fmt::Display for DialectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for DialectError {}
