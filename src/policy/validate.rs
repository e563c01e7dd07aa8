//! Finds dangling references and contradictions.

use std::collections::BTreeSet;

use http::{HeaderName, Uri};

use super::error::{PolicyError, suggestion};
use super::language::first_subtag;
use super::limits::Limits;
use super::model::{Model, longest_judge_call};
use super::names::same_name;
use super::rule::{Configurations, Rule};
use crate::finding::id;

/// Offsets into a body are 32 bits wide.
const LARGEST_LIMIT: usize = 1 << 30;

const VARIABLE_FIX: &str =
    "takes the name of an environment variable, without `$`, and not the key itself; write it like";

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
    routes(model)?;
    callers(model)?;
    rules(&model.term_lists)?;
    rules(&model.filters)?;
    rules(&model.tool_rules)?;
    rules(&model.link_rules)?;
    term_files(model)?;
    rule_sets(model)?;
    ensure!(
        model.redaction.key_env.as_deref().is_none_or(is_variable),
        ["redaction", "key_env"],
        "`key_env` {VARIABLE_FIX} \"PLACEHOLDER_KEY\""
    );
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
        ensure!(
            provider.api_key_env.as_deref().is_none_or(is_variable),
            ["providers", name, "api_key_env"],
            "`api_key_env` {VARIABLE_FIX} \"PROVIDER_KEY\""
        );
        if let Some(header) = &provider.key_header {
            ensure!(
                HeaderName::try_from(header.trim()).is_ok(),
                ["providers", name, "key_header"],
                "`key_header` takes the name of a header and nothing else; write it like \"x-api-key\""
            );
        }
    }
    Ok(())
}

fn is_variable(name: &str) -> bool {
    !name.is_empty()
        && name
            .bytes()
            .all(|it| it.is_ascii_alphanumeric() || it == b'_')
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
            known_provider(model, name, &[&KEY, &at, &"provider"])?;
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

pub(super) fn known_provider(
    model: &Model,
    name: &str,
    keys: &[&dyn std::fmt::Display],
) -> Result<(), PolicyError> {
    if model.providers.contains_key(name) {
        return Ok(());
    }
    let fix = suggestion(name, model.providers.keys().map(String::as_str));
    let fix = fix.unwrap_or_else(|| format!("; add [providers.{name}]"));
    let message = format!("there is no provider {name:?}{fix}");
    Err(PolicyError::at(keys, message))
}

fn routes(model: &Model) -> Result<(), PolicyError> {
    const KEY: &str = "configurations";
    for (at, configuration) in model.configurations.iter().enumerate() {
        for (index, route) in configuration.routes.iter().enumerate() {
            let keys: [&dyn std::fmt::Display; 5] = [&KEY, &at, &"routes", &index, &"provider"];
            known_provider(model, &route.provider, &keys)?;
            ensure!(
                !route.models.is_empty() && route.models.iter().all(|it| !it.trim().is_empty()),
                [KEY, at, "routes", index, "models"],
                "a route needs the names of its models; write them like [\"claude-*\"]"
            );
        }
    }
    Ok(())
}

fn callers(model: &Model) -> Result<(), PolicyError> {
    for (at, caller) in model.callers.iter().enumerate() {
        let name = &caller.name;
        let own = caller.configuration.as_slice();
        for (key, uids) in [("configuration", own), ("further", &caller.further[..])] {
            for &uid in uids {
                ensure!(
                    model.configuration(uid).is_some(),
                    ["callers", at, key],
                    "the caller {name:?} names the configuration {uid}, which does not exist; add it under [[configurations]] or name another"
                );
            }
        }
        let chosen = model.chosen_uid(caller.configuration, caller.site.as_deref());
        ensure!(
            chosen.is_some(),
            ["callers", at, "name"],
            "the caller {name:?} would run on no configuration; give it a `configuration`"
        );
        ensure!(
            caller.language.as_deref().is_none_or(is_one_tag),
            ["callers", at, "language"],
            "the caller {name:?} has no language code; write one code, such as \"de\" or \"pt-BR\""
        );
    }
    Ok(())
}

fn is_one_tag(tag: &str) -> bool {
    first_subtag(tag).is_some() && !tag.contains([',', ';', ' '])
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

/// What holds for every kind of rule.
fn rules<R: Rule>(rules: &[R]) -> Result<(), PolicyError> {
    let noun = R::NOUN;
    let mut names = BTreeSet::new();
    for (at, rule) in rules.iter().enumerate() {
        let name = rule.name();
        let binding = rule.binding();
        ensure!(
            !name.trim().is_empty(),
            [R::TABLE, at, "name"],
            "a {noun} needs a name, which rejections quote"
        );
        // One name may stand for variants of a filter or rule on several configurations.
        ensure!(
            names.insert(name) || R::TABLE != "term_lists",
            [R::TABLE, at, "name"],
            "two {noun}s are named {name:?}; rename one"
        );
        ensure!(
            *binding.configurations != Configurations::Uids(Vec::new()),
            [R::TABLE, at, "configurations"],
            "the {noun} {name:?} names no configuration; add at least one uid, or write \"all\""
        );

        ensure!(
            binding.language.is_none_or(is_one_tag),
            [R::TABLE, at, "language"],
            "the {noun} {name:?} is bound to no language code; write one code, such as \"de\" or \"pt-BR\""
        );
    }
    Ok(())
}

fn term_files(model: &Model) -> Result<(), PolicyError> {
    for (at, list) in model.term_lists.iter().enumerate() {
        for (key, file) in [
            ("forbidden_file", &list.forbidden_file),
            ("required_file", &list.required_file),
        ] {
            ensure!(
                file.as_ref()
                    .is_none_or(|file| !file.as_os_str().is_empty()),
                ["term_lists", at, key],
                "`{key}` names no file; write a path or remove the key"
            );
        }
    }
    Ok(())
}

fn rule_sets(model: &Model) -> Result<(), PolicyError> {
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
