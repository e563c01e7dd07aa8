//! Terms as they stand in a policy or a file.

use super::error::PolicyError;

pub(super) struct WrittenTerm {
    /// Its line in a file, or its index in the policy's list.
    pub(super) place: usize,
    pub(super) text: String,
    /// It stands in double quotes in a file, which says that its punctuation is meant.
    pub(super) is_quoted: bool,
}

pub(super) struct TermFile {
    pub(super) terms: Vec<WrittenTerm>,
    pub(super) warning: Option<PolicyError>,
}
