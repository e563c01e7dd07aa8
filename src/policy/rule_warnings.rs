//! Finds term lists and filters that are valid but will not do what their author meant.

use super::error::PolicyError;
use super::filter::{Filter, same_kind};
use super::keywords::{Action, AppliesTo, FilterAction, LinkAction, StreamMode, Turns};
use super::language::base_code;
use super::model::{Model, TermList};
use super::names::same_name;
use super::rule::{Binding, Configurations, Rule};

const TURNS_OF_ANSWERS: &str =
    "applies to answers only, where `turns` means nothing; set `applies_to` or remove `turns`";

/// What is wrong with one rule: each key with the end of a sentence that begins with the rule's name.
type Remarks = Vec<(&'static str, String)>;

pub(super) fn of(model: &Model) -> Vec<PolicyError> {
    let mut warnings = about(model, &model.term_lists, list_remarks);
    warnings.extend(about(model, &model.filters, |filter| {
        [action_remarks(filter), finding_remarks(model, filter)].concat()
    }));
    warnings.extend(about(model, &model.tool_rules, |rule| {
        feedback_remarks(rule.feedback, rule.action == Action::Retry)
    }));
    warnings.extend(about(model, &model.link_rules, |rule| {
        feedback_remarks(rule.feedback, rule.action == LinkAction::Retry)
    }));
    for (at, filter) in model.filters.iter().enumerate() {
        for (index, pattern) in filter.patterns.iter().enumerate() {
            if let Some(message) = pattern.warning() {
                warnings.push(PolicyError::at(
                    &[&Filter::TABLE, &at, &"patterns", &index],
                    message,
                ));
            }
        }
    }
    warnings
}

/// The warnings that any kind of rule can draw, and those of this kind.
fn about<R: Rule>(model: &Model, rules: &[R], remarks: impl Fn(&R) -> Remarks) -> Vec<PolicyError> {
    let mut warnings = Vec::new();
    for (at, rule) in rules.iter().enumerate() {
        for (key, what) in [binding_remarks(model, rule.binding()), remarks(rule)].concat() {
            let message = format!("the {} {:?} {what}", R::NOUN, rule.name());
            warnings.push(PolicyError::at(&[&R::TABLE, &at, &key], message));
        }
    }
    warnings
}

fn binding_remarks(model: &Model, binding: Binding<'_>) -> Remarks {
    let mut remarks = Remarks::new();
    if let Configurations::Uids(uids) = binding.configurations {
        let mut gone = uids.clone();
        gone.retain(|&uid| model.configuration(uid).is_none());
        if gone.len() == uids.len() {
            let what = format!("applies to nothing: none of its configurations {gone:?} exists");
            remarks.push(("configurations", what));
        } else if !gone.is_empty() {
            let what = format!("names configurations that do not exist: {gone:?}");
            remarks.push(("configurations", what));
        }
    }
    if let Some(site) = binding.site
        && let Some(what) = site_remark(model, site)
    {
        remarks.push(("site", what));
    }
    if let Some(language) = binding.language
        && base_code(language).is_none()
    {
        let what = format!(
            "is bound to {language:?}, which is no known language code, so it applies in every language; \
             write a code of ISO 639, such as \"ja\" or \"pt-BR\""
        );
        remarks.push(("language", what));
    }
    remarks
}

fn site_remark(model: &Model, site: &str) -> Option<String> {
    if model.sites.keys().any(|known| same_name(known, site)) {
        return None;
    }
    if site.contains(['*', ',', ';', '|']) || same_name(site, "all") {
        return Some(format!(
            "skips the calls of every site but one named {site:?}; name one site, or remove `site`"
        ));
    }
    // A site need not be listed, so only a slip of one letter counts as a typo.
    let is_close = |known: &&String| {
        strsim::osa_distance(&known.to_lowercase(), &site.to_lowercase()) == 1 && site.len() > 2
    };
    let known = model.sites.keys().find(is_close)?;
    Some(format!(
        "is bound to the site {site:?}, which [sites] lacks; did you mean `{known}`?"
    ))
}

fn list_remarks(list: &TermList) -> Remarks {
    let mut remarks = feedback_remarks(list.feedback, list.action == Action::Retry);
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
    if list.turns == Turns::Latest && list.applies_to == AppliesTo::Answers {
        remarks.push(("turns", TURNS_OF_ANSWERS.to_owned()));
    }
    remarks
}

/// The keys that mean nothing with the filter's action.
fn action_remarks(filter: &Filter) -> Remarks {
    let action = filter.action;
    let mut remarks = feedback_remarks(filter.feedback, action == FilterAction::Retry);
    if filter.restore_tools.is_some() && action != FilterAction::Placeholder {
        let what = "restores nothing; set action = \"placeholder\" or remove `restore_tools`";
        remarks.push(("restore_tools", what.to_owned()));
    }
    if filter.turns == Turns::Latest && action.replaces() {
        let what = format!(
            "searches every turn all the same, since `{action}` must also hide what earlier ones hold; remove `turns`"
        );
        remarks.push(("turns", what));
    } else if filter.turns == Turns::Latest && filter.applies_to == AppliesTo::Answers {
        remarks.push(("turns", TURNS_OF_ANSWERS.to_owned()));
    }
    let what = match (action, filter.applies_to) {
        (FilterAction::Placeholder, AppliesTo::Answers) => {
            "only masks, since placeholders are made in the prompt; remove `applies_to`"
        }
        (FilterAction::Retry, AppliesTo::Prompts) => {
            "applies to prompts, where `retry` means nothing; use `block`"
        }
        _ => return remarks,
    };
    remarks.push(("applies_to", what.to_owned()));
    remarks
}

/// The remark on a rule with `feedback = true` that asks for no other answer.
fn feedback_remarks(feedback: bool, retries: bool) -> Remarks {
    let mut remarks = Remarks::new();
    if feedback && !retries {
        let what = "never asks the model again; set action = \"retry\" or remove `feedback`";
        remarks.push(("feedback", what.to_owned()));
    }
    remarks
}

/// The patterns and exceptions that have no effect.
fn finding_remarks(model: &Model, filter: &Filter) -> Remarks {
    let mut remarks = Remarks::new();
    for pattern in &filter.patterns {
        if !filter.finds(&pattern.name) {
            let what = format!(
                "does not search for its pattern {:?}; add that name to `find`",
                pattern.name
            );
            remarks.push(("find", what));
        }
    }
    for value in &filter.allowed {
        let value = value.trim();
        if !value.is_empty() && value.trim_matches('*').is_empty() {
            remarks.push(("allowed", format!("allows every value; remove {value:?}")));
        } else if value.starts_with('@') && filter.finds("email") {
            let what = format!(
                "allows only whole values; for every address of that domain write \"*{value}\""
            );
            remarks.push(("allowed", what));
        }
    }
    let redaction = &model.redaction;
    let is_always_masked = |kind: &String| {
        same_kind(kind, "secret")
            || redaction.pii.iter().any(|it| same_kind(it, kind))
            || redaction
                .patterns
                .iter()
                .any(|it| same_kind(&it.name, kind))
    };
    if !filter.allowed.is_empty()
        && filter.action.replaces()
        && filter.patterns.is_empty()
        && filter
            .find
            .as_deref()
            .unwrap_or_default()
            .iter()
            .all(is_always_masked)
    {
        let what = "cannot allow a value, since secrets and the kinds under [redaction] are masked in every call";
        remarks.push(("allowed", what.to_owned()));
    }
    remarks
}
