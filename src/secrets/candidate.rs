//! A text that is being searched, and a match in it that is yet to be confirmed.

/// How many bytes before a match its confirmation may read.
pub(super) const CONTEXT: usize = 64;

/// The end of a text: `text` begins at offset `base`.
#[derive(Clone, Copy)]
pub(super) struct Window<'a> {
    /// The name of the JSON member whose string the text is, or nothing.
    pub(super) name: &'a str,
    pub(super) text: &'a str,
    pub(super) base: usize,
}

/// A match of a pattern.
pub(super) struct Candidate<'a> {
    /// As in `Window`.
    pub(super) name: &'a str,
    /// A few bytes of what precedes it.
    pub(super) before: &'a [u8],
    /// Only a rule has one.
    pub(super) lead: &'a str,
    pub(super) body: &'a str,
    /// The next byte, unless the text ends. A stream knows no more than this.
    pub(super) after: Option<u8>,
}

impl Candidate<'_> {
    pub(super) fn ends_inside_word(&self) -> bool {
        self.after.is_some_and(|byte| byte.is_ascii_alphanumeric())
    }
}
