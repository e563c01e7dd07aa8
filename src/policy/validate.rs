//! Finds dangling references and contradictions.

use std::collections::BTreeSet;

use http::Uri;

use super::error::{PolicyError, suggestion};
use super::language::first_subtag;
use super::limits::Limits;
use super::model::{Model, longest_judge_call, same_name};
use crate::finding::id;

/// Offsets into a body are 32 bits wide.
const LARGEST_LIMIT: usize = 1 << 30;

/// Fails with a message at a path of keys, unless the condition holds.
macro_rules! ensure {
    ($holds:expr, [$($key:expr),+], $($message:tt)+) => {
        if !$holds {
            return Err(PolicyError::at(&[$(&$key),+], format!($($message)+)));
        }
    };
}

pub(super) fn validate(model: &Model) -> Result<(), PolicyError> {
    providers(model)?;
    configurations(model)?;
    references(model)?;
    lists_and_rules(model)?;
    for (at, prefix) in model.pass_through.iter().enumerate() {
        ensure!(
            prefix.starts_with('/'),
            ["pass_through", at],
            "{prefix:?} is no path prefix; begin it with `/`, without a host"
        );
    }
    limits(model.limits)
}

fn limits(limits: Limits) -> Result<(), PolicyError> {
    for (key, bytes) in [
        ("request_bytes", limits.request_bytes),
        ("answer_bytes", limits.answer_bytes),
    ] {
        ensure!(
            (1..=LARGEST_LIMIT).contains(&bytes),
            ["limits", key],
            "`{key}` must be from 1 to {LARGEST_LIMIT}"
        );
    }
    ensure!(
        limits.memory_bytes > 0,
        ["limits", "memory_bytes"],
        "`memory_bytes` must be 1 or more"
    );
    ensure!(
        limits.idle_secs > 0,
        ["limits", "idle_secs"],
        "`idle_secs` must be 1 or more"
    );
    Ok(())
}

fn providers(model: &Model) -> Result<(), PolicyError> {
    for (name, provider) in &model.providers {
        let is_base = |url: Uri| {
            matches!(url.scheme_str(), Some("http" | "https"))
                && url.host().is_some_and(|host| !host.is_empty())
        };
        ensure!(
            provider.url.parse().is_ok_and(is_base) && !provider.url.contains(['@', '?', '#']),
            ["providers", name, "url"],
            "the url of provider {name:?} is no base URL; write it like \"https://host:port/prefix\", without user or query"
        );
        let is_variable = |text: &String| {
            !text.is_empty()
                && text
                    .bytes()
                    .all(|it| it.is_ascii_alphanumeric() || it == b'_')
        };
        ensure!(
            provider.api_key_env.as_ref().is_none_or(is_variable),
            ["providers", name, "api_key_env"],
            "`api_key_env` takes the name of an environment variable, without `$`, and not the key itself; write it like \"PROVIDER_KEY\""
        );
    }
    Ok(())
}

fn configurations(model: &Model) -> Result<(), PolicyError> {
    const KEY: &str = "configurations";
    let mut uids = BTreeSet::new();
    for (at, configuration) in model.configurations.iter().enumerate() {
        let uid = configuration.uid;
        ensure!(
            uid > 0,
            [KEY, at, "uid"],
            "the uid {uid} could never be named; use 1 or more"
        );
        ensure!(
            uids.insert(uid),
            [KEY, at, "uid"],
            "two configurations have the uid {uid}; give each its own"
        );
        if let Some(name) = &configuration.provider {
            let fix = suggestion(name, model.providers.keys().map(String::as_str));
            let fix = fix.unwrap_or_else(|| format!("; add [providers.{name}]"));
            ensure!(
                model.providers.contains_key(name),
                [KEY, at, "provider"],
                "there is no provider {name:?}{fix}"
            );
        }
        for skipped in &configuration.skip {
            let optional = !id::MANDATORY.contains(&skipped.as_str());
            ensure!(
                optional,
                [KEY, at, "skip"],
                "the guardrail {skipped:?} is mandatory; remove it from `skip`"
            );
        }
        let longest = longest_judge_call();
        ensure!(
            configuration
                .judge
                .as_ref()
                .is_none_or(|judge| (1..=longest).contains(&judge.timeout_secs)),
            [KEY, at, "judge", "timeout_secs"],
            "a judge's `timeout_secs` must be from 1 to {longest}"
        );
    }
    Ok(())
}

fn references(model: &Model) -> Result<(), PolicyError> {
    const FIX: &str = "add it under [[configurations]] or name one that exists";
    if let Some(uid) = model.default_configuration {
        ensure!(
            model.configuration(uid).is_some(),
            ["default_configuration"],
            "there is no configuration {uid}; {FIX}"
        );
    }
    for (at, (site, &uid)) in model.sites.iter().enumerate() {
        ensure!(
            model.configuration(uid).is_some(),
            ["sites", site],
            "there is no configuration {uid}; {FIX}"
        );
        let is_first = !model
            .sites
            .keys()
            .take(at)
            .any(|earlier| same_name(earlier, site));
        ensure!(
            is_first,
            ["sites", site],
            "the site {site:?} stands twice, in another letter case; keep one"
        );
    }
    Ok(())
}

fn lists_and_rules(model: &Model) -> Result<(), PolicyError> {
    const KEY: &str = "term_lists";
    let mut names = BTreeSet::new();
    for (at, list) in model.term_lists.iter().enumerate() {
        let name = &list.name;
        ensure!(
            !name.trim().is_empty(),
            [KEY, at, "name"],
            "a list needs a name, which rejections quote"
        );
        ensure!(
            names.insert(name),
            [KEY, at, "name"],
            "two lists are named {name:?}; rename one"
        );
        ensure!(
            !list.configurations.is_empty(),
            [KEY, at, "configurations"],
            "the list {name:?} names no configuration; add at least one uid"
        );
        for (key, file) in [
            ("forbidden_file", &list.forbidden_file),
            ("required_file", &list.required_file),
        ] {
            ensure!(
                file.as_ref()
                    .is_none_or(|file| !file.as_os_str().is_empty()),
                [KEY, at, key],
                "`{key}` names no file; write a path or remove the key"
            );
        }
        let language = list
            .language
            .as_deref()
            .map(str::trim)
            .filter(|language| !language.is_empty());
        ensure!(
            language
                .is_none_or(|language| first_subtag(language).is_some()
                    && !language.contains([',', ';', ' '])),
            [KEY, at, "language"],
            "the list {name:?} is bound to no language code; write one code, such as \"de\" or \"pt-BR\""
        );
    }
    for (at, set) in model.rule_sets.iter().enumerate() {
        let blank = set.rules.iter().any(|rule| rule.trim().is_empty());
        ensure!(
            !blank,
            ["rule_sets", at, "rules"],
            "the rule set {:?} has a blank rule; remove it",
            set.name
        );
    }
    Ok(())
}
