//! Finds terms that undo each other, and terms that are probably not meant as they are written.

use std::collections::HashSet;

use super::error::PolicyError;
use super::model::{Action, AppliesTo, Model, TermList, folded_name, same_name};
use super::snapshot::ListTerms;
use crate::terms::{Hit, Matcher, Scanner, Search, Use};

/// A required term that its own list forbids is an error. One that another list of the same calls forbids is a warning.
pub(super) fn check(
    model: &Model,
    lists: &[ListTerms],
    matcher: &Matcher,
) -> Result<Vec<PolicyError>, PolicyError> {
    let (mut warnings, mut scanner) = (Vec::new(), Scanner::default());
    for (at, list) in model.term_lists.iter().enumerate() {
        let at_key =
            |key: &str, message: String| PolicyError::at(&[&"term_lists", &at, &key], message);
        let name = &list.name;
        if let Some(term) = allowed_and_forbidden(list) {
            warnings.push(at_key(
                "allowed",
                format!("the list {name:?} allows {term:?}, which voids its ban on it"),
            ));
        }
        if lists[at].required.is_empty() {
            continue;
        }
        let rivals = model
            .term_lists
            .iter()
            .enumerate()
            .map(|(number, it)| number == at || blocks_beside(it, list));
        let search = Search {
            matcher,
            lists: &rivals.collect::<Vec<_>>(),
        };
        let mut elsewhere = None;
        for required in &lists[at].required {
            let mut forbidding = Vec::new();
            let hit = &mut |Hit { term, .. }| {
                forbidding.extend((term.usage == Use::Forbidden).then_some(term.list))
            };
            // An open ending could be any, so a ban on the bare stem leaves room.
            scanner.push(
                search,
                &required
                    .strip_suffix('*')
                    .map_or(required.clone(), |stem| format!("{stem}x")),
                hit,
            );
            scanner.finish(search, hit);
            if forbidding.contains(&at) {
                let message = format!(
                    "the list {name:?} both forbids and requires {required:?}; remove one of the two"
                );
                return Err(at_key("required", message));
            }
            elsewhere = elsewhere.or(forbidding
                .first()
                .map(|&other| (required, &model.term_lists[other].name)));
        }
        warnings.extend(elsewhere.map(|(term, other)| {
            at_key(
                "required",
                format!("the list {name:?} requires {term:?}, which the list {other:?} forbids"),
            )
        }));
    }
    Ok(warnings)
}

/// The first exception that is itself one of the list's inline bans.
fn allowed_and_forbidden(list: &TermList) -> Option<&String> {
    if list.allowed.is_empty() {
        return None;
    }
    let forbidden: HashSet<String> = list
        .forbidden
        .iter()
        .map(|term| folded_name(term).collect())
        .collect();
    list.allowed
        .iter()
        .find(|term| forbidden.contains(&folded_name(term).collect::<String>()))
}

/// Whether `other` can stop an answer that `list` applies to, without any further configuration.
fn blocks_beside(other: &TermList, list: &TermList) -> bool {
    let overlap = |a: &Option<String>, b: &Option<String>| {
        a.as_ref()
            .zip(b.as_ref())
            .is_none_or(|(a, b)| same_name(a, b))
    };
    other.action != Action::Report
        && other.applies_to != AppliesTo::Prompts
        && other
            .configurations
            .iter()
            .any(|uid| list.configurations.contains(uid))
        && overlap(&other.site, &list.site)
        && overlap(&other.language, &list.language)
}

/// What to say about a term that looks like another notation.
pub(super) fn oddity(term: &str) -> Option<String> {
    let what = match () {
        () if term.starts_with("- ") || term.starts_with("* ") => "remove the bullet",
        () if term.starts_with('*') => "a `*` allows other letters only at the end",
        () if term.contains(" # ") => "a comment needs a line of its own",
        () if term.starts_with("[\"") || term.ends_with("\",") => {
            "write one term a line, without JSON's quotes"
        }
        () => return None,
    };
    Some(format!(
        "the term {term:?} is searched exactly as it is written; {what}"
    ))
}
