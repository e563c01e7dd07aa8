//! Policies in TOML, with faults that name their line.

use toml::de::{DeTable, DeValue};

use super::error::PolicyError;
use super::model::Model;
use super::serde_messages::reword;

pub(super) fn parse(text: &str) -> Result<Model, PolicyError> {
    let mut lines = text.lines().map(str::trim);
    if lines.all(|line| line.is_empty() || line.starts_with('#')) {
        return Err(PolicyError::new(
            "the policy is empty, as it would be halfway through a save; add at least one key, such as `[limits]`",
        ));
    }
    toml::from_str(text).map_err(|error| {
        let offset = error.span().map(|span| span.start);
        let line = offset.map(|offset| line_at(text, offset));
        let written = line
            .and_then(|line| text.lines().nth(line - 1))
            .unwrap_or_default();
        let key = offset.and_then(|offset| key_at(text, offset));
        let message = explain(error.message().trim(), key.as_deref(), written.trim_start());
        PolicyError {
            line,
            ..PolicyError::new(message)
        }
    })
}

fn explain(message: &str, key: Option<&str>, line: &str) -> String {
    let Some(reworded) = reword(message, key) else {
        let message = message.replace(
            "string values must be quoted, expected literal string",
            "a text needs quotes",
        );
        return format!("{message}{}", syntax_fix(&message, line));
    };
    if !message.starts_with("invalid ") {
        return reworded;
    }
    if line.starts_with("[[providers]]")
        || (line.starts_with("url") && message.contains("Provider"))
    {
        "each provider has a table of its own; write its header like [providers.main]".to_owned()
    } else if line.starts_with("[[") {
        "this table cannot repeat, so write its header in single brackets".to_owned()
    } else if line.starts_with('[') && message.ends_with("a sequence") {
        "this table can repeat, so write its header in double brackets, and any name as `name` below it".to_owned()
    } else {
        reworded
    }
}

fn syntax_fix(message: &str, line: &str) -> &'static str {
    let value = line.split_once('=').map(|(_, value)| value.trim_start());
    if line.starts_with("```") {
        "; remove the Markdown fence around the policy"
    } else if line.contains(['“', '”', '„', '‘', '’']) {
        "; use straight quotes (\") around a text"
    } else if line.contains('\u{a0}') {
        "; replace the no-break space in this line by a plain one"
    } else if message.contains("escape") || message.contains("unicode") {
        "; put a text with backslashes in single quotes"
    } else if message.contains("duplicate key") && line.starts_with('[') {
        "; keep one such header, or write each in double brackets if the table can repeat"
    } else if message.contains("duplicate key") {
        "; keep one, or begin the next table with its own header"
    } else if line.starts_with("//") || line.starts_with(';') {
        "; begin a comment with `#`"
    } else if line.starts_with('{') || (value.is_none() && line.contains(':')) {
        "; a policy is TOML, so write `key = value`"
    } else if value.is_some_and(|value| value.starts_with(char::is_numeric)) {
        "; write a number in plain digits, without a unit"
    } else if message.starts_with("invalid boolean") || message.starts_with("invalid float") {
        "; write true or false, or put a text in quotes"
    } else if value
        .is_some_and(|value| value.starts_with('{') && value.contains(':') && !value.contains('='))
    {
        "; write `key = value` in braces too"
    } else {
        ""
    }
}

/// The innermost key whose value stands at `offset`.
fn key_at(text: &str, offset: usize) -> Option<String> {
    let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    find_key(&root, "", offset).map(str::to_owned)
}

fn find_key<'a>(value: &'a DeValue<'_>, key: &'a str, offset: usize) -> Option<&'a str> {
    let children: Vec<_> = match value {
        DeValue::Table(table) => table
            .iter()
            .map(|(key, child)| (&**key.get_ref(), child))
            .collect(),
        DeValue::Array(items) => items.iter().map(|child| (key, child)).collect(),
        _ => return None,
    };
    for (key, child) in children {
        if let Some(inner) = find_key(child.get_ref(), key, offset) {
            return Some(inner);
        }
        if child.span().contains(&offset) {
            return Some(key);
        }
    }
    None
}

/// The line of the value at `keys`, or of the nearest table above it.
pub(super) fn line_of(text: &str, keys: &[String]) -> Option<usize> {
    let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    let mut value = &root;
    let mut start = None;
    for key in keys {
        let next = match value {
            DeValue::Array(items) => key.parse().ok().and_then(|at: usize| items.get(at)),
            other => other.get(key.as_str()),
        };
        let Some(next) = next else { break };
        value = next.get_ref();
        start = Some(next.span().start);
    }
    Some(line_at(text, start?))
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text
        .bytes()
        .take(offset)
        .filter(|&byte| byte == b'\n')
        .count()
}
