//! A match that is yet to be confirmed.

/// A match of a pattern.
pub(super) struct Candidate<'a> {
    /// A few bytes of what precedes it.
    pub(super) before: &'a [u8],
    pub(super) lead: &'a str,
    pub(super) body: &'a str,
}
