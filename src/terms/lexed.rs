//! What the readers of markup have in common.

/// Markup that is not resolved within this many bytes is text.
pub(super) const MAX_MARKUP: usize = 1024;

/// What some bytes turned out to be.
pub(super) enum Lexed<T> {
    /// Markup of this length.
    Markup(usize, T),
    /// The first byte is plain text.
    Text,
    /// That depends on bytes that have not come yet.
    Open,
}
