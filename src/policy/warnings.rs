//! Finds settings that are valid but will not do what their author meant.

use super::error::PolicyError;
use super::limits::Limits;
use super::model::{Action, AppliesTo, Model};
use crate::finding::id;

pub(super) fn of(model: &Model) -> Vec<PolicyError> {
    let mut warnings = configurations(model);
    warnings.extend(lists(model));
    warnings.extend(limits(model.limits));
    warnings
}

fn configurations(model: &Model) -> Vec<PolicyError> {
    let mut warnings = Vec::new();
    for (at, configuration) in model.configurations.iter().enumerate() {
        let mut warn = |key: &str, what: String| {
            warnings.push(PolicyError::at(&[&"configurations", &at, &key], what))
        };
        let uid = configuration.uid;
        if !configuration.enabled && model.default_configuration == Some(uid) {
            warn(
                "enabled",
                format!(
                    "the default configuration {uid} is disabled, so calls that name none are refused"
                ),
            );
        }
        // Any other id may be a custom guardrail's.
        let is_typo = |id: &&String| {
            *id != id::CONTENT_FILTER && strsim::levenshtein(id, id::CONTENT_FILTER) <= 3
        };
        if let Some(typo) = configuration.skip.iter().find(is_typo) {
            warn(
                "skip",
                format!(
                    "no built-in guardrail is named {typo:?}; did you mean `{}`?",
                    id::CONTENT_FILTER
                ),
            );
        }
    }
    warnings
}

fn lists(model: &Model) -> Vec<PolicyError> {
    let mut warnings = Vec::new();
    for (at, list) in model.term_lists.iter().enumerate() {
        let mut warn = |key: &str, what: String| {
            warnings.push(PolicyError::at(
                &[&"term_lists", &at, &key],
                format!("the list {:?} {what}", list.name),
            ));
        };
        let gone: Vec<_> = list
            .configurations
            .iter()
            .filter(|&&uid| model.configuration(uid).is_none())
            .collect();
        if gone.len() == list.configurations.len() {
            warn(
                "configurations",
                format!("applies to nothing: none of its configurations {gone:?} exists"),
            );
        } else if !gone.is_empty() {
            warn(
                "configurations",
                format!("names configurations that do not exist: {gone:?}"),
            );
        }
        let requires = !list.required.is_empty() || list.required_file.is_some();
        if !requires && list.forbidden.is_empty() && list.forbidden_file.is_none() {
            warn(
                "name",
                "applies to nothing: it has no forbidden or required terms".to_owned(),
            );
        }
        if list.applies_to == AppliesTo::Prompts && (requires || list.action == Action::Retry) {
            warn(
                "applies_to",
                "applies to prompts, where required terms and `retry` mean nothing".to_owned(),
            );
        }
    }
    warnings
}

fn limits(limits: Limits) -> Vec<PolicyError> {
    let mut warnings = Vec::new();
    for (key, bytes) in [
        ("request_bytes", limits.request_bytes),
        ("answer_bytes", limits.answer_bytes),
    ] {
        if limits.memory_bytes < bytes {
            let message = format!(
                "`memory_bytes` is below `{key}` ({bytes}), so a body of that size finds no room; raise the one or lower the other"
            );
            warnings.push(PolicyError::at(&[&"limits", &"memory_bytes"], message));
        }
    }
    warnings
}
