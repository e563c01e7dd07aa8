//! What a model says about a text.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Detection {
    /// In the model's own words, such as `PER`.
    pub(crate) label: String,
    pub(crate) score: f32,
    /// In bytes. `None` is a score for the whole text.
    pub(crate) span: Option<Range<usize>>,
}
