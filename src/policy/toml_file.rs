//! Policies in TOML, with faults that name their line.

use toml::de::{DeTable, DeValue};

use super::error::{PolicyError, suggestion};
use super::model::Model;

pub(super) fn parse(text: &str) -> Result<Model, PolicyError> {
    let mut lines = text.lines().map(str::trim);
    if lines.all(|line| line.is_empty() || line.starts_with('#')) {
        return Err(PolicyError::new(
            "the policy is empty, as it would be halfway through a save; add at least one key, such as `[limits]`",
        ));
    }
    toml::from_str(text).map_err(|error| {
        let line = error.span().map(|span| line_at(text, span.start));
        let written = line
            .and_then(|line| text.lines().nth(line - 1))
            .unwrap_or_default();
        PolicyError {
            line,
            ..PolicyError::new(with_fix(error.message().trim(), written))
        }
    })
}

fn with_fix(message: &str, line: &str) -> String {
    if message.starts_with("unknown ") {
        // serde words these as "unknown field `a`, expected one of `b`, `c`".
        let mut quoted = message.split('`').skip(1).step_by(2);
        let written = quoted.next().unwrap_or_default();
        if ["default_configuration", "pass_through"].contains(&written) {
            return format!("`{written}` belongs to no table; move it to the top of the file");
        }
        let message = message
            .replacen("unknown field", "unknown key", 1)
            .replacen("unknown variant", "unknown value", 1);
        return match (
            suggestion(written, quoted),
            message.split_once(", expected"),
        ) {
            (Some(fix), Some((fault, _))) => format!("{fault}{fix}"),
            _ => message,
        };
    }
    format!("{message}{}", fix(message, line))
}

fn fix(message: &str, line: &str) -> &'static str {
    if message.starts_with("missing field") {
        "; add it to this table"
    } else if message.contains("expected a sequence") && line.trim_start().starts_with('[') {
        "; this table can repeat, so write its header in double brackets"
    } else if message.contains("expected a sequence") {
        "; write a list in brackets, such as [1] or [\"a\"]"
    } else if message.starts_with("invalid type: string") {
        "; write a number, true or false without quotes"
    } else if line.starts_with("```") {
        "; remove the Markdown fence around the policy"
    } else if line.contains(['“', '”', '„', '‘', '’']) {
        "; use straight quotes (\") around a text"
    } else if line.contains('\u{a0}') {
        "; replace the no-break space in this line by a plain one"
    } else if message.contains("escape") || message.contains("unicode") {
        "; put a text with backslashes in single quotes"
    } else {
        ""
    }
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
