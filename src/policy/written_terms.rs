//! Terms as people write them.

use super::error::PolicyError;

pub(super) struct TermFile {
    /// Each term with its line.
    pub(super) terms: Vec<(usize, String)>,
    pub(super) warning: Option<PolicyError>,
}

/// What to say about a term that looks like another notation.
pub(super) fn oddity(term: &str) -> Option<String> {
    let fix = if term.starts_with("- ") || term.starts_with("* ") {
        "remove the bullet"
    } else if term.starts_with('*') {
        "a `*` allows other letters only at the end"
    } else if term.contains(" # ") {
        "a comment needs a line of its own"
    } else if term.starts_with("[\"") || term.ends_with("\",") {
        "write one term a line, without JSON's quotes"
    } else {
        return None;
    };
    Some(format!(
        "the term {term:?} is searched exactly as it is written; {fix}"
    ))
}
