//! The header in which a dialect's provider expects its key.
