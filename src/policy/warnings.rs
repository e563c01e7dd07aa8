//! Finds settings that are valid but will not do what their author meant.

use super::error::{PolicyError, suggestion};
use super::filter::same_kind;
use super::limits::Limits;
use super::model::{Configuration, Model};
use super::names::same_name;
use super::{path_warnings, rule_warnings};
use crate::finding::id;

/// A size below this was probably meant in kilobytes or megabytes.
const SMALLEST_LIKELY_BYTES: usize = 128;
/// A pause of this length was probably meant in milliseconds.
const LONGEST_LIKELY_KEEP_ALIVE: u32 = 1000;

/// What is wrong with one table: each message with its key.
type Remarks = Vec<(&'static str, String)>;

pub(super) fn of(model: &Model) -> Vec<PolicyError> {
    let mut warnings = path_warnings::of(model);
    for (site, &uid) in &model.sites {
        if let Some(message) = site_remark(model, site, uid) {
            warnings.push(PolicyError::at(&[&"sites", site], message));
        }
    }
    for (at, configuration) in model.configurations.iter().enumerate() {
        for (key, message) in configuration_remarks(model, configuration) {
            warnings.push(PolicyError::at(&[&"configurations", &at, &key], message));
        }
    }
    warnings.extend(rule_warnings::of(model));
    for (at, set) in model.rule_sets.iter().enumerate() {
        for (key, values) in [("tags", &set.tags), ("rules", &set.rules)] {
            if values.is_empty() {
                let message = format!(
                    "the rule set {:?} has no `{key}`, so it has no effect; add one",
                    set.name
                );
                warnings.push(PolicyError::at(&[&"rule_sets", &at, &key], message));
            }
        }
        if let Some(tag) = set.tags.iter().find(|tag| tag.contains([',', ';'])) {
            let message = format!("{tag:?} is a single tag; put each in quotes of its own");
            warnings.push(PolicyError::at(&[&"rule_sets", &at, &"tags"], message));
        }
    }
    for (at, pattern) in model.redaction.patterns.iter().enumerate() {
        if let Some(message) = pattern.warning() {
            warnings.push(PolicyError::at(
                &[&"redaction", &"patterns", &at, &"regex"],
                message,
            ));
        }
    }
    let finds_phones = model
        .redaction
        .pii
        .iter()
        .any(|kind| same_kind(kind, "phone"))
        || model.filters.iter().any(|filter| filter.finds("phone"));
    if !finds_phones && !model.redaction.phone_regions.is_empty() {
        let message = "`phone_regions` has no effect on its own; add \"phone\" to `pii` or to a filter's `find`";
        warnings.push(PolicyError::at(&[&"redaction", &"phone_regions"], message));
    }
    for (key, message) in limit_remarks(model.limits) {
        warnings.push(PolicyError::at(&[&"limits", &key], message));
    }
    warnings
}

fn site_remark(model: &Model, site: &str, uid: i64) -> Option<String> {
    if site == "default_configuration" {
        Some(format!(
            "`{site}` counts as a site here; move it to the top of the file"
        ))
    } else if site.contains(['*', ',']) {
        Some(format!(
            "the site {site:?} is compared as it is written; give each site a line of its own"
        ))
    } else if !model.configuration(uid)?.enabled {
        Some(format!(
            "the configuration {uid} is disabled, so the calls of the site {site:?} are refused"
        ))
    } else {
        None
    }
}

fn configuration_remarks(model: &Model, configuration: &Configuration) -> Remarks {
    let mut remarks = Remarks::new();
    let uid = configuration.uid;
    if !configuration.enabled && model.default_configuration == Some(uid) {
        let message = format!(
            "the default configuration {uid} is disabled, so calls that name none are refused"
        );
        remarks.push(("enabled", message));
    }
    for skipped in &configuration.skip {
        if let Some(message) = skip_remark(skipped) {
            remarks.push(("skip", message));
        }
    }
    // A judge without any rule is reported as one that cannot be asked.
    if let Some(judge) = configuration.active_judge()
        && model.rule_sets_of(judge).next().is_some()
    {
        let known = model
            .rule_sets
            .iter()
            .flat_map(|set| &set.tags)
            .map(String::as_str);
        for tag in &judge.tags {
            if !known.clone().any(|known| same_name(known, tag)) {
                let fix = suggestion(tag, known.clone());
                let fix = fix
                    .as_deref()
                    .unwrap_or("; add it to the `tags` of one, or remove it");
                let message =
                    format!("the tag {tag:?} of configuration {uid} selects no rule set{fix}");
                remarks.push(("judge", message));
            }
        }
    }
    remarks
}

/// An id that is not close to a built-in one may be a custom guardrail's.
fn skip_remark(skipped: &str) -> Option<String> {
    let written = skipped.trim().to_lowercase().replace(['_', ' '], "-");
    let is_close = |id: &str| {
        strsim::levenshtein(&written, id) <= id.len() / 6 || id.ends_with(&format!("-{written}"))
    };
    if skipped != id::CONTENT_FILTER && written != "filter" && is_close(id::CONTENT_FILTER) {
        return Some(format!(
            "no built-in guardrail is named {skipped:?}; did you mean `{}`?",
            id::CONTENT_FILTER
        ));
    }
    let mandatory = id::MANDATORY.into_iter().find(|id| is_close(id))?;
    Some(format!(
        "no built-in guardrail is named {skipped:?}, and `{mandatory}` cannot be skipped"
    ))
}

fn limit_remarks(limits: Limits) -> Remarks {
    let mut remarks = Remarks::new();
    for (key, bytes) in [
        ("request_bytes", limits.request_bytes),
        ("answer_bytes", limits.answer_bytes),
    ] {
        if bytes <= SMALLEST_LIKELY_BYTES {
            let message = format!(
                "`{key}` counts bytes, and hardly a body fits into {bytes}; for as many MiB write {}",
                bytes << 20
            );
            remarks.push((key, message));
        } else if limits.memory_bytes < bytes {
            let message = format!(
                "`memory_bytes` is below `{key}` ({bytes}), so a body of that size finds no room; raise the one or lower the other"
            );
            remarks.push(("memory_bytes", message));
        }
    }
    if limits.keep_alive_secs >= LONGEST_LIKELY_KEEP_ALIVE {
        let message = "`keep_alive_secs` counts seconds, and callers give up long before that; write 30, or 0 for no keep-alives";
        remarks.push(("keep_alive_secs", message.to_owned()));
    }
    remarks
}
