//! Finds settings that are valid but will not do what their author meant.

use super::error::{PolicyError, suggestion};
use super::language::base_code;
use super::limits::Limits;
use super::model::{Action, AppliesTo, Configuration, Model, StreamMode, TermList, same_name};
use super::{path_warnings, pattern_warnings};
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
    for (at, list) in model.term_lists.iter().enumerate() {
        for (key, what) in [binding_remarks(model, list), list_remarks(list)].concat() {
            let message = format!("the list {:?} {what}", list.name);
            warnings.push(PolicyError::at(&[&"term_lists", &at, &key], message));
        }
    }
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
        if let Some(message) = pattern_warnings::of(pattern) {
            warnings.push(PolicyError::at(
                &[&"redaction", &"patterns", &at, &"regex"],
                message,
            ));
        }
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

fn binding_remarks(model: &Model, list: &TermList) -> Remarks {
    let mut remarks = Remarks::new();
    let mut gone = list.configurations.clone();
    gone.retain(|&uid| model.configuration(uid).is_none());
    if gone.len() == list.configurations.len() {
        remarks.push((
            "configurations",
            format!("applies to nothing: none of its configurations {gone:?} exists"),
        ));
    } else if !gone.is_empty() {
        remarks.push((
            "configurations",
            format!("names configurations that do not exist: {gone:?}"),
        ));
    }
    if let Some(site) = &list.site
        && !model.sites.keys().any(|known| same_name(known, site))
    {
        // A site need not be listed, so only a slip of one letter counts as a typo.
        let is_close = |known: &&String| {
            strsim::osa_distance(&known.to_lowercase(), &site.to_lowercase()) == 1 && site.len() > 2
        };
        if site.contains(['*', ',', ';', '|']) || same_name(site, "all") {
            remarks.push(("site", format!("skips the calls of every site but one named {site:?}; name one site, or remove `site`")));
        } else if let Some(known) = model.sites.keys().find(is_close) {
            remarks.push((
                "site",
                format!(
                    "is bound to the site {site:?}, which [sites] lacks; did you mean `{known}`?"
                ),
            ));
        }
    }
    if let Some(language) = &list.language
        && !language.trim().is_empty()
        && base_code(language).is_none()
    {
        remarks.push(("language", format!("is bound to {language:?}, which is no known language code, so it applies in every language; write a code of ISO 639, such as \"ja\" or \"pt-BR\"")));
    }
    remarks
}

fn list_remarks(list: &TermList) -> Remarks {
    let mut remarks = Remarks::new();
    let requires = !list.required.is_empty() || list.required_file.is_some();
    if !requires && list.forbidden.is_empty() && list.forbidden_file.is_none() {
        remarks.push((
            "name",
            "applies to nothing: it has no forbidden or required terms".to_owned(),
        ));
    }
    if list.applies_to == AppliesTo::Prompts {
        if requires || list.action == Action::Retry {
            remarks.push((
                "applies_to",
                "applies to prompts, where required terms and `retry` mean nothing".to_owned(),
            ));
        }
    } else if list.stream == StreamMode::Live {
        if matches!(list.action, Action::Retry | Action::Approval) {
            remarks.push(("stream", format!("holds streams all the same, since `{}` needs the whole answer; remove `stream`", list.action)));
        } else if requires && list.action == Action::Block {
            remarks.push(("stream", "holds streams all the same, since required terms need the whole answer; remove `stream`".to_owned()));
        }
    }
    remarks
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
