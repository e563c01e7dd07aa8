//! Finds terms that undo each other.

use super::error::PolicyError;
use super::keywords::{Action, AppliesTo};
use super::list_terms::ListTerms;
use super::model::{Model, TermList};
use super::rule::Rule;
use crate::terms::{Hit, Matcher, Scanner, Search, Use};

/// A required term that its own list forbids is an error. One that another list of the same calls forbids is a warning.
pub(super) fn check(
    model: &Model,
    lists: &[ListTerms],
    matcher: &Matcher,
) -> Result<Vec<PolicyError>, PolicyError> {
    let mut warnings = Vec::new();
    let voided = matcher.voided_terms();
    for (at, list) in model.term_lists.iter().enumerate() {
        if let Some(ban) = voided.iter().find(|ban| ban.list == at) {
            let term = &lists[at].forbidden[ban.index];
            let message = format!(
                "the list {:?} allows {term:?}, which voids its ban on it; remove one of the two",
                list.name
            );
            warnings.push(PolicyError::at(&[&"term_lists", &at, &"allowed"], message));
        }
        if let Some(warning) = check_required(model, at, &lists[at].required, matcher)? {
            warnings.push(warning);
        }
    }
    Ok(warnings)
}

/// The warning about the first required term of the list at `at` that another list forbids.
fn check_required(
    model: &Model,
    at: usize,
    required: &[String],
    matcher: &Matcher,
) -> Result<Option<PolicyError>, PolicyError> {
    if required.is_empty() {
        return Ok(None);
    }
    let list = &model.term_lists[at];
    let name = &list.name;
    let fault = |message| PolicyError::at(&[&"term_lists", &at, &"required"], message);
    let mut rivals: Vec<bool> = model
        .term_lists
        .iter()
        .map(|other| blocks_beside(other, list))
        .collect();
    rivals[at] = true;
    let search = Search {
        matcher,
        lists: &rivals,
    };
    let mut scanner = Scanner::default();
    let mut warning = None;
    for term in required {
        let forbidding = lists_that_forbid(term, search, &mut scanner);
        if forbidding.contains(&at) {
            return Err(fault(format!(
                "the list {name:?} both forbids and requires {term:?}; remove one of the two"
            )));
        }
        if warning.is_none()
            && let Some(&other) = forbidding.first()
        {
            let other = &model.term_lists[other].name;
            warning = Some(fault(format!(
                "the list {name:?} requires {term:?}, which the list {other:?} forbids"
            )));
        }
    }
    Ok(warning)
}

fn lists_that_forbid(term: &str, search: Search<'_>, scanner: &mut Scanner) -> Vec<usize> {
    // An open ending could be any, so a ban on the bare stem leaves room.
    let text = match term.strip_suffix('*') {
        Some(stem) => format!("{stem}x"),
        None => term.to_owned(),
    };
    let mut lists = Vec::new();
    let mut on_hit = |hit: Hit| {
        if hit.term.usage == Use::Forbidden {
            lists.push(hit.term.list);
        }
    };
    scanner.push(search, &text, &mut on_hit);
    scanner.finish(search, &mut on_hit);
    lists
}

/// Whether `other` can stop an answer that `list` applies to, without any further configuration.
fn blocks_beside(other: &TermList, list: &TermList) -> bool {
    other.action != Action::Report
        && other.applies_to != AppliesTo::Prompts
        && other.binding().overlaps(list.binding())
}
