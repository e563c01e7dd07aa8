//! Policies in TOML, with faults that name their line.

use std::path::Path;

use toml::de::{DeTable, DeValue};

use super::error::{PolicyError, suggestion};
use super::snapshot::Source;
use super::term_file::read_lines;

pub(super) fn load(path: &Path) -> Result<Source, PolicyError> {
    parse(&read_lines(path)?, Some(path))
}

pub(super) fn parse(text: &str, file: Option<&Path>) -> Result<Source, PolicyError> {
    let file = file.map(Path::to_owned);
    let fault = |line, message: String| PolicyError {
        file: file.clone(),
        line,
        ..PolicyError::new(message)
    };
    if text
        .lines()
        .map(str::trim)
        .all(|line| line.is_empty() || line.starts_with('#'))
    {
        let message = "the policy is empty, as it would be halfway through a save; add at least one key, such as `[limits]`";
        return Err(fault(None, message.to_owned()));
    }
    match toml::from_str(text) {
        Ok(model) => Ok(Source {
            model,
            file,
            text: Some(text.to_owned()),
        }),
        Err(error) => {
            let line = error.span().map(|span| line_at(text, span.start));
            let written = line
                .and_then(|line| text.lines().nth(line - 1))
                .unwrap_or_default();
            Err(fault(line, with_fix(error.message().trim(), written)))
        }
    }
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
    let fix = match () {
        () if message.starts_with("missing field") => "; add it to this table",
        () if message.contains("expected a sequence") && line.trim_start().starts_with('[') => {
            "; this table can repeat, so write its header in double brackets"
        }
        () if message.contains("expected a sequence") => {
            "; write a list in brackets, such as [1] or [\"a\"]"
        }
        () if message.starts_with("invalid type: string") => {
            "; write a number, true or false without quotes"
        }
        () if line.starts_with("```") => "; remove the Markdown fence around the policy",
        () if line.contains(['“', '”', '„', '‘', '’']) => {
            "; use straight quotes (\") around a text"
        }
        () if line.contains('\u{a0}') => "; replace the no-break space in this line by a plain one",
        () if message.contains("escape") || message.contains("unicode") => {
            "; put a text with backslashes in single quotes"
        }
        () => "",
    };
    format!("{message}{fix}")
}

/// The line of the value at `keys`, or of the nearest table above it.
pub(super) fn line_of(text: &str, keys: &[String]) -> Option<usize> {
    let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    let (mut value, mut start) = (&root, None);
    for key in keys {
        let next = match value {
            DeValue::Array(items) => key.parse().ok().and_then(|at: usize| items.get(at)),
            other => other.get(key.as_str()),
        };
        let Some(next) = next else { break };
        (value, start) = (next.get_ref(), Some(next.span().start));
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
